/* The CUDA back end's kernels_t and gpu_router_t. */
#ifndef GDRT_DEVICE_CUDA_OPERATORS_H
#define GDRT_DEVICE_CUDA_OPERATORS_H

#include "device/device.h"

bool cuda_partition(device_t *device, const kernel_env_t *env, const relation_t *input,
                    const partition_spec_t *spec, fault_t *fault);

bool cuda_partition_by_range(device_t *device, const kernel_env_t *env, const relation_t *input,
                             const range_spec_t *spec, fault_t *fault);

bool cuda_join(device_t *device, const kernel_env_t *env, const relation_t *left,
               const relation_t *right, const join_spec_t *spec, fault_t *fault);

bool cuda_group(device_t *device, const kernel_env_t *env, const relation_t *input,
                const group_spec_t *spec, fault_t *fault);

bool cuda_sort(device_t *device, const kernel_env_t *env, const relation_t *input,
               const key_order_t *orders, fault_t *fault);

bool cuda_pick(device_t *device, const kernel_env_t *env, const relation_t *input,
               const uint64_t *rows, uint64_t n_rows, fault_t *fault);

extern const gpu_router_t cuda_router;

#endif
