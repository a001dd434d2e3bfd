/* Hash partitioning, as a radix sort of rows by their partition.
 *
 * A pass counts digits, scans the counts and scatters. One pass serves up to 1,024 partitions; for
 * more, a pass over the low half of the bits goes first, into a scratch copy of the input. Passes
 * are stable, so rows keep their order, and a partition that is made again is the same.
 * The host waits once, for the sizes of the outputs.
 *
 * That is for plain columns and one integer key, which the passes hash as they go. For anything
 * else a kernel notes each row's partition, and the rows are distributed by those notes. */
#include "device/cuda/distribute.h"
#include "device/cuda/operators.h"
#include "device/cuda/passes.h"
#include "device/salt.h"

#include <stdlib.h>

_Static_assert(KERNEL_MAX_PARTITIONS <= 1 << 2 * PARTITION_MAX_DIGIT_BITS, "two passes suffice");

typedef struct partitioning {
    operation_t *op;
    const relation_t *input;
    partition_pass_t pass;

    /* In host memory. Columns are in the kernels' order, and say where the rows are now. */
    partition_column_t *columns;
    uint64_t *partition_rows;
    slab_t *outputs;
    uintptr_t *origins;
} partitioning_t;

/* The kernels' order of columns is the input's, with the key and column 0 swapped. */
static uint32_t input_column(const relation_t *input, uint32_t column)
{
    if (column == 0)
        return input->keys[0];
    return column == input->keys[0] ? 0 : column;
}

static bool count_digits(partitioning_t *job, uint32_t shift, uint32_t bits)
{
    job->pass.key = job->columns[0];
    job->pass.digit_shift = shift;
    job->pass.digit_bits = bits;
    return pass_count(job->op, &job->pass);
}

static bool scatter(partitioning_t *job, uint32_t n_targets)
{
    return pass_scatter(job->op, &job->pass,
                        (partition_routes_t){.columns = job->columns,
                                             .n_columns = job->input->n_columns,
                                             .n_targets = n_targets,
                                             .origins = job->origins});
}

static bool make_outputs(partitioning_t *job)
{
    const kernel_env_t *env = job->op->env;
    for (uint32_t partition = 0; partition < job->pass.n_partitions; partition++) {
        const slab_shape_t shape = {.rows = job->partition_rows[partition]};
        if (shape.rows == 0)
            continue;
        const slab_t *output = env->make_output(env->owner, partition, &shape, job->op->fault);
        if (!output)
            return false;
        job->outputs[partition] = (slab_t){.rows = shape.rows, .columns = output->columns};
    }
    return true;
}

static bool scatter_to_outputs(partitioning_t *job, const uint64_t *device_counts)
{
    uint32_t n_partitions = job->pass.n_partitions;
    if (!operation_check_launches(job->op) ||
        !operation_download(job->op, job->partition_rows, device_counts,
                            n_partitions * sizeof *device_counts) ||
        !make_outputs(job))
        return false;
    for (uint32_t column = 0; column < job->input->n_columns; column++)
        find_origins(job->outputs, n_partitions, input_column(job->input, column),
                     job->columns[column].width, job->origins + (size_t)column * n_partitions);
    return scatter(job, n_partitions);
}

/* Sorts the rows into a scratch copy, which becomes the input of the next pass. */
static bool sort_by_low_bits(partitioning_t *job, uint32_t bits)
{
    void *copies[KERNEL_MAX_COLUMNS];
    uint32_t n_columns = job->input->n_columns;
    for (uint32_t column = 0; column < n_columns; column++) {
        copies[column] = operation_scratch(job->op, job->pass.rows * job->columns[column].width);
        if (!copies[column])
            return false;
        job->origins[column] = (uintptr_t)copies[column];
    }
    if (!count_digits(job, 0, bits) || !scatter(job, 1))
        return false;
    for (uint32_t column = 0; column < n_columns; column++)
        job->columns[column].values = copies[column];
    return true;
}

