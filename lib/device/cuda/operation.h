/* One run of an operator: its scratch memory, and the small tables that it trades with the GPU. */
#ifndef GDRT_DEVICE_CUDA_OPERATION_H
#define GDRT_DEVICE_CUDA_OPERATION_H

#include "device/cuda/gpu.h"

typedef struct operation {
    gpu_t *gpu;
    const kernel_env_t *env;
    cudaStream_t stream;
    fault_t *fault;      /* filled by whatever fails */
    size_t mailbox_used; /* bytes that queued uploads may still read */
} operation_t;

/* There is no matching end: the caller takes scratch memory back. */
bool operation_begin(operation_t *op, device_t *device, const kernel_env_t *env, fault_t *fault);

void *operation_scratch(operation_t *op, size_t size);
void *operation_zeroed_scratch(operation_t *op, size_t size);

/* Queues a copy into new scratch memory. `table` may be freed as soon as this returns. */
void *operation_upload(operation_t *op, const void *table, size_t size);

/* Waits for everything that is queued, and reads device memory. */
bool operation_download(operation_t *op, void *to, const void *from, size_t size);

/* Fails if a kernel could not be launched. */
bool operation_check_launches(operation_t *op);

static inline uint64_t divide_up(uint64_t total, uint64_t step)
{
    return total / step + (total % step != 0);
}

static inline uint64_t smaller_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
