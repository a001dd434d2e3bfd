/* Routing, as a radix sort of records by their destinations, in the passes that partitioning uses.
 *
 * One pass serves up to 1,024 ranks; for more, a pass over the low half of the bits goes first,
 * into scratch copies. A destination that is no rank counts as the last rank, so every record has a
 * place. All state is in the caller's scratch memory, and the host never waits. */
#include "device/cuda/operation.h"
#include "device/cuda/operators.h"
#include "device/cuda/route_kernels.h"

/* Each slice ranks its tiles again, which is cheap only beside copying about this much. */
enum { MIN_SLICE_BYTES = 64 << 10 };

typedef struct plan {
    uint32_t bits;
    uint32_t low_bits; /* of the first of two passes, or 0 */
    uint32_t n_blocks;
    uint32_t n_slices;

    /* Offsets in scratch memory. The last three are for two passes only. */
    size_t first_bad, digit_tables, rank_counts, destinations, records;
    size_t scratch_size;
} plan_t;

typedef struct route_job {
    plan_t plan;
    routing_t routing; /* says where the records are now */
    char *scratch;
    cudaStream_t stream;
} route_job_t;

static uint32_t clamp_count(uint64_t count, uint64_t most)
{
    return count > 0 ? (uint32_t)smaller_of(count, most) : 1;
}

static size_t reserve(plan_t *plan, size_t size)
{
    size_t offset = plan->scratch_size;
    plan->scratch_size += divide_up(size, KERNEL_ALIGNMENT) * KERNEL_ALIGNMENT;
    return offset;
}

static plan_t make_plan(const gpu_t *gpu, const routing_t *routing)
{
    plan_t plan = {.bits = 1};
    while (1U << plan.bits < routing->n_ranks)
        plan.bits++;
    plan.low_bits = plan.bits > PARTITION_MAX_DIGIT_BITS ? plan.bits / 2 : 0;

    uint32_t most_blocks = gpu->multiprocessors * PARTITION_BLOCKS_PER_MULTIPROCESSOR;
    uint64_t tile_bytes =
        smaller_of(routing->n_records, PARTITION_TILE_ROWS) * routing->record_size;
    plan.n_blocks = clamp_count(divide_up(routing->n_records, PARTITION_TILE_ROWS), most_blocks);
    plan.n_slices = clamp_count(tile_bytes / MIN_SLICE_BYTES, most_blocks / plan.n_blocks);

    size_t digits = (size_t)1 << (plan.bits - plan.low_bits);
    plan.first_bad = reserve(&plan, sizeof(uint64_t));
    plan.digit_tables = reserve(&plan, digits * (plan.n_blocks + 2) * sizeof(uint64_t));
    if (plan.low_bits > 0) {
        plan.rank_counts = reserve(&plan, routing->n_ranks * sizeof(uint64_t));
        plan.destinations = reserve(&plan, routing->n_records * sizeof(int32_t));
        plan.records = reserve(&plan, routing->n_records * routing->record_size);
    }
    return plan;
}

static size_t scratch_size(device_t *device, const routing_t *routing)
{
    return make_plan((gpu_t *)device, routing).scratch_size;
}

static void *scratch_at(const route_job_t *job, size_t offset)
{
    return job->scratch + offset;
}

/* Counts the digits, and moves the records to `to`. */
static partition_pass_t sort_by_digit(const route_job_t *job, uint32_t shift, uint32_t bits,
                                      void *to)
{
    uint64_t *tables = scratch_at(job, job->plan.digit_tables);
    size_t digits = (size_t)1 << bits;
    partition_pass_t pass = {
        .key = {.values = job->routing.destinations, .width = sizeof(int32_t)},
        .keys_are_partitions = true,
        .rows = job->routing.n_records,
        .n_partitions = job->routing.n_ranks,
        .digit_shift = shift,
        .digit_bits = bits,
        .n_blocks = job->plan.n_blocks,
        .digit_counts = tables,
        .digit_starts = tables + digits,
        .block_counts = tables + 2 * digits,
    };
    route_move_t move = {
        .from = job->routing.records,
        .to = to,
        .record_size = job->routing.record_size,
        /* Only the first pass sees the records in the caller's order. */
        .first_bad = shift == 0 ? scratch_at(job, job->plan.first_bad) : NULL,
        .n_slices = job->plan.n_slices,
    };
    launch_count_digits(&pass, job->stream);
    launch_move_records(&pass, &move, job->stream);
    return pass;
}

/* Adds each rank's records to `rank_counts`. */
static void sort_in_two_passes(route_job_t *job, void *packed, uint64_t *rank_counts)
{
    const plan_t *plan = &job->plan;
    void *records = scratch_at(job, plan->records);
    partition_pass_t pass = sort_by_digit(job, 0, plan->low_bits, records);
    route_move_t destinations = {.from = job->routing.destinations,
                                 .to = scratch_at(job, plan->destinations),
                                 .record_size = sizeof(int32_t),
                                 .n_slices = 1};
    launch_move_records(&pass, &destinations, job->stream);
    launch_count_partitions(&pass, rank_counts, job->stream);

    job->routing.records = records;
    job->routing.destinations = destinations.to;
    sort_by_digit(job, plan->low_bits, plan->bits - plan->low_bits, packed);
}

static bool fill(void *block, int byte, size_t size, cudaStream_t stream, fault_t *fault)
{
    return gpu_check(cudaMemsetAsync(block, byte, size, stream), "clear memory", fault);
}

static bool route(device_t *device, void *stream, const routing_t *routing, void *packed,
                  void *scratch, uint64_t *counts, fault_t *fault)
{
    const gpu_t *gpu = (gpu_t *)device;
    route_job_t job = {make_plan(gpu, routing), *routing, scratch, stream};
    uint64_t *first_bad = scratch_at(&job, job.plan.first_bad);
    _Static_assert(ROUTING_ALL_VALID == UINT64_MAX, "it is made of bytes that are all ones");
    if (!gpu_make_current(gpu, fault) || !fill(first_bad, 0xff, sizeof *first_bad, stream, fault))
        return false;

    uint64_t *rank_counts;
    if (job.plan.low_bits == 0) {
        rank_counts = sort_by_digit(&job, 0, job.plan.bits, packed).digit_counts;
    } else {
        rank_counts = scratch_at(&job, job.plan.rank_counts);
        if (!fill(rank_counts, 0, routing->n_ranks * sizeof *rank_counts, stream, fault))
            return false;
        sort_in_two_passes(&job, packed, rank_counts);
    }
    launch_report_counts(rank_counts, routing->n_ranks, first_bad, counts, stream);
    return gpu_check(cudaGetLastError(), "launch a kernel", fault);
}

const gpu_router_t cuda_router = {.scratch_size = scratch_size, .route = route};
