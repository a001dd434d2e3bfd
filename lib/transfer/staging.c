#include "transfer/state.h"

bool staging_copy(transfer_t *transfer, gpu_copy_t *copy, gpu_stream_t stream, void *to,
                  const void *from, size_t size, fault_t *fault)
{
    device_t *device = transfer->store->device;
    if (!device->gpu->copy(device, stream, to, from, size, fault))
        return false;
    copy->event = device->gpu->event_record(device, stream, fault);
    if (!copy->event) {
        fault_t ignored; /* the caller is about to free the buffers */
        device->gpu->synchronize(device, stream, &ignored);
        return false;
    }
    list_push_back(&transfer->copies[stream], &copy->link);
    transfer->stats.staged_bytes += size;
    return true;
}

bool staging_check_gpu(const transfer_t *transfer, const bulk_t *bulk, fault_t *fault)
{
    device_t *device = transfer->store->device;
    if (!bulk->on_device || device->gpu->check_health(device, GPU_ASK, fault))
        return true;
    fault_prefix(fault, "the GPU of rank %u has failed for good, and its data is lost",
                 transfer->store->self);
    return false;
}

static activity_t poll_stream(device_t *device, list_t *copies)
{
    activity_t activity = ACTIVITY_NONE;
    while (!list_is_empty(copies)) {
        gpu_copy_t *copy = CONTAINER_OF(copies->next, gpu_copy_t, link);
        fault_t fault;
        bool reached = false;
        const bool ok = device->gpu->event_poll(device, copy->event, &reached, &fault);
        if (ok && !reached)
            return activity == ACTIVITY_NONE ? ACTIVITY_PENDING : activity;
        list_pop_front(copies);
        device->gpu->event_release(device, copy->event);
        copy->finished(copy, ok ? NULL : &fault);
        activity = ACTIVITY_PROGRESS;
    }
    return activity;
}

activity_t staging_poll(transfer_t *transfer)
{
    activity_t most = ACTIVITY_NONE;
    for (size_t stream = 0; stream < STAGING_STREAMS; stream++) {
        const activity_t activity = poll_stream(transfer->store->device, &transfer->copies[stream]);
        most = activity > most ? activity : most;
    }
    return most;
}

void staging_drain(transfer_t *transfer)
{
    device_t *device = transfer->store->device;
    for (size_t stream = 0; stream < STAGING_STREAMS; stream++) {
        for (list_t *link; (link = list_pop_front(&transfer->copies[stream]));) {
            fault_t ignored;
            device->gpu->synchronize(device, stream, &ignored);
            device->gpu->event_release(device, CONTAINER_OF(link, gpu_copy_t, link)->event);
        }
    }
}
