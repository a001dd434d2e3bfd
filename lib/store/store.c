#include "store/store.h"

#include "base/memory.h"
#include "store/access.h"
#include "store/shelf.h"
#include "store/twins.h"

enum {
    RESERVE_SHARE = 16,
    SPARE_CHUNKS = 4, /* for threads that spill and restore, and objects too small to be refused */
    RESERVE_CHUNKS = 2 * TRANSIT_DEPTH + SPARE_CHUNKS,
};

static size_t choose_chunk_size(uint64_t host_limit)
{
    size_t size = LARGEST_CHUNK;
    while (host_limit && size > DISK_SMALLEST_BLOCK &&
           size * RESERVE_CHUNKS * RESERVE_SHARE > host_limit)
        size /= 2;
    return size;
}

static bool open_pools(store_t *store, const store_config_t *config, fault_t *fault)
{
    const bool has_gpu = config->device && config->device->gpu;
    const pool_config_t host = {
        .space = POOL_HOST,
        .limit = config->host_limit,
        .is_sized = config->is_host_sized,
        .unpooled = config->unpooled,
        .allocator = config->host_allocator,
        .reserve = min_u64(RESERVE_CHUNKS * store->chunk_size, config->host_limit / RESERVE_SHARE)};
    const pool_config_t gpu = {.space = POOL_DEVICE,
                               .device = config->device,
                               .limit = config->device_limit,
                               .is_sized = config->is_device_sized,
                               .unpooled = config->unpooled,
                               .allocator = config->device_allocator};
    if (!(store->host = pool_new(&host, fault)))
        return false;
    const pool_config_t transit = {.space = has_gpu ? POOL_PINNED : POOL_HOST,
                                   .device = config->device,
                                   .unpooled = config->unpooled && !has_gpu,
                                   .payer = store->host};
    return (store->transit = pool_new(&transit, fault)) &&
           (!has_gpu || ((store->gpu = pool_new(&gpu, fault)) &&
                         ((store->twins = twins_new()) || FAIL_NO_HEAP(fault))));
}

store_t *store_new(const store_config_t *config, fault_t *fault)
{
    store_t *store = malloc(sizeof *store);
    if (!store) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *store = (store_t){.refs = 1,
                       .self = config->self,
                       .device = config->device,
                       .chunk_size = choose_chunk_size(config->host_limit),
                       .reach = config->reach};
    const bool has_disk = config->reach == SPILL_TO_DISK && config->host_limit;
    const bool has_parts = (store->reaper = reaper_new()) && (store->shelves = shelves_new()) &&
                           (!has_disk || (store->disk = disk_new(config->scratch)));
    if (!(has_parts || FAIL_NO_HEAP(fault)) || !open_pools(store, config, fault)) {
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
    pool_free(store->transit);
    disk_free(store->disk);
    store->transit = NULL;
    store->disk = NULL;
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
    shelves_free(store->shelves);
    reaper_free(store->reaper);
    pool_free(store->gpu);
    pool_free(store->host);
    free(store);
}

store_usage_t store_usage(const store_t *store)
{
    store_usage_t usage = {.host = pool_usage(store->host),
                           .device_spilled = shelves_device_spilled(store->shelves)};
    usage.host.held += pool_usage(store->transit).held;
    if (store->gpu)
        usage.device = pool_usage(store->gpu);
    if (store->disk)
        usage.disk = disk_usage(store->disk);
    return usage;
}

bool store_add(store_t *store, uint64_t id, object_t *object)
{
    object = object_shelve(store, object_hold(object));
    store_drop(store, id);
    if (map_add(&store->objects, id, object))
        return true;
    object_release(object);
    return false;
}

object_t *store_find(const store_t *store, uint64_t id)
{
    return map_get(&store->objects, id);
}

void store_drop(store_t *store, uint64_t id)
{
    object_release(map_remove(&store->objects, id));
}

static void write_inline(store_t *store, const object_t *object, writer_t *message)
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

bool store_publish(store_t *store, uint64_t id, object_t *object, writer_t *message)
{
    wire_object_t description = {.id = id, .owner = store->self, .home = HOME_INLINE};
    if (!object) {
        write_bytes(message, &description, sizeof description);
        return true;
    }
    description.size = object->size;
    description.meta_size = object->meta_size;
    description.is_scattered = object->spans || object->n_links > 1;
    if (object->on_device)
        description.home = HOME_DEVICE;
    else if (!object_fits_inline(object) || !object_is_at_hand(object))
        description.home = object->segment.stamp ? HOME_SHARED : HOME_HOST;
    if (description.home != HOME_INLINE && !store_add(store, id, object))
        return false;
    write_bytes(message, &description, sizeof description);
    write_bytes(message, object->meta, object->meta_size);
    if (description.home == HOME_INLINE)
        write_inline(store, object, message);
    return true;
}
