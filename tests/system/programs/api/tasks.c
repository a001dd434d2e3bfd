/* Submitting tasks, wiring them together and waiting for them. */
#include "suite.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

/* Each output depends on the seed, its own number, and every input in order. */
static uint64_t blend_of(uint64_t seed, const uint64_t *inputs, uint32_t n_inputs, uint32_t output)
{
    for (uint32_t i = 0; i < n_inputs; i++)
        seed = scramble(seed) + inputs[i];
    return scramble(seed) + output;
}

static gdrt_status_t blend(gdrt_task_t *task)
{
    uint64_t seed = *(const uint64_t *)gdrt_task_args(task);
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        const void *input;
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &input, NULL));
        seed = scramble(seed) + *(const uint64_t *)input;
    }
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++) {
        void *output;
        TRY(gdrt_task_output(task, i, GDRT_MEMORY_HOST, sizeof seed, &output));
        *(uint64_t *)output = blend_of(seed, NULL, 0, i);
    }
    return GDRT_OK;
}

static gdrt_status_t echo(gdrt_task_t *task)
{
    if ((uintptr_t)gdrt_task_args(task) % _Alignof(max_align_t) || gdrt_task_index(task) != 0)
        return gdrt_task_fail(task, "misaligned arguments, or an index outside a shuffle");
    return gdrt_task_return(task, gdrt_task_args(task), gdrt_task_args_size(task));
}

static gdrt_status_t make_odd_outputs(gdrt_task_t *task)
{
    for (uint32_t i = 1; i < gdrt_task_output_count(task); i += 2)
        TRY(output_pattern(task, i, pattern_of(i, i * KIB / 2), GDRT_MEMORY_DEVICE));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("blend", blend);
    gdrt_register("echo", echo);
    gdrt_register("make_odd_outputs", make_odd_outputs);
}

static gdrt_future_t *submit_blend(uint32_t where, uint64_t seed, gdrt_future_t *input)
{
    return submit_one(rt, "blend", where, input, &seed, sizeof seed);
}

static uint64_t value_of(gdrt_future_t *future)
{
    uint64_t value;
    assert_ok(gdrt_get(future, &value, sizeof value));
    return value;
}

TEST(arguments_of_any_size_are_copied_and_aligned)
{
    static const uint64_t sizes[] = {0, 1, 7, KIB, KIB + 1, 100 * KIB + 3, 16 * MIB};
    gdrt_future_t *echoes[COUNT_OF(sizes)];
    uint8_t *buffer = keep_memory(allocate(16 * MIB + 1, 1));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        pattern_fill(pattern_of(i, sizes[i]), buffer + 1);
        echoes[i] = keep(gdrt_call(rt, "echo", buffer + 1, sizes[i]));
        memset(buffer + 1, 0, sizes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_pattern(echoes[i], pattern_of(i, sizes[i]));
}

TEST(each_output_has_its_own_future_and_one_never_made_is_empty)
{
    gdrt_future_t *outputs[9];
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "make_odd_outputs", .n_outputs = COUNT_OF(outputs)), outputs));
    keep_all(outputs, COUNT_OF(outputs));
    for (uint32_t i = 0; i < COUNT_OF(outputs); i++) {
        const pattern_t expected = pattern_of(i, i % 2 * i * KIB / 2);
        assert_ok(outcome(submit_verify(rt, LAST_WORKER, outputs[i], expected)));
        assert_pattern(outputs[i], expected);
    }
}

TEST(releasing_one_output_leaves_the_others)
{
    gdrt_future_t *outputs[6];
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "make_odd_outputs", .n_outputs = COUNT_OF(outputs)), outputs));
    for (uint32_t i = 0; i < 5; i++)
        gdrt_release(outputs[i]);
    assert_pattern(keep(outputs[5]), pattern_of(5, 5 * KIB / 2));
}

TEST(a_long_chain_runs_though_each_link_is_released_at_once)
{
    uint64_t expected = blend_of(0, NULL, 0, 0);
    gdrt_future_t *last = submit_blend(ANY_WORKER, 0, NULL);
    for (uint64_t link = 1; link < 5000; link++) {
        const uint32_t where = link % 50 ? ANY_WORKER : 1 + draw(1, link, gdrt_worker_count(rt));
        gdrt_future_t *next = submit_blend(where, link, last);
        gdrt_release(last);
        last = next;
        expected = blend_of(link, &expected, 1, 0);
    }
    assert_int_equal(value_of(keep(last)), expected);
}

