/* Arrow in and out, beyond the budget. Needs GDRT_HOST_MEMORY and GDRT_DEVICE_MEMORY of 2MiB. */
#include "people.h"

#include <errno.h>

#define BUDGET (2 * MIB)
enum { ROW_SIZE = 64 }; /* a little less than a person takes */
enum { BUDGET_ROWS = BUDGET / ROW_SIZE, MANY_ROWS = 3 * BUDGET_ROWS + 13 };

typedef struct slice {
    uint64_t first, count;
} slice_t;

static const gdrt_batch_t *people_columns(void)
{
    static gdrt_batch_t columns;
    columns = GDRT_BATCH(.arrow = &people_schema);
    return &columns;
}

/* Batches of every size that is treated in its own way. It makes one only once the earlier ones
 * that are left would fit the budget, and fails if that does not come about. */
typedef struct producer {
    uint64_t next, end, n_batches;
    void *stream;
} producer_t;

static const uint64_t batch_rows[] = {5001, 1, 0, 77, 1500, 1503, 4999, 7013, 40001, 5003, 6007};
enum { MOST_ALIVE = 12 };

static int give_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *out)
{
    (void)stream;
    *out = people_schema;
    return 0;
}

static int give_batch(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *out)
{
    producer_t *producer = stream->private_data;
    *out = (struct ArrowDeviceArray){0};
    if (producer->next == producer->end)
        return 0;
    uint64_t rows = batch_rows[producer->n_batches++ % COUNT_OF(batch_rows)];
    rows = rows < producer->end - producer->next ? rows : producer->end - producer->next;
    *out = people_from(producer->next, rows, producer->stream);
    producer->next += rows;
    return 0;
}

static bool few_are_alive(void)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (people_alive > MOST_ALIVE && seconds_now() < deadline)
        sleep_seconds(0.001);
    return people_alive <= MOST_ALIVE;
}

static int give_batch_within_budget(struct ArrowDeviceArrayStream *stream,
                                    struct ArrowDeviceArray *out)
{
    return few_are_alive() ? give_batch(stream, out) : ENOMEM;
}

static void end_stream(struct ArrowDeviceArrayStream *stream)
{
    stream->release = NULL;
}

static struct ArrowDeviceArrayStream stream_of(producer_t *producer, bool has_budget)
{
    return (struct ArrowDeviceArrayStream){
        .device_type = producer->stream ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU,
        .get_schema = give_schema,
        .get_next = has_budget ? give_batch_within_budget : give_batch,
        .release = end_stream,
        .private_data = producer};
}

typedef struct order {
    slice_t slice;
    gdrt_memory_t memory;
} order_t;

static void *stream_for(gdrt_task_t *task, const order_t *order)
{
    return order->memory == GDRT_MEMORY_DEVICE ? gdrt_task_stream(task) : NULL;
}

static gdrt_status_t import_array(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    struct ArrowDeviceArray people =
        people_from(order->slice.first, order->slice.count, stream_for(task, order));
    return gdrt_task_output_arrow_device(task, 0, &people_schema, &people);
}

static gdrt_status_t import_stream(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    producer_t producer = {.end = order->slice.count, .stream = stream_for(task, order)};
    struct ArrowDeviceArrayStream stream = stream_of(&producer, true);
    return gdrt_task_output_arrow_device_stream(task, 0, &stream);
}

static gdrt_status_t require_few_alive(gdrt_task_t *task)
{
    REQUIRE(task, few_are_alive());
    return GDRT_OK;
}

static gdrt_status_t copy_by_batches(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    do {
        TRY(gdrt_task_next_batch(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), &batch));
        REQUIRE(task, batch.n_rows <= BUDGET_ROWS / 4);
        TRY(gdrt_task_append_batch(task, 0, &batch));
    } while (batch.n_rows);
    return GDRT_OK;
}

