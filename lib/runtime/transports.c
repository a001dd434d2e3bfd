/* What TCP means for a start: the sockets that it takes, and GDRT_ALLOW_TCP=no.
 *
 * UCX chooses a pair's lanes from what both ends have opened, and ranks that have opened the same
 * are alike to it. So each rank tries only the next peer of each sort, on its node and off it.
 * Those links form rings, which cross any border between containers or fabrics. A pair that is
 * special in some other way is refused when it first connects. */
#include "runtime/transports.h"

#include "base/descriptors.h"
#include "base/links.h"
#include "runtime/startup.h"

#include <glob.h>
#include <link.h>

enum { PORT_ACTIVE = 4 };

static bool has_rdma_port(bool must_be_active)
{
    glob_t ports;
    if (glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &ports) != 0)
        return false;
    bool found = !must_be_active;
    for (size_t i = 0; !found && i < ports.gl_pathc; i++)
        found = links_read_number(ports.gl_pathv[i]) == PORT_ACTIVE;
    globfree(&ports);
    return found;
}

bool transports_node_has_rdma(void)
{
    return has_rdma_port(true);
}

static int is_verbs_module(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(object->dlpi_name, "libuct_ib") != NULL;
}

static void note_setting(char text[TRANSPORT_SETTING_SIZE], const char *name, const char *value)
{
    if (!*text && value && *value && !text_is_word(value, "all"))
        text_append(text, TRANSPORT_SETTING_SIZE, "%s=%s", name, value);
}

void transports_observe(const runtime_t *runtime, transport_facts_t *facts)
{
    memset(facts, 0, sizeof *facts);
    facts->ucx = net_abilities(runtime->net);
    facts->has_card = has_rdma_port(false);
    facts->has_active_port = has_rdma_port(true);
    facts->has_verbs = dl_iterate_phdr(is_verbs_module, NULL);
    note_setting(facts->tls, "UCX_TLS", getenv("UCX_TLS"));
    note_setting(facts->devices, "UCX_NET_DEVICES", getenv("UCX_NET_DEVICES"));
    note_setting(facts->devices, "GDRT_INTERFACE", runtime->settings.interface);
}

#define SAY(...) text_append(text, FAULT_TEXT_MAX, __VA_ARGS__)

static void explain_local(const transport_facts_t *end, char text[FAULT_TEXT_MAX])
{
    const bool lacks_some = !end->ucx.has_shared_memory || !end->ucx.has_cma;
    if (lacks_some && *end->tls)
        SAY("%s leaves out %s; unset it, or let it include sm", end->tls,
            end->ucx.has_shared_memory ? "CMA" : "shared memory");
    else if (!end->ucx.has_shared_memory)
        SAY("UCX has opened no shared memory; check that /dev/shm is writable");
    else if (!end->ucx.has_cma)
        SAY("UCX cannot use CMA; install its module, set kernel.yama.ptrace_scope to 0 or 1, and "
            "give a container CAP_SYS_PTRACE");
    else
        SAY("UCX finds no shared memory between them; run a node's ranks in one container, and "
            "unset UCX_MM_ERROR_HANDLING");
}

static void explain_remote(const transport_facts_t *end, char text[FAULT_TEXT_MAX])
{
    if (end->ucx.has_rdma)
        SAY("their RDMA cards cannot reach each other; ask for nodes on one fabric, or name its "
            "card in GDRT_INTERFACE");
    else if (!end->has_card)
        SAY("a node has no RDMA device; use nodes with InfiniBand or RoCE (UCX cannot drive "
            "Slingshot or Omni-Path), and let a container see /sys/class/infiniband and "
            "/dev/infiniband");
    else if (!end->has_active_port)
        SAY("a node has no active RDMA port; ask the site to check it, or exclude the node");
    else if (!end->has_verbs)
        SAY("this UCX was built without verbs, or cannot load libibverbs; use one that was built "
            "--with-verbs");
    else if (*end->tls || *end->devices)
        SAY("%s%s%s leaves out RDMA; unset it, or let it include an RDMA card's", end->tls,
            *end->tls && *end->devices ? " or " : "", end->devices);
    else
        SAY("UCX cannot open a node's RDMA card; check `ucx_info -d` there, the rights to "
            "/dev/infiniband, and `ulimit -l`");
}

void transports_explain_tcp(const transport_facts_t *one, const transport_facts_t *other,
                            bool is_local, net_tcp_use_t use, char text[FAULT_TEXT_MAX])
{
    if (use == NET_TCP_RAIL)
        SAY("UCX has added TCP as a further rail; set UCX_MAX_RNDV_RAILS=1, or name only RDMA "
            "cards in UCX_NET_DEVICES");
    else if (is_local)
        explain_local(one->ucx.has_shared_memory && one->ucx.has_cma ? other : one, text);
    else
        explain_remote(one->ucx.has_rdma ? other : one, text);
}

/* Inside an MPI program clients exchange and publish data too. */
static bool moves_data(const runtime_t *runtime, uint32_t rank)
{
    return runtime->embedding.is_on || runtime_member(runtime, rank)->works;
}

