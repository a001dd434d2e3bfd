/* Making a rank's components, once it knows its peers, and taking them apart again. */
#include "runtime/runtime.h"

/* Nodes with workers come first, in the order of their first worker. `numbers` is by the rank of a
 * node's leader, and counts from 1. */
static void number_nodes(const runtime_t *runtime, uint32_t *numbers)
{
    uint32_t count = 0;
    for (int works = true; works >= 0; works--) {
        for (uint32_t peer = 0; peer < runtime->group.size; peer++) {
            const member_t *member = &runtime->members[peer];
            if (member->works == works && !numbers[member->node_leader])
                numbers[member->node_leader] = ++count;
        }
    }
}

/* Only the scheduler knows whether some worker is idle. */
static bool is_urgent(void *owner, uint32_t kind)
{
    const runtime_t *runtime = owner;
    return !runtime->sched || sched_would_wake(runtime->sched, kind);
}

/* Under gdrt_main, a worker on rank 0 has a thread of its own, which may not call MPI. */
static bool joins_gangs(const runtime_t *runtime, uint32_t peer)
{
    return runtime->embedding.is_on || peer != SCHEDULER_PEER;
}

static void set_phase_rules(const runtime_t *runtime)
{
    client_t *client = runtime->client;
    const embedding_t *embedding = &runtime->embedding;
    client->runs_tasks = embedding->is_on && !embedding->joins_phases;
    for (uint32_t peer = 0; embedding->joins_phases && peer < runtime->group.size; peer++)
        client->needs_phase |= runtime->members[peer].works && runtime->members[peer].joins_phases;
}

static bool wire_client(runtime_t *runtime, const uint32_t *node_numbers)
{
    runtime->client =
        client_new(&(client_config_t){runtime->loop, runtime->store, runtime->transfer,
                                      &runtime->kinds, is_urgent, .owner = runtime});
    bool ok = runtime->client;
    if (ok)
        set_phase_rules(runtime);
    for (uint32_t peer = 0; ok && peer < runtime->group.size; peer++) {
        const member_t *member = &runtime->members[peer];
        const client_worker_t worker = {node_numbers[member->node_leader] - 1,
                                        member->gpu_streams > 0, joins_gangs(runtime, peer),
                                        ATTENDANCE_PRESENT};
        ok = !member->works || client_add_worker(runtime->client, worker);
    }
    return ok;
}

static bool wire_worker(runtime_t *runtime, const uint32_t *node_numbers)
{
    const member_t *me = &runtime->members[runtime->group.rank];
    worker_config_t config = {
        .loop = runtime->loop,
        .store = runtime->store,
        .transfer = runtime->transfer,
        .replicas = runtime->replicas,
        .client = runtime->client,
        .kinds = &runtime->kinds,
        .place = {.node = node_numbers[me->node_leader] - 1, .folder = runtime->folder},
        .n_streams = (uint32_t)max_u64(me->gpu_streams, 1),
        .n_peers = runtime->group.size,
        .gangs = communicators_gang_hooks(runtime),
        .gpu_bus_id = runtime->gpu_bus_id,
        .label = runtime->group.label.text};
    for (uint32_t peer = 0; peer < runtime->group.rank; peer++)
        config.place.worker += runtime->members[peer].works;
    config.shuffler = runtime->shuffler =
        shuffler_new(runtime->loop, runtime->store, runtime->transfer);
    runtime->worker = runtime->shuffler ? worker_new(&config) : NULL;
    if (runtime->worker && runtime->embedding.is_on)
        worker_borrow_threads(runtime->worker);
    return runtime->worker;
}

