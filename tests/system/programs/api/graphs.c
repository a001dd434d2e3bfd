/* Seeded random graphs, held against a serial evaluation. */
#include "suite.h"

#include <inttypes.h>

enum { MOST_EDGES = 4, DIGEST_STRIDE = 509 };
/* The ways in which an output may end. There are several only downstream of a cancel. */
enum {
    MAY_SUCCEED = 1 << GDRT_OK,
    MAY_FAIL = 1 << GDRT_ERR_TASK,
    MAY_BE_CANCELLED = 1 << GDRT_ERR_CANCELLED
};

typedef struct shape {
    uint64_t seed;
    uint32_t n_tasks;
    uint32_t reach;   /* inputs are among this many of the latest outputs */
    bool only_inline; /* otherwise outputs have every size and memory */
    uint32_t pinned_percent, ranked_percent, failing_percent, cancelled_percent;
    uint32_t pausing_percent; /* wait for the task, so that later ones find their inputs ready */
} shape_t;

typedef struct node {
    uint64_t seed;
    uint32_t n_failures;
    uint32_t sizes[MOST_EDGES];
    gdrt_memory_t memories[MOST_EDGES];
} node_t;

typedef struct output {
    pattern_t pattern;
    unsigned endings;
    uint32_t n_inputs, inputs[MOST_EDGES];
} output_t;

typedef struct graph {
    shape_t shape;
    uint64_t n_draws;
    uint32_t size;
    output_t *outputs;
    gdrt_future_t **futures; /* NULL once released */
} graph_t;

/* From the last byte back, since a transfer or a kernel writes that one last. */
static uint64_t digest(uint64_t sum, pattern_t pattern, const uint8_t *bytes)
{
    sum = scramble(sum) + pattern.size;
    for (uint64_t back = 1; back <= pattern.size; back += back < 16 ? 1 : DIGEST_STRIDE) {
        const uint64_t at = pattern.size - back;
        sum = scramble(sum) + (bytes ? bytes[at] : pattern_byte(pattern, at));
    }
    return sum;
}

static gdrt_status_t evaluate_node(gdrt_task_t *task)
{
    const node_t *node = gdrt_task_args(task);
    uint64_t sum = node->seed;
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        const void *bytes;
        size_t size;
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &bytes, &size));
        sum = digest(sum, (pattern_t){.size = size}, bytes);
    }
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++)
        if (node->sizes[i] || node->memories[i] == GDRT_MEMORY_DEVICE)
            TRY(output_pattern(task, i, pattern_of(sum + i, node->sizes[i]), node->memories[i]));
    if (gdrt_task_attempt(task) < node->n_failures)
        return gdrt_task_fail(task, "a planned failure");
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("evaluate_node", evaluate_node);
}

static uint32_t below(graph_t *graph, uint64_t bound)
{
    return draw(graph->shape.seed, graph->n_draws++, bound);
}

static bool by_chance(graph_t *graph, uint32_t percent)
{
    return below(graph, 100) < percent;
}

static void plan_output(graph_t *graph, node_t *node, uint32_t index)
{
    if (graph->shape.only_inline) {
        node->sizes[index] = 8;
    } else if (by_chance(graph, 1)) {
        node->sizes[index] = MIB + below(graph, KIB); /* which a node's workers may share */
    } else {
        static const uint32_t sizes[] = {0, 8, 8, 100, KIB, KIB + 1, 3 * KIB, 20 * KIB};
        node->sizes[index] = sizes[below(graph, COUNT_OF(sizes))];
        node->memories[index] = by_chance(graph, 30) ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
    }
}

/* The same input may come twice. Doubtful ones are rare, or else nearly everything would fail. */
static void choose_inputs(graph_t *graph, output_t *output)
{
    const uint32_t reach = graph->size < graph->shape.reach ? graph->size : graph->shape.reach;
    for (uint32_t left = reach ? below(graph, MOST_EDGES + 1) : 0; left; left--) {
        const uint32_t from = graph->size - 1 - below(graph, reach);
        if (graph->futures[from] &&
            (graph->outputs[from].endings == MAY_SUCCEED || by_chance(graph, 25)))
            output->inputs[output->n_inputs++] = from;
    }
}

