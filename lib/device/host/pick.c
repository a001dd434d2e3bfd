#include "device/host/gather.h"

typedef struct concatenation {
    const source_t *source;
    const slab_t *output;
} concatenation_t;

static void concatenate_column(void *job, size_t column, unsigned member)
{
    (void)member;
    const concatenation_t *concatenation = job;
    const relation_t *input = &concatenation->source->relation;
    gather_place_t place = {.array = &concatenation->output->columns[column]};
    for (uint32_t i = 0; i < input->n_slabs; i++) {
        const batch_t whole = {concatenation->source, i, 0, input->slabs[i].rows};
        gather_batch(&whole, (uint32_t)column, &place);
    }
}

static array_shape_t whole_shape(const relation_t *input, uint32_t column)
{
    array_shape_t shape = {.has_validity = relation_has_validity(input, column)};
    for (uint32_t i = 0; input->types[column].kind == VALUE_BYTES && i < input->n_slabs; i++)
        if (input->slabs[i].rows > 0)
            shape.n_bytes += input->slabs[i].columns[column].n_bytes;
    return shape;
}

static bool pick_all(const host_call_t *call, const source_t *source)
{
    const relation_t *input = &source->relation;
    array_shape_t *shapes = host_scratch(call, (input->n_columns + 1) * sizeof *shapes);
    if (!shapes)
        return false;
    for (uint32_t column = 0; column < input->n_columns; column++)
        shapes[column] = whole_shape(input, column);
    const slab_shape_t shape = {.rows = relation_rows(input), .columns = shapes};
    concatenation_t job = {source,
                           call->env->make_output(call->env->owner, 0, &shape, call->fault)};
    host_scratch_free(call, shapes);
    if (job.output && shape.rows > 0)
        team_run(call->team, team_members_for(call->team, shape.rows), input->n_columns,
                 concatenate_column, &job);
    return job.output != NULL;
}

static uint64_t reference_of(const source_t *source, const uint64_t *first_rows, uint64_t row)
{
    uint64_t slab = 0; /* the last that starts at or before the row */
    for (uint64_t span = source->relation.n_slabs; span > 1; span -= span / 2)
        slab += first_rows[slab + span / 2] <= row ? span / 2 : 0;
    return (slab << source->reference_shift) + row - first_rows[slab];
}

bool host_pick(const host_call_t *call, const relation_t *input, const uint64_t *rows,
               uint64_t n_rows)
{
    const source_t source = source_without_buckets(input);
    if (!rows)
        return pick_all(call, &source);
    const size_t table_size = (input->n_slabs + 1) * sizeof(uint64_t);
    uint64_t *first_rows = host_scratch(call, table_size + n_rows * source.reference_width);
    if (!first_rows)
        return false;
    source_count_rows(&source, first_rows);
    void *references = (char *)first_rows + table_size;
    for (uint64_t i = 0; i < n_rows; i++)
        column_store(source.reference_width, references, i,
                     reference_of(&source, first_rows, rows[i]));
    const bool succeeded = gather_rows(call, &source, references, n_rows);
    host_scratch_free(call, first_rows);
    return succeeded;
}
