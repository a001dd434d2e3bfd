/* Table operations that cannot be made give a failed table, whose error names the column. */
#include "table_checks.h"

static const recipe_t prices = {
    .seed = 1, .n_rows = 1000, .prefix = "price", .payloads = {GDRT_FLOAT64}};

static gdrt_status_t return_twin_columns(gdrt_task_t *task)
{
    return gdrt_task_output_batch(task, 0,
                                  &GDRT_BATCH(.n_rows = 1, .n_columns = 2,
                                              .names = (const char *[]){"twin", "twin"},
                                              .types = (gdrt_type_t[]){GDRT_INT8, GDRT_INT8},
                                              .data = (const void *[]){"a", "b"}));
}

static gdrt_status_t borrow_batch(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    return gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &batch);
}

static void register_kinds(void)
{
    gdrt_register("return_twin_columns", return_twin_columns);
    gdrt_register("borrow_batch", borrow_batch);
}

static gdrt_status_t table_outcome(gdrt_table_t *table)
{
    return gdrt_table_wait(keep_table(table), PATIENCE_SECONDS);
}

static gdrt_table_t *table_from(recipe_t recipe)
{
    return table_of(generate(&recipe), 0);
}

static columns_t *good_columns(void)
{
    return keep_memory(columns_of(generate(&prices)));
}

static void assert_batch_refused(const columns_t *columns, const char *subject)
{
    assert_fails(table_outcome(gdrt_table_from_batch(rt, &columns->batch, 3)), GDRT_ERR_INVALID,
                 subject);
}

TEST(a_bad_column_is_named)
{
    columns_t *columns = good_columns();
    columns->names[0] = "price0";
    assert_batch_refused(columns, "price0");

    columns = good_columns();
    columns->data[1] = NULL;
    assert_batch_refused(columns, "price0");

    for (int type = 0; type <= GDRT_FIXED + 1; type += GDRT_FIXED + 1) {
        columns = good_columns();
        columns->batch.types = (gdrt_type_t[]){GDRT_INT64, (gdrt_type_t)type};
        assert_batch_refused(columns, "price0");
    }
    assert_fails(outcome(gdrt_call(rt, "return_twin_columns", NULL, 0)), GDRT_ERR_INVALID,
                 "return_twin_columns", "'twin'");
}

TEST(a_column_without_a_usable_name_is_numbered)
{
    char too_long[257] = "";
    const char *const names[] = {NULL, "", memset(too_long, 'n', sizeof too_long - 1)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        columns_t *columns = good_columns();
        columns->names[1] = names[i];
        assert_batch_refused(columns, "column 1");
    }
}

TEST(a_malformed_batch_is_refused)
{
    columns_t *bad[7];
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = good_columns();
    bad[0]->batch.struct_size = 0;
    assert_batch_refused(bad[0], "struct_size");
    bad[1]->batch.n_columns = 0;
    assert_batch_refused(bad[1], "1024");
    bad[2]->batch.n_columns = 1025;
    assert_batch_refused(bad[2], "1024");
    bad[3]->batch.names = NULL;
    assert_batch_refused(bad[3], "NULL");
    bad[4]->batch.data = NULL;
    assert_batch_refused(bad[4], "NULL");
    bad[5]->batch.memory = GDRT_MEMORY_DEVICE;
    assert_batch_refused(bad[5], "host");
    bad[6]->batch.n_rows = UINT64_MAX;
    assert_batch_refused(bad[6], "rows");
}