static unsigned endings_of(const graph_t *graph, const output_t *output, bool fails)
{
    unsigned of_all = MAY_SUCCEED, of_any = 0;
    for (uint32_t i = 0; i < output->n_inputs; i++) {
        of_all &= graph->outputs[output->inputs[i]].endings;
        of_any |= graph->outputs[output->inputs[i]].endings;
    }
    return (of_any & ~MAY_SUCCEED) | (of_all && fails ? MAY_FAIL : of_all);
}

static void choose_treatment(graph_t *graph, gdrt_task_desc_t *desc, node_t *node)
{
    if (by_chance(graph, graph->shape.pinned_percent))
        desc->where = GDRT_ON_WORKER(below(graph, gdrt_worker_count(rt)));
    if (by_chance(graph, graph->shape.ranked_percent))
        desc->priority = (int32_t)below(graph, 7) - 3;
    if (by_chance(graph, graph->shape.failing_percent)) {
        node->n_failures = 1 + below(graph, 2);
        desc->retries = below(graph, 4);
    }
}

static void add_task(graph_t *graph)
{
    node_t node = {.seed = scramble(graph->shape.seed) + graph->size};
    output_t output = {0};
    choose_inputs(graph, &output);
    gdrt_future_t *inputs[MOST_EDGES], **futures = graph->futures + graph->size;
    uint64_t sum = node.seed;
    for (uint32_t i = 0; i < output.n_inputs; i++) {
        inputs[i] = graph->futures[output.inputs[i]];
        sum = digest(sum, graph->outputs[output.inputs[i]].pattern, NULL);
    }
    gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "evaluate_node", .args = &node, .args_size = sizeof node,
                       .inputs = inputs, .n_inputs = output.n_inputs,
                       .n_outputs = by_chance(graph, 70) ? 1 : 1 + below(graph, MOST_EDGES));
    choose_treatment(graph, &desc, &node);
    const bool cancelled = by_chance(graph, graph->shape.cancelled_percent);
    output.endings = endings_of(graph, &output, node.n_failures > desc.retries) |
                     (cancelled ? MAY_BE_CANCELLED : 0);
    for (uint32_t i = 0; i < desc.n_outputs; i++) {
        plan_output(graph, &node, i);
        output.pattern = pattern_of(sum + i, node.sizes[i]);
        graph->outputs[graph->size++] = output;
    }
    assert_ok(gdrt_submit(rt, &desc, futures));
}

/* Waits and releases hit earlier tasks, which by now are in any state and may have dependants. */
static void disturb(graph_t *graph)
{
    if (graph->size < graph->shape.reach)
        return;
    const uint32_t victim = graph->size - 1 - below(graph, graph->shape.reach);
    gdrt_future_t **future = &graph->futures[victim];
    if (*future && by_chance(graph, graph->shape.pausing_percent))
        assert_int_not_equal(gdrt_wait(*future, PATIENCE_SECONDS), GDRT_ERR_TIMEOUT);
    if (by_chance(graph, 50)) {
        gdrt_release(*future);
        *future = NULL;
    }
}

static void cancel_some(graph_t *graph)
{
    const uint32_t first = graph->size < graph->shape.reach ? 0 : graph->size - graph->shape.reach;
    for (uint32_t i = first; i < graph->size; i++)
        if (graph->futures[i] && graph->outputs[i].endings & MAY_BE_CANCELLED &&
            by_chance(graph, 20))
            assert_ok(gdrt_cancel(graph->futures[i]));
}

