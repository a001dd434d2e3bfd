/* Finds the matches, bucket by bucket, with a hash table on whichever side of the bucket is the
 * smaller. A key that is frequent on one side only is thus never built on.
 *
 * Input without buckets is one bucket. Where even the smaller side of a bucket outgrows the cache,
 * both are first split into an index: their keys and row references, in finer buckets. */
#include "device/host/join.h"

#include "device/host/hash_table.h"
#include "device/host/scatter.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* Up to this size, a table's cache misses cost less than an index. */
    MAX_TABLE_ROWS = HASH_TABLE_MAX_ROWS,
    /* Buckets are merged up to this size, which saves visits to every slab. */
    MIN_BUCKET_ROWS = HOST_BUCKET_ROWS / 4,
    TASK_PROBE_ROWS = 64 * 1024,
    /* A much larger side is indexed a slice at a time, to bound the scratch space. */
    MIN_SLICE_ROWS = 4 * 1024 * 1024,
    MIN_LOG_BLOCK = 8 * 1024,
};

typedef struct matcher {
    _Alignas(KERNEL_ALIGNMENT) match_log_t log;
    hash_table_t table;
    row_range_t table_rows; /* what is in the table, which the next task may want again */
    join_task_t *task;
    match_run_t matches; /* of that task, kept here because neighbouring tasks share cache lines */
} matcher_t;

typedef struct join {
    const host_call_t *call;
    source_t sides[N_SIDES];
    matcher_t *matchers; /* one for each member */
    unsigned n_matchers;

    join_task_t *tasks;
    size_t n_tasks;
    size_t n_done;
    size_t task_capacity;

    char *tables; /* the matchers' memory, while tasks run */
    size_t table_size;
    atomic_bool failed;
} join_t;

/* The keys and references of some rows, in buckets. It points into itself. */
typedef struct index {
    const host_call_t *call;
    source_t source;
    slab_t slab;
    void *columns[2];
    uint8_t widths[2];
} index_t;

static bool log_matches(void *context, const matches_t *matches)
{
    matcher_t *matcher = context;
    const uint64_t *references[] = {matches->built, matches->built};
    references[matcher->task->probe_side] = matches->probing;
    return match_log_append(&matcher->log, &matcher->matches, references, matches->count);
}

static bool same_start(row_range_t a, row_range_t b)
{
    return a.source == b.source && a.bucket == b.bucket && a.skip == b.skip;
}

static void run_task(void *job, size_t index, unsigned member)
{
    join_t *join = job;
    if (join->failed)
        return;
    matcher_t *matcher = &join->matchers[member];
    join_task_t *task = &join->tasks[join->n_done + index];
    if (!same_start(matcher->table_rows, task->build)) {
        void *memory = join->tables + member * join->table_size;
        matcher->table = hash_table_build(join->call->simd, task->build, memory);
        matcher->table_rows = task->build;
    }
    matcher->task = task;
    matcher->matches = (match_run_t){0};
    if (!hash_table_probe(&matcher->table, task->probe, log_matches, matcher))
        join->failed = true;
    task->matches = matcher->matches;
}

static bool run_queued_tasks(join_t *join)
{
    const size_t n_queued = join->n_tasks - join->n_done;
    if (n_queued == 0)
        return true;
    uint64_t table_rows = 0;
    for (size_t i = join->n_done; i < join->n_tasks; i++)
        table_rows = max_u64(table_rows, join->tasks[i].build.rows);
    const unsigned members = (unsigned)min_u64(join->n_matchers, n_queued);
    join->table_size = hash_table_size(table_rows);
    join->tables = host_scratch(join->call, members * join->table_size);
    if (!join->tables)
        return false;
    for (unsigned i = 0; i < members; i++)
        join->matchers[i].table_rows.source = NULL;

    team_run(join->call->team, members, n_queued, run_task, join);
    join->n_done = join->n_tasks;
    host_scratch_free(join->call, join->tables);
    return !join->failed;
}

static bool queue_task(join_t *join, join_task_t task)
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

static unsigned larger_side(const row_range_t rows[N_SIDES])
{
    return rows[LEFT].rows > rows[RIGHT].rows ? LEFT : RIGHT;
}

/* More than one table is needed only where both sides have a very frequent key. */
static bool queue_bucket(join_t *join, const row_range_t rows[N_SIDES])
{
    join_task_t task = {.probe_side = larger_side(rows)};
    for (row_range_t build = rows[!task.probe_side]; build.rows > 0;) {
        task.build = range_take(&build, MAX_TABLE_ROWS);
        for (row_range_t probe = rows[task.probe_side]; probe.rows > 0;) {
            task.probe = range_take(&probe, TASK_PROBE_ROWS);
            if (!queue_task(join, task))
                return false;
        }
    }
    return true;
}

