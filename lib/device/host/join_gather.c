#include "device/host/gather.h"
#include "device/host/join.h"

#define NO_COLUMN UINT32_MAX

/* An output column's place in each side. A key is in both. */
typedef struct origin {
    uint32_t columns[N_SIDES];
} origin_t;

/* The rows of one stretch. */
typedef struct piece {
    const char *references[N_SIDES]; /* NULL for a side that they lack */
    unsigned probe_side;
} piece_t;

typedef struct layout {
    const join_t *join;
    bool has_lone_rows[N_SIDES];
    uint32_t n_columns;
    origin_t *origins;
    bool *has_validity;
    size_t n_stretches;
    stretch_t *stretches; /* NULL while they are only counted */
    piece_t *pieces;
} layout_t;

/* Both sides have the keys, but the probing one has them in order. Equal floats may differ. */
static unsigned choose_side(const layout_t *layout, const piece_t *piece, origin_t origin)
{
    if (origin.columns[LEFT] == NO_COLUMN || origin.columns[RIGHT] == NO_COLUMN)
        return origin.columns[LEFT] == NO_COLUMN ? RIGHT : LEFT;
    const value_type_t type = layout->join->sides[LEFT].relation.types[origin.columns[LEFT]];
    return type.kind == VALUE_FLOAT && piece->references[LEFT] ? LEFT : piece->probe_side;
}

static picks_t picks_of(const void *context, const stretch_t *stretch, uint32_t column)
{
    const layout_t *layout = context;
    const piece_t *piece = stretch->context;
    const origin_t origin = layout->origins[column];
    const unsigned side = choose_side(layout, piece, origin);
    return (picks_t){&layout->join->sides[side], origin.columns[side], piece->references[side],
                     stretch->rows};
}

static void add_stretches(layout_t *layout, const join_task_t *task, match_run_t run)
{
    const unsigned width = layout->join->sides[LEFT].reference_width;
    for (uint64_t done = 0; done < run.count; done += JOIN_TASK_ROWS) {
        const size_t index = layout->n_stretches++;
        if (!layout->stretches)
            continue;
        piece_t *piece = &layout->pieces[index];
        *piece = (piece_t){.probe_side = task->probe_side};
        for (unsigned side = 0; side < N_SIDES; side++)
            if (task->has_side[side])
                piece->references[side] = run.block->references[side] + (run.offset + done) * width;
        layout->stretches[index] = (stretch_t){min_u64(run.count - done, JOIN_TASK_ROWS), piece};
    }
}

static void list_stretches(layout_t *layout)
{
    layout->n_stretches = 0;
    for (size_t i = 0; i < layout->join->n_tasks; i++) {
        const join_task_t *task = &layout->join->tasks[i];
        for (match_run_t rest = task->matches; rest.count > 0;) {
            add_stretches(layout, task, match_run_take(&rest));
            layout->has_lone_rows[task->probe_side] |= !task->has_side[!task->probe_side];
        }
    }
}

/* The column of the other side that a key is paired with, or NO_COLUMN if it is no key. */
static uint32_t paired_column(const join_t *join, unsigned side, uint32_t column)
{
    const relation_t *relation = &join->sides[side].relation;
    for (uint32_t key = 0; key < relation->n_keys; key++)
        if (relation->keys[key] == column)
            return join->sides[!side].relation.keys[key];
    return NO_COLUMN;
}

static bool nulls_can_reach(const layout_t *layout, origin_t origin)
{
    const join_t *join = layout->join;
    const bool is_key = origin.columns[LEFT] != NO_COLUMN && origin.columns[RIGHT] != NO_COLUMN;
    bool found = false;
    for (unsigned side = 0; side < N_SIDES; side++)
        if (origin.columns[side] == NO_COLUMN)
            found |= layout->has_lone_rows[side];
        else if (!is_key || (layout->has_lone_rows[side] && join->type != JOIN_SEMI))
            found |= relation_has_validity(&join->sides[side].relation, origin.columns[side]);
    return found;
}

static void add_column(layout_t *layout, origin_t origin)
{
    layout->has_validity[layout->n_columns] = nulls_can_reach(layout, origin);
    layout->origins[layout->n_columns++] = origin;
}

static void list_columns(layout_t *layout)
{
    const join_t *join = layout->join;
    for (uint32_t column = 0; column < join->sides[LEFT].relation.n_columns; column++)
        add_column(layout, (origin_t){{column, paired_column(join, LEFT, column)}});
    for (uint32_t column = 0; column < join->sides[RIGHT].relation.n_columns; column++)
        if (join->has_pairs && paired_column(join, RIGHT, column) == NO_COLUMN)
            add_column(layout, (origin_t){{NO_COLUMN, column}});
}

bool join_gather(const join_t *join)
{
    layout_t layout = {.join = join};
    list_stretches(&layout);
    const size_t most_columns =
        join->sides[LEFT].relation.n_columns + join->sides[RIGHT].relation.n_columns;
    layout.stretches =
        host_scratch(join->call, layout.n_stretches * (sizeof(stretch_t) + sizeof(piece_t)) +
                                     most_columns * (sizeof(origin_t) + sizeof(bool)));
    if (!layout.stretches)
        return false;
    layout.pieces = (piece_t *)(layout.stretches + layout.n_stretches);
    layout.origins = (origin_t *)(layout.pieces + layout.n_stretches);
    layout.has_validity = (bool *)(layout.origins + most_columns);
    list_stretches(&layout);
    list_columns(&layout);

    const gather_spec_t spec = {layout.stretches,    layout.n_stretches, layout.n_columns,
                                layout.has_validity, picks_of,           &layout};
    const bool succeeded = gather_output(join->call, &spec);
    host_scratch_free(join->call, layout.stretches);
    return succeeded;
}
