/* Finds the matches, bucket by bucket, with a hash table on whichever side of the bucket is the
 * smaller. A key that is frequent on one side only is thus never built on.
 *
 * Input without buckets is one bucket. Where even the smaller side of a bucket outgrows the cache,
 * both are first split into an index. */
#include "device/host/equal_keys.h"
#include "device/host/join.h"
#include "device/host/join_index.h"
#include "device/host/scatter.h"

enum {
    /* Up to this size, a table's cache misses cost less than an index. */
    MAX_TABLE_ROWS = HASH_TABLE_MAX_ROWS,
    /* A much larger side is indexed a slice at a time, to bound the scratch space. */
    MIN_SLICE_ROWS = 4 * 1024 * 1024,
};

static void by_side(const matcher_t *matcher, const matches_t *matches,
                    const uint64_t *references[N_SIDES])
{
    references[matcher->task->probe_side] = matches->probing;
    references[!matcher->task->probe_side] = matches->built;
}

static void compare_keys(const join_t *join, const uint64_t *const references[N_SIDES],
                         size_t count, bool *equal)
{
    equal_keys(&join->sides[LEFT], references[LEFT], &join->sides[RIGHT], references[RIGHT], count,
               equal);
}

static void keep_equal(matches_t *matches, const bool *equal)
{
    if (!memchr(equal, false, matches->count))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++) {
        matches->built[kept] = matches->built[i];
        matches->probing[kept] = matches->probing[i];
        kept += equal[i];
    }
    matches->count = kept;
}

static bool log_matches(void *context, matches_t *matches)
{
    matcher_t *matcher = context;
    const join_t *join = matcher->join;
    const uint64_t *references[N_SIDES];
    by_side(matcher, matches, references);
    if (!join->sides[LEFT].words_are_keys) {
        bool equal[SIMD_MAX_LOOKUPS];
        compare_keys(join, references, matches->count, equal);
        keep_equal(matches, equal);
    }
    for (unsigned side = 0; side < N_SIDES; side++) {
        const marks_t marks = join->marks[side];
        for (size_t i = 0; marks.rows && i < matches->count; i++)
            marks_set(marks, &join->sides[side], references[side][i]);
    }
    return match_log_append(&matcher->log, &matcher->matches, references, matches->count);
}

/* A left row needs one match. A right row is done when it meets a left one that is marked, since
 * whichever marked that goes on to the rest with its key. So duplicates never multiply the work. */
static void mark_matches(void *context, const matches_t *matches, bool *settles)
{
    const matcher_t *matcher = context;
    const join_t *join = matcher->join;
    const bool left_probes = matcher->task->probe_side == LEFT;
    const uint64_t *references[N_SIDES];
    by_side(matcher, matches, references);
    compare_keys(join, references, matches->count, settles);
    for (size_t i = 0; i < matches->count; i++)
        if (settles[i])
            settles[i] = marks_set(join->marks[LEFT], &join->sides[LEFT], references[LEFT][i]) ||
                         left_probes;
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
    if (!join->has_pairs)
        hash_table_search(&matcher->table, task->probe, mark_matches, matcher);
    else if (!hash_table_probe(&matcher->table, task->probe, log_matches, matcher))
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

static unsigned larger_side(const row_range_t rows[N_SIDES])
{
    return rows[LEFT].rows > rows[RIGHT].rows ? LEFT : RIGHT;
}

/* More than one table is needed only where both sides have a very frequent key. */
static bool queue_bucket(join_t *join, const row_range_t rows[N_SIDES])
{
    join_task_t task = {.has_side = {true, true}, .probe_side = larger_side(rows)};
    for (row_range_t build = rows[!task.probe_side]; build.rows > 0;) {
        task.build = range_take(&build, MAX_TABLE_ROWS);
        for (row_range_t probe = rows[task.probe_side]; probe.rows > 0;) {
            task.probe = range_take(&probe, JOIN_TASK_ROWS);
            if (!join_queue(join, task))
                return false;
        }
    }
    return true;
}

static bool fits_a_table(const row_range_t rows[N_SIDES])
{
    return min_u64(rows[LEFT].rows, rows[RIGHT].rows) <= MAX_TABLE_ROWS;
}

static bool match_indexes(join_t *join, const index_t indexes[N_SIDES])
{
    for (uint32_t bucket = 0; bucket < 1U << indexes[LEFT].source.bucket_bits; bucket++) {
        row_range_t rows[] = {source_bucket(&indexes[LEFT].source, bucket),
                              source_bucket(&indexes[RIGHT].source, bucket)};
        if (!join->has_pairs && !fits_a_table(rows))
            rows[RIGHT].rows = index_thin_out(&indexes[RIGHT], bucket);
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

bool join_match(join_t *join)
{
    for (uint32_t bucket = 0; bucket < 1U << join->sides[LEFT].bucket_bits; bucket++) {
        const row_range_t rows[] = {source_bucket(&join->sides[LEFT], bucket),
                                    source_bucket(&join->sides[RIGHT], bucket)};
        if (!(fits_a_table(rows) ? queue_bucket(join, rows) : match_large_bucket(join, rows)))
            return false;
    }
    return run_queued_tasks(join);
}
