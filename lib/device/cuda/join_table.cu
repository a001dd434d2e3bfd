/* Builds and probes the join's hash table: linear probing, with a slot for each distinct key.
 *
 * Within a kernel, threads share only a slot's tag and its count, through atomics, and a tag never
 * changes once set. Everything else is read by a later kernel, so no fence is needed.
 * Each thread follows one row at a time: at full occupancy that already keeps more reads in flight
 * than memory can serve. */
#include "device/cuda/join_tile.cuh"
#include "device/hash.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

constexpr uint64_t FREE_TAG = 0;

namespace
{

/* Walks the slots that a key may be in. A key is its own tag, but for the one that would look like
 * a free slot: that has the slot past the end to itself, where any other tag will do. */
struct Search {
    uint64_t tag, index;

    __device__ Search(const join_table_t &table, uint64_t key)
    {
        /* The keys of a partition agree in the top bits of their hash, so it is mixed again. */
        uint64_t home = __umul64hi(hash_key(hash_key(key)), table.n_slots);
        tag = key == FREE_TAG ? ~FREE_TAG : key;
        index = key == FREE_TAG ? table.n_slots : home;
    }

    __device__ void advance(const join_table_t &table)
    {
        index = index + 1 == table.n_slots ? 0 : index + 1;
    }
};

/* A block's tile, with its keys. */
struct KeyTile : Tile {
    const void *keys;
    uint32_t width;

    __device__ explicit KeyTile(const join_side_t &side)
        : Tile(find_tile(side, blockIdx.x)), keys(slab_column(side, start.slab, side.key)),
          width(side.key_width)
    {
    }

    __device__ uint64_t key(uint32_t row) const
    {
        return load_value(keys, width, start.row + row);
    }
};

} // namespace

/* Finds the key's slot, or takes a free one; true if it took one. */
DEVICE_FUNCTION bool claim_slot(const join_table_t &table, uint64_t key, join_slot_t *&slot)
{
    for (Search search(table, key);; search.advance(table)) {
        slot = &table.slots[search.index];
        /* Looking first spares a hot key's rows from queueing for the atomic. */
        uint64_t tag = *static_cast<volatile uint64_t *>(&slot->tag);
        if (tag == FREE_TAG)
            tag = atomicCAS(as_atomic(&slot->tag), FREE_TAG, search.tag);
        if (tag == FREE_TAG || tag == search.tag)
            return tag == FREE_TAG;
    }
}

/* The slot of a key that is in the table. */
DEVICE_FUNCTION join_slot_t *slot_of(const join_table_t &table, uint64_t key)
{
    Search search(table, key);
    while (table.slots[search.index].tag != search.tag)
        search.advance(table);
    return &table.slots[search.index];
}

/* Gives each of `lanes` a rank from 1 in its slot's group, with one atomic for each slot. */
DEVICE_FUNCTION uint32_t count_repeats(uint32_t lanes, join_slot_t *slot)
{
    uint32_t peers = __match_any_sync(lanes, reinterpret_cast<uintptr_t>(slot));
    uint32_t before = 0;
    if (rank_among(peers) == 0)
        before = atomicAdd(&slot->repeats, __popc(peers));
    return __shfl_sync(lanes, before, __ffs(peers) - 1) + rank_among(peers) + 1;
}

/* The row that claims a slot has rank 0 in its group. */
static __global__ void __launch_bounds__(THREADS)
    insert_keys(const join_side_t build, const join_table_t table, uint32_t *ranks)
{
    KeyTile tile(build);
    for (uint32_t step = 0; step < tile.rows; step += THREADS) {
        uint32_t row = step + threadIdx.x;
        bool present = row < tile.rows;
        join_slot_t *slot = nullptr;
        bool claimed = present && claim_slot(table, tile.key(row), slot);
        if (claimed)
            slot->first = static_cast<uint32_t>(tile.first_row + row);

        bool repeated = present && !claimed;
        uint32_t repeaters = __ballot_sync(WHOLE_WARP, repeated);
        uint32_t rank = repeated ? count_repeats(repeaters, slot) : 0;
        if (present)
            ranks[tile.first_row + row] = rank;
    }
}

