#include "device/host/rows.h"

#include "device/host/short_runs.h"

enum { PREFETCH_BYTES = 4096 };

source_t source_of(const relation_t *relation)
{
    source_t source = {.relation = *relation, .bucket_bits = KERNEL_MAX_BUCKET_BITS};
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        const slab_t *slab = &relation->slabs[i];
        if (slab->rows > 0 && slab->bucket_bits < source.bucket_bits)
            source.bucket_bits = slab->bucket_bits;
        while (slab->rows > UINT64_C(1) << source.reference_shift)
            source.reference_shift++;
    }
    const uint64_t n_references = (uint64_t)relation->n_slabs << source.reference_shift;
    source.reference_width = n_references > UINT32_MAX ? 8 : 4;
    for (uint32_t i = 0; i < relation->n_keys; i++)
        source.has_null_keys |= relation_has_validity(relation, relation->keys[i]);
    if (relation->n_keys == 1) {
        const value_type_t type = relation->types[relation->keys[0]];
        source.words_are_keys = type_is_word(type);
        source.key_is_plain = source.words_are_keys && !source.has_null_keys &&
                              (type.kind == VALUE_SIGNED || type.kind == VALUE_UNSIGNED);
    }
    return source;
}

source_t source_without_buckets(const relation_t *relation)
{
    source_t source = source_of(relation);
    source.bucket_bits = 0;
    return source;
}

void source_count_rows(const source_t *source, uint64_t *first_rows)
{
    first_rows[0] = 0;
    for (uint32_t i = 0; i < source->relation.n_slabs; i++)
        first_rows[i + 1] = first_rows[i] + source->relation.slabs[i].rows;
}

unsigned source_width(const source_t *source, uint32_t column)
{
    if (column == REFERENCE_COLUMN)
        return source->is_index ? source->relation.types[1].width : source->reference_width;
    if (column == WORD_COLUMN) {
        if (!source->words_are_keys || source->has_null_keys)
            return sizeof(uint64_t);
        column = source->relation.keys[0];
    }
    return (unsigned)max_u64(source->relation.types[column].width, 1);
}

/* A slab with finer buckets than the source has several in a row for each of the source's. */
static uint64_t bucket_start(const source_t *source, const slab_t *slab, uint32_t bucket)
{
    if (source->bucket_bits == 0 || slab->rows == 0)
        return bucket ? slab->rows : 0;
    return slab->bucket_starts[bucket << (slab->bucket_bits - source->bucket_bits)];
}

row_range_t source_bucket(const source_t *source, uint32_t bucket)
{
    row_range_t range = {.source = source, .bucket = bucket};
    for (uint32_t i = 0; i < source->relation.n_slabs; i++) {
        const slab_t *slab = &source->relation.slabs[i];
        range.rows += bucket_start(source, slab, bucket + 1) - bucket_start(source, slab, bucket);
    }
    return range;
}

row_range_t range_take(row_range_t *range, uint64_t most)
{
    row_range_t front = *range;
    front.rows = min_u64(most, range->rows);
    range->skip += front.rows;
    range->rows -= front.rows;
    return front;
}

bool range_take_batch(row_range_t *range, size_t most, batch_t *batch)
{
    const source_t *source = range->source;
    while (range->rows > 0) {
        const slab_t *slab = &source->relation.slabs[range->slab];
        const uint64_t start = bucket_start(source, slab, range->bucket);
        const uint64_t rows = bucket_start(source, slab, range->bucket + 1) - start;
        if (range->skip < rows) {
            const row_range_t front = range_take(range, min_u64(most, rows - range->skip));
            *batch = (batch_t){source, front.slab, start + front.skip, front.rows};
            return true;
        }
        range->skip -= rows;
        range->slab++;
    }
    return false;
}

static const uint64_t *number_rows(const batch_t *batch, uint64_t *buffer)
{
    const uint64_t first = batch_first_reference(batch);
    const size_t rows = batch->rows;
    for (size_t i = 0; i < rows; i++)
        buffer[i] = first + i;
    return buffer;
}

static const uint64_t *read_bits(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    const unsigned width = batch->source->relation.types[column].width;
    const char *values = batch_array(batch, column)->values;
    const size_t rows = batch->rows;
    if (width == 0) {
        for (size_t i = 0; i < rows; i++)
            buffer[i] = bit_at(values, batch->first + i);
        return buffer;
    }
    values += batch->first * width;
    column_prefetch(values, rows * width, PREFETCH_BYTES);
    if (width == 8)
        return (const uint64_t *)values;
    FOR_WIDTH(width, column_widen, buffer, values, rows);
    return buffer;
}

