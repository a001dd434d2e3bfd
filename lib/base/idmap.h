/* A map from ids to pointers, for ids that are mostly consecutive. Neighbours share a page, so it
 * stays in the cache at any size, where a hash map would miss on each id. A zeroed one is empty. */
#ifndef GDRT_BASE_IDMAP_H
#define GDRT_BASE_IDMAP_H

#include "base/map.h"

enum { IDMAP_RECENT = 64 };

typedef struct idmap {
    map_t pages;
    struct id_page *spare; /* saves an allocation when ids come and go one at a time */
    struct id_page *recent[IDMAP_RECENT]; /* by key; most look-ups end here */
    size_t count;
} idmap_t;

void *idmap_get(idmap_t *map, uint64_t id);
/* `id` must be absent, and `value` not NULL. False when out of memory. */
bool idmap_add(idmap_t *map, uint64_t id, void *value);
/* `id` must be present. */
void idmap_remove(idmap_t *map, uint64_t id);
/* `visit` may not change the map. */
void idmap_each(const idmap_t *map, void (*visit)(void *value, void *arg), void *arg);
void idmap_free(idmap_t *map);

#endif
