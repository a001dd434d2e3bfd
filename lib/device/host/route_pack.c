/* A record goes through its rank's cursor, which is in memory, so records of one rank wait for each
 * other. The far rank often has most of them, and its records are written past the cache. So they
 * go apart from the others: a mask picks them out of each group, with no branch on a destination
 * to be guessed wrong, and their cursor stays in a register. */
#include "device/host/route.h"
#include "device/host/simd.h"

#include <string.h>

/* For functions that the compiler is to copy for each common record size. */
#define SPECIALISED static inline __attribute__((always_inline))

enum {
    GROUP = 64,
    MAX_INLINE_SIZE = 256,
    /* The mask pays if the far rank has one record in so many, and if records are so small that
     * skipping some does not mislead the processor's prefetching. */
    MAX_FAR_SPACING = 4,
    MAX_MASKED_SIZE = 64,
    STREAM_UNIT = 16,
    /* Less than this displaces little from the cache, and is quicker to write there. */
    MIN_STREAMED_BYTES = 128 << 10,
};

/* Bit i says whether `ranks[i]` is `rank`. */
static inline uint64_t group_mask(const int32_t *ranks, int32_t rank)
{
    uint64_t mask = 0;
#ifdef __x86_64__
    for (unsigned first = 0; first < GROUP; first += 16) {
        __m128i equal[4];
        for (unsigned i = 0; i < 4; i++)
            equal[i] = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)(ranks + first) + i),
                                       _mm_set1_epi32(rank));
        const __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]),
                                              _mm_packs_epi32(equal[2], equal[3]));
        mask |= (uint64_t)_mm_movemask_epi8(bytes) << first;
    }
#else
    for (unsigned i = 0; i < GROUP; i++)
        mask |= (uint64_t)(ranks[i] == rank) << i;
#endif
    return mask;
}

/* The last piece may overlap the one before. */
SPECIALISED void copy_in_pieces(char *to, const char *from, size_t size, size_t piece)
{
    for (size_t done = 0; done + piece < size; done += piece)
        memcpy(to + done, from + done, piece);
    memcpy(to + size - piece, from + size - piece, piece);
}

/* A call to memcpy would cost more than a small record's copy. */
SPECIALISED void copy_record(char *to, const char *from, size_t size)
{
    if (__builtin_constant_p(size) || size > MAX_INLINE_SIZE)
        memcpy(to, from, size);
    else if (size >= 16)
        copy_in_pieces(to, from, size, 16);
    else if (size >= 4)
        copy_in_pieces(to, from, size, 4);
    else
        copy_in_pieces(to, from, size, 1);
}

/* `to` and `size` are multiples of STREAM_UNIT. */
SPECIALISED void stream_record(char *to, const char *from, size_t size)
{
#ifdef __x86_64__
    for (size_t done = 0; done < size; done += STREAM_UNIT)
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
#else
    copy_record(to, from, size);
#endif
}

SPECIALISED void append(char **cursor, const char *record, size_t size)
{
    char *to = *cursor;
    *cursor = to + size;
    copy_record(to, record, size);
}

/* Returns the cursor, moved past the chosen records. */
SPECIALISED char *append_far(char *to, const char *records, uint64_t chosen, size_t size,
                             bool streamed)
{
    for (; chosen; chosen &= chosen - 1, to += size) {
        const char *record = records + (unsigned)__builtin_ctzll(chosen) * size;
        if (streamed)
            stream_record(to, record, size);
        else
            copy_record(to, record, size);
    }
    return to;
}

/* Packs whole groups, and returns how many records that was. */
SPECIALISED uint64_t pack_groups(routing_t share, char **cursors, route_far_t far, size_t size)
{
    char *far_cursor = cursors[far.rank];
    const bool streamed = size % STREAM_UNIT == 0 && (uintptr_t)far_cursor % STREAM_UNIT == 0 &&
                          far.n_records * size >= MIN_STREAMED_BYTES;
    uint64_t first = 0;
    for (; first + GROUP <= share.n_records; first += GROUP) {
        const char *records = (const char *)share.records + first * size;
        const int32_t *ranks = share.destinations + first;
        const uint64_t is_far = group_mask(ranks, (int32_t)far.rank);
        far_cursor = append_far(far_cursor, records, is_far, size, streamed);
        for (uint64_t others = ~is_far; others; others &= others - 1) {
            const unsigned i = (unsigned)__builtin_ctzll(others);
            append(&cursors[ranks[i]], records + i * size, size);
        }
    }
    cursors[far.rank] = far_cursor;
    if (streamed)
        simd_stream_fence();
    return first;
}

SPECIALISED void pack(routing_t share, char **cursors, route_far_t far, size_t size)
{
    const bool masked =
        size <= MAX_MASKED_SIZE && far.n_records > share.n_records / MAX_FAR_SPACING;
    const uint64_t first = masked ? pack_groups(share, cursors, far, size) : 0;
    for (uint64_t i = first; i < share.n_records; i++)
        append(&cursors[share.destinations[i]], (const char *)share.records + i * size, size);
}

void route_pack(const routing_t *share, char **cursors, route_far_t far)
{
#define PACK_SIZE(size)                                                                            \
    case size:                                                                                     \
        pack(*share, cursors, far, size);                                                          \
        break

    switch (share->record_size) {
        PACK_SIZE(4);
        PACK_SIZE(8);
        PACK_SIZE(12);
        PACK_SIZE(16);
        PACK_SIZE(24);
        PACK_SIZE(32);
        PACK_SIZE(48);
        PACK_SIZE(64);
    default:
        pack(*share, cursors, far, share->record_size);
    }
}
