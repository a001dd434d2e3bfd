#include "table/batch.h"

#include "base/struct_size.h"
#include "client/task.h"
#include "table/frame.h"

#define OLDEST_SIZE SIZE_THROUGH(gdrt_batch_t, data)

schema_t *batch_import(gdrt_batch_t *batch, const gdrt_batch_t *given, fault_t *fault)
{
    if (!struct_import(batch, sizeof *batch, given, OLDEST_SIZE, "gdrt_batch_t", fault))
        return NULL;
    return schema_new(batch->n_columns, batch->names, batch->types, fault);
}

bool batch_check_data(const gdrt_batch_t *batch, fault_t *fault)
{
    if (batch->n_rows > INT64_MAX)
        return FAIL(fault, GDRT_ERR_INVALID, "n_rows is %lld; it cannot be negative",
                    (long long)batch->n_rows);
    for (uint32_t i = 0; batch->n_rows && i < batch->n_columns; i++)
        if (!batch->data || !batch->data[i])
            return FAIL(fault, GDRT_ERR_INVALID, "the data of column '%s' is NULL",
                        batch->names[i]);
    return true;
}

bool batch_export(const schema_t *schema, uint64_t rows, gdrt_memory_t memory, void *const *data,
                  gdrt_batch_t *given, fault_t *fault)
{
    const gdrt_batch_t batch = {.n_rows = rows,
                                .n_columns = schema->n_columns,
                                .memory = memory,
                                .names = schema->names,
                                .types = schema->types,
                                .data = (const void *const *)data};
    return struct_export(&batch, sizeof batch, given, OLDEST_SIZE, "gdrt_batch_t", fault);
}

static bool return_batch(gdrt_task_t *task, uint32_t index, const gdrt_batch_t *batch,
                         const schema_t *schema, fault_t *fault)
{
    if (!batch_check_data(batch, fault))
        return false;
    frame_t frame;
    object_t *output = frame_new(task->store, schema, batch->n_rows, 0, true, &frame, fault);
    if (!output || !task_set_output(task, index, output, fault))
        return false;
    bool ok = true;
    for (uint32_t i = 0; ok && batch->n_rows && i < schema->n_columns; i++)
        ok = task_copy(task, (char *)output->data + frame_offset(schema, batch->n_rows, i),
                       batch->data[i], batch->n_rows * schema->widths[i], true, fault);
    ok = ok && task_synchronize(task, fault);
    if (!ok) /* the output is there but not filled, so the task must not go on to succeed */
        task_set_failure(task, fault);
    return ok;
}

gdrt_status_t gdrt_task_return_batch(gdrt_task_t *task, uint32_t index, const gdrt_batch_t *given)
{
    fault_t fault;
    gdrt_batch_t batch;
    schema_t *schema = batch_import(&batch, given, &fault);
    const bool ok = schema && task_enter(task, batch.memory, &fault) &&
                    task_leave(task, return_batch(task, index, &batch, schema, &fault));
    free(schema);
    return ok ? GDRT_OK : fault_publish_from("gdrt_task_return_batch", &fault);
}

/* Moves the arrays that a batch borrows into memory that lasts as long as the task. */
static bool lend_batch(gdrt_task_t *task, const schema_t *schema, const object_t *input,
                       gdrt_memory_t memory, gdrt_batch_t *batch, fault_t *fault)
{
    frame_t frame;
    if (!frame_read(input->meta, input->meta_size, input->size, schema, &frame, fault))
        return false;
    const size_t n = schema->n_columns;
    void **columns = task_scratch(
        task, n * (2 * sizeof(void *) + sizeof(gdrt_type_t)) + schema->encoded_size, false, fault);
    if (!columns)
        return false;
    schema_t lent = {.n_columns = schema->n_columns, .names = (const char **)(columns + n)};
    lent.types = memcpy(lent.names + n, schema->types, n * sizeof(gdrt_type_t));
    char *text = (char *)(lent.types + n);
    for (size_t i = 0; i < n; i++) {
        lent.names[i] = text;
        text = stpcpy(text, schema->names[i]) + 1;
    }
    frame_columns(schema, frame.rows, input->data, columns);
    return batch_export(&lent, frame.rows, memory, columns, batch, fault);
}

gdrt_status_t gdrt_task_input_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                    gdrt_batch_t *batch)
{
    fault_t fault;
    object_t *input = NULL;
    if (!task_enter(task, memory, &fault) ||
        !task_leave(task, task_input(task, index, memory == GDRT_MEMORY_DEVICE, &input, &fault)))
        return fault_publish_from("gdrt_task_input_batch", &fault);
    if (!input)
        return fault_report(GDRT_ERR_INVALID,
                            "gdrt_task_input_batch: input %u is an empty piece, with no columns",
                            index);
    schema_t *schema = frame_schema(input->meta, input->meta_size, &fault);
    const bool ok = schema && task_enter(task, memory, &fault) &&
                    task_leave(task, lend_batch(task, schema, input, memory, batch, &fault));
    free(schema);
    return ok ? GDRT_OK
              : fault_report(fault.status, "gdrt_task_input_batch: input %u: %s", index,
                             fault.text);
}
