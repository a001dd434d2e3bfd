#include "device/host/rows.h"

#include <string.h>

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
    return source;
}

uint64_t relation_rows(const relation_t *relation)
{
    uint64_t rows = 0;
    for (uint32_t i = 0; i < relation->n_slabs; i++)
        rows += relation->slabs[i].rows;
    return rows;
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

const uint64_t *batch_read(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    if (column == REFERENCE_COLUMN) {
        if (!batch->source->is_index)
            return number_rows(batch, buffer);
        column = 1;
    }
    const relation_t *relation = &batch->source->relation;
    const unsigned width = relation->widths[column];
    const void *values =
        (char *)relation->slabs[batch->slab].columns[column] + batch->first * width;
    column_prefetch(values, batch->rows * width, PREFETCH_BYTES);
    if (width == 8)
        return values;
    FOR_WIDTH(width, column_widen, buffer, values, batch->rows);
    return buffer;
}

void batch_copy(const batch_t *batch, uint32_t column, uint64_t *buffer)
{
    const uint64_t *values = batch_read(batch, column, buffer);
    if (values != buffer)
        memcpy(buffer, values, batch->rows * sizeof *buffer);
}
