/* Joins, each held against a serial one. */
#include "table_checks.h"

#define EACH_PLAN(plan)                                                                            \
    gdrt_join_plan_t plan = GDRT_PLAN_AUTO;                                                        \
    (plan) <= GDRT_PLAN_BROADCAST_RIGHT;                                                           \
    (plan)++

static recipe_t left_side(uint64_t n_rows, uint64_t n_keys)
{
    return (recipe_t){
        .seed = 1, .n_rows = n_rows, .n_keys = n_keys, .prefix = "l", .payloads = {GDRT_INT64}};
}

static recipe_t right_side(uint64_t n_rows, uint64_t n_keys)
{
    return (recipe_t){.seed = 2,
                      .n_rows = n_rows,
                      .n_keys = n_keys,
                      .prefix = "r",
                      .payloads = {GDRT_FLOAT32, GDRT_UINT8}};
}

static rows_t *serial_join(const rows_t *left, const rows_t *right)
{
    return keep_memory(rows_join(left, right, "_right"));
}

static gdrt_table_t *join_on_key(const gdrt_table_t *left, const gdrt_table_t *right,
                                 gdrt_join_plan_t plan, uint32_t n_partitions)
{
    return keep_table(gdrt_table_join(
        left, right,
        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan, .n_partitions = n_partitions)));
}

/* The left table comes from the driver, and the right one from tasks. Gives the result's rows. */
static uint64_t check_every_plan(recipe_t left, recipe_t right)
{
    const rows_t *left_rows = generate(&left);
    rows_t *expected = serial_join(left_rows, generate(&right));
    const gdrt_table_t *left_table = table_of(left_rows, 0);
    const gdrt_table_t *right_table = keep_table(table_from_tasks(rt, &right, 3));
    for (EACH_PLAN(plan))
        assert_table_holds(join_on_key(left_table, right_table, plan, 0), expected);
    return expected->n_rows;
}

TEST(unique_keys_match_where_the_tables_overlap)
{
    assert_int_equal(check_every_plan(left_side(20000, 0), right_side(7000, 0)), 7000);
}

TEST(duplicate_keys_on_both_sides_give_every_pair)
{
    assert_true(check_every_plan(left_side(2000, 300), right_side(3000, 400)) > 10000);
}

TEST(every_integer_type_can_be_the_key)
{
    recipe_t left = left_side(700, 500), right = right_side(400, 600);
    for (gdrt_type_t type = GDRT_INT8; type <= GDRT_UINT64; type++) {
        left.key_type = right.key_type = type;
        assert_true(check_every_plan(left, right) > 0);
    }
}

TEST(zero_and_the_extreme_values_are_keys_like_any_other)
{
    assert_int_equal(check_every_plan(left_side(4, 0), right_side(4, 0)), 4);
}

TEST(payloads_of_every_type_keep_their_bits)
{
    const recipe_t left = {.seed = 1, .n_rows = 1500, .prefix = "l", .payloads = EVERY_TYPE};
    const recipe_t right = {
        .seed = 2, .n_rows = 1000, .n_keys = 2000, .prefix = "r", .payloads = EVERY_TYPE};
    assert_true(check_every_plan(left, right) > 0);
}

TEST(a_table_may_be_only_its_key)
{
    const recipe_t bare = {.n_rows = 500, .n_keys = 200};
    assert_true(check_every_plan(bare, bare) > 0);
    assert_true(check_every_plan(left_side(300, 0), bare) > 0);
}

TEST(empty_or_disjoint_tables_give_no_rows_but_every_column)
{
    recipe_t beyond = right_side(500, 0);
    beyond.first_row = 1000;
    assert_int_equal(check_every_plan(left_side(0, 0), right_side(100, 0)), 0);
    assert_int_equal(check_every_plan(left_side(100, 0), right_side(0, 0)), 0);
    assert_int_equal(check_every_plan(left_side(0, 0), right_side(0, 0)), 0);
    assert_int_equal(check_every_plan(left_side(500, 0), beyond), 0);
}

TEST(skew_on_either_side_changes_no_result)
{
    recipe_t left = left_side(20000, 0), right = right_side(5000, 0);
    left.hot_percent = 90;
    assert_true(check_every_plan(left, right) > 17000);
    left.hot_percent = 0;
    right.hot_percent = 90;
    assert_true(check_every_plan(left, right) > 4000);
}

TEST(one_key_in_every_row_gives_the_cross_product)
{
    assert_int_equal(check_every_plan(left_side(150, 1), right_side(170, 1)), 150 * 170);
}

TEST(tables_larger_than_a_cache_join)
{
    const recipe_t left = left_side(300000, 0), right = right_side(200000, 2000000);
    assert_table_holds(join_on_key(keep_table(table_from_tasks(rt, &left, 2)),
                                   keep_table(table_from_tasks(rt, &right, 3)), GDRT_PLAN_SHUFFLE,
                                   0),
                       serial_join(generate(&left), generate(&right)));
}

