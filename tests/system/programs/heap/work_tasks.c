/* Tasks, futures and the caller's data. */
#include "common/process.h"
#include "workloads.h"

#include <string.h>

enum { N_PARTS = 3, SMALL = 64, LARGE = 96 << 10, SHARED = 2 << 20 };

static const pattern_t whole = {0, SHARED};
static uint8_t source[SHARED], landing[SHARED];

static gdrt_status_t make(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    void *scratch, *output;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, LARGE, &scratch));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, pattern->size, &output));
    memcpy(output, source + pattern->start, pattern->size);
    return gdrt_task_free(task, scratch);
}

/* Its inputs, end to end. A GPU worker uploads each too. */
static gdrt_status_t concatenate(gdrt_task_t *task)
{
    const void *data;
    size_t size, total = 0;
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_DEVICE, &data, &size));
        total += size;
    }
    void *output;
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, total, &output));
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &data, &size));
        output = mempcpy(output, data, size);
    }
    return GDRT_OK;
}

static gdrt_status_t cut(gdrt_task_t *task)
{
    const void *data;
    size_t size;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &data, &size));
    const size_t each = size / gdrt_task_output_count(task);
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++)
        TRY(gdrt_task_forward(task, i, 0, i * each, each));
    return GDRT_OK;
}

/* As `make`, through two tasks of its own. */
static gdrt_status_t delegate(gdrt_task_t *task)
{
    const pattern_t pattern = *(const pattern_t *)gdrt_task_args(task);
    gdrt_future_t *halves[2];
    for (uint64_t i = 0; i < 2; i++) {
        const pattern_t half = pattern_slice(pattern, i * pattern.size / 2, pattern.size / 2);
        halves[i] = gdrt_call(gdrt_task_runtime(task), half.size > LARGE ? "delegate" : "make",
                              &half, sizeof half);
    }
    void *output;
    gdrt_status_t status = gdrt_task_output(task, 0, GDRT_MEMORY_HOST, pattern.size, &output);
    if (status == GDRT_OK)
        status = gdrt_gather(halves, 2, output, pattern.size);
    gdrt_release(halves[0]);
    gdrt_release(halves[1]);
    return status;
}

/* Its input, copied in steps. */
static gdrt_status_t stream_through(gdrt_task_t *task)
{
    char step[LARGE];
    const size_t size = gdrt_task_input_size(task, 0);
    for (size_t done = 0; done < size; done += LARGE) {
        const size_t length = size - done < LARGE ? size - done : LARGE;
        TRY(gdrt_task_read(task, 0, done, GDRT_MEMORY_HOST, step, length));
        TRY(gdrt_task_append(task, 0, GDRT_MEMORY_HOST, step, length));
    }
    return GDRT_OK;
}

static gdrt_status_t set_up(gdrt_task_t *task, void **state)
{
    const char *folder;
    TRY(gdrt_task_folder(task, &folder));
    return gdrt_task_alloc(task, GDRT_MEMORY_HOST, 0, state);
}

static gdrt_status_t name_index(gdrt_task_t *task)
{
    return gdrt_task_return(task, source + gdrt_task_index(task), 1);
}

static gdrt_status_t refuse(gdrt_task_t *task)
{
    return gdrt_task_attempt(task) ? make(task) : gdrt_task_fail(task, "on purpose");
}

void register_task_kinds(void)
{
    pattern_fill(whole, source);
    gdrt_register("make", make);
    gdrt_register("concatenate", concatenate);
    gdrt_register("cut", cut);
    gdrt_register("delegate", delegate);
    gdrt_register("stream", stream_through);
    gdrt_register("refuse", refuse);
    gdrt_register("index", name_index);
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "prepared", .host = name_index, .setup = set_up));
}

/* Releases it. */
static void expect_bytes(gdrt_future_t *future, size_t start, size_t size)
{
    const void *data;
    size_t found;
    if (succeeds(gdrt_view(future, &data, &found)))
        CHECK(found == size && memcmp(data, source + start, size) == 0);
    gdrt_release(future);
}

static void expect_gathered(gdrt_future_t **futures, size_t count, size_t size)
{
    memset(landing, 0, size);
    if (succeeds(gdrt_gather(futures, count, landing, size)))
        CHECK(memcmp(landing, source, size) == 0);
    gdrt_release_all(futures, count);
}

static gdrt_future_t *call(gdrt_t *rt, const char *kind, uint64_t start, uint64_t size)
{
    return gdrt_call(rt, kind, &(pattern_t){start, size}, sizeof(pattern_t));
}

