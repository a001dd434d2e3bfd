/* Estimates how many distinct keys there are, and gives each a slot of a hash table.
 *
 * Slots are read through the multiprocessor's own cache, so that a hot key costs no traffic. What
 * is stale there is harmless: a slot never changes its key, its first row only falls, and a vacancy
 * is believed only when an atomic operation confirms it. */
#include "device/cuda/group_kernels.h"
#include "device/cuda/keys.cuh"
#include "device/cuda/rowwise.cuh"

constexpr uint64_t VACANT = UINT64_MAX;

/* Calls visit(row, is_present, key) as visit_rows does. */
template <bool KEY_IS_WORD, typename Visit>
DEVICE_FUNCTION void visit_keys(const gpu_relation_t &input, const Tile &tile, Visit visit)
{
    const value_type_t type = input.types[input.keys[0]];
    const array_t array = slab_arrays(input, tile.start.slab)[input.keys[0]];
    visit_rows(tile, [&](uint32_t row, bool is_present) {
        RowKey key = {NULL_WORD, true};
        if (!KEY_IS_WORD)
            key = warp_row_key(input, tile.at(row), is_present);
        else if (is_present && !value_is_null(&array, tile.at(row).row))
            key = {canonical_bits(type, array, tile.at(row).row), false};
        visit(row, is_present, key);
    });
}

template <bool KEY_IS_WORD>
static __global__ void __launch_bounds__(THREADS)
    sketch_keys(const gpu_relation_t input, uint32_t *registers)
{
    __shared__ uint32_t ours[GROUP_SKETCH_REGISTERS];
    for (uint32_t i = threadIdx.x; i < GROUP_SKETCH_REGISTERS; i += THREADS)
        ours[i] = 0;
    __syncthreads();
    visit_tiles(input, [&](const Tile &tile) {
        visit_keys<KEY_IS_WORD>(input, tile, [&](uint32_t, bool is_present, RowKey key) {
            uint64_t hash = group_hash(key.word);
            uint32_t zeros = __clzll(static_cast<long long>(hash << GROUP_SKETCH_BITS | 2));
            if (is_present)
                atomicMax(&ours[hash >> (64 - GROUP_SKETCH_BITS)], zeros + 1);
        });
    });
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < GROUP_SKETCH_REGISTERS; i += THREADS)
        if (ours[i] > 0)
            atomicMax(&registers[i], ours[i]);
}

struct Search {
    const group_table_t &table;
    uint32_t slot;
    uint32_t probes;

    /* False if it has gone on for too long. */
    __device__ bool advance()
    {
        slot = slot + 1 == table.capacity ? 0 : slot + 1;
        if (++probes < table.max_probes)
            return true;
        atomicMax(as_atomic(table.gave_up), 1);
        return false;
    }
};

/* What `word` holds after `mine` has been offered to it. */
DEVICE_FUNCTION uint64_t claim(uint64_t *word, uint64_t mine)
{
    uint64_t held = __ldca(word);
    if (held == VACANT)
        held = atomicCAS(as_atomic(word), VACANT, mine);
    return held == VACANT ? mine : held;
}

DEVICE_FUNCTION uint32_t find_word_slot(const group_table_t &table, RowKey key, uint32_t row)
{
    Search search = {table, table.capacity + key.has_null, 0};
    if (!key.has_null && key.word != VACANT) {
        search.slot = hash_range(group_hash(key.word), table.capacity);
        while (claim(table.slots + 2 * uint64_t{search.slot} + 1, key.word) != key.word)
            if (!search.advance())
                return 0;
    }
    uint64_t *first_row = table.slots + 2 * uint64_t{search.slot};
    if (row < __ldca(first_row))
        atomicMin(as_atomic(first_row), row);
    return search.slot;
}

/* The whole warp must call this. */
DEVICE_FUNCTION uint32_t find_any_slot(const gpu_relation_t &input, const group_table_t &table,
                                       RowKey key, Position at, uint32_t row, bool is_searching)
{
    uint64_t hash = group_hash(key.word);
    uint64_t mine = hash << 32 | row;
    Search search = {table, hash_range(hash, table.capacity), 0};
    while (__any_sync(WHOLE_WARP, is_searching)) {
        uint64_t held = mine;
        while (is_searching && ((held = claim(table.slots + search.slot, mine)) ^ mine) >> 32)
            is_searching = search.advance();
        is_searching &= held != mine;

        Position theirs = is_searching ? find_row(input, held & UINT32_MAX) : Position{};
        bool is_equal = warp_keys_equal(input, at, input, theirs, is_searching);
        if (is_equal && mine < held)
            atomicMin(as_atomic(table.slots + search.slot), mine);
        is_searching = is_searching && !is_equal && search.advance();
    }
    return search.slot;
}

template <bool KEY_IS_WORD>
static __global__ void __launch_bounds__(THREADS, 4)
    find_slots(const gpu_relation_t input, const group_table_t table, uint32_t first_tile,
               uint32_t *slots_of_rows)
{
    if (__any_sync(WHOLE_WARP, __ldcg(table.gave_up) != 0))
        return;
    Tile tile = find_tile(input, first_tile + blockIdx.x);
    visit_keys<KEY_IS_WORD>(input, tile, [&](uint32_t in_tile, bool is_present, RowKey key) {
        auto row = static_cast<uint32_t>(tile.first_row + in_tile);
        uint32_t slot = 0;
        if (!KEY_IS_WORD)
            slot = find_any_slot(input, table, key, tile.at(in_tile), row, is_present);
        else if (is_present)
            slot = find_word_slot(table, key, row);
        if (is_present)
            slots_of_rows[row] = slot;
    });
}

void launch_sketch_keys(const gpu_relation_t *input, bool key_is_word, uint32_t *registers,
                        uint32_t multiprocessors, cudaStream_t stream)
{
    auto sketch = key_is_word ? sketch_keys<true> : sketch_keys<false>;
    sketch<<<resident_blocks(*input, multiprocessors), THREADS, 0, stream>>>(*input, registers);
}

/* One tile goes ahead, or every thread of the GPU would race for the slots of the common keys. */
void launch_find_slots(const gpu_relation_t *input, const group_table_t *table,
                       uint32_t *slots_of_rows, cudaStream_t stream)
{
    auto find = table->key_is_word ? find_slots<true> : find_slots<false>;
    find<<<1, THREADS, 0, stream>>>(*input, *table, 0, slots_of_rows);
    if (input->n_tiles > 1)
        find<<<input->n_tiles - 1, THREADS, 0, stream>>>(*input, *table, 1, slots_of_rows);
}
