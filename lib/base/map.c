/* Linear probing. Removal shifts entries back, so there are no tombstones to slow it with age. */
#include "base/map.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

static size_t home_of(const map_t *map, uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzll(map->capacity));
}

/* The slot that holds `key`, or the free one where it belongs. */
static size_t find(const map_t *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return at;
}

static bool grow(map_t *map)
{
    map_t grown = {.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY,
                   .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    MAP_EACH (slot, map)
        grown.slots[find(&grown, slot->key)] = *slot;
    free(map->slots);
    *map = grown;
    return true;
}

void *map_get(const map_t *map, uint64_t key)
{
    return map->count ? map->slots[find(map, key)].value : NULL;
}

bool map_add(map_t *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    map->slots[find(map, key)] = (map_slot_t){key, value};
    map->count++;
    return true;
}

void *map_remove(map_t *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t hole = find(map, key);
    if (!map->slots[hole].key)
        return NULL;
    void *value = map->slots[hole].value;
    const size_t mask = map->capacity - 1;
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        const size_t from_home = (at - home_of(map, map->slots[at].key)) & mask;
        if (from_home >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (map_slot_t){0};
    map->count--;
    return value;
}

const map_slot_t *map_next(const map_t *map, const map_slot_t *after)
{
    for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].key)
            return &map->slots[at];
    return NULL;
}

void map_free(map_t *map)
{
    free(map->slots);
    *map = (map_t){0};
}
