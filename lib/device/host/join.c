#include "device/host/join.h"

#include <stdlib.h>

enum {
    /* Buckets are merged up to this size, which saves visits to every slab. */
    MIN_BUCKET_ROWS = HOST_BUCKET_ROWS / 4,
    MIN_LOG_BLOCK = 8 * 1024,
};

bool join_queue(join_t *join, join_task_t task)
{
    if (join->n_tasks == join->task_capacity) {
        const size_t capacity = 2 * join->task_capacity + 16;
        join_task_t *tasks = realloc(join->tasks, capacity * sizeof *tasks);
        if (!tasks)
            return FAIL_NO_HEAP(join->call->fault);
        join->tasks = tasks;
        join->task_capacity = capacity;
    }
    join->tasks[join->n_tasks++] = task;
    return true;
}

/* Both sides get the same buckets, and references of the same width. */
static void align_sides(source_t sides[N_SIDES], uint64_t smaller_rows)
{
    uint32_t bits = (uint32_t)min_u64(sides[LEFT].bucket_bits, sides[RIGHT].bucket_bits);
    while (bits > 0 && smaller_rows >> bits < MIN_BUCKET_ROWS)
        bits--;
    sides[LEFT].bucket_bits = sides[RIGHT].bucket_bits = bits;
    sides[LEFT].reference_width = sides[RIGHT].reference_width =
        (uint8_t)max_u64(sides[LEFT].reference_width, sides[RIGHT].reference_width);
}

static bool make_matchers(join_t *join, uint64_t total_rows)
{
    join->n_matchers = team_members_for(join->call->team, total_rows);
    join->matchers = host_scratch(join->call, join->n_matchers * sizeof *join->matchers);
    if (!join->matchers)
        return false;
    const size_t log_block = max_u64(MIN_LOG_BLOCK, total_rows / 64 / join->n_matchers);
    for (unsigned i = 0; i < join->n_matchers; i++)
        join->matchers[i] =
            (matcher_t){.join = join,
                        .log = {.call = join->call,
                                .member = i,
                                .reference_width = join->sides[LEFT].reference_width,
                                .min_capacity = log_block}};
    return true;
}

static void free_matchers(const join_t *join)
{
    for (unsigned i = 0; i < join->n_matchers; i++)
        match_log_free(&join->matchers[i].log);
    host_scratch_free(join->call, join->matchers);
}

static bool make_marks(join_t *join, unsigned side)
{
    const source_t *source = &join->sides[side];
    const uint64_t rows = relation_rows(&source->relation);
    const size_t table_size = host_padded((source->relation.n_slabs + 1) * sizeof(uint64_t));
    marks_t *marks = &join->marks[side];
    marks->first_rows = host_scratch(join->call, table_size + rows);
    if (!marks->first_rows)
        return false;
    source_count_rows(source, marks->first_rows);
    marks->rows = memset((char *)marks->first_rows + table_size, 0, rows);
    return true;
}

static void list_lone_rows(void *job, size_t index, unsigned member)
{
    join_t *join = job;
    join_task_t *task = &join->tasks[join->n_done + index];
    const marks_t marks = join->marks[task->probe_side];
    const uint8_t wanted = join->type == JOIN_SEMI;
    uint64_t listed[SIMD_MAX_LOOKUPS];
    const uint64_t *references[N_SIDES] = {NULL, NULL};
    references[task->probe_side] = listed;
    match_run_t run = {0};
    row_range_t rest = task->probe;
    for (batch_t batch; !join->failed && range_take_batch(&rest, SIMD_MAX_LOOKUPS, &batch);) {
        const uint8_t *marked = marks.rows + marks.first_rows[batch.slab] + batch.first;
        const uint64_t first = batch_first_reference(&batch);
        size_t count = 0;
        for (size_t i = 0; i < batch.rows; i++) {
            listed[count] = first + i;
            count += marked[i] == wanted;
        }
        if (!match_log_append(&join->matchers[member].log, &run, references, count))
            join->failed = true;
    }
    task->matches = run;
}

/* Logs the rows of a side that the output has without a partner, and frees its marks. */
static bool add_lone_rows(join_t *join, unsigned side)
{
    if (!join->marks[side].rows)
        return true;
    source_t whole = join->sides[side];
    whole.bucket_bits = 0;
    join_task_t task = {.has_side = {side == LEFT, side == RIGHT}, .probe_side = side};
    for (row_range_t rest = source_bucket(&whole, 0); rest.rows > 0;) {
        task.probe = range_take(&rest, JOIN_TASK_ROWS);
        if (!join_queue(join, task))
            return false;
    }
    const size_t n_queued = join->n_tasks - join->n_done;
    if (n_queued > 0)
        team_run(join->call->team, (unsigned)min_u64(join->n_matchers, n_queued), n_queued,
                 list_lone_rows, join);
    join->n_done = join->n_tasks;
    host_scratch_free(join->call, join->marks[side].first_rows);
    return !join->failed;
}

static bool find_rows(join_t *join)
{
    const bool marks_left = join->type != JOIN_INNER && join->type != JOIN_RIGHT;
    const bool marks_right = join->type == JOIN_RIGHT || join->type == JOIN_FULL;
    return (!marks_left || make_marks(join, LEFT)) && (!marks_right || make_marks(join, RIGHT)) &&
           join_match(join) && add_lone_rows(join, LEFT) && add_lone_rows(join, RIGHT);
}

bool host_join(const host_call_t *call, const relation_t *left, const relation_t *right,
               join_type_t type)
{
    join_t join = {.call = call,
                   .type = type,
                   .has_pairs = type != JOIN_SEMI && type != JOIN_ANTI,
                   .sides = {source_of(left), source_of(right)}};
    const uint64_t left_rows = relation_rows(left);
    const uint64_t right_rows = relation_rows(right);
    align_sides(join.sides, min_u64(left_rows, right_rows));
    if (!make_matchers(&join, left_rows + right_rows))
        return false;
    const bool succeeded = find_rows(&join) && join_gather(&join);
    free_matchers(&join);
    free(join.tasks);
    return succeeded;
}
