#include "table/batch.h"

#include "base/struct_size.h"
#include "client/task.h"
#include "table/load.h"

#define OLDEST_SIZE (offsetof(gdrt_batch_t, arrow) + sizeof(void *))

static const char *column_format(const gdrt_batch_t *batch, uint32_t column, fault_t *fault)
{
    const char *name = batch->names[column] ? batch->names[column] : "";
    const char *given = batch->formats ? batch->formats[column] : NULL;
    if (!given && !batch->types) {
        FAIL(fault, GDRT_ERR_INVALID, "the batch's `types` is NULL");
        return NULL;
    }
    const char *format = given ? given : format_of_type(batch->types[column]);
    format_t parsed;
    if (!format)
        FAIL(fault, GDRT_ERR_INVALID, "column '%.255s' has type %d, which %s", name,
             (int)batch->types[column],
             batch->types[column] == GDRT_FIXED ? "needs a format" : "is no gdrt_type_t");
    else if (given && batch->types && batch->types[column] && format_parse(given, &parsed) &&
             parsed.storage != batch->types[column])
        FAIL(fault, GDRT_ERR_INVALID,
             "column '%.255s' has type %d, but its format is %s, which is stored as type %d", name,
             (int)batch->types[column], parsed.name, (int)parsed.storage);
    else
        return format;
    return NULL;
}

static schema_t *read_schema(const gdrt_batch_t *batch, fault_t *fault)
{
    if (batch->arrow)
        return arrow_schema_import(batch->arrow, fault);
    draft_t draft = {0};
    if (batch->n_columns > KERNEL_MAX_COLUMNS)
        draft.n_columns = batch->n_columns;
    else if (batch->n_columns && !batch->names)
        FAIL(&draft.fault, GDRT_ERR_INVALID, "the batch's `names` is NULL");
    while (draft.n_columns < batch->n_columns && batch->names && draft.fault.status == GDRT_OK) {
        const char *format = column_format(batch, draft.n_columns, &draft.fault);
        draft_add(&draft, batch->names[draft.n_columns], "", format);
    }
    return draft_finish(&draft, fault);
}

static bool import_struct(gdrt_batch_t *batch, const gdrt_batch_t *given, fault_t *fault)
{
    return struct_import(batch, sizeof *batch, given, OLDEST_SIZE, "gdrt_batch_t", fault);
}

schema_t *batch_schema(const gdrt_batch_t *given, fault_t *fault)
{
    gdrt_batch_t batch;
    return import_struct(&batch, given, fault) ? read_schema(&batch, fault) : NULL;
}

static bool check_data(const gdrt_batch_t *batch, const schema_t *schema, fault_t *fault)
{
    if (batch->n_rows > INT64_MAX)
        return FAIL(fault, GDRT_ERR_INVALID, "n_rows is %lld; it cannot be negative",
                    (long long)batch->n_rows);
    for (uint32_t i = 0; batch->n_rows && i < schema->n_columns; i++) {
        const bool has_offsets = schema->types[i].kind == VALUE_BYTES;
        if (!batch->data || (!batch->data[i] && !has_offsets))
            return FAIL(fault, GDRT_ERR_INVALID, "the data of column '%s' is NULL",
                        schema->names[i]);
        if (has_offsets && (!batch->offsets || !batch->offsets[i]))
            return FAIL(fault, GDRT_ERR_INVALID, "column '%s' is %s, but its offsets are NULL",
                        schema->names[i], schema_format(schema, i).name);
    }
    return true;
}

/* A batch is imported as the Arrow array that it amounts to. */
typedef struct disguised_column {
    struct ArrowArray array;
    const void *buffers[BUFFERS];
} disguised_column_t;

static void release_nothing(struct ArrowArray *array)
{
    array->release = NULL;
}

/* The list of the columns follows them. */
static void release_disguise(struct ArrowArray *array)
{
    free(array->private_data);
    array->release = NULL;
}

static void disguise_column(const gdrt_batch_t *batch, const schema_t *schema, uint32_t i,
                            disguised_column_t *column)
{
    const bool has_offsets = schema->types[i].kind == VALUE_BYTES;
    column->array = (struct ArrowArray){.length = (int64_t)batch->n_rows,
                                        .null_count = -1,
                                        .n_buffers = has_offsets ? 3 : 2,
                                        .buffers = column->buffers,
                                        .release = release_nothing};
    if (!batch->n_rows)
        return;
    column->buffers[BUFFER_VALIDITY] = batch->validity ? batch->validity[i] : NULL;
    column->buffers[BUFFER_VALUES] = has_offsets ? batch->offsets[i] : batch->data[i];
    column->buffers[BUFFER_BYTES] = batch->data[i];
}

static bool take_disguised(arrow_source_t *source, const gdrt_batch_t *batch,
                           const schema_t *schema, fault_t *fault)
{
    const uint32_t n = schema->n_columns;
    disguised_column_t *columns = array_new(n, sizeof *columns + sizeof(void *));
    if (!columns)
        return FAIL_NO_HEAP(fault);
    struct ArrowArray array = {.length = (int64_t)batch->n_rows,
                               .n_children = n,
                               .children = (struct ArrowArray **)(columns + n),
                               .release = release_disguise,
                               .private_data = columns};
    for (uint32_t i = 0; i < n; i++) {
        disguise_column(batch, schema, i, &columns[i]);
        array.children[i] = &columns[i].array;
    }
    return arrow_source_take_array(source, &source->own_fields, &array, fault);
}

