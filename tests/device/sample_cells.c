/* Reading and writing samples, a value at a time. */
#include "check.h"
#include "sample.h"

enum { MIN_CAPACITY = 64 };

uint64_t sample_rows(const sample_t *sample)
{
    const relation_t relation = sample_relation(sample);
    return relation_rows(&relation);
}

relation_t sample_relation(const sample_t *sample)
{
    return (relation_t){sample->slabs, sample->n_slabs, sample->n_columns,
                        sample->types, sample->n_keys,  sample->keys};
}

cell_t sample_cell(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row)
{
    static const uint8_t bits[] = {0, 1};
    const value_type_t type = sample->types[column];
    const array_t *array = &slab->columns[column];
    const bool is_null = value_is_null(array, row);
    if (type.kind == VALUE_BIT)
        return (cell_t){&bits[bit_at(array->values, row)], 1, is_null};
    const byte_run_t run = value_run(type, array, row);
    return (cell_t){run.start, run.size, is_null};
}

uint64_t sample_value(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row)
{
    const cell_t cell = sample_cell(sample, slab, column, row);
    return load_unaligned(cell.bytes, cell.size < 8 ? cell.size : 8);
}

slab_t sample_new_slab(const sample_t *sample, uint64_t rows)
{
    slab_t slab = {.rows = rows, .columns = must_calloc(sample->n_columns, sizeof(array_t))};
    for (uint32_t column = 0; column < sample->n_columns; column++) {
        const value_type_t type = sample->types[column];
        const uint64_t size = values_size(type, rows);
        slab.columns[column].values = must_calloc(size, 1);
        if (type.kind == VALUE_BIT) /* so that the bits past the last row are garbage */
            memset(slab.columns[column].values, 0xa5, size);
        if (type.kind == VALUE_BYTES)
            slab.columns[column].bytes = must_calloc(MIN_CAPACITY, 1);
    }
    return slab;
}

static void write_bit(uint8_t *bitmap, uint64_t row, bool value)
{
    bitmap[row / 8] = (uint8_t)((bitmap[row / 8] & ~(1U << row % 8)) | (unsigned)value << row % 8);
}

static uint64_t capacity_for(uint64_t size)
{
    return size <= MIN_CAPACITY ? MIN_CAPACITY : UINT64_C(2) << (63 - __builtin_clzll(size));
}

static void append_string(array_t *array, uint64_t row, cell_t cell)
{
    const uint64_t end = array->n_bytes + cell.size;
    if (capacity_for(end) != capacity_for(array->n_bytes))
        array->bytes = realloc(array->bytes, capacity_for(end));
    if (!array->bytes)
        abort();
    if (cell.size > 0)
        memcpy(array->bytes + array->n_bytes, cell.bytes, cell.size);
    ((uint64_t *)array->values)[row + 1] = array->n_bytes = end;
}

void sample_append(const sample_t *sample, slab_t *slab, uint32_t column, uint64_t row, cell_t cell)
{
    const value_type_t type = sample->types[column];
    array_t *array = &slab->columns[column];
    if (cell.is_null && !array->validity) {
        const uint64_t size = bitmap_size(slab->rows);
        array->validity = memset(must_calloc(size, 1), 0xff, size);
    }
    if (cell.is_null)
        write_bit(array->validity, row, false);
    if (type.kind == VALUE_BYTES)
        append_string(array, row, cell);
    else if (type.kind == VALUE_BIT)
        write_bit(array->values, row, cell.size > 0 && cell.bytes[0]);
    else if (cell.size > 0)
        memcpy((char *)array->values + row * type.width, cell.bytes, type.width);
}

void sample_free_slab(const sample_t *sample, slab_t *slab)
{
    for (uint32_t column = 0; slab->columns && column < sample->n_columns; column++) {
        free(slab->columns[column].values);
        free(slab->columns[column].validity);
        free(slab->columns[column].bytes);
    }
    free(slab->columns);
    free(slab->bucket_starts);
}

void sample_free(sample_t *sample)
{
    for (uint32_t i = 0; i < sample->n_slabs; i++)
        sample_free_slab(sample, &sample->slabs[i]);
    free(sample->slabs);
}

/* The last slab that starts at or before a row. */
static uint32_t find_slab(const uint64_t *starts, uint32_t n_slabs, uint64_t row)
{
    uint32_t low = 0;
    for (uint32_t high = n_slabs; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

sample_t sample_take(const sample_t *sample, const uint64_t *rows, uint64_t n_rows)
{
    uint64_t *starts = must_calloc(sample->n_slabs + 1, sizeof *starts);
    for (uint32_t i = 0; i < sample->n_slabs; i++)
        starts[i + 1] = starts[i] + sample->slabs[i].rows;
    sample_t taken = *sample;
    taken.n_slabs = 1;
    taken.slabs = must_calloc(1, sizeof *taken.slabs);
    *taken.slabs = sample_new_slab(sample, rows ? n_rows : starts[sample->n_slabs]);
    for (uint64_t i = 0; i < taken.slabs->rows; i++) {
        const uint64_t row = rows ? rows[i] : i;
        const uint32_t slab = find_slab(starts, sample->n_slabs, row);
        for (uint32_t column = 0; column < sample->n_columns; column++)
            sample_append(&taken, taken.slabs, column, i,
                          sample_cell(sample, &sample->slabs[slab], column, row - starts[slab]));
    }
    free(starts);
    return taken;
}