static slab_t *allocate_index(void *owner, uint32_t output, uint64_t rows, uint32_t bucket_bits,
                              fault_t *fault)
{
    (void)output;
    (void)fault; /* it is the call's */
    index_t *index = owner;
    const size_t keys_size = host_padded(rows * index->widths[0]);
    const size_t references_size = host_padded(rows * index->widths[1]);
    const size_t starts_size = (((size_t)1 << bucket_bits) + 1) * sizeof(uint64_t);
    char *memory = host_scratch(index->call, keys_size + references_size + starts_size);
    if (!memory)
        return NULL;
    index->columns[0] = memory;
    index->columns[1] = memory + keys_size;
    index->slab = (slab_t){rows, index->columns, bucket_bits,
                           (uint64_t *)(memory + keys_size + references_size)};
    return &index->slab;
}

static bool index_make(index_t *index, const host_call_t *call, row_range_t rows, uint32_t bits)
{
    const relation_t *relation = &rows.source->relation;
    *index = (index_t){
        .call = call,
        .source = {.relation = {&index->slab, 1, 2, index->widths, 0},
                   .bucket_bits = bits,
                   .is_index = true},
        .widths = {relation->widths[relation->key], rows.source->reference_width},
    };
    const scatter_spec_t spec = {.input = rows,
                                 .multiplier = SIMD_INDEX_MULTIPLIER,
                                 .n_outputs = 1,
                                 .bucket_bits = bits,
                                 .make_index = true,
                                 .make_output = allocate_index,
                                 .owner = index};
    return scatter_rows(call, &spec);
}

static void index_free(const index_t *index)
{
    host_scratch_free(index->call, index->columns[0]);
}

static bool match_indexes(join_t *join, const index_t indexes[N_SIDES])
{
    for (uint32_t bucket = 0; bucket < 1U << indexes[LEFT].source.bucket_bits; bucket++) {
        const row_range_t rows[] = {source_bucket(&indexes[LEFT].source, bucket),
                                    source_bucket(&indexes[RIGHT].source, bucket)};
        if (!queue_bucket(join, rows))
            return false;
    }
    return run_queued_tasks(join);
}

static bool match_large_bucket(join_t *join, const row_range_t rows[N_SIDES])
{
    const unsigned larger = larger_side(rows);
    const uint64_t smaller_rows = rows[!larger].rows;
    const uint32_t bits = host_bucket_bits(smaller_rows, SCATTER_FAST_BUCKET_BITS + 1);
    index_t indexes[N_SIDES];
    if (!index_make(&indexes[!larger], join->call, rows[!larger], bits))
        return false;
    for (row_range_t rest = rows[larger]; rest.rows > 0;) {
        const row_range_t slice = range_take(&rest, max_u64(MIN_SLICE_ROWS, 2 * smaller_rows));
        if (!index_make(&indexes[larger], join->call, slice, bits) || !match_indexes(join, indexes))
            return false;
        index_free(&indexes[larger]);
    }
    index_free(&indexes[!larger]);
    return true;
}

static bool match_buckets(join_t *join)
{
    for (uint32_t bucket = 0; bucket < 1U << join->sides[LEFT].bucket_bits; bucket++) {
        const row_range_t rows[] = {source_bucket(&join->sides[LEFT], bucket),
                                    source_bucket(&join->sides[RIGHT], bucket)};
        const bool fits = min_u64(rows[LEFT].rows, rows[RIGHT].rows) <= MAX_TABLE_ROWS;
        if (!(fits ? queue_bucket(join, rows) : match_large_bucket(join, rows)))
            return false;
    }
    return run_queued_tasks(join);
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
            (matcher_t){.log = {.call = join->call,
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

bool host_join(const host_call_t *call, const relation_t *left, const relation_t *right)
{
    join_t join = {.call = call, .sides = {source_of(left), source_of(right)}};
    const uint64_t left_rows = relation_rows(left);
    const uint64_t right_rows = relation_rows(right);
    align_sides(join.sides, min_u64(left_rows, right_rows));
    if (!make_matchers(&join, left_rows + right_rows))
        return false;
    const bool succeeded =
        match_buckets(&join) && join_gather(call, join.sides, join.tasks, join.n_tasks);
    free_matchers(&join);
    free(join.tasks);
    return succeeded;
}
