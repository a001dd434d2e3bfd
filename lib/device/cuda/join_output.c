/* Says where each of a join's columns comes from, and has them written. Plain ones that no nulls
 * reach are copied as the matches are expanded. If there is any other, the rows are listed instead,
 * and all the columns are gathered. */
#include "device/cuda/gather.h"
#include "device/cuda/join.h"

#include <stdlib.h>

typedef struct side {
    const relation_t *relation;
    const gpu_relation_t *uploaded;
    bool is_build;
    bool appears_alone; /* some output row has no match for it */
    bool is_missing;    /* from some output row */
} side_t;

typedef struct source {
    const side_t *side; /* NULL for none */
    uint32_t column;
} source_t;

typedef struct column {
    source_t from, fallback;
    bool has_validity;
} column_t;

typedef struct layout {
    side_t left, right;
    column_t *columns;
    uint32_t n_columns;
} layout_t;

static side_t describe_side(const joining_t *job, const relation_t *relation, bool is_build)
{
    bool lone_build = job->summary.kept_lone_build, lone_probe = job->summary.kept_lone_probe;
    return (side_t){
        .relation = relation,
        .uploaded = is_build ? &job->plan.build.relation : &job->plan.probe.relation,
        .is_build = is_build,
        .appears_alone = is_build ? lone_build : lone_probe,
        .is_missing = is_build ? lone_probe : lone_build,
    };
}

static value_type_t type_of(source_t source)
{
    return source.side->relation->types[source.column];
}

static bool has_validity(source_t source)
{
    return relation_has_validity(source.side->relation, source.column);
}

static column_t plan_key(const layout_t *layout, uint32_t key, bool gives_pairs)
{
    source_t left = {&layout->left, layout->left.relation->keys[key]};
    source_t right = {&layout->right, layout->right.relation->keys[key]};
    column_t column = {.from = left,
                       .has_validity = (left.side->appears_alone && has_validity(left)) ||
                                       (right.side->appears_alone && has_validity(right))};
    /* Only floats can match with other bits. The probe side's keys are read in order. */
    bool right_serves = gives_pairs && type_of(left).kind != VALUE_FLOAT && !right.side->is_missing;
    if (right_serves && (left.side->is_missing || left.side->is_build))
        column.from = right;
    else if (left.side->is_missing)
        column.fallback = right;
    return column;
}

static column_t plan_value(const side_t *side, uint32_t index)
{
    source_t source = {side, index};
    return (column_t){.from = source, .has_validity = side->is_missing || has_validity(source)};
}

/* Which key a column is, or n_keys. */
static uint32_t find_key(const relation_t *relation, uint32_t column)
{
    uint32_t key = 0;
    while (key < relation->n_keys && relation->keys[key] != column)
        key++;
    return key;
}

static void plan_columns(layout_t *layout, bool gives_pairs)
{
    const relation_t *left = layout->left.relation, *right = layout->right.relation;
    for (uint32_t i = 0; i < left->n_columns; i++) {
        uint32_t key = find_key(left, i);
        layout->columns[layout->n_columns++] =
            key < left->n_keys ? plan_key(layout, key, gives_pairs) : plan_value(&layout->left, i);
    }
    for (uint32_t i = 0; gives_pairs && i < right->n_columns; i++)
        if (find_key(right, i) == right->n_keys)
            layout->columns[layout->n_columns++] = plan_value(&layout->right, i);
}

static bool is_plain(const layout_t *layout)
{
    for (uint32_t i = 0; i < layout->n_columns; i++) {
        const column_t *column = &layout->columns[i];
        if (!type_is_plain(type_of(column->from)) || column->has_validity || column->fallback.side)
            return false;
    }
    return true;
}

static bool copy_columns(joining_t *job, const layout_t *layout, join_output_t *output)
{
    operation_t *op = &job->op;
    const slab_shape_t shape = {.rows = output->rows};
    const slab_t *slab = op->env->make_output(op->env->owner, 0, &shape, op->fault);
    if (!slab)
        return false;
    join_column_t *columns = calloc(layout->n_columns + 1, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(op->fault);
    for (uint32_t i = 0; i < layout->n_columns; i++) {
        source_t from = layout->columns[i].from;
        columns[i] = (join_column_t){.values = slab->columns[i].values,
                                     .source = from.column,
                                     .width = (uint8_t)type_of(from).width,
                                     .from_build = from.side->is_build};
    }
    output->columns = operation_upload(op, columns, layout->n_columns * sizeof *columns);
    output->n_columns = layout->n_columns;
    free(columns);
    if (!output->columns)
        return false;
    launch_expand(&job->plan, output, op->stream);
    return operation_check_launches(op);
}

/* Makes room for the list of a side's rows when a column first needs it. */
static bool resolve(joining_t *job, source_t source, join_output_t *output, gather_source_t *found)
{
    if (!source.side)
        return true;
    const side_t *side = source.side;
    uint32_t width = row_list_width(side->uploaded->rows);
    void *list = side->is_build ? output->build_rows : output->probe_rows;
    size_t size;
    if (__builtin_mul_overflow(output->rows, width, &size))
        size = SIZE_MAX / 2; /* which is refused */
    if (!list && !(list = operation_scratch(&job->op, size)))
        return false;
    if (side->is_build)
        output->build_rows = list;
    else
        output->probe_rows = list;
    *found = (gather_source_t){*side->uploaded, {list, width}, source.column};
    return true;
}

static bool gather_columns(joining_t *job, const layout_t *layout, join_output_t *output)
{
    gather_column_t *columns = calloc(layout->n_columns + 1, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(job->op.fault);
    bool ok = true;
    for (uint32_t i = 0; ok && i < layout->n_columns; i++) {
        const column_t *column = &layout->columns[i];
        columns[i].type = type_of(column->from);
        columns[i].has_validity = column->has_validity;
        ok = resolve(job, column->from, output, &columns[i].from) &&
             resolve(job, column->fallback, output, &columns[i].fallback);
    }
    if (ok) {
        launch_expand(&job->plan, output, job->op.stream);
        ok = gather_output(&job->op, columns, layout->n_columns, output->rows) != NULL;
    }
    free(columns);
    return ok;
}

bool join_make_output(joining_t *job)
{
    layout_t layout = {
        .left = describe_side(job, job->left, job->builds_left),
        .right = describe_side(job, job->right, !job->builds_left),
        .columns = calloc(job->left->n_columns + job->right->n_columns, sizeof *layout.columns),
    };
    if (!layout.columns)
        return FAIL_NO_HEAP(job->op.fault);
    plan_columns(&layout, job->plan.gives_pairs);
    join_output_t output = {.rows = job->summary.rows, .grouped_rows = job->grouped_rows};
    bool ok = is_plain(&layout) ? copy_columns(job, &layout, &output)
                                : gather_columns(job, &layout, &output);
    free(layout.columns);
    return ok;
}
