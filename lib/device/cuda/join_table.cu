/* Builds and probes the join's hash table, and notes the output that each row gives. */
#include "device/cuda/join_search.cuh"
#include "device/cuda/tile.cuh"

/* For the whole block to call. */
DEVICE_FUNCTION void raise_if_any(bool condition, uint32_t *flag)
{
    if (__syncthreads_or(condition) && threadIdx.x == 0)
        atomicOr(flag, 1);
}

/* Counts the rows of `lanes` with one atomic for each slot, so that a hot key queues few. */
DEVICE_FUNCTION void count_repeats(const join_table_t &table, uint32_t lanes, uint32_t slot)
{
    uint32_t peers = __match_any_sync(lanes, slot);
    if (rank_among(peers) == 0)
        atomicAdd(&table.slots[slot].repeats, __popc(peers));
}

template <typename Finder>
static __global__ void __launch_bounds__(THREADS) insert_keys(const join_plan_t plan)
{
    const join_table_t &table = plan.table;
    Tile tile = find_tile(plan.build.relation, blockIdx.x);
    Finder finder(plan.build.relation, tile);
    bool has_repeats = false;
    for (uint32_t row = threadIdx.x; row - lane_index() < tile.rows; row += THREADS) {
        Found found = finder.template find<true>(plan, row);
        if (found.claimed)
            table.slots[found.index].first = static_cast<uint32_t>(tile.first_row + row);
        if (row < tile.rows)
            table.row_slots[tile.first_row + row] = found.index;

        bool repeated = plan.gives_pairs && found.index != JOIN_NONE && !found.claimed;
        uint32_t repeaters = __ballot_sync(WHOLE_WARP, repeated);
        if (repeated)
            count_repeats(table, repeaters, found.index);
        has_repeats |= repeated;
    }
    raise_if_any(has_repeats, &plan.summary->has_repeats);
}

/* Takes `rows` entries of the grouped rows for each thread, with one atomic for the block. */
DEVICE_FUNCTION uint32_t reserve_grouped_rows(join_summary_t *summary, uint32_t rows)
{
    __shared__ uint32_t block_start;
    auto before = static_cast<uint32_t>(sum_of_earlier_threads(rows));
    if (threadIdx.x == THREADS - 1)
        block_start = atomicAdd(&summary->n_grouped_rows, before + rows);
    __syncthreads();
    return block_start + before;
}

/* Finds room for each repeated key's rows. Where that is depends on timing, but no output does. */
static __global__ void __launch_bounds__(THREADS)
    place_groups(const join_table_t table, join_summary_t *summary)
{
    if (!summary->has_repeats)
        return;
    uint64_t first_slot = uint64_t{blockIdx.x} * TILE_ROWS + threadIdx.x;
    uint32_t repeats[ITEMS], rows = 0;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint64_t slot = first_slot + i * THREADS;
        repeats[i] = slot <= table.n_slots ? table.slots[slot].repeats : 0;
        rows += repeats[i] ? repeats[i] + 1 : 0;
    }
    uint32_t start = reserve_grouped_rows(summary, rows);
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        if (repeats[i]) {
            table.slots[first_slot + i * THREADS].first = start;
            start += repeats[i] + 1;
        }
    }
}

/* Groups start at least two apart. The other rows are sorted behind them all. */
static __global__ void __launch_bounds__(THREADS)
    label_rows(const join_table_t table, const join_summary_t *summary, uint32_t rows)
{
    if (!summary->has_repeats)
        return;
    uint32_t end = min(rows, (blockIdx.x + 1) * TILE_ROWS);
    for (uint32_t row = blockIdx.x * TILE_ROWS + threadIdx.x; row < end; row += THREADS) {
        uint32_t index = table.row_slots[row];
        join_slot_t slot =
            index == JOIN_NONE ? join_slot_t{} : visit_slot<false>(table.slots + index, FREE_TAG);
        table.row_slots[row] = (slot.repeats ? slot.first : summary->n_grouped_rows) / 2;
    }
}

