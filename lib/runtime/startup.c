/* Building a runtime. Each step that can fail on one rank ends with all ranks agreeing on it, so a
 * bad node fails the whole job at once, with one message. */
#include "client/own_kinds.h"
#include "runtime/gpus.h"
#include "runtime/resources.h"
#include "runtime/runtime.h"
#include "table/operators.h"

#include <errno.h>
#include <sys/random.h>

/* In liveness timeouts. There are no heartbeats yet, and CUDA can be slow to start. */
enum { STARTUP_ALLOWANCE = 4 };

/* What rank 0 decides for all. */
typedef struct charter {
    net_token_t token;
    uint64_t job_id; /* no secret: it is in the name of the job's folder */
    uint64_t liveness_timeout;
    uint64_t kind_names_size;
} charter_t;

typedef struct startup {
    runtime_t *runtime;
    const group_t *group;
    bool works;
    charter_t charter;
    writer_t kind_names;
    gpus_t gpus;
    uint32_t workers_on_node, node_leader;
    fault_t fault;
} startup_t;

static bool agree(const startup_t *startup, bool ok)
{
    return group_agree(startup->group, ok, &startup->fault) && ok;
}

static bool read_settings(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!settings_load(&runtime->settings, &startup->fault))
        return false;
    log_set_level(runtime->settings.log);
    runtime->group.patience = runtime->settings.liveness_timeout * STARTUP_ALLOWANCE;
    startup->works = !runtime_schedules(runtime) || startup->group->size == 1 ||
                     runtime->settings.scheduler_works;
    return resources_check_scratch(&runtime->settings, &startup->fault);
}

static bool list_kinds(startup_t *startup)
{
    kinds_t *kinds = &startup->runtime->kinds;
    kind_t own[1 + TABLE_KIND_COUNT + CLIENT_KIND_COUNT] = {stats_kind(startup->runtime)};
    memcpy(own + 1, table_kinds, sizeof table_kinds);
    memcpy(own + 1 + TABLE_KIND_COUNT, client_kinds, sizeof client_kinds);
    if (!kinds_snapshot(kinds, own, COUNT_OF(own), &startup->fault))
        return false;
    for (uint32_t i = 0; i < kinds->count; i++)
        write_text(&startup->kind_names, kinds->items[i].name);
    return !startup->kind_names.failed || FAIL_NO_HEAP(&startup->fault);
}

static bool draft_charter(startup_t *startup)
{
    charter_t *charter = &startup->charter;
    charter->liveness_timeout = startup->runtime->settings.liveness_timeout;
    charter->kind_names_size = startup->kind_names.size;
    return (getentropy(&charter->token, sizeof charter->token) == 0 &&
            getentropy(&charter->job_id, sizeof charter->job_id) == 0) ||
           FAIL(&startup->fault, GDRT_ERR_SYSTEM, "getentropy: %s", strerror(errno));
}

static bool compare_kinds(const kinds_t *mine, reader_t theirs, fault_t *fault)
{
    for (uint32_t i = 0; i < mine->count || theirs.left; i++) {
        const char *here = i < mine->count ? mine->items[i].name : NULL;
        const char *there = theirs.left ? read_text(&theirs) : NULL;
        const int order = !here ? 1 : !there ? -1 : strcmp(here, there);
        if (order)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "kind '%s' is registered %s; every rank must register the same kinds",
                        order < 0 ? here : there,
                        order < 0 ? "here, but not on rank 0" : "on rank 0, but not here");
    }
    return true;
}

static bool share_charter(startup_t *startup)
{
    group_broadcast(startup->group, &startup->charter, sizeof startup->charter);
    const size_t size = startup->charter.kind_names_size;
    void *names = runtime_schedules(startup->runtime)
                      ? duplicate_bytes(startup->kind_names.data, size)
                      : malloc(size);
    bool ok = agree(startup, names || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        group_broadcast(startup->group, names, size);
        ok = agree(startup, compare_kinds(&startup->runtime->kinds, reader_of(names, size),
                                          &startup->fault));
    }
    free(names);
    return ok;
}

static bool configure(startup_t *startup)
{
    if (!agree(startup, read_settings(startup) && list_kinds(startup) && draft_charter(startup)))
        return false;
    char typos[FAULT_TEXT_MAX];
    settings_find_typos(typos);
    group_notice(startup->group, LOG_LEVEL_WARN, typos);
    return share_charter(startup);
}

