/* Memory, streams and events over the CUDA runtime API, which is itself thread-safe. */
#include "device/cuda/gpu.h"

#include "device/cuda/ranges.h"

#include <stdlib.h>

static gpu_t *gpu_of(device_t *device)
{
    return (gpu_t *)device;
}

static bool make_current(device_t *device, fault_t *fault)
{
    return gpu_make_current(gpu_of(device), fault);
}

/* Clean-up has nobody to report to, and must not leave an error for check_launches to find. */
static void ignore(cudaError_t error)
{
    if (error != cudaSuccess)
        (void)cudaGetLastError();
}

static void own_thread(void)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    ignore(cudaThreadExchangeStreamCaptureMode(&mode));
}

static bool memory_info(device_t *device, size_t *free_bytes, size_t *total_bytes, fault_t *fault)
{
    return make_current(device, fault) &&
           gpu_check(cudaMemGetInfo(free_bytes, total_bytes), "report its memory", fault);
}

/* Stands in for pinned memory once the GPU has failed, since the host's data must still move. */
typedef struct plain_block {
    struct plain_block *next;
    _Alignas(KERNEL_ALIGNMENT) char bytes[];
} plain_block_t;

static void *allocate_plain(gpu_t *gpu, size_t size, fault_t *fault)
{
    const size_t units = size / sizeof(plain_block_t) + 2;
    plain_block_t *block = aligned_alloc(KERNEL_ALIGNMENT, units * sizeof *block);
    if (!block) {
        (void)FAIL_NO_HEAP(fault);
        return NULL;
    }
    pthread_mutex_lock(&gpu->lock);
    block->next = gpu->plain_blocks;
    gpu->plain_blocks = block;
    pthread_mutex_unlock(&gpu->lock);
    return block->bytes;
}

/* False if it is not one of those. */
static bool release_plain(gpu_t *gpu, const void *bytes)
{
    pthread_mutex_lock(&gpu->lock);
    plain_block_t **link = &gpu->plain_blocks;
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    plain_block_t *block = *link;
    const bool is_found = block;
    if (is_found)
        *link = block->next;
    pthread_mutex_unlock(&gpu->lock);
    free(block);
    return is_found;
}

static void *allocate_by_cuda(device_t *device, gpu_space_t space, size_t size, fault_t *fault)
{
    if (!make_current(device, fault))
        return NULL;
    /* CUDA answers a request for nothing with NULL, which here means failure. */
    size_t bytes = size > 0 ? size : 1;
    void *block = NULL;
    /* Not cudaMallocAsync, whose memory UCX cannot always share between processes. */
    cudaError_t error = space == GPU_SPACE_DEVICE
                            ? cudaMalloc(&block, bytes)
                            : cudaHostAlloc(&block, bytes, cudaHostAllocPortable);
    if (error == cudaSuccess)
        return block;

    char action[80];
    (void)snprintf(action, sizeof action, "allocate %zu bytes of %s memory", size,
                   space == GPU_SPACE_DEVICE ? "device" : "pinned host");
    gpu_describe(error, action, fault);
    return NULL;
}

static void *allocate(device_t *device, gpu_space_t space, size_t size, fault_t *fault)
{
    void *block = allocate_by_cuda(device, space, size, fault);
    fault_t lasting;
    if (block || space == GPU_SPACE_DEVICE || gpu_check_health(device, GPU_ASK, &lasting))
        return block;
    return allocate_plain(gpu_of(device), size, fault);
}

static void release(device_t *device, gpu_space_t space, void *block)
{
    ignore(cudaSetDevice(device->ordinal));
    if (block && !release_plain(gpu_of(device), block))
        ignore(space == GPU_SPACE_DEVICE ? cudaFree(block) : cudaFreeHost(block));
}

/* Managed memory passes for either kind. */
static bool check_pointer(device_t *device, const void *pointer, bool on_device, fault_t *fault)
{
    struct cudaPointerAttributes found;
    if (!make_current(device, fault) ||
        !gpu_check(cudaPointerGetAttributes(&found, pointer), "describe a pointer", fault))
        return false;
    const bool is_on_device = found.type == cudaMemoryTypeDevice;
    if (found.type != cudaMemoryTypeManaged && is_on_device != on_device)
        return FAIL(fault, GDRT_ERR_INVALID, "it is in %s memory, but `memory` is GDRT_MEMORY_%s",
                    on_device ? "host" : "device", on_device ? "DEVICE" : "HOST");
    return !is_on_device || found.device == device->ordinal ||
           FAIL(fault, GDRT_ERR_INVALID,
                "it is on GPU %d, but this rank uses GPU %d; call cudaSetDevice before gdrt_start",
                found.device, device->ordinal);
}

static void *native_stream(device_t *device, gpu_stream_t which)
{
    ignore(cudaSetDevice(device->ordinal));
    return gpu_of(device)->streams[which];
}

static bool copy(device_t *device, gpu_stream_t stream, void *to, const void *from, size_t size,
                 fault_t *fault)
{
    if (!make_current(device, fault))
        return false;
    cudaStream_t queue = gpu_of(device)->streams[stream];
    return size == 0 ||
           gpu_check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, queue), "copy", fault);
}

static bool synchronize(device_t *device, gpu_stream_t stream, fault_t *fault)
{
    return make_current(device, fault) &&
           gpu_check(cudaStreamSynchronize(gpu_of(device)->streams[stream]),
                     "finish the queued work", fault);
}

static bool check_launches(device_t *device, fault_t *fault)
{
    cudaError_t error = cudaGetLastError();
    return make_current(device, fault) && gpu_check(error, "launch a kernel", fault);
}

