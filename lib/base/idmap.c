#include "base/idmap.h"

#include <stdlib.h>

enum { PAGE_IDS = 128 };

typedef struct id_page {
    uint64_t key;
    size_t count;
    void *values[PAGE_IDS];
} id_page_t;

static uint64_t page_key(uint64_t id)
{
    return id / PAGE_IDS + 1;
}

static id_page_t *find_page(idmap_t *map, uint64_t key)
{
    id_page_t **recent = &map->recent[key % IDMAP_RECENT];
    if (!*recent || (*recent)->key != key)
        *recent = map_get(&map->pages, key);
    return *recent;
}

void *idmap_get(idmap_t *map, uint64_t id)
{
    const id_page_t *page = find_page(map, page_key(id));
    return page ? page->values[id % PAGE_IDS] : NULL;
}

bool idmap_add(idmap_t *map, uint64_t id, void *value)
{
    id_page_t *page = find_page(map, page_key(id));
    if (!page) {
        if (!map->spare)
            map->spare = calloc(1, sizeof *page);
        page = map->spare;
        if (!page || !map_add(&map->pages, page_key(id), page))
            return false;
        page->key = page_key(id);
        map->spare = NULL;
        map->recent[page->key % IDMAP_RECENT] = page;
    }
    page->values[id % PAGE_IDS] = value;
    page->count++;
    map->count++;
    return true;
}

void idmap_remove(idmap_t *map, uint64_t id)
{
    id_page_t *page = find_page(map, page_key(id));
    page->values[id % PAGE_IDS] = NULL;
    map->count--;
    if (--page->count)
        return;
    map_remove(&map->pages, page->key);
    map->recent[page->key % IDMAP_RECENT] = NULL;
    free(map->spare);
    map->spare = page;
}

void idmap_each(const idmap_t *map, void (*visit)(void *value, void *arg), void *arg)
{
    MAP_EACH (slot, &map->pages) {
        const id_page_t *page = slot->value;
        for (size_t i = 0; i < PAGE_IDS; i++)
            if (page->values[i])
                visit(page->values[i], arg);
    }
}

void idmap_free(idmap_t *map)
{
    MAP_EACH (slot, &map->pages)
        free(slot->value);
    map_free(&map->pages);
    free(map->spare);
    *map = (idmap_t){0};
}
