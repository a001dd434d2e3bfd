/* What the plans of table operations move between workers. */
#include "table_checks.h"

enum { LARGE_ROWS = 40000, SMALL_ROWS = 200, ROW_BYTES = 16 };

static const recipe_t large = {
    .seed = 1, .n_rows = LARGE_ROWS, .n_keys = 150, .prefix = "l", .payloads = {GDRT_INT64}};
static const recipe_t small = {
    .seed = 2, .n_rows = SMALL_ROWS, .prefix = "s", .payloads = {GDRT_INT64}};
static const recipe_t unique = {
    .seed = 3, .n_rows = LARGE_ROWS, .prefix = "u", .payloads = {GDRT_INT64}};

/* Since the last call, once the table is there. */
static uint64_t bytes_moved_for(const gdrt_table_t *table)
{
    assert_ok(gdrt_table_wait(table, PATIENCE_SECONDS));
    const gdrt_stats_t *stats = collect_stats();
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < stats->n_workers; i++)
        for (uint32_t link = 0; link < stats->workers[i]->n_links; link++)
            bytes += stats->workers[i]->links[link]->bytes;
    return bytes;
}

static gdrt_table_t *settled(gdrt_table_t *table)
{
    bytes_moved_for(table);
    return table;
}

static gdrt_table_t *by_key(const recipe_t *recipe)
{
    return settled(keep_table(gdrt_table_repartition(
        table_of(generate(recipe), 0), &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key")))));
}

static gdrt_table_t *join(const gdrt_table_t *left, const gdrt_table_t *right)
{
    return keep_table(gdrt_table_join(left, right, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"))));
}

static gdrt_table_t *count_by(const gdrt_table_t *table, const char *const *keys)
{
    const gdrt_aggregate_t count = {.op = GDRT_COUNT};
    return keep_table(gdrt_table_group_by(
        table, &GDRT_GROUP_BY_DESC(.keys = keys, .aggregates = &count, .n_aggregates = 1)));
}

static void assert_plan(const gdrt_table_t *table, const char *words)
{
    if (!strstr(gdrt_table_plan(table), words))
        fail_msg("the plan is \"%s\", not \"%s\"", gdrt_table_plan(table), words);
}

static void assert_joined(const gdrt_table_t *table, const recipe_t *left, const recipe_t *right)
{
    assert_table_holds(table, keep_memory(rows_join(generate(left), generate(right), "_right")));
}

/* An idle worker may take one task with its input, but a shuffle would move most of the table. */
static void assert_little_moved(const gdrt_table_t *table)
{
    assert_in_range(bytes_moved_for(table), 0, LARGE_ROWS * ROW_BYTES * 11 / 20);
}

TEST(a_small_side_is_broadcast)
{
    const gdrt_table_t *left = settled(table_of(generate(&large), 0));
    const gdrt_table_t *right = settled(table_of(generate(&small), 0));
    const gdrt_table_t *joined = join(left, right);
    assert_plan(joined, "broadcasting the right");
    assert_little_moved(joined);
    assert_joined(joined, &large, &small);
    assert_plan(join(right, left), "broadcasting the left");
    assert_plan(join(left, settled(table_of(generate(&unique), 0))), "shuffling both");
}

/* The small table, which exists only once the flag is raised. */
static gdrt_table_t *small_after(const char *flag)
{
    const gdrt_table_t *table = settled(table_of(generate(&small), 1));
    gdrt_future_t *inputs[] = {keep(gdrt_table_partition(table, 0)),
                               keep(submit_hold(rt, FIRST_WORKER, flag))};
    gdrt_future_t *late =
        submit_kept(GDRT_TASK_DESC(.kind = "pass_first_input", .inputs = inputs, .n_inputs = 2));
    gdrt_batch_t schema = {.struct_size = sizeof schema};
    assert_ok(gdrt_table_describe(table, &schema));
    return keep_table(gdrt_table_from_futures(rt, &schema, &late, 1));
}

TEST(a_side_that_turns_out_small_is_broadcast)
{
    const gdrt_table_t *left = settled(table_of(generate(&large), 0));
    const gdrt_table_t *joined = join(left, small_after("sizes-unknown"));
    flag_raise("sizes-unknown");
    if (gdrt_worker_count(rt) > 1)
        assert_plan(joined, "once the sizes are known");
    assert_little_moved(joined);
    assert_joined(joined, &large, &small);
}

TEST(tables_that_are_partitioned_on_the_key_are_not_shuffled_again)
{
    const gdrt_table_t *left = by_key(&large), *right = by_key(&unique);
    const gdrt_table_t *joined = join(left, right);
    const gdrt_table_t *renamed =
        keep_table(gdrt_table_select(joined, GDRT_NAMES("l0", "key"), GDRT_NAMES("a", "b")));
    const gdrt_table_t *const results[] = {
        joined, count_by(renamed, GDRT_NAMES("a", "b")),
        keep_table(
            gdrt_table_repartition(renamed, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("b"))))};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        assert_plan(results[i], "no shuffle");
    assert_joined(joined, &large, &unique);
    assert_plan(join(left, settled(table_of(generate(&unique), 0))), "only the right");
    if (gdrt_worker_count(rt) > 1)
        assert_plan(count_by(renamed, GDRT_NAMES("a")), "before a hash shuffle");
}

TEST(a_join_that_no_size_could_change_is_planned_at_once)
{
    const gdrt_table_t *left = by_key(&large);
    const gdrt_table_t *joined = keep_table(
        gdrt_table_join(left, small_after("no-choice"),
                        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .type = GDRT_JOIN_SEMI)));
    const gdrt_table_t *counts = count_by(joined, GDRT_NAMES("key"));
    flag_raise("no-choice");
    assert_plan(joined, "only the right");
    assert_plan(counts, "no shuffle");
    const uint64_t n_groups = read_rows(counts)->n_rows;
    assert_true(n_groups > 0);
    assert_int_equal(
        n_groups,
        read_rows(count_by(join(left, table_of(generate(&small), 0)), GDRT_NAMES("key")))->n_rows);
}

TEST(groups_are_aggregated_before_they_move)
{
    const gdrt_table_t *counts =
        count_by(settled(table_of(generate(&large), 0)), GDRT_NAMES("key"));
    assert_little_moved(counts);
    const rows_t *rows = read_rows(counts);
    uint64_t total = 0;
    for (uint64_t row = 0; row < rows->n_rows; row++)
        total += rows->cells[2 * row + 1];
    assert_int_equal(rows->n_rows, large.n_keys);
    assert_int_equal(total, LARGE_ROWS);
}

TEST(a_sort_is_balanced_even_if_most_keys_are_equal)
{
    recipe_t skewed = large;
    skewed.hot_percent = 90;
    const gdrt_table_t *sorted =
        keep_table(gdrt_table_sort(table_of(generate(&skewed), 3),
                                   &GDRT_SORT_DESC(.keys = GDRT_NAMES("key"), .n_partitions = 8)));
    for (uint32_t i = 0; i < 8; i++) {
        gdrt_batch_t batch = {.struct_size = sizeof batch};
        assert_ok(gdrt_table_view(sorted, i, &batch));
        assert_in_range(batch.n_rows, LARGE_ROWS / 10, LARGE_ROWS / 6);
    }
}

static gdrt_status_t pass_first_input(gdrt_task_t *task)
{
    const void *data;
    size_t size;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &data, &size));
    return gdrt_task_forward(task, 0, 0, 0, size);
}

static void register_kinds(void)
{
    gdrt_register("pass_first_input", pass_first_input);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_small_side_is_broadcast),
    ENTRY(a_side_that_turns_out_small_is_broadcast),
    ENTRY(tables_that_are_partitioned_on_the_key_are_not_shuffled_again),
    ENTRY(a_join_that_no_size_could_change_is_planned_at_once),
    ENTRY(groups_are_aggregated_before_they_move),
    ENTRY(a_sort_is_balanced_even_if_most_keys_are_equal),
};

const suite_t table_plan_suite = {"table-plans", tests, COUNT_OF(tests), register_kinds};
