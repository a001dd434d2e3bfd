#include "runtime/recycling.h"

#include "runtime/supervision.h"

#include <inttypes.h>

#define LEAST_LEEWAY ((uint64_t)16 << 20)

const char *recycling_obstacle(const runtime_t *runtime)
{
    const amount_t limit = runtime->settings.recycle_memory;
    if (!limit.bytes && limit.share <= 0)
        return "";
    if (!supervision_is_on())
        return "GDRT_RECYCLE_MEMORY does nothing without a supervisor to start a new worker; put "
               "`gdrt run` before the program";
    if (runtime_schedules(runtime))
        return "the scheduler's own worker cannot be recycled (GDRT_RECYCLE_MEMORY); run more than "
               "one rank, without GDRT_SCHEDULER_WORKS";
    return "";
}

void recycling_arm(runtime_t *runtime)
{
    const amount_t limit = runtime->settings.recycle_memory;
    if (runtime->worker && !*recycling_obstacle(runtime))
        runtime->remarks.recycle_above =
            limit.bytes ? limit.bytes : (uint64_t)(limit.share * (double)runtime->memory_share);
}

/* Its heir would be no smaller, and would be recycled after each task. */
static void raise_limit(runtime_t *runtime, uint64_t fresh)
{
    remarks_t *remarks = &runtime->remarks;
    const uint64_t limit = remarks->recycle_above;
    remarks->recycle_above = fresh + max_u64(LEAST_LEEWAY, limit / 4);
    log_line(LOG_LEVEL_WARN,
             "%s has %s of memory of its own after its first task, which is above "
             "GDRT_RECYCLE_MEMORY, %s; it will be recycled above %s instead, so raise the setting",
             runtime->group.label.text, size_text(fresh).text, size_text(limit).text,
             size_text(remarks->recycle_above).text);
}

static void recycle(runtime_t *runtime, uint64_t own)
{
    char why[FAULT_TEXT_MAX] = "";
    growth_share_t worst;
    text_append(why, sizeof why, "its own memory is %s, above the %s of GDRT_RECYCLE_MEMORY",
                size_text(own).text, size_text(runtime->remarks.recycle_above).text);
    if (growth_largest(worker_growth(runtime->worker), &worst, 1))
        text_append(why, sizeof why, ", and %s of that came during %" PRIu64 " task%s of kind '%s'",
                    size_text(worst.bytes).text, worst.n_tasks, worst.n_tasks == 1 ? "" : "s",
                    runtime->kinds.items[worst.kind].name);
    runtime_leave(runtime, why);
}

void recycling_poll(runtime_t *runtime)
{
    const growth_trend_t trend = growth_trend(worker_growth(runtime->worker));
    if (!trend.fresh || trend.between <= runtime->remarks.recycle_above || runtime->job.is_leaving)
        return;
    if (trend.fresh > runtime->remarks.recycle_above)
        raise_limit(runtime, trend.fresh);
    if (trend.between > runtime->remarks.recycle_above)
        recycle(runtime, trend.between);
}