static bool partition_by_passes(partitioning_t *job)
{
    const relation_t *input = job->input;
    for (uint32_t column = 0; column < input->n_columns; column++) {
        uint32_t source = input_column(input, column);
        job->columns[column] = (partition_column_t){.values = input->slabs->columns[source].values,
                                                    .width = input->types[source].width};
    }
    uint32_t bits = partition_bits(job->pass.n_partitions);
    if (bits <= PARTITION_MAX_DIGIT_BITS)
        return count_digits(job, 0, bits) && scatter_to_outputs(job, job->pass.digit_counts);

    uint32_t high_bits = bits / 2, low_bits = bits - high_bits;
    if (!sort_by_low_bits(job, low_bits) || !count_digits(job, low_bits, high_bits))
        return false;
    const uint64_t *counts = pass_count_partitions(job->op, job->pass);
    return counts && scatter_to_outputs(job, counts);
}

static bool partition_plain(operation_t *op, const relation_t *input, const partition_spec_t *spec)
{
    const uint32_t n_partitions = spec->n_partitions;
    partitioning_t job = {
        .op = op,
        .input = input,
        .pass = {.rows = input->slabs->rows,
                 .n_partitions = n_partitions,
                 .multiplier = salt_multiplier(spec->salt)},
        .columns = calloc(input->n_columns, sizeof *job.columns),
        .partition_rows = calloc(n_partitions, sizeof *job.partition_rows),
        .outputs = calloc(n_partitions, sizeof *job.outputs),
        .origins = calloc((size_t)input->n_columns * n_partitions, sizeof *job.origins),
    };
    bool ok = job.columns && job.partition_rows && job.outputs && job.origins
                  ? partition_by_passes(&job)
                  : FAIL_NO_HEAP(op->fault);
    free(job.columns);
    free(job.partition_rows);
    free(job.outputs);
    free(job.origins);
    return ok;
}

static bool partition_any(operation_t *op, const relation_t *input, const partition_spec_t *spec)
{
    destinations_t destinations = {.n_outputs = spec->n_partitions};
    for (uint32_t i = 0; spec->drop_null_keys && i < input->n_keys; i++)
        destinations.drops_null_keys |= relation_has_validity(input, input->keys[i]);
    gpu_relation_t uploaded;
    if (!relation_upload(op, input, &uploaded))
        return false;
    destinations.of_rows = operation_scratch(op, uploaded.rows * sizeof *destinations.of_rows);
    if (!destinations.of_rows)
        return false;
    launch_hash_rows(&uploaded, spec->n_partitions, salt_multiplier(spec->salt),
                     destinations.drops_null_keys, destinations.of_rows, op->stream);
    return distribute(op, input, &uploaded, &destinations);
}

static bool copy_buffer(operation_t *op, void *to, const void *from, size_t size)
{
    return size == 0 ||
           gpu_check(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, op->stream),
                     "copy a column", op->fault);
}

static bool copy_to_only_partition(operation_t *op, const relation_t *input)
{
    const slab_t *slab = input->slabs;
    array_shape_t shapes[KERNEL_MAX_COLUMNS];
    for (uint32_t i = 0; i < input->n_columns; i++)
        shapes[i] = (array_shape_t){
            .n_bytes = input->types[i].kind == VALUE_BYTES ? slab->columns[i].n_bytes : 0,
            .has_validity = slab->columns[i].validity != NULL};
    const slab_shape_t shape = {.rows = slab->rows, .columns = shapes};
    const slab_t *output = op->env->make_output(op->env->owner, 0, &shape, op->fault);
    if (!output)
        return false;
    for (uint32_t i = 0; i < input->n_columns; i++) {
        const array_t *from = &slab->columns[i], *to = &output->columns[i];
        if (!copy_buffer(op, to->values, from->values, values_size(input->types[i], slab->rows)) ||
            !copy_buffer(op, to->bytes, from->bytes, shapes[i].n_bytes) ||
            !copy_buffer(op, to->validity, from->validity,
                         from->validity ? bitmap_size(slab->rows) : 0))
            return false;
    }
    return true;
}

/* It has no use for `for_join`, since the join has none for buckets. */
bool cuda_partition(device_t *device, const kernel_env_t *env, const relation_t *input,
                    const partition_spec_t *spec, fault_t *fault)
{
    if (relation_rows(input) == 0)
        return true;
    operation_t op;
    if (!operation_begin(&op, device, env, fault))
        return false;
    if (spec->n_partitions == 1)
        return copy_to_only_partition(&op, input);
    if (input->n_keys == 1 && input->types[input->keys[0]].kind != VALUE_FLOAT &&
        relation_is_plain(input))
        return partition_plain(&op, input, spec);
    return partition_any(&op, input, spec);
}
