/* One open GPU, and how CUDA's errors become faults. */
#ifndef GDRT_DEVICE_CUDA_GPU_H
#define GDRT_DEVICE_CUDA_GPU_H

#include "device/device.h"

#include <cuda_runtime_api.h>
#include <pthread.h>

enum { GPU_CACHED_EVENTS = 256, GPU_MAILBOX_BYTES = 256 << 10 };

typedef struct gpu {
    device_t device;
    uint32_t multiprocessors;
    cudaStream_t streams[GPU_STREAM_COUNT];
    _Atomic cudaError_t sticky_error;

    /* Pinned memory for the running operator's tables, and the end of the last upload from it. */
    char *mailbox;
    cudaEvent_t mailbox_read;

    pthread_mutex_t lock; /* for the rest */
    struct plain_block *plain_blocks;
    uint32_t n_spare_events;
    cudaEvent_t spare_events[GPU_CACHED_EVENTS];
} gpu_t;

device_t *gpu_open(uint32_t ordinal, const kernels_t *kernels, fault_t *fault);

/* Fills `fault` with "CUDA could not <action>: <error>", and takes the error off the thread, so
 * that it is not blamed on the next launch. */
void gpu_describe(cudaError_t error, const char *action, fault_t *fault);

/* As gpu_ops_t's check_health. */
bool gpu_check_health(device_t *device, gpu_inquiry_t inquiry, fault_t *fault);

static inline bool gpu_check(cudaError_t error, const char *action, fault_t *fault)
{
    if (error == cudaSuccess)
        return true;
    gpu_describe(error, action, fault);
    return false;
}

static inline bool gpu_make_current(const gpu_t *gpu, fault_t *fault)
{
    return gpu_check(cudaSetDevice(gpu->device.ordinal), "select the GPU", fault);
}

#endif
