/* Hash partitioning, as a radix sort of rows by their partition.
 *
 * A pass counts digits, scans the counts and scatters. One pass serves up to 1,024 partitions; for
 * more, a pass over the low half of the bits goes first, into a scratch copy of the input. Passes
 * are stable, so rows keep their order, and a partition that is made again is the same.
 * The host waits once, for the sizes of the outputs. */
#include "device/cuda/operation.h"
#include "device/cuda/operators.h"
#include "device/cuda/partition_kernels.h"

#include <stdlib.h>

_Static_assert(KERNEL_MAX_PARTITIONS <= 1 << 2 * PARTITION_MAX_DIGIT_BITS, "two passes suffice");

typedef struct partitioning {
    operation_t op;
    const relation_t *input;
    uint64_t rows;
    uint32_t n_partitions;

    /* In host memory. Columns are in the kernels' order, and say where the rows are now. */
    partition_column_t *columns;
    uint64_t *partition_rows;
    uintptr_t *origins;
} partitioning_t;

/* The kernels' order of columns is the input's, with the key and column 0 swapped. */
static uint32_t input_column(const relation_t *input, uint32_t column)
{
    if (column == 0)
        return input->key;
    return column == input->key ? 0 : column;
}

static bool plan_pass(partitioning_t *job, uint32_t shift, uint32_t bits, partition_pass_t *pass)
{
    uint64_t n_blocks =
        smaller_of(divide_up(job->rows, PARTITION_TILE_ROWS),
                   (uint64_t)job->op.gpu->multiprocessors * PARTITION_BLOCKS_PER_MULTIPROCESSOR);
    size_t digits = (size_t)1 << bits;
    uint64_t *counts = operation_scratch(&job->op, digits * (n_blocks + 2) * sizeof *counts);
    if (!counts)
        return false;
    *pass = (partition_pass_t){
        .key = job->columns[0],
        .rows = job->rows,
        .n_partitions = job->n_partitions,
        .digit_shift = shift,
        .digit_bits = bits,
        .n_blocks = (uint32_t)n_blocks,
        .digit_counts = counts,
        .digit_starts = counts + digits,
        .block_counts = counts + 2 * digits,
    };
    return true;
}

static bool scatter(partitioning_t *job, const partition_pass_t *pass, uint32_t n_targets)
{
    size_t n_columns = job->input->n_columns;
    partition_routes_t routes = {.n_columns = job->input->n_columns, .n_targets = n_targets};
    routes.columns = operation_upload(&job->op, job->columns, n_columns * sizeof *job->columns);
    if (!routes.columns)
        return false;
    routes.origins =
        operation_upload(&job->op, job->origins, n_columns * n_targets * sizeof *job->origins);
    if (!routes.origins)
        return false;
    launch_scatter(pass, &routes, job->op.stream);
    return operation_check_launches(&job->op);
}

static bool make_outputs(partitioning_t *job, const uint64_t *device_counts)
{
    if (!operation_check_launches(&job->op) ||
        !operation_download(&job->op, job->partition_rows, device_counts,
                            job->n_partitions * sizeof *device_counts))
        return false;

    const kernel_env_t *env = job->op.env;
    uint64_t rows_before = 0;
    for (uint32_t partition = 0; partition < job->n_partitions; partition++) {
        uint64_t rows = job->partition_rows[partition];
        if (rows == 0)
            continue;
        slab_t *output = env->make_output(env->owner, partition, rows, 0, job->op.fault);
        if (!output)
            return false;
        for (uint32_t column = 0; column < job->input->n_columns; column++)
            job->origins[(size_t)column * job->n_partitions + partition] =
                (uintptr_t)output->columns[input_column(job->input, column)] -
                rows_before * job->columns[column].width;
        rows_before += rows;
    }
    return true;
}

