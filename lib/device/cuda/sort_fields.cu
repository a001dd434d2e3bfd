/* Turns keys into words that a radix sort can order, and back. */
#include "device/cuda/order.cuh"
#include "device/cuda/rowwise.cuh"
#include "device/cuda/sort_kernels.h"

DEVICE_FUNCTION bool has_value(const sort_field_t &field, const array_t &array, uint64_t row)
{
    return field.kind == FIELD_NULLS || !value_is_null(&array, row);
}

/* Not for a run. */
DEVICE_FUNCTION uint64_t field_value(const sort_field_t &field, const array_t &array, uint64_t row)
{
    uint64_t value = field.kind == FIELD_NULLS ? value_is_null(&array, row)
                                               : limb_rank(field.type, array, row, field.limb);
    return field.is_reversed ? ~value : value;
}

static __global__ void __launch_bounds__(THREADS)
    measure_fields(const gpu_relation_t input, const sort_field_t *fields, field_range_t *ranges)
{
    const sort_field_t field = fields[blockIdx.y];
    field_range_t range = {};
    visit_tiles(input, [&](const Tile &tile) {
        const array_t array = slab_arrays(input, tile.start.slab)[field.column];
        visit_rows(tile, [&](uint32_t row, bool is_present) {
            if (!is_present || !has_value(field, array, tile.at(row).row))
                return;
            uint64_t value = field.kind == FIELD_RUN ? tile.first_row + row
                                                     : field_value(field, array, tile.at(row).row);
            range = {max(range.inverted_least, ~value), max(range.greatest, value)};
        });
    });
    warp_raise(&ranges[blockIdx.y].inverted_least, range.inverted_least);
    warp_raise(&ranges[blockIdx.y].greatest, range.greatest);
}

static __global__ void __launch_bounds__(THREADS)
    pack_fields(const gpu_relation_t input, const sort_field_t *__restrict__ fields,
                uint32_t n_fields, const uint32_t *order, uint64_t *words, uint32_t *rows)
{
    uint64_t place = thread_item();
    if (place >= input.rows)
        return;
    Position at = find_row(input, order ? order[place] : place);
    uint64_t word = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < n_fields; i++) {
        const sort_field_t &field = fields[i];
        const array_t &array = slab_arrays(input, at.slab)[field.column];
        if (has_value(field, array, at.row))
            word |= (field_value(field, array, at.row) - field.least) << field.shift;
    }
    words[place] = word;
    if (!order)
        rows[place] = static_cast<uint32_t>(place);
}

static __global__ void __launch_bounds__(THREADS)
    unpack_field(const sort_field_t field, const uint64_t *words, uint64_t n_words, void *values)
{
    uint64_t place = thread_item();
    if (place >= n_words)
        return;
    uint64_t value = (words[place] >> field.shift & UINT64_MAX >> (64 - field.bits)) + field.least;
    /* An integer's rank is its own inverse. */
    uint64_t bits = bits_rank(field.type, field.is_reversed ? ~value : value);
    with_type(field.type.width, [&](auto type) {
        static_cast<decltype(type) *>(values)[place] = static_cast<decltype(type)>(bits);
    });
}

void launch_measure_fields(const gpu_relation_t *input, const sort_field_t *fields,
                           uint32_t n_fields, field_range_t *ranges, uint32_t multiprocessors,
                           cudaStream_t stream)
{
    dim3 blocks(resident_blocks(*input, multiprocessors), n_fields);
    measure_fields<<<blocks, THREADS, 0, stream>>>(*input, fields, ranges);
}

void launch_pack_fields(const gpu_relation_t *input, const sort_field_t *fields, uint32_t n_fields,
                        const uint32_t *order, uint64_t *words, uint32_t *rows, cudaStream_t stream)
{
    pack_fields<<<blocks_for(input->rows), THREADS, 0, stream>>>(*input, fields, n_fields, order,
                                                                 words, rows);
}

void launch_unpack_field(const sort_field_t *field, const uint64_t *words, uint64_t n_words,
                         void *values, cudaStream_t stream)
{
    unpack_field<<<blocks_for(n_words), THREADS, 0, stream>>>(*field, words, n_words, values);
}
