/* A rank's memory: its pools, and the immutable, counted objects that live in them. */
#ifndef GDRT_STORE_STORE_H
#define GDRT_STORE_STORE_H

#include "base/map.h"
#include "store/pool.h"
#include "store/reaper.h"
#include "wire/messages.h"

#include <stdatomic.h>

/* Stands for memory of another's. `ended` runs on whichever thread lets go of it last. */
typedef struct lease {
    void (*ended)(struct lease *lease);
} lease_t;

/* Some bytes of a scattered object. */
typedef struct span {
    size_t offset, size;
    const void *data;
} span_t;

/* Bytes in one memory, and a little metadata that is always on the host and travels with the
 * object's description. Its maker fills both before anyone else sees it. */
typedef struct object {
    _Atomic size_t refs;
    size_t size;
    void *data; /* NULL only if it is scattered; aligned for any type unless a slice or leased */
    const span_t *spans; /* if it is scattered: see spans.h */
    size_t n_spans;
    bool on_device;
    size_t meta_size;
    void *meta;
    pool_t *pool;           /* that `data` goes back to, or is charged to, if any */
    struct object *whole;   /* that `data` is a slice of, if any */
    wire_segment_t segment; /* if `data` is shared; another process's unless there is a pool */
    struct twins *twins;    /* that may have its copy on the GPU */
    lease_t *lease;         /* if its bytes are lent */
    max_align_t tail[];     /* the metadata, and the data of a small host object */
} object_t;

typedef struct store_config {
    uint32_t self;
    device_t *device; /* NULL where there is neither a worker nor a GPU */
    uint64_t host_limit, device_limit;
    bool unpooled;
    allocator_t host_allocator, device_allocator;
} store_config_t;

typedef struct store {
    _Atomic size_t refs;
    uint32_t self;
    device_t *device;
    pool_t *host, *gpu, *pinned; /* the last two only with a GPU */
    reaper_t *reaper;
    struct twins *twins;
    map_t objects; /* what peers may fetch, by id; guarded by the loop's lock */
} store_t;

store_t *store_new(const store_config_t *config, fault_t *fault);
/* Every object must have been released, except for the store's own references, and objects whose
 * holders hold the store too; of those, only the host's keep their bytes. Accepts NULL. */
void store_free(store_t *store);
store_t *store_hold(store_t *store);
void store_release(store_t *store);

/* Objects may be made, held and released on any thread. */

/* `on_device` means the host where there is no GPU. `meta` may be NULL, to be filled later. */
object_t *object_new(store_t *store, size_t size, bool on_device, const void *meta,
                     size_t meta_size, fault_t *fault);
/* One that ends with its task. */
object_t *object_new_scratch(store_t *store, size_t size, bool on_device, fault_t *fault);
/* In memory that the node's other processes can attach. NULL if that cannot be had. */
object_t *object_new_shared(store_t *store, size_t size, const void *meta, size_t meta_size);
/* Another process's shared object, which is read-only here. NULL if it cannot be reached. */
object_t *object_attach(store_t *store, const wire_object_t *description,
                        const wire_segment_t *segment);
/* Around the application's memory, which is not empty. `lease` may be NULL. */
object_t *object_wrap(const void *data, size_t size, bool on_device, lease_t *lease,
                      fault_t *fault);
/* A bare object, whose `data` is `tail_size` bytes behind its metadata. */
object_t *object_allocate(size_t size, const void *meta, size_t meta_size, size_t tail_size,
                          fault_t *fault);
/* A slice that is the whole object keeps its metadata. A scattered object has no other. */
object_t *object_slice(object_t *whole, size_t offset, size_t size, fault_t *fault);
/* An object with a description's size and metadata, and with its bytes if they are inline. */
object_t *object_from_wire(store_t *store, const wire_object_t *description, bool on_device,
                           fault_t *fault);
object_t *object_hold(object_t *object);
/* Accepts NULL. */
void object_release(object_t *object);

/* The rest need the loop's lock. */

/* Takes a reference of its own. False when out of memory. */
bool store_add(store_t *store, uint64_t id, object_t *object);
object_t *store_find(const store_t *store, uint64_t id);
/* Harmless for an id that is not there. */
void store_drop(store_t *store, uint64_t id);

/* Writes an object's description. A small host object goes inside it; any other is added to the
 * store, to be fetched. NULL stands for an empty object. Out of memory, it fails the writer. */
void store_publish(store_t *store, uint64_t id, object_t *object, writer_t *message);

#endif
