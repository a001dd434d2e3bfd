#include "store/access.h"

#include "base/memory.h"
#include "store/chain.h"
#include "store/shelf.h"
#include "store/spans.h"
#include "store/twins.h"

enum { COPY_SLICE = 64 << 20 };

/* Of an object at hand. It has room for `meta_size` bytes of metadata. */
static object_t *slice_of(object_t *whole, size_t offset, size_t size, size_t meta_size)
{
    const span_t *span = whole->spans ? object_find_span(whole, offset) : NULL;
    if (span && (span == whole->spans + whole->n_spans || span->offset > offset ||
                 span->offset + span->size < offset + size))
        return NULL;
    if (!span && size == whole->size && !meta_size)
        return object_hold(whole);
    fault_t ignored; /* the caller then makes a copy */
    object_t *slice = object_allocate(size, NULL, meta_size, 0, &ignored);
    if (slice) {
        slice->data = object_at(whole, offset);
        slice->on_device = whole->on_device;
        slice->whole = object_hold(whole->whole ? whole->whole : whole);
    }
    return slice;
}

/* Of what is no chain. */
static object_t *peek_range(object_t *object, size_t offset, size_t size, bool on_device)
{
    if (!object->shelf)
        return slice_of(object, offset, size, 0);
    object_t *copy = shelf_peek(object->shelf, on_device);
    object_t *slice = copy ? slice_of(copy, offset, size, 0) : NULL;
    object_release(copy);
    return slice;
}

object_t *object_peek(object_t *object, size_t offset, size_t size)
{
    if (!object->links)
        return peek_range(object, offset, size, object->on_device);
    const chain_link_t *link = chain_find(object, offset);
    if (link == object->links + object->n_links || link->offset > offset ||
        link->offset + link->size < offset + size)
        return NULL;
    return peek_range(link->object, link->from + (offset - link->offset), size, object->on_device);
}

static copy_target_t advance(copy_target_t to, size_t size)
{
    to.data = (char *)to.data + size;
    return to;
}

static bool copy_run(const store_t *store, const object_t *object, size_t offset, size_t size,
                     copy_target_t to, fault_t *fault)
{
    const void *source = object_at(object, offset);
    if (object->on_device || to.on_device)
        return store->device->gpu->copy(store->device, to.stream, to.data, source, size, fault);
    memmove(to.data, source, size); /* the object may be the very buffer, published */
    return true;
}

static bool read_at_hand(const store_t *store, const object_t *object, size_t offset, size_t size,
                         copy_target_t to, fault_t *fault)
{
    if (!object->spans)
        return copy_run(store, object, offset, size, to, fault);
    const span_t *end = object->spans + object->n_spans;
    for (const span_t *span = object_find_span(object, offset);
         span < end && span->offset < offset + size; span++) {
        const size_t first = max_u64(span->offset, offset);
        const size_t last = min_u64(span->offset + span->size, offset + size);
        if (!copy_run(store, object, first, last - first, advance(to, first - offset), fault))
            return false;
    }
    return true;
}

/* In slices, since transfers queue their chunks on the same streams. */
static bool read_and_wait(const store_t *store, const object_t *object, size_t offset, size_t size,
                          copy_target_t to, fault_t *fault)
{
    if (!object->on_device && !to.on_device)
        return read_at_hand(store, object, offset, size, to, fault);
    bool ok = true;
    for (size_t done = 0; ok && done < size; done += COPY_SLICE) {
        ok = read_at_hand(store, object, offset + done, min_u64(COPY_SLICE, size - done),
                          advance(to, done), fault);
        fault_t later; /* earlier spans may be on their way, even after a failure */
        ok &= store->device->gpu->synchronize(store->device, to.stream, ok ? fault : &later);
    }
    return ok;
}

static bool read_disk(store_t *store, const disk_copy_t *copy, size_t offset, size_t size,
                      copy_target_t to, fault_t *fault)
{
    if (!to.on_device)
        return disk_read(copy, offset, to.data, size, fault);
    const object_t buffer = {.data = pool_take(store->transit, store->chunk_size, fault)};
    bool ok = buffer.data;
    for (size_t done = 0, step; ok && done < size; done += step) {
        step = min_u64(size - done, store->chunk_size - (offset + done) % store->chunk_size);
        ok = disk_read(copy, offset + done, buffer.data, step, fault) &&
             read_and_wait(store, &buffer, 0, step, advance(to, done), fault);
    }
    if (buffer.data)
        pool_give(store->transit, buffer.data, store->chunk_size);
    return ok;
}