static bool wire_scheduler(runtime_t *runtime, const uint32_t *node_numbers, fault_t *fault)
{
    const kinds_t *kinds = &runtime->kinds;
    bool *needs_gpu = array_new(kinds->count, sizeof *needs_gpu);
    for (uint32_t i = 0; needs_gpu && i < kinds->count; i++)
        needs_gpu[i] = !kinds->items[i].host;
    if (needs_gpu)
        runtime->sched = sched_new(&(sched_config_t){
            kinds->count, needs_gpu, .pending_limit = runtime->settings.pending_memory});
    free(needs_gpu);
    if (!runtime->sched)
        return FAIL_NO_HEAP(fault);
    for (uint32_t peer = 0; peer < runtime->group.size; peer++) {
        const member_t *member = &runtime->members[peer];
        const presence_t presence = runtime->embedding.is_on     ? PRESENCE_AWAY
                                    : joins_gangs(runtime, peer) ? PRESENCE_FULL
                                                                 : PRESENCE_NO_MPI;
        const sched_peer_t joined = {node_numbers[member->node_leader] - 1, member->works,
                                     member->gpu_streams, presence,
                                     .joins_phases = member->joins_phases};
        const sched_event_t event = {.kind = SCHED_PEER_JOINED, .peer = peer, .joined = &joined};
        if (!sched_step(runtime->sched, &event, loop_mailbag(runtime->loop), fault))
            return false;
    }
    return true;
}

static bool wire_transfers(runtime_t *runtime)
{
    bool direct = true;
    for (uint32_t peer = 0; peer < runtime->group.size; peer++) {
        direct &= !runtime->members[peer].stages;
        runtime->store->chunk_size =
            min_u64(runtime->store->chunk_size, runtime->members[peer].chunk_size);
    }
    runtime->transfer = transfer_new(runtime->loop, runtime->store, direct);
    if (!runtime->transfer)
        return false;
    if (runtime->group.size > 1)
        transfer_register_pools(runtime->transfer);
    runtime->replicas = replicas_new(runtime->loop, runtime->store, runtime->transfer);
    return runtime->replicas;
}

/* A task's wait for an exchange is none for other tasks, and goes on if the runtime stops. */
static bool wait_for_exchange(void *owner, bool (*is_done)(void *), void *arg, uint64_t deadline)
{
    const runtime_t *runtime = owner;
    gdrt_t *own = &runtime->client->own;
    if (!client_acting_handle(own)->task)
        client_await(own, &(goal_t){is_done, NULL, arg}, deadline);
    return loop_wait(runtime->client->config.loop, is_done, arg, deadline);
}

static bool wire_exchanges(runtime_t *runtime)
{
    const uint32_t threads = runtime->seat.threads;
    if ((runtime->host_router = host_router_new(threads)))
        runtime->hub =
            hub_new(&(hub_config_t){runtime->loop, runtime->store, runtime->transfer,
                                    runtime->host_router, threads, wait_for_exchange, runtime});
    return runtime->hub;
}

bool runtime_wire(runtime_t *runtime, fault_t *fault)
{
    const loop_hooks_t hooks = router_hooks(runtime);
    if (!(runtime->loop = loop_new(runtime->net, &hooks, fault)))
        return false;
    if (runtime->has_own_core)
        loop_allow_spinning(runtime->loop);
    uint32_t *node_numbers = array_new(runtime->group.size, sizeof *node_numbers);
    if (node_numbers)
        number_nodes(runtime, node_numbers);
    const bool ok =
        ((node_numbers && wire_transfers(runtime) && wire_client(runtime, node_numbers) &&
          wire_exchanges(runtime) &&
          (!runtime->members[runtime->group.rank].works || wire_worker(runtime, node_numbers))) ||
         FAIL_NO_HEAP(fault)) &&
        (!runtime_schedules(runtime) || wire_scheduler(runtime, node_numbers, fault));
    free(node_numbers);
    return ok;
}

void runtime_dismantle(runtime_t *runtime)
{
    loop_close(runtime->loop);
    transfer_stop(runtime->transfer);
    if (!runtime->client) /* which keeps the loop's lock, for calls that come too late */
        loop_free(runtime->loop);
    client_close(runtime->client);
    hub_disconnect(runtime->hub);
    net_close(runtime->net);
    sched_free(runtime->sched);
    worker_free(runtime->worker);
    shuffler_free(runtime->shuffler);
    replicas_free(runtime->replicas);
    transfer_free(runtime->transfer);
    hub_free(runtime->hub);
    host_router_free(runtime->host_router);
    store_free(runtime->store);
    loans_free(runtime->client);
    if (runtime->device)
        runtime->device->close(runtime->device);
    free(runtime->job.watches);
    free(runtime->members);
    free(runtime->chart);
    free(runtime->kinds.items);
}
