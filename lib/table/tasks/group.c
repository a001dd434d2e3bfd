/* The steps of a group-by. */
#include "table/aggregates.h"
#include "table/tasks/divide.h"

static bool check_result(const operator_call_t *call)
{
    const operation_t *operation = call->operation;
    const keys_t *keys = &call->terms->operands[LEFT].keys;
    bool ok = operation->result->n_columns == keys->count + call->terms->n_items;
    for (uint32_t i = 0; ok && i < keys->count; i++)
        ok = operator_result_has(call, i, operation->schemas[LEFT]->types[keys->columns[i]]);
    for (uint32_t i = 0; ok && i < call->terms->n_items; i++) {
        const char *format =
            aggregate_format(operation->schemas[LEFT], operation->items[i], call->fault);
        ok = format && strcmp(format, operation->result->formats[keys->count + i]) == 0;
    }
    return ok || reject_message(call->fault);
}

typedef struct grouping {
    schema_t *partial;
    keys_t leading; /* the partial rows' keys */
    fold_t *folds;
    spread_t spread; /* of partial rows */
} grouping_t;

/* For GROUP_PART the outputs are the spread's, and otherwise there is one. */
static bool fold(operator_call_t *call, const grouping_t *job, group_step_t stage,
                 const pile_t *rows, object_t **outputs)
{
    const schema_t *schema = stage == GROUP_PART ? job->partial : call->operation->result;
    const group_spec_t spec = {.folds = job->folds,
                               .n_folds =
                                   aggregates_fold(call->operation, stage, schema, job->folds),
                               .n_partitions = stage == GROUP_PART ? job->spread.count : 0};
    step_t step;
    relation_t input;
    step_prepare(&step, call, schema, outputs, stage == GROUP_PART ? job->spread.count : 1);
    return step_end(&step, step_load(&step, rows, &input) &&
                               call->device->kernels->group(call->device, &step.env, &input, &spec,
                                                            call->fault));
}

static bool add_folded(operator_call_t *call, const grouping_t *job, group_step_t stage,
                       const pile_t *rows)
{
    object_t *groups = NULL;
    return fold(call, job, stage, rows, &groups) && operator_add_result(call, groups);
}

static bool fold_slice(operator_call_t *call, const slice_t *slice, void *context)
{
    grouping_t *job = context;
    return fold(call, job, GROUP_PART, &slice->rows, job->spread.outputs) &&
           spread_take(call, &job->spread, slice->is_last);
}

// NOLINTBEGIN(misc-no-recursion): each level uses up bucket bits or a salt

static bool merge(operator_call_t *call, const grouping_t *job, const pile_t *partials,
                  uint32_t salts_used);

static bool merge_by_buckets(operator_call_t *call, const grouping_t *job, const pile_t *partials)
{
    const uint32_t bits = divide_bucket_bits(call, partials->bytes, pile_bucket_bits(partials));
    bool ok = true;
    for (uint32_t i = 0; ok && i < 1U << bits; i++) {
        pile_t share = pile_like(partials);
        ok =
            pile_add_buckets(&share, partials, bits, i, call->fault) && merge(call, job, &share, 0);
        pile_clear(&share);
    }
    return ok;
}

static bool merge_by_hash(operator_call_t *call, const grouping_t *job, const pile_t *partials,
                          uint32_t salt)
{
    const partition_spec_t spec = {divide_fan(call, partials->bytes), .salt = salt};
    spread_t shares;
    bool ok = spread_open(call, &shares, spec.n_partitions, partials) &&
              divide_by_hash(call, partials, &spec, &shares);
    for (uint32_t i = 0; ok && i < shares.count; i++) {
        ok = merge(call, job, &shares.piles[i], salt);
        pile_clear(&shares.piles[i]);
    }
    spread_close(&shares);
    return ok;
}

/* A key has only one partial row for each slice that it was in, so a hash always parts them. */
static bool merge(operator_call_t *call, const grouping_t *job, const pile_t *partials,
                  uint32_t salts_used)
{
    if (job->leading.count && !partials->rows)
        return true;
    if (!divide_check_wanted(call))
        return false;
    const bool is_divisible =
        job->leading.count && partials->rows > 1 && salts_used < DEEPEST_DIVISION;
    const uint64_t n_effects = call->n_effects;
    if (!is_divisible || divide_may_fit(call, partials->bytes)) {
        if (add_folded(call, job, GROUP_MERGE, partials))
            return true;
        if (!is_divisible || !divide_may_retry(call, n_effects))
            return false;
    }
    return pile_bucket_bits(partials) ? merge_by_buckets(call, job, partials)
                                      : merge_by_hash(call, job, partials, salts_used + 1);
}

// NOLINTEND(misc-no-recursion)

static const pile_t *table_rows(operator_call_t *call)
{
    return operator_pile(call, LEFT, call->operation->schemas[LEFT],
                         &call->terms->operands[LEFT].keys, 0, 1);
}

static bool find_partial_schema(const operator_call_t *call, grouping_t *job)
{
    return (job->partial = aggregates_partial_schema(call->operation, call->fault));
}

static bool group_whole(operator_call_t *call, grouping_t *job)
{
    const pile_t *rows = table_rows(call);
    if (!rows)
        return false;
    if (divide_may_fit(call, rows->bytes)) {
        if (add_folded(call, job, GROUP_WHOLE, rows))
            return operator_end_results(call);
        if (!divide_may_retry(call, 0))
            return false;
    }
    return find_partial_schema(call, job) &&
           spread_open(call, &job->spread, 1, &(pile_t){job->partial, .keys = &job->leading}) &&
           divide_in_slices(call, rows, false, fold_slice, job) &&
           merge(call, job, job->spread.piles, 0) && operator_end_results(call);
}

static bool group_part(operator_call_t *call, grouping_t *job)
{
    const pile_t *rows = table_rows(call);
    return rows && find_partial_schema(call, job) &&
           spread_open(call, &job->spread, call->task->n_outputs, NULL) &&
           (rows->rows ? divide_in_slices(call, rows, false, fold_slice, job)
                       : fold_slice(call, &(slice_t){*rows, .is_last = true}, job));
}

static bool group_merge(operator_call_t *call, grouping_t *job)
{
    const pile_t *partials =
        find_partial_schema(call, job)
            ? operator_pile(call, LEFT, job->partial, &job->leading, 0, call->task->n_inputs)
            : NULL;
    return partials && merge(call, job, partials, 0) && operator_end_results(call);
}

static bool with_grouping(operator_call_t *call,
                          bool (*body)(operator_call_t *call, grouping_t *job))
{
    grouping_t job = {.leading = keys_leading(call->terms->operands[LEFT].keys.count),
                      .folds = array_new(2 * (size_t)call->terms->n_items, sizeof(fold_t))};
    const bool ok =
        (job.folds || FAIL_NO_HEAP(call->fault)) && check_result(call) && body(call, &job);
    spread_close(&job.spread);
    free(job.folds);
    free(job.partial);
    return ok;
}

bool group_operator(operator_call_t *call)
{
    return with_grouping(call, group_whole);
}

bool group_part_operator(operator_call_t *call)
{
    return with_grouping(call, group_part);
}

bool group_merge_operator(operator_call_t *call)
{
    return with_grouping(call, group_merge);
}