static bool is_local(const runtime_t *runtime, uint32_t peer)
{
    return runtime_member(runtime, peer)->host_number == runtime_me(runtime)->host_number;
}

static bool try_peer(const runtime_t *runtime, const transport_facts_t *mine, uint32_t peer,
                     const transport_facts_t *theirs, fault_t *fault)
{
    const rank_label_t label = runtime_label(runtime, peer);
    if (!net_connect(runtime->net, peer, fault)) {
        fault_prefix(fault, "cannot reach %s", label.text);
        return false;
    }
    const net_tcp_use_t use = net_tcp_use(runtime->net, peer);
    if (use == NET_TCP_UNUSED)
        return true;
    char lanes[NET_TRANSPORT_MAX];
    net_transport(runtime->net, peer, lanes);
    FAIL(fault, GDRT_ERR_INVALID,
         "GDRT_ALLOW_TCP=no, but data to %s would go by %s%s: ", label.text, lanes,
         strstr(lanes, "tcp") ? "" : "+tcp");
    transports_explain_tcp(mine, theirs, is_local(runtime, peer), use, fault->text);
    text_append(fault->text, sizeof fault->text, ", or set GDRT_ALLOW_TCP=yes");
    return false;
}

static bool try_peers(const runtime_t *runtime, const transport_facts_t *facts, uint32_t *tried,
                      fault_t *fault)
{
    const group_t *group = &runtime->group;
    uint32_t n_tried = 0;
    for (uint32_t step = 1; step < group->size; step++) {
        const uint32_t peer = (group->rank + step) % group->size;
        if (!moves_data(runtime, peer))
            continue;
        /* The scheduler's link has been made already, so it cannot be refused later. */
        bool is_new = true;
        for (uint32_t i = 0; is_new && peer != SCHEDULER_PEER && i < n_tried; i++)
            is_new = facts[tried[i]].ucx.digest != facts[peer].ucx.digest ||
                     is_local(runtime, tried[i]) != is_local(runtime, peer);
        if (is_new)
            tried[n_tried++] = peer;
        if ((is_new || runtime_schedules(runtime)) &&
            !try_peer(runtime, &facts[group->rank], peer, &facts[peer], fault))
            return false;
        net_refuse_tcp(runtime->net, peer);
    }
    return true;
}

bool transports_check(startup_t *startup)
{
    if (!startup->forbids_tcp)
        return true;
    const runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    transport_facts_t mine, *facts = array_new(group->size, sizeof *facts);
    uint32_t *tried = array_new(group->size, sizeof *tried);
    bool ok = startup_agree(startup, (facts && tried) || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        transports_observe(runtime, &mine);
        group_gather(group, WHOLE_JOB, &mine, facts, sizeof mine);
        ok = startup_agree(startup, !moves_data(runtime, group->rank) ||
                                        try_peers(runtime, facts, tried, &startup->fault));
    }
    free(facts);
    free(tried);
    return ok;
}

/* It tries one worker on its node and one elsewhere, and can only explain its own end. */
bool transports_check_newcomer(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    if (!runtime->charter.forbids_tcp)
        return true;
    transport_facts_t mine;
    transports_observe(runtime, &mine);
    bool has_tried[2] = {false, false};
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const uint32_t peer = runtime->roster.present[i];
        if (peer == runtime->self || !moves_data(runtime, peer) ||
            has_tried[is_local(runtime, peer)])
            continue;
        /* One that has just died is for rank 0 to deal with. */
        if (!try_peer(runtime, &mine, peer, &mine, &startup->fault) &&
            startup->fault.status == GDRT_ERR_INVALID)
            return false;
        has_tried[is_local(runtime, peer)] = true;
    }
    return true;
}

/* Those that nothing else could reach. */
static uint32_t count_tcp_peers(const runtime_t *runtime)
{
    const net_abilities_t ucx = net_abilities(runtime->net);
    const bool shares_queues = ucx.has_shared_memory && !net_survives(runtime->net);
    uint32_t count = 0;
    for (uint32_t peer = 0; !ucx.has_rdma && peer < runtime->group.size; peer++)
        count += peer != runtime->group.rank && !(shares_queues && is_local(runtime, peer));
    return count;
}

/* A pair that connects from both ends at once has two sockets for a while. */
static bool has_sockets_for(uint32_t n_peers)
{
    return !n_peers || descriptors_have_room(2 * (uint64_t)n_peers + DESCRIPTORS_FEW);
}

bool transports_count_sockets(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    const uint32_t n_peers = has_sockets_for(startup->group->size) ? 0 : count_tcp_peers(runtime);
    char peers[64] = "";
    text_append(peers, sizeof peers, "%u peers over TCP", n_peers);
    const bool has_room = has_sockets_for(n_peers) || descriptors_explain(&startup->fault, peers);
    /* Workers may never talk to each other. */
    if (!startup_agree(startup, has_room || !runtime_schedules(runtime)))
        return false;
    group_notice(startup->group, LOG_LEVEL_WARN, has_room ? "" : startup->fault.text);
    return true;
}
