/* Moves rows into hash buckets: one pass to count, so that outputs have exact sizes, and one to
 * move. Rows of a bucket keep their order. */
#ifndef GDRT_DEVICE_HOST_SCATTER_H
#define GDRT_DEVICE_HOST_SCATTER_H

#include "device/host/host.h"
#include "device/host/rows.h"

/* The most buckets that one pass fills at full speed. */
enum { SCATTER_FAST_BUCKET_BITS = 12 };

typedef struct scatter_spec {
    row_range_t input;
    uint64_t multiplier; /* see simd_hash_one */
    uint32_t n_outputs;
    uint32_t bucket_bits; /* within each output */
    bool make_index;      /* outputs have the key and the references, not the input's columns */

    /* Called for each output that has rows; as in kernel_env_t. */
    slab_t *(*make_output)(void *owner, uint32_t index, uint64_t rows, uint32_t bucket_bits,
                           fault_t *fault);
    void *owner;
} scatter_spec_t;

bool scatter_rows(const host_call_t *call, const scatter_spec_t *spec);

#endif
