/* Gathers bitmaps and numbers. A block writes one tile of one column, a thread to a row.
 *
 * A tile starts on a word of its bitmaps, and a warp votes on each word, so no two threads write
 * the same byte. Blocks go through a column before the next, which keeps its source in the cache.
 */
#include "device/cuda/gather_source.cuh"

constexpr uint32_t LOADS_IN_FLIGHT = 4;

namespace
{

struct Cell {
    const array_t *array; /* NULL if the row has no source */
    uint64_t row;
};

/* A thread's next rows of a tile. */
struct Batch {
    uint32_t first, tile_rows;
    Cell cells[LOADS_IN_FLIGHT];

    __device__ uint32_t row(uint32_t item) const
    {
        return first + item * THREADS;
    }

    __device__ bool has(uint32_t item) const
    {
        return row(item) < tile_rows;
    }
};

} // namespace

DEVICE_FUNCTION Batch locate(const gather_column_t &column, const Tile &tile, uint32_t first)
{
    Batch batch = {first, tile.rows, {}};
    uint64_t rows[LOADS_IN_FLIGHT];
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
        rows[i] = batch.has(i) ? source_row(column.from, tile.first_row + batch.row(i)) : NO_ROW;
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
        if (batch.has(i))
            with_source(column, tile.first_row + batch.row(i), rows[i],
                        [&](const gather_source_t &source, Position at) {
                            batch.cells[i] = {source_array(source, at), at.row};
                        });
    return batch;
}

/* Sets the bits of the rows that have a source, and pass a test. */
template <typename Test>
DEVICE_FUNCTION void write_bits(const Batch &batch, void *bitmap, uint64_t tile_start, Test is_set)
{
    bool bits[LOADS_IN_FLIGHT];
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
        bits[i] = batch.cells[i].array && is_set(batch.cells[i]);
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++) {
        uint32_t word = __ballot_sync(WHOLE_WARP, bits[i]);
        if (lane_index() == 0 && batch.has(i))
            static_cast<uint32_t *>(bitmap)[(tile_start + batch.row(i)) / WARP_LANES] = word;
    }
}

/* Copies one of the `units` parts of each number. */
template <typename Unit>
DEVICE_FUNCTION void copy_units(const Batch &batch, Unit *tile_values, uint32_t units,
                                uint32_t unit)
{
    Unit values[LOADS_IN_FLIGHT] = {};
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
        if (const Cell &cell = batch.cells[i]; cell.array)
            values[i] =
                __ldg(static_cast<const Unit *>(cell.array->values) + cell.row * units + unit);
#pragma unroll
    for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
        if (batch.has(i))
            tile_values[batch.row(i) * units + unit] = values[i];
}

DEVICE_FUNCTION void write_numbers(const Batch &batch, void *values, uint64_t tile_start,
                                   uint32_t width)
{
    with_type(min(width, uint32_t{sizeof(uint64_t)}), [&](auto type) {
        using Unit = decltype(type);
        uint32_t units = sizeof(Unit) == sizeof(uint64_t) ? width / sizeof(Unit) : 1;
#pragma unroll 1
        for (uint32_t unit = 0; unit < units; unit++)
            copy_units(batch, static_cast<Unit *>(values) + tile_start * units, units, unit);
    });
}

static __global__ void __launch_bounds__(THREADS, 4)
    gather_values(const gpu_relation_t output, const gather_column_t *__restrict__ columns)
{
    const gather_column_t &column = columns[blockIdx.y];
    if (!gathers_values(&column) && !gathers_validity(&column))
        return;
    Tile tile = find_tile(output, blockIdx.x);
    array_t to = slab_arrays(output, tile.start.slab)[blockIdx.y];
    for (uint32_t first = threadIdx.x; first - lane_index() < tile.rows;
         first += LOADS_IN_FLIGHT * THREADS) {
        Batch batch = locate(column, tile, first);
        if (gathers_validity(&column))
            write_bits(batch, to.validity, tile.start.row,
                       [](Cell cell) { return !value_is_null(cell.array, cell.row); });
        if (!gathers_values(&column))
            continue;
        if (column.type.kind == VALUE_BIT)
            write_bits(batch, to.values, tile.start.row,
                       [](Cell cell) { return bit_at(cell.array->values, cell.row); });
        else
            write_numbers(batch, to.values, tile.start.row, column.type.width);
    }
}

void launch_gather_values(const gpu_relation_t *output, const gather_column_t *columns,
                          cudaStream_t stream)
{
    gather_values<<<dim3(output->n_tiles, output->n_columns), THREADS, 0, stream>>>(*output,
                                                                                    columns);
}
