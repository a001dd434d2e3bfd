/* The partitions of rows whose keys are of any types. */
#include "device/cuda/keys.cuh"
#include "device/cuda/partition_kernels.h"
#include "device/salt.h"

constexpr uint32_t THREADS = 256;

static __global__ void __launch_bounds__(THREADS)
    hash_rows(const gpu_relation_t input, uint32_t n_partitions, uint64_t multiplier,
              bool drops_null_keys, uint32_t *partitions)
{
    uint64_t row = uint64_t{blockIdx.x} * THREADS + threadIdx.x;
    RowKey key = warp_row_key(input, {0, row}, row < input.rows);
    if (row < input.rows)
        partitions[row] = drops_null_keys && key.has_null
                              ? n_partitions
                              : hash_range(hash_key_by(key.word, multiplier), n_partitions);
}

void launch_hash_rows(const gpu_relation_t *input, uint32_t n_partitions, uint64_t multiplier,
                      bool drops_null_keys, uint32_t *partitions, cudaStream_t stream)
{
    auto n_blocks = static_cast<uint32_t>((input->rows - 1) / THREADS + 1);
    hash_rows<<<n_blocks, THREADS, 0, stream>>>(*input, n_partitions, multiplier, drops_null_keys,
                                                partitions);
}
