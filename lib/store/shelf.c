#include "store/shelf.h"

#include "base/journal.h"
#include "base/memory.h"
#include "store/access.h"

#include <pthread.h>

enum { HOST, DEVICE, MEMORIES };
enum {
    QUICK_LOOKS = 8, /* for a caller that cannot wait */
    BLOCKS_PER_CHUNK = 64,
};

/* In its object's tail. The shelves' lock guards it. */
struct shelf {
    store_t *store;
    object_t *object;
    object_t *copies[MEMORIES];
    list_t links[MEMORIES];
    disk_copy_t *on_disk;
    bool is_restoring;
};

struct shelves {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    list_t by_age[MEMORIES]; /* of last use, oldest first */
    size_t n_copies[MEMORIES];
    size_t n_uses;
    _Atomic size_t n_waiters[MEMORIES];
    _Atomic uint64_t progress, device_spilled;
    bool is_abandoned;
};

shelves_t *shelves_new(void)
{
    shelves_t *shelves = calloc(1, sizeof *shelves);
    if (!shelves)
        return NULL;
    pthread_mutex_init(&shelves->lock, NULL);
    pthread_cond_init(&shelves->changed, NULL);
    for (size_t memory = 0; memory < MEMORIES; memory++)
        list_init(&shelves->by_age[memory]);
    return shelves;
}

void shelves_free(shelves_t *shelves)
{
    if (!shelves)
        return;
    pthread_cond_destroy(&shelves->changed);
    pthread_mutex_destroy(&shelves->lock);
    free(shelves);
}

static shelves_t *lock(const store_t *store)
{
    pthread_mutex_lock(&store->shelves->lock);
    return store->shelves;
}

static void unlock(const store_t *store)
{
    pthread_mutex_unlock(&store->shelves->lock);
}

/* These three need the lock. The first takes over the reference, and the second gives it back. */
static void put_copy(shelf_t *shelf, object_t *copy)
{
    shelves_t *shelves = shelf->store->shelves;
    shelf->copies[copy->on_device] = copy;
    list_push_back(&shelves->by_age[copy->on_device], &shelf->links[copy->on_device]);
    shelves->n_copies[copy->on_device]++;
}

static object_t *take_copy(shelf_t *shelf, size_t memory)
{
    object_t *copy = shelf->copies[memory];
    shelf->copies[memory] = NULL;
    list_remove(&shelf->links[memory]);
    shelf->store->shelves->n_copies[memory] -= copy != NULL;
    return copy;
}

static object_t *use_copy(shelf_t *shelf, size_t memory)
{
    object_t *copy = take_copy(shelf, memory);
    if (copy)
        put_copy(shelf, object_hold(copy));
    return copy;
}

static object_t *shelf_new(store_t *store, object_spec_t spec, fault_t *fault)
{
    object_t *object =
        object_allocate(spec.size, spec.meta, spec.meta_size, sizeof(shelf_t), fault);
    if (!object)
        return NULL;
    shelf_t *shelf = object->shelf = object->data;
    object->data = NULL;
    object->on_device = spec.on_device;
    *shelf = (shelf_t){.store = store, .object = object};
    for (size_t memory = 0; memory < MEMORIES; memory++)
        list_init(&shelf->links[memory]);
    return object;
}

static bool can_be_spilled(const store_t *store, const object_t *object)
{
    return object && object->pool && !object->segment.stamp &&
           pool_capacity(object->pool) != UINT64_MAX && store_can_spill(store, object->on_device);
}

static object_t *shelve(store_t *store, object_t *object)
{
    const object_spec_t spec = {object->size, object->on_device, object->meta,
                                .meta_size = object->meta_size};
    fault_t ignored; /* it then stays where it is */
    object_t *shelved = shelf_new(store, spec, &ignored);
    if (!shelved)
        return object;
    lock(store);
    put_copy(shelved->shelf, object);
    unlock(store);
    return shelved;
}

object_t *object_shelve(store_t *store, object_t *object)
{
    return can_be_spilled(store, object) && !object_fits_inline(object) ? shelve(store, object)
                                                                        : object;
}

object_t *object_shelve_part(store_t *store, object_t *object)
{
    return can_be_spilled(store, object) &&
                   (!object_fits_inline(object) ||
                    pool_usage(store->host).used > store_step_size(store, false))
               ? shelve(store, object)
               : object;
}

disk_copy_t *shelf_reserve_disk(const store_t *store, uint64_t size, fault_t *fault)
{
    const size_t block = max_u64(store->chunk_size / BLOCKS_PER_CHUNK, DISK_SMALLEST_BLOCK);
    return disk_reserve(store->disk, size, min_u64(block, DISK_LARGEST_BLOCK), fault);
}

object_t *shelf_from_disk(store_t *store, disk_copy_t *copy, object_spec_t spec, fault_t *fault)
{
    object_t *object = shelf_new(store, spec, fault);
    if (object)
        object->shelf->on_disk = copy;
    else
        disk_release(copy);
    return object;
}

