/* The steps of a group-by. */
#include "table/aggregates.h"
#include "table/tasks/operator.h"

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

static bool fold(operator_call_t *call, group_step_t step, const schema_t *partial)
{
    const keys_t *keys = &call->terms->operands[LEFT].keys, leading = keys_leading(keys->count);
    const load_spec_t from = step == GROUP_MERGE
                                 ? (load_spec_t){partial, &leading, .end = call->task->n_inputs}
                                 : (load_spec_t){call->operation->schemas[LEFT], keys, .end = 1};
    call->output = step == GROUP_PART ? partial : call->operation->result;
    fold_t *folds = operator_array(call, 2 * (size_t)call->terms->n_items, sizeof *folds);
    loaded_t input;
    if (!folds || !operator_load(call, from, &input))
        return false;
    const group_spec_t spec = {.folds = folds,
                               .n_folds =
                                   aggregates_fold(call->operation, step, call->output, folds),
                               .n_partitions = step == GROUP_PART ? call->task->n_outputs : 0};
    return call->device->kernels->group(call->device, &call->env, &input.relation, &spec,
                                        call->fault);
}

static bool fold_with_partials(operator_call_t *call, group_step_t step)
{
    schema_t *partial =
        check_result(call) ? aggregates_partial_schema(call->operation, call->fault) : NULL;
    const bool ok = partial && fold(call, step, partial);
    free(partial);
    return ok;
}

bool group_operator(operator_call_t *call)
{
    return check_result(call) && fold(call, GROUP_WHOLE, NULL);
}

bool group_part_operator(operator_call_t *call)
{
    return fold_with_partials(call, GROUP_PART);
}

bool group_merge_operator(operator_call_t *call)
{
    return fold_with_partials(call, GROUP_MERGE);
}
