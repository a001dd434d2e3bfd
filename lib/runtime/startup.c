/* Building a runtime. */
#include "runtime/startup.h"

#include "base/descriptors.h"
#include "client/own_kinds.h"
#include "net/interfaces.h"
#include "table/kinds.h"

#include <errno.h>
#include <sys/random.h>

/* In liveness timeouts. There are no heartbeats yet, and CUDA can be slow to start. */
enum { STARTUP_ALLOWANCE = 4 };

/* Before the plan there is no nearest NIC, and this only checks the names. */
static bool choose_interfaces(startup_t *startup, interface_list_t *devices)
{
    const runtime_t *runtime = startup->runtime;
    const interface_wishes_t wishes = {.workers = runtime->settings.interface,
                                       .scheduler = runtime->settings.scheduler_interface,
                                       .ucx = getenv("UCX_NET_DEVICES"),
                                       .nearest = runtime->seat.interface,
                                       .reach = startup->reach,
                                       .works = startup->works || runtime->embedding.is_on,
                                       .schedules = runtime_schedules(runtime),
                                       .single_host =
                                           startup->group->node_size == startup->group->size};
    return interfaces_choose(&wishes, devices, &startup->fault);
}

static bool read_settings(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!settings_load(&runtime->settings, &startup->fault))
        return false;
    log_set_level(runtime->settings.log);
    runtime->group.patience = runtime->settings.liveness_timeout * STARTUP_ALLOWANCE;
    startup->works = runtime->embedding.is_on
                         ? runtime->embedding.works
                         : !runtime_schedules(runtime) || startup->group->size == 1 ||
                               runtime->settings.scheduler_works;
    interface_list_t devices;
    return resources_check_scratch(&runtime->settings, &startup->fault) &&
           choose_interfaces(startup, &devices);
}

/* With fewer, hwloc, CUDA and the search for limits would each fail in a way of its own. */
static bool check_files(startup_t *startup)
{
    enum { TO_START = 24 };
    descriptors_make_room(startup->group->size);
    return descriptors_have_room(TO_START) ||
           descriptors_explain(&startup->fault, "a job to start");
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
    group_broadcast(startup->group, WHOLE_JOB, &startup->charter, sizeof startup->charter);
    startup->runtime->job_id = startup->charter.job_id;
    const size_t size = startup->charter.kind_names_size;
    void *names = runtime_schedules(startup->runtime)
                      ? duplicate_bytes(startup->kind_names.data, size)
                      : malloc(size);
    bool ok = startup_agree(startup, names || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        group_broadcast(startup->group, WHOLE_JOB, names, size);
        ok = startup_agree(startup, compare_kinds(&startup->runtime->kinds, reader_of(names, size),
                                                  &startup->fault));
    }
    free(names);
    return ok;
}

static bool configure(startup_t *startup)
{
    if (!startup_agree(startup, check_files(startup) && read_settings(startup) &&
                                    list_kinds(startup) && draft_charter(startup)))
        return false;
    char typos[FAULT_TEXT_MAX];
    settings_find_typos(typos);
    group_notice(startup->group, LOG_LEVEL_WARN, typos);
    return share_charter(startup);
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
        if (!startup->works)
            return true;
        runtime->device =
            host_device_open(seat->threads, simd_caps[runtime->settings.simd], &startup->fault);
        return runtime->device;
    }
    /* UCX looks for the current GPU when it opens its transports. */
    device_t *device = runtime->device =
        startup->gpus.plugin->open((uint32_t)seat->gpu, &startup->fault);
    return (device && device->gpu->make_current(device, &startup->fault)) ||
           gpus_explain_failure(&startup->fault);
}

static bool open_store(startup_t *startup)
{
    static const spill_reach_t reaches[] = {[SPILL_CHOICE_DISK] = SPILL_TO_DISK,
                                            [SPILL_CHOICE_HOST] = SPILL_TO_HOST,
                                            [SPILL_CHOICE_NO] = SPILL_NOWHERE};
    runtime_t *runtime = startup->runtime;
    runtime->folder =
        folder_new(runtime->settings.scratch_dir, runtime->group.host, runtime->job_id);
    if (!runtime->folder)
        return FAIL_NO_HEAP(&startup->fault);
    const store_config_t config = {.self = startup->group->rank,
                                   .device = runtime->device,
                                   .host_limit = runtime->host_budget.bytes,
                                   .device_limit = runtime->device_budget.bytes,
                                   .is_host_sized = runtime->host_budget.is_given,
                                   .is_device_sized = runtime->device_budget.is_given,
                                   .reach = reaches[runtime->settings.spill],
                                   .scratch = folder_scratch(runtime->folder),
                                   .unpooled = !runtime->settings.pool,
                                   .host_allocator = runtime->embedding.host_allocator,
                                   .device_allocator = runtime->embedding.device_allocator};
    runtime->store = store_new(&config, &startup->fault);
    if (!runtime->store && config.is_device_sized)
        fault_prefix(&startup->fault, "GDRT_DEVICE_MEMORY is %s, which its GPU cannot give",
                     size_text(config.device_limit).text);
    return runtime->store;
}