TEST(a_missing_or_unsuitable_key_is_named)
{
    const gdrt_table_t *table = table_from(prices);
    const gdrt_table_t *narrow = table_from((recipe_t){.key = "id", .key_type = GDRT_INT32});
    const struct {
        gdrt_join_desc_t desc;
        const char *culprit;
    } joins[] = {
        {GDRT_JOIN_DESC(.keys = GDRT_NAMES("absent"), .right_keys = GDRT_NAMES("id")), "absent"},
        {GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .right_keys = GDRT_NAMES("absent")), "absent"},
        {GDRT_JOIN_DESC(.keys = GDRT_NAMES("price0"), .right_keys = GDRT_NAMES("id")), "price0"},
        {GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .right_keys = GDRT_NAMES("id")), "'id'"},
        {GDRT_JOIN_DESC(.right_keys = GDRT_NAMES("id")), "key"}};
    for (size_t i = 0; i < COUNT_OF(joins); i++)
        assert_fails(table_outcome(gdrt_table_join(table, narrow, &joins[i].desc)),
                     GDRT_ERR_INVALID, joins[i].culprit);
    assert_fails(table_outcome(gdrt_table_repartition(
                     table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("absent")))),
                 GDRT_ERR_INVALID, "absent");
    assert_fails(table_outcome(gdrt_table_repartition(
                     table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("price0", "price0")))),
                 GDRT_ERR_INVALID, "price0", "twice");
    assert_fails(table_outcome(gdrt_table_repartition(table, &GDRT_REPARTITION_DESC(.keys = NULL))),
                 GDRT_ERR_INVALID, "no key");
}

TEST(a_name_that_is_taken_even_with_its_suffix_is_named)
{
    const gdrt_table_t *table = table_from(prices);
    const gdrt_join_desc_t on_key = GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"));
    const gdrt_table_t *once = keep_table(gdrt_table_join(table, table, &on_key));
    assert_fails(table_outcome(gdrt_table_join(once, table, &on_key)), GDRT_ERR_INVALID,
                 "price0_right");
}

TEST(a_read_of_a_missing_column_or_of_the_wrong_size_is_refused)
{
    const gdrt_table_t *table = table_from(prices);
    static double values[1001];
    assert_fails(gdrt_table_read(table, "absent", values, 8000), GDRT_ERR_INVALID, "absent");
    assert_fails(gdrt_table_read(table, "price0", values, 8008), GDRT_ERR_INVALID, "price0", "8000",
                 "8008");
    assert_fails(gdrt_table_read(table, "price0", NULL, 8000), GDRT_ERR_INVALID, "NULL");
    assert_ok(gdrt_table_read(table, "price0", values, 8000));
}

static gdrt_table_t *prices_ending_with(gdrt_future_t *last)
{
    gdrt_future_t *partitions[] = {keep(gdrt_table_partition(table_from(prices), 0)), last};
    return keep_table(gdrt_table_from_futures(rt, &good_columns()->batch, partitions, 2));
}

/* Whatever is asked of the table, or of one that is made from it, gives the same error. */
static void assert_broken(const gdrt_table_t *table, gdrt_status_t status, const char *cause)
{
    const gdrt_table_t *good = table_from(prices);
    gdrt_batch_t shape = {.struct_size = sizeof shape};
    assert_fails(gdrt_table_wait(table, GDRT_FOREVER), status, cause);
    assert_fails(gdrt_table_describe(table, &shape), status, cause);
    assert_fails(gdrt_table_read(table, "key", &shape, 0), status, cause);
    assert_fails(table_outcome(gdrt_table_repartition(
                     table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key")))),
                 status, cause);
    assert_fails(table_outcome(gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = GDRT_NAMES("key")))),
                 status, cause);
    assert_fails(
        table_outcome(gdrt_table_group_by(table, &GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES("key")))),
        status, cause);
    assert_fails(table_outcome(gdrt_table_select(table, GDRT_NAMES("key"), NULL)), status, cause);
    for (gdrt_join_plan_t plan = GDRT_PLAN_AUTO; plan <= GDRT_PLAN_BROADCAST_RIGHT; plan++) {
        const gdrt_join_desc_t desc = GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = plan);
        assert_fails(table_outcome(gdrt_table_join(table, good, &desc)), status, cause);
        assert_fails(table_outcome(gdrt_table_join(good, table, &desc)), status, cause);
    }
}

TEST(a_failed_table_has_one_partition_and_passes_its_error_on)
{
    const gdrt_table_t *failed = keep_table(gdrt_table_repartition(
        table_from(prices),
        &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("absent"), .n_partitions = 9)));
    assert_int_equal(gdrt_table_partition_count(failed), 1);
    assert_fails(outcome(gdrt_table_partition(failed, 0)), GDRT_ERR_INVALID, "absent");
    assert_broken(failed, GDRT_ERR_INVALID, "absent");
}