/* Of what is no chain. */
static bool read_range(store_t *store, const object_t *object, size_t offset, size_t size,
                       copy_target_t to, fault_t *fault)
{
    if (!object->shelf)
        return read_and_wait(store, object, offset, size, to, fault);
    object_t *copy = shelf_peek(object->shelf, to.on_device);
    if (!copy)
        return read_disk(store, shelf_on_disk(object->shelf), offset, size, to, fault);
    const bool ok = read_and_wait(store, copy, offset, size, to, fault);
    object_release(copy);
    return ok;
}

static bool read_whole_way(store_t *store, const object_t *object, size_t offset, size_t size,
                           copy_target_t to, fault_t *fault)
{
    if (!object->links)
        return read_range(store, object, offset, size, to, fault);
    const chain_link_t *end = object->links + object->n_links;
    for (const chain_link_t *link = chain_find(object, offset);
         link < end && link->offset < offset + size; link++) {
        const size_t first = max_u64(link->offset, offset);
        const size_t last = min_u64(link->offset + link->size, offset + size);
        if (!read_range(store, link->object, link->from + (first - link->offset), last - first,
                        advance(to, first - offset), fault))
            return false;
    }
    return true;
}

bool object_read(store_t *store, const object_t *object, size_t offset, size_t size,
                 copy_target_t to, fault_t *fault)
{
    return !size ||
           (object_is_at_hand(object) ? read_at_hand(store, object, offset, size, to, fault)
                                      : read_whole_way(store, object, offset, size, to, fault));
}

bool object_copy_out(store_t *store, const object_t *object, size_t offset, size_t size, void *to,
                     bool to_device, fault_t *fault)
{
    const copy_target_t target = {to, to_device,
                                  to_device ? GPU_STREAM_UPLOAD : GPU_STREAM_DOWNLOAD};
    return !size || read_whole_way(store, object, offset, size, target, fault);
}

object_t *object_gather(store_t *store, const object_t *object, size_t offset, size_t size,
                        bool on_device, fault_t *fault)
{
    const size_t meta_size = size == object->size ? object->meta_size : 0;
    object_t *copy = object_new(store, size, on_device, object->meta, meta_size, fault);
    if (copy && object_copy_out(store, object, offset, size, copy->data, copy->on_device, fault))
        return copy;
    object_release(copy);
    return NULL;
}

static object_t *gather_step(store_t *store, const object_t *object, size_t offset, size_t size,
                             bool on_device, fault_t *fault)
{
    object_t *copy = object_new(store, size, on_device, NULL, 0, fault);
    if (copy && object_copy_out(store, object, offset, size, copy->data, copy->on_device, fault))
        return object_shelve(store, copy);
    object_release(copy);
    return NULL;
}

object_t *object_gather_in_steps(store_t *store, const object_t *object, size_t offset, size_t size,
                                 bool on_device, fault_t *fault)
{
    const size_t step = store_step_size(store, on_device), count = (size - 1) / step + 1;
    object_t **parts = array_new(count, sizeof(object_t *));
    bool ok = parts || FAIL_NO_HEAP(fault);
    size_t made = 0;
    for (size_t done = 0; ok && done < size; done += step)
        ok = (parts[made++] = gather_step(store, object, offset + done, min_u64(step, size - done),
                                          on_device, fault));
    object_t *whole = ok ? chain_of(parts, count, fault) : NULL;
    while (made)
        object_release(parts[--made]);
    free(parts);
    return whole;
}

object_t *object_gather_to_disk(store_t *store, const object_t *object, fault_t *fault)
{
    const size_t step = store->chunk_size;
    disk_copy_t *copy = shelf_reserve_disk(store, object->size, fault);
    void *buffer = copy ? malloc(step) : NULL; /* many threads would drain the transfers' reserve */
    bool ok = buffer || (copy && FAIL_NO_HEAP(fault));
    for (size_t done = 0; ok && done < object->size; done += step) {
        const size_t size = min_u64(step, object->size - done);
        ok = object_copy_out(store, object, done, size, buffer, false, fault) &&
             disk_write(copy, done, buffer, size, fault);
    }
    free(buffer);
    const object_spec_t spec = {object->size, .meta = object->meta, .meta_size = object->meta_size};
    if (ok)
        return shelf_from_disk(store, copy, spec, fault);
    disk_release(copy);
    return NULL;
}

