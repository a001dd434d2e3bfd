/* Sorting: stable sorts of the rows' numbers, from the least significant part of the keys to the
 * most, and then one gathering of the columns. */
#include "device/cuda/gather.h"
#include "device/cuda/operators.h"
#include "device/cuda/row_numbers.h"
#include "device/cuda/sort_plan.h"

#include <stdlib.h>

typedef struct sorting {
    operation_t op;
    const relation_t *input;
    gpu_relation_t uploaded;
    sort_plan_t plan;

    const sort_field_t *fields; /* the plan's, in device memory */
    sort_buffers_t buffers;
    void *heads;
    sort_workspace_t workspace;
    const uint32_t *order; /* NULL until a step has run */
} sorting_t;

static bool reserve(sorting_t *job, void **block, size_t bytes_per_row)
{
    if (!*block)
        *block = operation_scratch(&job->op, job->uploaded.rows * bytes_per_row);
    return *block;
}

static bool reserve_for(sorting_t *job, const sort_step_t *step)
{
    sort_buffers_t *buffers = &job->buffers;
    sort_workspace_t needed = {0};
    const cudaError_t error =
        step->bits ? queue_radix_sort(&needed, &(sort_buffers_t){0}, (uint32_t)job->uploaded.rows,
                                      step->bits, job->op.stream)
                   : queue_run_sort(&needed, &(run_sort_t){.input = job->uploaded}, job->op.stream);
    if (needed.size > job->workspace.size)
        job->workspace.size = needed.size;
    if (!gpu_check(error, "plan a sort", job->op.fault) ||
        !reserve(job, (void **)&buffers->order[0], sizeof(uint32_t)))
        return false;
    if (step->bits == 0)
        return reserve(job, &job->heads, SORT_RUN_HEAD_BYTES);
    return reserve(job, (void **)&buffers->order[1], sizeof(uint32_t)) &&
           reserve(job, (void **)&buffers->words[0], sizeof(uint64_t)) &&
           reserve(job, (void **)&buffers->words[1], sizeof(uint64_t));
}

static bool prepare_steps(sorting_t *job)
{
    const sort_plan_t *plan = &job->plan;
    for (uint32_t i = 0; i < plan->n_steps; i++)
        if (!reserve_for(job, &plan->steps[i]))
            return false;
    job->workspace.memory = operation_scratch(&job->op, job->workspace.size);
    if (!job->workspace.memory)
        return false;
    job->fields = operation_upload(&job->op, plan->fields, plan->n_fields * sizeof *job->fields);
    return job->fields;
}

static bool sort_by_word(sorting_t *job, const sort_step_t *step)
{
    operation_t *op = &job->op;
    launch_pack_fields(&job->uploaded, job->fields + step->first_field, step->n_fields, job->order,
                       job->buffers.words[0], job->buffers.order[0], op->stream);
    return operation_check_launches(op) &&
           gpu_check(queue_radix_sort(&job->workspace, &job->buffers, (uint32_t)job->uploaded.rows,
                                      step->bits, op->stream),
                     "sort", op->fault);
}

static bool sort_by_run(sorting_t *job, const sort_step_t *step)
{
    operation_t *op = &job->op;
    run_sort_t sort = {.input = job->uploaded,
                       .field = job->plan.fields[step->first_field],
                       .heads = job->heads,
                       .prefix = operation_zeroed_scratch(op, sizeof *sort.prefix),
                       .order = job->order,
                       .new_order = job->buffers.order[0],
                       .multiprocessors = op->gpu->multiprocessors};
    sort.uploaded = sort.prefix ? operation_upload(op, &sort, sizeof sort) : NULL;
    return sort.uploaded &&
           gpu_check(queue_run_sort(&job->workspace, &sort, op->stream), "sort", op->fault);
}

/* Makes room for the output. */
static bool free_spare_buffers(sorting_t *job)
{
    void *spare[] = {job->buffers.words[1], job->buffers.order[1], job->heads,
                     job->workspace.memory};
    if (!gpu_check(cudaStreamSynchronize(job->op.stream), "sort", job->op.fault))
        return false;
    for (size_t i = 0; i < sizeof spare / sizeof *spare; i++)
        if (spare[i])
            job->op.env->scratch_free(job->op.env->owner, spare[i]);
    return true;
}

static bool find_order(sorting_t *job)
{
    if (!prepare_steps(job))
        return false;
    for (uint32_t i = 0; i < job->plan.n_steps; i++) {
        const sort_step_t *step = &job->plan.steps[i];
        if (!(step->bits ? sort_by_word(job, step) : sort_by_run(job, step)))
            return false;
        job->order = job->buffers.order[0];
    }
    return free_spare_buffers(job);
}

/* An integer key in the last step's words is read from them in sequence, which beats gathering. */
static const sort_field_t *field_to_unpack(const sort_plan_t *plan, uint32_t column)
{
    const uint32_t first = plan->n_steps ? plan->steps[plan->n_steps - 1].first_field : 0;
    for (uint32_t i = first; i < plan->n_fields; i++) {
        const sort_field_t *field = &plan->fields[i];
        if (field->column == column && field->kind == FIELD_LIMB && type_is_plain(field->type) &&
            field->type.kind != VALUE_FLOAT)
            return field;
    }
    return NULL;
}

static bool write_output(sorting_t *job)
{
    const uint32_t n_columns = job->input->n_columns;
    gather_column_t *columns = calloc(n_columns + 1, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(job->op.fault);
    const row_list_t order = {job->order, sizeof *job->order};
    for (uint32_t i = 0; i < n_columns; i++) {
        columns[i] = gather_column_of(job->input, &job->uploaded, i, order);
        columns[i].skips_values = field_to_unpack(&job->plan, i);
    }
    const slab_t *output = gather_output(&job->op, columns, n_columns, job->uploaded.rows);
    for (uint32_t i = 0; output && i < n_columns; i++)
        if (columns[i].skips_values)
            launch_unpack_field(field_to_unpack(&job->plan, i), job->buffers.words[0],
                                job->uploaded.rows, output->columns[i].values, job->op.stream);
    free(columns);
    return output && operation_check_launches(&job->op);
}

bool cuda_sort(device_t *device, const kernel_env_t *env, const relation_t *input,
               const key_order_t *orders, fault_t *fault)
{
    sorting_t job = {.input = input};
    return check_row_numbers(relation_rows(input), "sort", fault) &&
           operation_begin(&job.op, device, env, fault) &&
           relation_upload(&job.op, input, &job.uploaded) &&
           sort_plan_make(&job.op, input, &job.uploaded, orders, &job.plan) &&
           (job.plan.n_steps == 0 || find_order(&job)) && write_output(&job);
}
