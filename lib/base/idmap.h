/* A map from ids to pointers, for ids that are mostly consecutive. Neighbours share a page, so it
 * stays in the cache at any size, where a hash map would miss on each id. A zeroed one is empty. */
#ifndef GDRT_BASE_IDMAP_H
#define GDRT_BASE_IDMAP_H

#include "base/map.h"

enum { IDMAP_RECENT = 64, IDMAP_PAGE_IDS = 128 };

typedef struct id_page {
    uint64_t key;
    size_t count;
    void *values[IDMAP_PAGE_IDS];
} id_page_t;

typedef struct idmap {
    map_t pages;
    id_page_t *spare;                /* saves an allocation when ids come and go one at a time */
    id_page_t *recent[IDMAP_RECENT]; /* by key; most look-ups end here */
    size_t count;
} idmap_t;

static inline uint64_t idmap_page_key(uint64_t id)
{
    return id / IDMAP_PAGE_IDS + 1;
}

static inline id_page_t *idmap_find_page(idmap_t *map, uint64_t id)
{
    const uint64_t key = idmap_page_key(id);
    id_page_t **recent = &map->recent[key % IDMAP_RECENT];
    if (!*recent || (*recent)->key != key)
        *recent = map_get(&map->pages, key);
    return *recent;
}

static inline void *idmap_get(idmap_t *map, uint64_t id)
{
    const id_page_t *page = idmap_find_page(map, id);
    return page ? page->values[id % IDMAP_PAGE_IDS] : NULL;
}

/* `id` must be absent, and `value` not NULL. False when out of memory. */
bool idmap_add(idmap_t *map, uint64_t id, void *value);
/* `id` must be present. */
void idmap_remove(idmap_t *map, uint64_t id);
/* `visit` may not change the map. */
void idmap_each(const idmap_t *map, void (*visit)(void *value, void *arg), void *arg);
void idmap_free(idmap_t *map);

#endif
