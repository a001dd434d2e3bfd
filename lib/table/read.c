/* Waiting for a table, and reading it on the driver. */
#include "base/clock.h"
#include "table/batch.h"
#include "table/bitmap.h"
#include "table/table.h"

static bool count_rows(const gdrt_table_t *table, uint64_t deadline, uint64_t *total,
                       fault_t *fault)
{
    if (!table_check(table, fault))
        return false;
    *total = 0;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        frame_t frame;
        if (!table_await_frame(table, i, deadline, &frame, fault))
            return false;
        *total += frame.rows;
    }
    return true;
}

gdrt_status_t gdrt_table_wait(const gdrt_table_t *table, double timeout_seconds)
{
    fault_t fault;
    uint64_t rows;
    return count_rows(table, clock_deadline(timeout_seconds), &rows, &fault)
               ? GDRT_OK
               : fault_publish(&fault);
}

gdrt_status_t gdrt_table_describe(const gdrt_table_t *table, gdrt_batch_t *given)
{
    fault_t fault;
    frame_t whole = {0};
    if (!count_rows(table, NEVER, &whole.rows, &fault))
        return fault_publish(&fault);
    const gdrt_batch_t batch = batch_describe(table->schema, &whole, NULL, GDRT_MEMORY_HOST, NULL);
    return batch_export(&batch, given, &fault) ? GDRT_OK : fault_publish_from(__func__, &fault);
}

/* A null's value would pass for a real one. */
static bool check_no_nulls(const gdrt_table_t *table, uint32_t partition, uint32_t column,
                           const frame_t *frame, fault_t *fault)
{
    const column_layout_t layout = frame_layout(table->schema, frame, column);
    const uint64_t size = layout.sizes[BUFFER_VALIDITY];
    if (!size)
        return true;
    uint8_t *validity = malloc(size);
    if (!validity)
        return FAIL_NO_HEAP(fault);
    const bool ok = future_read(table->partitions[partition], layout.offsets[BUFFER_VALIDITY], size,
                                validity, fault) &&
                    (!bitmap_count_clear(validity, 0, frame->rows) ||
                     FAIL(fault, GDRT_ERR_INVALID,
                          "gdrt_table_read: column '%s' holds nulls; read it with gdrt_table_view "
                          "or through Arrow",
                          table->schema->names[column]));
    free(validity);
    return ok;
}

static bool read_column(const gdrt_table_t *table, uint32_t column, char *out, fault_t *fault)
{
    frame_t frame;
    for (uint32_t i = 0; i < table->n_partitions; i++)
        if (!table_await_frame(table, i, NEVER, &frame, fault) ||
            !check_no_nulls(table, i, column, &frame, fault))
            return false;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        if (!table_await_frame(table, i, NEVER, &frame, fault))
            return false;
        const column_layout_t layout = frame_layout(table->schema, &frame, column);
        if (!future_read(table->partitions[i], layout.offsets[BUFFER_VALUES],
                         layout.sizes[BUFFER_VALUES], out, fault))
            return false;
        out += layout.sizes[BUFFER_VALUES];
    }
    return true;
}

static bool check_buffer(const schema_t *schema, uint32_t column, uint64_t rows, const void *out,
                         size_t size, fault_t *fault)
{
    const format_t format = schema_format(schema, column);
    const size_t needed = rows * format.value.width;
    if (!format.value.width)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "column '%s' is %s; read it with gdrt_table_view or through Arrow",
                    schema->names[column], format.name);
    if (size != needed)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "column '%s' has %zu bytes (%zu rows of %s), but the buffer has %zu",
                    schema->names[column], needed, (size_t)rows, format.name, size);
    return out || !size || FAIL(fault, GDRT_ERR_INVALID, "the buffer is NULL");
}

gdrt_status_t gdrt_table_read(const gdrt_table_t *table, const char *name, void *out, size_t size)
{
    fault_t fault;
    uint64_t rows;
    uint32_t column;
    if (!count_rows(table, NEVER, &rows, &fault))
        return fault_publish(&fault);
    if (!schema_find(table->schema, "the table", name, &column, &fault) ||
        !check_buffer(table->schema, column, rows, out, size, &fault))
        return fault_publish_from(__func__, &fault);
    return !size || read_column(table, column, out, &fault) ? GDRT_OK : fault_publish(&fault);
}

/* Of threads that view a partition at once, the first one's arrays are kept. */
static const gdrt_batch_t *describe_once(const gdrt_table_t *table, uint32_t partition,
                                         const frame_t *frame, const void *data, size_t size)
{
    void *kept = table->views[partition];
    if (kept)
        return kept;
    gdrt_batch_t *batch = malloc(sizeof *batch + batch_arrays_size(table->schema));
    if (!batch)
        return NULL;
    const object_t view = {.size = size, .data = (void *)data};
    *batch = batch_describe(table->schema, frame, &view, GDRT_MEMORY_HOST, batch + 1);
    if (atomic_compare_exchange_strong(&table->views[partition], &kept, batch))
        return batch;
    free(batch);
    return kept;
}

gdrt_status_t gdrt_table_view(const gdrt_table_t *table, uint32_t partition, gdrt_batch_t *given)
{
    fault_t fault;
    frame_t frame;
    if (!table_check_partition(table, partition, &fault) ||
        !table_await_frame(table, partition, NEVER, &frame, &fault))
        return fault_publish_from(__func__, &fault);
    const void *data;
    size_t size;
    const gdrt_status_t status = gdrt_view(table->partitions[partition], &data, &size);
    if (status != GDRT_OK)
        return status;
    const gdrt_batch_t *batch = describe_once(table, partition, &frame, data, size);
    return (batch ? batch_export(batch, given, &fault) : FAIL_NO_HEAP(&fault))
               ? GDRT_OK
               : fault_publish_from(__func__, &fault);
}