static bool find_gpus(startup_t *startup)
{
    char notice[FAULT_TEXT_MAX] = "";
    if (!agree(startup,
               !startup->works || gpus_discover(&startup->gpus, startup->runtime->settings.device,
                                                notice, &startup->fault)))
        return false;
    group_notice(startup->group, LOG_LEVEL_INFO, notice);
    return true;
}

static bool make_request(startup_t *startup, place_request_t *request)
{
    _Static_assert((int)PLACE_MAX_GPUS >= (int)GPU_MAX_VISIBLE, "a request holds every GPU");
    memset(request, 0, sizeof *request);
    request->rank = startup->group->rank;
    request->works = startup->works;
    request->n_gpus = startup->gpus.count;
    for (uint32_t i = 0; i < startup->gpus.count; i++) {
        const gpu_identity_t *gpu = &startup->gpus.visible[i];
        memcpy(request->gpus[i].bus_id, gpu->bus_id, sizeof gpu->bus_id);
        memcpy(request->gpus[i].uuid, gpu->uuid, sizeof gpu->uuid);
    }
    return place_request_observe(request, &startup->fault);
}

static bool take_seat(startup_t *startup, const place_request_t *requests,
                      char warning[FAULT_TEXT_MAX])
{
    runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    startup->node_leader = requests[0].rank;
    for (uint32_t i = 0; i < group->node_size; i++)
        startup->workers_on_node += requests[i].works;
    place_seat_t *seats = array_new(group->node_size, sizeof *seats);
    place_topology_t *topology = NULL;
    if (!seats)
        FAIL_NO_HEAP(&startup->fault);
    else if ((topology = place_topology_load(NULL, &startup->fault)) &&
             place_plan(topology, requests, group->node_size, seats, warning, &startup->fault)) {
        runtime->seat = seats[group->node_rank];
        runtime->binding = place_apply(topology, &runtime->seat, &startup->fault);
    }
    place_topology_free(topology);
    free(seats);
    return runtime->binding;
}

static bool place(startup_t *startup)
{
    const group_t *group = startup->group;
    place_request_t mine;
    place_request_t *requests = array_new(group->node_size, sizeof *requests);
    char warning[FAULT_TEXT_MAX] = "";
    bool ok =
        agree(startup, requests ? make_request(startup, &mine) : FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        group_gather(group, THIS_NODE, &mine, requests, sizeof mine);
        ok = agree(startup, take_seat(startup, requests, warning));
    }
    if (ok)
        group_notice(group, LOG_LEVEL_WARN, group->node_rank == 0 ? warning : "");
    free(requests);
    return ok;
}

static bool open_device(startup_t *startup)
{
    static const host_simd_t simd_caps[] = {[SIMD_AUTO] = HOST_SIMD_AVX512,
                                            [SIMD_AVX512] = HOST_SIMD_AVX512,
                                            [SIMD_AVX2] = HOST_SIMD_AVX2,
                                            [SIMD_PORTABLE] = HOST_SIMD_PORTABLE};
    runtime_t *runtime = startup->runtime;
    const place_seat_t *seat = &runtime->seat;
    if (seat->gpu == PLACE_NO_GPU) {
        runtime->device =
            host_device_open(seat->threads, simd_caps[runtime->settings.simd], &startup->fault);
        return runtime->device;
    }
    memcpy(runtime->gpu_bus_id, startup->gpus.visible[seat->gpu].bus_id,
           sizeof runtime->gpu_bus_id);
    /* UCX looks for the current GPU when it opens its transports. */
    device_t *device = runtime->device =
        startup->gpus.plugin->open((uint32_t)seat->gpu, &startup->fault);
    return (device && device->gpu->make_current(device, &startup->fault)) ||
           gpus_explain_failure(&startup->fault);
}

static bool open_store(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    store_config_t config = {.self = startup->group->rank,
                             .device = runtime->device,
                             .unpooled = !runtime->settings.pool};
    if (runtime->device && !resources_resolve_limits(&runtime->settings, startup->workers_on_node,
                                                     &config, &startup->fault))
        return false;
    runtime->store = store_new(&config, &startup->fault);
    if (!runtime->store && config.device_limit)
        fault_prefix(&startup->fault, "GDRT_DEVICE_MEMORY is %s, which its GPU cannot give",
                     size_text(config.device_limit).text);
    return runtime->store;
}

