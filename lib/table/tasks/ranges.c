/* The tasks that partition a table by range: each partition gives a sample, one task picks the
 * splitters, and the shuffle's splits cut at those. */
#include "table/tasks/splitters.h"

/* For a whole table: the least, for each result partition and source, and the most. */
enum { FEWEST_SAMPLES = 8192, SAMPLES_PER_PAIR = 4, MOST_SAMPLES = 1 << 19 };
enum { FEWEST_PER_SOURCE = 16 };

static const pile_t *source_rows(operator_call_t *call)
{
    return operator_pile(call, LEFT, call->operation->schemas[LEFT],
                         &call->terms->operands[LEFT].keys, 0, 1);
}

static uint64_t sample_size(uint32_t n_partitions, uint64_t n_sources)
{
    const uint64_t wanted =
        max_u64(FEWEST_SAMPLES / n_sources, (uint64_t)SAMPLES_PER_PAIR * n_partitions);
    return max_u64(FEWEST_PER_SOURCE, min_u64(wanted, MOST_SAMPLES / n_sources));
}

static bool set_output(const operator_call_t *call, object_t *output)
{
    return output && task_set_output(call->task, 0, output, call->fault);
}

static bool sample(const ranging_t *job)
{
    operator_call_t *call = job->call;
    const pile_t *rows = source_rows(call);
    const uint64_t n_sources = max_u64(call->terms->n_left, 1);
    uint64_t count = sample_size(call->terms->n_partitions, n_sources);
    return rows &&
           set_output(call, splitters_sample(job, rows, call->task->index, n_sources, &count));
}

bool sample_operator(operator_call_t *call)
{
    return with_ranging(call, sample);
}

/* Other samples would give other splitters, so these must not be lost. */
static bool find_ranges(const ranging_t *job)
{
    const operator_call_t *call = job->call;
    object_t *splitters =
        splitters_elect(job, call->task->inputs, call->task->n_inputs, call->terms->n_partitions);
    if (!splitters || !operator_may_rerun(call))
        return set_output(call, splitters);
    const bool ok = operator_return_for_good(call, splitters);
    object_release(splitters);
    return ok;
}

bool ranges_operator(operator_call_t *call)
{
    return with_ranging(call, find_ranges);
}

static bool cut(const ranging_t *job)
{
    operator_call_t *call = job->call;
    const gdrt_task_t *task = call->task;
    if (task->n_inputs < 2 || !task->inputs[1])
        return reject_message(call->fault);
    const pile_t *rows = source_rows(call);
    const ties_t ties = !call->terms->may_part_ties ? TIES_TOGETHER
                        : operator_may_rerun(call)  ? TIES_BY_SOURCE
                                                    : TIES_BY_ROW;
    spread_t pieces = {0};
    const bool ok = rows && spread_open(call, &pieces, task->n_outputs, NULL) &&
                    splitters_cut(job, rows, task->index, task->inputs[1], ties, &pieces);
    spread_close(&pieces);
    return ok;
}

bool cut_operator(operator_call_t *call)
{
    return with_ranging(call, cut);
}
