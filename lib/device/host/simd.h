/* The inner loops that gain from vector instructions, once for each instruction set.
 * All versions give the same results. */
#ifndef GDRT_DEVICE_HOST_SIMD_H
#define GDRT_DEVICE_HOST_SIMD_H

#include "device/host/simd_codes.h"
#include "device/salt.h"

#include <stddef.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    SIMD_LANES = 16,       /* the most 32-bit values in a vector */
    SIMD_STREAM_ROWS = 64, /* whole cache lines, at any width */
    SIMD_MAX_LOOKUPS = 1024,
};

/* A link leads to one row of a hash table, and says enough about that row that most lookups need
 * not visit it: some bits of its hash, and whether its chain goes on. 0 is no link. */
enum {
    LINK_PRESENT = 1, /* set in every tag */
    LINK_TAG = (1 << 13) - 1,
    LINK_HAS_NEXT = 1 << 13,
    LINK_ROW_SHIFT = 14,
};

/* Lookups under way. A probe is laid out like a link, with the row of the batch that is asking.
 * Whole vectors may be read and written past `count`. */
typedef struct lookups {
    _Alignas(64) uint32_t links[SIMD_MAX_LOOKUPS + SIMD_LANES];
    uint32_t probes[SIMD_MAX_LOOKUPS + SIMD_LANES];
    size_t count;
} lookups_t;

typedef struct simd {
    /* out[i] = simd_hash_one(keys[i], multiplier, range) */
    void (*hash)(uint32_t *out, const uint64_t *keys, size_t rows, uint64_t multiplier,
                 uint32_t range);

    /* Writes every second of 2 * SIMD_STREAM_ROWS values, from pairs[which] on, past the cache.
     * Both pointers are aligned to cache lines. */
    void (*stream_column)(uint64_t *to, const uint64_t *pairs, unsigned which);

    /* Turns the hashes of consecutive rows into their slots, and makes links to the rows. */
    void (*make_links)(uint32_t *links, uint32_t *hashes, size_t rows, uint32_t first_row,
                       unsigned slot_shift);

    /* Sets `hits` to the lookups whose tags agree, and keeps in `open` those whose chains go on. */
    void (*sift)(lookups_t *open, lookups_t *hits);

    const simd_codes_t *codes;
} simd_t;

extern const simd_t simd_portable;
#ifdef __x86_64__
extern const simd_t simd_avx2;
extern const simd_t simd_avx512;
#endif

#define SIMD_INDEX_MULTIPLIER UINT64_C(0xe7037ed1a0b428db)
#define SIMD_TABLE_MULTIPLIER UINT64_C(0xa0761d6478bd642f)

static inline uint32_t simd_hash_one(uint64_t key, uint64_t multiplier, uint32_t range)
{
    return hash_range(hash_key_by(key, multiplier), range);
}

/* Slots take the top bits of a hash, and tags the bottom ones. Each instruction set has its own
 * copy of this loop, which compilers vectorise well. */
static inline __attribute__((always_inline)) void simd_make_links(uint32_t *restrict links,
                                                                  uint32_t *restrict hashes,
                                                                  size_t rows, uint32_t first_row,
                                                                  unsigned slot_shift)
{
    uint32_t row_bits = first_row << LINK_ROW_SHIFT | LINK_PRESENT;
    for (size_t i = 0; i < rows; i++, row_bits += 1 << LINK_ROW_SHIFT) {
        links[i] = row_bits | (hashes[i] & LINK_TAG);
        hashes[i] >>= slot_shift;
    }
}

/* Must come between a thread's streamed writes and any other thread's reading them. */
static inline void simd_stream_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

/* Copies aligned cache lines, past the cache where the baseline instruction set can. */
static inline void simd_stream_lines(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    for (size_t i = 0; i < size / sizeof(__m128i); i++)
        _mm_stream_si128((__m128i *)to + i, _mm_load_si128((const __m128i *)from + i));
#else
    __builtin_memcpy(to, from, size);
#endif
}

#endif
