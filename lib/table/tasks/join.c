/* Joining, and choosing how to once the tables' sizes are known. */
#include "table/tasks/operator.h"

gdrt_status_t measure_task(gdrt_task_t *task)
{
    const uint64_t size = task->n_inputs && task->inputs[0] ? task->inputs[0]->size : 0;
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

static bool has_join_shape(const operator_call_t *call, const relation_t *left,
                           const relation_t *right)
{
    bool ok = left->n_keys && left->n_keys == right->n_keys;
    for (uint32_t i = 0; ok && i < left->n_keys; i++)
        ok = operator_result_has(call, left->keys[i], right->types[right->keys[i]]);
    uint32_t count = 0;
    while (ok && count < left->n_columns) {
        ok = operator_result_has(call, count, left->types[count]);
        count++;
    }
    for (uint32_t i = 0; ok && call->terms->join_type < JOIN_SEMI && i < right->n_columns; i++)
        if (!keys_find(&call->terms->operands[RIGHT].keys, i, NULL))
            ok = operator_result_has(call, count++, right->types[i]);
    return ok && count == call->operation->result->n_columns;
}

bool join_operator(operator_call_t *call)
{
    const terms_t *terms = call->terms;
    const uint32_t ends[] = {0, terms->n_left, call->task->n_inputs};
    loaded_t sides[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        const load_spec_t spec = {call->operation->schemas[side], &terms->operands[side].keys,
                                  ends[side], ends[side + 1], false};
        if (!operator_load(call, spec, &sides[side]))
            return false;
        report_skew(call, side, &sides[side]);
    }
    if (!has_join_shape(call, &sides[LEFT].relation, &sides[RIGHT].relation))
        return reject_message(call->fault);
    call->output = call->operation->result;
    const join_spec_t spec = {terms->join_type};
    return call->device->kernels->join(call->device, &call->env, &sides[LEFT].relation,
                                       &sides[RIGHT].relation, &spec, call->fault);
}
