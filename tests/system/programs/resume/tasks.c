/* Marked tasks of every sort. Each output is a pattern that is seeded by all that its task sees. */
#include "resumer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAN = 3, N_ITEMS = 5 };

/* It has no padding. Each further output is a 64th of the size of the one before. */
typedef struct work {
    char name[16];
    uint64_t salt, size;
} work_t;

static uint64_t versions[2];

static gdrt_status_t digest_task(gdrt_task_t *task, uint64_t *digest)
{
    const uint64_t *version = gdrt_task_state(task);
    *digest = scramble(2 * *version + (version != versions)) + gdrt_task_index(task);
    *digest = digest_bytes(*digest, gdrt_task_args(task), gdrt_task_args_size(task));
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        const void *input;
        size_t size;
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &input, &size));
        *digest = digest_bytes(*digest, input, size);
    }
    return GDRT_OK;
}

/* With "stall=N", only the first N tasks to start get past this before the flag is raised. */
static void stall(void)
{
    const uint64_t n_free = option("stall", UINT64_MAX);
    if (n_free != UINT64_MAX && atomic_fetch_add(shared_counter("started"), 1) >= n_free)
        REQUIRE(flag_await("go"));
}

static gdrt_status_t blend(gdrt_task_t *task)
{
    const work_t *work = gdrt_task_args(task);
    const gdrt_memory_t memory = option("device", 0) ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
    uint64_t digest;
    stall();
    tally(work->name, gdrt_task_index(task));
    if (option("fail", UINT64_MAX) == gdrt_task_index(task))
        return gdrt_task_fail(task, "on request");
    TRY(digest_task(task, &digest));
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++)
        TRY(output_pattern(task, i, pattern_of(digest + i, work->size >> 6 * i), memory));
    return GDRT_OK;
}

static gdrt_task_desc_t marked(const work_t *work, gdrt_future_t *const *inputs, uint32_t n_inputs)
{
    return GDRT_TASK_DESC(.kind = "blend", .args = work, .args_size = sizeof *work,
                          .inputs = inputs, .n_inputs = n_inputs, .flags = GDRT_SAVE);
}

static gdrt_future_t *submit(gdrt_t *rt, gdrt_task_desc_t desc)
{
    gdrt_future_t *future;
    REQUIRE_OK(gdrt_submit(rt, &desc, &future));
    return future;
}

static uint64_t take_digest(gdrt_future_t *future)
{
    const void *bytes;
    size_t size;
    REQUIRE_OK(gdrt_view(future, &bytes, &size));
    const uint64_t digest = digest_bytes(0, bytes, size);
    gdrt_release(future);
    return digest;
}

static void report_all(const char *name, gdrt_future_t *const *futures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        say("result name=%s.%zu digest=%" PRIu64, name, i, take_digest(futures[i]));
}

static void report(gdrt_t *rt, gdrt_task_desc_t desc)
{
    gdrt_future_t *future = submit(rt, desc);
    report_all(((const work_t *)desc.args)->name, &future, 1);
}

static uint64_t large_size(void)
{
    return option("size", 100 * KIB);
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    const work_t small = {"child", 0, 8}, large = {"big-child", 0, large_size()};
    gdrt_t *rt = gdrt_task_runtime(task);
    const uint64_t digests[] = {take_digest(submit(rt, marked(&small, NULL, 0))),
                                take_digest(submit(rt, marked(&large, NULL, 0)))};
    return gdrt_task_return(task, digests, sizeof digests);
}

void register_task_kinds(void)
{
    static const char *const names[] = {"blend", "other"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        versions[i] = option(names[i], 1);
        gdrt_register_kind(&GDRT_KIND_DESC(.name = names[i], .host = blend, .state = &versions[i],
                                           .version = versions[i]));
    }
    gdrt_register("parent", parent);
}

/* The option of that name changes the last byte. */
static const uint8_t *data_for(const char *name, size_t size)
{
    static uint8_t bytes[30 * KIB];
    pattern_fill(pattern_of(1, size), bytes);
    bytes[size - 1] += (uint8_t)option(name, 0);
    return bytes;
}

static void read_data(gdrt_t *rt, const work_t *work, gdrt_future_t *data)
{
    report(rt, marked(work, &data, 1));
    gdrt_release(data);
}

