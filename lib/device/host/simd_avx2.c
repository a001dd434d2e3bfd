#include "device/host/simd.h"

#ifdef __x86_64__

#define AVX2 __attribute__((target("avx2,popcnt")))

/* Eight 64-bit values, as their halves: AVX2 multiplies no more than 32 bits by 32. */
typedef struct halves {
    __m256i low;
    __m256i high;
} halves_t;

AVX2 static inline __m256i multiply_high(__m256i x, __m256i factor)
{
    const __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(x, factor), 32);
    const __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(x, 32), factor);
    return _mm256_blend_epi32(even, odd, 0xaa);
}

AVX2 static inline halves_t multiply(halves_t x, uint64_t factor)
{
    const __m256i low = _mm256_set1_epi32((int)(uint32_t)factor);
    const __m256i high = _mm256_set1_epi32((int)(factor >> 32));
    const __m256i cross =
        _mm256_add_epi32(_mm256_mullo_epi32(x.low, high), _mm256_mullo_epi32(x.high, low));
    return (halves_t){_mm256_mullo_epi32(x.low, low),
                      _mm256_add_epi32(multiply_high(x.low, low), cross)};
}

/* Shuffles stay within 128 bits, so they leave the middle quarters of a vector exchanged. */
AVX2 static inline __m256i restore_order(__m256i x)
{
    return _mm256_permute4x64_epi64(x, _MM_SHUFFLE(3, 1, 2, 0));
}

AVX2 static void hash(uint32_t *out, const uint64_t *keys, size_t rows, uint64_t multiplier,
                      uint32_t range)
{
    size_t i = 0;
    for (; i + 8 <= rows; i += 8) {
        const __m256 front = _mm256_loadu_ps((const float *)(keys + i));
        const __m256 back = _mm256_loadu_ps((const float *)(keys + i + 4));
        halves_t x = {_mm256_castps_si256(_mm256_shuffle_ps(front, back, _MM_SHUFFLE(2, 0, 2, 0))),
                      _mm256_castps_si256(_mm256_shuffle_ps(front, back, _MM_SHUFFLE(3, 1, 3, 1)))};
        x = multiply(x, HASH_MULTIPLIER_1);
        x.low = _mm256_xor_si256(x.low, x.high);
        x = multiply(x, multiplier);
        const __m256i ranged = multiply_high(x.high, _mm256_set1_epi32((int)range));
        _mm256_storeu_si256((__m256i *)(out + i), restore_order(ranged));
    }
    if (i < rows)
        simd_portable.hash(out + i, keys + i, rows - i, multiplier, range);
}

AVX2 static void stream_column(uint64_t *to, const uint64_t *pairs, unsigned which)
{
    for (size_t i = 0; i < SIMD_STREAM_ROWS; i += 4) {
        const __m256i front = _mm256_load_si256((const __m256i *)(pairs + 2 * i));
        const __m256i back = _mm256_load_si256((const __m256i *)(pairs + 2 * i + 4));
        const __m256i values =
            which ? _mm256_unpackhi_epi64(front, back) : _mm256_unpacklo_epi64(front, back);
        _mm256_stream_si256((__m256i *)(to + i), restore_order(values));
    }
}

/* For each mask of eight lanes, the numbers of its lanes, packed in four bits each. */
#define LANE_PLACE(mask, lane) (4 * __builtin_popcount((mask) & ((1U << (lane)) - 1)))
#define LANE(mask, lane) (((mask) >> (lane)&1U) * (lane) << LANE_PLACE(mask, lane))
#define LANES_1(m)                                                                                 \
    (LANE(m, 1) | LANE(m, 2) | LANE(m, 3) | LANE(m, 4) | LANE(m, 5) | LANE(m, 6) | LANE(m, 7))
#define LANES_4(m) LANES_1(m), LANES_1((m) + 1), LANES_1((m) + 2), LANES_1((m) + 3)
#define LANES_16(m) LANES_4(m), LANES_4((m) + 4), LANES_4((m) + 8), LANES_4((m) + 12)
#define LANES_64(m) LANES_16(m), LANES_16((m) + 16), LANES_16((m) + 32), LANES_16((m) + 48)
static const uint32_t lanes_of_mask[256] = {LANES_64(0), LANES_64(64), LANES_64(128),
                                            LANES_64(192)};

AVX2 static inline size_t append(lookups_t *list, size_t count, unsigned chosen, __m256i links,
                                 __m256i probes)
{
    const __m256i lanes = _mm256_srlv_epi32(_mm256_set1_epi32((int)lanes_of_mask[chosen]),
                                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    _mm256_storeu_si256((__m256i *)(list->links + count),
                        _mm256_permutevar8x32_epi32(links, lanes));
    _mm256_storeu_si256((__m256i *)(list->probes + count),
                        _mm256_permutevar8x32_epi32(probes, lanes));
    return count + (size_t)__builtin_popcount(chosen);
}

AVX2 static inline unsigned lanes_without(__m256i x, int bits)
{
    const __m256i found = _mm256_and_si256(x, _mm256_set1_epi32(bits));
    const __m256i none = _mm256_cmpeq_epi32(found, _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(none));
}

AVX2 static void sift(lookups_t *open, lookups_t *hits)
{
    const size_t count = open->count;
    size_t n_hits = 0;
    size_t n_open = 0;
    for (size_t i = 0; i < count; i += 8) {
        const unsigned valid = count - i < 8 ? (1U << (count - i)) - 1 : 0xff;
        const __m256i links = _mm256_load_si256((const __m256i *)(open->links + i));
        const __m256i probes = _mm256_load_si256((const __m256i *)(open->probes + i));
        const unsigned agree = valid & lanes_without(_mm256_xor_si256(links, probes), LINK_TAG);
        const unsigned go_on = valid & ~lanes_without(links, LINK_HAS_NEXT);
        n_hits = append(hits, n_hits, agree, links, probes);
        n_open = append(open, n_open, go_on, links, probes);
    }
    hits->count = n_hits;
    open->count = n_open;
}

AVX2 static void make_links(uint32_t *links, uint32_t *hashes, size_t rows, uint32_t first_row,
                            unsigned slot_shift)
{
    simd_make_links(links, hashes, rows, first_row, slot_shift);
}

DEFINE_SIMD_CODES(AVX2);

const simd_t simd_avx2 = {hash, stream_column, make_links, sift, &codes_table};

#endif