TEST(a_failed_partition_passes_its_error_on)
{
    assert_broken(prices_ending_with(keep(submit_fail(rt, ANY_WORKER, "no rows today"))),
                  GDRT_ERR_TASK, "no rows today");
}

TEST(a_partition_that_differs_from_the_schema_is_refused)
{
    recipe_t narrower = prices, renamed = prices;
    narrower.payloads[0] = GDRT_FLOAT32;
    strcpy(renamed.prefix, "cost");
    assert_broken(prices_ending_with(keep(gdrt_table_partition(table_from(narrower), 0))),
                  GDRT_ERR_INVALID, "price0");
    assert_broken(prices_ending_with(keep(gdrt_table_partition(table_from(renamed), 0))),
                  GDRT_ERR_INVALID, "price0");
}

TEST(plain_bytes_are_not_a_partition)
{
    gdrt_future_t *bytes = keep(submit_make(rt, ANY_WORKER, pattern_of(1, MIB), GDRT_MEMORY_HOST));
    assert_broken(prices_ending_with(bytes), GDRT_ERR_INVALID, "partition");
    assert_fails(outcome(submit_one(rt, "borrow_batch", ANY_WORKER, bytes, NULL, 0)),
                 GDRT_ERR_INVALID, "partition");
    assert_fails(outcome(gdrt_call(rt, "borrow_batch", NULL, 0)), GDRT_ERR_INVALID, "input 0");
}

TEST(null_handles_and_values_out_of_range_are_refused)
{
    const gdrt_table_t *table = table_from(prices);
    const gdrt_batch_t *batch = &good_columns()->batch;
    const gdrt_join_desc_t on_key = GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"));
    gdrt_table_t *const failed[] = {
        gdrt_table_from_batch(NULL, batch, 0),
        gdrt_table_from_batch(rt, NULL, 0),
        gdrt_table_from_futures(rt, batch, NULL, 1),
        gdrt_table_from_futures(rt, batch, &(gdrt_future_t *){NULL}, 1),
        gdrt_table_repartition(NULL, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"))),
        gdrt_table_join(NULL, table, &on_key),
        gdrt_table_join(table, NULL, &on_key),
        gdrt_table_join(table, table, NULL)};
    for (size_t i = 0; i < COUNT_OF(failed); i++)
        assert_fails(table_outcome(failed[i]), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_table_wait(NULL, 0), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_table_describe(table, NULL), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_table_describe(table, &(gdrt_batch_t){0}), GDRT_ERR_INVALID, "struct_size");
    assert_fails(outcome(gdrt_table_partition(table, gdrt_table_partition_count(table))),
                 GDRT_ERR_INVALID, "partition");
    assert_fails(
        table_outcome(gdrt_table_repartition(
            table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"), .n_partitions = UINT32_MAX))),
        GDRT_ERR_INVALID, "partitions");
    assert_fails(table_outcome(gdrt_table_join(
                     table, table, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .plan = 4))),
                 GDRT_ERR_INVALID, "plan");
}

TEST(a_join_that_cannot_be_made_as_asked_says_why)
{
    const gdrt_table_t *table = table_from(prices);
    const char *const *key = GDRT_NAMES("key");
    const struct {
        gdrt_join_desc_t desc;
        const char *reason;
    } joins[] = {
        {GDRT_JOIN_DESC(.keys = key, .type = 6), "gdrt_join_type_t"},
        {GDRT_JOIN_DESC(.keys = key, .right_keys = GDRT_NAMES("key", "price0")), "right one 2"},
        {GDRT_JOIN_DESC(.keys = key, .type = GDRT_JOIN_LEFT, .plan = GDRT_PLAN_BROADCAST_LEFT),
         "cannot broadcast its left"},
        {GDRT_JOIN_DESC(.keys = key, .type = GDRT_JOIN_ANTI, .plan = GDRT_PLAN_BROADCAST_LEFT),
         "cannot broadcast its left"},
        {GDRT_JOIN_DESC(.keys = key, .type = GDRT_JOIN_FULL, .plan = GDRT_PLAN_BROADCAST_RIGHT),
         "cannot broadcast its right"}};
    for (size_t i = 0; i < COUNT_OF(joins); i++)
        assert_fails(table_outcome(gdrt_table_join(table, table, &joins[i].desc)), GDRT_ERR_INVALID,
                     joins[i].reason);
}

TEST(a_bad_aggregate_is_named)
{
    const gdrt_table_t *table = table_from(prices);
    const struct {
        gdrt_aggregate_t aggregate;
        const char *reason;
    } cases[] = {{{GDRT_SUM, "absent", NULL}, "'absent'"},
                 {{GDRT_MEAN, NULL, NULL}, "a mean needs a column"},
                 {{0, "price0", NULL}, "gdrt_aggregate_op_t"},
                 {{GDRT_MIN, "price0", "key"}, "two columns are named 'key'"}};
    gdrt_group_by_desc_t desc = GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES("key"), .n_aggregates = 1);
    assert_fails(table_outcome(gdrt_table_group_by(table, &desc)), GDRT_ERR_INVALID, "NULL");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        desc.aggregates = &cases[i].aggregate;
        assert_fails(table_outcome(gdrt_table_group_by(table, &desc)), GDRT_ERR_INVALID,
                     cases[i].reason);
    }
    desc.n_aggregates = 0;
    assert_fails(table_outcome(gdrt_table_group_by(table, &desc)), GDRT_ERR_INVALID,
                 "n_aggregates");
    assert_fails(table_outcome(gdrt_table_group_by(table, &GDRT_GROUP_BY_DESC(.keys = NULL))),
                 GDRT_ERR_INVALID, "neither");
}