static const uint64_t *hash_runs(const batch_t *batch, uint32_t column, uint64_t *restrict words)
{
    const value_type_t type = batch->source->relation.types[column];
    const array_t array = *batch_array(batch, column);
    const uint64_t first = batch->first;
    const size_t rows = batch->rows;
    if (type.kind == VALUE_BYTES)
        column_prefetch((const uint64_t *)array.values + first, rows * sizeof(uint64_t),
                        PREFETCH_BYTES);
    for (size_t i = 0; i < rows; i++) {
        const byte_run_t run = value_run(type, &array, first + i);
        column_prefetch(run.start, 1, PREFETCH_BYTES);
        words[i] = run_hash(run);
    }
    return words;
}

/* A bit for each null among up to 64 rows, from a batch's row `first`. */
static uint64_t batch_nulls(const batch_t *batch, const uint8_t *validity, size_t first)
{
    const size_t count = min_u64(batch->rows - first, 64);
    return ~bitmap_read(validity, batch->first + first, count) & UINT64_MAX >> (64 - count);
}

/* The value_word of each row. */
static const uint64_t *read_key(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    const value_type_t type = batch->source->relation.types[column];
    const uint8_t *validity = batch_array(batch, column)->validity;
    const size_t rows = batch->rows;
    const uint64_t *words =
        type_is_word(type) ? read_bits(batch, column, buffer) : hash_runs(batch, column, buffer);
    if (type.kind == VALUE_FLOAT) {
        for (size_t i = 0; i < rows; i++)
            buffer[i] = float_canonical(words[i], type.width);
        words = buffer;
    }
    if (!validity)
        return words;
    if (words != buffer)
        memcpy(buffer, words, rows * sizeof *buffer);
    for (size_t done = 0; done < rows; done += 64)
        for (uint64_t nulls = batch_nulls(batch, validity, done); nulls; nulls &= nulls - 1)
            buffer[done + (size_t)__builtin_ctzll(nulls)] = NULL_WORD;
    return buffer;
}

/* Not inlined, so that reading a plain column sets up no large frame. */
__attribute__((noinline)) static const uint64_t *read_words(const batch_t *batch, uint64_t *buffer)
{
    const relation_t *relation = &batch->source->relation;
    if (relation->n_keys == 0)
        return memset(buffer, 0, batch->rows * sizeof *buffer);
    const uint64_t *words = read_key(batch, relation->keys[0], buffer);
    for (uint32_t key = 1; key < relation->n_keys; key++, words = buffer)
        for (size_t done = 0; done < batch->rows; done += BATCH_ROWS) {
            const batch_t part = {batch->source, batch->slab, batch->first + done,
                                  min_u64(batch->rows - done, BATCH_ROWS)};
            uint64_t next_buffer[BATCH_ROWS];
            const uint64_t *next = read_key(&part, relation->keys[key], next_buffer);
            for (size_t i = 0; i < part.rows; i++)
                buffer[done + i] = word_fold(words[done + i], next[i]);
        }
    return words;
}

const uint64_t *batch_read(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    if (column == WORD_COLUMN) {
        if (!batch->source->key_is_plain)
            return read_words(batch, buffer);
        column = batch->source->relation.keys[0];
    } else if (column == REFERENCE_COLUMN) {
        if (!batch->source->is_index)
            return number_rows(batch, buffer);
        column = 1;
    }
    return read_bits(batch, column, buffer);
}

void batch_copy(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    const uint64_t *values = batch_read(batch, column, buffer);
    if (values != buffer)
        memcpy(buffer, values, batch->rows * sizeof *buffer);
}

bool batch_find_null_keys(const batch_t *batch, bool *flags)
{
    const relation_t *relation = &batch->source->relation;
    bool found = false;
    for (uint32_t key = 0; batch->source->has_null_keys && key < relation->n_keys; key++) {
        const uint8_t *validity = batch_array(batch, relation->keys[key])->validity;
        for (size_t done = 0; validity && done < batch->rows; done += 64)
            for (uint64_t nulls = batch_nulls(batch, validity, done); nulls; nulls &= nulls - 1) {
                if (!found)
                    memset(flags, 0, batch->rows * sizeof *flags);
                flags[done + (size_t)__builtin_ctzll(nulls)] = found = true;
            }
    }
    return found;
}