/* Its table is its own, so the stream is read on a worker, within a budget. */
static gdrt_status_t copy_by_stream(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    struct ArrowDeviceArray people = people_from(0, order->slice.count, NULL);
    gdrt_table_t *table =
        gdrt_table_from_arrow(gdrt_task_runtime(task), &people_schema, &people.array, 2);
    struct ArrowDeviceArrayStream stream;
    const gdrt_status_t status = gdrt_table_to_arrow_device_stream(table, order->memory, &stream);
    gdrt_table_release(table);
    return status == GDRT_OK ? gdrt_task_output_arrow_device_stream(task, 0, &stream) : status;
}

/* It keeps the batches until there is no room for more, and then goes on from there. */
static gdrt_status_t hoard_batches(gdrt_task_t *task)
{
    struct ArrowDeviceArray people = people_from(0, MANY_ROWS, NULL);
    gdrt_table_t *table =
        gdrt_table_from_arrow(gdrt_task_runtime(task), &people_schema, &people.array, 1);
    struct ArrowArrayStream stream;
    TRY(gdrt_table_to_arrow_stream(table, &stream));
    gdrt_table_release(table);
    struct ArrowArray kept[100];
    size_t count = 0;
    while (count < COUNT_OF(kept) && !stream.get_next(&stream, &kept[count]) && kept[count].release)
        count++;
    const char *error = stream.get_last_error(&stream);
    bool ok = error && strstr(error, "release earlier ones");
    uint64_t seen = 0;
    for (size_t i = 0; i < count; kept[i].release(&kept[i]), i++)
        seen += (uint64_t)kept[i].length;
    if ((ok = ok && !stream.get_next(&stream, kept) && kept->release)) {
        ok = people_array_is(kept, seen, (uint64_t)kept->length);
        kept->release(kept);
    }
    stream.release(&stream);
    REQUIRE(task, ok);
    return GDRT_OK;
}

static gdrt_status_t copy_whole(gdrt_task_t *task)
{
    struct ArrowDeviceArray array;
    TRY(gdrt_task_input_arrow_device(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), NULL,
                                     &array));
    struct ArrowSchema schema = people_schema, fields[PERSON_COLUMNS], *children[PERSON_COLUMNS];
    for (size_t i = 0; i < PERSON_COLUMNS; i++) {
        fields[i] = *people_schema.children[i];
        fields[i].format = i < PERSON_NAME ? fields[i].format : "U";
        fields[i].dictionary = NULL;
        children[i] = &fields[i];
    }
    schema.children = children;
    return gdrt_task_output_arrow_device(task, 0, &schema, &array);
}

static gdrt_status_t append_inputs(gdrt_task_t *task)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        TRY(gdrt_task_input_batch(task, i, i % 2 ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE, &batch));
        TRY(gdrt_task_append_batch(task, 0, &batch));
    }
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("import_array", import_array);
    gdrt_register("import_stream", import_stream);
    gdrt_register("require_few_alive", require_few_alive);
    gdrt_register("copy_by_batches", copy_by_batches);
    gdrt_register("copy_by_stream", copy_by_stream);
    gdrt_register("hoard_batches", hoard_batches);
    gdrt_register("copy_whole", copy_whole);
    gdrt_register("append_inputs", append_inputs);
}

static gdrt_future_t *place_order(const char *kind, slice_t slice, gdrt_memory_t memory)
{
    const order_t order = {slice, memory};
    return keep(submit_one(rt, kind, LAST_WORKER, NULL, &order, sizeof order));
}

static gdrt_table_t *table_from(gdrt_future_t *partition)
{
    return keep_table(gdrt_table_from_futures(rt, people_columns(), &partition, 1));
}

static gdrt_table_t *map_in(const gdrt_table_t *table, const char *kind, gdrt_memory_t memory)
{
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = kind, .args = &memory,
                                                 .args_size = sizeof memory, .where = FIRST_WORKER);
    return keep_table(gdrt_table_map(table, &desc, people_columns()));
}

