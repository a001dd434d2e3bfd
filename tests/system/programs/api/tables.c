/* Making tables, reading them back, giving them to tasks, and repartitioning them. */
#include "table_checks.h"

#include <stdio.h>

static const recipe_t wide = {.seed = 1, .n_rows = 5003, .prefix = "v", .payloads = EVERY_TYPE};

static gdrt_status_t copy_batch(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    TRY(gdrt_task_input_batch(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), &batch));
    return gdrt_task_output_batch(task, 0, &batch);
}

static gdrt_status_t return_keys(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    TRY(gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &batch));
    return gdrt_task_return(task, batch.data[0], batch.n_rows * type_width(batch.types[0]));
}

/* A kernel is still to write the column when the batch is returned. */
static gdrt_status_t return_device_column(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    void *column;
    TRY(gdrt_task_output(task, 1, GDRT_MEMORY_DEVICE, pattern->size, &column));
    fill_memory(task, column, *pattern, GDRT_MEMORY_DEVICE);
    return gdrt_task_output_batch(
        task, 0,
        &GDRT_BATCH(.n_rows = pattern->size, .n_columns = 1, .memory = GDRT_MEMORY_DEVICE,
                    .names = (const char *[]){"bytes"}, .types = (gdrt_type_t[]){GDRT_UINT8},
                    .data = (const void *[]){column}));
}

static void register_kinds(void)
{
    gdrt_register("copy_batch", copy_batch);
    gdrt_register("return_keys", return_keys);
    gdrt_register("return_device_column", return_device_column);
}

TEST(the_drivers_columns_of_every_type_come_back_in_order)
{
    static const uint32_t counts[] = {0, 1, 7};
    const rows_t *rows = generate(&wide);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const gdrt_table_t *table = table_of(rows, counts[i]);
        assert_int_equal(gdrt_table_partition_count(table),
                         counts[i] ? counts[i] : gdrt_worker_count(rt));
        assert_rows_equal(read_rows(table), rows);
    }
}

TEST(the_drivers_columns_are_spread_over_the_workers)
{
    const rows_t *rows = generate(&(recipe_t){.n_rows = 10000});
    assert_ok(gdrt_table_wait(table_of(rows, 0), PATIENCE_SECONDS));
    const gdrt_stats_t *stats = collect_stats();
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        const bool has_gpu = strcmp(worker->device, "cuda") == 0;
        assert_true((has_gpu ? worker->device_used_bytes : worker->host_used_bytes) >=
                    rows->n_rows / stats->n_workers * sizeof(int64_t));
    }
}

TEST(tasks_columns_of_every_type_come_back_in_order)
{
    assert_rows_equal(read_rows(keep_table(table_from_tasks(rt, &wide, 6))), generate(&wide));
}

TEST(a_table_may_have_fewer_rows_than_partitions_or_none)
{
    recipe_t few = wide;
    for (few.n_rows = 0; few.n_rows < 4; few.n_rows++) {
        const rows_t *rows = generate(&few);
        assert_rows_equal(read_rows(table_of(rows, 7)), rows);
        assert_rows_equal(read_rows(keep_table(table_from_tasks(rt, &few, 7))), rows);
    }
}

TEST(a_column_may_be_larger_than_a_staging_chunk)
{
    const rows_t *rows =
        generate(&(recipe_t){.n_rows = 600011, .prefix = "v", .payloads = {GDRT_INT16}});
    assert_rows_equal(read_rows(table_of(rows, 1)), rows);
}

TEST(a_table_may_have_1024_columns_with_the_longest_names)
{
    enum { N_COLUMNS = 1024, LONGEST_NAME = 255 };
    static char texts[N_COLUMNS][LONGEST_NAME + 1];
    static int32_t values[N_COLUMNS + 2];
    const char *names[N_COLUMNS];
    const void *data[N_COLUMNS];
    gdrt_type_t types[N_COLUMNS];
    for (int i = 0; i < N_COLUMNS; i++) {
        snprintf(texts[i], sizeof *texts, "%0*d", LONGEST_NAME, i);
        names[i] = texts[i];
        types[i] = GDRT_INT32;
        data[i] = values + i;
        values[i + 2] = i + 1;
    }
    gdrt_table_t *table =
        keep_table(gdrt_table_from_batch(rt,
                                         &GDRT_BATCH(.n_rows = 3, .n_columns = N_COLUMNS,
                                                     .names = names, .types = types, .data = data),
                                         2));
    int32_t last[3];
    assert_ok(gdrt_table_read(
        keep_table(gdrt_table_repartition(
            table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES(names[0]), .n_partitions = 3))),
        names[N_COLUMNS - 1], last, sizeof last));
    assert_int_equal(last[0] + last[1] + last[2], 3 * (N_COLUMNS - 1));
}

TEST(tasks_read_partitions_in_either_memory_and_make_new_ones)
{
    const rows_t *rows = generate(&wide);
    const gdrt_table_t *table = table_of(rows, 3);
    gdrt_batch_t schema = {.struct_size = sizeof schema};
    assert_ok(gdrt_table_describe(table, &schema));
    for (EACH_MEMORY(memory)) {
        gdrt_future_t *copies[3];
        for (uint32_t i = 0; i < COUNT_OF(copies); i++)
            copies[i] =
                keep(submit_one(rt, "copy_batch", LAST_WORKER, keep(gdrt_table_partition(table, i)),
                                &memory, sizeof memory));
        assert_rows_equal(
            read_rows(keep_table(gdrt_table_from_futures(rt, &schema, copies, COUNT_OF(copies)))),
            rows);
    }
}

