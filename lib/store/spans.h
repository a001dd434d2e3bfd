/* Scattered objects, whose bytes lie in other memory, in several spans; and copying from an object
 * of either sort. A peer that fetches a scattered object gets an ordinary one. */
#ifndef GDRT_STORE_SPANS_H
#define GDRT_STORE_SPANS_H

#include "store/store.h"

/* Spans are in order, not empty, and in the object's memory. What lies between them means nothing.
 * On success the lease ends with the object. The caller fills in the metadata. */
object_t *object_scatter(const span_t *spans, size_t n_spans, size_t size, bool on_device,
                         size_t meta_size, lease_t *lease, fault_t *fault);

/* Where the byte at `offset` is. In a scattered object, a span must hold it. */
void *object_at(const object_t *object, size_t offset);

typedef struct copy_target {
    void *data;
    bool on_device;
    gpu_stream_t stream; /* that the copy is queued on, if either side is on the GPU */
} copy_target_t;

bool object_read(const store_t *store, const object_t *object, size_t offset, size_t size,
                 copy_target_t to, fault_t *fault);

/* An ordinary copy of a range, complete on return. A copy of the whole has its metadata. */
object_t *object_gather(store_t *store, const object_t *object, size_t offset, size_t size,
                        bool on_device, fault_t *fault);

#endif
