/* Seeded randomness in closed form: any worker can compute any element, and nothing is stored. */
#ifndef GDRT_BENCH_RANDOM_H
#define GDRT_BENCH_RANDOM_H

#include <stdint.h>

/* A bijection in which every bit of the result depends on every bit of `x`. */
static inline uint64_t random_mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* The `index`th value of a seed's sequence, itself fit to be a seed. */
static inline uint64_t random_at(uint64_t seed, uint64_t index)
{
    return random_mix(seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Where a permutation of 0 .. n-1, chosen by a well-mixed `seed`, sends `index`.
 * Each round is a bijection on the fewest bits that hold n values. A result of n or more goes
 * through again, which takes under two passes on average. */
static inline uint64_t random_permute(uint64_t seed, uint64_t n, uint64_t index)
{
    const int bits = 64 - __builtin_clzll((n - 1) | 1);
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    do {
        for (int round = 0; round < 4; round++) {
            index = (index + (seed >> 11 * round)) * UINT64_C(0xd1342543de82ef95) & mask;
            index ^= index >> (bits + 1) / 2;
        }
    } while (index >= n);
    return index;
}

#endif
