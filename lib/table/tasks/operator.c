#include "table/tasks/operator.h"

void *operator_array(const operator_call_t *call, size_t count, size_t item_size)
{
    return task_scratch(call->task, count * item_size, false, call->fault);
}

static void *scratch_alloc(void *owner, size_t size, fault_t *fault)
{
    const operator_call_t *call = owner;
    return task_scratch(call->task, max_u64(size, KERNEL_ALIGNMENT), true, fault);
}

static void scratch_free(void *owner, void *block)
{
    task_scratch_free(((operator_call_t *)owner)->task, block);
}

static slab_t *make_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    const operator_call_t *call = owner;
    gdrt_task_t *task = call->task;
    frame_t frame;
    object_t *output =
        frame_new(task->store, call->output, shape, call->n_notes, true, &frame, fault);
    if (!output || !task_set_output(task, index, output, fault))
        return NULL;
    copy_bytes(frame.notes, call->notes, call->n_notes * sizeof *call->notes);
    slab_t *slab =
        task_scratch(task, sizeof *slab + call->output->n_columns * sizeof(array_t), false, fault);
    if (slab)
        *slab = frame_slab(call->output, &frame, output, (array_t *)(slab + 1));
    return slab;
}

gdrt_status_t operator_run(gdrt_task_t *task)
{
    reader_t args = reader_of(task->args, task->args_size);
    operation_t operation;
    fault_t fault;
    operator_call_t call = {
        .task = task,
        .operation = &operation,
        .terms = &operation.terms,
        .device = task->store->device,
        .env = {gdrt_task_stream(task), &call, scratch_alloc, scratch_free, make_output},
        .fault = &fault};
    const bool ok =
        operation_read(&args, &operation, &fault) && (*(operator_fn *)task->state)(&call);
    operation_clear(&operation);
    return ok ? GDRT_OK : fault_publish(&fault);
}

static uint32_t count_present(const gdrt_task_t *task, uint32_t first, uint32_t end)
{
    uint32_t count = 0;
    for (uint32_t i = first; i < end; i++)
        count += task->inputs[i] != NULL;
    return count;
}

bool operator_load(const operator_call_t *call, load_spec_t spec, loaded_t *loaded)
{
    const schema_t *schema = spec.schema;
    if (!schema || spec.first > spec.end || spec.end > call->task->n_inputs)
        return reject_message(call->fault);
    const size_t count = count_present(call->task, spec.first, spec.end);
    slab_t *slabs = operator_array(
        call, count, sizeof(slab_t) + sizeof(frame_t) + schema->n_columns * sizeof(array_t));
    if (!slabs)
        return false;
    *loaded = (loaded_t){.relation = {slabs, 0, schema->n_columns, schema->types,
                                      spec.keys ? spec.keys->count : 0,
                                      spec.keys ? spec.keys->columns : NULL},
                         .frames = (frame_t *)(slabs + count),
                         .n_sources = spec.end - spec.first};
    array_t *columns = (array_t *)(loaded->frames + count);
    for (uint32_t i = spec.first; i < spec.end; i++) {
        object_t *input;
        if (!task_input(call->task, i, !spec.to_host, &input, call->fault))
            return false;
        if (!input)
            continue;
        frame_t *frame = &loaded->frames[loaded->relation.n_slabs];
        if (!frame_read(input->meta, input->meta_size, input->size, schema, frame, call->fault)) {
            fault_prefix(call->fault, "a partition is unfit");
            return false;
        }
        slabs[loaded->relation.n_slabs++] = frame_slab(schema, frame, input, columns);
        columns += schema->n_columns;
    }
    return true;
}

bool operator_load_one(const operator_call_t *call, load_spec_t spec, loaded_t *loaded)
{
    spec.end = spec.first + 1;
    return operator_load(call, spec, loaded) &&
           (loaded->relation.n_slabs || reject_message(call->fault));
}

bool operator_result_has(const operator_call_t *call, uint32_t column, value_type_t type)
{
    const schema_t *result = call->operation->result;
    return column < result->n_columns && result->types[column].kind == type.kind &&
           result->types[column].width == type.width;
}
