/* Nearly every value comes from main memory, so many must be on their way at once. */
#include "device/host/gather.h"

#include "device/host/short_runs.h"

enum { PREFETCH_ROWS = 256, PREFETCH_STRINGS = 64, MAX_ORIGINS = 1024 };

/* Picks, in a form that stays in registers. */
typedef struct finder {
    const slab_t *slabs;
    const void *references;
    size_t column;
    unsigned shift;
    unsigned reference_width;
} finder_t;

typedef struct found {
    const array_t *array;
    uint64_t row;
} found_t;

static inline finder_t finder_of(picks_t picks)
{
    return (finder_t){picks.source->relation.slabs, picks.references, picks.column,
                      picks.source->reference_shift, picks.source->reference_width};
}

SPECIALISED found_t find(finder_t from, size_t pick)
{
    const uint64_t reference = from.reference_width == 4 ? column_load(4, from.references, pick)
                                                         : column_load(8, from.references, pick);
    return (found_t){&from.slabs[reference >> from.shift].columns[from.column],
                     reference & ((UINT64_C(1) << from.shift) - 1)};
}

/* `origins` may be NULL. Otherwise references are narrow, and it has for each slab the address that
 * reference 0 would have there. */
SPECIALISED const void *find_block(size_t width, finder_t from, const uintptr_t *origins,
                                   size_t pick)
{
    if (origins) {
        const uint64_t reference = column_load(4, from.references, pick);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return (const void *)(origins[reference >> from.shift] + reference * width);
    }
    const found_t found = find(from, pick);
    return (const char *)found.array->values + found.row * width;
}

SPECIALISED void copy_blocks(size_t width, uint8_t *restrict to, finder_t from,
                             const uintptr_t *origins, size_t count)
{
    const void *ahead[PREFETCH_ROWS];
    const size_t lead = min_u64(count, PREFETCH_ROWS);
    for (size_t i = 0; i < lead; i++) {
        ahead[i] = find_block(width, from, origins, i);
        __builtin_prefetch(ahead[i], 0, 2);
    }
    for (size_t i = 0; i < count - lead; i++) {
        const void **value = &ahead[i % PREFETCH_ROWS];
        memcpy(to + i * width, *value, width);
        *value = find_block(width, from, origins, i + PREFETCH_ROWS);
        __builtin_prefetch(*value, 0, 2);
        __builtin_prefetch(to + (i + PREFETCH_ROWS) * width, 1);
    }
    for (size_t i = count - lead; i < count; i++)
        memcpy(to + i * width, ahead[i % PREFETCH_ROWS], width);
}

static void gather_numbers(picks_t picks, size_t width, uint8_t *to)
{
    const finder_t from = finder_of(picks);
    const uint32_t n_slabs = picks.source->relation.n_slabs;
    if (from.reference_width != 4 || n_slabs > min_u64(MAX_ORIGINS, picks.count)) {
        FOR_WIDTH(width, copy_blocks, to, from, NULL, picks.count);
        return;
    }
    uintptr_t origins[MAX_ORIGINS];
    for (uint64_t i = 0; i < n_slabs; i++)
        if (from.slabs[i].rows > 0)
            origins[i] =
                (uintptr_t)from.slabs[i].columns[from.column].values - (i << from.shift) * width;
    FOR_WIDTH(width, copy_blocks, to, from, origins, picks.count);
}

static void gather_blocks(picks_t picks, size_t width, uint8_t *to)
{
    if (!picks.references)
        memset(to, 0, picks.count * width);
    else if (width == 8 || width == 4 || width <= 2)
        gather_numbers(picks, width, to);
    else if (width == 16)
        copy_blocks(16, to, finder_of(picks), NULL, picks.count);
    else
        copy_blocks(width, to, finder_of(picks), NULL, picks.count);
}

static inline const uint64_t *find_offsets(finder_t from, size_t pick)
{
    const found_t found = find(from, pick);
    return (const uint64_t *)found.array->values + found.row;
}

uint64_t gather_measure(picks_t picks)
{
    if (!picks.references || picks.source->relation.types[picks.column].kind != VALUE_BYTES)
        return 0;
    const finder_t from = finder_of(picks);
    const uint64_t *ahead[PREFETCH_ROWS];
    uint64_t size = 0;
    for (size_t i = 0; i < picks.count + PREFETCH_ROWS; i++) {
        const uint64_t **offsets = &ahead[i % PREFETCH_ROWS];
        if (i >= PREFETCH_ROWS)
            size += (*offsets)[1] - (*offsets)[0];
        if (i < picks.count) {
            *offsets = find_offsets(from, i);
            __builtin_prefetch(*offsets, 0, 2);
        }
    }
    return size;
}

