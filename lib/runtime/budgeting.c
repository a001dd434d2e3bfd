/* Dividing a node's memory and its GPUs' among the ranks that share them. */
#include "runtime/startup.h"

#include <unistd.h>

/* The plan does not know of the ranks that adopt a GPU. */
static uint32_t count_workers_on(const startup_t *startup, const gpu_identity_t *gpus)
{
    const group_t *group = startup->group;
    uint32_t count = 0;
    for (uint32_t i = 0; i < group->node_size; i++)
        count += memcmp(&gpus[i], &gpus[group->node_rank], sizeof *gpus) == 0;
    return (uint32_t)max_u64(count, startup->runtime->seat.gpu_users);
}

static bool budget_device(startup_t *startup, uint32_t n_workers)
{
    runtime_t *runtime = startup->runtime;
    device_t *device = runtime->device;
    size_t free_bytes, total_bytes;
    if (!device->gpu)
        return true;
    if (!device->gpu->memory_info(device, &free_bytes, &total_bytes, &startup->fault))
        return false;
    /* The application's allocator may have taken the whole card, to hand it out. */
    const device_supply_t supply = {
        .free_bytes = runtime->embedding.device_allocator.allocate ? total_bytes : free_bytes,
        .total_bytes = total_bytes,
        .n_workers = n_workers};
    return resources_budget_device(runtime->settings.device_memory, &supply,
                                   &runtime->device_budget, &startup->fault);
}

static bool divide(startup_t *startup, ceilings_t *ceilings, gpu_identity_t *gpus)
{
    runtime_t *runtime = startup->runtime;
    const group_t *group = startup->group;
    ceilings_t mine;
    ceilings_find("", environ, &mine);
    group_gather(group, THIS_NODE, &mine, ceilings, sizeof mine);
    const bool has_gpu = startup->works && runtime->seat.gpu != PLACE_NO_GPU;
    const gpu_identity_t gpu =
        has_gpu ? startup->gpus.visible[runtime->seat.gpu] : (gpu_identity_t){0};
    group_gather(group, THIS_NODE, &gpu, gpus, sizeof gpu);

    const host_supply_t supply = {
        .share = ceilings_share(ceilings, group->node_size, group->node_rank),
        .node_bytes = mine.node_bytes,
        .own_bytes = runtime->embedding.host_allocator.allocate ? 0 : mine.own_bytes};
    runtime->memory_share = supply.share.bytes;
    const bool ok =
        !startup->works || (resources_budget_host(runtime->settings.host_memory, &supply,
                                                  &runtime->host_budget, &startup->fault) &&
                            budget_device(startup, count_workers_on(startup, gpus)));
    if (!startup_agree(startup, ok))
        return false;
    char warning[FAULT_TEXT_MAX];
    resources_warn_of_excess(&runtime->host_budget, &supply.share, warning);
    group_notice(group, LOG_LEVEL_WARN, warning);
    return true;
}

static void log_budget(const runtime_t *runtime, const char *memory, const budget_t *budget)
{
    if (budget->bytes)
        log_line(LOG_LEVEL_DEBUG, "%s: a %s budget of %s: %s", runtime->group.label.text, memory,
                 size_text(budget->bytes).text, budget->origin);
}

bool budgeting_settle(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    ceilings_t *ceilings = array_new(startup->group->node_size, sizeof *ceilings);
    gpu_identity_t *gpus = array_new(startup->group->node_size, sizeof *gpus);
    const bool ok = startup_agree(startup, (ceilings && gpus) || FAIL_NO_HEAP(&startup->fault)) &&
                    divide(startup, ceilings, gpus);
    free(ceilings);
    free(gpus);
    if (ok) {
        log_budget(runtime, "host", &runtime->host_budget);
        log_budget(runtime, "device", &runtime->device_budget);
    }
    return ok;
}
