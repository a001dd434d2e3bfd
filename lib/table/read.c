/* Waiting for a table, and reading it on the driver. */
#include "base/clock.h"
#include "table/batch.h"
#include "table/bitmap.h"
#include "table/edition.h"

enum { BITS_AT_ONCE = 8 << 18 };

static bool count_rows(const gdrt_table_t *table, uint64_t deadline, uint64_t *total,
                       fault_t *fault)
{
    if (!table_check(table, fault))
        return false;
    *total = 0;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        uint64_t rows;
        if (!table_await_rows(table, i, deadline, &rows, fault))
            return false;
        *total += rows;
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

typedef struct column_reader {
    const gdrt_table_t *table;
    uint32_t column;
    char *out;
    fault_t *fault;
} column_reader_t;

typedef bool visit_fn(column_reader_t *reader, const result_t *partition, const frame_walk_t *walk);

static bool visit_frames(column_reader_t *reader, const result_t *partition, visit_fn *visit)
{
    for (frame_walk_t walk = frame_walk_of(reader->table->schema, partition->value);
         walk.rest.left;)
        if (!frame_next(&walk, reader->fault) || !visit(reader, partition, &walk))
            return false;
    return true;
}

/* A null's value would pass for a real one. */
static bool check_no_nulls(column_reader_t *reader, const result_t *partition,
                           const frame_walk_t *walk)
{
    const column_layout_t layout = frame_layout(walk->schema, &walk->frame, reader->column);
    if (!layout.sizes[BUFFER_VALIDITY])
        return true;
    uint8_t *validity = malloc(min_u64(layout.sizes[BUFFER_VALIDITY], BITS_AT_ONCE / 8));
    bool ok = validity || FAIL_NO_HEAP(reader->fault);
    for (uint64_t row = 0; ok && row < walk->frame.rows; row += BITS_AT_ONCE) {
        const uint64_t count = min_u64(walk->frame.rows - row, BITS_AT_ONCE);
        ok = result_read(partition, walk->offset + layout.offsets[BUFFER_VALIDITY] + row / 8,
                         bitmap_size(count), validity, reader->fault) &&
             (!bitmap_count_clear(validity, 0, count) ||
              FAIL(reader->fault, GDRT_ERR_INVALID,
                   "gdrt_table_read: column '%s' holds nulls; read it with gdrt_table_view or "
                   "through Arrow",
                   walk->schema->names[reader->column]));
    }
    free(validity);
    return ok;
}

static bool copy_values(column_reader_t *reader, const result_t *partition,
                        const frame_walk_t *walk)
{
    const column_layout_t layout = frame_layout(walk->schema, &walk->frame, reader->column);
    char *out = reader->out;
    reader->out += layout.sizes[BUFFER_VALUES];
    return result_read(partition, walk->offset + layout.offsets[BUFFER_VALUES],
                       layout.sizes[BUFFER_VALUES], out, reader->fault);
}

static bool check_partition(void *context, const result_t *partition, fault_t *fault)
{
    (void)fault; /* which the reader has too */
    return visit_frames(context, partition, check_no_nulls);
}

/* The reader moves on only if all of the partition has come. */
static bool copy_partition(void *context, const result_t *partition, fault_t *fault)
{
    column_reader_t *reader = context, moved = *reader;
    const schema_t *schema = reader->table->schema;
    if (!visit_frames(&moved, partition, copy_values))
        return false;
    const uint64_t rows = (uint64_t)(moved.out - reader->out) / schema->types[reader->column].width;
    if (!edition_note_column(partition, schema, reader->column, &(array_t){.values = reader->out},
                             0, rows, fault))
        return false;
    *reader = moved;
    return true;
}

static bool read_each(column_reader_t *reader, edition_fn *read)
{
    for (uint32_t i = 0; i < reader->table->n_partitions; i++)
        if (!edition_read(reader->table, i, read, reader, reader->fault))
            return false;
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
    column_reader_t reader = {table, column, out, &fault};
    return !size || (read_each(&reader, check_partition) && read_each(&reader, copy_partition))
               ? GDRT_OK
               : fault_publish(&fault);
}

/* The batch's arrays follow. It holds the store, since its table may outlive the runtime. */
typedef struct view {
    lease_t lease;
    store_t *store;
    object_t *object;
    gdrt_batch_t batch;
} view_t;

static void end_view(lease_t *lease)
{
    view_t *view = (view_t *)lease;
    object_release(view->object);
    store_release(view->store);
    free(view);
}

static view_t *fetch_view(const gdrt_table_t *table, uint32_t partition, fault_t *fault)
{
    view_t *view = malloc(sizeof *view + batch_arrays_size(table->schema));
    if (!view) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    store_t *store = store_hold(table->rt->client->config.store);
    frame_t frame;
    *view = (view_t){
        {end_view}, store, .object = edition_whole(table, partition, false, &frame, fault)};
    if (!view->object) {
        end_view(&view->lease);
        return NULL;
    }
    view->batch = batch_describe(table->schema, &frame, view->object, GDRT_MEMORY_HOST, view + 1);
    return view;
}

static view_t *make_view(const gdrt_table_t *table, uint32_t partition, fault_t *fault)
{
    uint64_t rows;
    if (!table_await_rows(table, partition, NEVER, &rows, fault) ||
        !client_borrow(table->rt, fault))
        return NULL;
    view_t *view = fetch_view(table, partition, fault);
    client_return(table->rt);
    return view;
}

/* Of threads that view a partition at once, the first one's view is kept. */
static const view_t *find_view(const gdrt_table_t *table, uint32_t partition, fault_t *fault)
{
    lease_t *kept = table->views[partition];
    if (kept)
        return (const view_t *)kept;
    view_t *view = make_view(table, partition, fault);
    if (!view || atomic_compare_exchange_strong(&table->views[partition], &kept, &view->lease))
        return view;
    end_view(&view->lease);
    return (const view_t *)kept;
}

gdrt_status_t gdrt_table_view(const gdrt_table_t *table, uint32_t partition, gdrt_batch_t *given)
{
    fault_t fault;
    const view_t *view = table_check_partition(table, partition, &fault)
                             ? find_view(table, partition, &fault)
                             : NULL;
    return view && batch_export(&view->batch, given, &fault) ? GDRT_OK
                                                             : fault_publish_from(__func__, &fault);
}
