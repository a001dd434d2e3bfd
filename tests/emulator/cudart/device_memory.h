/* Device allocations. A device pointer lies in address space that the host cannot touch, and its
 * bytes lie in an alias. Addresses are reused as late as possible, to expose use after free. */
#ifndef EMULATOR_DEVICE_MEMORY_H
#define EMULATOR_DEVICE_MEMORY_H

#include "kernel_abi.h"

#include <stddef.h>

void device_memory_open(int ordinal);
const arena_t *device_memory_arena(int ordinal);
size_t device_memory_available(int ordinal);

/* NULL when the device is full. */
void *device_memory_allocate(int ordinal, size_t size);
bool device_memory_is_allocation(const void *pointer);
/* False if `pointer` is not the start of an allocation. */
bool device_memory_free(void *pointer);

/* The device in whose address space `pointer` lies, allocated or not; -1 for a host pointer. */
int device_memory_owner(const void *pointer);
/* Where the bytes are; NULL unless the range is inside one live allocation. */
void *device_memory_alias(const void *pointer, size_t size);

/* Adds `change` to the watchers of each granule of a range; kernels check those accesses slowly. */
void device_memory_count_watchers(const void *pointer, size_t size, access_t access, int change);

#endif
