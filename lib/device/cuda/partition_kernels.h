/* The kernels of one partitioning pass: a stable sort of rows by a digit of their partition. */
#ifndef GDRT_DEVICE_CUDA_PARTITION_KERNELS_H
#define GDRT_DEVICE_CUDA_PARTITION_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

enum {
    PARTITION_TILE_ROWS = 3072,
    PARTITION_MAX_DIGIT_BITS = 10,
    /* Several waves of blocks even out the multiprocessors, and still keep the counts small. */
    PARTITION_BLOCKS_PER_MULTIPROCESSOR = 12,
};

typedef struct partition_column {
    const void *values; /* NULL for the rows' numbers, if the pass's keys are partitions */
    uint64_t width;
} partition_column_t;

typedef struct partition_pass {
    partition_column_t key;
    uint64_t rows;
    uint32_t n_partitions;
    uint32_t digit_shift, digit_bits;
    uint32_t n_blocks; /* each takes an equal run of tiles; no more than there are tiles, or 1 */
    /* Then keys have 32 bits and are not hashed, and one that is too large counts as the last. */
    bool keys_are_partitions;
    uint64_t multiplier; /* otherwise, for hash_key_by */

    /* [digit][block]: the digit's rows in that block, and after the scan, in the blocks before. */
    uint64_t *block_counts;
    uint64_t *digit_counts;
    uint64_t *digit_starts;
} partition_pass_t;

typedef struct partition_routes {
    const partition_column_t *columns; /* the key comes first */
    uint32_t n_columns;
    /* Either one target for each partition, or a single one for all rows. */
    uint32_t n_targets;
    /* [column][target]: the address that row 0 of the sorted order would have, so that a row's
     * place in that order is all that is needed to store it. */
    const uintptr_t *origins;

    /* Only if the pass's keys are partitions. */
    bool skips_key;
    uint64_t dropped_rows; /* at the end of the sorted order */
} partition_routes_t;

/* Fills the pass's counts and starts. */
LAUNCHER launch_count_digits(const partition_pass_t *pass, cudaStream_t stream);

/* Adds up the rows of every partition, whatever the pass's digit, in `counts`. */
LAUNCHER launch_count_partitions(const partition_pass_t *pass, uint64_t *counts,
                                 cudaStream_t stream);

/* Moves the rows of a pass whose digits have been counted. */
LAUNCHER launch_scatter(const partition_pass_t *pass, const partition_routes_t *routes,
                        cudaStream_t stream);

/* Notes the partition of each row of one slab; for one that is dropped, `n_partitions`. */
LAUNCHER launch_hash_rows(const gpu_relation_t *input, uint32_t n_partitions, uint64_t multiplier,
                          bool drops_null_keys, uint32_t *partitions, cudaStream_t stream);

#endif