static bool partition_in_one_pass(partitioning_t *job, uint32_t bits)
{
    partition_pass_t pass;
    if (!plan_pass(job, 0, bits, &pass))
        return false;
    launch_count_digits(&pass, job->op.stream);
    return make_outputs(job, pass.digit_counts) && scatter(job, &pass, job->n_partitions);
}

/* Sorts the rows into a scratch copy, which becomes the input of the next pass. */
static bool sort_by_low_bits(partitioning_t *job, uint32_t bits)
{
    void *copies[KERNEL_MAX_COLUMNS];
    uint32_t n_columns = job->input->n_columns;
    for (uint32_t column = 0; column < n_columns; column++) {
        copies[column] = operation_scratch(&job->op, job->rows * job->columns[column].width);
        if (!copies[column])
            return false;
        job->origins[column] = (uintptr_t)copies[column];
    }
    partition_pass_t pass;
    if (!plan_pass(job, 0, bits, &pass))
        return false;
    launch_count_digits(&pass, job->op.stream);
    if (!scatter(job, &pass, 1))
        return false;
    for (uint32_t column = 0; column < n_columns; column++)
        job->columns[column].values = copies[column];
    return true;
}

static bool partition_in_two_passes(partitioning_t *job, uint32_t bits)
{
    uint32_t low_bits = bits / 2;
    partition_pass_t pass;
    uint64_t *counts = operation_zeroed_scratch(&job->op, job->n_partitions * sizeof *counts);
    if (!counts || !sort_by_low_bits(job, low_bits) ||
        !plan_pass(job, low_bits, bits - low_bits, &pass))
        return false;
    launch_count_partitions(&pass, counts, job->op.stream);
    launch_count_digits(&pass, job->op.stream);
    return make_outputs(job, counts) && scatter(job, &pass, job->n_partitions);
}

static bool partition_by_passes(partitioning_t *job)
{
    const relation_t *input = job->input;
    for (uint32_t column = 0; column < input->n_columns; column++) {
        uint32_t source = input_column(input, column);
        job->columns[column] = (partition_column_t){.values = input->slabs[0].columns[source],
                                                    .width = input->widths[source]};
    }
    uint32_t bits = 1;
    while (1U << bits < job->n_partitions)
        bits++;
    return bits <= PARTITION_MAX_DIGIT_BITS ? partition_in_one_pass(job, bits)
                                            : partition_in_two_passes(job, bits);
}

static bool copy_to_only_partition(operation_t *op, const relation_t *input)
{
    const slab_t *slab = input->slabs;
    slab_t *output = op->env->make_output(op->env->owner, 0, slab->rows, 0, op->fault);
    if (!output)
        return false;
    for (uint32_t column = 0; column < input->n_columns; column++)
        if (!gpu_check(cudaMemcpyAsync(output->columns[column], slab->columns[column],
                                       slab->rows * input->widths[column], cudaMemcpyDeviceToDevice,
                                       op->stream),
                       "copy a column", op->fault))
            return false;
    return true;
}

bool cuda_partition(device_t *device, const kernel_env_t *env, const relation_t *input,
                    uint32_t n_partitions, bool for_join, fault_t *fault)
{
    (void)for_join; /* the join has no use for buckets */
    partitioning_t job = {.input = input, .rows = input->slabs->rows, .n_partitions = n_partitions};
    if (job.rows == 0)
        return true;
    if (!operation_begin(&job.op, device, env, fault))
        return false;
    if (n_partitions == 1)
        return copy_to_only_partition(&job.op, input);

    job.columns = calloc(input->n_columns, sizeof *job.columns);
    job.partition_rows = calloc(n_partitions, sizeof *job.partition_rows);
    job.origins = calloc((size_t)input->n_columns * n_partitions, sizeof *job.origins);
    bool ok = job.columns && job.partition_rows && job.origins ? partition_by_passes(&job)
                                                               : FAIL_NO_HEAP(fault);
    free(job.columns);
    free(job.partition_rows);
    free(job.origins);
    return ok;
}
