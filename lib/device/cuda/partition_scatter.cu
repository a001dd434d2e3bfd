/* Moves rows to their partitions, a tile at a time.
 *
 * A block ranks a tile's rows by digit once. Each column then passes through shared memory in that
 * order, so that neighbouring threads write neighbouring addresses. The next column is already
 * being loaded while one is written. */
#include "device/cuda/partition_rank.cuh"

DEVICE_FUNCTION uint32_t sorted_place(uint32_t item)
{
    return item * THREADS + threadIdx.x;
}

DEVICE_FUNCTION void number_rows(Run run, uint64_t (&values)[ITEMS])
{
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++)
        values[i] = run.first + row_in_tile(i);
}

template <bool HASHED>
DEVICE_FUNCTION void load_column(partition_column_t column, Run run, uint64_t (&values)[ITEMS])
{
    if (HASHED || column.values)
        load_tile(column, run, values);
    else
        number_rows(run, values);
}

template <bool HASHED>
DEVICE_FUNCTION void store_sorted(const partition_pass_t &pass, const partition_routes_t &routes,
                                  uint32_t column, const uint32_t (&partitions)[ITEMS],
                                  uint32_t rows, const Shared &shared)
{
    const uintptr_t *origins = routes.origins + uint64_t{column} * routes.n_targets;
    with_type(__ldg(&routes.columns[column].width), [&](auto type) {
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++) {
            uint32_t place = sorted_place(i);
            uint64_t row = shared.digit_offsets[digit_of(pass, partitions[i])] + place;
            uintptr_t origin = __ldg(origins + min(partitions[i], routes.n_targets - 1));
            auto value = static_cast<decltype(type)>(shared.sorted[place]);
            if (place < rows && (HASHED || row < pass.rows - routes.dropped_rows))
                *reinterpret_cast<decltype(type) *>(origin + row * sizeof value) = value;
        }
    });
}

/* `values` holds the tile's keys on entry, and the next tile's on return. */
template <bool HASHED>
DEVICE_FUNCTION void move_tile(const partition_pass_t &pass, const partition_routes_t &routes,
                               Run run, const uint32_t (&places)[ITEMS], uint64_t (&values)[ITEMS],
                               Shared &shared)
{
    uint32_t partitions[ITEMS] = {};
    for (uint32_t column = 0; column < routes.n_columns; column++) {
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++)
            shared.sorted[places[i]] = values[i];
        bool last_column = column + 1 == routes.n_columns;
        Run next = last_column ? run.rest() : run;
        if (!next.done())
            load_column<HASHED>(routes.columns[last_column ? 0 : column + 1], next, values);
        __syncthreads();

        /* Hashing the sorted keys again is cheaper than sorting their partitions too. */
        if (column == 0) {
#pragma unroll
            for (uint32_t i = 0; i < ITEMS; i++)
                partitions[i] = partition_of<HASHED>(pass, shared.sorted[sorted_place(i)]);
        }
        if (HASHED || column > 0 || !routes.skips_key)
            store_sorted<HASHED>(pass, routes, column, partitions, run.tile_rows(), shared);
        __syncthreads();
    }
}

template <bool HASHED>
static __global__ void __launch_bounds__(THREADS, 3)
    scatter_rows(const partition_pass_t pass, const partition_routes_t routes)
{
    __shared__ Shared shared;
    Run run = block_run(pass);
    uint64_t values[ITEMS];
    load_tile(pass.key, run, values);
    load_digit_offsets(pass, shared);

    Quad ends = 0;
    for (; !run.done(); run = run.rest()) {
        uint32_t places[ITEMS];
        rank_tile<HASHED>(pass, values, run.tile_rows(), shared, ends, places);
        move_tile<HASHED>(pass, routes, run, places, values, shared);
    }
}

void launch_scatter(const partition_pass_t *pass, const partition_routes_t *routes,
                    cudaStream_t stream)
{
    auto scatter = pass->keys_are_partitions ? scatter_rows<false> : scatter_rows<true>;
    scatter<<<pass->n_blocks, THREADS, 0, stream>>>(*pass, *routes);
}
