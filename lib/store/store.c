#include "store/store.h"

#include "store/segment.h"
#include "store/spans.h"
#include "store/twins.h"

#include <stdalign.h>

static bool open_pools(store_t *store, const store_config_t *config, fault_t *fault)
{
    pool_config_t pool = {POOL_HOST, config->device, config->host_limit, config->unpooled,
                          config->host_allocator};
    if (!(store->host = pool_new(&pool, fault)))
        return false;
    if (!config->device || !config->device->gpu)
        return true;
    pool.space = POOL_DEVICE;
    pool.limit = config->device_limit;
    pool.allocator = config->device_allocator;
    if (!(store->gpu = pool_new(&pool, fault)))
        return false;
    store->pinned =
        pool_new(&(pool_config_t){.space = POOL_PINNED, .device = config->device}, fault);
    return store->pinned && ((store->twins = twins_new()) || FAIL_NO_HEAP(fault));
}

store_t *store_new(const store_config_t *config, fault_t *fault)
{
    store_t *store = malloc(sizeof *store);
    if (!store) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *store = (store_t){.refs = 1, .self = config->self, .device = config->device};
    if (!((store->reaper = reaper_new()) || FAIL_NO_HEAP(fault)) ||
        !open_pools(store, config, fault)) {
        store_free(store);
        return NULL;
    }
    return store;
}

void store_free(store_t *store)
{
    if (!store)
        return;
    MAP_EACH (slot, &store->objects)
        object_release(slot->value);
    map_free(&store->objects);
    reaper_stop(store->reaper);
    while (store->twins && twins_evict(store->twins))
        continue;
    pool_close(store->gpu);
    pool_free(store->pinned);
    store_release(store);
}

store_t *store_hold(store_t *store)
{
    store->refs++;
    return store;
}

void store_release(store_t *store)
{
    if (--store->refs)
        return;
    twins_free(store->twins);
    reaper_free(store->reaper);
    pool_free(store->gpu);
    pool_free(store->host);
    free(store);
}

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

typedef void *take_fn(pool_t *pool, size_t size, fault_t *fault);

static object_t *make(store_t *store, take_fn *take, size_t size, bool on_device, const void *meta,
                      size_t meta_size, fault_t *fault)
{
    on_device = on_device && store->gpu && size;
    /* Kernels work on whole multiples of their alignment, so they never get an embedded buffer. */
    const bool is_embedded = !on_device && size < KERNEL_ALIGNMENT;
    object_t *object = object_allocate(size, meta, meta_size, is_embedded ? size : 0, fault);
    if (!object || is_embedded)
        return object;
    object->on_device = on_device;
    object->pool = on_device ? store->gpu : store->host;
    while (!(object->data = take(object->pool, size, fault))) {
        if (!on_device || !twins_evict(store->twins)) {
            free(object);
            return NULL;
        }
    }
    return object;
}

object_t *object_new(store_t *store, size_t size, bool on_device, const void *meta,
                     size_t meta_size, fault_t *fault)
{
    return make(store, pool_take, size, on_device, meta, meta_size, fault);
}

object_t *object_new_scratch(store_t *store, size_t size, bool on_device, fault_t *fault)
{
    return make(store, pool_take_scratch, size, on_device, NULL, 0, fault);
}

object_t *object_new_shared(store_t *store, size_t size, const void *meta, size_t meta_size)
{
    if (!pool_charge(store->host, size))
        return NULL;
    fault_t ignored;
    object_t *object = object_allocate(size, meta, meta_size, 0, &ignored);
    if (object && (object->data = segment_create(size, &object->segment))) {
        object->pool = store->host;
        object->twins = store->twins;
        return object;
    }
    pool_refund(store->host, size);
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
        object->twins = store->twins;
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

object_t *object_slice(object_t *whole, size_t offset, size_t size, fault_t *fault)
{
    if (size == whole->size)
        return object_hold(whole);
    object_t *slice = object_allocate(size, NULL, 0, 0, fault);
    if (slice && size) {
        slice->data = (char *)whole->data + offset;
        slice->on_device = whole->on_device;
        slice->whole = object_hold(whole->whole ? whole->whole : whole);
    }
    return slice;
}

object_t *object_from_wire(store_t *store, const wire_object_t *description, bool on_device,
                           fault_t *fault)
{
    const bool is_inline = description->home == HOME_INLINE;
    object_t *object = object_new(store, description->size, on_device && !is_inline,
                                  wire_object_meta(description), description->meta_size, fault);
    if (object && is_inline)
        copy_bytes(object->data, wire_object_bytes(description), description->size);
    return object;
}

object_t *object_hold(object_t *object)
{
    atomic_fetch_add_explicit(&object->refs, 1, memory_order_relaxed);
    return object;
}

static void free_data(const object_t *object)
{
    if (object->segment.stamp) {
        segment_detach(object->data);
        if (object->pool)
            pool_refund(object->pool, object->size);
    } else if (object->pool) {
        pool_give(object->pool, object->data, object->size);
    } else if (object->lease) {
        object->lease->ended(object->lease);
    }
}

void object_release(object_t *object)
{
    while (object && atomic_fetch_sub_explicit(&object->refs, 1, memory_order_acq_rel) == 1) {
        object_t *held = object->twins ? twins_take(object->twins, object) : object->whole;
        free_data(object);
        free(object);
        object = held;
    }
}

bool store_add(store_t *store, uint64_t id, object_t *object)
{
    store_drop(store, id);
    if (!map_add(&store->objects, id, object))
        return false;
    object_hold(object);
    return true;
}

object_t *store_find(const store_t *store, uint64_t id)
{
    return map_get(&store->objects, id);
}

void store_drop(store_t *store, uint64_t id)
{
    object_release(map_remove(&store->objects, id));
}

static void write_inline(const store_t *store, const object_t *object, writer_t *message)
{
    if (!object->spans) {
        write_bytes(message, object->data, object->size);
        return;
    }
    char bytes[WIRE_MAX_INLINE] = {0};
    fault_t impossible;
    object_read(store, object, 0, object->size, (copy_target_t){.data = bytes}, &impossible);
    write_bytes(message, bytes, object->size);
}

void store_publish(store_t *store, uint64_t id, object_t *object, writer_t *message)
{
    wire_object_t description = {.id = id, .owner = store->self, .home = HOME_INLINE};
    if (!object) {
        write_bytes(message, &description, sizeof description);
        return;
    }
    description.size = object->size;
    description.meta_size = object->meta_size;
    description.is_scattered = object->spans != NULL;
    if (object->on_device)
        description.home = HOME_DEVICE;
    else if (object->size > WIRE_MAX_INLINE)
        description.home = object->segment.stamp ? HOME_SHARED : HOME_HOST;
    write_bytes(message, &description, sizeof description);
    write_bytes(message, object->meta, object->meta_size);
    if (description.home == HOME_INLINE)
        write_inline(store, object, message);
    else if (!store_add(store, id, object))
        message->failed = true;
}
