/* How a row finds its key in the join's hash table: linear probing, a slot for each distinct key.
 *
 * There are two kinds of tag, and a finder for each. A block's finder serves its tile, and the
 * whole warp calls it together, also with rows past the tile's end.
 *
 * Within a kernel, threads share only a slot's tag and its count, through atomics, and a tag never
 * changes once set. Everything else is read by a later kernel, so no fence is needed.
 * Each thread follows one row at a time: with all that are resident, that already keeps more reads
 * in flight than memory can serve. */
#ifndef GDRT_DEVICE_CUDA_JOIN_SEARCH_CUH
#define GDRT_DEVICE_CUDA_JOIN_SEARCH_CUH

#include "device/cuda/join_kernels.h"
#include "device/cuda/keys.cuh"

constexpr uint64_t FREE_TAG = 0;

/* Where a search ended. Of the slot, building knows only the tag. */
struct Found {
    uint32_t index = JOIN_NONE;
    bool claimed = false;
    join_slot_t slot = {};
};

/* When building, a free slot is claimed with `tag`; it is still reported as free. */
template <bool BUILDING> DEVICE_FUNCTION join_slot_t visit_slot(join_slot_t *slot, uint64_t tag)
{
    if (BUILDING) {
        /* Looking first spares a hot key's rows from queueing for the atomic. */
        uint64_t seen = *static_cast<volatile uint64_t *>(&slot->tag);
        return {seen == FREE_TAG ? atomicCAS(as_atomic(&slot->tag), FREE_TAG, tag) : seen, 0, 0};
    }
    uint4 words = __ldg(reinterpret_cast<const uint4 *>(slot));
    return {uint64_t{words.y} << 32 | words.x, words.z, words.w};
}

/* The keys of a partition agree in the top bits of their hash, so it is mixed again. */
DEVICE_FUNCTION uint64_t table_hash(uint64_t word)
{
    return hash_key(hash_key(word));
}

DEVICE_FUNCTION uint32_t home_slot(const join_table_t &table, uint64_t hash)
{
    return static_cast<uint32_t>(__umul64hi(hash, table.n_slots));
}

DEVICE_FUNCTION uint32_t next_slot(const join_table_t &table, uint32_t index)
{
    return index + 1 == table.n_slots ? 0 : index + 1;
}

/* Walks from `index` to a slot that is free, or whose tag agrees with `tag` in the bits of `mask`.
 */
template <bool BUILDING>
DEVICE_FUNCTION Found walk(const join_table_t &table, uint32_t index, uint64_t tag, uint64_t mask)
{
    for (;; index = next_slot(table, index)) {
        join_slot_t slot = visit_slot<BUILDING>(table.slots + index, tag);
        if (slot.tag == FREE_TAG)
            return BUILDING ? Found{index, true, slot} : Found{};
        if (((slot.tag ^ tag) & mask) == 0)
            return {index, false, slot};
    }
}

/* Keys that fit a word are their own tag, but for those that would look like a free slot: they have
 * the slot past the end to themselves, where any other tag will do. */
struct PackedFinder {
    const gpu_relation_t &relation;
    const Tile &tile;
    value_type_t first_type;
    array_t first_array;

    __device__ PackedFinder(const gpu_relation_t &side, const Tile &mine)
        : relation(side), tile(mine), first_type(side.types[side.keys[0]]),
          first_array(slab_arrays(side, mine.start.slab)[side.keys[0]])
    {
    }

    __device__ RowKey pack(uint64_t row) const
    {
        RowKey key = {canonical_bits(first_type, first_array, row),
                      value_is_null(&first_array, row)};
#pragma unroll 1
        for (uint32_t i = 1; i < relation.n_keys; i++) {
            value_type_t type = relation.types[relation.keys[i]];
            const array_t &array = slab_arrays(relation, tile.start.slab)[relation.keys[i]];
            key.word = key.word << packed_bits(type) | canonical_bits(type, array, row);
            key.has_null |= value_is_null(&array, row);
        }
        return key;
    }

    template <bool BUILDING> __device__ Found find(const join_plan_t &plan, uint32_t row) const
    {
        if (row >= tile.rows)
            return {};
        RowKey key = pack(tile.start.row + row);
        if (key.has_null)
            return {};
        bool looks_free = key.word == FREE_TAG;
        uint32_t home = home_slot(plan.table, table_hash(key.word));
        return walk<BUILDING>(plan.table, looks_free ? plan.table.n_slots : home,
                              looks_free ? ~FREE_TAG : key.word, UINT64_MAX);
    }
};

/* Any other tag is half of the hash, above one more than the number of a build row that has the
 * key. So one atomic publishes both, and keys are compared only where they are likely to match. */
struct HashedFinder {
    const gpu_relation_t &relation;
    const Tile &tile;

    __device__ HashedFinder(const gpu_relation_t &side, const Tile &mine)
        : relation(side), tile(mine)
    {
    }

    template <bool BUILDING> __device__ Found find(const join_plan_t &plan, uint32_t row) const
    {
        const gpu_relation_t &build = plan.build.relation;
        RowKey key = warp_row_key(relation, tile.at(row), row < tile.rows);
        uint64_t hash = table_hash(key.word);
        uint64_t tag = hash << 32 | static_cast<uint32_t>(tile.first_row + row + 1);
        uint32_t index = home_slot(plan.table, hash);
        Found found;
        for (bool searching = row < tile.rows && !key.has_null;;) {
            if (searching) {
                found = walk<BUILDING>(plan.table, index, tag, UINT64_MAX << 32);
                searching = found.slot.tag != FREE_TAG;
            }
            if (!__any_sync(WHOLE_WARP, searching))
                return found;
            Position theirs =
                searching ? find_row(build, static_cast<uint32_t>(found.slot.tag) - 1) : Position{};
            if (warp_keys_equal(relation, tile.at(row), build, theirs, searching))
                searching = false;
            index = next_slot(plan.table, found.index);
        }
    }
};

#endif