static bool check_output(const graph_t *graph, uint32_t index)
{
    const output_t *output = &graph->outputs[index];
    const gdrt_status_t status = gdrt_wait(graph->futures[index], PATIENCE_SECONDS);
    if (!(output->endings & 1U << status))
        fail_msg("output %u of graph %" PRIu64 " has status %d: %s", index, graph->shape.seed,
                 status, status ? gdrt_last_error() : "it should have failed");
    if (status == GDRT_ERR_TASK)
        assert_fails(status, GDRT_ERR_TASK, "evaluate_node", "a planned failure");
    if (status != GDRT_OK)
        return false;
    assert_pattern(graph->futures[index], output->pattern);
    for (uint32_t i = 0; i < output->n_inputs; i++)
        if (graph->futures[output->inputs[i]])
            assert_ok(gdrt_wait(graph->futures[output->inputs[i]], PATIENCE_SECONDS));
    return true;
}

static void check_graph(shape_t shape)
{
    const size_t most = (size_t)shape.n_tasks * MOST_EDGES;
    graph_t graph = {.shape = shape,
                     .outputs = keep_memory(allocate(most, sizeof(output_t))),
                     .futures = new_futures(most)};
    for (uint32_t i = 0; i < shape.n_tasks; i++) {
        add_task(&graph);
        cancel_some(&graph);
        disturb(&graph);
    }
    uint32_t n_right = 0;
    for (uint32_t i = 0; i < graph.size; i++) {
        n_right += graph.futures[i] && check_output(&graph, i);
        gdrt_release(graph.futures[i / 2]);
        graph.futures[i / 2] = NULL;
    }
    assert_true(n_right > shape.n_tasks / 4);
}

static void check_graphs(shape_t shape)
{
    const char *asked = getenv("GDRT_TEST_GRAPHS");
    for (long left = asked ? strtol(asked, NULL, 10) : 1; left > 0; left--) {
        check_graph(shape);
        assert_int_equal(release_everything(NULL), 0);
        shape.seed += 100;
    }
}

TEST(a_graph_of_small_results_gives_the_serial_ones)
{
    check_graphs((shape_t){.seed = 1, .n_tasks = 3000, .reach = 20, .only_inline = true});
}

TEST(results_may_have_any_size_and_memory)
{
    check_graphs((shape_t){.seed = 2, .n_tasks = 400, .reach = 30, .pinned_percent = 30});
}

TEST(pins_and_priorities_change_no_result)
{
    check_graphs((shape_t){.seed = 3,
                           .n_tasks = 2000,
                           .reach = 100,
                           .only_inline = true,
                           .pinned_percent = 40,
                           .ranked_percent = 60});
}

TEST(a_failure_reaches_its_dependants_and_no_other_task)
{
    check_graphs((shape_t){.seed = 4,
                           .n_tasks = 2000,
                           .reach = 6,
                           .only_inline = true,
                           .pinned_percent = 10,
                           .failing_percent = 10,
                           .pausing_percent = 2});
}

TEST(a_cancel_reaches_at_most_its_dependants)
{
    check_graphs((shape_t){.seed = 5,
                           .n_tasks = 2000,
                           .reach = 10,
                           .only_inline = true,
                           .cancelled_percent = 6,
                           .pausing_percent = 5});
}

TEST(everything_may_happen_in_one_graph)
{
    check_graphs((shape_t){.seed = 6,
                           .n_tasks = 600,
                           .reach = 15,
                           .pinned_percent = 25,
                           .ranked_percent = 25,
                           .failing_percent = 8,
                           .cancelled_percent = 4,
                           .pausing_percent = 4});
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_graph_of_small_results_gives_the_serial_ones),
    ENTRY(results_may_have_any_size_and_memory),
    ENTRY(pins_and_priorities_change_no_result),
    ENTRY(a_failure_reaches_its_dependants_and_no_other_task),
    ENTRY(a_cancel_reaches_at_most_its_dependants),
    ENTRY(everything_may_happen_in_one_graph),
};

const suite_t graph_suite = {"graphs", tests, COUNT_OF(tests), register_kinds};
