/* The public calls that hand Arrow data out. */
#include "base/clock.h"
#include "client/task.h"
#include "store/access.h"
#include "store/foreign.h"
#include "table/arrow/fields.h"
#include "table/arrow/lend.h"
#include "table/batch.h"
#include "table/table.h"

#include <errno.h>
#include <gdrt/arrow.h>

static bool lend_fetched(const gdrt_table_t *table, uint32_t partition, bool on_device,
                         struct ArrowSchema *fields, struct ArrowDeviceArray *out, fault_t *fault)
{
    store_t *store = table->rt->client->config.store;
    on_device = on_device && store->gpu;
    object_t *object = future_fetch(table->partitions[partition], !on_device, fault);
    if (object && object->size && object->on_device != on_device) {
        object_t *moved = object_gather(store, object, 0, object->size, on_device, fault);
        object_release(object);
        object = moved;
    }
    const bool ok =
        object && arrow_lend(store, table->schema, object, on_device, fields, out, fault);
    object_release(object);
    return ok;
}

static bool export_partition(const gdrt_table_t *table, uint32_t partition, gdrt_memory_t memory,
                             struct ArrowSchema *fields, struct ArrowDeviceArray *out,
                             fault_t *fault)
{
    frame_t frame;
    if (!table_check_partition(table, partition, fault) || !foreign_check_kind(memory, fault) ||
        !table_await_frame(table, partition, NEVER, &frame, fault) ||
        !client_borrow(table->rt, fault))
        return false;
    const bool ok =
        lend_fetched(table, partition, memory == GDRT_MEMORY_DEVICE, fields, out, fault);
    client_return(table->rt);
    return ok;
}

static bool export_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                         struct ArrowSchema *fields, struct ArrowDeviceArray *out, fault_t *fault)
{
    object_t *input;
    schema_t *schema = batch_open_input(task, index, memory, &input, fault);
    if (!schema)
        return false;
    const bool on_device = memory == GDRT_MEMORY_DEVICE && task->store->gpu;
    const bool ok = (!on_device || task_await_stream(task, fault)) &&
                    arrow_lend(task->store, schema, input, on_device, fields, out, fault);
    free(schema);
    return ok;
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

static int stream_next(table_stream_t *state, struct ArrowDeviceArray *out)
{
    *out = (struct ArrowDeviceArray){0};
    for (; !out->array.release && state->next < state->table->n_partitions; state->next++) {
        if (!export_partition(state->table, state->next, state->memory, NULL, out, &state->fault))
            return error_number(&state->fault);
        if (out->array.release && !out->array.length)
            out->array.release(&out->array);
    }
    return 0;
}

static const char *stream_error(const table_stream_t *state)
{
    return state->fault.status == GDRT_OK ? NULL : state->fault.text;
}

static void stream_close(table_stream_t *state)
{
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
