#include "table/arrow/columns.h"

#include "table/bitmap.h"

#define LONGEST_ARRAY (INT64_C(1) << 42) /* keeps every size far from overflow */

const char *arrow_value_format(const struct ArrowSchema *field)
{
    while (field->dictionary)
        field = field->dictionary;
    return field->format;
}

static uint8_t *import_bitmap(importer_t *importer, const arrow_rows_t *rows, size_t buffer)
{
    const void *given = rows->array->buffers[buffer];
    const uint64_t size = bitmap_size(rows->count), shift = rows->first % 8;
    if (!shift)
        return importer_keep(importer, given, rows->first / 8, size, 1);
    const uint8_t *from =
        importer_read(importer, given, rows->first / 8, bitmap_size(shift + rows->count));
    uint8_t *to = from ? importer_begin(importer, size) : NULL;
    if (!to)
        return NULL;
    bitmap_append(to, 0, from, shift, rows->count);
    return importer_finish(importer, to, size);
}

static bool import_validity(importer_t *importer, const arrow_rows_t *rows, uint8_t **validity)
{
    const struct ArrowArray *array = rows->array;
    *validity = NULL;
    if (array->null_count > 0 && !array->buffers[0])
        return FAIL(importer->fault, GDRT_ERR_INVALID, "it has %lld nulls, but no validity bitmap",
                    (long long)array->null_count);
    return !array->null_count || !array->buffers[0] ||
           (*validity = import_bitmap(importer, rows, 0));
}

bool arrow_read_validity(importer_t *importer, const arrow_rows_t *rows, const uint8_t **validity)
{
    importer_t reader = {importer->store, importer->from_device, .kept = &importer->passing,
                         .fault = importer->fault, .uses_heap = importer->uses_heap};
    const bool ok = import_validity(&reader, rows, (uint8_t **)validity);
    blocks_release(&reader.passing);
    return ok;
}

static bool import_nulls(importer_t *importer, uint64_t rows, array_t *column)
{
    const uint64_t size = bitmap_size(rows);
    void *zeros = importer_begin(importer, size);
    column->values = column->validity =
        zeros ? importer_finish(importer, memset(zeros, 0, size), size) : NULL;
    return column->values;
}

static inline int64_t offset_at(const uint8_t *offsets, size_t width, uint64_t row)
{
    return width == 8 ? (int64_t)load_unaligned(offsets + row * 8, 8)
                      : (int32_t)load_unaligned(offsets + row * 4, 4);
}

static bool check_offsets(const uint8_t *offsets, size_t width, uint64_t rows, fault_t *fault)
{
    int64_t previous = 0;
    for (uint64_t row = 0; row <= rows; row++) {
        const int64_t offset = offset_at(offsets, width, row);
        if (offset < previous)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "its offsets must rise from 0 or more, but %lld follows %lld",
                        (long long)offset, (long long)previous);
        previous = offset;
    }
    return true;
}

static uint64_t *rebase_offsets(importer_t *importer, const uint8_t *offsets, size_t width,
                                uint64_t rows)
{
    const uint64_t size = (rows + 1) * sizeof(uint64_t);
    const int64_t base = offset_at(offsets, width, 0);
    uint64_t *rebased = importer_begin(importer, size);
    for (uint64_t row = 0; rebased && row <= rows; row++)
        rebased[row] = (uint64_t)(offset_at(offsets, width, row) - base);
    return rebased ? importer_finish(importer, rebased, size) : NULL;
}

static bool import_strings(importer_t *importer, const arrow_rows_t *rows, size_t width,
                           array_t *column)
{
    const void *const *buffers = rows->array->buffers;
    const uint64_t start = rows->first * width, size = (rows->count + 1) * width;
    const uint8_t *offsets = importer_read(importer, buffers[1], start, size);
    if (!offsets || !check_offsets(offsets, width, rows->count, importer->fault))
        return false;
    const uint64_t base = (uint64_t)offset_at(offsets, width, 0);
    column->n_bytes = (uint64_t)offset_at(offsets, width, rows->count) - base;
    column->values = width == 8 && !base ? importer_keep(importer, buffers[1], start, size, 8)
                                         : rebase_offsets(importer, offsets, width, rows->count);
    return column->values &&
           (column->bytes = importer_keep(importer, buffers[2], base, column->n_bytes, 1));
}

