/* CUB's radix sort, for one pair of types, since each is slow to compile. */
#include "device/cuda/sort_kernels.h"

#include <cub/device/device_radix_sort.cuh>

cudaError_t queue_radix_sort(sort_workspace_t *workspace, sort_buffers_t *buffers, uint32_t rows,
                             uint32_t bits, cudaStream_t stream)
{
    cub::DoubleBuffer<uint64_t> words(buffers->words[0], buffers->words[1]);
    cub::DoubleBuffer<uint32_t> order(buffers->order[0], buffers->order[1]);
    cudaError_t error = cub::DeviceRadixSort::SortPairs(
        workspace->memory, workspace->size, words, order, rows, 0, static_cast<int>(bits), stream);
    *buffers = {{words.Current(), words.Alternate()}, {order.Current(), order.Alternate()}};
    return error;
}