/* Releases the inputs. */
static gdrt_future_t *join_on(gdrt_t *rt, uint32_t worker, gdrt_future_t **inputs, uint32_t count)
{
    gdrt_future_t *output;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "concatenate", .inputs = inputs, .n_inputs = count,
                                .where = GDRT_ON_WORKER(worker % gdrt_worker_count(rt))),
                &output);
    gdrt_release_all(inputs, count);
    return output;
}

static void run_start(gdrt_t *rt)
{
    expect_bytes(call(rt, "make", 0, SMALL), 0, SMALL);
}

static void run_tasks(gdrt_t *rt)
{
    gdrt_future_t *made[] = {call(rt, "make", 0, SMALL), call(rt, "make", SMALL, LARGE - SMALL)};
    gdrt_future_t *joined = join_on(rt, 0, made, 2), *parts[N_PARTS];
    joined = join_on(rt, 1, &joined, 1);
    gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "cut", .inputs = &joined, .n_inputs = 1, .n_outputs = N_PARTS),
        parts);
    if (succeeds(gdrt_get_into(joined, landing, LARGE, GDRT_MEMORY_HOST, NULL)))
        CHECK(memcmp(landing, source, LARGE) == 0);
    gdrt_release(joined);
    expect_gathered(parts, N_PARTS, LARGE);
}

/* Releases it. */
static void expect_error(gdrt_future_t *future, gdrt_status_t expected)
{
    const gdrt_status_t status = gdrt_wait(future, GDRT_FOREVER);
    if (status != expected)
        CHECK(!succeeds(status));
    gdrt_release(future);
}

static void run_failures(gdrt_t *rt)
{
    gdrt_future_t *future = call(rt, "refuse", 0, SMALL);
    expect_error(join_on(rt, 0, &future, 1), GDRT_ERR_TASK);
    expect_error(call(rt, "unknown", 0, SMALL), GDRT_ERR_INVALID);
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "refuse", .args = &(pattern_t){0, SMALL},
                                .args_size = sizeof(pattern_t), .retries = 2),
                &future);
    expect_bytes(future, 0, SMALL);
    future = call(rt, "make", 0, LARGE);
    future = join_on(rt, 0, &future, 1);
    succeeds(gdrt_cancel(future));
    if (gdrt_wait(future, GDRT_FOREVER) == GDRT_ERR_CANCELLED)
        gdrt_release(future);
    else
        expect_bytes(future, 0, LARGE);
}

static void run_nesting(gdrt_t *rt)
{
    expect_bytes(call(rt, "delegate", 0, 4 * LARGE), 0, 4 * LARGE);
}

static void run_maps(gdrt_t *rt)
{
    const pattern_t items[N_PARTS] = {{0, LARGE}, {LARGE, SMALL}, {LARGE + SMALL, SMALL}};
    gdrt_future_t *made[N_PARTS], *copies[N_PARTS];
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "make"), items, sizeof *items, N_PARTS, made);
    gdrt_map_futures(rt, &GDRT_TASK_DESC(.kind = "concatenate"), made, N_PARTS, copies);
    size_t first;
    succeeds(gdrt_wait_any(made, N_PARTS, GDRT_FOREVER, &first));
    succeeds(gdrt_wait_all(made, N_PARTS, GDRT_FOREVER));
    gdrt_release_all(made, N_PARTS);
    expect_gathered(copies, N_PARTS, LARGE + 2 * SMALL);
    expect_bytes(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "prepared")), 0,
                 gdrt_worker_count(rt));
    expect_bytes(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "index")), 0, gdrt_node_count(rt));
}

static void run_queue(gdrt_t *rt)
{
    gdrt_queue_t *queue = gdrt_queue_new(rt);
    if (!queue) {
        succeeds(strstr(gdrt_last_error(), "lost") ? GDRT_ERR_LOST : GDRT_ERR_MEMORY);
        return;
    }
    uint32_t n_added = 0;
    for (uint64_t i = 0; i < N_PARTS; i++)
        n_added += succeeds(gdrt_queue_add(queue, call(rt, "make", i, SMALL), i));
    gdrt_future_t *future;
    uint64_t tag;
    for (; n_added > 1 && succeeds(gdrt_queue_next(queue, GDRT_FOREVER, &future, &tag)); n_added--)
        expect_bytes(future, tag, SMALL);
    gdrt_queue_free(queue);
}

