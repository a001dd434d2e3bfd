/* Moves rows of any type into buckets: one pass to count, so that outputs have exact sizes, and
 * then one to move each column, or two. Rows of a bucket keep their order. */
#ifndef GDRT_DEVICE_HOST_SCATTER_H
#define GDRT_DEVICE_HOST_SCATTER_H

#include "device/host/host.h"
#include "device/host/rows.h"

/* The most buckets that one pass fills at full speed. */
enum { SCATTER_FAST_BUCKET_BITS = 12 };

/* Gives each row of a batch its bucket, counting through all outputs. `first_row` is the batch's
 * place in the input. Any member may call it, once for each batch of up to BATCH_ROWS. */
typedef void scatter_choose_fn(const void *context, const batch_t *batch, uint64_t first_row,
                               uint32_t *buckets);

typedef struct scatter_spec {
    row_range_t input;
    uint32_t n_outputs;
    uint32_t bucket_bits; /* within each output */

    uint64_t multiplier;       /* rows go by simd_hash_one of their words, */
    scatter_choose_fn *choose; /* unless this is set */
    const void *context;

    bool drop_null_keys; /* the outputs' keys then have no validity bitmaps */
    /* Outputs have WORD_COLUMN and REFERENCE_COLUMN, each of its source_width, and no others. */
    bool make_index;

    /* Called for each output that has rows. Buffers are aligned and padded as in kernels.h. */
    make_output_fn *make_output;
    void *owner;
} scatter_spec_t;

bool scatter_rows(const host_call_t *call, const scatter_spec_t *spec);

#endif
