/* The kernels that find each row's place among splitters. */
#ifndef GDRT_DEVICE_CUDA_RANGE_KERNELS_H
#define GDRT_DEVICE_CUDA_RANGE_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

typedef struct range_search {
    gpu_relation_t input, splitters; /* each is one slab */
    const key_order_t *orders;
    const uint64_t *tie_rows; /* or NULL */
    uint64_t *leads;          /* room for a word for each splitter */
} range_search_t;

LAUNCHER launch_find_ranges(const range_search_t *search, uint32_t *destinations,
                            cudaStream_t stream);

#endif