TEST(device_columns_are_read_in_stream_order)
{
    const pattern_t pattern = pattern_of(1, 300 * KIB + 1);
    gdrt_future_t *outputs[2];
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "return_device_column", .args = &pattern,
                                .args_size = sizeof pattern, .n_outputs = 2),
                outputs);
    keep_all(outputs, 2);
    const gdrt_batch_t schema = GDRT_BATCH(.n_columns = 1, .names = (const char *[]){"bytes"},
                                           .types = (gdrt_type_t[]){GDRT_UINT8});
    uint8_t *bytes = keep_memory(allocate(pattern.size, 1));
    assert_ok(gdrt_table_read(keep_table(gdrt_table_from_futures(rt, &schema, outputs, 1)), "bytes",
                              bytes, pattern.size));
    assert_int_equal(pattern_match(pattern, bytes), pattern.size);
}

TEST(a_wait_for_a_table_runs_out_while_the_work_goes_on)
{
    keep(submit_hold(rt, FIRST_WORKER, "table-timed-out"));
    assert_true(await_holding("table-timed-out"));
    const gdrt_table_t *table = keep_table(table_from_tasks(rt, &wide, 2));
    const gdrt_status_t polled = gdrt_table_wait(table, 0), waited = gdrt_table_wait(table, 0.02);
    flag_raise("table-timed-out");
    assert_int_equal(polled, GDRT_ERR_TIMEOUT);
    assert_int_equal(waited, GDRT_ERR_TIMEOUT);
    assert_ok(gdrt_table_wait(table, GDRT_FOREVER));
}

/* Rows of a key and the number of its partition, as tasks see them. */
static rows_t *homes_of_keys(const gdrt_table_t *table, const recipe_t *recipe)
{
    const size_t width = type_width(recipe->key_type);
    rows_t *homes = keep_memory(rows_new(recipe->n_rows, 2));
    uint64_t *cell = homes->cells;
    for (uint32_t partition = 0; partition < gdrt_table_partition_count(table); partition++) {
        gdrt_future_t *input = keep(gdrt_table_partition(table, partition));
        const void *keys;
        size_t size;
        assert_ok(gdrt_view(keep(submit_one(rt, "return_keys", ANY_WORKER, input, NULL, 0)), &keys,
                            &size));
        for (size_t offset = 0; offset < size; offset += width, cell += 2) {
            assert_true(cell < homes->cells + 2 * homes->n_rows);
            memcpy(cell, (const char *)keys + offset, width);
            cell[1] = partition;
        }
    }
    rows_sort(homes);
    return homes;
}

static void check_repartition(gdrt_type_t key_type, uint32_t n_partitions)
{
    const recipe_t recipe = {.seed = n_partitions,
                             .n_rows = 4000,
                             .n_keys = 700,
                             .key_type = key_type,
                             .prefix = "v",
                             .payloads = {GDRT_UINT8, GDRT_FLOAT64}};
    gdrt_table_t *source = table_from_tasks(rt, &recipe, 3);
    const gdrt_table_t *table = keep_table(gdrt_table_repartition(
        source, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"), .n_partitions = n_partitions)));
    gdrt_table_release(source);
    const uint32_t count = gdrt_table_partition_count(table);
    assert_int_equal(count, n_partitions ? n_partitions : gdrt_worker_count(rt));
    assert_table_holds(table, generate(&recipe));

    const rows_t *homes = homes_of_keys(table, &recipe);
    bool is_spread = false;
    for (const uint64_t *row = homes->cells + 2; row < homes->cells + 2 * homes->n_rows; row += 2) {
        assert_true(row[0] != row[-2] || row[1] == row[-1]);
        is_spread |= row[1] != row[-1];
    }
    assert_true(is_spread || count == 1);
}

TEST(repartitioning_keeps_every_row_and_brings_equal_keys_together)
{
    check_repartition(GDRT_INT64, 0);
    check_repartition(GDRT_UINT8, 1);
    check_repartition(GDRT_INT16, 63);
    check_repartition(GDRT_UINT32, 257);
}

static const struct CMUnitTest tests[] = {
    ENTRY(the_drivers_columns_of_every_type_come_back_in_order),
    ENTRY(the_drivers_columns_are_spread_over_the_workers),
    ENTRY(tasks_columns_of_every_type_come_back_in_order),
    ENTRY(a_table_may_have_fewer_rows_than_partitions_or_none),
    ENTRY(a_column_may_be_larger_than_a_staging_chunk),
    ENTRY(a_table_may_have_1024_columns_with_the_longest_names),
    ENTRY(tasks_read_partitions_in_either_memory_and_make_new_ones),
    ENTRY(device_columns_are_read_in_stream_order),
    ENTRY(a_wait_for_a_table_runs_out_while_the_work_goes_on),
    ENTRY(repartitioning_keeps_every_row_and_brings_equal_keys_together),
};

const suite_t table_suite = {"tables", tests, COUNT_OF(tests), register_kinds};