TEST(any_number_of_partitions_gives_the_same_rows_all_at_once)
{
    static const uint32_t counts[] = {1, 63, 129, 257, 4000};
    const recipe_t left = left_side(1000, 300), right = right_side(700, 400);
    const gdrt_table_t *left_table = keep_table(table_from_tasks(rt, &left, 2));
    const gdrt_table_t *right_table = keep_table(table_from_tasks(rt, &right, 3));
    rows_t *expected = serial_join(generate(&left), generate(&right));
    const gdrt_table_t *joined[COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        joined[i] = join_on_key(left_table, right_table, GDRT_PLAN_SHUFFLE, counts[i]);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        assert_int_equal(gdrt_table_partition_count(joined[i]), counts[i]);
        assert_table_holds(joined[i], expected);
    }
}

TEST(joins_chain_though_the_tables_between_them_are_released)
{
    const recipe_t first = left_side(3000, 0), second = right_side(2000, 4000);
    const rows_t *third = generate(&(recipe_t){
        .seed = 3, .n_rows = 900, .n_keys = 800, .prefix = "t", .payloads = {GDRT_INT16}});
    rows_t *expected = serial_join(serial_join(generate(&first), generate(&second)), third);
    assert_true(expected->n_rows > 0);
    for (EACH_PLAN(plan)) {
        gdrt_table_t *left = table_from_tasks(rt, &first, 4);
        gdrt_table_t *right = table_from_tasks(rt, &second, 2);
        gdrt_table_t *between =
            gdrt_table_join(left, right, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan));
        const gdrt_table_t *result = join_on_key(between, table_of(third, 2), (plan + 1) % 4, 0);
        gdrt_table_release(left);
        gdrt_table_release(right);
        gdrt_table_release(between);
        assert_table_holds(result, expected);
    }
}

TEST(repartitioned_tables_join_whatever_their_partition_counts)
{
    const recipe_t left = left_side(3000, 1000), right = right_side(2000, 0);
    const gdrt_table_t *by_four = keep_table(gdrt_table_repartition(
        keep_table(table_from_tasks(rt, &left, 2)),
        &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"), .n_partitions = 4)));
    rows_t *expected = serial_join(generate(&left), generate(&right));
    for (uint32_t count = 3; count <= 4; count++) {
        const gdrt_table_t *other = keep_table(gdrt_table_repartition(
            table_of(generate(&right), 0),
            &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"), .n_partitions = count)));
        assert_table_holds(join_on_key(by_four, other, GDRT_PLAN_SHUFFLE, 4), expected);
    }
}

TEST(a_table_joins_itself_and_taken_names_get_the_suffix)
{
    const recipe_t recipe = right_side(1000, 600);
    const rows_t *rows = generate(&recipe);
    const gdrt_table_t *table = table_of(rows, 3);
    for (EACH_PLAN(plan))
        assert_table_holds(join_on_key(table, table, plan, 0), serial_join(rows, rows));
    assert_table_holds(
        keep_table(gdrt_table_join(table, table,
                                   &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .suffix = ".2"))),
        keep_memory(rows_join(rows, rows, ".2")));
}

/* The same rows, with the first column moved to the end. */
static rows_t *key_last(const rows_t *rows)
{
    rows_t *moved = keep_memory(rows_new(rows->n_rows, rows->n_columns));
    for (uint32_t column = 0; column < rows->n_columns; column++) {
        const uint32_t from = (column + 1) % rows->n_columns;
        memcpy(moved->names[column], rows->names[from], NAME_SIZE);
        moved->types[column] = rows->types[from];
        for (uint64_t row = 0; row < rows->n_rows; row++)
            moved->cells[row * rows->n_columns + column] =
                rows->cells[row * rows->n_columns + from];
    }
    return moved;
}

TEST(keys_may_have_different_names_and_stand_in_any_column)
{
    recipe_t left = left_side(1000, 0), right = right_side(800, 1500);
    strcpy(right.key, "id");
    const rows_t *left_rows = generate(&left), *right_rows = generate(&right);
    const gdrt_table_t *left_table = table_of(left_rows, 0);
    const gdrt_table_t *right_table = table_of(key_last(right_rows), 0);
    for (EACH_PLAN(plan))
        assert_table_holds(keep_table(gdrt_table_join(
                               left_table, right_table,
                               &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"),
                                               .right_keys = GDRT_NAMES("id"), .plan = plan))),
                           serial_join(left_rows, right_rows));
}

static const struct CMUnitTest tests[] = {
    ENTRY(unique_keys_match_where_the_tables_overlap),
    ENTRY(duplicate_keys_on_both_sides_give_every_pair),
    ENTRY(every_integer_type_can_be_the_key),
    ENTRY(zero_and_the_extreme_values_are_keys_like_any_other),
    ENTRY(payloads_of_every_type_keep_their_bits),
    ENTRY(a_table_may_be_only_its_key),
    ENTRY(empty_or_disjoint_tables_give_no_rows_but_every_column),
    ENTRY(skew_on_either_side_changes_no_result),
    ENTRY(one_key_in_every_row_gives_the_cross_product),
    ENTRY(tables_larger_than_a_cache_join),
    ENTRY(any_number_of_partitions_gives_the_same_rows_all_at_once),
    ENTRY(joins_chain_though_the_tables_between_them_are_released),
    ENTRY(repartitioned_tables_join_whatever_their_partition_counts),
    ENTRY(a_table_joins_itself_and_taken_names_get_the_suffix),
    ENTRY(keys_may_have_different_names_and_stand_in_any_column),
};

const suite_t join_suite = {"joins", tests, COUNT_OF(tests), NULL};
