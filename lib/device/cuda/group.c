/* Group-by: the rows get their groups' numbers, the keys are gathered from the groups' first rows,
 * and each fold is a pass over one column. Groups for several outputs are then partitioned. */
#include "device/cuda/fold.h"
#include "device/cuda/operators.h"

#include <stdlib.h>

/* Stands in for the operator's caller, to keep an output in scratch memory. */
typedef struct staging {
    const kernel_env_t *env;
    uint32_t n_columns;
    value_type_t *types;
    slab_t slab;
} staging_t;

static void *staging_alloc(void *owner, size_t size, fault_t *fault)
{
    const kernel_env_t *env = ((staging_t *)owner)->env;
    return env->scratch_alloc(env->owner, size, fault);
}

static void staging_free(void *owner, void *block)
{
    const kernel_env_t *env = ((staging_t *)owner)->env;
    env->scratch_free(env->owner, block);
}

static size_t padded(size_t size)
{
    return divide_up(size, KERNEL_ALIGNMENT) * KERNEL_ALIGNMENT;
}

static bool stage_column(staging_t *staging, uint32_t column, array_shape_t shape, fault_t *fault)
{
    const size_t values = padded(values_size(staging->types[column], staging->slab.rows));
    const size_t validity = shape.has_validity ? padded(bitmap_size(staging->slab.rows)) : 0;
    uint8_t *block = staging_alloc(staging, values + validity + shape.n_bytes, fault);
    if (!block)
        return false;
    staging->slab.columns[column] = (array_t){.values = block,
                                              .validity = validity ? block + values : NULL,
                                              .bytes = block + values + validity,
                                              .n_bytes = shape.n_bytes};
    return true;
}

static slab_t *stage_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    (void)index;
    staging_t *staging = owner;
    staging->slab.rows = shape->rows;
    for (uint32_t i = 0; i < staging->n_columns; i++)
        if (!stage_column(staging, i, shape->columns ? shape->columns[i] : (array_shape_t){0},
                          fault))
            return NULL;
    return &staging->slab;
}

static bool write_groups(operation_t *op, const grouping_t *grouping, const group_spec_t *spec)
{
    const relation_t *input = grouping->input;
    const uint32_t n_keys = input->n_keys, n_columns = n_keys + spec->n_folds;
    gather_column_t *columns = calloc(n_columns + 1, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(op->fault);
    const row_list_t first_rows = {grouping->first_rows, sizeof *grouping->first_rows};
    for (uint32_t i = 0; i < n_keys; i++)
        columns[i] = gather_column_of(input, &grouping->uploaded, input->keys[i], first_rows);
    bool ok = true;
    for (uint32_t i = 0; ok && i < spec->n_folds; i++)
        ok = fold_describe(op, grouping, &spec->folds[i], &columns[n_keys + i]);
    const slab_t *output = ok ? gather_output(op, columns, n_columns, grouping->n_groups) : NULL;
    free(columns);
    return output &&
           (grouping->n_groups == 0 || folds_fill(op, grouping, spec, output->columns + n_keys));
}

static bool stage_and_partition(operation_t *op, const grouping_t *grouping,
                                const group_spec_t *spec, staging_t *staging)
{
    const relation_t *input = grouping->input;
    uint32_t keys[KERNEL_MAX_KEYS];
    for (uint32_t i = 0; i < input->n_keys; i++) {
        keys[i] = i;
        staging->types[i] = input->types[input->keys[i]];
    }
    for (uint32_t i = 0; i < spec->n_folds; i++)
        staging->types[input->n_keys + i] = spec->folds[i].result;
    const relation_t groups = {.slabs = &staging->slab,
                               .n_slabs = 1,
                               .n_columns = staging->n_columns,
                               .types = staging->types,
                               .n_keys = input->n_keys,
                               .keys = keys};
    operation_t staged = *op;
    staged.env = &(kernel_env_t){op->stream, staging, staging_alloc, staging_free, stage_output};
    return write_groups(&staged, grouping, spec) &&
           cuda_partition(&op->gpu->device, op->env, &groups,
                          &(partition_spec_t){.n_partitions = spec->n_partitions}, op->fault);
}

static bool partition_groups(operation_t *op, const grouping_t *grouping, const group_spec_t *spec)
{
    staging_t staging = {.env = op->env, .n_columns = grouping->input->n_keys + spec->n_folds};
    staging.types = calloc(staging.n_columns, sizeof *staging.types);
    staging.slab.columns = calloc(staging.n_columns, sizeof *staging.slab.columns);
    const bool ok = staging.types && staging.slab.columns
                        ? stage_and_partition(op, grouping, spec, &staging)
                        : FAIL_NO_HEAP(op->fault);
    free(staging.types);
    free(staging.slab.columns);
    return ok;
}

bool cuda_group(device_t *device, const kernel_env_t *env, const relation_t *input,
                const group_spec_t *spec, fault_t *fault)
{
    operation_t op;
    grouping_t grouping;
    if (!operation_begin(&op, device, env, fault) || !grouping_find(&op, input, &grouping))
        return false;
    if (spec->n_partitions > 0 && grouping.n_groups == 0)
        return true;
    /* With no keys the hash is 0, and so is the partition. */
    if (spec->n_partitions <= 1 || input->n_keys == 0)
        return write_groups(&op, &grouping, spec);
    return partition_groups(&op, &grouping, spec);
}
