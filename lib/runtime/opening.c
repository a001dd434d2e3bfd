/* Opening a process's device, store and network. */
#include "runtime/recycling.h"
#include "runtime/startup.h"

/* Before the plan there is no nearest NIC, and this only checks the names. */
bool opening_choose_interfaces(startup_t *startup, interface_list_t *devices)
{
    const runtime_t *runtime = startup->runtime;
    interface_wishes_t wishes = {.workers = runtime->settings.interface,
                                 .scheduler = runtime->settings.scheduler_interface,
                                 .ucx = getenv("UCX_NET_DEVICES"),
                                 .nearest = runtime->seat.interface,
                                 .reach = startup->reach,
                                 .works = startup->works || runtime->embedding.is_on,
                                 .schedules = runtime_schedules(runtime),
                                 .single_host = !startup->spans_hosts && !startup->is_open};
    wishes.reach.has_strangers |= startup->is_open;
    return interfaces_choose(&wishes, devices, &startup->fault);
}

bool opening_device(startup_t *startup)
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
        folder_new(runtime->settings.scratch_dir, runtime->group.host, runtime->charter.job_id);
    if (!runtime->folder)
        return FAIL_NO_HEAP(&startup->fault);
    const store_config_t config = {.self = runtime->self,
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
    interface_list_t devices;
    if (!opening_choose_interfaces(startup, &devices))
        return false;
    const net_config_t config = {.self = runtime->self,
                                 .token = runtime->charter.token,
                                 .devices = devices.text,
                                 .expected_peers = startup->group->size,
                                 .avoids_tcp = startup->forbids_tcp,
                                 .survives = runtime->survives};
    runtime->net = net_open(&config, &startup->fault);
    return runtime->net;
}

static void describe_self(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    member_t *me = &startup->me;
    size_t address_size;
    net_address(runtime->net, &address_size);
    _Static_assert((int)SETTING_COUNT_MAX <= (int)GPU_MAX_TASK_STREAMS, "a GPU has as many");
    me->gpu_streams = runtime->store->gpu ? (uint32_t)runtime->settings.gpu_streams : 0;
    me->stages =
        runtime->store->gpu && (!runtime->settings.device_direct || runtime->seat.gpu_is_apart ||
                                !net_moves_device_memory(runtime->net));
    me->chunk_size = (uint32_t)runtime->store->chunk_size;
    me->address_size = (uint32_t)address_size;
}

bool opening_store_and_net(startup_t *startup)
{
    if (!open_store(startup) || !open_net(startup))
        return false;
    describe_self(startup);
    return true;
}

bool opening_settle(startup_t *startup)
{
    startup->forbids_tcp = group_any(startup->group, !startup->runtime->settings.allow_tcp);
    if (!startup_agree(startup, opening_device(startup)) || !budgeting_settle(startup) ||
        !startup_agree(startup, opening_store_and_net(startup)))
        return false;
    const runtime_t *runtime = startup->runtime;
    char warning[FAULT_TEXT_MAX];
    net_unmet_settings(warning, *runtime->settings.interface || getenv("UCX_NET_DEVICES"));
    group_notice(startup->group, LOG_LEVEL_WARN, warning);
    group_notice(startup->group, LOG_LEVEL_WARN, startup->works ? recycling_obstacle(runtime) : "");
    group_notice(startup->group, LOG_LEVEL_INFO,
                 runtime->seat.gpu_is_apart && runtime->settings.device_direct
                     ? "the workers of this node cannot see each other's GPUs, so GPU data is "
                       "staged through the host; use --gpus-per-node in place of --gpus-per-task, "
                       "or set GDRT_DEVICE_DIRECT=no to hide this line"
                     : "");
    return true;
}
