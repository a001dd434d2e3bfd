/* The public calls that hand Arrow data out. */
#include "base/clock.h"
#include "client/task.h"
#include "store/foreign.h"
#include "table/arrow/fields.h"
#include "table/arrow/lend.h"
#include "table/edition.h"

#include <errno.h>
#include <gdrt/arrow.h>

static bool lend_whole(const gdrt_table_t *table, uint32_t partition, gdrt_memory_t memory,
                       struct ArrowSchema *fields, struct ArrowDeviceArray *out, fault_t *fault)
{
    if (!client_borrow(table->rt, fault))
        return false;
    store_t *store = table->rt->client->config.store;
    const bool on_device = memory == GDRT_MEMORY_DEVICE && store->gpu;
    opened_t rows = {.schema = table->schema};
    rows.object = edition_whole(table, partition, on_device, &rows.frame, fault);
    const bool ok = rows.object && arrow_lend(store, &rows, on_device, fields, out, fault);
    object_release(rows.object);
    client_return(table->rt);
    return ok;
}

static bool export_partition(const gdrt_table_t *table, uint32_t partition, gdrt_memory_t memory,
                             struct ArrowSchema *fields, struct ArrowDeviceArray *out,
                             fault_t *fault)
{
    uint64_t rows;
    return table_check_partition(table, partition, fault) && foreign_check_kind(memory, fault) &&
           table_await_rows(table, partition, NEVER, &rows, fault) &&
           lend_whole(table, partition, memory, fields, out, fault);
}

static bool export_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                         struct ArrowSchema *fields, struct ArrowDeviceArray *out, fault_t *fault)
{
    opened_t rows;
    if (!input_open_whole(task, index, memory, &rows, fault))
        return false;
    const bool on_device = memory == GDRT_MEMORY_DEVICE && task->store->gpu;
    return (!on_device || task_await_stream(task, fault)) &&
           arrow_lend(task->store, &rows, on_device, fields, out, fault);
}

static bool check_out(const void *out, fault_t *fault)
{
    return out || FAIL(fault, GDRT_ERR_INVALID, "the struct to fill in is NULL");
}

gdrt_status_t gdrt_table_to_arrow_device(const gdrt_table_t *table, uint32_t partition,
                                         gdrt_memory_t memory, struct ArrowSchema *schema,
                                         struct ArrowDeviceArray *array)
{
    fault_t fault;
    return check_out(array, &fault) &&
                   export_partition(table, partition, memory, schema, array, &fault)
               ? GDRT_OK
               : fault_publish_from(__func__, &fault);
}

gdrt_status_t gdrt_table_to_arrow(const gdrt_table_t *table, uint32_t partition,
                                  struct ArrowSchema *schema, struct ArrowArray *array)
{
    fault_t fault;
    struct ArrowDeviceArray made;
    if (!check_out(array, &fault) ||
        !export_partition(table, partition, GDRT_MEMORY_HOST, schema, &made, &fault))
        return fault_publish_from(__func__, &fault);
    *array = made.array;
    return GDRT_OK;
}

gdrt_status_t gdrt_task_input_arrow_device(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                           struct ArrowSchema *schema,
                                           struct ArrowDeviceArray *array)
{
    fault_t fault;
    return check_out(array, &fault) && export_input(task, index, memory, schema, array, &fault)
               ? GDRT_OK
               : fault_publish_from(__func__, &fault);
}

gdrt_status_t gdrt_task_input_arrow(gdrt_task_t *task, uint32_t index, struct ArrowSchema *schema,
                                    struct ArrowArray *array)
{
    fault_t fault;
    struct ArrowDeviceArray made;
    if (!check_out(array, &fault) ||
        !export_input(task, index, GDRT_MEMORY_HOST, schema, &made, &fault))
        return fault_publish_from(__func__, &fault);
    *array = made.array;
    return GDRT_OK;
}

typedef struct table_stream {
    gdrt_table_t *table;
    gdrt_memory_t memory;
    uint32_t next;
    cursor_t cursor; /* these three are of the partition before that */
    uint64_t rows, rows_lent;
    struct ArrowDeviceArray *out; /* during a call */
    fault_t fault;
} table_stream_t;

static table_stream_t *stream_open(const gdrt_table_t *table, gdrt_memory_t memory, const void *out,
                                   fault_t *fault)
{
    if (!check_out(out, fault) || !table_check(table, fault) || !foreign_check_kind(memory, fault))
        return NULL;
    table_stream_t *state = calloc(1, sizeof *state);
    if (!(state ? (state->table = table_copy(table, fault)) != NULL : FAIL_NO_HEAP(fault))) {
        free(state);
        return NULL;
    }
    state->memory = memory;
    return state;
}

