/* Reading runs of bytes, which may start anywhere, a word at a time. */
#ifndef GDRT_DEVICE_CUDA_BYTES_CUH
#define GDRT_DEVICE_CUDA_BYTES_CUH

#include "device/cuda/relation.cuh"

constexpr uint32_t WORD_BYTES = sizeof(uint64_t);

struct Bytes {
    const uint8_t *start;
    uint64_t size;
    /* The aligned words that it touches are inside its buffer, as all but the outermost are. */
    bool in_words;
};

/* For a type that is not a word. */
DEVICE_FUNCTION Bytes bytes_at(const gpu_relation_t &relation, uint32_t column, value_type_t type,
                               Position at)
{
    array_t array = slab_arrays(relation, at.slab)[column];
    byte_run_t run = value_run(type, &array, at.row);
    bool varies = type.kind == VALUE_BYTES;
    auto buffer = reinterpret_cast<uintptr_t>(varies ? array.bytes : array.values);
    uint64_t buffer_size = varies ? array.n_bytes : relation.slabs[at.slab].rows * type.width;
    auto start = reinterpret_cast<uintptr_t>(run.start);
    return {run.start, run.size,
            start / WORD_BYTES * WORD_BYTES >= buffer &&
                start + run.size <= (buffer + buffer_size) / WORD_BYTES * WORD_BYTES};
}

/* From 1 to 8 bytes of a run, zero-extended. */
DEVICE_FUNCTION uint64_t load_bytes(const uint8_t *from, uint32_t size, bool in_words)
{
    uint64_t value = 0;
    if (!in_words) {
#pragma unroll 1
        for (uint32_t i = 0; i < size; i++)
            value |= uint64_t{__ldg(from + i)} << 8 * i;
        return value;
    }
    uint32_t skipped = reinterpret_cast<uintptr_t>(from) % WORD_BYTES;
    auto words = reinterpret_cast<const uint64_t *>(from - skipped);
    value = __ldg(words) >> 8 * skipped;
    if (skipped + size > WORD_BYTES)
        value |= __ldg(words + 1) << 8 * (WORD_BYTES - skipped);
    return value & UINT64_MAX >> 8 * (WORD_BYTES - size);
}

/* The 8 bytes from `offset` on, or as many as are left, which must be some. */
DEVICE_FUNCTION uint64_t word_at(const Bytes &bytes, uint64_t offset)
{
    auto size = static_cast<uint32_t>(min(bytes.size - offset, uint64_t{WORD_BYTES}));
    return load_bytes(bytes.start + offset, size, bytes.in_words);
}

/* The whole warp must call this. */
DEVICE_FUNCTION Bytes bytes_of_lane(const Bytes &mine, uint32_t lane)
{
    uintptr_t start = __shfl_sync(WHOLE_WARP, reinterpret_cast<uintptr_t>(mine.start), lane);
    return {reinterpret_cast<const uint8_t *>(start), __shfl_sync(WHOLE_WARP, mine.size, lane),
            __shfl_sync(WHOLE_WARP, int{mine.in_words}, lane) != 0};
}

#endif
