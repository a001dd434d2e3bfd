/* Small helpers for heap memory and sizes. */
#ifndef GDRT_BASE_MEMORY_H
#define GDRT_BASE_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* `step` is a power of two. */
static inline size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) & ~(step - 1);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* memcpy, for which an empty buffer may be NULL. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    if (size)
        memcpy(to, from, size);
}

/* memcpy, for data that will have left the cache before it is read. */
void copy_past_cache(void *to, const void *from, size_t size);

static inline void prefetch(const void *record, size_t size)
{
    enum { CACHE_LINE = 64 };
    for (size_t offset = 0; offset < size + CACHE_LINE - 1; offset += CACHE_LINE)
        __builtin_prefetch((const char *)record + offset, 1);
}

/* calloc, for which NULL always means failure. */
static inline void *array_new(size_t count, size_t item_size)
{
    return calloc(count ? count : 1, item_size);
}

static inline void *duplicate_bytes(const void *data, size_t size)
{
    void *copy = malloc(size ? size : 1);
    if (copy)
        copy_bytes(copy, data, size);
    return copy;
}

/* Anonymous pages, for munmap. Both arguments are multiples of the page size. NULL sets errno. */
void *map_aligned(size_t size, size_t alignment);

/* Makes the array at `*items` hold at least `needed` items; new ones are zero. */
bool array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#define ARRAY_RESERVE(items, capacity, needed)                                                     \
    ((needed) <= (capacity) ||                                                                     \
     array_reserve(&(items), &(capacity), needed, sizeof(__typeof__((items)[0]))))

#endif
