/* Ordering values as values.h does, but reading runs of bytes a word at a time. */
#ifndef GDRT_DEVICE_CUDA_ORDER_CUH
#define GDRT_DEVICE_CUDA_ORDER_CUH

#include "device/cuda/bytes.cuh"
#include "device/cuda/gather_kernels.h"

DEVICE_FUNCTION int compare_words(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The 8 bytes from `offset` on, padded with zeros, as a number that is ordered as they are. */
DEVICE_FUNCTION uint64_t ordered_word_at(const Bytes &bytes, uint64_t offset)
{
    uint64_t word = offset < bytes.size ? word_at(bytes, offset) : 0;
    return uint64_t{__byte_perm(static_cast<uint32_t>(word), 0, 0x0123)} << 32 |
           __byte_perm(static_cast<uint32_t>(word >> 32), 0, 0x0123);
}

/* For runs whose first `equal` bytes are known to be the same. */
DEVICE_FUNCTION int compare_bytes(const Bytes &a, const Bytes &b, uint64_t equal)
{
#pragma unroll 1
    for (uint64_t at = equal; at < a.size && at < b.size; at += WORD_BYTES)
        if (int order = compare_words(ordered_word_at(a, at), ordered_word_at(b, at)))
            return order;
    return compare_words(a.size, b.size);
}

DEVICE_FUNCTION uint32_t count_limbs(value_type_t type)
{
    return type.width > WORD_BYTES ? type.width / WORD_BYTES : 1;
}

/* A number or a bit is ordered as its limbs are, from the last. All but wide integers have one. */
DEVICE_FUNCTION uint64_t limb_rank(value_type_t type, const array_t &array, uint64_t row,
                                   uint32_t limb)
{
    if (type_is_word(type))
        return bits_rank(type, value_bits(type, &array, row));
    uint32_t limbs = count_limbs(type);
    uint64_t bits = load_value(array.values, WORD_BYTES, row * limbs + limb);
    return limb + 1 == limbs ? bits ^ sign_bit(WORD_BYTES) : bits;
}

/* One value of a relation. */
struct Cell {
    const gpu_relation_t &relation;
    uint32_t column;
    Position at;

    __device__ const array_t &array() const
    {
        return slab_arrays(relation, at.slab)[column];
    }
    __device__ bool is_null() const
    {
        return value_is_null(&array(), at.row);
    }
    __device__ Bytes bytes(value_type_t type) const
    {
        return bytes_at(relation, column, type, at);
    }
};

/* -1, 0 or 1, for two that are not null. */
DEVICE_FUNCTION int compare_cells(value_type_t type, const Cell &a, const Cell &b)
{
    if (type_is_run(type))
        return compare_bytes(a.bytes(type), b.bytes(type), 0);
#pragma unroll 1
    for (uint32_t limb = count_limbs(type); limb--;)
        if (int order = compare_words(limb_rank(type, a.array(), a.at.row, limb),
                                      limb_rank(type, b.array(), b.at.row, limb)))
            return order;
    return 0;
}

#endif
