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
/* So can each row's row_word. */
#define WORD_COLUMN (UINT32_MAX - 1)

typedef struct source {
    relation_t relation;
    uint32_t bucket_bits; /* no slab that has rows has fewer */
    unsigned reference_shift;
    uint8_t reference_width; /* bytes that hold any reference: 4 or 8 */
    bool is_index;           /* its columns are the words and references of another's rows */
    bool has_null_keys;      /* some key has a validity bitmap */
    bool words_are_keys;     /* keys that are not null are equal whenever their words are */
    bool key_is_plain;       /* it is one integer with no nulls, whose bits are thus its word */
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
/* With none, so that bucket 0 is all the rows, in order. */
source_t source_without_buckets(const relation_t *relation);
row_range_t source_bucket(const source_t *source, uint32_t bucket);

/* Writes n_slabs + 1 numbers: the rows before each slab, and then all. */
void source_count_rows(const source_t *source, uint64_t *first_rows);

/* Bytes that hold any value that batch_read gives for a column. */
unsigned source_width(const source_t *source, uint32_t column);

static inline const array_t *source_array(const source_t *source, uint32_t column,
                                          uint64_t reference)
{
    return &source->relation.slabs[reference >> source->reference_shift].columns[column];
}

/* The row within that array. */
static inline uint64_t source_row(const source_t *source, uint64_t reference)
{
    return reference & ((UINT64_C(1) << source->reference_shift) - 1);
}

/* Each removes up to `most` rows from the front of a range, and gives them. */
row_range_t range_take(row_range_t *range, uint64_t most);
bool range_take_batch(row_range_t *range, size_t most, batch_t *batch);

/* Not for an index. The references of the batch's other rows follow this one. */
static inline uint64_t batch_first_reference(const batch_t *batch)
{
    return ((uint64_t)batch->slab << batch->source->reference_shift) + batch->first;
}

static inline const array_t *batch_array(const batch_t *batch, uint32_t column)
{
    return &batch->source->relation.slabs[batch->slab].columns[column];
}

/* The value_bits of a column whose type is a word, null or not: in place if they are 64 bits wide
 * already, or else in `buffer`. */
const uint64_t *batch_read(const batch_t *batch, uint32_t column, uint64_t *buffer);
/* The same, always in `buffer`. */
void batch_copy(const batch_t *batch, uint32_t column, uint64_t *buffer);

/* Sets a flag for each row that has a null in some key. Gives false, and may then leave the flags
 * unset, if there is none. */
bool batch_find_null_keys(const batch_t *batch, bool *flags);

#endif