static cudaEvent_t take_spare_event(gpu_t *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    cudaEvent_t event = gpu->n_spare_events > 0 ? gpu->spare_events[--gpu->n_spare_events] : NULL;
    pthread_mutex_unlock(&gpu->lock);
    return event;
}

/* An event that is still pending may be reused: recording it again replaces what it marks. */
static void event_release(device_t *device, void *event)
{
    gpu_t *gpu = gpu_of(device);
    ignore(cudaSetDevice(gpu->device.ordinal));
    if (!event)
        return;
    pthread_mutex_lock(&gpu->lock);
    bool kept = gpu->n_spare_events < GPU_CACHED_EVENTS;
    if (kept)
        gpu->spare_events[gpu->n_spare_events++] = event;
    pthread_mutex_unlock(&gpu->lock);
    if (!kept)
        ignore(cudaEventDestroy(event));
}

static void *event_record_on(device_t *device, void *stream, fault_t *fault)
{
    gpu_t *gpu = gpu_of(device);
    if (!make_current(device, fault))
        return NULL;
    cudaEvent_t event = take_spare_event(gpu);
    if (!event && !gpu_check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
                             "create an event", fault))
        return NULL;
    if (gpu_check(cudaEventRecord(event, stream), "record an event", fault))
        return event;
    event_release(device, event);
    return NULL;
}

static void *event_record(device_t *device, gpu_stream_t stream, fault_t *fault)
{
    return event_record_on(device, gpu_of(device)->streams[stream], fault);
}

static bool event_wait(device_t *device, void *event, fault_t *fault)
{
    return make_current(device, fault) &&
           gpu_check(cudaEventSynchronize(event), "finish the queued work", fault);
}

static bool event_poll(device_t *device, void *event, bool *reached, fault_t *fault)
{
    *reached = false;
    if (!make_current(device, fault))
        return false;
    cudaError_t state = cudaEventQuery(event);
    *reached = state == cudaSuccess;
    if (state != cudaErrorNotReady)
        return gpu_check(state, "finish the queued work", fault);
    /* CUDA does not promise to keep this answer out of the thread's last error. */
    if (cudaPeekAtLastError() == cudaErrorNotReady)
        (void)cudaGetLastError();
    return true;
}

static const gpu_ops_t gpu_ops = {
    .make_current = make_current,
    .own_thread = own_thread,
    .range_begin = range_begin,
    .range_end = range_end,
    .memory_info = memory_info,
    .allocate = allocate,
    .release = release,
    .check_pointer = check_pointer,
    .stream = native_stream,
    .copy = copy,
    .synchronize = synchronize,
    .check_launches = check_launches,
    .check_health = gpu_check_health,
    .event_record = event_record,
    .event_record_on = event_record_on,
    .event_wait = event_wait,
    .event_poll = event_poll,
    .event_release = event_release,
};

/* The context is left alone: the application may be using it too. */
static void gpu_close(device_t *device)
{
    gpu_t *gpu = gpu_of(device);
    if (!gpu)
        return;
    ignore(cudaSetDevice(gpu->device.ordinal));
    for (int i = 0; i < GPU_STREAM_COUNT && gpu->streams[i]; i++) {
        ignore(cudaStreamSynchronize(gpu->streams[i]));
        ignore(cudaStreamDestroy(gpu->streams[i]));
    }
    event_release(device, gpu->mailbox_read);
    release(device, GPU_SPACE_PINNED, gpu->mailbox);
    for (uint32_t i = 0; i < gpu->n_spare_events; i++)
        ignore(cudaEventDestroy(gpu->spare_events[i]));
    pthread_mutex_destroy(&gpu->lock);
    free(gpu);
}

static bool create_streams(gpu_t *gpu, fault_t *fault)
{
    for (int i = 0; i < GPU_STREAM_COUNT; i++) {
        unsigned flags = i >= GPU_STREAM_TASK ? cudaStreamDefault : cudaStreamNonBlocking;
        cudaStream_t stream;
        if (!gpu_check(cudaStreamCreateWithFlags(&stream, flags), "create a stream", fault))
            return false;
        gpu->streams[i] = stream;
    }
    return true;
}

static bool count_multiprocessors(gpu_t *gpu, fault_t *fault)
{
    int count = 0;
    if (!gpu_check(
            cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, gpu->device.ordinal),
            "describe the GPU", fault))
        return false;
    gpu->multiprocessors = (uint32_t)count;
    return true;
}

static bool create_mailbox(gpu_t *gpu, fault_t *fault)
{
    gpu->mailbox = allocate(&gpu->device, GPU_SPACE_PINNED, GPU_MAILBOX_BYTES, fault);
    gpu->mailbox_read = gpu->mailbox ? event_record(&gpu->device, GPU_STREAM_UPLOAD, fault) : NULL;
    return gpu->mailbox_read != NULL;
}

device_t *gpu_open(uint32_t ordinal, const kernels_t *kernels, fault_t *fault)
{
    char action[40];
    (void)snprintf(action, sizeof action, "open GPU %u", ordinal);
    if (!gpu_check(cudaSetDevice((int)ordinal), action, fault))
        return NULL;

    gpu_t *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        (void)FAIL_NO_HEAP(fault);
        return NULL;
    }
    gpu->device =
        (device_t){.name = "cuda", .kernels = kernels, .gpu = &gpu_ops, .close = gpu_close};
    gpu->device.ordinal = (int)ordinal;
    pthread_mutex_init(&gpu->lock, NULL);
    if (count_multiprocessors(gpu, fault) && create_streams(gpu, fault) &&
        create_mailbox(gpu, fault))
        return &gpu->device;
    gpu_close(&gpu->device);
    return NULL;
}
