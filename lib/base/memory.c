#include "base/memory.h"

#include <sys/mman.h>

void *map_aligned(size_t size, size_t alignment)
{
    char *mapped =
        mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    const size_t lead = round_up((uintptr_t)mapped, alignment) - (uintptr_t)mapped;
    if (lead)
        munmap(mapped, lead);
    munmap(mapped + lead + size, alignment - lead);
    return mapped + lead;
}

bool array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    /* The caller's pointer has a type of its own, so it is read and written as bytes. */
    char *array;
    memcpy(&array, items, sizeof array);
    const size_t grown = max_u64(needed, 2 * *capacity);
    array = reallocarray(array, grown, item_size);
    if (!array)
        return false;
    memset(array + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}
