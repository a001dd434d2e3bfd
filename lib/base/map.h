/* A hash map from non-zero 64-bit ids to pointers. A zeroed map is empty. */
#ifndef GDRT_BASE_MAP_H
#define GDRT_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct map_slot {
    uint64_t key;
    void *value;
} map_slot_t;

typedef struct map {
    map_slot_t *slots;
    size_t capacity, count;
} map_t;

/* The body may not change the map. */
#define MAP_EACH(slot, map)                                                                        \
    for (const map_slot_t *(slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))

void *map_get(const map_t *map, uint64_t key);
/* `key` must be absent. False when out of memory. */
bool map_add(map_t *map, uint64_t key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(map_t *map, uint64_t key);
const map_slot_t *map_next(const map_t *map, const map_slot_t *after);
void map_free(map_t *map);

#endif