DEVICE_FUNCTION void mark_matched(const join_table_t &table, uint32_t slot)
{
    uint32_t *word = table.matched + slot / 32, bit = 1U << slot % 32;
    if (!(*static_cast<volatile uint32_t *>(word) & bit))
        atomicOr(word, bit);
}

/* Notes each row's group, so that the table is probed only once, and each tile's output rows. */
template <typename Finder>
static __global__ void __launch_bounds__(THREADS) probe_keys(const join_plan_t plan)
{
    const join_side_t &probe = plan.probe;
    Tile tile = find_tile(probe.relation, blockIdx.x);
    Finder finder(probe.relation, tile);
    uint64_t output_rows = 0;
    bool has_lone = false;
    for (uint32_t row = threadIdx.x; row - lane_index() < tile.rows; row += THREADS) {
        Found found = finder.template find<false>(plan, row);
        bool matched = found.index != JOIN_NONE;
        if (matched && plan.table.matched)
            mark_matched(plan.table, found.index);
        if (row >= tile.rows || !probe.groups)
            continue;
        join_group_t group = {matched ? probe.keeps_matched : probe.keeps_lone, JOIN_NONE};
        if (matched && plan.gives_pairs)
            group = {found.slot.repeats + 1, found.slot.first};
        probe.groups[tile.first_row + row] = group;
        output_rows += group.rows;
        has_lone |= !matched;
    }
    if (probe.groups)
        store_block_sum(output_rows, plan.tile_starts + probe.first_tile + blockIdx.x);
    if (probe.keeps_lone)
        raise_if_any(has_lone, &plan.summary->kept_lone_probe);
}

static __global__ void __launch_bounds__(THREADS) keep_build_rows(const join_plan_t plan)
{
    const join_side_t &build = plan.build;
    Tile tile = find_tile(build.relation, blockIdx.x);
    uint32_t output_rows = 0;
    for (uint32_t i = threadIdx.x; i < tile.rows; i += THREADS) {
        auto row = static_cast<uint32_t>(tile.first_row + i);
        uint32_t slot = plan.table.row_slots[row];
        bool matched = slot != JOIN_NONE && bit_at(plan.table.matched, slot);
        bool kept = matched ? build.keeps_matched : build.keeps_lone;
        build.groups[row] = {kept, row};
        output_rows += kept;
    }
    store_block_sum(output_rows, plan.tile_starts + build.first_tile + blockIdx.x);
    if (build.keeps_lone)
        raise_if_any(output_rows > 0, &plan.summary->kept_lone_build);
}

void launch_build(const join_plan_t *plan, cudaStream_t stream)
{
    const join_table_t &table = plan->table;
    auto insert = table.packs_keys ? insert_keys<PackedFinder> : insert_keys<HashedFinder>;
    insert<<<plan->build.relation.n_tiles, THREADS, 0, stream>>>(*plan);
    /* With unique keys this does nothing, which is cheaper than asking the host. */
    if (plan->gives_pairs)
        place_groups<<<table.n_slots / TILE_ROWS + 1, THREADS, 0, stream>>>(table, plan->summary);
}

void launch_probe(const join_plan_t *plan, cudaStream_t stream)
{
    auto probe = plan->table.packs_keys ? probe_keys<PackedFinder> : probe_keys<HashedFinder>;
    probe<<<plan->probe.relation.n_tiles, THREADS, 0, stream>>>(*plan);
    if (plan->build.groups)
        keep_build_rows<<<plan->build.relation.n_tiles, THREADS, 0, stream>>>(*plan);
    launch_scan(plan->tile_starts, plan->tile_starts, &plan->summary->rows, plan->n_tiles, 1,
                stream);
}

void launch_label_rows(const join_plan_t *plan, cudaStream_t stream)
{
    auto rows = static_cast<uint32_t>(plan->build.relation.rows);
    label_rows<<<rows / TILE_ROWS + 1, THREADS, 0, stream>>>(plan->table, plan->summary, rows);
}
