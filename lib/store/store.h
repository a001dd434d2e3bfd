/* A rank's memory: its pools, and the immutable, counted objects that live in them. */
#ifndef GDRT_STORE_STORE_H
#define GDRT_STORE_STORE_H

#include "base/map.h"
#include "store/disk.h"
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

/* Some bytes of a chain: those of another object, from `from` on. */
typedef struct chain_link {
    size_t offset, size;
    struct object *object;
    size_t from;
} chain_link_t;

/* Bytes, and a little metadata that is always on the host and travels with the object's
 * description. Its maker fills both before anyone else sees it.
 *
 * An object is *at hand* if it has `data` or `spans`. Those bytes stay where they are for as long
 * as anybody holds it. What is stored, or waits to be used, is *shelved* instead, or is a *chain*
 * of such objects: its bytes may be in any tier, and are reached through access.h. */
typedef struct object {
    _Atomic size_t refs;
    size_t size;
    void *data;          /* aligned for any type, unless it is a slice or leased */
    const span_t *spans; /* if it is scattered: see spans.h */
    size_t n_spans;
    const chain_link_t *links; /* see chain.h */
    size_t n_links;
    struct shelf *shelf;     /* see shelf.h */
    bool on_device;          /* where it is, or if it is not at hand, where it belongs */
    bool must_travel_inline; /* whatever its size; it is on the host, and in one piece */
    size_t meta_size;
    void *meta;
    pool_t *pool;           /* that `data` goes back to, or is charged to, if any */
    size_t charge;          /* what a scattered object counts for there */
    struct object *whole;   /* that `data` is a slice of, if any */
    wire_segment_t segment; /* if `data` is shared; another process's unless there is a pool */
    struct store *sharer;   /* of such a segment, which may have its copy on the GPU */
    lease_t *lease;         /* if its bytes are lent */
    max_align_t tail[];     /* the metadata, and the data of a small host object */
} object_t;

static inline bool object_is_at_hand(const object_t *object)
{
    return !object->shelf && !object->links;
}

static inline bool object_fits_inline(const object_t *object)
{
    return !object->on_device && (object->size <= WIRE_MAX_INLINE || object->must_travel_inline);
}

/* How far down data may go. */
typedef enum spill_reach { SPILL_NOWHERE, SPILL_TO_HOST, SPILL_TO_DISK } spill_reach_t;

typedef struct store_config {
    uint32_t self;
    device_t *device;                    /* NULL where there is neither a worker nor a GPU */
    uint64_t host_limit, device_limit;   /* 0 for none, and then nothing is spilled from there */
    bool is_host_sized, is_device_sized; /* the user gave it, so the pool is taken whole */
    spill_reach_t reach;
    const char *scratch; /* the folder to spill to */
    bool unpooled;
    allocator_t host_allocator, device_allocator;
} store_config_t;

typedef struct store {
    _Atomic size_t refs;
    uint32_t self;
    device_t *device;
    pool_t *host, *gpu; /* the latter only with a GPU */
    pool_t *transit;    /* for data on its way, from a reserve of the host's; pinned with a GPU */
    /* Of a buffer from there: a power of two. The job lowers it to the least of any rank's. */
    size_t chunk_size;
    spill_reach_t reach;
    disk_t *disk; /* NULL unless data may go there */
    struct shelves *shelves;
    reaper_t *reaper;
    struct twins *twins;
    _Atomic uint64_t shared_bytes;  /* in its own segments */
    _Atomic uint64_t n_shortages;   /* claims that have found a budget full */
    _Atomic uint32_t n_making_room; /* those of them that have not ended */
    map_t objects;                  /* what peers may fetch, by id; guarded by the loop's lock */
} store_t;

enum { LARGEST_CHUNK = 4 << 20 };
enum { TRANSIT_DEPTH = 6 }; /* chunks that the reserve has room for, in each direction */

store_t *store_new(const store_config_t *config, fault_t *fault);
/* Every object must have been released, except for the store's own references, and objects at hand
 * whose holders hold the store too; of those, only the host's keep their bytes. Accepts NULL. */
void store_free(store_t *store);
store_t *store_hold(store_t *store);
void store_release(store_t *store);

static inline pool_t *store_pool(const store_t *store, bool on_device)
{
    return on_device && store->gpu ? store->gpu : store->host;
}

/* How much input to work on at a time, so that scratch space and output fit beside it. */
static inline uint64_t store_step_size(const store_t *store, bool on_device)
{
    return pool_capacity(store_pool(store, on_device)) / 8;
}