void shelf_clear(shelf_t *shelf)
{
    shelves_t *shelves = lock(shelf->store);
    object_t *on_host = take_copy(shelf, HOST), *on_device = take_copy(shelf, DEVICE);
    shelves->n_uses++; /* until the pool has the room */
    unlock(shelf->store);
    object_release(on_host);
    object_release(on_device);
    disk_release(shelf->on_disk);
    shelves_end_use(shelves);
}

object_t *shelf_peek(shelf_t *shelf, bool on_device)
{
    lock(shelf->store);
    object_t *copy = use_copy(shelf, shelf->copies[on_device] ? on_device : !on_device);
    unlock(shelf->store);
    return copy;
}

const disk_copy_t *shelf_on_disk(const shelf_t *shelf)
{
    return shelf->on_disk;
}

/* With `claims`, NULL means that the caller is now the one to restore it. */
static object_t *await_restored(shelf_t *shelf, bool claims)
{
    shelves_t *shelves = lock(shelf->store);
    while (shelf->is_restoring)
        pthread_cond_wait(&shelves->changed, &shelves->lock);
    object_t *copy = use_copy(shelf, shelf->object->on_device);
    shelf->is_restoring = claims && !copy;
    unlock(shelf->store);
    return copy;
}

object_t *shelf_restore(object_t *object, patience_t patience, fault_t *fault)
{
    shelf_t *shelf = object->shelf;
    object_t *found = await_restored(shelf, false);
    if (found)
        return found;
    const object_spec_t spec = {object->size, object->on_device, object->meta, object->meta_size,
                                .patience = patience};
    object_t *copy = object_make(shelf->store, spec, fault);
    if (!copy || (found = await_restored(shelf, true))) {
        object_release(copy);
        return found;
    }
    const uint64_t start = journal_clock();
    const bool ok =
        object_copy_out(shelf->store, object, 0, object->size, copy->data, copy->on_device, fault);
    if (ok && copy->on_device)
        journal_add_move(DEED_READ_BACK, TIER_OF_HOST, start, object->size);
    shelves_t *shelves = lock(shelf->store);
    if (ok)
        put_copy(shelf, object_hold(copy));
    shelf->is_restoring = false;
    pthread_cond_broadcast(&shelves->changed);
    unlock(shelf->store);
    if (ok)
        return copy;
    object_release(copy);
    return NULL;
}

bool shelf_keep_near(shelf_t *shelf)
{
    lock(shelf->store);
    object_t *copy = take_copy(shelf, shelf->object->on_device);
    if (copy)
        put_copy(shelf, copy);
    unlock(shelf->store);
    return copy;
}

static bool write_by_chunks(store_t *store, const object_t *copy, disk_copy_t *on_disk,
                            fault_t *fault)
{
    void *buffer = pool_take(store->transit, store->chunk_size, fault);
    bool ok = buffer;
    for (size_t done = 0; ok && done < copy->size; done += store->chunk_size) {
        const size_t size = min_u64(store->chunk_size, copy->size - done);
        if (copy->spans) /* what lies between them would be another object's */
            memset(buffer, 0, size);
        ok = object_copy_out(store, copy, done, size, buffer, false, fault) &&
             disk_write(on_disk, done, buffer, size, fault);
    }
    if (buffer)
        pool_give(store->transit, buffer, store->chunk_size);
    return ok;
}

static bool save_on_disk(shelf_t *shelf, const object_t *copy, fault_t *fault)
{
    store_t *store = shelf->store;
    disk_copy_t *on_disk = shelf_reserve_disk(store, copy->size, fault);
    if (!on_disk ||
        !(copy->on_device || copy->spans ? write_by_chunks(store, copy, on_disk, fault)
                                         : disk_write(on_disk, 0, copy->data, copy->size, fault))) {
        disk_release(on_disk);
        return false;
    }
    lock(store);
    shelf->on_disk = on_disk;
    unlock(store);
    return true;
}

static bool save_on_host(shelf_t *shelf, const object_t *copy, fault_t *fault)
{
    store_t *store = shelf->store;
    const object_spec_t spec = {copy->size, false, copy->meta, copy->meta_size,
                                .patience = PATIENCE_SPILL};
    object_t *lower = object_make(store, spec, fault);
    const uint64_t start = journal_clock();
    if (!lower || !object_copy_out(store, copy, 0, copy->size, lower->data, false, fault)) {
        object_release(lower);
        return false;
    }
    journal_add_move(DEED_SPILL, TIER_OF_HOST, start, copy->size);
    lock(store);
    put_copy(shelf, lower);
    unlock(store);
    return true;
}

static bool save(shelf_t *shelf, const object_t *copy, fault_t *fault)
{
    const store_t *store = shelf->store;
    if (!copy->on_device)
        return save_on_disk(shelf, copy, fault);
    const bool skips_host = store->disk && copy->size > pool_capacity(store->host) / 2;
    if ((skips_host || !save_on_host(shelf, copy, fault)) &&
        !(store->disk && (skips_host || fault->status == GDRT_ERR_MEMORY) &&
          save_on_disk(shelf, copy, fault)))
        return false;
    store->shelves->device_spilled += copy->size;
    return true;
}