TEST(a_wide_fan_reaches_its_last_task_in_order)
{
    enum { WIDTH = 2000 };
    static gdrt_future_t *branches[WIDTH];
    static uint64_t values[WIDTH];
    const uint64_t seed = 5, root_value = blend_of(seed, NULL, 0, 0);
    gdrt_future_t *root = keep(submit_blend(ANY_WORKER, seed, NULL)), *sum;
    for (uint32_t i = 0; i < WIDTH; i++) {
        branches[i] = keep(submit_blend(ANY_WORKER, i, root));
        values[i] = blend_of(i, &root_value, 1, 0);
    }
    assert_ok(gdrt_submit(rt,
                          &GDRT_TASK_DESC(.kind = "blend", .args = &seed, .args_size = sizeof seed,
                                          .inputs = branches, .n_inputs = WIDTH),
                          &sum));
    assert_int_equal(value_of(keep(sum)), blend_of(seed, values, WIDTH, 0));
}

enum { GRAPH_SIZE = 3000, MOST_EDGES = 4, REACH = 20 };

typedef struct graph {
    gdrt_future_t *futures[GRAPH_SIZE + MOST_EDGES];
    uint64_t values[GRAPH_SIZE + MOST_EDGES];
    uint32_t size;
} graph_t;

/* Its inputs are recent outputs, finished or not, and the same one may come twice. */
static void add_random_task(graph_t *graph)
{
    const uint64_t seed = graph->size;
    const uint32_t n_inputs = graph->size < REACH ? 0 : draw(seed, 0, MOST_EDGES + 1);
    const uint32_t n_outputs = 1 + draw(seed, 1, MOST_EDGES);
    gdrt_future_t *inputs[MOST_EDGES], **outputs = graph->futures + graph->size;
    uint64_t values[MOST_EDGES];
    for (uint32_t i = 0; i < n_inputs; i++) {
        const uint32_t from = graph->size - 1 - draw(seed, 3 + i, REACH);
        inputs[i] = graph->futures[from];
        values[i] = graph->values[from];
    }
    assert_ok(
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "blend", .args = &seed, .args_size = sizeof seed,
                                    .inputs = inputs, .n_inputs = n_inputs, .n_outputs = n_outputs,
                                    .where = draw(seed, 2, gdrt_worker_count(rt) + 1)),
                    outputs));
    keep_all(outputs, n_outputs);
    for (uint32_t i = 0; i < n_outputs; i++)
        graph->values[graph->size++] = blend_of(seed, values, n_inputs, i);
}

TEST(a_random_graph_gives_the_serial_results)
{
    graph_t *graph = keep_memory(allocate(1, sizeof *graph));
    while (graph->size < GRAPH_SIZE)
        add_random_task(graph);
    for (uint32_t i = 0; i < graph->size; i++)
        assert_int_equal(value_of(graph->futures[i]), graph->values[i]);
}

TEST(a_pinned_task_runs_on_the_worker_that_the_report_describes)
{
    const gdrt_stats_t *stats = collect_stats();
    assert_int_equal(stats->n_workers, gdrt_worker_count(rt));
    for (uint32_t worker = 0; worker < stats->n_workers; worker++) {
        const identity_t identity = identify_worker(GDRT_ON_WORKER(worker));
        assert_int_equal(identity.worker, worker);
        assert_int_equal(identity.rank, stats->workers[worker]->rank);
        assert_string_equal(identity.host, stats->workers[worker]->host);
        assert_string_equal(identity.has_stream ? "cuda" : "host", stats->workers[worker]->device);
        assert_string_equal(getenv("GDRT_DEVICE"), stats->workers[worker]->device);
    }
}

TEST(unpinned_tasks_occupy_every_worker_at_once)
{
    char(*flags)[32] = keep_memory(allocate(gdrt_worker_count(rt), sizeof *flags));
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++) {
        snprintf(flags[i], sizeof *flags, "occupied-%u", i);
        keep(submit_hold(rt, ANY_WORKER, flags[i]));
    }
    bool all_started = true;
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        all_started = all_started && await_holding(flags[i]);
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        flag_raise(flags[i]);
    assert_true(all_started);
}

