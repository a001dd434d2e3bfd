/* Arrow in and out: where the bytes are, how long they live, and what is refused. The oracle tests
 * cover the types and layouts that real producers make on the host. */
#include "people.h"

enum { ROWS = 3000 };

typedef struct slice {
    uint64_t first, count;
} slice_t;

static struct ArrowDeviceArray sliced(slice_t slice, void *stream)
{
    struct ArrowDeviceArray people = people_make(slice.first + slice.count + 3, stream);
    people.array.offset = (int64_t)slice.first;
    people.array.length = (int64_t)slice.count;
    return people;
}

/* On the GPU if there is one. Output 1 is where its ids were. */
static gdrt_status_t make_people(gdrt_task_t *task)
{
    const slice_t *slice = gdrt_task_args(task);
    struct ArrowDeviceArray people = sliced(*slice, gdrt_task_stream(task));
    void *address;
    TRY(gdrt_task_output(task, 1, GDRT_MEMORY_HOST, sizeof(void *), &address));
    *(const void **)address =
        (const int64_t *)people.array.children[PERSON_ID]->buffers[1] + slice->first;
    if (slice->first % 2)
        people.sync_event = NULL; /* the task's own stream needs none */
    TRY(gdrt_task_output_arrow_device(task, 0, &people_schema, &people));
    REQUIRE(task, !people.array.release);
    return GDRT_OK;
}

static gdrt_status_t locate_ids(gdrt_task_t *task)
{
    struct ArrowDeviceArray array;
    TRY(gdrt_task_input_arrow_device(task, 0, GDRT_MEMORY_DEVICE, NULL, &array));
    const void *address = array.array.children[0]->buffers[1];
    array.array.release(&array.array);
    REQUIRE(task,
            array.device_type == (gdrt_task_stream(task) ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU));
    return gdrt_task_return(task, &address, sizeof address);
}

static gdrt_status_t pass_through_arrow(gdrt_task_t *task)
{
    struct ArrowSchema schema;
    struct ArrowDeviceArray array;
    TRY(gdrt_task_input_arrow_device(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), &schema,
                                     &array));
    const gdrt_status_t status = gdrt_task_output_arrow_device(task, 0, &schema, &array);
    schema.release(&schema);
    return status;
}

static gdrt_status_t pass_through_batch(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    TRY(gdrt_task_input_batch(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), &batch));
    return gdrt_task_output_batch(task, 0, &batch);
}

static gdrt_status_t count_alive(gdrt_task_t *task)
{
    const uint64_t alive = (uint64_t)people_alive;
    return gdrt_task_return(task, &alive, sizeof alive);
}

/* The table is this task's own, so its partitions are made while the stream is read. */
static gdrt_status_t stream_people(gdrt_task_t *task)
{
    struct ArrowDeviceArray people = people_make(ROWS, gdrt_task_stream(task));
    gdrt_table_t *table =
        gdrt_table_from_arrow_device(gdrt_task_runtime(task), &people_schema, &people, 3);
    struct ArrowDeviceArrayStream stream;
    TRY(gdrt_table_to_arrow_device_stream(table, GDRT_MEMORY_DEVICE, &stream));
    gdrt_table_release(table);
    REQUIRE(task, stream.device_type == people.device_type);
    TRY(gdrt_task_output_arrow_device_stream(task, 0, &stream));
    REQUIRE(task, !stream.release);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("stream_people", stream_people);
    gdrt_register("make_people", make_people);
    gdrt_register("locate_ids", locate_ids);
    gdrt_register("pass_through_arrow", pass_through_arrow);
    gdrt_register("pass_through_batch", pass_through_batch);
    gdrt_register("count_alive", count_alive);
}

/* Not kept. `address` may be NULL. */
static gdrt_table_t *from_last_worker(slice_t slice, uint64_t *address)
{
    gdrt_future_t *outputs[2];
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "make_people", .args = &slice, .args_size = sizeof slice,
                                .n_outputs = 2, .where = LAST_WORKER),
                outputs);
    gdrt_table_t *table =
        gdrt_table_from_futures(rt, &GDRT_BATCH(.arrow = &people_schema), outputs, 1);
    if (address)
        *address = value_of(outputs[1]);
    gdrt_release_all(outputs, 2);
    return table;
}

static gdrt_table_t *from_driver(slice_t slice, uint32_t n_partitions)
{
    struct ArrowDeviceArray people = sliced(slice, NULL);
    return keep_table(gdrt_table_from_arrow(rt, &people_schema, &people.array, n_partitions));
}

