#include "device/host/join.h"

enum { PREFETCH_ROWS = 256 };

typedef struct gather {
    const source_t *sides;
    const join_task_t *tasks;
    const slab_t *output;
    /* For each side: where each column starts in each slab, by column and then by slab. */
    const void **columns[N_SIDES];
} gather_t;

/* One input column, as references see it. */
typedef struct referenced {
    const void *const *slabs;
    unsigned shift;
    unsigned reference_width;
} referenced_t;

SPECIALISED const void *locate(unsigned width, referenced_t from, uint64_t reference)
{
    const uint64_t row = reference & ((UINT64_C(1) << from.shift) - 1);
    return (const char *)from.slabs[reference >> from.shift] + row * width;
}

/* Nearly every value comes from main memory, so many must be on their way at once. */
SPECIALISED void gather_with(unsigned width, unsigned reference_width, char *restrict to,
                             referenced_t from, const void *references, size_t count)
{
    const void *ahead[PREFETCH_ROWS];
    for (size_t i = 0; i < count + PREFETCH_ROWS; i++) {
        const void **value = &ahead[i % PREFETCH_ROWS];
        if (i >= PREFETCH_ROWS)
            column_store(width, to, i - PREFETCH_ROWS, column_load(width, *value, 0));
        if (i < count) {
            *value = locate(width, from, column_load(reference_width, references, i));
            __builtin_prefetch(*value, 0, 2);
            __builtin_prefetch(to + i * width, 1);
        }
    }
}

SPECIALISED void gather_values(unsigned width, void *to, referenced_t from, const void *references,
                               size_t count)
{
    if (from.reference_width == 4)
        gather_with(width, 4, to, from, references, count);
    else
        gather_with(width, 8, to, from, references, count);
}

static void gather_column(const gather_t *gather, const join_task_t *task, uint32_t output_column,
                          unsigned side, uint32_t column)
{
    const source_t *source = &gather->sides[side];
    const unsigned width = source->relation.widths[column];
    const referenced_t from = {gather->columns[side] + (size_t)column * source->relation.n_slabs,
                               source->reference_shift, source->reference_width};
    char *to = (char *)gather->output->columns[output_column] + task->first_output_row * width;
    for (match_run_t rest = task->matches; rest.count > 0;) {
        const match_run_t run = match_run_take(&rest);
        const char *references = run.block->references[side] + run.offset * from.reference_width;
        FOR_WIDTH(width, gather_values, to, from, references, run.count);
        to += run.count * width;
    }
}

static void gather_task(void *job, size_t index, unsigned member)
{
    (void)member;
    const gather_t *gather = job;
    const join_task_t *task = &gather->tasks[index];
    uint32_t output_column = 0;
    for (unsigned side = 0; side < N_SIDES; side++) {
        const relation_t *relation = &gather->sides[side].relation;
        for (uint32_t column = 0; column < relation->n_columns; column++)
            if (column != relation->key)
                gather_column(gather, task, output_column++, side, column);
            else if (side ==
                     LEFT) /* both sides have the key, but the probing one has it in order */
                gather_column(gather, task, output_column++, task->probe_side,
                              gather->sides[task->probe_side].relation.key);
    }
}

static size_t count_columns(const relation_t *relation)
{
    return (size_t)relation->n_columns * relation->n_slabs;
}

static void list_columns(const relation_t *relation, const void **columns)
{
    for (uint32_t column = 0; column < relation->n_columns; column++)
        for (uint32_t i = 0; i < relation->n_slabs; i++)
            *columns++ = relation->slabs[i].rows ? relation->slabs[i].columns[column] : NULL;
}

bool join_gather(const host_call_t *call, const source_t sides[N_SIDES], join_task_t *tasks,
                 size_t n_tasks)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < n_tasks; i++) {
        tasks[i].first_output_row = rows;
        rows += tasks[i].matches.count;
    }
    const slab_t *output = call->env->make_output(call->env->owner, 0, rows, 0, call->fault);
    if (!output || rows == 0)
        return output != NULL;

    const size_t n_left = count_columns(&sides[LEFT].relation);
    const size_t n_right = count_columns(&sides[RIGHT].relation);
    const void **columns = host_scratch(call, (n_left + n_right) * sizeof *columns);
    if (!columns)
        return false;
    gather_t gather = {sides, tasks, output, {columns, columns + n_left}};
    for (unsigned side = 0; side < N_SIDES; side++)
        list_columns(&sides[side].relation, gather.columns[side]);
    team_run(call->team, team_members_for(call->team, rows), n_tasks, gather_task, &gather);
    host_scratch_free(call, columns);
    return true;
}
