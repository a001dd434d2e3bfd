#include "device/host/simd.h"

#ifdef __x86_64__

#define AVX512 __attribute__((target("avx512f,avx512dq,popcnt")))

/* The results are in the upper halves. */
AVX512 static inline __m512i hash_vector(const uint64_t *keys, __m512i multiplier, __m512i range)
{
    __m512i x = _mm512_loadu_si512(keys);
    x = _mm512_mullo_epi64(x, _mm512_set1_epi64((int64_t)HASH_MULTIPLIER_1));
    x = _mm512_mullo_epi64(_mm512_xor_si512(x, _mm512_srli_epi64(x, 32)), multiplier);
    return _mm512_mul_epu32(_mm512_srli_epi64(x, 32), range);
}

AVX512 static void hash(uint32_t *out, const uint64_t *keys, size_t rows, uint64_t multiplier,
                        uint32_t range)
{
    const __m512i upper_halves =
        _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    const __m512i multipliers = _mm512_set1_epi64((int64_t)multiplier);
    const __m512i ranges = _mm512_set1_epi64(range);
    size_t i = 0;
    for (; i + 16 <= rows; i += 16) {
        const __m512i front = hash_vector(keys + i, multipliers, ranges);
        const __m512i back = hash_vector(keys + i + 8, multipliers, ranges);
        _mm512_storeu_si512(out + i, _mm512_permutex2var_epi32(front, upper_halves, back));
    }
    if (i < rows)
        simd_portable.hash(out + i, keys + i, rows - i, multiplier, range);
}

AVX512 static void stream_column(uint64_t *to, const uint64_t *pairs, unsigned which)
{
    const __m512i picks =
        _mm512_add_epi64(_mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), _mm512_set1_epi64(which));
    for (size_t i = 0; i < SIMD_STREAM_ROWS; i += 8) {
        const __m512i front = _mm512_load_si512(pairs + 2 * i);
        const __m512i back = _mm512_load_si512(pairs + 2 * i + 8);
        _mm512_stream_si512((__m512i *)(to + i), _mm512_permutex2var_epi64(front, picks, back));
    }
}

/* Compresses in registers, since compressing stores are very slow on some processors. */
AVX512 static inline size_t append(lookups_t *list, size_t count, __mmask16 chosen, __m512i links,
                                   __m512i probes)
{
    _mm512_storeu_si512(list->links + count, _mm512_mask_compress_epi32(links, chosen, links));
    _mm512_storeu_si512(list->probes + count, _mm512_mask_compress_epi32(probes, chosen, probes));
    return count + (size_t)__builtin_popcount(chosen);
}

AVX512 static void sift(lookups_t *open, lookups_t *hits)
{
    const size_t count = open->count;
    size_t n_hits = 0;
    size_t n_open = 0;
    for (size_t i = 0; i < count; i += 16) {
        const __mmask16 valid = count - i < 16 ? (__mmask16)((1U << (count - i)) - 1) : 0xffff;
        const __m512i links = _mm512_load_si512(open->links + i);
        const __m512i probes = _mm512_load_si512(open->probes + i);
        const __mmask16 agree = _mm512_mask_testn_epi32_mask(valid, _mm512_xor_si512(links, probes),
                                                             _mm512_set1_epi32(LINK_TAG));
        const __mmask16 go_on =
            _mm512_mask_test_epi32_mask(valid, links, _mm512_set1_epi32(LINK_HAS_NEXT));
        n_hits = append(hits, n_hits, agree, links, probes);
        n_open = append(open, n_open, go_on, links, probes);
    }
    hits->count = n_hits;
    open->count = n_open;
}

AVX512 static void make_links(uint32_t *links, uint32_t *hashes, size_t rows, uint32_t first_row,
                              unsigned slot_shift)
{
    simd_make_links(links, hashes, rows, first_row, slot_shift);
}

DEFINE_SIMD_CODES(AVX512);

const simd_t simd_avx512 = {hash, stream_column, make_links, sift, &codes_table};

#endif