static gdrt_table_t *from_driver(slice_t slice, uint32_t n_partitions)
{
    struct ArrowDeviceArray people = people_from(slice.first, slice.count, NULL);
    return keep_table(gdrt_table_from_arrow(rt, &people_schema, &people.array, n_partitions));
}

static bool driver_has_budget(void)
{
    return identify_worker(FIRST_WORKER).rank == 0;
}

TEST(the_drivers_array_may_be_larger_than_any_budget)
{
    for (uint32_t n_partitions = 1; n_partitions < 30; n_partitions += 28) {
        const gdrt_table_t *table = from_driver((slice_t){5, MANY_ROWS}, n_partitions);
        const uint64_t largest = assert_streamed_people(table, 5, MANY_ROWS);
        assert_in_range(largest, 1, driver_has_budget() ? BUDGET_ROWS / 4 : MANY_ROWS);
        assert_eventually(people_alive == 0 || n_partitions > 1);
        uint64_t *ids = keep_memory(allocate(MANY_ROWS, sizeof *ids));
        assert_ok(gdrt_table_read(table, "id", ids, MANY_ROWS * sizeof *ids));
        for (uint64_t i = 0; i < MANY_ROWS; i++)
            assert_int_equal(ids[i], 5 + i);
    }
}

TEST(the_drivers_stream_is_cut_evenly_however_long_it_is)
{
    const uint64_t rows = 5 * BUDGET_ROWS + 1;
    producer_t producer = {.end = rows};
    struct ArrowDeviceArrayStream stream = stream_of(&producer, driver_has_budget());
    const gdrt_table_t *table = keep_table(gdrt_table_from_arrow_device_stream(rt, &stream, 3));
    assert_null(stream.release);
    for (uint64_t i = 0, first = 0; i < 3; i++) {
        const uint64_t count = rows / 3 + (i < rows % 3);
        assert_streamed_people(table_from(keep(gdrt_table_partition(table, (uint32_t)i))), first,
                               count);
        first += count;
    }
}

TEST(a_task_imports_a_large_array_and_another_copies_it_by_batches)
{
    for (EACH_MEMORY(memory)) {
        const gdrt_table_t *table =
            table_from(place_order("import_array", (slice_t){3, MANY_ROWS}, memory));
        assert_streamed_people(map_in(table, "copy_by_batches", memory), 3, MANY_ROWS);
    }
}

TEST(one_huge_frame_is_read_by_batches)
{
    const gdrt_table_t *table = from_driver((slice_t){0, MANY_ROWS}, 1);
    for (EACH_MEMORY(memory))
        assert_streamed_people(map_in(table, "copy_by_batches", memory), 0, MANY_ROWS);
}

TEST(a_task_imports_a_stream_of_ten_times_its_budget)
{
    const slice_t slice = {0, 10 * BUDGET_ROWS};
    assert_streamed_people(table_from(place_order("import_stream", slice, GDRT_MEMORY_DEVICE)), 0,
                           slice.count);
}

TEST(a_task_streams_a_large_table_out_and_in_again)
{
    for (EACH_MEMORY(memory))
        assert_streamed_people(
            table_from(place_order("copy_by_stream", (slice_t){0, MANY_ROWS}, memory)), 0,
            MANY_ROWS);
}

TEST(a_stream_whose_batches_are_all_kept_fails_and_can_go_on)
{
    assert_ok(outcome(gdrt_call(rt, "hoard_batches", NULL, 0)));
}

TEST(imports_that_are_used_in_place_count_once_and_spill)
{
    enum { COUNT = 40, ROWS = BUDGET_ROWS / 4 };
    gdrt_future_t *partitions[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        partitions[i] = place_order("import_array", (slice_t){i * ROWS, ROWS}, GDRT_MEMORY_DEVICE);
        size_t size;
        assert_ok(gdrt_get_size(partitions[i], &size));
        if (!i)
            assert_in_range(bytes_in_use(), size - size / 50, size + size / 50);
    }
    assert_ok(outcome(submit_one(rt, "require_few_alive", LAST_WORKER, NULL, NULL, 0)));
    assert_streamed_people(
        keep_table(gdrt_table_from_futures(rt, people_columns(), partitions, COUNT)), 0,
        (uint64_t)COUNT * ROWS);
}

