/* Shelved objects. Each has a copy of its bytes in one or more tiers: the GPU, the host and the
 * disk. A copy in memory is an ordinary object, so whoever uses it holds it, and one that only its
 * shelf holds may be moved down. Thread-safe. */
#ifndef GDRT_STORE_SHELF_H
#define GDRT_STORE_SHELF_H

#include "store/store.h"

typedef struct shelf shelf_t;
typedef struct shelves shelves_t;

/* NULL when out of memory. */
shelves_t *shelves_new(void);
/* Every shelved object must have gone. Accepts NULL. */
void shelves_free(shelves_t *shelves);

/* Room in the spill file, to be written in pieces of the store's chunk size. Never waits. */
disk_copy_t *shelf_reserve_disk(const store_t *store, uint64_t size, fault_t *fault);
/* A shelved object that is only there. Takes over the copy, also on failure. */
object_t *shelf_from_disk(store_t *store, disk_copy_t *copy, object_spec_t spec, fault_t *fault);
/* For an object that is going. */
void shelf_clear(shelf_t *shelf);

/* A new reference to a copy in memory, at best in that one. With none it is NULL, and then there is
 * one on disk. Never waits. */
object_t *shelf_peek(shelf_t *shelf, bool on_device);
const disk_copy_t *shelf_on_disk(const shelf_t *shelf);
/* The same, in the memory where the object belongs, to which it is brought back if need be. */
object_t *shelf_restore(object_t *object, patience_t patience, fault_t *fault);

/* Counts as a use. False if it would have to be restored. */
bool shelf_keep_near(shelf_t *shelf);

typedef enum eviction { EVICTED_NOTHING, EVICTED_ONE, EVICTION_FAILED } eviction_t;

/* Lets go of the copy in that memory which was used longest ago. With PATIENCE_NONE, only of one
 * that need not be saved first. */
eviction_t shelves_evict(store_t *store, bool on_device, patience_t patience, fault_t *fault);

/* Something holds memory for now, and will let go of it without needing more. */
void shelves_begin_use(shelves_t *shelves);
void shelves_end_use(shelves_t *shelves);
/* How many such uses have ended. */
uint64_t shelves_progress(shelves_t *shelves);
/* Waits, for the sake of room in that memory, until it is beyond `seen`. False if it never will be.
 */
bool shelves_await_progress(shelves_t *shelves, bool on_device, uint64_t seen);
bool shelves_have_waiter(const shelves_t *shelves, bool on_device);
/* The job is ending, so transfers may not. */
void shelves_abandon(shelves_t *shelves);

uint64_t shelves_device_spilled(const shelves_t *shelves);

#endif