/* Keeps a chain's links where they are. The spans follow. */
typedef struct view {
    lease_t lease;
    size_t count;
    object_t *ranges[];
} view_t;

static void end_view(lease_t *lease)
{
    view_t *view = (view_t *)lease;
    while (view->count)
        object_release(view->ranges[--view->count]);
    free(view);
}

/* NULL unless all of it is in that memory now. */
static object_t *view_chain(const object_t *chain, bool on_device)
{
    const size_t count = chain->n_links;
    view_t *view = malloc(sizeof *view + count * (sizeof(object_t *) + sizeof(span_t)));
    if (!view)
        return NULL;
    *view = (view_t){{end_view}, 0};
    span_t *spans = (span_t *)(view->ranges + count);
    bool is_there = count > 0;
    for (const chain_link_t *link = chain->links; is_there && view->count < count; link++) {
        object_t *range = peek_range(link->object, link->from, link->size, on_device);
        is_there = range && range->on_device == on_device;
        spans[view->count] = (span_t){link->offset, link->size, range ? range->data : NULL};
        view->ranges[view->count++] = range;
    }
    fault_t ignored; /* the caller then makes a copy */
    const bool is_together = is_there && spans->size == chain->size;
    object_t *opened = is_together ? slice_of(view->ranges[0], 0, chain->size, chain->meta_size)
                       : is_there  ? object_scatter(spans, count, chain->size, on_device,
                                                    chain->meta_size, &view->lease, &ignored)
                                   : NULL;
    if (opened)
        copy_bytes(opened->meta, chain->meta, chain->meta_size);
    if (!opened || is_together)
        end_view(&view->lease);
    return opened;
}

static object_t *find_at_hand(object_t *object, bool on_device)
{
    return object->links   ? view_chain(object, on_device)
           : object->shelf ? shelf_peek(object->shelf, on_device)
                           : object_hold(object);
}

object_t *object_find_at_hand(object_t *object)
{
    return find_at_hand(object, object->on_device);
}

/* Many tasks read a shared object, so it is uploaded once for them all. */
static object_t *find_twin(store_t *store, const object_t *shared, fault_t *fault)
{
    object_t *twin = twins_find(store->twins, shared);
    if (!twin && (twin = object_gather(store, shared, 0, shared->size, true, fault)))
        twins_add(store->twins, shared, twin);
    return twin;
}

/* What a view would keep from being spilled, beyond its own size. */
static uint64_t excess_of(const object_t *object)
{
    uint64_t kept = 0;
    const object_t *last = NULL;
    for (size_t i = 0; i < object->n_links; i++) {
        const chain_link_t *link = &object->links[i];
        if (link->object->shelf && link->object != last)
            kept += link->object->size;
        if (link->size < link->object->size)
            last = link->object;
    }
    return kept - min_u64(kept, object->size);
}

object_t *object_open_sparingly(store_t *store, object_t *object, bool on_device,
                                uint64_t *allowance, fault_t *fault)
{
    on_device = on_device && store->gpu;
    if (!object->size || (object_is_at_hand(object) && object->on_device == on_device))
        return object_hold(object);
    if (object->sharer)
        return find_twin(store, object, fault);
    if (object->shelf && object->on_device == on_device)
        return shelf_restore(object, PATIENCE_FULL, fault);
    const uint64_t excess = excess_of(object);
    object_t *found = excess <= *allowance ? find_at_hand(object, on_device) : NULL;
    if (found && found->on_device == on_device) {
        *allowance -= excess;
        return found;
    }
    object_release(found);
    return object_gather(store, object, 0, object->size, on_device, fault);
}

object_t *object_open(store_t *store, object_t *object, bool on_device, fault_t *fault)
{
    uint64_t allowance = 2 * store_step_size(store, on_device);
    return object_open_sparingly(store, object, on_device, &allowance, fault);
}
