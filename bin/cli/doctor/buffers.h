/* A task's buffers in its worker's own memory, which is the GPU's if it has one. */
#ifndef GDRT_CLI_DOCTOR_BUFFERS_H
#define GDRT_CLI_DOCTOR_BUFFERS_H

#include "runtime/runtime.h"
#include "store/foreign.h"

#include <gdrt/gdrt.h>

static inline gdrt_memory_t buffers_memory(gdrt_task_t *task)
{
    return gdrt_task_stream(task) ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
}

/* To or from the host, and done on return. The command does not link CUDA. */
static inline gdrt_status_t buffers_copy(gdrt_task_t *task, void *to, const void *from, size_t size)
{
    device_t *device = runtime_of(gdrt_task_runtime(task))->device;
    fault_t fault;
    if (!device->gpu)
        copy_bytes(to, from, size);
    else if (size && (!device->gpu->copy(device, GPU_STREAM_UPLOAD, to, from, size, &fault) ||
                      !device->gpu->synchronize(device, GPU_STREAM_UPLOAD, &fault)))
        return fault_publish(&fault);
    return GDRT_OK;
}

static inline gdrt_status_t buffers_await_stream(gdrt_task_t *task)
{
    fault_t fault;
    return foreign_await_stream(runtime_of(gdrt_task_runtime(task))->store, buffers_memory(task),
                                gdrt_task_stream(task), &fault)
               ? GDRT_OK
               : fault_publish(&fault);
}

/* Test data: a one-to-one scramble. */
static inline uint64_t buffers_mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif
