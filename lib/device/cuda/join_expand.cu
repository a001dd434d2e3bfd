/* Writes the join's output, a thread to a row, so that writes coalesce and skew costs nothing.
 * Blocks share out the output rows as tile.cuh describes. */
#include "device/cuda/join_kernels.h"
#include "device/cuda/tile.cuh"

namespace
{

/* For each input row of the tile. Output rows are counted from the start of the share. */
struct Expansion {
    uint16_t starts[TILE_ROWS]; /* its first output row, clamped to the share */
    uint32_t shifts[TILE_ROWS]; /* added to an output row, gives its place in the group */
    bool grouped[TILE_ROWS];    /* whether that place is in the grouped rows, or is the row */
};
static_assert(JOIN_WINDOW_ROWS <= UINT16_MAX);

} // namespace

DEVICE_FUNCTION void expand(const join_group_t *tile_groups, uint32_t tile_rows, const Share &share,
                            Expansion &expansion)
{
    join_group_t groups[ITEMS];
    uint64_t output_rows = 0;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t row = threadIdx.x * ITEMS + i;
        groups[i] = row < tile_rows ? tile_groups[row] : join_group_t{};
        output_rows += groups[i].rows;
    }
    auto start = static_cast<int64_t>(sum_of_earlier_threads(output_rows) - share.skipped);
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t row = threadIdx.x * ITEMS + i;
        expansion.starts[row] = min(max(start, int64_t{0}), int64_t{share.size});
        expansion.shifts[row] = groups[i].first - static_cast<uint32_t>(start);
        expansion.grouped[row] = groups[i].rows > 1;
        start += groups[i].rows;
    }
    __syncthreads();
}

DEVICE_FUNCTION void copy_value(const join_column_t &column, uint64_t output_row,
                                const gpu_relation_t &side, Position from)
{
    const void *source = slab_arrays(side, from.slab)[column.source].values;
    with_type(column.width, [&](auto type) {
        using Value = decltype(type);
        static_cast<Value *>(column.values)[output_row] =
            __ldg(static_cast<const Value *>(source) + from.row);
    });
}

DEVICE_FUNCTION void copy_row(const join_plan_t &plan, const join_output_t &output,
                              uint64_t output_row, uint32_t build_row, Position in_probe)
{
    const gpu_relation_t &build = plan.build.relation;
    Position in_build = build_row == JOIN_NONE ? Position{} : find_row(build, build_row);
    for (uint32_t index = 0; index < output.n_columns; index++) {
        join_column_t column = output.columns[index];
        if (column.from_build)
            copy_value(column, output_row, build, in_build);
        else
            copy_value(column, output_row, plan.probe.relation, in_probe);
    }
}

DEVICE_FUNCTION void list_row(const join_plan_t &plan, const join_output_t &output,
                              uint64_t output_row, uint32_t build_row, uint64_t probe_row)
{
    if (output.build_rows)
        output.build_rows[output_row] = build_row;
    if (!output.probe_rows)
        return;
    if (row_list_width(plan.probe.relation.rows) == sizeof(uint32_t))
        static_cast<uint32_t *>(output.probe_rows)[output_row] = static_cast<uint32_t>(probe_row);
    else
        static_cast<uint64_t *>(output.probe_rows)[output_row] = probe_row;
}

/* Left to aim for six blocks, the compiler spills registers. */
static __global__ void __launch_bounds__(THREADS, 4)
    expand_rows(const join_plan_t plan, const join_output_t output)
{
    __shared__ Expansion expansion;
    Share share = find_share(plan.tile_starts, plan.n_tiles, JOIN_WINDOW_ROWS);
    if (share.size == 0)
        return;
    bool of_probe = share.tile < plan.build.first_tile;
    Tile tile = of_probe ? find_tile(plan.probe.relation, share.tile)
                         : find_tile(plan.build.relation, share.tile - plan.build.first_tile);
    expand((of_probe ? plan.probe.groups : plan.build.groups) + tile.first_row, tile.rows, share,
           expansion);

    for (uint32_t row = threadIdx.x; row < share.size; row += THREADS) {
        /* A row that gives no output starts where the next one does, so it is never the last. */
        uint32_t input_row = last_index_where(
            TILE_ROWS, [&](uint32_t candidate) { return expansion.starts[candidate] <= row; });
        uint32_t place = expansion.shifts[input_row] + row;
        uint32_t build_row =
            expansion.grouped[input_row] ? __ldg(output.grouped_rows + place) : place;
        if (output.columns)
            copy_row(plan, output, share.first + row, build_row, tile.at(input_row));
        else
            list_row(plan, output, share.first + row, build_row,
                     of_probe ? tile.first_row + input_row : NO_ROW);
    }
}

void launch_expand(const join_plan_t *plan, const join_output_t *output, cudaStream_t stream)
{
    uint32_t n_shares = count_shares(plan->n_tiles, output->rows, JOIN_WINDOW_ROWS);
    expand_rows<<<n_shares, THREADS, 0, stream>>>(*plan, *output);
}
