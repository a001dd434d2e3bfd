/* One endless, irregular sequence of bytes. Any stretch of it can be made or checked on any rank
 * and on a GPU, and bytes that land in the wrong place do not match. */
#ifndef GDRT_TESTS_SYSTEM_PATTERN_H
#define GDRT_TESTS_SYSTEM_PATTERN_H

#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

typedef struct pattern {
    uint64_t start, size;
} pattern_t;

ANYWHERE static inline uint64_t scramble(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

ANYWHERE static inline uint8_t pattern_byte(pattern_t pattern, uint64_t offset)
{
    return (uint8_t)(scramble(pattern.start + offset) >> 56);
}

/* A seeded number below `bound`, which must be under 2^32. */
static inline uint64_t draw(uint64_t seed, uint64_t index, uint64_t bound)
{
    return (scramble(scramble(seed) + index) >> 32) % bound;
}

static inline pattern_t pattern_of(uint64_t seed, uint64_t size)
{
    const pattern_t pattern = {scramble(seed), size};
    return pattern;
}

static inline pattern_t pattern_slice(pattern_t whole, uint64_t offset, uint64_t size)
{
    const pattern_t slice = {whole.start + offset, size};
    return slice;
}

static inline void pattern_fill(pattern_t pattern, uint8_t *bytes)
{
    for (uint64_t i = 0; i < pattern.size; i++)
        bytes[i] = pattern_byte(pattern, i);
}

/* How many leading bytes are right. */
static inline uint64_t pattern_match(pattern_t pattern, const uint8_t *bytes)
{
    uint64_t i = 0;
    while (i < pattern.size && bytes[i] == pattern_byte(pattern, i))
        i++;
    return i;
}

#endif
