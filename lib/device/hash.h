/* The hash that sends a key to a partition. Every back end uses it, so they can share a shuffle. */
#ifndef GDRT_DEVICE_HASH_H
#define GDRT_DEVICE_HASH_H

#include <stdint.h>

#ifdef __CUDACC__
#define HASH_FUNCTION static __host__ __device__ __forceinline__
#else
#define HASH_FUNCTION static inline
#endif

#define HASH_MULTIPLIER_1 UINT64_C(0x9e3779b97f4a7c15)
#define HASH_MULTIPLIER_2 UINT64_C(0xd6e8feb86659fd93)

/* A bijection. Keys narrower than 64 bits are zero-extended. */
HASH_FUNCTION uint64_t hash_key(uint64_t key)
{
    key *= HASH_MULTIPLIER_1;
    return (key ^ key >> 32) * HASH_MULTIPLIER_2;
}

/* Which of `n` equal ranges a hash falls in; it reads the top half only.
 * Ranges nest: with n = partitions << bits, the result >> bits is the partition and its low bits
 * are the bucket within it. One pass thus partitions for both the network and the cache. */
HASH_FUNCTION uint32_t hash_range(uint64_t hash, uint32_t n)
{
    return (uint32_t)((hash >> 32) * n >> 32);
}

#endif
