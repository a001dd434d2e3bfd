/* The driver's ways to move data, used from a task. */
#include "suite.h"

#include "common/exchange.h"
#include "common/rows.h"

static bool shows(gdrt_future_t *future, pattern_t pattern)
{
    const void *bytes;
    size_t size;
    return gdrt_view(future, &bytes, &size) == GDRT_OK && size == pattern.size &&
           pattern_match(pattern, bytes) == size;
}

static gdrt_status_t share_data(gdrt_task_t *task)
{
    static const uint64_t sizes[] = {0, 100, 20 * KIB, MIB};
    gdrt_t *own = gdrt_task_runtime(task);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(gdrt_task_index(task), sizes[i / 2]);
        void *bytes;
        TRY(gdrt_task_alloc(task, GDRT_MEMORY_HOST, pattern.size, &bytes));
        pattern_fill(pattern, bytes);
        gdrt_future_t *data = (i % 2 ? gdrt_put : gdrt_broadcast)(own, bytes, pattern.size);
        TRY(gdrt_task_free(task, bytes));
        REQUIRE(task,
                finish(gdrt_run_per_worker(own, &GDRT_TASK_DESC(.kind = "verify", .args = &pattern,
                                                                .args_size = sizeof pattern,
                                                                .inputs = &data, .n_inputs = 1))));
        REQUIRE(task, shows(data, pattern));
        gdrt_release(data);
    }
    return GDRT_OK;
}

static gdrt_status_t scatter_and_copy(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    const gdrt_memory_t memory = GDRT_MEMORY_DEVICE;
    uint8_t bytes[20 * KIB];
    const pattern_t pattern = pattern_of(gdrt_task_index(task), sizeof bytes);
    pattern_fill(pattern, bytes);
    gdrt_future_t *pieces[5], *copies[5];
    TRY(gdrt_scatter(own, bytes, 1, sizeof bytes, 5, pieces));
    memset(bytes, 0, sizeof bytes);
    TRY(gdrt_map_futures(
        own, &GDRT_TASK_DESC(.kind = "copy", .args = &memory, .args_size = sizeof memory), pieces,
        5, copies));
    gdrt_release_all(pieces, 5);
    TRY(gdrt_gather(copies, 5, bytes, sizeof bytes));
    REQUIRE(task, shows(copies[0], pattern_slice(pattern, 0, sizeof bytes / 5)));
    gdrt_release_all(copies, 5);
    REQUIRE(task, pattern_match(pattern, bytes) == sizeof bytes);
    return GDRT_OK;
}

static gdrt_status_t shuffle_bytes(gdrt_task_t *task)
{
    const exchange_t exchange = {.seed = gdrt_task_index(task),
                                 .n_inputs = 4,
                                 .n_partitions = 5,
                                 .largest_piece = 4 * KIB,
                                 .memory = GDRT_MEMORY_DEVICE};
    REQUIRE(task, exchange_run(gdrt_task_runtime(task), &exchange));
    return GDRT_OK;
}

static gdrt_status_t compare_rows(gdrt_task_t *task, const gdrt_table_t *table, rows_t *expected)
{
    rows_t *actual = rows_new(expected->n_rows, expected->n_columns);
    void *values;
    gdrt_status_t status =
        gdrt_task_alloc(task, GDRT_MEMORY_HOST, expected->n_rows * sizeof(uint64_t), &values);
    for (uint32_t i = 0; status == GDRT_OK && i < expected->n_columns; i++) {
        actual->types[i] = expected->types[i];
        status = gdrt_table_read(table, expected->names[i], values,
                                 expected->n_rows * type_width(expected->types[i]));
        rows_set_column(actual, i, values);
    }
    rows_sort(actual);
    rows_sort(expected);
    const bool equal = !memcmp(actual->cells, expected->cells,
                               expected->n_rows * expected->n_columns * sizeof(uint64_t));
    free(actual);
    TRY(status);
    REQUIRE(task, equal && expected->n_rows > 0);
    return GDRT_OK;
}

static gdrt_status_t join_tables(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    const recipe_t left = {.seed = gdrt_task_index(task),
                           .n_rows = 300,
                           .n_keys = 100,
                           .prefix = "l",
                           .payloads = {GDRT_INT32}};
    const recipe_t right = {
        .seed = 99, .n_rows = 200, .n_keys = 100, .prefix = "r", .payloads = {GDRT_INT64}};
    rows_t *left_rows = rows_generate(&left), *right_rows = rows_generate(&right);
    rows_t *expected = rows_join(left_rows, right_rows, "_right");
    columns_t *columns = columns_of(left_rows);
    gdrt_table_t *tables[] = {gdrt_table_from_batch(own, &columns->batch, 2),
                              table_from_tasks(own, &right, 2)};
    gdrt_table_t *joined =
        gdrt_table_join(tables[0], tables[1], &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key")));
    gdrt_table_release(tables[0]);
    gdrt_table_release(tables[1]);
    const gdrt_status_t status = compare_rows(task, joined, expected);
    gdrt_table_release(joined);
    free(columns);
    free(expected);
    free(right_rows);
    free(left_rows);
    return status;
}

/* Its input, output and working memory are in use on its stream while its children run. */
static gdrt_status_t work_around_a_wait(gdrt_task_t *task)
{
    const pattern_t pattern = *(const pattern_t *)gdrt_task_args(task);
    const void *input;
    void *block, *output;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_DEVICE, &input, NULL));
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, pattern.size, &block));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, pattern.size, &output));
    copy_memory(task, block, input, pattern.size, GDRT_MEMORY_DEVICE);
    for (uint64_t i = 0; i < 8; i++)
        REQUIRE(task,
                finish(submit_make(gdrt_task_runtime(task), GDRT_ON_WORKER(gdrt_task_worker(task)),
                                   pattern_of(~i, pattern.size), GDRT_MEMORY_DEVICE)));
    copy_memory(task, output, block, pattern.size, GDRT_MEMORY_DEVICE);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("share_data", share_data);
    gdrt_register("scatter_and_copy", scatter_and_copy);
    gdrt_register("shuffle_bytes", shuffle_bytes);
    gdrt_register("join_tables", join_tables);
    gdrt_register("work_around_a_wait", work_around_a_wait);
}

TEST(a_task_puts_broadcasts_and_runs_on_every_worker)
{
    check_in_tasks("share_data");
}

TEST(a_task_scatters_and_reads_device_results)
{
    check_in_tasks("scatter_and_copy");
}

TEST(a_task_shuffles)
{
    check_in_tasks("shuffle_bytes");
}

TEST(a_task_joins_tables)
{
    check_in_tasks("join_tables");
}

TEST(a_waiting_task_keeps_its_input_output_and_working_memory)
{
    const pattern_t pattern = pattern_of(1, 10 * KIB);
    gdrt_future_t *input = submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_HOST);
    gdrt_future_t *copy =
        keep(submit_one(rt, "work_around_a_wait", ANY_WORKER, input, &pattern, sizeof pattern));
    gdrt_release(input);
    assert_pattern(copy, pattern);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_puts_broadcasts_and_runs_on_every_worker),
    ENTRY(a_task_scatters_and_reads_device_results),
    ENTRY(a_task_shuffles),
    ENTRY(a_task_joins_tables),
    ENTRY(a_waiting_task_keeps_its_input_output_and_working_memory),
};

const suite_t nested_data_suite = {"nested-data", tests, COUNT_OF(tests), register_kinds};
