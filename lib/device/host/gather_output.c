/* Gathers a whole output: its strings are measured first, so that it has its exact size. */
#include "device/host/gather.h"

enum { STRETCH_ROWS = 64 * 1024 };

typedef struct gathering {
    const gather_spec_t *spec;
    uint32_t n_strings; /* columns of them */
    /* For each stretch, its first row, and then its first byte in each of those columns. At first,
     * how many it has. */
    uint64_t *starts;
    const slab_t *output;
} gathering_t;

static bool has_strings(const gather_spec_t *spec, uint32_t column)
{
    if (spec->n_stretches == 0)
        return false;
    const picks_t picks = spec->picks_of(spec->context, spec->stretches, column);
    return picks.source->relation.types[picks.column].kind == VALUE_BYTES;
}

static uint64_t *starts_of(const gathering_t *gathering, size_t stretch)
{
    return gathering->starts + stretch * (1 + gathering->n_strings);
}

static void measure_stretch(void *job, size_t stretch, unsigned member)
{
    (void)member;
    const gathering_t *gathering = job;
    const gather_spec_t *spec = gathering->spec;
    uint64_t *size = starts_of(gathering, stretch);
    for (uint32_t column = 0; column < spec->n_columns; column++)
        if (has_strings(spec, column))
            *++size =
                gather_measure(spec->picks_of(spec->context, &spec->stretches[stretch], column));
}

static void fill_stretch(void *job, size_t stretch, unsigned member)
{
    (void)member;
    const gathering_t *gathering = job;
    const gather_spec_t *spec = gathering->spec;
    const uint64_t *starts = starts_of(gathering, stretch);
    for (uint32_t column = 0, string = 0; column < spec->n_columns; column++) {
        gather_place_t place = {&gathering->output->columns[column], starts[0],
                                has_strings(spec, column) ? starts[++string] : 0};
        gather_column(spec->picks_of(spec->context, &spec->stretches[stretch], column), &place);
    }
}

/* Turns one count of every stretch into its start, and gives the total. */
static uint64_t add_up(const gathering_t *gathering, uint32_t which)
{
    uint64_t total = 0;
    for (size_t stretch = 0; stretch < gathering->spec->n_stretches; stretch++) {
        uint64_t *start = starts_of(gathering, stretch) + which;
        const uint64_t count = *start;
        *start = total;
        total += count;
    }
    return total;
}

static bool make_and_fill(const host_call_t *call, gathering_t *gathering, array_shape_t *shapes)
{
    const gather_spec_t *spec = gathering->spec;
    for (size_t stretch = 0; stretch < spec->n_stretches; stretch++)
        *starts_of(gathering, stretch) = spec->stretches[stretch].rows;
    const slab_shape_t shape = {.rows = add_up(gathering, 0), .columns = shapes};
    const unsigned members = team_members_for(call->team, shape.rows);
    if (gathering->n_strings > 0)
        team_run(call->team, members, spec->n_stretches, measure_stretch, gathering);
    for (uint32_t column = 0, string = 0; column < spec->n_columns; column++)
        shapes[column] =
            (array_shape_t){has_strings(spec, column) ? add_up(gathering, ++string) : 0,
                            spec->has_validity[column]};
    gathering->output = call->env->make_output(call->env->owner, 0, &shape, call->fault);
    if (gathering->output && shape.rows > 0)
        team_run(call->team, members, spec->n_stretches, fill_stretch, gathering);
    return gathering->output != NULL;
}

bool gather_output(const host_call_t *call, const gather_spec_t *spec)
{
    gathering_t gathering = {.spec = spec};
    for (uint32_t column = 0; column < spec->n_columns; column++)
        gathering.n_strings += has_strings(spec, column);
    const size_t n_starts = (spec->n_stretches + 1) * (1 + gathering.n_strings);
    gathering.starts =
        host_scratch(call, n_starts * sizeof(uint64_t) + spec->n_columns * sizeof(array_shape_t));
    if (!gathering.starts)
        return false;
    const bool succeeded =
        make_and_fill(call, &gathering, (array_shape_t *)(gathering.starts + n_starts));
    host_scratch_free(call, gathering.starts);
    return succeeded;
}

static picks_t picks_of_source(const void *source, const stretch_t *stretch, uint32_t column)
{
    return (picks_t){source, column, stretch->context, stretch->rows};
}

bool gather_rows(const host_call_t *call, const source_t *source, const void *references,
                 uint64_t rows)
{
    const uint32_t n_columns = source->relation.n_columns;
    const size_t n_stretches = (rows + STRETCH_ROWS - 1) / STRETCH_ROWS;
    stretch_t *stretches = host_scratch(call, (n_stretches + 1) * sizeof *stretches + n_columns);
    if (!stretches)
        return false;
    for (uint64_t first = 0; first < rows; first += STRETCH_ROWS)
        stretches[first / STRETCH_ROWS] =
            (stretch_t){min_u64(rows - first, STRETCH_ROWS),
                        (const char *)references + first * source->reference_width};
    bool *has_validity = (bool *)(stretches + n_stretches);
    for (uint32_t column = 0; column < n_columns; column++)
        has_validity[column] = relation_has_validity(&source->relation, column);

    const gather_spec_t spec = {stretches,    n_stretches,     n_columns,
                                has_validity, picks_of_source, source};
    const bool succeeded = gather_output(call, &spec);
    host_scratch_free(call, stretches);
    return succeeded;
}