TEST(a_slice_at_any_offset_arrives_whole_from_the_driver_or_a_task)
{
    static const slice_t slices[] = {{0, ROWS}, {8, 1}, {13, ROWS}, {5, 0}, {63, 66}};
    for (size_t i = 0; i < COUNT_OF(slices); i++) {
        assert_people(from_driver(slices[i], 3), slices[i].first, slices[i].count);
        assert_people(keep_table(from_last_worker(slices[i], NULL)), slices[i].first,
                      slices[i].count);
    }
}

TEST(imported_buffers_cross_ranks_in_chunks)
{
    const slice_t slice = {1, 150000};
    const gdrt_table_t *table = keep_table(from_last_worker(slice, NULL));
    const gdrt_memory_t memory = GDRT_MEMORY_DEVICE;
    const gdrt_task_desc_t elsewhere =
        GDRT_TASK_DESC(.kind = "pass_through_batch", .args = &memory, .args_size = sizeof memory,
                       .where = FIRST_WORKER);
    assert_people(keep_table(gdrt_table_map(table, &elsewhere, NULL)), slice.first, slice.count);
    uint64_t *ids = keep_memory(allocate(slice.count, sizeof *ids));
    assert_ok(gdrt_table_read(table, "id", ids, slice.count * sizeof *ids));
    for (uint64_t i = 0; i < slice.count; i++)
        assert_int_equal(ids[i], slice.first + i);
}

static uint64_t where_ids_are(const gdrt_table_t *table)
{
    return value_of(keep(
        submit_one(rt, "locate_ids", LAST_WORKER, keep(gdrt_table_partition(table, 0)), NULL, 0)));
}

TEST(import_selection_and_export_copy_nothing)
{
    uint64_t address;
    const gdrt_table_t *table = keep_table(from_last_worker((slice_t){13, 30000}, &address));
    assert_int_equal(where_ids_are(table), address);
    const gdrt_table_t *selected =
        keep_table(gdrt_table_select(table, GDRT_NAMES("id", "name"), NULL));
    assert_int_equal(where_ids_are(selected), address);
}

static uint64_t alive_on_last_worker(void)
{
    gdrt_future_t *future = submit_one(rt, "count_alive", LAST_WORKER, NULL, NULL, 0);
    const uint64_t alive = value_of(future);
    gdrt_release(future);
    return alive;
}

TEST(a_producers_array_is_released_once_nothing_needs_it)
{
    assert_eventually(alive_on_last_worker() == 0);
    gdrt_table_t *table = from_last_worker((slice_t){0, 30000}, NULL);
    assert_ok(gdrt_table_wait(table, PATIENCE_SECONDS));
    assert_int_equal(alive_on_last_worker(), 1);
    gdrt_table_release(table);
    assert_eventually(alive_on_last_worker() == 0 && people_alive == 0);
}

/* Like a query engine's result, which keeps the stream that it has scanned. */
static struct ArrowArrayStream scanned;
static void (*release_result)(struct ArrowArray *array);

static void release_result_and_stream(struct ArrowArray *array)
{
    scanned.release(&scanned);
    release_result(array);
}

TEST(a_producers_release_may_release_a_stream_of_ours)
{
    struct ArrowDeviceArray source = people_make(9, NULL), result = people_make(30000, NULL);
    gdrt_table_t *table = gdrt_table_from_arrow(rt, &people_schema, &source.array, 1);
    assert_ok(gdrt_table_to_arrow_stream(table, &scanned));
    gdrt_table_release(table);
    release_result = result.array.release;
    result.array.release = release_result_and_stream;
    table = gdrt_table_from_arrow(rt, &people_schema, &result.array, 0);
    assert_ok(gdrt_table_wait(table, PATIENCE_SECONDS));
    gdrt_table_release(table);
    assert_eventually(people_alive == 0);
    assert_null(scanned.release);
}

TEST(a_task_passes_a_partition_on_in_either_memory_and_form)
{
    const gdrt_table_t *table = from_driver((slice_t){2, 5}, 7),
                       *larger = from_driver((slice_t){0, ROWS}, 2);
    for (EACH_MEMORY(memory)) {
        gdrt_task_desc_t desc = GDRT_TASK_DESC(.args = &memory, .args_size = sizeof memory);
        for (int form = 0; form < 2; form++) {
            desc.kind = form ? "pass_through_arrow" : "pass_through_batch";
            assert_people(keep_table(gdrt_table_map(table, &desc, NULL)), 2, 5);
            assert_people(
                keep_table(gdrt_table_map(larger, &desc, &GDRT_BATCH(.arrow = &people_schema))), 0,
                ROWS);
        }
    }
}

