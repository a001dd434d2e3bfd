/* What the plug-in takes from CUDA. This is linked into a copy of it. */
#include "holdings.h"
#include "wrappers.h"

#include <cuda_runtime_api.h>

#define RETURN_MADE(name, made, ...)                                                               \
    const attempt_t attempt = ATTEMPT(#name);                                                      \
    const cudaError_t error =                                                                      \
        attempt.is_refused ? cudaErrorMemoryAllocation : __real_##name(made, __VA_ARGS__);         \
    if (error == cudaSuccess)                                                                      \
        holdings_add(&attempt, SPACE_SYSTEM, *(made));                                             \
    return error

WRAP(cudaError_t, cudaMalloc, void **block, size_t size)
{
    RETURN_MADE(cudaMalloc, block, size);
}

WRAP(cudaError_t, cudaHostAlloc, void **block, size_t size, unsigned flags)
{
    RETURN_MADE(cudaHostAlloc, block, size, flags);
}

WRAP(cudaError_t, cudaEventCreateWithFlags, cudaEvent_t *event, unsigned flags)
{
    RETURN_MADE(cudaEventCreateWithFlags, event, flags);
}

WRAP(cudaError_t, cudaStreamCreateWithFlags, cudaStream_t *stream, unsigned flags)
{
    RETURN_MADE(cudaStreamCreateWithFlags, stream, flags);
}

WRAP(cudaError_t, cudaFree, void *block)
{
    holdings_remove(SPACE_SYSTEM, block);
    return __real_cudaFree(block);
}

WRAP(cudaError_t, cudaFreeHost, void *block)
{
    holdings_remove(SPACE_SYSTEM, block);
    return __real_cudaFreeHost(block);
}

WRAP(cudaError_t, cudaEventDestroy, cudaEvent_t event)
{
    holdings_remove(SPACE_SYSTEM, event);
    return __real_cudaEventDestroy(event);
}

WRAP(cudaError_t, cudaStreamDestroy, cudaStream_t stream)
{
    holdings_remove(SPACE_SYSTEM, stream);
    return __real_cudaStreamDestroy(stream);
}
