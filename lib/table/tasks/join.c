/* Joining, and choosing how to once the tables' sizes are known. */
#include "table/tasks/join_steps.h"

gdrt_status_t measure_task(gdrt_task_t *task)
{
    const uint64_t size = gdrt_task_input_size(task, 0);
    return gdrt_task_return(task, &size, sizeof size);
}

bool choose_operator(operator_call_t *call)
{
    uint64_t bytes[SIDES] = {call->terms->known_bytes[LEFT], call->terms->known_bytes[RIGHT]};
    for (uint32_t i = 0; i < call->task->n_inputs; i++) {
        const object_t *measure = call->task->inputs[i];
        if (!measure || measure->on_device || !measure->data || measure->size != sizeof(uint64_t))
            return reject_message(call->fault);
        bytes[i < call->terms->n_left ? LEFT : RIGHT] += load_unaligned(measure->data, 8);
    }
    const uint32_t n_parts[SIDES] = {call->terms->n_partitions, call->terms->n_partitions};
    uint64_t side = join_side_to_broadcast(call->terms->join_type, bytes, n_parts);
    if (side != NEITHER && call->terms->operands[!side].stays)
        side = NEITHER; /* then a shuffle moves only the small side, and only once */
    return gdrt_task_return(call->task, &side, sizeof side) == GDRT_OK || FAIL_NO_HEAP(call->fault);
}

static bool has_join_shape(const operator_call_t *call)
{
    const schema_t *left = call->inputs[LEFT].schema, *right = call->inputs[RIGHT].schema;
    const keys_t *left_keys = call->inputs[LEFT].keys, *right_keys = call->inputs[RIGHT].keys;
    bool ok = left_keys->count && left_keys->count == right_keys->count;
    for (uint32_t i = 0; ok && i < left_keys->count; i++)
        ok = operator_result_has(call, left_keys->columns[i], right->types[right_keys->columns[i]]);
    uint32_t count = 0;
    while (ok && count < left->n_columns) {
        ok = operator_result_has(call, count, left->types[count]);
        count++;
    }
    for (uint32_t i = 0; ok && call->terms->join_type < JOIN_SEMI && i < right->n_columns; i++)
        if (!keys_find(right_keys, i, NULL))
            ok = operator_result_has(call, count++, right->types[i]);
    return ok && count == call->operation->result->n_columns;
}

bool join_operator(operator_call_t *call)
{
    const terms_t *terms = call->terms;
    const uint32_t ends[] = {0, terms->n_left, call->task->n_inputs};
    for (size_t side = 0; side < SIDES; side++) {
        if (!operator_pile(call, side, call->operation->schemas[side], &terms->operands[side].keys,
                           ends[side], ends[side + 1]))
            return false;
        report_skew(call, side, ends[side + 1] - ends[side]);
    }
    return (has_join_shape(call) || reject_message(call->fault)) &&
           join_piles(call, call->inputs, terms->join_type) && operator_end_results(call);
}
