#include "base/memory.h"

#include <sys/mman.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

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

void copy_past_cache(void *to, const void *from, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    enum { LINE = 64 };
    done = min_u64(-(uintptr_t)to % LINE, size);
    memcpy(to, from, done);
    for (; size - done >= LINE; done += LINE)
        for (size_t at = done; at < done + LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)((char *)to + at),
                             _mm_loadu_si128((const __m128i *)((const char *)from + at)));
    _mm_sfence();
#endif
    memcpy((char *)to + done, (const char *)from + done, size - done);
}
