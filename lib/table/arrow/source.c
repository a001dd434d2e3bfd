#include "table/arrow/source.h"

#include "table/arrow/columns.h"
#include "table/bitmap.h"

#include <errno.h>

typedef struct held_batch {
    remains_t remains;
    reaper_t *reaper;
    _Atomic size_t refs;
    struct ArrowArray array;
} held_batch_t;

/* What some rows of a batch, in our layout, point into. */
typedef struct imported {
    lease_t lease;
    held_batch_t *batch;
    blocks_t converted;
    array_t columns[];
} imported_t;

static void release_array(struct ArrowArray *array)
{
    if (array && array->release)
        array->release(array);
}

static void dispose_of_batch(remains_t *remains)
{
    held_batch_t *batch = CONTAINER_OF(remains, held_batch_t, remains);
    release_array(&batch->array);
    free(batch);
}

/* The source is used on the application's thread, with no lock held. */
static void leave_batch(arrow_source_t *source)
{
    held_batch_t *batch = source->batches[source->next_batch++];
    if (!--batch->refs)
        dispose_of_batch(&batch->remains);
    if (source->next_batch == source->n_batches)
        source->next_batch = source->n_batches = 0;
    source->next_row = 0;
    source->is_large = false;
}

static bool check_no_null_rows(const arrow_source_t *source, const struct ArrowArray *array,
                               fault_t *fault)
{
    if (!array->null_count || !array->length || array->n_buffers < 1 || !array->buffers)
        return true;
    importer_t importer = {source->store, source->on_device, .fault = fault};
    const arrow_rows_t rows = {NULL, array, (uint64_t)array->offset, (uint64_t)array->length};
    const uint8_t *validity;
    const bool ok = arrow_read_validity(&importer, &rows, &validity) &&
                    (!validity || !bitmap_count_clear(validity, 0, rows.count) ||
                     FAIL(fault, GDRT_ERR_INVALID,
                          "the struct array has null rows; only a table's columns can have nulls"));
    blocks_release(&importer.passing);
    return ok;
}

static bool check_batch(const arrow_source_t *source, const struct ArrowArray *array,
                        fault_t *fault)
{
    if (array->n_children != source->schema->n_columns || !array->children)
        return FAIL(fault, GDRT_ERR_INVALID, "the Arrow array has %lld columns, and its schema %u",
                    array->children ? (long long)array->n_children : 0, source->schema->n_columns);
    if (array->length < 0 || array->offset < 0)
        return FAIL(fault, GDRT_ERR_INVALID, "an array cannot have length %lld at offset %lld",
                    (long long)array->length, (long long)array->offset);
    return check_no_null_rows(source, array, fault);
}

static bool take_batch(arrow_source_t *source, struct ArrowArray *array, fault_t *fault)
{
    if (!array || !array->release)
        return FAIL(fault, GDRT_ERR_INVALID, "the Arrow array is NULL, or has been released");
    const bool is_sound = check_batch(source, array, fault);
    if (!is_sound || !array->length) {
        release_array(array);
        return is_sound;
    }
    held_batch_t *batch = malloc(sizeof *batch);
    if (!batch || !ARRAY_RESERVE(source->batches, source->capacity, source->n_batches + 1)) {
        free(batch);
        release_array(array);
        return FAIL_NO_HEAP(fault);
    }
    *batch = (held_batch_t){{.dispose = dispose_of_batch}, source->store->reaper, 1, *array};
    array->release = NULL;
    source->batches[source->n_batches++] = batch;
    source->rows += (uint64_t)batch->array.length;
    return true;
}

bool arrow_source_take_array(arrow_source_t *source, const struct ArrowSchema *fields,
                             struct ArrowArray *array, fault_t *fault)
{
    source->fields = fields;
    if ((source->schema = arrow_schema_import(fields, fault)))
        return take_batch(source, array, fault);
    release_array(array);
    return false;
}

static bool await_device(arrow_source_t *source, const struct ArrowDeviceArray *array,
                         fault_t *fault)
{
    const ArrowDeviceType type = array->device_type;
    source->on_device = type == ARROW_DEVICE_CUDA || type == ARROW_DEVICE_CUDA_MANAGED;
    if (!source->on_device && type != ARROW_DEVICE_CPU && type != ARROW_DEVICE_CUDA_HOST)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the array's device_type is %d; it must be in host or CUDA memory", (int)type);
    const bool has_event = type != ARROW_DEVICE_CPU && array->sync_event;
    if ((source->on_device || has_event) && !source->store->gpu)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the array needs CUDA, and this rank has no GPU; import it in a task on a GPU "
                    "worker, or copy it to the host");
    if (source->task && type != ARROW_DEVICE_CPU && !task_await_stream(source->task, fault))
        return false;
    device_t *device = source->store->device;
    return !has_event || device->gpu->event_wait(device, *(void **)array->sync_event, fault);
}

