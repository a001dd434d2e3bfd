/* Scattered objects, whose bytes lie in other memory, in several spans. A peer that fetches one
 * gets an ordinary object. */
#ifndef GDRT_STORE_SPANS_H
#define GDRT_STORE_SPANS_H

#include "store/store.h"

/* Spans are in order, not empty, and in the object's memory. What lies between them means nothing.
 * On success the lease ends with the object. The caller fills in the metadata. */
object_t *object_scatter(const span_t *spans, size_t n_spans, size_t size, bool on_device,
                         size_t meta_size, lease_t *lease, fault_t *fault);

/* The first span that ends after `offset`, or the end of the list. */
const span_t *object_find_span(const object_t *object, size_t offset);

/* Where the byte at `offset` is, in an object at hand. If it is scattered, a span must hold it. */
void *object_at(const object_t *object, size_t offset);

#endif