static bool take_batch(arrow_source_t *source, const gdrt_batch_t *batch, fault_t *fault)
{
    schema_t *schema = read_schema(batch, fault);
    const bool ok = schema && check_data(batch, schema, fault) &&
                    arrow_schema_export(schema, &source->own_fields, fault) &&
                    take_disguised(source, batch, schema, fault);
    free(schema);
    return ok;
}

gdrt_table_t *gdrt_table_from_batch(gdrt_t *rt, const gdrt_batch_t *given, uint32_t n_partitions)
{
    fault_t fault;
    gdrt_batch_t batch;
    if (!import_struct(&batch, given, &fault) || !client_borrow(rt, &fault))
        return table_or_failure(false, NULL, __func__, &fault);
    arrow_source_t source = {.store = rt->client->config.store, .must_copy = true};
    gdrt_table_t *table = NULL;
    const bool ok =
        (batch.memory == GDRT_MEMORY_HOST ||
         FAIL(&fault, GDRT_ERR_INVALID,
              "the driver's columns must be in host memory; a task can give device columns to "
              "gdrt_task_output_batch")) &&
        take_batch(&source, &batch, &fault) &&
        load_table(rt, &source, n_partitions, &table, &fault);
    arrow_source_close(&source);
    client_return(rt);
    return table_or_failure(ok, table, __func__, &fault);
}

/* Offsets are checked on the host, so what the task has queued must have made them. */
static bool await_offsets(gdrt_task_t *task, const gdrt_batch_t *batch, fault_t *fault)
{
    if (!task_enter(task, batch->memory, fault))
        return false;
    const bool must_wait = batch->memory == GDRT_MEMORY_DEVICE && task->store->gpu;
    task->uses_stream |= must_wait;
    return task_leave(task, !must_wait || task_synchronize(task, fault));
}

typedef bool load_fn(arrow_source_t *source, uint32_t index, fault_t *fault);

static gdrt_status_t copy_to_output(const char *call, gdrt_task_t *task, uint32_t index,
                                    const gdrt_batch_t *given, load_fn *load)
{
    fault_t fault;
    gdrt_batch_t batch;
    if (!import_struct(&batch, given, &fault) || !await_offsets(task, &batch, &fault))
        return fault_publish_from(call, &fault);
    arrow_source_t source = {.store = task->store,
                             .task = task,
                             .must_copy = true,
                             .on_device = batch.memory == GDRT_MEMORY_DEVICE && task->store->gpu};
    const bool ok = take_batch(&source, &batch, &fault) && load(&source, index, &fault);
    arrow_source_close(&source);
    return ok ? GDRT_OK : fault_publish_from(call, &fault);
}

gdrt_status_t gdrt_task_output_batch(gdrt_task_t *task, uint32_t index, const gdrt_batch_t *batch)
{
    return copy_to_output(__func__, task, index, batch, load_output);
}

gdrt_status_t gdrt_task_append_batch(gdrt_task_t *task, uint32_t index, const gdrt_batch_t *batch)
{
    return copy_to_output(__func__, task, index, batch, load_appendix);
}

size_t batch_arrays_size(const schema_t *schema)
{
    return schema->n_columns * (BUFFERS * sizeof(void *) + sizeof(array_t));
}

gdrt_batch_t batch_describe(const schema_t *schema, const frame_t *frame, const object_t *object,
                            gdrt_memory_t memory, void *arrays)
{
    gdrt_batch_t batch = {.n_rows = frame->rows,
                          .n_columns = schema->n_columns,
                          .memory = memory,
                          .names = schema->names,
                          .types = schema->storage,
                          .formats = schema->formats};
    if (!object)
        return batch;
    static const max_align_t zeros; /* with no rows, there is still a first offset */
    const uint32_t n = schema->n_columns;
    const void **data = arrays;
    const uint8_t **validity = (const uint8_t **)(data + n);
    const int64_t **offsets = (const int64_t **)(validity + n);
    const slab_t slab = frame_slab(schema, frame, object, (array_t *)(offsets + n));
    for (uint32_t i = 0; i < n; i++) {
        const bool has_offsets = schema->types[i].kind == VALUE_BYTES;
        const void *values = slab.rows ? slab.columns[i].values : &zeros;
        data[i] = has_offsets && slab.rows ? slab.columns[i].bytes : values;
        validity[i] = slab.columns[i].validity;
        offsets[i] = has_offsets ? values : NULL;
    }
    batch.data = data;
    batch.validity = validity;
    batch.offsets = offsets;
    return batch;
}

bool batch_export(const gdrt_batch_t *batch, gdrt_batch_t *given, fault_t *fault)
{
    return struct_export(batch, sizeof *batch, given, OLDEST_SIZE, "gdrt_batch_t", fault);
}
