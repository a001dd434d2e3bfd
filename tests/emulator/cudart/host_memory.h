/* The host memory that devices can reach: pinned, registered and managed. */
#ifndef EMULATOR_HOST_MEMORY_H
#define EMULATOR_HOST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum host_kind { HOST_PINNED, HOST_REGISTERED, HOST_MANAGED } host_kind_t;

typedef struct host_range {
    uint8_t *begin;
    size_t size;
    host_kind_t kind;
    int device; /* that was current when it was made */
} host_range_t;

/* False if it overlaps a known range. */
bool host_memory_add(host_range_t range);
/* Forgets the range of that kind which starts at `begin`, and returns its size; 0 if none does. */
size_t host_memory_remove(const void *begin, host_kind_t kind);
/* Finds the range that holds all of the given bytes. */
bool host_memory_find(const void *pointer, size_t size, host_range_t *found);

static inline bool host_range_holds(const host_range_t *range, const void *pointer, size_t size)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)range->begin;
    return offset < range->size && size <= range->size - offset;
}

#endif