/* A string's offsets are asked for first, then its bytes, and only then is it copied. */
static uint64_t copy_strings(picks_t picks, uint64_t *restrict ends, uint8_t *restrict bytes,
                             uint64_t end)
{
    const finder_t from = finder_of(picks);
    byte_run_t ahead[PREFETCH_STRINGS];
    for (size_t i = 0; i < picks.count + PREFETCH_STRINGS; i++) {
        byte_run_t *run = &ahead[i % PREFETCH_STRINGS];
        if (i >= PREFETCH_STRINGS) {
            const uint64_t size = run->size;
            column_prefetch(bytes + end, 1, 16 * CACHE_LINE);
            run_copy(bytes + end, *run);
            ends[i - PREFETCH_STRINGS] = end += size;
        }
        if (i + PREFETCH_STRINGS < picks.count)
            __builtin_prefetch(find_offsets(from, i + PREFETCH_STRINGS));
        if (i < picks.count) {
            const found_t found = find(from, i);
            *run = value_run((value_type_t){VALUE_BYTES, 0}, found.array, found.row);
            __builtin_prefetch(run->start, 0, 2);
            __builtin_prefetch(run->start + run->size, 0, 2);
        }
    }
    return end;
}

/* Where the next strings' ends go. Whoever writes the first row also writes its start. */
static uint64_t *begin_strings(const gather_place_t *place)
{
    uint64_t *offsets = place->array->values;
    if (place->row == 0)
        offsets[0] = 0;
    return offsets + place->row + 1;
}

static void gather_strings(picks_t picks, gather_place_t *place)
{
    uint64_t *ends = begin_strings(place);
    if (picks.references)
        place->byte = copy_strings(picks, ends, place->array->bytes, place->byte);
    else
        for (size_t i = 0; i < picks.count; i++)
            ends[i] = place->byte;
}

/* How many of the bits that are left go in the output's next word. */
static size_t bits_in_word(uint64_t row, size_t left)
{
    return min_u64(left, 64 - row % 64);
}

static void fill_bits(void *to, uint64_t row, size_t count, bool value)
{
    for (size_t done = 0, step; done < count; done += step) {
        step = bits_in_word(row + done, count - done);
        bitmap_write(to, row + done, step, value ? UINT64_MAX : 0);
    }
}

static void gather_bits(picks_t picks, bool of_validity, void *to, uint64_t row)
{
    if (!picks.references ||
        (of_validity && !relation_has_validity(&picks.source->relation, picks.column))) {
        fill_bits(to, row, picks.count, picks.references != NULL);
        return;
    }
    const finder_t from = finder_of(picks);
    for (size_t done = 0, step; done < picks.count; done += step) {
        step = bits_in_word(row + done, picks.count - done);
        uint64_t bits = 0;
        for (size_t i = 0; i < step; i++) {
            const found_t found = find(from, done + i);
            const void *bitmap = of_validity ? found.array->validity : found.array->values;
            bits |= (uint64_t)(!bitmap || bit_at(bitmap, found.row)) << i;
        }
        bitmap_write(to, row + done, step, bits);
    }
}

void gather_column(picks_t picks, gather_place_t *place)
{
    if (picks.count == 0)
        return;
    const value_type_t type = picks.source->relation.types[picks.column];
    const array_t *to = place->array;
    if (to->validity)
        gather_bits(picks, true, to->validity, place->row);
    if (type.kind == VALUE_BYTES)
        gather_strings(picks, place);
    else if (type.kind == VALUE_BIT)
        gather_bits(picks, false, to->values, place->row);
    else
        gather_blocks(picks, type.width, (uint8_t *)to->values + place->row * type.width);
    place->row += picks.count;
}

static void copy_bits(void *to, uint64_t row, const uint8_t *from, const batch_t *batch)
{
    for (size_t done = 0, step; done < batch->rows; done += step) {
        step = bits_in_word(row + done, batch->rows - done);
        bitmap_write(to, row + done, step,
                     from ? bitmap_read(from, batch->first + done, step) : UINT64_MAX);
    }
}

static void copy_adjacent_strings(const array_t *from, const batch_t *batch, gather_place_t *place)
{
    const uint64_t *offsets = (const uint64_t *)from->values + batch->first;
    const size_t rows = batch->rows;
    const uint64_t size = offsets[rows] - offsets[0], shift = place->byte - offsets[0];
    uint64_t *ends = begin_strings(place);
    for (size_t i = 0; i < rows; i++)
        ends[i] = offsets[i + 1] + shift;
    if (size > 0)
        memcpy(place->array->bytes + place->byte, from->bytes + offsets[0], size);
    place->byte += size;
}

void gather_batch(const batch_t *batch, uint32_t column, gather_place_t *place)
{
    if (batch->rows == 0)
        return;
    const value_type_t type = batch->source->relation.types[column];
    const array_t *from = batch_array(batch, column), *to = place->array;
    if (to->validity)
        copy_bits(to->validity, place->row, from->validity, batch);
    if (type.kind == VALUE_BYTES)
        copy_adjacent_strings(from, batch, place);
    else if (type.kind == VALUE_BIT)
        copy_bits(to->values, place->row, from->values, batch);
    else
        memcpy((char *)to->values + place->row * type.width,
               (const char *)from->values + batch->first * type.width, batch->rows * type.width);
    place->row += batch->rows;
}
