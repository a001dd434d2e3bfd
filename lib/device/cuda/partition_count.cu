/* The histograms that tell the scatter kernel where each block's rows go. */
#include "device/cuda/partition_tile.cuh"

constexpr uint32_t COUNTERS = 4 * MAX_DIGITS;

/* Lanes that add to one counter take turns, which hurts with few digits or skewed keys. So each
 * digit has as many counters as fit, up to one for each lane and bank. */
template <bool HASHED>
static __global__ void __launch_bounds__(THREADS) count_digits(const partition_pass_t pass)
{
    __shared__ uint32_t counters[COUNTERS];
    uint32_t digits = last_digit(pass) + 1;
    uint32_t copies = min(COUNTERS >> pass.digit_bits, WARP_LANES);
    for (uint32_t i = threadIdx.x; i < digits * copies; i += THREADS)
        counters[i] = 0;
    __syncthreads();

    uint32_t *mine = counters + (threadIdx.x & (copies - 1));
    for (Run run = block_run(pass); !run.done(); run = run.rest()) {
        uint64_t keys[ITEMS];
        load_tile(pass.key, run, keys);
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++)
            if (row_in_tile(i) < run.tile_rows())
                atomicAdd(mine + digit_of(pass, partition_of<HASHED>(pass, keys[i])) * copies, 1);
    }
    __syncthreads();

    for (uint32_t digit = threadIdx.x; digit < digits; digit += THREADS) {
        uint32_t count = 0;
        /* Starting at different copies spreads the lanes over the banks. */
        for (uint32_t copy = 0; copy < copies; copy++)
            count += counters[digit * copies + ((digit + copy) & (copies - 1))];
        pass.block_counts[uint64_t{digit} * pass.n_blocks + blockIdx.x] = count;
    }
}

/* For more partitions than shared memory has counters. A warp adds once for each partition that it
 * sees, so that a hot key does not queue its rows at one address. */
template <bool HASHED>
static __global__ void __launch_bounds__(THREADS)
    count_partitions(const partition_pass_t pass, uint64_t *counts)
{
    for (Run run = block_run(pass); !run.done(); run = run.rest()) {
        uint64_t keys[ITEMS];
        load_tile(pass.key, run, keys);
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++) {
            bool present = row_in_tile(i) < run.tile_rows();
            uint32_t partition = present ? partition_of<HASHED>(pass, keys[i]) : pass.n_partitions;
            uint32_t peers = __match_any_sync(WHOLE_WARP, partition);
            if (present && rank_among(peers) == 0)
                atomicAdd(as_atomic(counts + partition), __popc(peers));
        }
    }
}

void launch_count_digits(const partition_pass_t *pass, cudaStream_t stream)
{
    uint32_t digits = 1U << pass->digit_bits;
    auto count = pass->keys_are_partitions ? count_digits<false> : count_digits<true>;
    count<<<pass->n_blocks, THREADS, 0, stream>>>(*pass);
    launch_scan(pass->block_counts, pass->block_counts, pass->digit_counts, pass->n_blocks, digits,
                stream);
    launch_scan(pass->digit_counts, pass->digit_starts, nullptr, digits, 1, stream);
}

void launch_count_partitions(const partition_pass_t *pass, uint64_t *counts, cudaStream_t stream)
{
    auto count = pass->keys_are_partitions ? count_partitions<false> : count_partitions<true>;
    count<<<pass->n_blocks, THREADS, 0, stream>>>(*pass, counts);
}
