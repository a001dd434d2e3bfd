#include "store/spans.h"

object_t *object_scatter(const span_t *spans, size_t n_spans, size_t size, bool on_device,
                         size_t meta_size, lease_t *lease, fault_t *fault)
{
    object_t *object = object_allocate(size, NULL, meta_size, n_spans * sizeof *spans, fault);
    if (!object)
        return NULL;
    object->spans = memcpy(object->data, spans, n_spans * sizeof *spans);
    object->n_spans = n_spans;
    object->data = NULL;
    object->on_device = on_device;
    object->lease = lease;
    return object;
}

/* The first span that ends after `offset`, or the end of the list. */
static const span_t *find_span(const object_t *object, size_t offset)
{
    size_t low = 0;
    for (size_t high = object->n_spans; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (object->spans[middle].offset + object->spans[middle].size <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return object->spans + low;
}

void *object_at(const object_t *object, size_t offset)
{
    if (!object->spans)
        return (char *)object->data + offset;
    const span_t *span = find_span(object, offset);
    return (char *)span->data + (offset - span->offset);
}

static bool copy_run(const store_t *store, const object_t *object, size_t offset, size_t size,
                     copy_target_t to, size_t to_offset, fault_t *fault)
{
    void *target = (char *)to.data + to_offset;
    const void *source = object_at(object, offset);
    if (object->on_device || to.on_device)
        return store->device->gpu->copy(store->device, to.stream, target, source, size, fault);
    memmove(target, source, size); /* the object may be the very buffer, published */
    return true;
}

bool object_read(const store_t *store, const object_t *object, size_t offset, size_t size,
                 copy_target_t to, fault_t *fault)
{
    if (!size || !object->spans)
        return !size || copy_run(store, object, offset, size, to, 0, fault);
    const span_t *end = object->spans + object->n_spans;
    for (const span_t *span = find_span(object, offset); span < end && span->offset < offset + size;
         span++) {
        const size_t first = max_u64(span->offset, offset);
        const size_t last = min_u64(span->offset + span->size, offset + size);
        if (!copy_run(store, object, first, last - first, to, first - offset, fault))
            return false;
    }
    return true;
}

object_t *object_gather(store_t *store, const object_t *object, size_t offset, size_t size,
                        bool on_device, fault_t *fault)
{
    const size_t meta_size = size == object->size ? object->meta_size : 0;
    object_t *copy = object_new(store, size, on_device, object->meta, meta_size, fault);
    if (!copy)
        return NULL;
    const copy_target_t to = {copy->data, copy->on_device,
                              copy->on_device ? GPU_STREAM_UPLOAD : GPU_STREAM_DOWNLOAD};
    bool ok = object_read(store, object, offset, size, to, fault);
    fault_t later; /* earlier spans may be on their way, even after a failure */
    if (object->on_device || copy->on_device)
        ok &= store->device->gpu->synchronize(store->device, to.stream, ok ? fault : &later);
    if (ok)
        return copy;
    object_release(copy);
    return NULL;
}
