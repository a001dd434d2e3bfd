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

const span_t *object_find_span(const object_t *object, size_t offset)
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
    const span_t *span = object_find_span(object, offset);
    return (char *)span->data + (offset - span->offset);
}
