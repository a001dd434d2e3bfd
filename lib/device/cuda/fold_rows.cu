/* Adds rows to their groups' totals, without many threads ever queueing at one address.
 *
 * A warp first merges its rows of each group. A block then keeps totals in shared memory: of all
 * the groups if they are few, and otherwise of those that a warp has met twice, as hot ones are. */
#include "device/cuda/fold_totals.cuh"
#include "device/cuda/rowwise.cuh"

constexpr uint32_t NO_GROUP = UINT32_MAX;

/* A group can have only the entry of its own number, modulo their count. */
template <typename Kind> struct Cache {
    uint64_t low[FOLD_CACHED_GROUPS];
    uint64_t high[Kind::IS_WIDE ? FOLD_CACHED_GROUPS : 1];
    uint32_t groups[FOLD_CACHED_GROUPS];
};

/* The first of each set of peers gets their total. Each step halves those that still hold part. */
template <typename Kind>
DEVICE_FUNCTION Total merge_peers(const Kind &kind, uint32_t peers, Total total)
{
    uint32_t later = peers & (UINT32_MAX - 1) << lane_index();
    for (uint32_t rank = rank_among(peers); __any_sync(WHOLE_WARP, later != 0); rank /= 2) {
        uint32_t next = later ? __ffs(later) - 1 : 0;
        Total theirs = {__shfl_sync(WHOLE_WARP, total.low, next),
                        Kind::IS_WIDE ? __shfl_sync(WHOLE_WARP, total.high, next) : 0};
        if (rank % 2)
            later = 0;
        if (later)
            total = kind.merge(total, theirs);
        later &= ~__ballot_sync(WHOLE_WARP, rank % 2);
    }
    return total;
}

/* A stale word of the bitmap costs only a needless atomic operation. */
template <typename Kind>
DEVICE_FUNCTION void add_to_group(const Kind &kind, uint32_t group, Total total)
{
    const fold_pass_t &pass = kind.pass;
    kind.add(pass.totals.low + group, Kind::IS_WIDE ? pass.totals.high + group : nullptr, total);
    uint32_t bit = 1U << group % 32;
    if (pass.validity && !(__ldca(pass.validity + group / 32) & bit))
        atomicOr(pass.validity + group / 32, bit);
}

template <typename Kind>
DEVICE_FUNCTION void add_through(Cache<Kind> &cache, const Kind &kind, uint32_t group, Total total,
                                 bool is_repeated)
{
    uint32_t entry = group % FOLD_CACHED_GROUPS;
    bool may_claim = is_repeated || kind.pass.totals.n_groups <= FOLD_CACHED_GROUPS;
    uint32_t offered = may_claim ? group : NO_GROUP;
    uint32_t owner = atomicCAS(&cache.groups[entry], NO_GROUP, offered);
    if ((owner == NO_GROUP ? offered : owner) == group)
        kind.add(&cache.low[entry], &cache.high[Kind::IS_WIDE ? entry : 0], total);
    else
        add_to_group(kind, group, total);
}

template <typename Kind>
DEVICE_FUNCTION void fold_tile(Cache<Kind> &cache, const Kind &kind, const Tile &tile)
{
    const fold_pass_t &pass = kind.pass;
    const array_t *arrays = slab_arrays(pass.input, tile.start.slab);
    uint32_t source = pass.totals.kind == TOTAL_COUNT ? pass.weight : pass.column;
    const void *values = source == NO_COLUMN ? nullptr : arrays[source].values;
    const uint8_t *validity = pass.column == NO_COLUMN ? nullptr : arrays[pass.column].validity;
    visit_rows(tile, [&](uint32_t in_tile, bool is_present) {
        FoldedRow row = {values, tile.at(in_tile).row, tile.first_row + in_tile};
        uint32_t group = NO_GROUP;
        Total total = {};
        if (is_present && (!validity || bit_at(validity, row.in_slab))) {
            group = pass.groups ? __ldg(pass.groups + row.number) : 0;
            total = kind.of(row);
        }
        uint32_t peers = __match_any_sync(WHOLE_WARP, group);
        total = merge_peers(kind, group == NO_GROUP ? 0 : peers, total);
        if (group != NO_GROUP && rank_among(peers) == 0)
            add_through(cache, kind, group, total, __popc(peers) > 1);
    });
}

template <typename Kind>
static __global__ void __launch_bounds__(THREADS) fold_rows(const fold_pass_t pass)
{
    __shared__ Cache<Kind> cache;
    const Kind kind = {pass};
    for (uint32_t i = threadIdx.x; i < FOLD_CACHED_GROUPS; i += THREADS) {
        cache.groups[i] = NO_GROUP;
        cache.low[i] = Kind::EMPTY;
        if constexpr (Kind::IS_WIDE)
            cache.high[i] = 0;
    }
    __syncthreads();
    visit_tiles(pass.input, [&](const Tile &tile) { fold_tile(cache, kind, tile); });
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < FOLD_CACHED_GROUPS; i += THREADS)
        if (cache.groups[i] != NO_GROUP)
            add_to_group(kind, cache.groups[i], {cache.low[i], Kind::IS_WIDE ? cache.high[i] : 0});
}

void launch_fold(const fold_pass_t *pass, uint32_t multiprocessors, cudaStream_t stream)
{
    /* In the order of total_kind_t. */
    void (*const kernels[])(fold_pass_t) = {fold_rows<Count>, fold_rows<IntegerSum>,
                                            fold_rows<DoubleSum>, fold_rows<BestKey>,
                                            fold_rows<BestRow>};
    uint32_t blocks = resident_blocks(pass->input, multiprocessors);
    kernels[pass->totals.kind]<<<blocks, THREADS, 0, stream>>>(*pass);
}