static void run_data(gdrt_t *rt)
{
    gdrt_future_t *pieces[N_PARTS] = {gdrt_put(rt, source, SMALL),
                                      gdrt_put(rt, source + SMALL, LARGE)};
    expect_bytes(join_on(rt, 0, pieces, 2), 0, SMALL + LARGE);
    gdrt_scatter(rt, source, 1, LARGE, N_PARTS, pieces);
    expect_gathered(pieces, N_PARTS, LARGE);

    gdrt_future_t *lent = gdrt_publish(rt, source, LARGE, GDRT_MEMORY_HOST, NULL);
    expect_bytes(join_on(rt, 1, &(gdrt_future_t *){gdrt_retain(lent)}, 1), 0, LARGE);
    lent = gdrt_withdraw(lent);
    succeeds(gdrt_wait(lent, GDRT_FOREVER));
    gdrt_release(lent);
}

static void run_broadcast(gdrt_t *rt)
{
    gdrt_future_t *shared = gdrt_broadcast(rt, source, SHARED);
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++)
        expect_bytes(join_on(rt, worker, &(gdrt_future_t *){gdrt_retain(shared)}, 1), 0, SHARED);
    gdrt_release(shared);
}

static void run_shuffle(gdrt_t *rt)
{
    enum { PIECE = LARGE / N_PARTS };
    gdrt_future_t *inputs[2], *outputs[N_PARTS];
    gdrt_scatter(rt, source, 1, 2 * LARGE, 2, inputs);
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "cut", .combine = "concatenate", .inputs = inputs,
                                    .n_inputs = 2, .n_partitions = N_PARTS),
                 outputs);
    gdrt_release_all(inputs, 2);
    for (size_t i = 0; i < N_PARTS; i++)
        if (succeeds(gdrt_get(outputs[i], landing, 2 * PIECE)))
            CHECK(memcmp(landing, source + i * PIECE, PIECE) == 0 &&
                  memcmp(landing + PIECE, source + LARGE + i * PIECE, PIECE) == 0);
    gdrt_release_all(outputs, N_PARTS);
}

/* Under a small budget, the first result is spilled while the others are made. */
static void run_spill(gdrt_t *rt)
{
    enum { N_RESULTS = 8, EACH = SHARED / N_RESULTS };
    gdrt_future_t *results[N_RESULTS], *again[N_RESULTS];
    for (uint64_t i = 0; i < N_RESULTS; i++)
        results[i] = call(rt, "make", i * EACH, EACH);
    succeeds(gdrt_wait_all(results, N_RESULTS, GDRT_FOREVER));
    gdrt_map_futures(rt, &GDRT_TASK_DESC(.kind = "concatenate"), results, N_RESULTS, again);
    gdrt_release_all(results, N_RESULTS);
    expect_gathered(again, N_RESULTS, SHARED);
}

static void run_appends(gdrt_t *rt)
{
    gdrt_future_t *data = gdrt_put(rt, source, SHARED / 4);
    for (uint32_t i = 0; i < 2; i++) {
        gdrt_future_t *input = data;
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "stream", .inputs = &input, .n_inputs = 1,
                                    .where = GDRT_ON_WORKER(i % gdrt_worker_count(rt))),
                    &data);
        gdrt_release(input);
    }
    expect_gathered(&data, 1, SHARED / 4);
}

static void run_stats(gdrt_t *rt)
{
    gdrt_future_t *data = gdrt_put(rt, source, LARGE);
    expect_bytes(join_on(rt, 0, &data, 1), 0, LARGE);
    gdrt_stats_t *stats;
    if (!succeeds(gdrt_stats_collect(rt, &stats)))
        return;
    CHECK(stats->n_workers == gdrt_worker_count(rt));
    for (uint32_t i = 0; i < stats->n_workers; i++)
        CHECK(*stats->workers[i]->host && stats->workers[i]->process_peak_bytes);
    gdrt_stats_free(stats);
}

const workload_t task_workloads[] = {
    {.name = "start", .run = run_start, .includes_start = true},
    {.name = "tasks", .run = run_tasks},
    {.name = "failures", .run = run_failures},
    {.name = "nesting", .run = run_nesting},
    {.name = "maps", .run = run_maps},
    {.name = "queue", .run = run_queue},
    {.name = "data", .run = run_data},
    {.name = "broadcast", .run = run_broadcast},
    {.name = "shuffle", .run = run_shuffle},
    {.name = "spill", .run = run_spill},
    {.name = "appends", .run = run_appends},
    {.name = "stats", .run = run_stats},
    {0},
};
