/* Turns the groups' totals into a column's values. */
#include "device/cuda/fold_keys.cuh"
#include "device/cuda/rowwise.cuh"

static __global__ void __launch_bounds__(THREADS)
    store_sums(const totals_t sums, value_type_t result, uint64_t *values, uint32_t *overflow,
               uint32_t tag)
{
    uint64_t group = thread_item();
    bool fits = true;
    if (group < sums.n_groups) {
        uint64_t low = sums.low[group], high = sums.high[group];
        if (result.width > sizeof low) {
            reinterpret_cast<ulonglong2 *>(values)[group] = {low, high};
        } else {
            values[group] = low;
            fits = high == (result.kind == VALUE_SIGNED && low >> 63 ? UINT64_MAX : 0);
        }
    }
    if (__any_sync(WHOLE_WARP, !fits) && lane_index() == 0)
        atomicMin(overflow, tag);
}

DEVICE_FUNCTION double sum_as_double(const totals_t &sums, uint64_t group)
{
    if (sums.kind == TOTAL_DOUBLE)
        return reinterpret_cast<const double *>(sums.low)[group];
    auto bits = static_cast<unsigned __int128>(sums.high[group]) << 64 | sums.low[group];
    return static_cast<double>(static_cast<__int128>(bits));
}

static __global__ void __launch_bounds__(THREADS) store_means(const totals_t sums, int64_t *values)
{
    uint64_t group = thread_item();
    if (group < sums.n_groups)
        values[group] =
            __double_as_longlong(sum_as_double(sums, group) / static_cast<double>(values[group]));
}

/* A warp writes a whole word of bits, for which an output's padding has room. */
static __global__ void __launch_bounds__(THREADS) store_extremes(const totals_t keys, void *values)
{
    uint64_t group = thread_item();
    bool is_present = group < keys.n_groups;
    uint64_t bits = is_present ? extreme_bits(keys, keys.low[group]) : 0;
    if (keys.type.kind == VALUE_BIT) {
        uint32_t word = __ballot_sync(WHOLE_WARP, bits & 1);
        if (is_present && lane_index() == 0)
            static_cast<uint32_t *>(values)[group / WARP_LANES] = word;
    } else if (is_present) {
        with_type(keys.type.width, [&](auto type) {
            static_cast<decltype(type) *>(values)[group] = static_cast<decltype(type)>(bits);
        });
    }
}

void launch_store_sums(const totals_t *sums, value_type_t result, void *values, uint32_t *overflow,
                       uint32_t tag, cudaStream_t stream)
{
    store_sums<<<blocks_for(sums->n_groups), THREADS, 0, stream>>>(
        *sums, result, static_cast<uint64_t *>(values), overflow, tag);
}

void launch_store_means(const totals_t *sums, void *values, cudaStream_t stream)
{
    store_means<<<blocks_for(sums->n_groups), THREADS, 0, stream>>>(*sums,
                                                                    static_cast<int64_t *>(values));
}

void launch_store_extremes(const totals_t *keys, void *values, cudaStream_t stream)
{
    store_extremes<<<blocks_for(keys->n_groups), THREADS, 0, stream>>>(*keys, values);
}