TEST(an_export_outlives_its_table_and_a_column_its_batch)
{
    gdrt_table_t *table = from_last_worker((slice_t){9, ROWS}, NULL);
    struct ArrowSchema schema;
    struct ArrowArray array;
    assert_ok(gdrt_table_to_arrow(table, 0, &schema, &array));
    gdrt_table_release(table);
    assert_true(people_array_is(&array, 9, ROWS));
    struct ArrowSchema field = *schema.children[PERSON_CITY];
    struct ArrowArray ids = *array.children[PERSON_ID];
    schema.children[PERSON_CITY]->release = NULL;
    array.children[PERSON_ID]->release = NULL;
    schema.release(&schema);
    array.release(&array);
    assert_string_equal(field.name, "city");
    assert_string_equal(field.format, "U");
    assert_int_equal(((const int64_t *)ids.buffers[1])[ROWS - 1], 9 + ROWS - 1);
    field.release(&field);
    ids.release(&ids);
    assert_true(!schema.release && !array.release && !field.release && !ids.release);
}

TEST(the_driver_takes_back_its_own_exports)
{
    const gdrt_table_t *table = from_driver((slice_t){0, ROWS}, 7);
    struct ArrowArrayStream stream;
    assert_ok(gdrt_table_to_arrow_stream(table, &stream));
    assert_people(keep_table(gdrt_table_from_arrow_stream(rt, &stream, 3)), 0, ROWS);
    assert_null(stream.release);
    for (EACH_MEMORY(memory)) {
        struct ArrowSchema schema;
        struct ArrowDeviceArray array;
        assert_ok(gdrt_table_to_arrow_device(table, 0, memory, &schema, &array));
        const uint64_t rows = (uint64_t)array.array.length;
        assert_people(keep_table(gdrt_table_from_arrow_device(rt, &schema, &array, 2)), 0, rows);
        schema.release(&schema);
    }
}

TEST(a_device_stream_goes_out_and_in_on_the_driver_or_in_a_task)
{
    struct ArrowDeviceArrayStream stream;
    const gdrt_table_t *table = from_driver((slice_t){3, 5}, 7);
    for (EACH_MEMORY(memory)) {
        assert_ok(gdrt_table_to_arrow_device_stream(table, memory, &stream));
        assert_people(keep_table(gdrt_table_from_arrow_device_stream(rt, &stream, 3)), 3, 5);
        assert_null(stream.release);
    }
    assert_ok(gdrt_table_to_arrow_device_stream(table, GDRT_MEMORY_HOST, &stream));
    stream.device_type = ARROW_DEVICE_CUDA;
    assert_fails(
        gdrt_table_wait(keep_table(gdrt_table_from_arrow_device_stream(rt, &stream, 0)), 0),
        GDRT_ERR_INVALID, "device_type");
    gdrt_future_t *made = keep(gdrt_call(rt, "stream_people", NULL, 0));
    assert_people(keep_table(gdrt_table_from_futures(rt, NULL, &made, 1)), 0, ROWS);
}

TEST(a_stream_reports_a_failed_partition)
{
    gdrt_future_t *partitions[] = {keep(gdrt_table_partition(from_driver((slice_t){0, 9}, 1), 0)),
                                   keep(submit_fail(rt, ANY_WORKER, "no rows today"))};
    struct ArrowArrayStream stream;
    assert_ok(gdrt_table_to_arrow_stream(
        keep_table(gdrt_table_from_futures(rt, NULL, partitions, 2)), &stream));
    assert_fails(gdrt_table_wait(keep_table(gdrt_table_from_arrow_stream(rt, &stream, 0)), 0),
                 GDRT_ERR_INVALID, "stream failed", "no rows today");
    assert_null(stream.release);
}

#define assert_refused(people, ...)                                                                \
    assert_fails(gdrt_table_wait(                                                                  \
                     keep_table(gdrt_table_from_arrow_device(rt, &people_schema, people, 2)), 0),  \
                 GDRT_ERR_INVALID, __VA_ARGS__)

static void *buffer_of(struct ArrowDeviceArray *people, size_t column, size_t buffer)
{
    return (void *)people->array.children[column]->buffers[buffer];
}

