/* Partitioning by a given destination for each row. */
#ifndef GDRT_DEVICE_CUDA_DISTRIBUTE_H
#define GDRT_DEVICE_CUDA_DISTRIBUTE_H

#include "device/cuda/relation.h"

typedef struct destinations {
    uint32_t *of_rows; /* in device memory; they may be overwritten */
    uint32_t n_outputs;
    /* The rows that have a null key then have the destination n_outputs, and are left out. */
    bool drops_null_keys;
} destinations_t;

/* Makes and fills the outputs that get rows, which keep their order. `input` is one slab that has
 * rows, and `uploaded` is the same. The host waits once, or with strings twice. */
bool distribute(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                const destinations_t *destinations);

#endif
