/* The CUDA back end's kernels_t and gpu_router_t. */
#ifndef GDRT_DEVICE_CUDA_OPERATORS_H
#define GDRT_DEVICE_CUDA_OPERATORS_H

#include "device/device.h"

bool cuda_partition(device_t *device, const kernel_env_t *env, const relation_t *input,
                    uint32_t n_partitions, bool for_join, fault_t *fault);

bool cuda_join(device_t *device, const kernel_env_t *env, const relation_t *left,
               const relation_t *right, uint32_t n_partitions, fault_t *fault);

extern const gpu_router_t cuda_router;

#endif
