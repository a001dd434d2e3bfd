/* The API for allocating, freeing and asking about memory. */
#include "context.h"
#include "device_memory.h"
#include "host_memory.h"
#include "machine.h"
#include "stream.h"
#include "support.h"

#include <sys/mman.h>

typedef struct deferred_free {
    work_t work;
    void *pointer;
} deferred_free_t;

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    TRY(enter_context());
    *devPtr = size ? device_memory_allocate(current_device(), size) : NULL;
    return api_result(*devPtr || !size ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    TRY(enter_stream(hStream, &hStream));
    int device = stream_info(hStream).device;
    if (size > device_memory_available(device))
        streams_drain(device); /* queued frees may make room */
    *devPtr = size ? device_memory_allocate(device, size) : NULL;
    return api_result(*devPtr || !size ? cudaSuccess : cudaErrorMemoryAllocation);
}

static cudaError_t allocate_on_host(void **pointer, size_t size, host_kind_t kind)
{
    TRY(enter_context());
    *pointer = NULL;
    if (!size)
        return cudaSuccess;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return api_result(cudaErrorMemoryAllocation);
    if (!host_memory_add((host_range_t){pages, size, kind, current_device()}))
        die("host memory near %p was unmapped while it was registered or pinned", pages);
    *pointer = pages;
    return cudaSuccess;
}

/* Like the real calls that free memory, it first waits for whatever might be using it. */
static cudaError_t free_on_host(void *pointer, host_kind_t kind)
{
    streams_drain(ALL_DEVICES);
    size_t size = host_memory_remove(pointer, kind);
    TRY(valid_if(size > 0));
    munmap(pointer, size);
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    TRY(enter_context());
    if (!devPtr)
        return cudaSuccess;
    int owner = device_memory_owner(devPtr);
    if (owner < 0)
        return free_on_host(devPtr, HOST_MANAGED);
    streams_drain(owner);
    TRY(valid_if(device_memory_free(devPtr)));
    return api_result(context_error(owner));
}

static cudaError_t run_deferred_free(work_t *work)
{
    void *pointer = ((deferred_free_t *)work)->pointer;
    if (device_memory_free(pointer))
        return cudaSuccess;
    complain("%p was freed twice", pointer);
    return cudaErrorIllegalAddress;
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    static const work_ops_t ops = {.run = run_deferred_free};
    TRY(enter_stream(hStream, &hStream));
    if (!devPtr)
        return cudaSuccess;
    TRY(valid_if(device_memory_is_allocation(devPtr)));
    deferred_free_t deferred = {{.ops = &ops}, devPtr};
    stream_queue(hStream, &deferred.work, sizeof deferred);
    return cudaSuccess;
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned flags)
{
    TRY(valid_if(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost));
    return allocate_on_host(devPtr, size, HOST_MANAGED);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    unsigned known = cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
    TRY(valid_if((flags & ~known) == 0));
    return allocate_on_host(pHost, size, HOST_PINNED);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *ptr)
{
    TRY(enter_context());
    return ptr ? free_on_host(ptr, HOST_PINNED) : cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    unsigned known = cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly;
    TRY(enter_context());
    TRY(valid_if(ptr && size && (flags & ~known) == 0 && device_memory_owner(ptr) < 0));
    if (!host_memory_add((host_range_t){ptr, size, HOST_REGISTERED, current_device()}))
        return api_result(cudaErrorHostMemoryAlreadyRegistered);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr)
{
    TRY(enter_context());
    streams_drain(ALL_DEVICES);
    if (!host_memory_remove(ptr, HOST_REGISTERED))
        return api_result(cudaErrorHostMemoryNotRegistered);
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags)
{
    host_range_t range;
    TRY(enter_context());
    TRY(valid_if(flags == 0 && host_memory_find(pHost, 1, &range)));
    *pDevice = pHost;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    TRY(enter_context());
    *free = device_memory_available(current_device());
    *total = machine()->memory_bytes;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    TRY(enter_driver());
    host_range_t range;
    *attributes = (struct cudaPointerAttributes){.device = cudaInvalidDeviceId};
    if (device_memory_alias(ptr, 1)) {
        attributes->type = cudaMemoryTypeDevice;
        attributes->device = device_memory_owner(ptr);
        attributes->devicePointer = (void *)ptr;
    } else if (host_memory_find(ptr, 1, &range)) {
        attributes->type = range.kind == HOST_MANAGED ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
        attributes->device = range.device;
        attributes->devicePointer = attributes->hostPointer = (void *)ptr;
    } else {
        attributes->type = cudaMemoryTypeUnregistered;
        attributes->hostPointer = (void *)ptr;
    }
    return cudaSuccess;
}
