#include "table/arrow/lend.h"

#include "table/arrow/fields.h"
#include "table/bitmap.h"

typedef struct lent_column {
    struct ArrowArray array;
    const void *buffers[BUFFERS];
} lent_column_t;

/* A consumer may move a column out and release the rest, so each holds the block. The list of the
 * columns follows them. */
typedef struct lent {
    _Atomic size_t refs;
    store_t *store;
    object_t *object;
    const void *no_validity;
    lent_column_t columns[];
} lent_t;

static void give_back(lent_t *lent)
{
    object_release(lent->object);
    store_release(lent->store);
    free(lent);
}

static void release_array(struct ArrowArray *array)
{
    lent_t *lent = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    array->release = NULL;
    if (!--lent->refs)
        give_back(lent);
}

/* The format allows "unknown", but not every consumer does. */
static bool count_nulls(const lent_t *lent, const uint8_t *validity, uint64_t rows, int64_t *nulls,
                        fault_t *fault)
{
    if (!validity || !lent->object->on_device) {
        *nulls = validity ? (int64_t)bitmap_count_clear(validity, 0, rows) : 0;
        return true;
    }
    device_t *device = lent->store->device;
    uint8_t *copy = array_new(bitmap_size(rows), 1);
    const bool ok = copy ? device->gpu->copy(device, GPU_STREAM_DOWNLOAD, copy, validity,
                                             bitmap_size(rows), fault) &&
                               device->gpu->synchronize(device, GPU_STREAM_DOWNLOAD, fault)
                         : FAIL_NO_HEAP(fault);
    if (ok)
        *nulls = (int64_t)bitmap_count_clear(copy, 0, rows);
    free(copy);
    return ok;
}

static bool describe_column(lent_t *lent, const schema_t *schema, const slab_t *slab, uint32_t i,
                            bool on_device, fault_t *fault)
{
    static const max_align_t zeros; /* an empty array still has its first offset */
    const void *empty = on_device ? NULL : &zeros;
    const array_t *array = &slab->columns[i];
    lent_column_t *column = &lent->columns[i];
    *column = (lent_column_t){
        .array = {.length = (int64_t)slab->rows,
                  .n_buffers = schema->types[i].kind == VALUE_BYTES ? 3 : 2,
                  .buffers = column->buffers,
                  .release = release_array,
                  .private_data = lent},
        .buffers = {array->validity, slab->rows ? array->values : empty,
                    slab->rows ? array->bytes : empty},
    };
    if (strcmp(schema->formats[i], "n") == 0)
        column->array.n_buffers = 0;
    return count_nulls(lent, array->validity, slab->rows, &column->array.null_count, fault);
}

static bool describe(lent_t *lent, const opened_t *rows, bool on_device, struct ArrowArray *batch,
                     fault_t *fault)
{
    const schema_t *schema = rows->schema;
    array_t *arrays = array_new(schema->n_columns, sizeof *arrays);
    if (!arrays)
        return FAIL_NO_HEAP(fault);
    const slab_t slab = frame_slab(schema, &rows->frame, rows->object, arrays);
    *batch =
        (struct ArrowArray){.length = (int64_t)slab.rows,
                            .n_buffers = 1,
                            .n_children = schema->n_columns,
                            .buffers = &lent->no_validity,
                            .children = (struct ArrowArray **)(lent->columns + schema->n_columns),
                            .release = release_array,
                            .private_data = lent};
    bool ok = true;
    for (uint32_t i = 0; ok && i < schema->n_columns; i++) {
        ok = describe_column(lent, schema, &slab, i, on_device, fault);
        batch->children[i] = &lent->columns[i].array;
    }
    free(arrays);
    return ok;
}

bool arrow_lend(store_t *store, const opened_t *rows, bool on_device, struct ArrowSchema *fields,
                struct ArrowDeviceArray *out, fault_t *fault)
{
    const schema_t *schema = rows->schema;
    lent_t *lent =
        malloc(sizeof *lent + schema->n_columns * (sizeof(lent_column_t) + sizeof(void *)));
    if (!lent)
        return FAIL_NO_HEAP(fault);
    *lent = (lent_t){schema->n_columns + 1, store, rows->object, NULL};
    struct ArrowDeviceArray batch = {.device_id = on_device ? store->device->ordinal : -1,
                                     .device_type =
                                         on_device ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU};
    if (!describe(lent, rows, on_device, &batch.array, fault) ||
        (fields && !arrow_schema_export(schema, fields, fault))) {
        free(lent);
        return false;
    }
    store_hold(store);
    object_hold(rows->object);
    *out = batch;
    return true;
}