TEST(a_bad_sort_selection_or_map_says_why)
{
    const gdrt_table_t *table = table_from(prices);
    const char *const *key = GDRT_NAMES("key");
    const struct {
        gdrt_table_t *table;
        const char *reason;
    } cases[] = {
        {gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = GDRT_NAMES("absent"))), "'absent'"},
        {gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = key, .orders = (uint32_t[]){4})),
         "GDRT_DESCENDING"},
        {gdrt_table_sort(table, NULL), "NULL"},
        {gdrt_table_repartition(
             table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("absent"), .by_range = true)),
         "'absent'"},
        {gdrt_table_select(table, NULL, NULL), "no column"},
        {gdrt_table_select(table, GDRT_NAMES("key", "key"), NULL), "two columns"},
        {gdrt_table_select(table, key, GDRT_NAMES("a", "b")), "more new names"},
        {gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "absent"), NULL), "absent"},
        {gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "borrow_batch", .n_outputs = 2), NULL),
         "2 outputs"},
        {gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "borrow_batch"), NULL),
         "not a table partition"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(table_outcome(cases[i].table), GDRT_ERR_INVALID, cases[i].reason);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_join_that_cannot_be_made_as_asked_says_why),
    ENTRY(a_bad_aggregate_is_named),
    ENTRY(a_bad_sort_selection_or_map_says_why),
    ENTRY(a_bad_column_is_named),
    ENTRY(a_column_without_a_usable_name_is_numbered),
    ENTRY(a_malformed_batch_is_refused),
    ENTRY(a_missing_or_unsuitable_key_is_named),
    ENTRY(a_name_that_is_taken_even_with_its_suffix_is_named),
    ENTRY(a_read_of_a_missing_column_or_of_the_wrong_size_is_refused),
    ENTRY(a_failed_table_has_one_partition_and_passes_its_error_on),
    ENTRY(a_failed_partition_passes_its_error_on),
    ENTRY(a_partition_that_differs_from_the_schema_is_refused),
    ENTRY(plain_bytes_are_not_a_partition),
    ENTRY(null_handles_and_values_out_of_range_are_refused),
};

const suite_t table_misuse_suite = {"table-misuse", tests, COUNT_OF(tests), register_kinds};
