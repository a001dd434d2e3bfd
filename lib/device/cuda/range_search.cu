/* A binary search of the splitters for each row. Most steps compare only leads: a word from the
 * first key, which orders two rows unless it is the same for both. */
#include "device/cuda/order.cuh"
#include "device/cuda/range_kernels.h"
#include "device/cuda/rowwise.cuh"

DEVICE_FUNCTION uint64_t lead_of(value_type_t type, key_order_t order, const Cell &cell)
{
    if (cell.is_null())
        return order.nulls_first ? 0 : UINT64_MAX;
    uint64_t lead = type_is_run(type)
                        ? ordered_word_at(cell.bytes(type), 0)
                        : limb_rank(type, cell.array(), cell.at.row, count_limbs(type) - 1);
    return order.descending ? ~lead : lead;
}

static __global__ void __launch_bounds__(THREADS) list_leads(const range_search_t search)
{
    uint64_t splitter = thread_item();
    if (splitter < search.splitters.rows)
        search.leads[splitter] = lead_of(search.splitters.types[0], search.orders[0],
                                         {search.splitters, 0, {0, splitter}});
}

DEVICE_FUNCTION bool lies_before(const range_search_t &search, uint64_t row, uint32_t splitter)
{
#pragma unroll 1
    for (uint32_t key = 0; key < search.input.n_keys; key++) {
        Cell mine = {search.input, search.input.keys[key], {0, row}};
        Cell theirs = {search.splitters, key, {0, splitter}};
        key_order_t order = search.orders[key];
        bool is_null = mine.is_null();
        if (is_null != theirs.is_null())
            return is_null == order.nulls_first;
        if (int sign = is_null ? 0 : compare_cells(search.splitters.types[key], mine, theirs))
            return (sign < 0) != order.descending;
    }
    return search.tie_rows && row < search.tie_rows[splitter];
}

static __global__ void __launch_bounds__(THREADS)
    find_ranges(const range_search_t search, uint32_t *destinations)
{
    Tile tile = find_tile(search.input, blockIdx.x);
    uint32_t column = search.input.keys[0];
    value_type_t type = search.input.types[column];
    key_order_t order = search.orders[0];
    visit_rows(tile, [&](uint32_t in_tile, bool is_present) {
        if (!is_present)
            return;
        uint64_t row = tile.first_row + in_tile;
        uint64_t lead = lead_of(type, order, {search.input, column, {0, row}});
        destinations[row] = last_index_where(search.splitters.rows + 1, [&](uint32_t output) {
            uint64_t theirs = __ldg(search.leads + output - 1);
            return lead != theirs ? lead > theirs : !lies_before(search, row, output - 1);
        });
    });
}

void launch_find_ranges(const range_search_t *search, uint32_t *destinations, cudaStream_t stream)
{
    list_leads<<<blocks_for(search->splitters.rows), THREADS, 0, stream>>>(*search);
    find_ranges<<<search->input.n_tiles, THREADS, 0, stream>>>(*search, destinations);
}
