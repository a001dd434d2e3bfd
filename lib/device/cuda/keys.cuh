/* Hashing and matching keys of any types. A lane has a row to itself, but the warp shares the work
 * on a long value, so all its lanes must call these together; one with no row is not `active`. */
#ifndef GDRT_DEVICE_CUDA_KEYS_CUH
#define GDRT_DEVICE_CUDA_KEYS_CUH

#include "device/cuda/bytes.cuh"

constexpr uint32_t WARP_BYTES = WARP_LANES * WORD_BYTES;

struct RowKey {
    uint64_t word; /* its row_word */
    bool has_null;
};

/* The run_word of a long run that all lanes hold. */
DEVICE_FUNCTION uint64_t shared_run_word(const Bytes &bytes)
{
    uint64_t sum = 0;
#pragma unroll 2
    for (uint64_t at = lane_index() * WORD_BYTES; at + WORD_BYTES < bytes.size; at += WARP_BYTES)
        sum += long_run_term(load_bytes(bytes.start + at, WORD_BYTES, bytes.in_words), at);
    for (uint32_t distance = WARP_LANES / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    return word_fold(bytes.size + sum, word_at(bytes, bytes.size - WORD_BYTES));
}

DEVICE_FUNCTION uint64_t warp_run_word(const Bytes &mine)
{
    bool is_long = mine.size > LONG_RUN_BYTES;
    uint64_t word = is_long ? 0 : run_word({mine.start, mine.size});
    for (uint32_t lanes = __ballot_sync(WHOLE_WARP, is_long); lanes; lanes &= lanes - 1) {
        uint32_t lane = __ffs(lanes) - 1;
        uint64_t theirs = shared_run_word(bytes_of_lane(mine, lane));
        if (lane == lane_index())
            word = theirs;
    }
    return word;
}

/* The value_word of a value that is a word, and not null. */
DEVICE_FUNCTION uint64_t canonical_bits(value_type_t type, const array_t &array, uint64_t row)
{
    if (type.kind == VALUE_BIT)
        return bit_at(array.values, row);
    uint64_t bits = load_value(array.values, type.width, row);
    return type.kind == VALUE_FLOAT ? float_canonical(bits, type.width) : bits;
}

DEVICE_FUNCTION RowKey warp_row_key(const gpu_relation_t &relation, Position at, bool active)
{
    RowKey key = {};
    for (uint32_t i = 0; i < relation.n_keys; i++) {
        uint32_t column = relation.keys[i];
        value_type_t type = relation.types[column];
        const array_t *array = active ? slab_arrays(relation, at.slab) + column : nullptr;
        bool valid = active && !value_is_null(array, at.row);
        uint64_t word = 0;
        if (!type_is_word(type))
            word = warp_run_word(valid ? bytes_at(relation, column, type, at) : Bytes{});
        else if (valid)
            word = canonical_bits(type, *array, at.row);
        key.word = word_fold(key.word, valid ? word : NULL_WORD);
        key.has_null |= !valid;
    }
    return key;
}

/* Compares a word at every `step` bytes of two runs of one size. */
DEVICE_FUNCTION bool words_differ(const Bytes &a, const Bytes &b, uint64_t first, uint32_t step)
{
    uint64_t difference = 0;
#pragma unroll 2
    for (uint64_t at = first; at < a.size; at += step)
        difference |= word_at(a, at) ^ word_at(b, at);
    return difference != 0;
}

/* It does not stop at a difference, since the runs that get here have the same hash. */
DEVICE_FUNCTION bool warp_runs_equal(const Bytes &a, const Bytes &b)
{
    bool equal = a.size == b.size;
    bool is_long = equal && a.size > LONG_RUN_BYTES;
    if (equal && !is_long)
        equal = !words_differ(a, b, 0, WORD_BYTES);
    for (uint32_t lanes = __ballot_sync(WHOLE_WARP, is_long); lanes; lanes &= lanes - 1) {
        uint32_t lane = __ffs(lanes) - 1;
        Bytes their_a = bytes_of_lane(a, lane), their_b = bytes_of_lane(b, lane);
        bool differ = words_differ(their_a, their_b, lane_index() * WORD_BYTES, WARP_BYTES);
        if (__any_sync(WHOLE_WARP, differ) && lane == lane_index())
            equal = false;
    }
    return equal;
}

/* Nulls equal each other here. False for a lane that is not active. */
DEVICE_FUNCTION bool warp_keys_equal(const gpu_relation_t &a, Position in_a,
                                     const gpu_relation_t &b, Position in_b, bool active)
{
    bool equal = active;
    for (uint32_t i = 0; i < a.n_keys; i++) {
        uint32_t a_column = a.keys[i], b_column = b.keys[i];
        value_type_t type = a.types[a_column];
        Bytes a_bytes = {}, b_bytes = {};
        if (equal) {
            const array_t &x = slab_arrays(a, in_a.slab)[a_column];
            const array_t &y = slab_arrays(b, in_b.slab)[b_column];
            bool x_is_null = value_is_null(&x, in_a.row), y_is_null = value_is_null(&y, in_b.row);
            if (x_is_null || y_is_null) {
                equal = x_is_null && y_is_null;
            } else if (type_is_word(type)) {
                equal = canonical_bits(type, x, in_a.row) == canonical_bits(type, y, in_b.row);
            } else {
                a_bytes = bytes_at(a, a_column, type, in_a);
                b_bytes = bytes_at(b, b_column, type, in_b);
            }
        }
        if (!type_is_word(type))
            equal &= warp_runs_equal(a_bytes, b_bytes);
    }
    return equal;
}

#endif