TEST(a_malformed_array_is_refused_by_column_and_released)
{
    struct ArrowDeviceArray bad[10];
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = people_make(100, NULL);
    ((int32_t *)buffer_of(&bad[0], PERSON_NAME, 1))[70] = 1;
    assert_refused(&bad[0], "'name'", "offsets");
    ((int32_t *)buffer_of(&bad[1], PERSON_VIEW, 1))[19 * 4 + 3] = 1 << 30;
    assert_refused(&bad[1], "'view'", "outside");
    ((int8_t *)buffer_of(&bad[2], PERSON_CITY, 1))[0] = -1;
    assert_refused(&bad[2], "'city'", "index -1");
    bad[3].array.children[PERSON_FLAG]->length = 99;
    assert_refused(&bad[3], "'flag'", "99 rows");
    bad[4].array.children[PERSON_ID]->buffers[1] = NULL;
    assert_refused(&bad[4], "'id'", "NULL");
    bad[5].array.children[PERSON_CITY]->dictionary = NULL;
    assert_refused(&bad[5], "'city'", "no dictionary");
    bad[6].array.n_children--;
    assert_refused(&bad[6], "4 columns");
    bad[7].array.null_count = -1;
    bad[7].array.buffers[0] = buffer_of(&bad[7], PERSON_FLAG, 0);
    assert_refused(&bad[7], "null rows");
    bad[8].device_type = ARROW_DEVICE_ROCM;
    assert_refused(&bad[8], "device_type");
    assert_fails(gdrt_task_output_arrow(NULL, 0, &people_schema, &bad[9].array), GDRT_ERR_INVALID,
                 "NULL");
    assert_refused(&bad[9], "released");
    assert_refused(NULL, "NULL");
    assert_eventually(people_alive == 0);
}

TEST(a_column_that_plain_values_cannot_show_is_not_read_as_such)
{
    const gdrt_table_t *table = from_driver((slice_t){0, 16}, 2);
    char room[256];
    assert_fails(gdrt_table_read(table, "name", room, 16), GDRT_ERR_INVALID, "'name' is string");
    assert_fails(gdrt_table_read(table, "flag", room, 2), GDRT_ERR_INVALID, "'flag' is bool");
    gdrt_batch_t days =
        GDRT_BATCH(.n_rows = 3, .n_columns = 1, .names = GDRT_NAMES("day"),
                   .formats = GDRT_NAMES("tdD"), .data = (const void *[]){(int32_t[]){1, 2, 3}},
                   .validity = (const uint8_t *[]){(uint8_t[]){5}});
    assert_fails(gdrt_table_read(keep_table(gdrt_table_from_batch(rt, &days, 1)), "day", room, 12),
                 GDRT_ERR_INVALID, "'day' holds nulls");
    days.n_rows = 1;
    const gdrt_table_t *first = keep_table(gdrt_table_from_batch(rt, &days, 1));
    assert_ok(gdrt_table_read(first, "day", room, 4));
    assert_ok(gdrt_table_describe(first, &days));
    assert_int_equal(days.types[0], GDRT_INT32);
    assert_string_equal(days.formats[0], "tdD");
}

/* These are released as the process ends. Only the first can be read then. */
static struct ArrowArray survivor;
static struct ArrowDeviceArray device_survivor;

static void check_survivor(void)
{
    if (!people_array_is(&survivor, 0, ROWS))
        abort();
    survivor.release(&survivor);
    device_survivor.array.release(&device_survivor.array);
    if (people_alive)
        abort();
}

TEST(an_export_outlives_the_runtime)
{
    gdrt_table_t *table = from_last_worker((slice_t){0, ROWS}, NULL);
    assert_ok(gdrt_table_to_arrow(table, 0, NULL, &survivor));
    assert_ok(gdrt_table_to_arrow_device(table, 0, GDRT_MEMORY_DEVICE, NULL, &device_survivor));
    gdrt_table_release(table);
    atexit(check_survivor);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_slice_at_any_offset_arrives_whole_from_the_driver_or_a_task),
    ENTRY(imported_buffers_cross_ranks_in_chunks),
    ENTRY(import_selection_and_export_copy_nothing),
    ENTRY(a_producers_array_is_released_once_nothing_needs_it),
    ENTRY(a_producers_release_may_release_a_stream_of_ours),
    ENTRY(a_task_passes_a_partition_on_in_either_memory_and_form),
    ENTRY(an_export_outlives_its_table_and_a_column_its_batch),
    ENTRY(the_driver_takes_back_its_own_exports),
    ENTRY(a_device_stream_goes_out_and_in_on_the_driver_or_in_a_task),
    ENTRY(a_stream_reports_a_failed_partition),
    ENTRY(a_malformed_array_is_refused_by_column_and_released),
    ENTRY(a_column_that_plain_values_cannot_show_is_not_read_as_such),
};

const suite_t arrow_suite = {"arrow", tests, COUNT_OF(tests), register_kinds};

/* The memory stays in use, so nothing can follow it in its job. */
static const struct CMUnitTest last_tests[] = {cmocka_unit_test(an_export_outlives_the_runtime)};

const suite_t arrow_survivor_suite = {"arrow-survivor", last_tests, COUNT_OF(last_tests), NULL};