bool arrow_pack_runs(importer_t *importer, uint64_t rows, run_at_fn *run_at, const void *source,
                     array_t *column)
{
    const uint64_t size = (rows + 1) * sizeof(uint64_t);
    uint64_t *offsets = importer_begin(importer, size);
    if (!offsets)
        return false;
    offsets[0] = 0;
    for (uint64_t row = 0; row < rows; row++)
        offsets[row + 1] = offsets[row] + run_at(source, row).size;
    column->n_bytes = offsets[rows];
    uint8_t *bytes = importer_begin(importer, column->n_bytes);
    for (uint64_t row = 0; bytes && row < rows; row++) {
        const byte_run_t run = run_at(source, row);
        copy_bytes(bytes + offsets[row], run.start, run.size);
    }
    return bytes && (column->bytes = importer_finish(importer, bytes, column->n_bytes)) &&
           (column->values = importer_finish(importer, offsets, size));
}

static bool import_values(importer_t *importer, const arrow_rows_t *rows, value_type_t type,
                          array_t *column)
{
    const char layout = rows->schema->format[0];
    if (layout == 'v')
        return arrow_import_views(importer, rows, column);
    if (type.kind == VALUE_BYTES)
        return import_strings(importer, rows, layout == 'u' || layout == 'z' ? 4 : 8, column);
    column->values = type.kind == VALUE_BIT
                         ? import_bitmap(importer, rows, 1)
                         : importer_keep(importer, rows->array->buffers[1],
                                         rows->first * type.width, rows->count * type.width,
                                         type.kind == VALUE_OPAQUE ? 1 : min_u64(type.width, 8));
    return column->values;
}

static bool check_extent(const struct ArrowArray *array, uint64_t end, fault_t *fault)
{
    if (!array || !array->release)
        return FAIL(fault, GDRT_ERR_INVALID, "its array is NULL, or has been released");
    if (array->offset < 0 || array->offset > LONGEST_ARRAY || array->length < 0 ||
        array->length > LONGEST_ARRAY)
        return FAIL(fault, GDRT_ERR_INVALID, "its array cannot have length %lld at offset %lld",
                    (long long)array->length, (long long)array->offset);
    return (uint64_t)array->length >= end ||
           FAIL(fault, GDRT_ERR_INVALID, "it has %lld rows, but its batch needs %llu",
                (long long)array->length, (unsigned long long)end);
}

static bool check_buffers(const arrow_rows_t *rows, value_type_t type, fault_t *fault)
{
    const struct ArrowArray *array = rows->array;
    const int64_t needed = type.kind == VALUE_BYTES ? 3 : 2;
    const bool may_have_more = rows->schema->format[0] == 'v';
    if (!array->buffers || array->n_buffers < needed ||
        (array->n_buffers > needed && !may_have_more) ||
        !array->dictionary != !rows->schema->dictionary)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "its array, with %lld buffers and %s dictionary, is not of its schema's format "
                    "\"%s\"",
                    (long long)array->n_buffers, array->dictionary ? "a" : "no",
                    rows->schema->format);
    return true;
}

bool arrow_column_import(importer_t *importer, const struct ArrowSchema *schema,
                         const struct ArrowArray *array, uint64_t first, uint64_t count,
                         array_t *column)
{
    *column = (array_t){0};
    if (!check_extent(array, first + count, importer->fault))
        return false;
    if (!count)
        return true;
    if (strcmp(schema->format, "n") == 0)
        return import_nulls(importer, count, column);
    const arrow_rows_t rows = {schema, array, (uint64_t)array->offset + first, count};
    format_t format;
    format_parse(schema->format, &format);
    if (!check_buffers(&rows, format.value, importer->fault))
        return false;
    if (schema->dictionary)
        return arrow_import_dictionary(importer, &rows, column);
    return import_validity(importer, &rows, &column->validity) &&
           import_values(importer, &rows, format.value, column);
}
