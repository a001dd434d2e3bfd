#include "store/foreign.h"

#include "base/log.h"

bool foreign_check_kind(gdrt_memory_t memory, fault_t *fault)
{
    return memory == GDRT_MEMORY_HOST || memory == GDRT_MEMORY_DEVICE ||
           FAIL(fault, GDRT_ERR_INVALID,
                "memory %d is neither GDRT_MEMORY_HOST nor GDRT_MEMORY_DEVICE", (int)memory);
}

bool foreign_check_memory(const store_t *store, gdrt_memory_t memory, const void *stream,
                          fault_t *fault)
{
    if (!foreign_check_kind(memory, fault))
        return false;
    return store->gpu || (memory == GDRT_MEMORY_HOST && !stream) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "%s needs a GPU, and this rank has none; a rank gets one from gdrt_start, unless "
                "GDRT_DEVICE=host",
                memory == GDRT_MEMORY_DEVICE ? "GDRT_MEMORY_DEVICE" : "a stream");
}

bool foreign_check_buffer(const store_t *store, const char *name, const void *data, uint64_t size,
                          gdrt_memory_t memory, fault_t *fault)
{
    if (!size)
        return true;
    if (size > INT64_MAX)
        return FAIL(fault, GDRT_ERR_INVALID, "`%s` is too large for memory; is a size negative?",
                    name);
    if (!data)
        return FAIL(fault, GDRT_ERR_INVALID, "`%s` is NULL, but has %zu bytes", name, (size_t)size);
    device_t *device = store->device;
    if (!store->gpu ||
        device->gpu->check_pointer(device, data, memory == GDRT_MEMORY_DEVICE, fault))
        return true;
    fault_prefix(fault, "`%s`", name);
    return false;
}

bool foreign_mark_stream(const store_t *store, gdrt_memory_t memory, void *stream, void **event,
                         fault_t *fault)
{
    *event = NULL;
    return (memory == GDRT_MEMORY_HOST && !stream) ||
           (*event = store->device->gpu->event_record_on(store->device, stream, fault));
}

bool foreign_await_stream(const store_t *store, gdrt_memory_t memory, void *stream, fault_t *fault)
{
    void *event;
    if (!foreign_mark_stream(store, memory, stream, &event, fault))
        return false;
    if (!event)
        return true;
    const bool ok = store->device->gpu->event_wait(store->device, event, fault);
    store->device->gpu->event_release(store->device, event);
    return ok;
}

void foreign_clear_error(const store_t *store)
{
    fault_t fault;
    if (store->gpu && !store->device->gpu->check_launches(store->device, &fault))
        log_line(LOG_LEVEL_WARN, "rank %u: cleared the application's last CUDA error: %s",
                 store->self, fault.text);
}
