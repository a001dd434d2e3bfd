/* The GPU's copies of the shared host objects that tasks have read last. Many tasks read such an
 * object, and this saves each of them an upload. Thread-safe. */
#ifndef GDRT_STORE_TWINS_H
#define GDRT_STORE_TWINS_H

#include "store/store.h"

typedef struct twins twins_t;

twins_t *twins_new(void);
/* Every original must have gone. Accepts NULL. */
void twins_free(twins_t *twins);

/* A new reference, or NULL. */
object_t *twins_find(twins_t *twins, const object_t *original);
/* Takes a reference of its own. The twin must be complete. */
void twins_add(twins_t *twins, const object_t *original, object_t *twin);
/* For an original that is going: the reference that was kept, or NULL. */
object_t *twins_take(twins_t *twins, const object_t *original);
/* Lets go of the one that was used longest ago. False if there is none. */
bool twins_evict(twins_t *twins);

#endif
