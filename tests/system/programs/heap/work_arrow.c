/* Arrow, in and out. What is exported is imported again, so the leak check covers both. */
#include "sample.h"

#include <gdrt/arrow.h>
#include <gdrt/arrow_abi.h>
#include <stdatomic.h>

static gdrt_status_t pass_on(gdrt_task_t *task)
{
    struct ArrowSchema schema;
    struct ArrowDeviceArray array;
    TRY(gdrt_task_input_arrow_device(task, 0, GDRT_MEMORY_DEVICE, &schema, &array));
    const gdrt_status_t status = gdrt_task_output_arrow_device(task, 0, &schema, &array);
    schema.release(&schema);
    return status;
}

/* One partition, from a stream of two batches. */
static gdrt_status_t merge(gdrt_task_t *task)
{
    gdrt_t *rt = gdrt_task_runtime(task);
    gdrt_table_t *table = sample_table(rt, FEW, 2);
    struct ArrowArrayStream stream;
    gdrt_status_t status = gdrt_table_to_arrow_stream(table, &stream);
    gdrt_table_release(table);
    return status == GDRT_OK ? gdrt_task_output_arrow_stream(task, 0, &stream) : status;
}

void register_arrow_kinds(void)
{
    gdrt_register("pass-on", pass_on);
    gdrt_register("merge", merge);
}

static void run_arrays(gdrt_t *rt)
{
    gdrt_table_t *table = sample_table(rt, FEW, 1);
    expect_table(rt, gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "pass-on"), NULL));
    struct ArrowSchema schema;
    struct ArrowArray array;
    if (succeeds(gdrt_table_to_arrow(table, 0, &schema, &array))) {
        expect_table(rt, gdrt_table_from_arrow(rt, &schema, &array, 2));
        schema.release(&schema);
    }
    gdrt_table_release(table);
}

static void run_streams(gdrt_t *rt)
{
    gdrt_future_t *merged = gdrt_call(rt, "merge", NULL, 0);
    expect_table(rt, gdrt_table_from_futures(rt, NULL, &merged, 1));
    gdrt_release(merged);
    gdrt_table_t *table = sample_table(rt, FEW, 3);
    struct ArrowDeviceArrayStream stream;
    if (succeeds(gdrt_table_to_arrow_device_stream(table, GDRT_MEMORY_DEVICE, &stream)))
        expect_table(rt, gdrt_table_from_arrow_device_stream(rt, &stream, 2));
    gdrt_table_release(table);
}

static atomic_int n_lent;

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_child(struct ArrowArray *array)
{
    array->release = NULL;
}

static void release_batch(struct ArrowArray *array)
{
    array->release = NULL;
    CHECK(n_lent-- > 0);
}

/* Layouts that must be converted: a dictionary, string views, 32-bit offsets, and a slice. */
static void run_conversions(gdrt_t *rt)
{
    static const int32_t codes[] = {1, 0, 1, 2}, ends[] = {0, 1, 3, 6, 10};
    static const uint8_t valid[] = {0x0b};
    static const struct {
        int32_t length;
        char text[12];
    } views[] = {{1, "a"}, {2, "bc"}, {0, ""}, {3, "def"}};
    static const void *no_buffers[] = {NULL}, *of_codes[] = {valid, codes},
                      *of_strings[] = {NULL, ends, "abcdefghij"},
                      *of_views[] = {valid, views, NULL};
    static struct ArrowSchema words = {.format = "u", .release = release_schema};
    static struct ArrowSchema fields[] = {
        {.format = "i", .name = "coded", .dictionary = &words, .release = release_schema},
        {.format = "u", .name = "plain", .release = release_schema},
        {.format = "vu", .name = "viewed", .release = release_schema}};
    static struct ArrowArray strings = {
        .length = 4, .n_buffers = 3, .buffers = of_strings, .release = release_child};
    static struct ArrowArray coded = {4, 1, 0, 2, 0, of_codes, NULL, &strings, release_child, NULL};
    static struct ArrowArray viewed = {4, 1, 0, 3, 0, of_views, NULL, NULL, release_child, NULL};
    static struct ArrowArray *columns[] = {&coded, &strings, &viewed};
    struct ArrowSchema *children[] = {&fields[0], &fields[1], &fields[2]};
    const struct ArrowSchema schema = {
        .format = "+s", .n_children = 3, .children = children, .release = release_schema};
    struct ArrowArray batch = {3, 0, 1, 1, 3, no_buffers, columns, NULL, release_batch, NULL};
    n_lent++;
    expect_table(rt, gdrt_table_from_arrow(rt, &schema, &batch, 1));
    CHECK(!batch.release);
}

bool arrow_is_all_given_back(void)
{
    return n_lent == 0;
}

const workload_t arrow_workloads[] = {
    {.name = "arrow-arrays", .run = run_arrays},
    {.name = "arrow-streams", .run = run_streams},
    {.name = "arrow-conversions", .run = run_conversions},
    {0},
};