static bool open_net(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    interface_list_t devices;
    if (!choose_interfaces(startup, &devices))
        return false;
    const net_config_t config = {.self = group->rank,
                                 .token = startup->charter.token,
                                 .devices = devices.text,
                                 .expected_peers = group->size,
                                 .avoids_tcp = startup->forbids_tcp};
    runtime->members = array_new(group->size, sizeof *runtime->members);
    if (!runtime->members)
        return FAIL_NO_HEAP(&startup->fault);
    runtime->net = net_open(&config, &startup->fault);
    return runtime->net;
}

static bool open_resources(startup_t *startup)
{
    startup->forbids_tcp = group_any(startup->group, !startup->runtime->settings.allow_tcp);
    if (!startup_agree(startup, open_device(startup)) || !budgeting_settle(startup) ||
        !startup_agree(startup, open_store(startup) && open_net(startup)))
        return false;
    const runtime_t *runtime = startup->runtime;
    char warning[FAULT_TEXT_MAX];
    net_unmet_settings(warning, *runtime->settings.interface || getenv("UCX_NET_DEVICES"));
    group_notice(startup->group, LOG_LEVEL_WARN, warning);
    group_notice(startup->group, LOG_LEVEL_INFO,
                 runtime->seat.gpu_is_apart && runtime->settings.device_direct
                     ? "the workers of this node cannot see each other's GPUs, so GPU data is "
                       "staged through the host; use --gpus-per-node in place of --gpus-per-task, "
                       "or set GDRT_DEVICE_DIRECT=no to hide this line"
                     : "");
    return true;
}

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
    const runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    for (uint32_t peer = 0; peer < group->size; peer++) {
        const member_t *member = &runtime->members[peer];
        if (peer == group->rank)
            continue;
        if (!net_add_peer(runtime->net, peer, addresses + peer * stride, member->address_size,
                          &startup->fault))
            return false;
        if (connects_at_once(startup, peer) && !net_connect(runtime->net, peer, &startup->fault)) {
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
    me.joins_phases = runtime->embedding.joins_phases;
    me.stages =
        runtime->store->gpu && (!runtime->settings.device_direct || runtime->seat.gpu_is_apart ||
                                !net_moves_device_memory(runtime->net));
    me.chunk_size = (uint32_t)runtime->store->chunk_size;
    me.address_size = (uint32_t)address_size;
    group_gather(group, WHOLE_JOB, &me, runtime->members, sizeof me);

    size_t stride = 1;
    for (uint32_t peer = 0; peer < group->size; peer++)
        stride = max_u64(stride, runtime->members[peer].address_size);
    if (!transports_count_sockets(startup))
        return false;
    char *addresses = array_new((size_t)group->size + 1, stride);
    bool ok = startup_agree(startup, addresses || FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        const void *mine = memcpy(addresses + group->size * stride, address, address_size);
        group_gather(group, WHOLE_JOB, mine, addresses, stride);
        ok = startup_agree(startup, connect_peers(startup, addresses, stride));
    }
    free(addresses);
    return ok;
}

static bool check_workers(startup_t *startup)
{
    for (uint32_t peer = 0; peer < startup->group->size; peer++)
        if (startup->runtime->members[peer].works)
            return true;
    return FAIL(&startup->fault, GDRT_ERR_INVALID,
                "every rank is GDRT_ROLE_CLIENT, so none would run tasks; the default role runs "
                "them only in phases");
}

static bool wire(startup_t *startup)
{
    return check_workers(startup) &&
           job_init(startup->runtime, startup->charter.liveness_timeout, &startup->fault) &&
           runtime_wire(startup->runtime, &startup->fault);
}

static void log_seat(const runtime_t *runtime)
{
    char cpus[256];
    place_cpus_format(&runtime->seat.cpus, cpus, sizeof cpus);
    log_line(LOG_LEVEL_DEBUG, "%s: %s%s%s on CPUs %s%s%s", runtime->group.label.text,
             runtime->worker            ? runtime->device->name
             : runtime->embedding.is_on ? "client"
                                        : "scheduler",
             *runtime->gpu_bus_id ? " " : "", runtime->gpu_bus_id, cpus,
             *runtime->seat.nic ? ", near " : "", runtime->seat.nic);
}

bool runtime_start(runtime_t *runtime)
{
    startup_t startup = {.runtime = runtime, .group = &runtime->group};
    const bool ok = configure(&startup) && seating_settle(&startup) && open_resources(&startup) &&
                    meet_peers(&startup) && transports_check(&startup) &&
                    startup_agree(&startup, wire(&startup));
    writer_free(&startup.kind_names);
    if (ok)
        log_seat(runtime);
    return ok;
}

bool runtime_take_seats(runtime_t *runtime)
{
    startup_t startup = {.runtime = runtime, .group = &runtime->group, .only_surveys = true};
    const bool ok = configure(&startup) && seating_settle(&startup);
    writer_free(&startup.kind_names);
    return ok;
}