/* Takes `rows` entries of the grouped rows for each thread, with one atomic for the block. */
DEVICE_FUNCTION uint32_t reserve_grouped_rows(const join_table_t &table, uint32_t rows)
{
    using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    __shared__ uint32_t block_start;
    uint32_t before, total;
    Scan(scan).ExclusiveSum(rows, before, total);
    if (threadIdx.x == 0)
        block_start = total > 0 ? atomicAdd(table.n_grouped_rows, total) : 0;
    __syncthreads();
    return block_start + before;
}

/* A repeated key has exactly one row of rank 1. It finds room for the group, and moves the row of
 * rank 0 there from the slot. */
static __global__ void __launch_bounds__(THREADS)
    open_groups(const join_side_t build, const join_table_t table, const uint32_t *ranks)
{
    KeyTile tile(build);
    join_slot_t *slots[ITEMS] = {};
    uint32_t rows = 0;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t row = i * THREADS + threadIdx.x;
        if (row < tile.rows && ranks[tile.first_row + row] == 1) {
            slots[i] = slot_of(table, tile.key(row));
            rows += slots[i]->repeats + 1;
        }
    }
    uint32_t start = reserve_grouped_rows(table, rows);
#pragma unroll
    for (join_slot_t *slot : slots) {
        if (slot) {
            table.grouped_rows[start] = slot->first;
            slot->first = start;
            start += slot->repeats + 1;
        }
    }
}

static __global__ void __launch_bounds__(THREADS)
    fill_groups(const join_side_t build, const join_table_t table, const uint32_t *ranks)
{
    KeyTile tile(build);
    for (uint32_t row = threadIdx.x; row < tile.rows; row += THREADS) {
        uint32_t rank = ranks[tile.first_row + row];
        if (rank > 0)
            table.grouped_rows[slot_of(table, tile.key(row))->first + rank] =
                static_cast<uint32_t>(tile.first_row + row);
    }
}

DEVICE_FUNCTION join_slot_t read_slot(const join_slot_t *slot)
{
    uint4 words = __ldg(reinterpret_cast<const uint4 *>(slot));
    return {uint64_t{words.y} << 32 | words.x, words.z, words.w};
}

DEVICE_FUNCTION join_group_t look_up(const join_table_t &table, uint64_t key)
{
    for (Search search(table, key);; search.advance(table)) {
        join_slot_t slot = read_slot(&table.slots[search.index]);
        if (slot.tag == search.tag)
            return {slot.repeats + 1, slot.first};
        if (slot.tag == FREE_TAG)
            return {};
    }
}

/* Notes each row's group, so that the table is probed only once, and each tile's output rows. */
static __global__ void __launch_bounds__(THREADS)
    probe_keys(const join_side_t probe, const join_table_t table, const join_matches_t matches)
{
    using Reduce = cub::BlockReduce<uint64_t, THREADS>;
    __shared__ Reduce::TempStorage reduce;
    KeyTile tile(probe);
    uint64_t output_rows = 0;
    for (uint32_t row = threadIdx.x; row < tile.rows; row += THREADS) {
        join_group_t group = look_up(table, tile.key(row));
        matches.groups[tile.first_row + row] = group;
        output_rows += group.rows;
    }
    output_rows = Reduce(reduce).Sum(output_rows);
    if (threadIdx.x == 0)
        matches.tile_starts[blockIdx.x] = output_rows;
}

void launch_build(const join_side_t *build, const join_table_t *table, uint32_t *ranks,
                  cudaStream_t stream)
{
    insert_keys<<<build->n_tiles, THREADS, 0, stream>>>(*build, *table, ranks);
    /* With unique keys these two only read the ranks, which is cheaper than asking the host. */
    open_groups<<<build->n_tiles, THREADS, 0, stream>>>(*build, *table, ranks);
    fill_groups<<<build->n_tiles, THREADS, 0, stream>>>(*build, *table, ranks);
}

void launch_probe(const join_side_t *probe, const join_table_t *table,
                  const join_matches_t *matches, cudaStream_t stream)
{
    uint64_t *starts = matches->tile_starts;
    probe_keys<<<probe->n_tiles, THREADS, 0, stream>>>(*probe, *table, *matches);
    launch_scan(starts, starts, starts + probe->n_tiles, probe->n_tiles, 1, stream);
}