static void run_on_data(gdrt_t *rt)
{
    const size_t size = 30 * KIB;
    read_data(rt, &(work_t){"put", 0, 8}, gdrt_put(rt, data_for("put", 9), 9));
    read_data(rt, &(work_t){"big-put", 0, 1024}, gdrt_put(rt, data_for("big-put", size), size));
    read_data(rt, &(work_t){"broadcast", 0, large_size()},
              gdrt_broadcast(rt, data_for("broadcast", size), size));

    gdrt_future_t *pieces[FAN], *outputs[FAN];
    gdrt_scatter(rt, data_for("scatter", size), 1, size, FAN, pieces);
    const work_t work = {"scatter", 0, 1025};
    const gdrt_task_desc_t desc = marked(&work, NULL, 0);
    gdrt_map_futures(rt, &desc, pieces, FAN, outputs);
    report_all(work.name, outputs, FAN);
    for (size_t i = 0; i < FAN; i++)
        gdrt_release(pieces[i]);

    gdrt_future_t *lent = gdrt_publish(rt, data_for("publish", size), size, GDRT_MEMORY_HOST, NULL);
    report(rt, marked(&(work_t){"publish", 0, 8}, &lent, 1));
    REQUIRE(finish(gdrt_withdraw(lent)));
}

static void run_single_tasks(gdrt_t *rt)
{
    report(rt, marked(&(work_t){"empty", 0, 0}, NULL, 0));
    const work_t work = {"several", option("args", 0), large_size()};
    gdrt_task_desc_t desc = marked(&work, NULL, 0);
    desc.kind = option("kind", 0) ? "other" : "blend";
    desc.n_outputs = (uint32_t)option("outputs", FAN);
    desc.retries = (uint16_t)option("priority", 0);
    desc.priority = (int32_t)desc.retries;
    gdrt_future_t *outputs[FAN];
    gdrt_submit(rt, &desc, outputs);
    report(rt, marked(&(work_t){"second", 0, 8}, &outputs[option("output", 1)], 1));
    report_all(work.name, outputs, desc.n_outputs);

    gdrt_future_t *child = gdrt_call(rt, "parent", NULL, 0);
    report_all("parent", &child, 1);
}

/* One input is not marked, and the other is released before it is made. */
static void run_chain(gdrt_t *rt)
{
    const work_t plain = {"plain", option("plain", 0), 2000};
    const size_t first = option("swap", 0);
    gdrt_future_t *inputs[2];
    inputs[first] = gdrt_call(rt, "other", &plain, sizeof plain);
    inputs[!first] = submit(rt, marked(&(work_t){"released", 0, large_size()}, NULL, 0));
    gdrt_future_t *last = submit(rt, marked(&(work_t){"last", 0, 8}, inputs, 2));
    gdrt_release(inputs[!first]);
    report_all("last", &last, 1);
    report_all("plain", &inputs[first], 1);
}

static void run_map(gdrt_t *rt)
{
    work_t items[N_ITEMS + 1];
    gdrt_future_t *outputs[N_ITEMS + 1];
    const size_t count = option("items", N_ITEMS);
    for (size_t i = 0; i < count; i++) /* tasks 0 and 4 differ only in their index */
        items[i] = (work_t){"item", i == 2 ? option("item", 0) : 0, 700 * (i % 4) + 8};
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "blend", .flags = GDRT_SAVE), items, sizeof *items, count,
             outputs);
    report_all("item", outputs, count);
}

static void run_shuffle(gdrt_t *rt)
{
    const work_t work = {"shuffle", option("shuffle", 0), 2000};
    gdrt_future_t *inputs[] = {gdrt_put(rt, "a", 1), gdrt_put(rt, data_for("source", 1), 1)};
    gdrt_future_t *shared = gdrt_put(rt, data_for("shared", 2), 2), *outputs[FAN];
    const uint32_t count = (uint32_t)option("partitions", FAN);
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "other", .combine = "blend", .args = &work,
                                    .args_size = sizeof work, .inputs = inputs, .n_inputs = 2,
                                    .n_partitions = count, .shared = shared, .flags = GDRT_SAVE),
                 outputs);
    report_all(work.name, outputs, count);
    gdrt_release(inputs[0]);
    gdrt_release(inputs[1]);
    gdrt_release(shared);
}

static void run_placed_tasks(gdrt_t *rt)
{
    const work_t gang = {"gang", 0, 3000}, pinned = {"pinned", 0, 3000};
    gdrt_task_desc_t desc = marked(&gang, NULL, 0);
    if ((desc.n_ranks = (uint32_t)option("gang", 0)))
        report(rt, desc);
    desc = marked(&pinned, NULL, 0);
    if ((desc.where = (uint32_t)option("where", 0)))
        report(rt, desc);
}

