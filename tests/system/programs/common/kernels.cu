#include "kernels.h"

/* A single warp, so that even a real GPU is still at work long after the task has returned. */
constexpr unsigned THREADS = 32;

static __global__ void fill(pattern_t pattern, uint8_t *bytes)
{
    const uint64_t share = (pattern.size + THREADS - 1) / THREADS;
    for (uint64_t i = threadIdx.x * share; i < (threadIdx.x + 1) * share && i < pattern.size; i++)
        bytes[i] = pattern_byte(pattern, i);
}

static __global__ void copy(uint8_t *to, const uint8_t *from, uint64_t size)
{
    const uint64_t share = (size + THREADS - 1) / THREADS;
    for (uint64_t i = threadIdx.x * share; i < (threadIdx.x + 1) * share && i < size; i++)
        to[i] = from[i];
}

void launch_fill(pattern_t pattern, uint8_t *bytes, void *stream)
{
    fill<<<1, THREADS, 0, static_cast<cudaStream_t>(stream)>>>(pattern, bytes);
}

void launch_copy(uint8_t *to, const uint8_t *from, uint64_t size, void *stream)
{
    copy<<<1, THREADS, 0, static_cast<cudaStream_t>(stream)>>>(to, from, size);
}

void launch_host_function(void (*function)(void *), void *argument, void *stream)
{
    cudaLaunchHostFunc(static_cast<cudaStream_t>(stream), function, argument);
}
