/* Packing Arrow's string and binary views. */
#include "table/arrow/columns.h"

enum { VIEW_SIZE = 16, LONGEST_INLINE = 12, FIRST_DATA_BUFFER = 2 };

typedef struct views {
    const uint8_t *views, *validity;
    uint64_t n_buffers;
    byte_run_t *buffers;
} views_t;

static int32_t field_at(const uint8_t *view, size_t offset)
{
    return (int32_t)load_unaligned(view + offset, 4);
}

static bool view_at(const void *source, uint64_t row, byte_run_t *run, fault_t *fault)
{
    const views_t *views = source;
    const uint8_t *view = views->views + row * VIEW_SIZE;
    const int32_t size = views->validity && !bit_at(views->validity, row) ? 0 : field_at(view, 0);
    if (size >= 0 && size <= LONGEST_INLINE) {
        *run = (byte_run_t){view + 4, (uint64_t)size};
        return true;
    }
    const int32_t buffer = field_at(view, 8), offset = field_at(view, 12);
    if (size < 0 || buffer < 0 || offset < 0 || (uint64_t)buffer >= views->n_buffers ||
        (uint64_t)offset + (uint64_t)size > views->buffers[buffer].size)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a view of %d bytes at %d in buffer %d lies outside its buffers", size, offset,
                    buffer);
    *run = (byte_run_t){views->buffers[buffer].start + offset, (uint64_t)size};
    return true;
}

/* The array's last buffer has the sizes of those that hold data. */
static bool read_buffers(importer_t *importer, const struct ArrowArray *array, views_t *views)
{
    const uint8_t *sizes = importer_read(importer, array->buffers[array->n_buffers - 1], 0,
                                         views->n_buffers * sizeof(int64_t));
    for (uint64_t i = 0; sizes && i < views->n_buffers; i++) {
        byte_run_t *buffer = &views->buffers[i];
        buffer->size = load_unaligned(sizes + i * sizeof(int64_t), sizeof(int64_t));
        buffer->start =
            importer_read(importer, array->buffers[FIRST_DATA_BUFFER + i], 0, buffer->size);
        if (!buffer->start)
            return false;
    }
    return sizes;
}

bool arrow_import_views(importer_t *importer, const arrow_rows_t *rows, array_t *column)
{
    views_t views = {.n_buffers = (uint64_t)rows->array->n_buffers - FIRST_DATA_BUFFER - 1};
    if (!(views.buffers = array_new(views.n_buffers, sizeof *views.buffers)))
        return FAIL_NO_HEAP(importer->fault);
    views.views = importer_read(importer, rows->array->buffers[1], rows->first * VIEW_SIZE,
                                rows->count * VIEW_SIZE);
    const bool ok = views.views && arrow_read_validity(importer, rows, &views.validity) &&
                    read_buffers(importer, rows->array, &views) &&
                    arrow_pack_runs(importer, rows->count, view_at, &views, column);
    free(views.buffers);
    return ok;
}
