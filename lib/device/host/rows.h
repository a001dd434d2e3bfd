/* Reading a bucket of a relation in batches, across its slabs. */
#ifndef GDRT_DEVICE_HOST_ROWS_H
#define GDRT_DEVICE_HOST_ROWS_H

#include "device/host/column.h"
#include "device/kernels.h"

/* Short, so that reading ahead overlaps the work on a batch. */
enum { BATCH_ROWS = 128 };

/* A row's reference is its slab's index, shifted left, plus its place in that slab. References can
 * be read like a column, under this number. */
#define REFERENCE_COLUMN UINT32_MAX

typedef struct source {
    relation_t relation;
    uint32_t bucket_bits; /* no slab that has rows has fewer */
    unsigned reference_shift;
    uint8_t reference_width; /* bytes that hold any reference: 4 or 8 */
    bool is_index;           /* column 1 holds the references, which are to another relation */
} source_t;

/* Some consecutive rows of one bucket, counting through the slabs in order. */
typedef struct row_range {
    const source_t *source;
    uint32_t bucket;
    uint32_t slab; /* where `skip` counts from */
    uint64_t skip;
    uint64_t rows;
} row_range_t;

/* Consecutive rows of one slab. */
typedef struct batch {
    const source_t *source;
    uint32_t slab;
    uint64_t first;
    size_t rows;
} batch_t;

/* With as many bucket bits as all the slabs share. */
source_t source_of(const relation_t *relation);
uint64_t relation_rows(const relation_t *relation);
row_range_t source_bucket(const source_t *source, uint32_t bucket);

static inline unsigned source_width(const source_t *source, uint32_t column)
{
    return column == REFERENCE_COLUMN ? source->reference_width : source->relation.widths[column];
}

/* Each removes up to `most` rows from the front of a range, and gives them. */
row_range_t range_take(row_range_t *range, uint64_t most);
bool range_take_batch(row_range_t *range, size_t most, batch_t *batch);

/* Not for an index. The references of the batch's other rows follow this one. */
static inline uint64_t batch_first_reference(const batch_t *batch)
{
    return ((uint64_t)batch->slab << batch->source->reference_shift) + batch->first;
}

/* A column of a batch as 64-bit values: in place if they are that already, or else in `buffer`. */
const uint64_t *batch_read(const batch_t *batch, uint32_t column, uint64_t *buffer);
/* The same, always in `buffer`. */
void batch_copy(const batch_t *batch, uint32_t column, uint64_t *buffer);

#endif