TEST(releasing_a_future_does_not_cancel_its_task)
{
    gdrt_future_t *held = submit_hold(rt, ANY_WORKER, "released");
    gdrt_release(submit_raise(rt, ANY_WORKER, held, "ran-all-the-same"));
    gdrt_release(held);
    flag_raise("released");
    assert_true(flag_await("ran-all-the-same"));
}

TEST(a_wait_runs_out_while_the_task_goes_on)
{
    gdrt_future_t *held = keep(submit_hold(rt, ANY_WORKER, "timed-out"));
    assert_true(await_holding("timed-out"));
    const double start = seconds_now();
    const gdrt_status_t polled = gdrt_wait(held, 0), waited = gdrt_wait(held, 0.05);
    const double elapsed = seconds_now() - start;
    const gdrt_status_t undefined = gdrt_wait(held, NAN);
    flag_raise("timed-out");
    assert_int_equal(undefined, GDRT_ERR_TIMEOUT);
    assert_int_equal(polled, GDRT_ERR_TIMEOUT);
    assert_int_equal(waited, GDRT_ERR_TIMEOUT);
    assert_true(elapsed >= 0.05);
    assert_ok(gdrt_wait(held, 1e300));
    assert_ok(gdrt_wait(held, 0));
}

TEST(polling_alone_sees_a_task_finish)
{
    gdrt_future_t *future = keep(submit_blend(ANY_WORKER, 1, NULL));
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (gdrt_wait(future, 0) == GDRT_ERR_TIMEOUT)
        assert_true(seconds_now() < deadline);
    assert_int_equal(value_of(future), blend_of(1, NULL, 0, 0));
}

typedef struct client {
    pthread_t thread;
    uint64_t seed;
    gdrt_future_t *shared;
    uint32_t n_right;
} client_t;

enum { CLIENT_CALLS = 200 };

static void *call_repeatedly(void *argument)
{
    client_t *client = argument;
    const void *shared;
    size_t size;
    if (gdrt_view(client->shared, &shared, &size) != GDRT_OK)
        return NULL;
    for (uint64_t seed = client->seed; seed < client->seed + CLIENT_CALLS; seed++) {
        uint64_t value;
        gdrt_future_t *future = submit_blend(ANY_WORKER, seed, client->shared);
        client->n_right += gdrt_get(future, &value, sizeof value) == GDRT_OK &&
                           value == blend_of(seed, shared, 1, 0);
        gdrt_release(future);
    }
    return NULL;
}

TEST(several_threads_submit_and_wait_at_once)
{
    client_t clients[4];
    gdrt_future_t *shared = keep(submit_make(rt, ANY_WORKER, pattern_of(1, MIB), GDRT_MEMORY_HOST));
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (client_t){.seed = i * CLIENT_CALLS, .shared = shared};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, call_repeatedly, &clients[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        pthread_join(clients[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        assert_int_equal(clients[i].n_right, CLIENT_CALLS);
}

static const struct CMUnitTest tests[] = {
    ENTRY(arguments_of_any_size_are_copied_and_aligned),
    ENTRY(each_output_has_its_own_future_and_one_never_made_is_empty),
    ENTRY(releasing_one_output_leaves_the_others),
    ENTRY(a_long_chain_runs_though_each_link_is_released_at_once),
    ENTRY(a_wide_fan_reaches_its_last_task_in_order),
    ENTRY(a_random_graph_gives_the_serial_results),
    ENTRY(a_pinned_task_runs_on_the_worker_that_the_report_describes),
    ENTRY(unpinned_tasks_occupy_every_worker_at_once),
    ENTRY(releasing_a_future_does_not_cancel_its_task),
    ENTRY(a_wait_runs_out_while_the_task_goes_on),
    ENTRY(polling_alone_sees_a_task_finish),
    ENTRY(several_threads_submit_and_wait_at_once),
};

const suite_t task_suite = {"tasks", tests, COUNT_OF(tests), register_kinds};
