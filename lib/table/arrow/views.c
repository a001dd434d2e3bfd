/* Packing Arrow's string and binary views. */
#include "table/arrow/columns.h"

enum { VIEW_SIZE = 16, LONGEST_INLINE = 12, FIRST_DATA_BUFFER = 2 };

/* Only the bytes that the rows use are read, since a GPU's must be downloaded. */
typedef struct data_buffer {
    uint64_t size;
    uint64_t first, end;
    const uint8_t *from_first;
} data_buffer_t;

typedef struct views {
    const uint8_t *views, *validity;
    uint64_t n_buffers;
    data_buffer_t *buffers;
} views_t;

static int32_t field_at(const uint8_t *view, size_t offset)
{
    return (int32_t)load_unaligned(view + offset, 4);
}

static int32_t size_at(const views_t *views, uint64_t row)
{
    return views->validity && !bit_at(views->validity, row)
               ? 0
               : field_at(views->views + row * VIEW_SIZE, 0);
}

static bool check_view(const views_t *views, uint64_t row, fault_t *fault)
{
    const uint8_t *view = views->views + row * VIEW_SIZE;
    const int32_t size = size_at(views, row), index = field_at(view, 8),
                  offset = field_at(view, 12);
    if (size >= 0 && size <= LONGEST_INLINE)
        return true;
    const uint64_t end = (uint64_t)offset + (uint64_t)size;
    if (size < 0 || index < 0 || offset < 0 || (uint64_t)index >= views->n_buffers ||
        end > views->buffers[index].size)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a view of %d bytes at %d in buffer %d lies outside its buffers", size, offset,
                    index);
    data_buffer_t *buffer = &views->buffers[index];
    buffer->first = buffer->end ? min_u64(buffer->first, (uint64_t)offset) : (uint64_t)offset;
    buffer->end = max_u64(buffer->end, end);
    return true;
}

static byte_run_t view_at(const void *source, uint64_t row)
{
    const views_t *views = source;
    const uint8_t *view = views->views + row * VIEW_SIZE;
    byte_run_t run = {view + 4, (uint64_t)size_at(views, row)};
    if (run.size > LONGEST_INLINE) {
        const data_buffer_t *buffer = &views->buffers[field_at(view, 8)];
        run.start = buffer->from_first + ((uint64_t)field_at(view, 12) - buffer->first);
    }
    return run;
}

/* The array's last buffer has the sizes of those that hold data. */
static bool read_buffers(importer_t *importer, const arrow_rows_t *rows, views_t *views)
{
    const struct ArrowArray *array = rows->array;
    const uint8_t *sizes = importer_read(importer, array->buffers[array->n_buffers - 1], 0,
                                         views->n_buffers * sizeof(int64_t));
    if (!sizes)
        return false;
    for (uint64_t i = 0; i < views->n_buffers; i++)
        views->buffers[i].size = load_unaligned(sizes + i * sizeof(int64_t), sizeof(int64_t));
    for (uint64_t row = 0; row < rows->count; row++)
        if (!check_view(views, row, importer->fault))
            return false;
    for (uint64_t i = 0; i < views->n_buffers; i++) {
        data_buffer_t *buffer = &views->buffers[i];
        buffer->from_first = importer_read(importer, array->buffers[FIRST_DATA_BUFFER + i],
                                           buffer->first, buffer->end - buffer->first);
        if (!buffer->from_first)
            return false;
    }
    return true;
}

bool arrow_import_views(importer_t *importer, const arrow_rows_t *rows, array_t *column)
{
    views_t views = {.n_buffers = (uint64_t)rows->array->n_buffers - FIRST_DATA_BUFFER - 1};
    if (!(views.buffers = array_new(views.n_buffers, sizeof *views.buffers)))
        return FAIL_NO_HEAP(importer->fault);
    views.views = importer_read(importer, rows->array->buffers[1], rows->first * VIEW_SIZE,
                                rows->count * VIEW_SIZE);
    const bool ok = views.views && arrow_read_validity(importer, rows, &views.validity) &&
                    read_buffers(importer, rows, &views) &&
                    arrow_pack_runs(importer, rows->count, view_at, &views, column);
    free(views.buffers);
    return ok;
}
