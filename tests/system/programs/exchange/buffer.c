#include "buffer.h"

#include "jobs/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 256 };

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#define CUDA(call) REQUIRE((call) == cudaSuccess)
#else
#define CUDA(call) REQUIRE(!"built with CUDA")
#endif

bool has_gpu(void)
{
    const char *device = getenv("GDRT_DEVICE");
    return device && strcmp(device, "cuda") == 0;
}

void gpu_choose(void)
{
#ifdef HAVE_CUDA
    if (!has_gpu())
        return;
    int count;
    CUDA(cudaGetDeviceCount(&count));
    CUDA(cudaSetDevice(own_rank() % count));
#endif
}

void *stream_new(void)
{
    struct CUstream_st *stream = NULL;
    if (has_gpu())
        CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void stream_free(void *stream)
{
    if (stream)
        CUDA(cudaStreamDestroy(stream));
}

void *space_allocate(space_t space, size_t size)
{
    if (space.memory == GDRT_MEMORY_HOST)
        return allocate(size, 1);
    void *block = NULL;
    CUDA(cudaMalloc(&block, size));
    return block;
}

void space_free(space_t space, void *block)
{
    if (space.memory == GDRT_MEMORY_HOST)
        free(block);
    else
        CUDA(cudaFree(block));
}

void space_copy(space_t space, void *to, const void *from, size_t size)
{
    if (size == 0)
        return;
    if (space.memory == GDRT_MEMORY_HOST) {
        memcpy(to, from, size);
        return;
    }
    CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, space.stream));
    CUDA(cudaStreamSynchronize(space.stream));
}

void space_queue_call(space_t space, void (*function)(void *), void *argument)
{
    (void)space, (void)function, (void)argument; /* in a build without CUDA */
    CUDA(cudaLaunchHostFunc(space.stream, function, argument));
}

typedef struct host_copy {
    void *to;
    const void *from;
    size_t size;
} host_copy_t;

static void run_host_copy(void *argument)
{
    host_copy_t *copy = argument;
    memcpy(copy->to, copy->from, copy->size);
    free(copy);
}

void space_queue_copy(space_t space, void *to, const void *from, size_t size)
{
    if (space.memory == GDRT_MEMORY_DEVICE) {
        CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, space.stream));
        return;
    }
    host_copy_t *copy = allocate(1, sizeof *copy);
    *copy = (host_copy_t){to, from, size};
    space_queue_call(space, run_host_copy, copy);
}

static size_t match(const uint8_t *found, const uint8_t *expected, size_t size)
{
    if (size == 0 || memcmp(found, expected, size) == 0)
        return size;
    size_t i = 0;
    while (found[i] == expected[i])
        i++;
    return i;
}

size_t space_match(space_t space, const void *data, const uint8_t *expected, size_t size)
{
    if (space.memory == GDRT_MEMORY_HOST)
        return match(data, expected, size);
    uint8_t *found = allocate(size, 1);
    space_copy(space, found, data, size);
    const size_t n_equal = match(found, expected, size);
    free(found);
    return n_equal;
}

static size_t guarded_size(const buffer_t *buffer)
{
    return buffer->front_guard + buffer->size + GUARD;
}

buffer_t buffer_new(space_t space, size_t size, size_t skew)
{
    buffer_t buffer = {.space = space, .size = size, .front_guard = GUARD + skew};
    uint8_t *block = space_allocate(space, guarded_size(&buffer));
    uint8_t *blank = memset(allocate(guarded_size(&buffer), 1), BLANK, guarded_size(&buffer));
    space_copy(space, block, blank, guarded_size(&buffer));
    buffer.data = block + buffer.front_guard;
    buffer.expected = blank + buffer.front_guard;
    return buffer;
}

void buffer_free(buffer_t *buffer)
{
    space_free(buffer->space, buffer->data - buffer->front_guard);
    free(buffer->expected - buffer->front_guard);
}

void buffer_store(const buffer_t *buffer)
{
    space_copy(buffer->space, buffer->data, buffer->expected, buffer->size);
}

bool buffer_is_right(const buffer_t *buffer)
{
    const size_t front = buffer->front_guard, size = guarded_size(buffer);
    const size_t n_equal =
        space_match(buffer->space, buffer->data - front, buffer->expected - front, size);
    if (n_equal < size)
        fprintf(stderr, "rank %d: byte %td of a buffer of %zu is wrong\n", own_rank(),
                (ptrdiff_t)n_equal - (ptrdiff_t)front, buffer->size);
    return n_equal == size;
}
