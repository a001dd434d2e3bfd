/* Sorting one partition. What does not fit is cut into ranges first, as the whole table was. */
#include "table/tasks/splitters.h"

enum { SAMPLES_PER_RANGE = 128 };

static bool sort_at_once(const ranging_t *job, const pile_t *rows)
{
    operator_call_t *call = job->call;
    object_t *sorted = NULL;
    step_t step;
    relation_t input;
    step_prepare(&step, call, rows->schema, &sorted, 1);
    step_end(&step, step_load(&step, rows, &input) &&
                        call->device->kernels->sort(call->device, &step.env, &input, job->orders,
                                                    call->fault));
    return operator_add_result(call, sorted);
}

/* Of two rows or more, at least two ranges get some. */
static bool cut_into_ranges(const ranging_t *job, const pile_t *rows, spread_t *ranges)
{
    const uint32_t fan = divide_fan(job->call, rows->bytes);
    uint64_t count = (uint64_t)SAMPLES_PER_RANGE * fan;
    object_t *sample = splitters_sample(job, rows, 0, 1, &count);
    /* With more ranges than samples, splitters would repeat, and might be large. */
    object_t *splitters =
        sample && spread_open(job->call, ranges, (uint32_t)min_u64(fan, count), rows)
            ? splitters_elect(job, &sample, 1, ranges->count)
            : NULL;
    object_release(sample);
    const bool ok = splitters && splitters_cut(job, rows, 0, splitters, TIES_BY_ROW, ranges);
    object_release(splitters);
    return ok;
}

static bool sort_rows(const ranging_t *job,
                      const pile_t *rows) // NOLINT(misc-no-recursion): on fewer
{
    operator_call_t *call = job->call;
    const uint64_t n_effects = call->n_effects;
    if (!rows->rows)
        return true;
    if (!divide_check_wanted(call))
        return false;
    if (rows->rows == 1 || divide_may_fit(call, rows->bytes)) {
        if (sort_at_once(job, rows))
            return true;
        if (rows->rows == 1 || !divide_may_retry(call, n_effects))
            return false;
    }
    spread_t ranges = {0};
    bool ok = cut_into_ranges(job, rows, &ranges);
    for (uint32_t i = 0; ok && i < ranges.count; i++) {
        ok = sort_rows(job, &ranges.piles[i]);
        pile_clear(&ranges.piles[i]);
    }
    spread_close(&ranges);
    return ok;
}

static bool sort(const ranging_t *job)
{
    operator_call_t *call = job->call;
    const pile_t *rows = operator_pile(call, LEFT, call->operation->schemas[LEFT],
                                       &call->terms->operands[LEFT].keys, 0, call->task->n_inputs);
    return rows && sort_rows(job, rows) && operator_end_results(call);
}

bool sort_operator(operator_call_t *call)
{
    return with_ranging(call, sort);
}
