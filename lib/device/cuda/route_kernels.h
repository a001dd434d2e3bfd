/* The kernels that routing adds to those of a partitioning pass, whose keys are the destinations.
 */
#ifndef GDRT_DEVICE_CUDA_ROUTE_KERNELS_H
#define GDRT_DEVICE_CUDA_ROUTE_KERNELS_H

#include "device/cuda/partition_kernels.h"

typedef struct route_move {
    const void *from;
    void *to;
    uint64_t record_size;
    /* Lowered to the index of the first record whose destination is no rank. May be NULL. */
    uint64_t *first_bad;
    /* Blocks that share each run of tiles, so that a few large records still fill the GPU. */
    uint32_t n_slices;
} route_move_t;

/* Moves the records of a pass whose digits have been counted. */
LAUNCHER launch_move_records(const partition_pass_t *pass, const route_move_t *move,
                             cudaStream_t stream);

/* Writes the counts and then `first_bad` to `report`, which is pinned host memory. */
LAUNCHER launch_report_counts(const uint64_t *counts, uint32_t n_ranks, const uint64_t *first_bad,
                              uint64_t *report, cudaStream_t stream);

#endif
