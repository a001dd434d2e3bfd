/* How a block finds where a tile's rows go, in a stable sort by digit. */
#ifndef GDRT_DEVICE_CUDA_PARTITION_RANK_CUH
#define GDRT_DEVICE_CUDA_PARTITION_RANK_CUH

#include "device/cuda/partition_tile.cuh"

#include <cub/block/block_scan.cuh>

namespace
{

constexpr uint32_t WARPS = THREADS / WARP_LANES;

/* Counts within a tile fit 16 bits, so a thread sums four digits at once in a 64-bit word. */
using Quad = uint64_t;
constexpr uint32_t QUAD_DIGITS = 4;
constexpr uint32_t COUNT_BITS = 16;
constexpr Quad QUAD_OF_ONES = 0x0001000100010001;
static_assert(THREADS * QUAD_DIGITS == MAX_DIGITS && TILE_ROWS < 1 << COUNT_BITS);

using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

struct Ranking {
    /* A warp's rows of each digit; later, where the first of them goes in the sorted tile. */
    union {
        uint16_t of_digit[MAX_DIGITS];
        Quad of_quad[THREADS];
    } warps[WARPS];
    Scan::TempStorage scan;
};

/* 32 KiB, so that three blocks fit a V100's multiprocessor. */
struct Shared {
    union {
        Ranking ranking;
        uint64_t sorted[TILE_ROWS];
    };
    /* Add a row's place in the sorted tile to get its place in the whole sorted order. */
    uint64_t digit_offsets[MAX_DIGITS];
};

} // namespace

DEVICE_FUNCTION uint32_t quad_count(Quad quad, uint32_t which)
{
    return static_cast<uint16_t>(quad >> which * COUNT_BITS);
}

DEVICE_FUNCTION void load_digit_offsets(const partition_pass_t &pass, Shared &shared)
{
    for (uint32_t digit = threadIdx.x; digit <= last_digit(pass); digit += THREADS)
        shared.digit_offsets[digit] =
            pass.digit_starts[digit] +
            pass.block_counts[uint64_t{digit} * pass.n_blocks + blockIdx.x];
}

/* For each item, the lanes with the same digit. A vote for each bit takes a fixed time, whereas
 * __match_any_sync slows down with the number of different values. */
DEVICE_FUNCTION void find_peers(const uint32_t (&digits)[ITEMS], uint32_t digit_bits,
                                uint32_t (&peers)[ITEMS])
{
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++)
        peers[i] = WHOLE_WARP;
#pragma unroll 1
    for (uint32_t bit = 1; bit < 1U << digit_bits; bit <<= 1) {
#pragma unroll
        for (uint32_t i = 0; i < ITEMS; i++) {
            bool set = digits[i] & bit;
            uint32_t voters = __ballot_sync(WHOLE_WARP, set);
            peers[i] &= set ? voters : ~voters;
        }
    }
}

/* Counts the warp's rows by digit, and gives each its rank among them. */
DEVICE_FUNCTION void rank_in_warp(const uint32_t (&digits)[ITEMS], uint32_t digit_bits,
                                  uint16_t *counts, uint32_t (&ranks)[ITEMS])
{
    uint32_t peers[ITEMS];
    find_peers(digits, digit_bits, peers);
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        ranks[i] = counts[digits[i]] + rank_among(peers[i]);
        __syncwarp();
        bool last_peer = peers[i] >> lane_index() == 1;
        if (last_peer)
            counts[digits[i]] = ranks[i] + 1;
        __syncwarp();
    }
}

/* Turns the warps' counts into places in the sorted tile, and moves the digits' offsets on from the
 * previous tile. `ends` carries where this thread's digits ended in that one. */
DEVICE_FUNCTION void place_digits(const partition_pass_t &pass, Shared &shared, Quad &ends)
{
    Quad counts = 0;
    for (auto &warp : shared.ranking.warps)
        counts += warp.of_quad[threadIdx.x];
    /* The product holds the running totals of the four counts. */
    Quad running = counts * QUAD_OF_ONES;
    uint32_t rows_before;
    Scan(shared.ranking.scan).ExclusiveSum(quad_count(running, QUAD_DIGITS - 1), rows_before);
    Quad starts = rows_before * QUAD_OF_ONES + running - counts;

    for (uint32_t which = 0; which < QUAD_DIGITS; which++) {
        uint32_t digit = threadIdx.x * QUAD_DIGITS + which;
        if (digit <= last_digit(pass))
            shared.digit_offsets[digit] +=
                uint64_t{quad_count(ends, which)} - quad_count(starts, which);
    }
    ends = starts;
    for (auto &warp : shared.ranking.warps) {
        Quad in_warp = warp.of_quad[threadIdx.x];
        warp.of_quad[threadIdx.x] = ends;
        ends += in_warp;
    }
}

/* Finds each row's place in the sorted tile. Shared memory is free again afterwards. */
template <bool HASHED>
DEVICE_FUNCTION void rank_tile(const partition_pass_t &pass, const uint64_t (&keys)[ITEMS],
                               uint32_t rows, Shared &shared, Quad &ends, uint32_t (&places)[ITEMS])
{
    for (auto &warp : shared.ranking.warps)
        warp.of_quad[threadIdx.x] = 0;
    /* The input's last tile is padded with the last digit, which sorts behind every real row. */
    uint32_t digits[ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t digit = digit_of(pass, partition_of<HASHED>(pass, keys[i]));
        digits[i] = row_in_tile(i) < rows ? digit : last_digit(pass);
    }
    __syncthreads();

    uint16_t *of_digit = shared.ranking.warps[threadIdx.x / WARP_LANES].of_digit;
    rank_in_warp(digits, pass.digit_bits, of_digit, places);
    __syncthreads();
    place_digits(pass, shared, ends);
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++)
        places[i] += of_digit[digits[i]];
    __syncthreads();
}

#endif
