#include "table/arrow/importer.h"

#include "store/foreign.h"

static const max_align_t nothing;

static void *take(importer_t *importer, blocks_t *blocks, uint64_t size, bool on_device)
{
    object_t *block = importer->uses_heap && !on_device
                          ? object_allocate(size, NULL, 0, size, importer->fault)
                          : object_new(importer->store, size, on_device, NULL, 0, importer->fault);
    if (!block || blocks_add(blocks, block))
        return block ? block->data : NULL;
    object_release(block);
    FAIL_NO_HEAP(importer->fault);
    return NULL;
}

static void *copy(importer_t *importer, blocks_t *blocks, const void *from, uint64_t size,
                  bool to_device)
{
    void *to = take(importer, blocks, size, to_device);
    if (!to || !importer->from_device)
        return to ? memcpy(to, from, size) : NULL;
    device_t *device = importer->store->device;
    const gpu_stream_t stream = to_device ? GPU_STREAM_UPLOAD : GPU_STREAM_DOWNLOAD;
    return device->gpu->copy(device, stream, to, from, size, importer->fault) &&
                   device->gpu->synchronize(device, stream, importer->fault)
               ? to
               : NULL;
}

static const char *locate(const importer_t *importer, const void *buffer, uint64_t offset,
                          uint64_t size)
{
    const gdrt_memory_t memory = importer->from_device ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
    return foreign_check_buffer(importer->store, "buffers", buffer, size, memory, importer->fault)
               ? (const char *)buffer + offset
               : NULL;
}

const void *importer_read(importer_t *importer, const void *buffer, uint64_t offset, uint64_t size)
{
    if (!size)
        return &nothing;
    const char *start = locate(importer, buffer, offset, size);
    return start && importer->from_device ? copy(importer, &importer->passing, start, size, false)
                                          : start;
}

void *importer_keep(importer_t *importer, const void *buffer, uint64_t offset, uint64_t size,
                    size_t alignment)
{
    if (!size)
        return (void *)&nothing;
    const char *start = locate(importer, buffer, offset, size);
    const bool is_fit =
        importer->from_device == importer->to_device && !((uintptr_t)start % alignment);
    return !start || is_fit ? (void *)start
                            : copy(importer, importer->kept, start, size, importer->to_device);
}

void *importer_begin(importer_t *importer, uint64_t size)
{
    return take(importer, importer->to_device ? &importer->passing : importer->kept, size, false);
}

void *importer_finish(importer_t *importer, void *filled, uint64_t size)
{
    return importer->to_device && size ? copy(importer, importer->kept, filled, size, true)
                                       : filled;
}
