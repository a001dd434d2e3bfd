/* Writes the join's output, a thread to a row, so that writes coalesce and skew costs nothing.
 *
 * The output is cut wherever a probe tile or a window begins, and a block writes one share between
 * two cuts. However the matches are spread, it thus reads one tile and writes at most one window.
 */
#include "device/cuda/join_tile.cuh"

#include <cub/block/block_scan.cuh>

constexpr uint64_t WINDOW_ROWS = JOIN_WINDOW_ROWS;

namespace
{

struct Share {
    uint32_t tile;
    uint32_t rows;
    uint64_t first_row; /* in the output */
    uint64_t skipped;   /* the tile's output rows in earlier shares */
};

/* For each probe row of the tile. Output rows are counted from the start of the share. */
struct Expansion {
    uint16_t starts[TILE_ROWS]; /* its first output row, clamped to the share */
    uint32_t shifts[TILE_ROWS]; /* added to an output row, gives its place in the group */
    bool grouped[TILE_ROWS];    /* whether that place is in the grouped rows, or is the row */
};
static_assert(WINDOW_ROWS <= UINT16_MAX);

} // namespace

/* A share's number is the number of cuts before it: its tile's number plus its window's. */
DEVICE_FUNCTION Share find_share(const uint64_t *tile_starts, uint32_t n_tiles)
{
    uint32_t tile = last_index_where(n_tiles, [&](uint32_t candidate) {
        return candidate + tile_starts[candidate] / WINDOW_ROWS <= blockIdx.x;
    });
    uint64_t window_start = (blockIdx.x - tile) * WINDOW_ROWS;
    uint64_t first = max(tile_starts[tile], window_start);
    uint64_t end = min(tile_starts[tile + 1], window_start + WINDOW_ROWS);
    return {tile, static_cast<uint32_t>(end - first), first, first - tile_starts[tile]};
}

DEVICE_FUNCTION void expand(const join_group_t *tile_groups, uint32_t tile_rows, const Share &share,
                            Expansion &expansion)
{
    using Scan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    join_group_t groups[ITEMS];
    uint64_t output_rows = 0;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t row = threadIdx.x * ITEMS + i;
        groups[i] = row < tile_rows ? tile_groups[row] : join_group_t{};
        output_rows += groups[i].rows;
    }
    uint64_t before;
    Scan(scan).ExclusiveSum(output_rows, before);

    auto start = static_cast<int64_t>(before - share.skipped);
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t row = threadIdx.x * ITEMS + i;
        expansion.starts[row] = min(max(start, int64_t{0}), int64_t{share.rows});
        expansion.shifts[row] = groups[i].first - static_cast<uint32_t>(start);
        expansion.grouped[row] = groups[i].rows > 1;
        start += groups[i].rows;
    }
    __syncthreads();
}

DEVICE_FUNCTION void copy_value(const join_column_t &column, uint64_t output_row,
                                const join_side_t &side, Position from)
{
    const void *source = slab_column(side, from.slab, column.source);
    with_type(column.width, [&](auto type) {
        using Value = decltype(type);
        static_cast<Value *>(column.values)[output_row] =
            __ldg(static_cast<const Value *>(source) + from.row);
    });
}

/* Left to aim for six blocks, the compiler spills registers. */
static __global__ void __launch_bounds__(THREADS, 4)
    gather_rows(const join_side_t build, const join_side_t probe, const uint32_t *grouped_rows,
                const join_matches_t matches, const join_output_t output)
{
    __shared__ Expansion expansion;
    Share share = find_share(matches.tile_starts, probe.n_tiles);
    if (share.rows == 0)
        return;
    Tile tile = find_tile(probe, share.tile);
    expand(matches.groups + tile.first_row, tile.rows, share, expansion);

    for (uint32_t row = threadIdx.x; row < share.rows; row += THREADS) {
        /* A probe row with no match starts where the next one does, so it is never the last. */
        uint32_t probe_row = last_index_where(
            TILE_ROWS, [&](uint32_t candidate) { return expansion.starts[candidate] <= row; });
        uint32_t place = expansion.shifts[probe_row] + row;
        Position in_build =
            find_row(build, expansion.grouped[probe_row] ? __ldg(grouped_rows + place) : place);
        Position in_probe = {tile.start.slab, tile.start.row + probe_row};

        for (uint32_t index = 0; index < output.n_columns; index++) {
            join_column_t column = output.columns[index];
            if (column.from_build)
                copy_value(column, share.first_row + row, build, in_build);
            else
                copy_value(column, share.first_row + row, probe, in_probe);
        }
    }
}

void launch_gather(const join_side_t *build, const join_side_t *probe, const uint32_t *grouped_rows,
                   const join_matches_t *matches, const join_output_t *output, cudaStream_t stream)
{
    /* The output is in memory, so this is far below the limit of a grid. */
    auto n_shares = static_cast<uint32_t>(probe->n_tiles + output->rows / WINDOW_ROWS);
    gather_rows<<<n_shares, THREADS, 0, stream>>>(*build, *probe, grouped_rows, *matches, *output);
}
