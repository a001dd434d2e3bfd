/* The table operators that each back end provides. All column data is in the device's memory;
 * the structs and arrays that describe it are in host memory. */
#ifndef GDRT_DEVICE_KERNELS_H
#define GDRT_DEVICE_KERNELS_H

#include "base/fault.h"

enum {
    /* Every column and scratch block starts on such a boundary, and is padded to the next. */
    KERNEL_ALIGNMENT = 256,
    KERNEL_MAX_COLUMNS = 1024,
    KERNEL_MAX_PARTITIONS = 1 << 20,
    KERNEL_MAX_BUCKET_BITS = 12,
};

/* A run of rows, held as columns. */
typedef struct slab {
    uint64_t rows;
    void **columns;
    /* Above 0, the slab is one partition of a hash partitioning, and its rows are grouped by bucket
     * (see hash_range): bucket b is rows bucket_starts[b] to bucket_starts[b + 1]. */
    uint32_t bucket_bits;
    uint64_t *bucket_starts;
} slab_t;

/* An operator's input: any number of slabs with the same columns. A slab may be empty. */
typedef struct relation {
    const slab_t *slabs;
    uint32_t n_slabs;
    uint32_t n_columns;
    const uint8_t *widths; /* bytes in a value of each column: 1, 2, 4 or 8 */
    uint32_t key;          /* the key column; keys are equal when their bits are */
} relation_t;

/* What an operator may ask of its caller. Call these from the calling thread only. */
typedef struct kernel_env {
    void *stream; /* to queue work on; NULL on the host */
    void *owner;  /* the first argument of each function below */

    /* Uninitialised device memory from the pool. What is not freed is taken back once the stream
     * has drained, so an operator may fail, or return with work queued, without freeing.
     * A block may be freed only when no queued work uses it. */
    void *(*scratch_alloc)(void *owner, size_t size, fault_t *fault);
    void (*scratch_free)(void *owner, void *block);

    /* Makes output `index`, once. The operator fills its columns, in stream order, and before it
     * returns, its (1 << bucket_bits) + 1 bucket_starts if bucket_bits is above 0. */
    slab_t *(*make_output)(void *owner, uint32_t index, uint64_t rows, uint32_t bucket_bits,
                           fault_t *fault);
} kernel_env_t;

struct device;

typedef struct kernels {
    /* Sends each row of a relation of one slab to output hash_range(hash_key(key), n_partitions).
     * An output with no rows is not made. With `for_join`, the back end may group the outputs into
     * buckets, if that speeds up its join. */
    bool (*partition)(struct device *device, const kernel_env_t *env, const relation_t *input,
                      uint32_t n_partitions, bool for_join, fault_t *fault);

    /* Inner join, with any number of duplicates on either side; the keys have the same width.
     * Always makes output 0: the left columns, then the right ones except their key.
     * Slabs that have buckets are all the same partition of `n_partitions`, but their bucket_bits
     * may differ, and a back end may ignore them. `n_partitions` is 1 for unpartitioned input. */
    bool (*join)(struct device *device, const kernel_env_t *env, const relation_t *left,
                 const relation_t *right, uint32_t n_partitions, fault_t *fault);
} kernels_t;

#endif
