/* Strings are measured first, since an output cannot be made until their size is known. */
#include "device/cuda/gather.h"

#include <stdlib.h>

typedef struct gathering {
    operation_t *op;
    const gather_column_t *columns;
    uint32_t n_columns;
    slab_t *outputs;
    uint32_t n_outputs;
    slab_t *last_made;

    gpu_relation_t uploaded; /* the outputs that have rows */
    /* The columns of runs are numbered among themselves. */
    uint64_t *tile_starts; /* [run column][tile], and then its total; in device memory */
    uint64_t *slab_bytes;  /* [run column][uploaded slab], if there are strings */
} gathering_t;

static uint64_t *tile_starts_of(const gathering_t *job, size_t run_column)
{
    return job->tile_starts + run_column * (job->uploaded.n_tiles + 1);
}

static uint32_t count_columns(const gathering_t *job, value_kind_t kind)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < job->n_columns; i++)
        count += job->columns[i].type.kind == kind;
    return count;
}

static bool download_sizes(gathering_t *job, const uint64_t *slab_bytes, size_t count)
{
    job->slab_bytes = calloc(count, sizeof *slab_bytes);
    if (!job->slab_bytes)
        return FAIL_NO_HEAP(job->op->fault);
    return operation_check_launches(job->op) &&
           operation_download(job->op, job->slab_bytes, slab_bytes, count * sizeof *slab_bytes);
}

static bool measure_runs(gathering_t *job)
{
    size_t n_strings = count_columns(job, VALUE_BYTES);
    size_t n_runs = n_strings + count_columns(job, VALUE_OPAQUE);
    if (n_runs == 0)
        return true;
    const relation_t rows_only = {.slabs = job->outputs, .n_slabs = job->n_outputs};
    if (!relation_upload(job->op, &rows_only, &job->uploaded))
        return false;
    size_t n_slabs = job->uploaded.n_slabs;
    job->tile_starts = operation_scratch(job->op, n_runs * (job->uploaded.n_tiles + 1 + n_slabs) *
                                                      sizeof *job->tile_starts);
    if (!job->tile_starts)
        return false;
    uint64_t *slab_bytes = tile_starts_of(job, n_runs);
    for (size_t i = 0, run = 0; i < job->n_columns; i++) {
        if (!type_is_run(job->columns[i].type))
            continue;
        launch_measure_bytes(&job->uploaded, &job->columns[i], tile_starts_of(job, run),
                             slab_bytes + run * n_slabs, job->op->stream);
        run++;
    }
    return n_strings == 0 || download_sizes(job, slab_bytes, n_runs * n_slabs);
}

static uint64_t string_bytes(const gathering_t *job, size_t run_column, uint32_t slab)
{
    return job->slab_bytes[run_column * job->uploaded.n_slabs + slab];
}

static void describe_slab(const gathering_t *job, uint32_t slab, array_shape_t *shapes)
{
    for (size_t i = 0, run = 0; i < job->n_columns; i++) {
        const gather_column_t *column = &job->columns[i];
        shapes[i].has_validity = column->has_validity;
        if (column->type.kind == VALUE_BYTES)
            shapes[i].n_bytes = string_bytes(job, run, slab);
        run += type_is_run(column->type);
    }
}

static bool make_outputs(gathering_t *job, array_shape_t *shapes)
{
    const kernel_env_t *env = job->op->env;
    for (uint32_t i = 0, slab = 0; i < job->n_outputs; i++) {
        const slab_shape_t shape = {.rows = job->outputs[i].rows, .columns = shapes};
        if (shape.rows == 0)
            continue;
        describe_slab(job, slab++, shapes);
        job->last_made = env->make_output(env->owner, i, &shape, job->op->fault);
        if (!job->last_made)
            return false;
        job->outputs[i].columns = job->last_made->columns;
    }
    return true;
}

static bool fill_values(gathering_t *job)
{
    const gather_column_t *columns =
        operation_upload(job->op, job->columns, job->n_columns * sizeof *columns);
    if (columns)
        launch_gather_values(&job->uploaded, columns, job->op->stream);
    return columns != NULL;
}

static void fill_runs(gathering_t *job)
{
    for (uint32_t i = 0, run = 0; i < job->n_columns; i++) {
        const gather_column_t *column = &job->columns[i];
        if (!type_is_run(column->type))
            continue;
        uint64_t total = job->uploaded.rows * column->type.width;
        if (column->type.kind == VALUE_BYTES)
            for (uint32_t slab = 0; slab < job->uploaded.n_slabs; slab++)
                total += string_bytes(job, run, slab);
        launch_gather_bytes(&job->uploaded, column, i, tile_starts_of(job, run++), total,
                            job->op->stream);
    }
}

static bool fill_outputs(gathering_t *job, value_type_t *types)
{
    bool has_values = false;
    for (uint32_t i = 0; i < job->n_columns; i++) {
        types[i] = job->columns[i].type;
        has_values |= gathers_values(&job->columns[i]) || gathers_validity(&job->columns[i]);
    }
    if (!has_values && !job->tile_starts)
        return true;
    const relation_t outputs = {.slabs = job->outputs,
                                .n_slabs = job->n_outputs,
                                .n_columns = job->n_columns,
                                .types = types};
    if (!relation_upload(job->op, &outputs, &job->uploaded) || (has_values && !fill_values(job)))
        return false;
    fill_runs(job);
    return operation_check_launches(job->op);
}

/* Some output has rows. */
static bool gather(gathering_t *job)
{
    array_shape_t *shapes = calloc(job->n_columns + 1, sizeof *shapes);
    value_type_t *types = calloc(job->n_columns + 1, sizeof *types);
    bool ok = shapes && types
                  ? measure_runs(job) && make_outputs(job, shapes) && fill_outputs(job, types)
                  : FAIL_NO_HEAP(job->op->fault);
    free(shapes);
    free(types);
    free(job->slab_bytes);
    return ok;
}

bool gather_outputs(operation_t *op, const gather_column_t *columns, uint32_t n_columns,
                    slab_t *outputs, uint32_t n_outputs)
{
    gathering_t job = {.op = op,
                       .columns = columns,
                       .n_columns = n_columns,
                       .outputs = outputs,
                       .n_outputs = n_outputs};
    const relation_t all = {.slabs = outputs, .n_slabs = n_outputs};
    return relation_rows(&all) == 0 || gather(&job);
}

slab_t *gather_output(operation_t *op, const gather_column_t *columns, uint32_t n_columns,
                      uint64_t rows)
{
    if (rows == 0)
        return op->env->make_output(op->env->owner, 0, &(slab_shape_t){0}, op->fault);
    slab_t output = {.rows = rows};
    gathering_t job = {
        .op = op, .columns = columns, .n_columns = n_columns, .outputs = &output, .n_outputs = 1};
    return gather(&job) ? job.last_made : NULL;
}

bool gather_relation(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                     row_list_t rows, uint64_t n_rows)
{
    gather_column_t *columns = calloc(input->n_columns + 1, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(op->fault);
    for (uint32_t i = 0; i < input->n_columns; i++)
        columns[i] = gather_column_of(input, uploaded, i, rows);
    bool ok = gather_output(op, columns, input->n_columns, n_rows) != NULL;
    free(columns);
    return ok;
}