static inline bool store_can_spill(const store_t *store, bool on_device)
{
    return on_device && store->gpu ? store->reach >= SPILL_TO_HOST : store->disk != NULL;
}

/* No process has so much to copy from: such a size is a mistake, and is refused unread. */
#define LARGEST_COPY (UINT64_C(1) << 46)

/* Whether a copy that nobody needs in one piece had better be made in steps. */
static inline bool store_is_large(const store_t *store, uint64_t size, bool on_device)
{
    return store->disk && size > store_step_size(store, on_device) && size <= LARGEST_COPY;
}

typedef struct store_usage {
    pool_usage_t host, device; /* the host's includes the transit buffers */
    disk_usage_t disk;
    uint64_t device_spilled; /* bytes that have been copied off the GPU to make room */
} store_usage_t;

/* Any thread. */
store_usage_t store_usage(const store_t *store);

/* Objects may be made, held and released on any thread. */

/* What a caller can wait for when a memory is full. */
typedef enum patience {
    PATIENCE_NONE,  /* as under the loop's lock */
    PATIENCE_SPILL, /* other data being moved down */
    PATIENCE_FULL, /* also transfers and streams letting go of theirs; never with the loop's lock */
} patience_t;

typedef struct object_spec {
    size_t size;
    bool on_device;   /* which means the host where there is no GPU */
    const void *meta; /* may be NULL, to be filled later */
    size_t meta_size;
    bool is_scratch; /* it ends with its task */
    patience_t patience;
    bool travels_inline; /* so it is small, and is made at once, even beyond the limit */
} object_spec_t;

object_t *object_make(store_t *store, object_spec_t spec, fault_t *fault);
/* These two with PATIENCE_FULL. */
object_t *object_new(store_t *store, size_t size, bool on_device, const void *meta,
                     size_t meta_size, fault_t *fault);
object_t *object_new_scratch(store_t *store, size_t size, bool on_device, fault_t *fault);
/* In memory that the node's other processes can attach. That cannot be spilled, so such objects get
 * at most half of the budget. NULL if it cannot be had. */
object_t *object_new_shared(store_t *store, size_t size, const void *meta, size_t meta_size,
                            patience_t patience);
/* Another process's shared object, which is read-only here. NULL if it cannot be reached. */
object_t *object_attach(store_t *store, const wire_object_t *description,
                        const wire_segment_t *segment);
/* Around the application's memory, which is not empty. `lease` may be NULL. */
object_t *object_wrap(const void *data, size_t size, bool on_device, lease_t *lease,
                      fault_t *fault);
/* A bare object, whose `data` is `tail_size` bytes behind its metadata. */
object_t *object_allocate(size_t size, const void *meta, size_t meta_size, size_t tail_size,
                          fault_t *fault);
/* An object with the size, metadata and bytes of a description that is inline. */
object_t *object_from_wire(store_t *store, const wire_object_t *description, fault_t *fault);
/* Counts a scattered object's bytes against the budget, with PATIENCE_FULL. It can then be shelved,
 * and spilling it ends its lease. `counted` bytes are left out, which the lease has from the pool.
 */
bool object_charge(store_t *store, object_t *object, size_t counted, fault_t *fault);
/* Takes over the reference to an object that is complete, and gives one to the same bytes, which
 * can be spilled whenever nobody holds them at hand. What cannot be spilled is returned as it is,
 * as is NULL. Never waits. */
object_t *object_shelve(store_t *store, object_t *object);
/* The same for one of many parts. Where memory is short, even one that could travel inline is. */
object_t *object_shelve_part(store_t *store, object_t *object);
/* pool_write_off and pool_write_back, for a host object from object_make or object_new_shared. */
void object_write_off(object_t *object);
void object_write_back(object_t *object);
object_t *object_hold(object_t *object);
/* Never waits. Accepts NULL. */
void object_release(object_t *object);

/* The rest need the loop's lock. */

/* Shelves it, with a reference of its own. False when out of memory. */
bool store_add(store_t *store, uint64_t id, object_t *object);
object_t *store_find(const store_t *store, uint64_t id);
/* Harmless for an id that is not there. */
void store_drop(store_t *store, uint64_t id);

/* Writes an object's description. A small host object that is at hand goes inside it; any other is
 * added to the store, to be fetched. NULL stands for an empty object. False if the store has no
 * memory for it, and then nothing is written. */
bool store_publish(store_t *store, uint64_t id, object_t *object, writer_t *message);

#endif
