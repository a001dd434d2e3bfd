/* Numbers a relation's distinct keys, in the order in which they first appear. */
#ifndef GDRT_DEVICE_CUDA_GROUPING_H
#define GDRT_DEVICE_CUDA_GROUPING_H

#include "device/cuda/relation.h"

/* The lists are scratch memory. Without keys or without rows, they are NULL. */
typedef struct grouping {
    const relation_t *input;
    gpu_relation_t uploaded;
    uint64_t n_groups;
    uint32_t *of_rows;
    uint32_t *first_rows;
} grouping_t;

/* The host waits once, and for a large input once before, for an estimate of the groups. */
bool grouping_find(operation_t *op, const relation_t *input, grouping_t *grouping);

#endif