static bool open_net(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    const net_config_t config = {.self = group->rank,
                                 .token = startup->charter.token,
                                 .interface = runtime->settings.interface,
                                 .single_host = group->node_size == group->size,
                                 .expected_peers = group->size};
    runtime->members = array_new(group->size, sizeof *runtime->members);
    if (!runtime->members)
        return FAIL_NO_HEAP(&startup->fault);
    runtime->net = net_open(&config, &startup->fault);
    return runtime->net;
}

static bool open_resources(startup_t *startup)
{
    if (!agree(startup, (!startup->works || open_device(startup)) && open_store(startup) &&
                            open_net(startup)))
        return false;
    char warning[FAULT_TEXT_MAX];
    net_unmet_settings(warning);
    group_notice(startup->group, LOG_LEVEL_WARN, warning);
    return true;
}

/* Only the scheduler's links are made now. Workers connect to each other when they first talk. */
static bool connect_peers(startup_t *startup, const char *addresses, size_t stride)
{
    const runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    for (uint32_t peer = 0; peer < group->size; peer++) {
        const member_t *member = &runtime->members[peer];
        if (peer == group->rank)
            continue;
        if (!net_add_peer(runtime->net, peer, addresses + peer * stride, member->address_size,
                          &startup->fault))
            return false;
        if ((runtime_schedules(runtime) || peer == SCHEDULER_PEER) &&
            !net_connect(runtime->net, peer, &startup->fault)) {
            fault_prefix(&startup->fault, "cannot reach %s", rank_label(peer, member->host).text);
            return false;
        }
    }
    return true;
}

static bool meet_peers(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    size_t address_size;
    const void *address = net_address(runtime->net, &address_size);
    member_t me;
    memset(&me, 0, sizeof me);
    memcpy(me.host, group->host, sizeof me.host);
    _Static_assert((int)SETTING_COUNT_MAX <= (int)GPU_MAX_TASK_STREAMS, "a GPU has as many");
    me.node_leader = startup->node_leader;
    me.gpu_streams = runtime->store->gpu ? (uint32_t)runtime->settings.gpu_streams : 0;
    me.works = startup->works;
    me.stages = runtime->store->gpu &&
                !(runtime->settings.device_direct && net_moves_device_memory(runtime->net));
    me.address_size = (uint32_t)address_size;
    group_gather(group, WHOLE_JOB, &me, runtime->members, sizeof me);

    size_t stride = 1;
    for (uint32_t peer = 0; peer < group->size; peer++)
        stride = max_u64(stride, runtime->members[peer].address_size);
    char *addresses = array_new((size_t)group->size + 1, stride);
    bool ok = agree(startup, addresses || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        const void *mine = memcpy(addresses + group->size * stride, address, address_size);
        group_gather(group, WHOLE_JOB, mine, addresses, stride);
        ok = agree(startup, connect_peers(startup, addresses, stride));
    }
    free(addresses);
    return ok;
}

static bool wire(startup_t *startup)
{
    return job_init(startup->runtime, startup->charter.liveness_timeout, &startup->fault) &&
           runtime_wire(startup->runtime, startup->charter.job_id, &startup->fault);
}

static void log_seat(const runtime_t *runtime)
{
    char cpus[256];
    place_cpus_format(&runtime->seat.cpus, cpus, sizeof cpus);
    log_line(LOG_LEVEL_DEBUG, "%s: %s%s%s on CPUs %s", runtime->group.label.text,
             runtime->device ? runtime->device->name : "scheduler", *runtime->gpu_bus_id ? " " : "",
             runtime->gpu_bus_id, cpus);
}

bool runtime_start(runtime_t *runtime)
{
    startup_t startup = {.runtime = runtime, .group = &runtime->group};
    const bool ok = configure(&startup) && find_gpus(&startup) && place(&startup) &&
                    open_resources(&startup) && meet_peers(&startup) &&
                    agree(&startup, wire(&startup));
    writer_free(&startup.kind_names);
    if (ok)
        log_seat(runtime);
    return ok;
}
