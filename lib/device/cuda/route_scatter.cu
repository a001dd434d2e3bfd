/* Moves records to their ranks, a tile at a time.
 *
 * A record may be of any size, so it is not the records that are sorted in shared memory, but notes
 * of where each comes from and goes. Threads then copy the sorted tile unit by unit: neighbours
 * write neighbouring addresses, and read within one tile, which the cache holds if records are
 * small enough to share its sectors. */
#include "device/cuda/partition_rank.cuh"
#include "device/cuda/route_kernels.h"

/* A note holds a record's place in the whole sorted order, above its row in the tile. */
constexpr uint32_t NOTE_ROW_BITS = 12;
static_assert(TILE_ROWS <= 1 << NOTE_ROW_BITS);

constexpr uint32_t LOADS_IN_FLIGHT = 8;

/* A thread's walk over a sorted tile's units, THREADS at a step, with no division on the way. */
struct Walk {
    uint64_t record_units;
    uint32_t step_places, step_units;
    uint32_t place;
    uint64_t unit;

    __device__ Walk(uint64_t units, uint64_t first)
        : record_units(units), step_places(THREADS / units), step_units(THREADS % units),
          place(first / units), unit(first % units)
    {
    }

    __device__ void step()
    {
        place += step_places;
        unit += step_units;
        if (unit >= record_units) {
            unit -= record_units;
            place++;
        }
    }
};

template <typename Unit>
DEVICE_FUNCTION void copy_slice(const route_move_t &move, Run run, const uint64_t *notes)
{
    uint64_t units = move.record_size / sizeof(Unit);
    auto from = static_cast<const Unit *>(move.from) + run.first * units;
    auto to = static_cast<Unit *>(move.to);

    /* Slices start on whole steps, which keeps a warp's writes together. */
    uint64_t tile_units = run.tile_rows() * units;
    uint64_t slice_units = ((tile_units - 1) / (move.n_slices * THREADS) + 1) * THREADS;
    uint64_t end = min(slice_units * (blockIdx.y + 1), tile_units);
    uint64_t next = slice_units * blockIdx.y + threadIdx.x;
    for (Walk walk(units, next); next < end; next += LOADS_IN_FLIGHT * THREADS) {
        Unit values[LOADS_IN_FLIGHT];
        uint64_t targets[LOADS_IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++, walk.step()) {
            uint64_t note = notes[min(walk.place, TILE_ROWS - 1)];
            targets[i] = (note >> NOTE_ROW_BITS) * units + walk.unit;
            const Unit *source = from + note % (1 << NOTE_ROW_BITS) * units + walk.unit;
            values[i] = next + i * THREADS < end ? __ldg(source) : Unit{};
        }
#pragma unroll
        for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (next + i * THREADS < end)
                to[targets[i]] = values[i];
    }
}

DEVICE_FUNCTION void load_destinations(const partition_pass_t &pass, Run run,
                                       uint64_t (&destinations)[ITEMS])
{
    load_tile({pass.key.values, sizeof(int32_t)}, run, destinations);
}

/* Rows past the end are loaded as rank 0, so they are never bad. */
DEVICE_FUNCTION void report_bad(const partition_pass_t &pass, Run run,
                                const uint64_t (&destinations)[ITEMS], uint64_t *first_bad)
{
    uint32_t first = TILE_ROWS;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++)
        if (destinations[i] >= pass.n_partitions)
            first = min(first, row_in_tile(i));
    if (first < TILE_ROWS)
        atomicMin(as_atomic(first_bad), run.first + first);
}

DEVICE_FUNCTION void write_notes(const partition_pass_t &pass,
                                 const uint64_t (&destinations)[ITEMS],
                                 const uint32_t (&places)[ITEMS], Shared &shared)
{
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t digit = digit_of(pass, partition_of<false>(pass, destinations[i]));
        shared.sorted[places[i]] =
            (shared.digit_offsets[digit] + places[i]) << NOTE_ROW_BITS | row_in_tile(i);
    }
}

template <typename Unit>
static __global__ void __launch_bounds__(THREADS, 3)
    move_records(const partition_pass_t pass, const route_move_t move)
{
    __shared__ Shared shared;
    load_digit_offsets(pass, shared);
    Quad ends = 0;
    for (Run run = block_run(pass); !run.done(); run = run.rest()) {
        uint64_t destinations[ITEMS];
        uint32_t places[ITEMS];
        load_destinations(pass, run, destinations);
        if (move.first_bad && blockIdx.y == 0)
            report_bad(pass, run, destinations, move.first_bad);
        rank_tile<false>(pass, destinations, run.tile_rows(), shared, ends, places);
        write_notes(pass, destinations, places, shared);
        __syncthreads();
        copy_slice<Unit>(move, run, shared.sorted);
        __syncthreads();
    }
}

/* A kernel, because a copy would make the stream change engines twice for a few bytes. */
static __global__ void __launch_bounds__(THREADS)
    report_counts(const uint64_t *counts, uint32_t n_ranks, const uint64_t *first_bad,
                  uint64_t *report)
{
    uint32_t rank = blockIdx.x * THREADS + threadIdx.x;
    if (rank <= n_ranks)
        report[rank] = rank < n_ranks ? counts[rank] : *first_bad;
}

void launch_move_records(const partition_pass_t *pass, const route_move_t *move,
                         cudaStream_t stream)
{
    uint64_t offsets = move->record_size | reinterpret_cast<uintptr_t>(move->from) |
                       reinterpret_cast<uintptr_t>(move->to);
    auto kernel = offsets % 16 == 0  ? move_records<uint4>
                  : offsets % 8 == 0 ? move_records<uint64_t>
                  : offsets % 4 == 0 ? move_records<uint32_t>
                  : offsets % 2 == 0 ? move_records<uint16_t>
                                     : move_records<uint8_t>;
    kernel<<<dim3(pass->n_blocks, move->n_slices), THREADS, 0, stream>>>(*pass, *move);
}

void launch_report_counts(const uint64_t *counts, uint32_t n_ranks, const uint64_t *first_bad,
                          uint64_t *report, cudaStream_t stream)
{
    report_counts<<<n_ranks / THREADS + 1, THREADS, 0, stream>>>(counts, n_ranks, first_bad,
                                                                 report);
}
