#include "table/bitmap.h"

#include "base/memory.h"

enum { RUN_BITS = 56 }; /* these fit a word at any offset within a byte */

static uint64_t low_bits(uint64_t count)
{
    return (UINT64_C(1) << count) - 1;
}

/* Reads only the bytes that hold the run. */
static uint64_t read_run(const uint8_t *bitmap, uint64_t first, uint64_t count)
{
    uint64_t word = 0;
    memcpy(&word, bitmap + first / 8, (first % 8 + count + 7) / 8);
    return word >> first % 8 & low_bits(count);
}

void bitmap_append(uint8_t *to, uint64_t to_first, const uint8_t *from, uint64_t from_first,
                   uint64_t count)
{
    for (uint64_t done = 0; done < count; done += RUN_BITS) {
        const uint64_t bits = min_u64(RUN_BITS, count - done), at = to_first + done, kept = at % 8;
        const uint64_t run = from ? read_run(from, from_first + done, bits) : low_bits(bits);
        const uint64_t word = run << kept | (kept ? to[at / 8] & low_bits(kept) : 0);
        memcpy(to + at / 8, &word, (kept + bits + 7) / 8);
    }
}

uint64_t bitmap_count_clear(const uint8_t *bitmap, uint64_t first, uint64_t count)
{
    uint64_t set = 0;
    for (uint64_t done = 0; done < count; done += RUN_BITS)
        set += (uint64_t)__builtin_popcountll(
            read_run(bitmap, first + done, min_u64(RUN_BITS, count - done)));
    return count - set;
}