static int error_number(const fault_t *fault)
{
    return fault->status == GDRT_ERR_MEMORY    ? ENOMEM
           : fault->status == GDRT_ERR_INVALID ? EINVAL
                                               : EIO;
}

static int stream_schema(table_stream_t *state, struct ArrowSchema *out)
{
    return arrow_schema_export(state->table->schema, out, &state->fault)
               ? 0
               : error_number(&state->fault);
}

/* Where the partition has moved, this goes on at the same row of it there. */
static bool follow(table_stream_t *state, const result_t *partition, fault_t *fault)
{
    if (state->cursor.remote.value == partition->value)
        return true;
    pile_clear(&state->cursor.pile);
    state->cursor = (cursor_t){0};
    return cursor_open(&state->cursor, state->table->schema, partition, state->rows_lent, fault);
}

static bool lend_next(void *context, const result_t *partition, fault_t *fault)
{
    table_stream_t *state = context;
    if (!follow(state, partition, fault))
        return false;
    store_t *store = result_store(partition);
    const bool on_device = state->memory == GDRT_MEMORY_DEVICE && store->gpu;
    cursor_t moved = state->cursor;
    opened_t rows = {.schema = state->table->schema};
    rows.object = cursor_next(&moved, store, store_step_size(store, on_device), on_device,
                              &rows.frame, fault);
    if (!rows.object && fault->status == GDRT_ERR_MEMORY)
        fault_prefix(fault, "there is no room for another batch, so release earlier ones");
    const bool ok = rows.object && edition_note_rows(partition, &rows, state->rows_lent, fault) &&
                    arrow_lend(store, &rows, on_device, NULL, state->out, fault);
    if (ok) {
        state->cursor = moved;
        state->rows_lent += rows.frame.rows;
    }
    object_release(rows.object);
    return ok;
}

static int stream_next(table_stream_t *state, struct ArrowDeviceArray *out)
{
    *out = (struct ArrowDeviceArray){0};
    for (uint64_t rows; state->rows_lent == state->rows; state->next++) {
        pile_clear(&state->cursor.pile);
        state->cursor = (cursor_t){0};
        if (state->next == state->table->n_partitions)
            return 0;
        if (!table_check(state->table, &state->fault) ||
            !table_await_rows(state->table, state->next, NEVER, &rows, &state->fault))
            return error_number(&state->fault);
        state->rows = rows;
        state->rows_lent = 0;
    }
    fault_t fault; /* an attempt may fail on the way to a batch */
    state->out = out;
    if (edition_read(state->table, state->next - 1, lend_next, state, &fault))
        return 0;
    state->fault = fault;
    return error_number(&fault);
}

static const char *stream_error(const table_stream_t *state)
{
    return state->fault.status == GDRT_OK ? NULL : state->fault.text;
}

static void stream_close(table_stream_t *state)
{
    pile_clear(&state->cursor.pile);
    gdrt_table_release(state->table);
    free(state);
}

static int host_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    return stream_schema(stream->private_data, out);
}

static int host_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct ArrowDeviceArray made;
    const int error = stream_next(stream->private_data, &made);
    *out = made.array;
    return error;
}

static const char *host_error(struct ArrowArrayStream *stream)
{
    return stream_error(stream->private_data);
}

static void host_release(struct ArrowArrayStream *stream)
{
    stream_close(stream->private_data);
    stream->release = NULL;
}

gdrt_status_t gdrt_table_to_arrow_stream(const gdrt_table_t *table, struct ArrowArrayStream *stream)
{
    fault_t fault;
    table_stream_t *state = stream_open(table, GDRT_MEMORY_HOST, stream, &fault);
    if (!state)
        return fault_publish_from(__func__, &fault);
    *stream = (struct ArrowArrayStream){host_schema, host_next, host_error, host_release, state};
    return GDRT_OK;
}

static int device_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *out)
{
    return stream_schema(stream->private_data, out);
}

static int device_next(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *out)
{
    return stream_next(stream->private_data, out);
}

static const char *device_error(struct ArrowDeviceArrayStream *stream)
{
    return stream_error(stream->private_data);
}

static void device_release(struct ArrowDeviceArrayStream *stream)
{
    stream_close(stream->private_data);
    stream->release = NULL;
}

gdrt_status_t gdrt_table_to_arrow_device_stream(const gdrt_table_t *table, gdrt_memory_t memory,
                                                struct ArrowDeviceArrayStream *stream)
{
    fault_t fault;
    table_stream_t *state = stream_open(table, memory, stream, &fault);
    if (!state)
        return fault_publish_from(__func__, &fault);
    const bool on_device = memory == GDRT_MEMORY_DEVICE && table->rt->client->config.store->gpu;
    *stream = (struct ArrowDeviceArrayStream){on_device ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU,
                                              device_schema,
                                              device_next,
                                              device_error,
                                              device_release,
                                              state};
    return GDRT_OK;
}
