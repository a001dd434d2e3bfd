/* Small tools that the kernels share. */
#ifndef GDRT_DEVICE_CUDA_KERNEL_CUH
#define GDRT_DEVICE_CUDA_KERNEL_CUH

#include <stdint.h>

#define DEVICE_FUNCTION static __device__ __forceinline__

constexpr uint32_t WARP_LANES = 32;
constexpr uint32_t WHOLE_WARP = 0xffffffff;

DEVICE_FUNCTION uint32_t lane_index()
{
    return threadIdx.x % WARP_LANES;
}

/* How many of `lanes` come before this one. */
DEVICE_FUNCTION uint32_t rank_among(uint32_t lanes)
{
    return __popc(lanes & ((1U << lane_index()) - 1));
}

/* CUDA's 64-bit atomics take unsigned long long, which is not the type of uint64_t. */
DEVICE_FUNCTION unsigned long long *as_atomic(uint64_t *word)
{
    return reinterpret_cast<unsigned long long *>(word);
}

/* Calls `action` with a zero of the unsigned type that is `width` bytes wide. A whole block takes
 * the same branch, so one kernel serves all widths at almost no cost. */
template <typename Action> DEVICE_FUNCTION void with_type(uint32_t width, Action action)
{
    if (width == 8)
        action(uint64_t{});
    else if (width == 4)
        action(uint32_t{});
    else if (width == 2)
        action(uint16_t{});
    else
        action(uint8_t{});
}

/* Zero-extended. No kernel may write the column meanwhile. */
DEVICE_FUNCTION uint64_t load_value(const void *column, uint32_t width, uint64_t row)
{
    uint64_t value;
    with_type(width,
              [&](auto type) { value = __ldg(static_cast<const decltype(type) *>(column) + row); });
    return value;
}

/* The last index below `count` that passes a test which index 0 passes, and which once failed is
 * failed by all later ones. Every thread takes the same number of steps. */
template <typename Test> DEVICE_FUNCTION uint32_t last_index_where(uint32_t count, Test passes)
{
    uint32_t first = 0;
    while (count > 1) {
        uint32_t half = count / 2;
        if (passes(first + half))
            first += half;
        count -= half;
    }
    return first;
}

#endif
