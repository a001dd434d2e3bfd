/* Getting memory from a pool that may be full: by spilling, and by waiting for what is in transit.
 * Nothing that is waited for needs memory itself, so this cannot deadlock. */
#ifndef GDRT_STORE_ROOM_H
#define GDRT_STORE_ROOM_H

#include "store/store.h"

/* For an object of that size, memory, lifetime and patience. */
void *room_take(store_t *store, const object_spec_t *spec, fault_t *fault);
/* The same, where the memory comes from elsewhere. */
bool room_charge(store_t *store, const object_spec_t *spec, fault_t *fault);

/* Whether it is worth asking again for less: pieces of a few rows are mostly padding, and cannot be
 * spilled. */
bool room_is_left(store_t *store, bool on_device);

#endif
