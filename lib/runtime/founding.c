/* The ranks that start a job tell each other, over MPI, who they are and how to reach them. */
#include "runtime/startup.h"

/* Only the scheduler's links are made now. Workers connect to each other when they first talk.
 * A scheduler on another network may have no route to them, and answers on their connections. */
static bool connects_at_once(const startup_t *startup, uint32_t peer)
{
    if (!runtime_schedules(startup->runtime))
        return peer == SCHEDULER_PEER;
    return !*startup->runtime->settings.scheduler_interface && !startup->reach.has_strangers;
}

static bool connect_peers(startup_t *startup, const char *addresses, size_t stride)
{
    runtime_t *runtime = startup->runtime;
    const bool keeps_addresses = runtime->survives && runtime_schedules(runtime);
    for (uint32_t peer = 0; peer < startup->group->size; peer++) {
        const char *address = addresses + peer * stride;
        if (peer == runtime->self)
            continue;
        if (keeps_addresses && !roster_keep_address(&runtime->roster, peer, address))
            return FAIL_NO_HEAP(&startup->fault);
        if (!net_add_peer(runtime->net, peer, address, runtime_member(runtime, peer)->address_size,
                          &startup->fault))
            return false;
        if (connects_at_once(startup, peer) && !net_connect(runtime->net, peer, &startup->fault)) {
            fault_prefix(&startup->fault, "cannot reach %s", runtime_label(runtime, peer).text);
            return false;
        }
    }
    return true;
}

static bool make_ticket(startup_t *startup, const void *address)
{
    const runtime_t *runtime = startup->runtime;
    scheduler_file_t *ticket = &startup->ticket;
    if (!runtime->charter.is_supervised && !runtime->charter.is_published)
        return true;
    _Static_assert(sizeof ticket->token == sizeof runtime->charter.token, "it is the job's");
    ticket->protocol = WIRE_VERSION;
    ticket->job_id = runtime->charter.job_id;
    memcpy(ticket->token, &runtime->charter.token, sizeof ticket->token);
    ticket->address_size = runtime_member(runtime, SCHEDULER_PEER)->address_size;
    if (ticket->address_size > sizeof ticket->address)
        return FAIL(&startup->fault, GDRT_ERR_INVALID,
                    "rank 0's address takes %u bytes, which is too many to pass on; name fewer "
                    "devices in GDRT_INTERFACE or UCX_NET_DEVICES",
                    ticket->address_size);
    memcpy(ticket->address, address, ticket->address_size);
    return true;
}

static bool trade_addresses(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    size_t stride = 1, size;
    for (uint32_t peer = 0; peer < group->size; peer++)
        stride = max_u64(stride, runtime_member(runtime, peer)->address_size);
    char *addresses = array_new((size_t)group->size + 1, stride);
    bool ok = startup_agree(startup, addresses || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        const void *address = net_address(runtime->net, &size);
        const void *mine = memcpy(addresses + group->size * stride, address, size);
        group_gather(group, WHOLE_JOB, mine, addresses, stride);
        ok = startup_agree(startup, make_ticket(startup, addresses) &&
                                        connect_peers(startup, addresses, stride));
    }
    free(addresses);
    return ok;
}

static bool make_roster(startup_t *startup, member_t *founders)
{
    roster_t *roster = &startup->runtime->roster;
    startup->me.host_number = startup->node_leader;
    group_gather(startup->group, WHOLE_JOB, &startup->me, founders, sizeof *founders);
    if (!roster_found(roster, founders, startup->group->size))
        return FAIL_NO_HEAP(&startup->fault);
    return roster->n_workers ||
           FAIL(&startup->fault, GDRT_ERR_INVALID,
                "every rank is GDRT_ROLE_CLIENT, so none would run tasks; the default role runs "
                "them only in phases");
}

bool founding_meet(startup_t *startup)
{
    member_t *founders = array_new(startup->group->size, sizeof *founders);
    const bool ok = startup_agree(startup, founders || FAIL_NO_HEAP(&startup->fault)) &&
                    startup_agree(startup, make_roster(startup, founders));
    free(founders);
    return ok && transports_count_sockets(startup) && trade_addresses(startup);
}
