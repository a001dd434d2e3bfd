/* The inner loops that gain from vector instructions, once for each instruction set.
 * All versions give the same results. */
#ifndef GDRT_DEVICE_HOST_SIMD_H
#define GDRT_DEVICE_HOST_SIMD_H

#include "device/hash.h"

#include <stddef.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    SIMD_LANES = 16,       /* the most 32-bit values in a vector */
    SIMD_STREAM_ROWS = 64, /* whole cache lines, at any width */
    SIMD_BATCH_ROWS = 256,
};

/* A link leads to one row of a hash table, and says enough about that row that most lookups need
 * not visit it: some bits of its hash, and whether its chain goes on. 0 is no link. */
enum {
    LINK_TAG = (1 << 13) - 1, /* never 0 */
    LINK_HAS_NEXT = 1 << 13,
    LINK_ROW_SHIFT = 14,
};

/* Lookups under way. A probe is laid out like a link, with the row of the batch that is asking.
 * Whole vectors may be read and written past `count`. */
typedef struct lookups {
    _Alignas(64) uint32_t links[SIMD_BATCH_ROWS + SIMD_LANES];
    uint32_t probes[SIMD_BATCH_ROWS + SIMD_LANES];
    size_t count;
} lookups_t;

typedef struct simd {
    /* out[i] = simd_hash_one(keys[i], multiplier, range) */
    void (*hash)(uint32_t *out, const uint64_t *keys, size_t rows, uint64_t multiplier,
                 uint32_t range);

    /* Writes every second of 2 * SIMD_STREAM_ROWS values, from pairs[which] on, past the cache.
     * Both pointers are aligned to cache lines. */
    void (*stream_column)(uint64_t *to, const uint64_t *pairs, unsigned which);

    /* Sets `hits` to the lookups whose tags agree, and keeps in `open` those whose chains go on. */
    void (*sift)(lookups_t *open, lookups_t *hits);
} simd_t;

extern const simd_t simd_portable;
#ifdef __x86_64__
extern const simd_t simd_avx2;
extern const simd_t simd_avx512;
#endif

/* With HASH_MULTIPLIER_2 this is hash_range(hash_key(key), range). Another odd multiplier gives an
 * independent hash, which spreads even keys that were selected by the first. */
static inline uint32_t simd_hash_one(uint64_t key, uint64_t multiplier, uint32_t range)
{
    key *= HASH_MULTIPLIER_1;
    return hash_range((key ^ key >> 32) * multiplier, range);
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
