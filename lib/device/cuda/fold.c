/* One fold follows another through the same scratch memory, so their number costs none. */
#include "device/cuda/fold.h"

#include "device/cuda/fold_kernels.h"

#define NO_FOLD UINT32_MAX

typedef struct folding {
    operation_t *op;
    const grouping_t *grouping;
    /* In device memory, and made when first needed. */
    uint64_t *low, *high;
    uint32_t *overflow; /* the first fold that has, or NO_FOLD */
} folding_t;

static bool is_count(const fold_t *fold)
{
    return fold->op == FOLD_COUNT_ROWS || fold->op == FOLD_COUNT;
}

static total_kind_t total_kind_of(const relation_t *input, const fold_t *fold)
{
    if (is_count(fold))
        return TOTAL_COUNT;
    const value_type_t type = input->types[fold->column];
    if (fold->op == FOLD_MIN || fold->op == FOLD_MAX)
        return type_is_word(type) ? TOTAL_BEST_KEY : TOTAL_BEST_ROW;
    return type.kind == VALUE_FLOAT ? TOTAL_DOUBLE : TOTAL_INTEGER;
}

static fold_pass_t pass_for(const grouping_t *grouping, const fold_t *fold)
{
    fold_pass_t pass = {.input = grouping->uploaded,
                        .groups = grouping->of_rows,
                        .column = fold->op == FOLD_COUNT_ROWS ? NO_COLUMN : fold->column,
                        .weight = NO_COLUMN,
                        .totals = {.kind = total_kind_of(grouping->input, fold),
                                   .seeks_least = fold->op == FOLD_MIN,
                                   .n_groups = grouping->n_groups}};
    if (!is_count(fold))
        pass.totals.type = grouping->input->types[fold->column];
    return pass;
}

static bool fill(operation_t *op, void *block, int byte, size_t size)
{
    return !block ||
           gpu_check(cudaMemsetAsync(block, byte, size, op->stream), "clear memory", op->fault);
}

static bool run_pass(operation_t *op, const fold_pass_t *pass)
{
    const totals_t *totals = &pass->totals;
    const size_t size = totals->n_groups * sizeof *totals->low;
    if (!fill(op, totals->low, totals->kind == TOTAL_BEST_ROW ? 0xff : 0, size) ||
        !fill(op, totals->high, 0, size) ||
        !fill(op, pass->validity, 0, divide_up(totals->n_groups, 32) * sizeof *pass->validity))
        return false;
    if (pass->input.rows > 0)
        launch_fold(pass, op->gpu->multiprocessors, op->stream);
    return operation_check_launches(op);
}

bool fold_describe(operation_t *op, const grouping_t *grouping, const fold_t *fold,
                   gather_column_t *column)
{
    fold_pass_t pass = pass_for(grouping, fold);
    const bool is_gathered = pass.totals.kind == TOTAL_BEST_ROW;
    const bool has_empty_group = grouping->n_groups > grouping->uploaded.rows;
    *column = (gather_column_t){
        .type = fold->result,
        .has_validity = !is_count(fold) &&
                        (has_empty_group || relation_has_validity(grouping->input, fold->column)),
        .skips_values = !is_gathered,
        .skips_validity = !is_gathered};
    if (!is_gathered || grouping->n_groups == 0)
        return true;
    pass.totals.low = operation_scratch(op, grouping->n_groups * sizeof *pass.totals.low);
    column->from = (gather_source_t){
        grouping->uploaded, {pass.totals.low, sizeof *pass.totals.low}, fold->column};
    return pass.totals.low && run_pass(op, &pass);
}

static bool reserve(const folding_t *job, uint64_t **words)
{
    if (!*words)
        *words = operation_scratch(job->op, job->grouping->n_groups * sizeof **words);
    return *words;
}

static bool total_in_scratch(folding_t *job, fold_pass_t *pass)
{
    const bool is_wide = pass->totals.kind == TOTAL_INTEGER;
    if (!reserve(job, &job->low) || (is_wide && !reserve(job, &job->high)))
        return false;
    pass->totals.low = job->low;
    pass->totals.high = is_wide ? job->high : NULL;
    return run_pass(job->op, pass);
}

static bool store_sums(folding_t *job, const totals_t *sums, const fold_t *fold, uint32_t index,
                       void *values)
{
    if (fold->result.width == sizeof(uint64_t) && !job->overflow) {
        job->overflow = operation_upload(job->op, &(uint32_t){NO_FOLD}, sizeof *job->overflow);
        if (!job->overflow)
            return false;
    }
    launch_store_sums(sums, fold->result, values, job->overflow, index, job->op->stream);
    return true;
}

static bool store_means(folding_t *job, const totals_t *sums, const fold_t *fold, void *values)
{
    fold_pass_t counting =
        pass_for(job->grouping, &(fold_t){.op = FOLD_COUNT, .column = fold->column});
    counting.weight = fold->weight == NO_WEIGHT ? NO_COLUMN : fold->weight;
    counting.totals.low = values;
    if (!run_pass(job->op, &counting))
        return false;
    launch_store_means(sums, values, job->op->stream);
    return true;
}

static bool fill_column(folding_t *job, const fold_t *fold, uint32_t index, const array_t *column)
{
    fold_pass_t pass = pass_for(job->grouping, fold);
    pass.validity = (uint32_t *)column->validity;
    if (pass.totals.kind == TOTAL_BEST_ROW)
        return true;
    if (is_count(fold) || (fold->op == FOLD_SUM && pass.totals.kind == TOTAL_DOUBLE)) {
        pass.totals.low = column->values;
        return run_pass(job->op, &pass);
    }
    if (!total_in_scratch(job, &pass))
        return false;
    if (fold->op == FOLD_SUM)
        return store_sums(job, &pass.totals, fold, index, column->values);
    if (fold->op == FOLD_MEAN)
        return store_means(job, &pass.totals, fold, column->values);
    launch_store_extremes(&pass.totals, column->values, job->op->stream);
    return true;
}

bool folds_fill(operation_t *op, const grouping_t *grouping, const group_spec_t *spec,
                const array_t *columns)
{
    folding_t job = {.op = op, .grouping = grouping};
    for (uint32_t i = 0; i < spec->n_folds; i++)
        if (!fill_column(&job, &spec->folds[i], i, &columns[i]) || !operation_check_launches(op))
            return false;
    uint32_t overflow = NO_FOLD;
    if (job.overflow && !operation_download(op, &overflow, job.overflow, sizeof overflow))
        return false;
    return overflow == NO_FOLD || fold_overflows(&spec->folds[overflow], op->fault);
}
