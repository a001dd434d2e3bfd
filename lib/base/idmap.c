#include "base/idmap.h"

#include <stdlib.h>

bool idmap_add(idmap_t *map, uint64_t id, void *value)
{
    id_page_t *page = idmap_find_page(map, id);
    if (!page) {
        if (!map->spare)
            map->spare = calloc(1, sizeof *page);
        page = map->spare;
        if (!page || !map_add(&map->pages, idmap_page_key(id), page))
            return false;
        page->key = idmap_page_key(id);
        map->spare = NULL;
        map->recent[page->key % IDMAP_RECENT] = page;
    }
    page->values[id % IDMAP_PAGE_IDS] = value;
    page->count++;
    map->count++;
    return true;
}

void idmap_remove(idmap_t *map, uint64_t id)
{
    id_page_t *page = idmap_find_page(map, id);
    page->values[id % IDMAP_PAGE_IDS] = NULL;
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
        for (size_t i = 0; i < IDMAP_PAGE_IDS; i++)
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