int drive_graph(gdrt_t *rt)
{
    run_on_data(rt);
    run_single_tasks(rt);
    run_chain(rt);
    run_map(rt);
    run_shuffle(rt);
    run_placed_tasks(rt);
    return 0;
}

static gdrt_future_t **submit_many(gdrt_t *rt, size_t count)
{
    gdrt_future_t **futures = allocate(count, sizeof(gdrt_future_t *));
    const work_t work = {"many", 0, option("size", 8)};
    const gdrt_task_desc_t desc = marked(&work, NULL, 0);
    gdrt_map(rt, &desc, NULL, 0, count, futures);
    return futures;
}

int drive_many(gdrt_t *rt)
{
    const size_t count = option("count", 40);
    gdrt_future_t **futures = submit_many(rt, count);
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++)
        digest = scramble(digest + take_digest(futures[i]));
    say("result name=many digest=%" PRIu64, digest);
    free(futures);
    return 0;
}

int drive_failing(gdrt_t *rt)
{
    gdrt_future_t **futures = submit_many(rt, FAN);
    for (size_t i = 0; i < FAN; i++) {
        say("task status=%d", (int)gdrt_wait(futures[i], GDRT_FOREVER));
        gdrt_release(futures[i]);
    }
    free(futures);
    return 0;
}

int drive_unknowable(gdrt_t *rt)
{
    const work_t work = {"each", 0, 8};
    gdrt_future_t *each = gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "blend", .args = &work, .args_size = sizeof work));
    report(rt, marked(&(work_t){"first", 0, 8}, &each, 1));
    read_data(rt, &(work_t){"second", 0, 8}, each);
    return 0;
}

static void expect_refusal(gdrt_future_t *future, const char *words)
{
    REQUIRE(gdrt_wait(future, GDRT_FOREVER) == GDRT_ERR_INVALID);
    REQUIRE(strstr(gdrt_last_error(), words));
    gdrt_release(future);
}

static void expect_no_table(gdrt_table_t *table)
{
    expect_refusal(gdrt_table_partition(table, 0), "GDRT_SAVE or 0");
    gdrt_table_release(table);
}

static void mark_tables_badly(gdrt_t *rt, const gdrt_task_desc_t *task)
{
    const char *const *keys = GDRT_NAMES("key");
    const uint64_t flags = task->flags;
    gdrt_table_t *table = gdrt_table_from_batch(
        rt,
        &GDRT_BATCH(.n_rows = 1, .n_columns = 1, .names = keys,
                    .types = &(gdrt_type_t){GDRT_UINT64}, .data = &(const void *){&flags}),
        0);
    expect_no_table(gdrt_table_map(table, task, NULL));
    expect_no_table(gdrt_table_join(table, table, &GDRT_JOIN_DESC(.keys = keys, .flags = flags)));
    expect_no_table(gdrt_table_group_by(table, &GDRT_GROUP_BY_DESC(.keys = keys, .flags = flags)));
    expect_no_table(gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = keys, .flags = flags)));
    expect_no_table(
        gdrt_table_repartition(table, &GDRT_REPARTITION_DESC(.keys = keys, .flags = flags)));
    gdrt_table_release(table);
}

int drive_bad_marks(gdrt_t *rt)
{
    gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "blend", .flags = GDRT_SAVE);
    expect_refusal(gdrt_run_per_worker(rt, &desc), "`flags` must be 0");
    expect_refusal(gdrt_run_per_node(rt, &desc), "`flags` must be 0");
    gdrt_future_t *output, *input = gdrt_put(rt, "a", 1);
    desc.kind = "missing";
    gdrt_submit(rt, &desc, &output);
    expect_refusal(output, "missing");
    gdrt_map(rt, &desc, NULL, 0, 1, &output);
    expect_refusal(output, "missing");
    desc = GDRT_TASK_DESC(.kind = "blend", .flags = 3);
    gdrt_submit(rt, &desc, &output);
    expect_refusal(output, "GDRT_SAVE or 0");
    gdrt_map(rt, &desc, NULL, 0, 1, &output);
    expect_refusal(output, "GDRT_SAVE or 0");
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "blend", .combine = "blend", .inputs = &input,
                                    .n_inputs = 1, .n_partitions = 1, .flags = desc.flags),
                 &output);
    expect_refusal(output, "GDRT_SAVE or 0");
    gdrt_release(input);
    mark_tables_badly(rt, &desc);
    return 0;
}
