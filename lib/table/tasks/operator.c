#include "table/tasks/operator.h"

#include "client/client.h"
#include "store/access.h"

gdrt_status_t operator_run(gdrt_task_t *task)
{
    reader_t args = reader_of(task->args, task->args_size);
    operation_t operation;
    fault_t fault;
    operator_call_t call = {.task = task,
                            .store = task->store,
                            .device = task->store->device,
                            .operation = &operation,
                            .terms = &operation.terms,
                            .fault = &fault,
                            .step_bytes = store_step_size(task->store, true)};
    const bool ok =
        operation_read(&args, &operation, &fault) && (*(operator_fn *)task->state)(&call);
    for (size_t side = 0; side < SIDES; side++)
        pile_clear(&call.inputs[side]);
    operation_clear(&operation);
    return ok ? GDRT_OK : fault_publish(&fault);
}

const pile_t *operator_pile(operator_call_t *call, size_t side, const schema_t *schema,
                            const keys_t *keys, uint32_t first, uint32_t end)
{
    if (!schema || first > end || end > call->task->n_inputs) {
        reject_message(call->fault);
        return NULL;
    }
    pile_t *pile = &call->inputs[side];
    *pile = (pile_t){.schema = schema, .keys = keys};
    for (uint32_t i = first; i < end; i++) {
        object_t *input = call->task->inputs[i];
        if (input && !pile_add(pile, input, call->fault)) {
            fault_prefix(call->fault, "a partition is unfit");
            return NULL;
        }
    }
    return pile;
}

bool operator_add_result(operator_call_t *call, object_t *frame)
{
    if (!frame)
        return false;
    if (!frame->size) {
        object_release(frame);
        return true;
    }
    call->n_effects++;
    call->n_results++;
    return task_append(call->task, 0, frame, call->fault);
}

bool operator_end_results(operator_call_t *call)
{
    if (call->n_results)
        return true;
    object_t *empty = frame_new(call->store, call->operation->result, &(slab_shape_t){0}, 0, false,
                                &(frame_t){0}, call->fault);
    return empty && task_set_output(call->task, 0, empty, call->fault);
}

bool operator_send_parts(operator_call_t *call, object_t **parts, bool are_last)
{
    gdrt_task_t *task = call->task;
    /* Its receivers are likely to be full too, and could not refuse what came inline. */
    for (uint32_t i = 0; (!are_last || call->n_effects) && i < task->n_outputs; i++)
        parts[i] = object_shelve_part(call->store, parts[i]);
    call->n_effects++;
    bool ok = are_last || (task->outlet ? task->outlet->send(task->outlet, parts, call->fault)
                                        : reject_message(call->fault));
    for (uint32_t i = 0; i < task->n_outputs; i++) {
        if (parts[i] && are_last && ok)
            ok = task_set_output(task, i, parts[i], call->fault);
        else
            object_release(parts[i]);
        parts[i] = NULL;
    }
    return ok;
}

bool operator_result_has(const operator_call_t *call, uint32_t column, value_type_t type)
{
    const schema_t *result = call->operation->result;
    return column < result->n_columns && result->types[column].kind == type.kind &&
           result->types[column].width == type.width;
}

bool operator_may_rerun(const operator_call_t *call)
{
    return call->task->rt->client->config.survives;
}

bool operator_return_for_good(const operator_call_t *call, const object_t *object)
{
    object_t *copy = object_gather(call->store, object, 0, object->size, false, call->fault);
    if (!copy)
        return false;
    copy->must_travel_inline = true;
    return task_set_output(call->task, 0, copy, call->fault);
}