bool arrow_source_take_device_array(arrow_source_t *source, const struct ArrowSchema *fields,
                                    struct ArrowDeviceArray *array, fault_t *fault)
{
    if (!array || !array->array.release)
        return arrow_source_take_array(source, fields, NULL, fault);
    if (await_device(source, array, fault))
        return arrow_source_take_array(source, fields, &array->array, fault);
    release_array(&array->array);
    return false;
}

static bool check_stream_call(struct ArrowDeviceArrayStream *stream, int error, fault_t *fault)
{
    if (!error)
        return true;
    const char *text = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    return FAIL(fault, error == ENOMEM ? GDRT_ERR_MEMORY : GDRT_ERR_INVALID,
                "the Arrow stream failed: %s", text ? text : strerror(error));
}

static bool take_from_stream(arrow_source_t *source, ArrowDeviceType type,
                             struct ArrowDeviceArray *array, fault_t *fault)
{
    if (array->device_type != type)
        FAIL(fault, GDRT_ERR_INVALID, "the stream's device_type is %d, but an array's is %d",
             (int)type, (int)array->device_type);
    else if (await_device(source, array, fault))
        return take_batch(source, &array->array, fault);
    release_array(&array->array);
    return false;
}

bool arrow_source_take_device_stream(arrow_source_t *source, struct ArrowDeviceArrayStream *stream,
                                     fault_t *fault)
{
    if (!stream || !stream->release)
        return FAIL(fault, GDRT_ERR_INVALID, "the Arrow stream is NULL, or has been released");
    source->stream = *stream;
    stream->release = NULL;
    stream = &source->stream;
    struct ArrowSchema fields = {0};
    if (!check_stream_call(stream, stream->get_schema(stream, &fields), fault))
        return false;
    source->own_fields = fields;
    source->fields = &source->own_fields;
    return (source->schema = arrow_schema_import(source->fields, fault));
}

static void release_stream(arrow_source_t *source)
{
    if (source->stream.release)
        source->stream.release(&source->stream);
    source->stream.release = NULL;
}

static bool read_stream(arrow_source_t *source, fault_t *fault)
{
    struct ArrowDeviceArrayStream *stream = &source->stream;
    struct ArrowDeviceArray array = {0};
    if (!check_stream_call(stream, stream->get_next(stream, &array), fault))
        return false;
    if (array.array.release)
        return take_from_stream(source, stream->device_type, &array, fault);
    release_stream(source);
    return true;
}

bool arrow_source_pull(arrow_source_t *source, fault_t *fault)
{
    while (source->stream.release && !source->n_batches)
        if (!read_stream(source, fault))
            return false;
    return true;
}

bool arrow_source_drain(arrow_source_t *source, fault_t *fault)
{
    while (source->stream.release)
        if (!read_stream(source, fault))
            return false;
    return true;
}

uint64_t arrow_source_batch_rows(const arrow_source_t *source)
{
    return source->n_batches ? (uint64_t)source->batches[source->next_batch]->array.length : 0;
}

uint64_t arrow_source_rows_left(const arrow_source_t *source)
{
    return arrow_source_batch_rows(source) - source->next_row;
}

static void end_import(lease_t *lease)
{
    imported_t *imported = (imported_t *)lease;
    blocks_release(&imported->converted);
    if (!--imported->batch->refs)
        reaper_take(imported->batch->reaper, &imported->batch->remains);
    free(imported);
}

object_t *arrow_source_peek(const arrow_source_t *source, uint64_t rows, uint64_t *converted,
                            fault_t *fault)
{
    held_batch_t *batch = source->batches[source->next_batch];
    const uint64_t first = (uint64_t)batch->array.offset + source->next_row;
    const schema_t *schema = source->schema;
    imported_t *imported = calloc(1, sizeof *imported + schema->n_columns * sizeof(array_t));
    if (!imported) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *imported = (imported_t){{end_import}, batch, {0}};
    batch->refs++;
    importer_t importer = {source->store,     source->on_device,
                           source->on_device, &imported->converted,
                           .fault = fault,    .uses_heap = source->is_crowded_out};
    for (uint32_t i = 0; i < schema->n_columns; i++) {
        const bool ok =
            arrow_column_import(&importer, source->fields->children[i], batch->array.children[i],
                                first, rows, &imported->columns[i]);
        blocks_release(&importer.passing);
        if (!ok) {
            fault_prefix(fault, "column '%s'", schema->names[i]);
            end_import(&imported->lease);
            return NULL;
        }
    }
    *converted = 0;
    for (size_t i = 0; i < imported->converted.count; i++)
        *converted += imported->converted.items[i]->pool ? imported->converted.items[i]->size : 0;
    return frame_around(source->store, schema, &(slab_t){rows, imported->columns, 0, NULL},
                        source->on_device, &imported->lease, fault);
}

void arrow_source_skip(arrow_source_t *source, uint64_t rows)
{
    source->next_row += rows;
    if (!arrow_source_rows_left(source))
        leave_batch(source);
}

void arrow_source_close(arrow_source_t *source)
{
    while (source->n_batches)
        leave_batch(source);
    release_stream(source);
    if (source->own_fields.release)
        source->own_fields.release(&source->own_fields);
    free(source->batches);
    free(source->schema);
}
