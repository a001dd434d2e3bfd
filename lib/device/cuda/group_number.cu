/* A group's number is how many groups start before it, which a bitmap of first rows tells. */
#include "device/cuda/group_kernels.h"
#include "device/cuda/rowwise.cuh"

#include <cub/block/block_scan.cuh>

static_assert(GROUP_MARKS_PER_TILE == THREADS);

DEVICE_FUNCTION uint32_t first_row_in(const group_table_t &table, uint64_t slot)
{
    return static_cast<uint32_t>(__ldg(table.slots + slot * group_slot_words(&table)));
}

static __global__ void __launch_bounds__(THREADS)
    mark_first_rows(const group_table_t table, group_mark_t *marks)
{
    uint64_t slot = thread_item();
    if (slot >= uint64_t{table.capacity} + GROUP_SPECIAL_SLOTS)
        return;
    uint32_t row = first_row_in(table, slot);
    if (row != UINT32_MAX)
        atomicOr(&marks[row / 32].firsts, 1U << row % 32);
}

static __global__ void __launch_bounds__(THREADS) count_marks(const group_numbering_t numbering)
{
    using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    group_mark_t &mark = numbering.marks[thread_item()];
    uint32_t before, total;
    Scan(scan).ExclusiveSum(__popc(mark.firsts), before, total);
    mark.before = before;
    if (threadIdx.x == 0)
        numbering.tile_starts[blockIdx.x] = total;
}

DEVICE_FUNCTION group_mark_t mark_of(const group_numbering_t &numbering, uint32_t row)
{
    uint2 both = __ldg(reinterpret_cast<const uint2 *>(numbering.marks) + row / 32);
    return {both.x, both.y};
}

DEVICE_FUNCTION uint32_t count_groups_before(const group_numbering_t &numbering, uint32_t row)
{
    group_mark_t mark = mark_of(numbering, row);
    return __ldg(numbering.tile_starts + row / 32 / GROUP_MARKS_PER_TILE) + mark.before +
           __popc(mark.firsts & ((1U << row % 32) - 1));
}

static __global__ void __launch_bounds__(THREADS)
    number_rows(const group_table_t table, const group_numbering_t numbering)
{
    if (thread_item() >= numbering.rows || __ldg(table.gave_up))
        return;
    auto row = static_cast<uint32_t>(thread_item());
    bool is_first = mark_of(numbering, row).firsts >> row % 32 & 1;
    uint32_t first_row = is_first ? row : first_row_in(table, numbering.of_rows[row]);
    uint32_t group = count_groups_before(numbering, first_row);
    numbering.of_rows[row] = group;
    if (is_first)
        numbering.first_rows[group] = row;
}

void launch_number_groups(const group_table_t *table, const group_numbering_t *numbering,
                          cudaStream_t stream)
{
    uint64_t slots = uint64_t{table->capacity} + GROUP_SPECIAL_SLOTS;
    mark_first_rows<<<blocks_for(slots), THREADS, 0, stream>>>(*table, numbering->marks);
    count_marks<<<numbering->n_tiles, THREADS, 0, stream>>>(*numbering);
    launch_scan(numbering->tile_starts, numbering->tile_starts, numbering->count,
                numbering->n_tiles, 1, stream);
    number_rows<<<blocks_for(numbering->rows), THREADS, 0, stream>>>(*table, *numbering);
}
