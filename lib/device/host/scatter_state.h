/* What the steps of a scatter share. Each member takes one share of the input, and writes its own
 * stretch of every bucket. */
#ifndef GDRT_DEVICE_HOST_SCATTER_STATE_H
#define GDRT_DEVICE_HOST_SCATTER_STATE_H

#include "device/host/scatter.h"

typedef struct scatter {
    scatter_spec_t spec;
    const simd_t *simd;
    uint32_t n_buckets; /* in all outputs; rows that are dropped go to one more */
    uint32_t n_columns; /* of the outputs */
    uint32_t n_tallies; /* one of rows, and one of bytes for each column of strings */
    unsigned n_shares;
    bool buffered;
    slab_t **outputs;
    array_shape_t *shapes;
    uint32_t *buckets; /* of each row; NULL if they are quicker to work out again */
    char *share_memory;
    size_t share_size;
} scatter_t;

/* One pass through a share. */
typedef struct share {
    const scatter_t *scatter;
    row_range_t input;
    uint64_t next_row; /* in the whole input */
    /* For each tally and bucket, where the share starts in the output; at first, what it has. */
    uint64_t *tallies;
    void *workspace;

    batch_t batch;
    const uint32_t *buckets;
    const uint64_t *words; /* NULL unless the buckets were worked out again */
    uint32_t bucket_buffer[BATCH_ROWS];
    uint64_t word_buffer[BATCH_ROWS];
} share_t;

void share_begin(share_t *share, const scatter_t *scatter, size_t index);
bool share_next_batch(share_t *share);

static inline uint64_t *share_tally(const share_t *share, uint32_t tally)
{
    return share->tallies + (size_t)tally * (share->scatter->n_buckets + 1);
}

/* NULL if the bucket's rows are dropped, or its output has none. */
static inline const array_t *scatter_output(const scatter_t *scatter, uint32_t bucket,
                                            uint32_t column)
{
    const slab_t *output = scatter->outputs[bucket >> scatter->spec.bucket_bits];
    return output ? &output->columns[column] : NULL;
}

static inline uint32_t scatter_input_column(const scatter_t *scatter, uint32_t output_column)
{
    if (!scatter->spec.make_index)
        return output_column;
    return output_column == 0 ? WORD_COLUMN : REFERENCE_COLUMN;
}

/* The workspace that a bucket needs, in a pass through buffers and in any other. */
enum {
    SCATTER_BUFFER_SIZE = 2 * SIMD_STREAM_ROWS * sizeof(uint64_t) + 32,
    SCATTER_CURSOR_SIZE = 24
};

/* The passes. Each moves output columns of a share that has just begun. */
void scatter_buffered_numbers(share_t *share, const uint32_t *columns, unsigned one_or_two);
void scatter_numbers(share_t *share, uint32_t column);
void scatter_blocks(share_t *share, uint32_t column); /* of any fixed width */
void scatter_strings(share_t *share, uint32_t column, uint32_t tally);
void scatter_bitmap(share_t *share, uint32_t column, bool is_validity);

#endif
