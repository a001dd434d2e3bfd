/* The numbers of the rows are sorted by destination, and the columns gathered in that order.
 *
 * Gathering reads a sector for each value, so where one pass sorts the rows, that pass also
 * scatters the plain values, which reads them in order. If that is all, no rows are listed. */
#include "device/cuda/distribute.h"

#include "device/cuda/gather.h"
#include "device/cuda/passes.h"

#include <stdlib.h>

typedef struct distribution {
    operation_t *op;
    const relation_t *input;
    const gpu_relation_t *uploaded;
    const destinations_t *destinations;
    partition_pass_t pass;
    bool in_one_pass;
    row_list_t order;

    uint64_t *counts;
    slab_t *outputs;
    gather_column_t *columns;
} distribution_t;

static bool sort_rows(distribution_t *job)
{
    operation_t *op = job->op;
    partition_pass_t *pass = &job->pass;
    const uint64_t *counts;
    if (job->in_one_pass) {
        if (!pass_count(op, pass) ||
            (!relation_is_plain(job->input) && !pass_list_rows(op, pass, &job->order)))
            return false;
        counts = pass->digit_counts;
    } else {
        counts = pass_count_partitions(op, *pass);
        if (!counts || !order_by_label(op, job->destinations->of_rows, pass->rows,
                                       pass->n_partitions, &job->order))
            return false;
    }
    return operation_check_launches(op) &&
           operation_download(op, job->counts, counts,
                              job->destinations->n_outputs * sizeof *counts);
}

static bool gather_the_rest(distribution_t *job)
{
    const relation_t *input = job->input;
    uint32_t n_outputs = job->destinations->n_outputs;
    for (uint32_t i = 0; i < n_outputs; i++)
        job->outputs[i].rows = job->counts[i];
    for (uint32_t i = 0; i < input->n_columns; i++) {
        job->columns[i] = gather_column_of(input, job->uploaded, i, job->order);
        job->columns[i].skips_values = job->in_one_pass && type_is_plain(input->types[i]);
        for (uint32_t key = 0; job->destinations->drops_null_keys && key < input->n_keys; key++)
            job->columns[i].has_validity &= input->keys[key] != i;
    }
    return gather_outputs(job->op, job->columns, input->n_columns, job->outputs, n_outputs);
}

static bool scatter_listing(distribution_t *job, partition_column_t *columns, uintptr_t *origins)
{
    const relation_t *input = job->input;
    partition_routes_t routes = {.columns = columns,
                                 .n_columns = 1,
                                 .n_targets = job->destinations->n_outputs,
                                 .origins = origins,
                                 .skips_key = true,
                                 .dropped_rows = job->pass.rows};
    for (uint32_t i = 0; i < routes.n_targets; i++)
        routes.dropped_rows -= job->counts[i];
    columns[0] = job->pass.key;
    for (uint32_t i = 0; i < input->n_columns; i++) {
        if (!job->columns[i].skips_values)
            continue;
        uint32_t width = input->types[i].width;
        find_origins(job->outputs, routes.n_targets, i, width,
                     origins + (size_t)routes.n_columns * routes.n_targets);
        columns[routes.n_columns++] = (partition_column_t){input->slabs->columns[i].values, width};
    }
    return routes.n_columns == 1 || pass_scatter(job->op, &job->pass, routes);
}

static bool scatter_plain_values(distribution_t *job)
{
    size_t most_columns = job->input->n_columns + 1;
    partition_column_t *columns = calloc(most_columns, sizeof *columns);
    uintptr_t *origins = calloc(most_columns * job->destinations->n_outputs + 1, sizeof *origins);
    bool ok =
        columns && origins ? scatter_listing(job, columns, origins) : FAIL_NO_HEAP(job->op->fault);
    free(columns);
    free(origins);
    return ok;
}

bool distribute(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                const destinations_t *destinations)
{
    uint32_t n_outputs = destinations->n_outputs;
    distribution_t job = {
        .op = op,
        .input = input,
        .uploaded = uploaded,
        .destinations = destinations,
        .pass = pass_by_labels(destinations->of_rows, uploaded->rows,
                               n_outputs + destinations->drops_null_keys),
        .counts = calloc(n_outputs, sizeof *job.counts),
        .outputs = calloc(n_outputs, sizeof *job.outputs),
        .columns = calloc(input->n_columns, sizeof *job.columns),
    };
    job.in_one_pass = job.pass.digit_bits <= PARTITION_MAX_DIGIT_BITS;
    bool ok = job.counts && job.outputs && job.columns
                  ? sort_rows(&job) && gather_the_rest(&job) &&
                        (!job.in_one_pass || scatter_plain_values(&job))
                  : FAIL_NO_HEAP(op->fault);
    free(job.counts);
    free(job.outputs);
    free(job.columns);
    return ok;
}
