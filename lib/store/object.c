/* Making objects, and letting go of them. */
#include "base/memory.h"
#include "store/room.h"
#include "store/segment.h"
#include "store/shelf.h"
#include "store/twins.h"

#include <stdalign.h>

object_t *object_allocate(size_t size, const void *meta, size_t meta_size, size_t tail_size,
                          fault_t *fault)
{
    const size_t meta_room = round_up(meta_size, alignof(max_align_t));
    object_t *object = malloc(sizeof *object + meta_room + tail_size);
    if (!object) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *object = (object_t){.refs = 1,
                         .size = size,
                         .data = (char *)object->tail + meta_room,
                         .meta_size = meta_size,
                         .meta = object->tail};
    if (meta)
        copy_bytes(object->meta, meta, meta_size);
    return object;
}

object_t *object_make(store_t *store, object_spec_t spec, fault_t *fault)
{
    spec.on_device = spec.on_device && store->gpu && spec.size;
    /* Kernels work on whole multiples of their alignment, so they never get an embedded buffer. */
    const bool is_embedded = !spec.on_device && spec.size < KERNEL_ALIGNMENT;
    object_t *object =
        object_allocate(spec.size, spec.meta, spec.meta_size, is_embedded ? spec.size : 0, fault);
    if (!object || is_embedded)
        return object;
    object->on_device = spec.on_device;
    object->pool = store_pool(store, spec.on_device);
    if ((object->data = room_take(store, &spec, fault)))
        return object;
    free(object);
    return NULL;
}

object_t *object_new(store_t *store, size_t size, bool on_device, const void *meta,
                     size_t meta_size, fault_t *fault)
{
    return object_make(
        store, (object_spec_t){size, on_device, meta, meta_size, .patience = PATIENCE_FULL}, fault);
}

object_t *object_new_scratch(store_t *store, size_t size, bool on_device, fault_t *fault)
{
    return object_make(
        store, (object_spec_t){size, on_device, .is_scratch = true, .patience = PATIENCE_FULL},
        fault);
}

object_t *object_new_shared(store_t *store, size_t size, const void *meta, size_t meta_size,
                            patience_t patience)
{
    const uint64_t most = pool_capacity(store->host) / (store->disk ? 2 : 1);
    fault_t ignored;
    if (size > most)
        return NULL;
    object_t *object = NULL;
    if (atomic_fetch_add(&store->shared_bytes, size) + size <= most &&
        room_charge(store, &(object_spec_t){size, .patience = patience}, &ignored)) {
        object = object_allocate(size, meta, meta_size, 0, &ignored);
        if (object && (object->data = segment_create(size, &object->segment))) {
            object->pool = store->host;
            object->sharer = store;
            return object;
        }
        pool_refund(store->host, size);
    }
    store->shared_bytes -= size;
    free(object);
    return NULL;
}

object_t *object_attach(store_t *store, const wire_object_t *description,
                        const wire_segment_t *segment)
{
    fault_t ignored;
    object_t *object = object_allocate(description->size, wire_object_meta(description),
                                       description->meta_size, 0, &ignored);
    if (object && (object->data = segment_attach(segment, description->size))) {
        object->segment = *segment;
        object->sharer = store;
        return object;
    }
    free(object);
    return NULL;
}

object_t *object_wrap(const void *data, size_t size, bool on_device, lease_t *lease, fault_t *fault)
{
    object_t *object = object_allocate(size, NULL, 0, 0, fault);
    if (object) {
        object->data = (void *)data;
        object->on_device = on_device;
        object->lease = lease;
    }
    return object;
}

object_t *object_from_wire(store_t *store, const wire_object_t *description, fault_t *fault)
{
    const object_spec_t spec = {description->size, false, wire_object_meta(description),
                                description->meta_size, .travels_inline = true};
    object_t *object = object_make(store, spec, fault);
    if (object)
        copy_bytes(object->data, wire_object_bytes(description), description->size);
    return object;
}

bool object_charge(store_t *store, object_t *object, size_t counted, fault_t *fault)
{
    const object_spec_t spec = {object->size - min_u64(counted, object->size), object->on_device,
                                .patience = PATIENCE_FULL};
    if (!room_charge(store, &spec, fault))
        return false;
    object->pool = store_pool(store, object->on_device);
    object->charge = spec.size;
    return true;
}

void object_write_off(object_t *object)
{
    if (object->sharer) {
        segment_drop_pages(object->data, object->size);
        object->sharer->shared_bytes -= object->size;
    }
    if (object->pool)
        pool_write_off(object->pool, object->sharer ? NULL : object->data, object->size);
}

void object_write_back(object_t *object)
{
    if (object->sharer)
        object->sharer->shared_bytes += object->size;
    if (object->pool)
        pool_write_back(object->pool, object->size);
}

object_t *object_hold(object_t *object)
{
    atomic_fetch_add_explicit(&object->refs, 1, memory_order_relaxed);
    return object;
}

/* Returns the other object that this one has kept, if any. */
static object_t *free_data(const object_t *object) // NOLINT(misc-no-recursion): chains do not nest
{
    store_t *sharer = object->sharer;
    if (object->pool && (sharer || object->spans))
        pool_refund(object->pool, sharer ? object->size : object->charge);
    else if (object->pool)
        pool_give(object->pool, object->data, object->size);
    if (object->lease)
        object->lease->ended(object->lease);
    if (object->shelf)
        shelf_clear(object->shelf);
    for (size_t i = 0; i < object->n_links; i++)
        object_release(object->links[i].object);
    if (!sharer)
        return object->whole;
    segment_detach(object->data);
    sharer->shared_bytes -= object->pool ? object->size : 0;
    return sharer->twins ? twins_take(sharer->twins, object) : NULL;
}

void object_release(object_t *object) // NOLINT(misc-no-recursion): likewise
{
    while (object && atomic_fetch_sub_explicit(&object->refs, 1, memory_order_acq_rel) == 1) {
        object_t *kept = free_data(object);
        free(object);
        object = kept;
    }
}
