/* Making a rank's components, once it knows its peers, and taking them apart again. */
#include "runtime/checkpointing.h"
#include "table/kinds.h"

/* Only the scheduler knows whether some worker is idle. */
static bool is_urgent(void *owner, uint32_t kind)
{
    const runtime_t *runtime = owner;
    return !runtime->sched || sched_would_wake(runtime->sched, kind);
}

static void set_phase_rules(const runtime_t *runtime)
{
    client_t *client = runtime->client;
    const embedding_t *embedding = &runtime->embedding;
    client->runs_tasks = embedding->is_on && !embedding->joins_phases;
    for (uint32_t peer = 0; embedding->joins_phases && peer < runtime->group.size; peer++)
        client->needs_phase |=
            runtime_member(runtime, peer)->works && runtime_member(runtime, peer)->joins_phases;
}

static bool wire_client(runtime_t *runtime)
{
    const char *no_gangs = runtime->charter.is_supervised ? NO_MPI_IF_SUPERVISED : NULL;
    runtime->client = client_new(&(client_config_t){.loop = runtime->loop,
                                                    .store = runtime->store,
                                                    .transfer = runtime->transfer,
                                                    .kinds = &runtime->kinds,
                                                    .is_urgent = is_urgent,
                                                    .owner = runtime,
                                                    .survives = runtime->survives,
                                                    .may_grow = runtime_may_grow(runtime),
                                                    .no_gangs = no_gangs});
    bool ok = runtime->client;
    if (ok)
        set_phase_rules(runtime);
    for (uint32_t worker = 0; ok && worker < runtime->roster.n_workers; worker++)
        ok = members_show_client(runtime, runtime->roster.holders[worker]);
    return ok;
}

static bool wire_worker(runtime_t *runtime)
{
    const member_t *me = runtime_me(runtime);
    worker_config_t config = {
        .loop = runtime->loop,
        .store = runtime->store,
        .transfer = runtime->transfer,
        .replicas = runtime->replicas,
        .client = runtime->client,
        .kinds = &runtime->kinds,
        .place = {.worker = me->worker, .node = me->node, .folder = runtime->folder},
        .n_streams = (uint32_t)max_u64(me->gpu_streams, 1),
        .n_peers = runtime->group.size,
        .gangs = communicators_gang_hooks(runtime),
        .gpu_bus_id = runtime->gpu_bus_id,
        .label = runtime->group.label.text};
    config.shuffler = runtime->shuffler =
        shuffler_new(runtime->loop, runtime->store, runtime->transfer);
    runtime->worker = runtime->shuffler ? worker_new(&config) : NULL;
    if (runtime->worker && runtime->embedding.is_on)
        worker_borrow_threads(runtime->worker);
    return runtime->worker;
}

static uint64_t lineage_limit(const runtime_t *runtime)
{
    const amount_t wish = runtime->settings.lineage_memory;
    return wish.bytes ? wish.bytes : (uint64_t)(wish.share * (double)runtime->memory_share);
}

static uint64_t measure_output(void *owner, uint32_t kind, const wire_object_t *output)
{
    const runtime_t *runtime = owner;
    return table_measure_output(&runtime->kinds.items[kind], output);
}

static sched_t *make_scheduler(runtime_t *runtime, bool *needs_gpu, const char **names)
{
    const kinds_t *kinds = &runtime->kinds;
    for (uint32_t i = 0; i < kinds->count; i++) {
        needs_gpu[i] = !kinds->items[i].host;
        names[i] = kinds->items[i].name;
    }
    return sched_new(&(sched_config_t){.n_kinds = kinds->count,
                                       .needs_gpu = needs_gpu,
                                       .pending_limit = runtime->settings.pending_memory,
                                       .survives = runtime->survives,
                                       .may_grow = runtime_may_grow(runtime),
                                       .lineage_limit = lineage_limit(runtime),
                                       .allowed_deaths = (uint32_t)runtime->settings.allowed_deaths,
                                       .kind_names = names,
                                       .measure = measure_output,
                                       .owner = runtime});
}

static bool wire_scheduler(runtime_t *runtime, fault_t *fault)
{
    bool *needs_gpu = array_new(runtime->kinds.count, sizeof *needs_gpu);
    const char **names = array_new(runtime->kinds.count, sizeof *names);
    if (needs_gpu && names)
        runtime->sched = make_scheduler(runtime, needs_gpu, names);
    free(needs_gpu);
    free(names);
    bool ok = runtime->sched || FAIL_NO_HEAP(fault);
    for (uint32_t peer = 0; ok && peer < runtime->roster.count; peer++)
        ok = members_show_scheduler(runtime, peer, false, fault);
    return ok;
}

/* Exchanges need the founders to be alike. With a newcomer, each transfer settles these itself. */
static bool wire_transfers(runtime_t *runtime)
{
    const member_t *me = runtime_me(runtime);
    const uint32_t n_alike =
        me->standing == STANDING_FOUNDER && !me->is_heir ? runtime->group.size : 0;
    bool direct = !me->stages;
    for (uint32_t peer = 0; peer < n_alike; peer++) {
        const member_t *member = runtime_member(runtime, peer);
        direct &= !member->stages;
        runtime->store->chunk_size = min_u64(runtime->store->chunk_size, member->chunk_size);
    }
    runtime->transfer = transfer_new(runtime->loop, runtime->store, direct);
    if (!runtime->transfer)
        return false;
    if (runtime->group.size > 1 || runtime->survives)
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
    liveness_init(runtime);
    return ((wire_transfers(runtime) && wire_client(runtime) && wire_exchanges(runtime) &&
             (!runtime_me(runtime)->works || wire_worker(runtime))) ||
            FAIL_NO_HEAP(fault)) &&
           (!runtime_schedules(runtime) || wire_scheduler(runtime, fault)) &&
           checkpointing_wire(runtime, fault) && observing_open(runtime, fault);
}

void runtime_dismantle(runtime_t *runtime)
{
    loop_close(runtime->loop);
    transfer_stop(runtime->transfer);
    if (!runtime->client) /* which keeps the loop's lock, for calls that come too late */
        loop_free(runtime->loop);
    client_close(runtime->client);
    checkpointing_close(runtime);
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
    losses_free(runtime);
    roster_free(&runtime->roster);
    writer_free(&runtime->kind_list);
    free(runtime->chart);
    free(runtime->kinds.items);
}