/* Of frames whose rows end within a byte, after one that has none. */
static gdrt_table_t *appended(uint64_t rows)
{
    enum { PARTS = 7 };
    const gdrt_table_t *table = from_driver((slice_t){1, rows}, PARTS);
    gdrt_future_t *inputs[PARTS + 1] = {
        keep(gdrt_table_partition(from_driver((slice_t){0}, 1), 0))};
    for (uint32_t i = 0; i < PARTS; i++)
        inputs[i + 1] = keep(gdrt_table_partition(table, i));
    return table_from(submit_kept(GDRT_TASK_DESC(.kind = "append_inputs", .inputs = inputs,
                                                 .n_inputs = PARTS + 1, .where = LAST_WORKER)));
}

TEST(several_frames_are_put_together_where_one_batch_is_promised)
{
    static const uint64_t sizes[] = {0, 1, 5, 3001};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const gdrt_table_t *table = appended(sizes[i]);
        assert_people(table, 1, sizes[i]);
        assert_streamed_people(table, 1, sizes[i]);
        for (EACH_MEMORY(memory)) {
            assert_streamed_people(map_in(table, "copy_whole", memory), 1, sizes[i]);
            struct ArrowSchema schema;
            struct ArrowDeviceArray array;
            assert_ok(gdrt_table_to_arrow_device(table, 0, memory, &schema, &array));
            const gdrt_table_t *back =
                keep_table(gdrt_table_from_arrow_device(rt, &schema, &array, 2));
            schema.release(&schema);
            assert_streamed_people(back, 1, sizes[i]);
        }
    }
}

TEST(what_does_not_fit_as_one_batch_fails_with_the_way_to_read_it)
{
    const gdrt_table_t *table = from_driver((slice_t){0, MANY_ROWS}, 1);
    const gdrt_table_t *tables[] = {table, map_in(table, "copy_by_batches", GDRT_MEMORY_HOST)};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (EACH_MEMORY(memory))
            assert_fails(gdrt_table_wait(map_in(tables[i], "copy_whole", memory), PATIENCE_SECONDS),
                         GDRT_ERR_MEMORY, "input 0", "gdrt_task_next_batch", "limit");
        if (!driver_has_budget()) {
            assert_people(tables[i], 0, MANY_ROWS);
            continue;
        }
        gdrt_batch_t batch = {.struct_size = sizeof batch};
        struct ArrowArray array;
        assert_fails(gdrt_table_view(tables[i], 0, &batch), GDRT_ERR_MEMORY, "partition 0",
                     "gdrt_table_to_arrow_stream");
        assert_fails(gdrt_table_to_arrow(tables[i], 0, NULL, &array), GDRT_ERR_MEMORY,
                     "more partitions");
    }
}

static const struct CMUnitTest tests[] = {
    ENTRY(the_drivers_array_may_be_larger_than_any_budget),
    ENTRY(the_drivers_stream_is_cut_evenly_however_long_it_is),
    ENTRY(a_task_imports_a_large_array_and_another_copies_it_by_batches),
    ENTRY(one_huge_frame_is_read_by_batches),
    ENTRY(a_task_imports_a_stream_of_ten_times_its_budget),
    ENTRY(a_task_streams_a_large_table_out_and_in_again),
    ENTRY(a_stream_whose_batches_are_all_kept_fails_and_can_go_on),
    ENTRY(imports_that_are_used_in_place_count_once_and_spill),
    ENTRY(several_frames_are_put_together_where_one_batch_is_promised),
    ENTRY(what_does_not_fit_as_one_batch_fails_with_the_way_to_read_it),
};

const suite_t large_arrow_suite = {"large-arrow", tests, COUNT_OF(tests), register_kinds};
