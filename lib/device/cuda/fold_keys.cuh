/* A key for each value of a type that is a word, such that the greatest key is a minimum's or a
 * maximum's. Unlike a rank it keeps all of a float's bits, so that an extreme is one of its group's
 * own values, and always the same one. */
#ifndef GDRT_DEVICE_CUDA_FOLD_KEYS_CUH
#define GDRT_DEVICE_CUDA_FOLD_KEYS_CUH

#include "device/cuda/fold_kernels.h"
#include "device/cuda/kernel.cuh"

DEVICE_FUNCTION uint64_t width_mask(uint32_t width)
{
    return 2 * sign_bit(width) - 1;
}

/* So many patterns come before minus infinity, and are rotated to the top. */
DEVICE_FUNCTION uint64_t negative_nans(uint32_t width)
{
    return (uint64_t{1} << (width == 8 ? 52 : width == 4 ? 23 : 10)) - 1;
}

DEVICE_FUNCTION uint64_t extreme_key(const totals_t &totals, uint64_t bits)
{
    uint32_t width = totals.type.width;
    if (totals.type.kind == VALUE_FLOAT) {
        bits = bits & sign_bit(width) ? ~bits : bits | sign_bit(width);
        bits = (bits - negative_nans(width)) & width_mask(width);
    } else {
        bits = bits_rank(totals.type, bits);
    }
    return totals.seeks_least ? ~bits : bits;
}

/* The inverse, in the type's own bits. */
DEVICE_FUNCTION uint64_t extreme_bits(const totals_t &totals, uint64_t key)
{
    uint32_t width = totals.type.width;
    key = totals.seeks_least ? ~key : key;
    if (totals.type.kind != VALUE_FLOAT)
        return bits_rank(totals.type, key);
    key += negative_nans(width);
    return key & sign_bit(width) ? key ^ sign_bit(width) : ~key;
}

#endif
