#include "gpu.h"

#include "common/kernels.h"

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#define CUDA(call) assert_int_equal(call, cudaSuccess)
#define LAUNCH(call) call
#else
#define CUDA(call) fail_msg("this build has no CUDA")
#define LAUNCH(call) CUDA(call)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

enum { GUARD_SIZE = 65, GUARD_SEED = 77 };

bool has_gpu(void)
{
    const char *device = getenv("GDRT_DEVICE");
    return device && strcmp(device, "cuda") == 0;
}

int count_gpus(void)
{
    int count = 0;
    if (has_gpu())
        CUDA(cudaGetDeviceCount(&count));
    return count;
}

int current_gpu(void)
{
    int number = -1;
    if (has_gpu())
        CUDA(cudaGetDevice(&number));
    return number;
}

void choose_gpu(int number)
{
    const int count = count_gpus();
    if (count)
        CUDA(cudaSetDevice(number % count));
}

void choose_usual_gpu(void)
{
    choose_gpu(n_ranks - 1 - rank);
}

void *memory_new(size_t size, gdrt_memory_t memory)
{
    void *bytes = NULL;
    if (memory == GDRT_MEMORY_HOST)
        bytes = allocate(size, 1);
    else
        CUDA(cudaMalloc(&bytes, size));
    return bytes;
}

void memory_free(void *bytes, gdrt_memory_t memory)
{
    if (memory == GDRT_MEMORY_HOST)
        free(bytes);
    else
        CUDA(cudaFree(bytes));
}

static void copy(void *to, const void *from, size_t size, gdrt_memory_t memory)
{
    if (memory == GDRT_MEMORY_HOST) {
        memcpy(to, from, size);
        return;
    }
    CUDA(cudaMemcpy(to, from, size, cudaMemcpyDefault));
    CUDA(cudaStreamSynchronize(NULL)); /* an upload may still be on its way */
}

void buffer_write(buffer_t buffer, pattern_t pattern)
{
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    copy(buffer.bytes, bytes, pattern.size, buffer.memory);
    free(bytes);
}

bool buffer_holds(buffer_t buffer, pattern_t pattern)
{
    uint8_t *bytes = allocate(pattern.size, 1);
    copy(bytes, buffer.bytes, pattern.size, buffer.memory);
    const bool matches = pattern_match(pattern, bytes) == buffer.size;
    free(bytes);
    return matches;
}

static buffer_t guard_of(buffer_t buffer, bool is_after)
{
    uint8_t *bytes = is_after ? buffer.bytes + buffer.size : buffer.bytes - GUARD_SIZE;
    return (buffer_t){bytes, GUARD_SIZE, buffer.memory};
}

buffer_t buffer_new(pattern_t pattern, gdrt_memory_t memory)
{
    uint8_t *block = memory_new(pattern.size + 2 * GUARD_SIZE, memory);
    const buffer_t buffer = {block + GUARD_SIZE, pattern.size, memory};
    buffer_write(buffer, pattern);
    for (int side = 0; side < 2; side++)
        buffer_write(guard_of(buffer, side), pattern_of(GUARD_SEED, GUARD_SIZE));
    return buffer;
}

void buffer_free(buffer_t buffer)
{
    for (int side = 0; side < 2; side++)
        assert_true(buffer_holds(guard_of(buffer, side), pattern_of(GUARD_SEED, GUARD_SIZE)));
    memory_free(buffer.bytes - GUARD_SIZE, buffer.memory);
}

gdrt_future_t *publish(buffer_t buffer, void *stream)
{
    return gdrt_publish(rt, buffer.bytes, buffer.size, buffer.memory, stream);
}

void *stream_new(void)
{
    void *stream = NULL;
    CUDA(cudaStreamCreateWithFlags((cudaStream_t *)&stream, cudaStreamNonBlocking));
    /* CUDA loads a kernel at its first launch, and may wait for a stalled stream to do so. */
    LAUNCH(launch_fill(pattern_of(0, 0), NULL, stream));
    LAUNCH(launch_copy(NULL, NULL, 0, stream));
    return stream;
}

void stream_free(void *stream)
{
    CUDA(cudaStreamSynchronize(stream));
    if (stream)
        CUDA(cudaStreamDestroy(stream));
}

static void await_flag(void *name)
{
    assert_true(flag_await(name));
}

void stream_stall(void *stream, const char *until)
{
    LAUNCH(launch_host_function(await_flag, (void *)until, stream));
}

typedef struct host_write {
    buffer_t buffer;
    pattern_t pattern;
} host_write_t;

static void write_on_the_host(void *argument)
{
    host_write_t *write = argument;
    buffer_write(write->buffer, write->pattern);
    free(write);
}

void stream_write(void *stream, buffer_t buffer, pattern_t pattern)
{
    if (buffer.memory == GDRT_MEMORY_DEVICE) {
        LAUNCH(launch_fill(pattern, buffer.bytes, stream));
        return;
    }
    host_write_t *write = allocate(1, sizeof *write);
    *write = (host_write_t){buffer, pattern};
    LAUNCH(launch_host_function(write_on_the_host, write, stream));
}