static bool is_saved(const shelf_t *shelf, size_t memory)
{
    return shelf->on_disk || shelf->copies[!memory];
}

/* False if the object is going, and its last holder waits for the lock. */
static bool hold_if_alive(object_t *object)
{
    size_t refs = object->refs;
    while (refs && !atomic_compare_exchange_weak(&object->refs, &refs, refs + 1))
        continue;
    return refs;
}

/* With the lock. Those that it passes over go to the back, so that they are not met each time.
 * The victim's object is held, unless its copy is saved. */
static shelf_t *find_victim(const store_t *store, size_t memory, patience_t patience)
{
    shelves_t *shelves = store->shelves;
    const bool can_save = patience > PATIENCE_NONE && (memory == DEVICE || store->disk);
    size_t looks = shelves->n_copies[memory];
    if (patience == PATIENCE_NONE)
        looks = min_u64(looks, QUICK_LOOKS);
    for (list_t *link = shelves->by_age[memory].next, *next; looks--; link = next) {
        shelf_t *shelf = CONTAINER_OF(link - memory, shelf_t, links);
        next = link->next;
        if (shelf->copies[memory]->refs > 1)
            put_copy(shelf, take_copy(shelf, memory));
        else if (is_saved(shelf, memory) || !shelf->object->refs ||
                 (can_save && hold_if_alive(shelf->object)))
            return shelf;
    }
    return NULL;
}

/* A copy stays if somebody has come to use it meanwhile, or it cannot be saved; then it goes last.
 */
static bool save_and_drop(shelf_t *shelf, object_t *copy, fault_t *fault)
{
    const store_t *store = shelf->store;
    const bool ok = save(shelf, copy, fault);
    lock(store);
    const bool drops = is_saved(shelf, copy->on_device) && copy->refs == 2;
    take_copy(shelf, copy->on_device);
    if (!drops)
        put_copy(shelf, copy);
    unlock(store);
    if (drops)
        object_release(copy);
    object_release(shelf->object);
    return ok;
}

/* When the tier below is full, a younger copy that is already there can still go. */
static bool drop_saved_copy(const store_t *store, size_t memory)
{
    shelves_t *shelves = lock(store);
    object_t *copy = NULL;
    LIST_EACH (link, &shelves->by_age[memory]) {
        shelf_t *shelf = CONTAINER_OF(link - memory, shelf_t, links);
        if (shelf->copies[memory]->refs == 1 && is_saved(shelf, memory)) {
            copy = take_copy(shelf, memory);
            break;
        }
    }
    unlock(store);
    const bool found = copy;
    object_release(copy);
    return found;
}

eviction_t shelves_evict(store_t *store, bool on_device, patience_t patience, fault_t *fault)
{
    shelves_t *shelves = lock(store);
    shelf_t *shelf = find_victim(store, on_device, patience);
    if (!shelf) {
        unlock(store);
        return EVICTED_NOTHING;
    }
    const bool must_save = !is_saved(shelf, on_device) && shelf->object->refs;
    object_t *copy =
        must_save ? object_hold(shelf->copies[on_device]) : take_copy(shelf, on_device);
    shelves->n_uses++;
    unlock(store);
    const bool ok =
        !must_save || save_and_drop(shelf, copy, fault) || drop_saved_copy(store, on_device);
    object_release(copy);
    shelves_end_use(shelves);
    return ok ? EVICTED_ONE : EVICTION_FAILED;
}

void shelves_begin_use(shelves_t *shelves)
{
    pthread_mutex_lock(&shelves->lock);
    shelves->n_uses++;
    pthread_mutex_unlock(&shelves->lock);
}

void shelves_end_use(shelves_t *shelves)
{
    pthread_mutex_lock(&shelves->lock);
    shelves->n_uses--;
    shelves->progress++;
    if (shelves->n_waiters[HOST] || shelves->n_waiters[DEVICE])
        pthread_cond_broadcast(&shelves->changed);
    pthread_mutex_unlock(&shelves->lock);
}

uint64_t shelves_progress(shelves_t *shelves)
{
    return shelves->progress;
}

bool shelves_await_progress(shelves_t *shelves, bool on_device, uint64_t seen)
{
    pthread_mutex_lock(&shelves->lock);
    shelves->n_waiters[on_device]++;
    while (shelves->progress == seen && shelves->n_uses && !shelves->is_abandoned)
        pthread_cond_wait(&shelves->changed, &shelves->lock);
    shelves->n_waiters[on_device]--;
    const bool has_progressed = shelves->progress != seen;
    pthread_mutex_unlock(&shelves->lock);
    return has_progressed;
}

bool shelves_have_waiter(const shelves_t *shelves, bool on_device)
{
    return shelves->n_waiters[on_device];
}

void shelves_abandon(shelves_t *shelves)
{
    pthread_mutex_lock(&shelves->lock);
    shelves->is_abandoned = true;
    pthread_cond_broadcast(&shelves->changed);
    pthread_mutex_unlock(&shelves->lock);
}

uint64_t shelves_device_spilled(const shelves_t *shelves)
{
    return shelves->device_spilled;
}
