/* Orders rows by one column of strings or opaque values, with CUB's merge sort.
 *
 * What is moved is a head: the first bytes after the prefix that all values share. The values are
 * read again only where two heads are the same and both values go on. */
#include "device/cuda/order.cuh"
#include "device/cuda/rowwise.cuh"
#include "device/cuda/sort_kernels.h"

/* From CUB 2.8 the merge sort lets each of its kernels start before the last one's writes are
 * visible, but waits for them only if compiled from compute_90. Older PTX, as ours is, then races
 * on Hopper and later (NVIDIA/cccl#9134), and not every version has a switch to turn that off. */
#define cudaLaunchAttributeProgrammaticStreamSerialization cudaLaunchAttributeIgnore
#include <cub/device/device_merge_sort.cuh>

constexpr uint32_t HEAD_HOLDS = 11;

/* A null's is that of the shortest value, and the field of nulls moves it later. */
struct alignas(SORT_RUN_HEAD_BYTES) Head {
    uint64_t first;
    uint32_t rest; /* three more bytes, and then how many the value has, up to HEAD_HOLDS + 1 */
    uint32_t row;
};
static_assert(sizeof(Head) == SORT_RUN_HEAD_BYTES);

DEVICE_FUNCTION Cell cell_of(const run_sort_t &sort, uint64_t row)
{
    return {sort.input, sort.field.column, find_row(sort.input, row)};
}

/* It is kept as a shortfall, so that it can start at zero. */
DEVICE_FUNCTION uint64_t prefix_size(const run_sort_t &sort)
{
    return SORT_LONGEST_PREFIX - __ldg(sort.prefix);
}

DEVICE_FUNCTION uint64_t count_same_bytes(const Bytes &a, const Bytes &b, uint64_t most)
{
    most = min(most, min(a.size, b.size));
#pragma unroll 1
    for (uint64_t at = 0; at < most; at += WORD_BYTES)
        if (uint64_t difference = word_at(a, at) ^ word_at(b, at))
            return min(most, at + (__ffsll(static_cast<long long>(difference)) - 1) / 8);
    return most;
}

static __global__ void __launch_bounds__(THREADS) measure_prefix(const run_sort_t sort)
{
    const Bytes first_value = cell_of(sort, sort.field.least).bytes(sort.field.type);
    uint64_t shared = SORT_LONGEST_PREFIX;
    visit_tiles(sort.input, [&](const Tile &tile) {
        visit_rows(tile, [&](uint32_t row, bool is_present) {
            Cell cell = {sort.input, sort.field.column, tile.at(row)};
            if (is_present && shared > 0 && !cell.is_null())
                shared = count_same_bytes(first_value, cell.bytes(sort.field.type), shared);
        });
    });
    warp_raise(sort.prefix, SORT_LONGEST_PREFIX - shared);
}

static __global__ void __launch_bounds__(THREADS) list_heads(const run_sort_t sort)
{
    uint64_t place = thread_item();
    if (place >= sort.input.rows)
        return;
    Head head = {0, 0, sort.order ? sort.order[place] : static_cast<uint32_t>(place)};
    Cell cell = cell_of(sort, head.row);
    if (!cell.is_null()) {
        Bytes bytes = cell.bytes(sort.field.type);
        uint64_t prefix = prefix_size(sort);
        head.first = ordered_word_at(bytes, prefix);
        head.rest = ordered_word_at(bytes, prefix + WORD_BYTES) >> 40 << 8 |
                    min(bytes.size - prefix, uint64_t{HEAD_HOLDS + 1});
    }
    static_cast<Head *>(sort.heads)[place] = head;
}

/* CUB unrolls dozens of comparisons, which would each get a copy of this. */
static __device__ __noinline__ int compare_tails(const run_sort_t *sort, uint32_t a, uint32_t b)
{
    return compare_bytes(cell_of(*sort, a).bytes(sort->field.type),
                         cell_of(*sort, b).bytes(sort->field.type),
                         prefix_size(*sort) + HEAD_HOLDS);
}

struct GoesBefore {
    const run_sort_t *sort; /* in device memory */
    bool is_reversed;

    __device__ bool operator()(const Head &a, const Head &b) const
    {
        int order =
            a.first != b.first ? compare_words(a.first, b.first) : compare_words(a.rest, b.rest);
        if (order == 0 && (a.rest & 0xff) > HEAD_HOLDS)
            order = compare_tails(sort, a.row, b.row);
        return is_reversed ? order > 0 : order < 0;
    }
};

static __global__ void __launch_bounds__(THREADS) list_sorted_rows(const run_sort_t sort)
{
    uint64_t place = thread_item();
    if (place < sort.input.rows)
        sort.new_order[place] = static_cast<const Head *>(sort.heads)[place].row;
}

static cudaError_t merge_heads(sort_workspace_t *workspace, const run_sort_t *sort,
                               cudaStream_t stream)
{
    return cub::DeviceMergeSort::StableSortKeys(
        workspace->memory, workspace->size, static_cast<Head *>(sort->heads),
        static_cast<int64_t>(sort->input.rows), GoesBefore{sort->uploaded, sort->field.is_reversed},
        stream);
}

cudaError_t queue_run_sort(sort_workspace_t *workspace, const run_sort_t *sort, cudaStream_t stream)
{
    if (!workspace->memory)
        return merge_heads(workspace, sort, stream);
    uint32_t resident = resident_blocks(sort->input, sort->multiprocessors);
    measure_prefix<<<resident, THREADS, 0, stream>>>(*sort);
    list_heads<<<blocks_for(sort->input.rows), THREADS, 0, stream>>>(*sort);
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess)
        error = merge_heads(workspace, sort, stream);
    if (error != cudaSuccess)
        return error;
    list_sorted_rows<<<blocks_for(sort->input.rows), THREADS, 0, stream>>>(*sort);
    return cudaGetLastError();
}
