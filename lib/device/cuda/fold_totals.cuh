/* Each kind of total: how a row gives one, how two merge, and how one is added atomically to
 * another in shared or device memory. */
#ifndef GDRT_DEVICE_CUDA_FOLD_TOTALS_CUH
#define GDRT_DEVICE_CUDA_FOLD_TOTALS_CUH

#include "device/cuda/fold_keys.cuh"
#include "device/cuda/order.cuh"

struct Total {
    uint64_t low, high;
};

/* A row whose value is not null. */
struct FoldedRow {
    const void *values; /* its slab's; for a count, the weights or NULL */
    uint64_t in_slab, number;
};

DEVICE_FUNCTION uint64_t bits_of(value_type_t type, const FoldedRow &row)
{
    return type.kind == VALUE_BIT ? bit_at(row.values, row.in_slab)
                                  : load_value(row.values, type.width, row.in_slab);
}

struct OneWord {
    static constexpr bool IS_WIDE = false;
    static constexpr uint64_t EMPTY = 0;
    const fold_pass_t &pass;
};

struct Count : OneWord {
    __device__ Total of(const FoldedRow &row) const
    {
        return {row.values ? load_value(row.values, WORD_BYTES, row.in_slab) : 1, 0};
    }
    __device__ Total merge(Total a, Total b) const
    {
        return {a.low + b.low, 0};
    }
    __device__ void add(uint64_t *low, uint64_t *, Total total) const
    {
        atomicAdd(as_atomic(low), total.low);
    }
};

struct IntegerSum {
    static constexpr bool IS_WIDE = true;
    static constexpr uint64_t EMPTY = 0;
    const fold_pass_t &pass;

    __device__ Total of(const FoldedRow &row) const
    {
        value_type_t type = pass.totals.type;
        if (type.width > WORD_BYTES)
            return {load_value(row.values, WORD_BYTES, 2 * row.in_slab),
                    load_value(row.values, WORD_BYTES, 2 * row.in_slab + 1)};
        uint64_t bits = bits_of(type, row);
        if (type.kind == VALUE_SIGNED && bits & sign_bit(type.width))
            return {bits | ~width_mask(type.width), UINT64_MAX};
        return {bits, 0};
    }
    __device__ Total merge(Total a, Total b) const
    {
        return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
    }
    /* Whoever causes a carry passes it on. It mostly cancels a negative number's high word. */
    __device__ void add(uint64_t *low, uint64_t *high, Total total) const
    {
        uint64_t rest = merge({atomicAdd(as_atomic(low), total.low), 0}, total).high;
        if (rest != 0)
            atomicAdd(as_atomic(high), rest);
    }
};

struct DoubleSum : OneWord {
    static __device__ Total from(double value)
    {
        return {static_cast<uint64_t>(__double_as_longlong(value)), 0};
    }
    static __device__ double to_double(Total total)
    {
        return __longlong_as_double(static_cast<long long>(total.low));
    }
    __device__ Total of(const FoldedRow &row) const
    {
        if (pass.totals.type.width == sizeof(float))
            return from(__ldg(static_cast<const float *>(row.values) + row.in_slab));
        return from(__ldg(static_cast<const double *>(row.values) + row.in_slab));
    }
    __device__ Total merge(Total a, Total b) const
    {
        return from(to_double(a) + to_double(b));
    }
    __device__ void add(uint64_t *low, uint64_t *, Total total) const
    {
        atomicAdd(reinterpret_cast<double *>(low), to_double(total));
    }
};

struct BestKey : OneWord {
    __device__ Total of(const FoldedRow &row) const
    {
        return {extreme_key(pass.totals, bits_of(pass.totals.type, row)), 0};
    }
    __device__ Total merge(Total a, Total b) const
    {
        return {max(a.low, b.low), 0};
    }
    __device__ void add(uint64_t *low, uint64_t *, Total total) const
    {
        atomicMax(as_atomic(low), total.low);
    }
};

/* Equal values of these types have the same bytes, so it does not matter which row wins. */
struct BestRow : OneWord {
    static constexpr uint64_t EMPTY = NO_ROW;

    __device__ bool beats(uint64_t a, uint64_t b) const
    {
        int order =
            compare_cells(pass.totals.type, {pass.input, pass.column, find_row(pass.input, a)},
                          {pass.input, pass.column, find_row(pass.input, b)});
        return pass.totals.seeks_least ? order < 0 : order > 0;
    }
    __device__ Total of(const FoldedRow &row) const
    {
        return {row.number, 0};
    }
    __device__ Total merge(Total a, Total b) const
    {
        return beats(b.low, a.low) ? b : a;
    }
    __device__ void add(uint64_t *low, uint64_t *, Total total) const
    {
        for (uint64_t expected = EMPTY;;) {
            uint64_t held = atomicCAS(as_atomic(low), expected, total.low);
            if (held == expected || !beats(total.low, held))
                return;
            expected = held;
        }
    }
};

#endif
