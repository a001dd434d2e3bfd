/* One task on every worker, or on every node. */
#include "blends.h"
#include "holds.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct place {
    uint32_t index, worker, node;
} place_t;

static gdrt_status_t tell_place(gdrt_task_t *task)
{
    const place_t place = {gdrt_task_index(task), gdrt_task_worker(task), gdrt_task_node(task)};
    return gdrt_task_return(task, &place, sizeof place);
}

/* Worker i makes i units of the pattern, after those of the workers before it. */
static gdrt_status_t make_share(gdrt_task_t *task)
{
    const uint64_t unit = *(const uint64_t *)gdrt_task_args(task), i = gdrt_task_index(task);
    const pattern_t share =
        pattern_slice(pattern_of(unit, 0), i * (i + 1) / 2 * unit - i * unit, i * unit);
    return output_pattern(task, 0, share, i % 2 ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST);
}

static gdrt_status_t fail_on_last_worker(gdrt_task_t *task)
{
    if (gdrt_task_worker(task) == gdrt_worker_count(gdrt_task_runtime(task)) - 1)
        return gdrt_task_fail(task, "the last one gave up");
    return output_pattern(task, 0, pattern_of(1, 10 * KIB), GDRT_MEMORY_DEVICE);
}

static gdrt_status_t staged_path(gdrt_task_t *task, char path[PATH_MAX])
{
    const char *folder;
    TRY(gdrt_task_folder(task, &folder));
    snprintf(path, PATH_MAX, "%s/staged-for-node-%u", folder, gdrt_task_node(task));
    return GDRT_OK;
}

static gdrt_status_t stage(gdrt_task_t *task)
{
    char path[PATH_MAX];
    TRY(staged_path(task, path));
    REQUIRE(task, mkdir(path, 0700) == 0);
    return GDRT_OK;
}

static gdrt_status_t find_staged(gdrt_task_t *task)
{
    char path[PATH_MAX];
    TRY(staged_path(task, path));
    REQUIRE(task, access(path, F_OK) == 0);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("tell_place", tell_place);
    gdrt_register("make_share", make_share);
    gdrt_register("fail_on_last_worker", fail_on_last_worker);
    gdrt_register("stage", stage);
    gdrt_register("find_staged", find_staged);
}

static const place_t *places_of(gdrt_future_t *future, uint32_t count)
{
    place_t *places = keep_memory(allocate(count, sizeof *places));
    assert_ok(gdrt_get(keep(future), places, count * sizeof *places));
    return places;
}

static const place_t *places_of_workers(void)
{
    return places_of(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "tell_place")),
                     gdrt_worker_count(rt));
}

TEST(every_worker_runs_once_and_the_results_come_in_their_order)
{
    const place_t *places = places_of_workers();
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++) {
        assert_int_equal(places[i].index, i);
        assert_int_equal(places[i].worker, i);
    }
}

TEST(workers_share_a_node_exactly_if_they_share_a_host)
{
    const place_t *places = places_of_workers();
    const gdrt_stats_t *stats = collect_stats();
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        assert_true(places[i].node < gdrt_node_count(rt));
        for (uint32_t j = 0; j < i; j++)
            assert_int_equal(places[i].node == places[j].node,
                             strcmp(stats->workers[i]->host, stats->workers[j]->host) == 0);
    }
}

TEST(every_node_runs_once_and_the_results_come_in_their_order)
{
    const place_t *workers = places_of_workers();
    const place_t *nodes = places_of(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "tell_place")),
                                     gdrt_node_count(rt));
    for (uint32_t i = 0; i < gdrt_node_count(rt); i++) {
        assert_int_equal(nodes[i].index, i);
        assert_int_equal(nodes[i].node, i);
        assert_int_equal(workers[nodes[i].worker].node, i);
    }
}

TEST(results_of_any_size_and_memory_are_joined_and_can_be_an_input)
{
    static const uint64_t units[] = {0, 3, 20 * KIB + 1};
    const uint64_t n_workers = gdrt_worker_count(rt);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const pattern_t whole = pattern_of(units[i], n_workers * (n_workers - 1) / 2 * units[i]);
        gdrt_future_t *joined =
            keep(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "make_share", .args = &units[i],
                                                         .args_size = sizeof *units)));
        assert_ok(outcome(submit_verify(rt, LAST_WORKER, joined, whole)));
        assert_pattern(joined, whole);
    }
}

TEST(the_future_waits_for_the_last_worker)
{
    hold_worker(LAST_WORKER);
    gdrt_future_t *all = keep(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "tell_place")));
    settle();
    assert_int_equal(gdrt_wait(all, 0.01), GDRT_ERR_TIMEOUT);
    end_holds();
    assert_ok(gdrt_wait(all, PATIENCE_SECONDS));
}

TEST(one_failure_fails_the_whole)
{
    assert_fails(outcome(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "fail_on_last_worker"))),
                 GDRT_ERR_TASK, "fail_on_last_worker", "the last one gave up");
    gdrt_future_t *failed = keep(submit_fail(rt, ANY_WORKER, "a bad input"));
    assert_fails(outcome(gdrt_run_per_node(
                     rt, &GDRT_TASK_DESC(.kind = "tell_place", .inputs = &failed, .n_inputs = 1))),
                 GDRT_ERR_TASK, "a bad input");
}

TEST(each_worker_has_the_inputs_and_its_own_retries)
{
    const flaky_t flaky = {4, 2};
    gdrt_future_t *input = submit_blend(rt, ANY_WORKER, 3, NULL);
    gdrt_future_t *all = keep(gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "flaky_blend", .args = &flaky, .args_size = sizeof flaky,
                            .inputs = &input, .n_inputs = 1, .retries = 2)));
    gdrt_release(input);
    uint64_t *values = keep_memory(allocate(gdrt_worker_count(rt), sizeof *values));
    assert_ok(gdrt_get(all, values, gdrt_worker_count(rt) * sizeof *values));
    for (uint32_t i = 0; i < gdrt_worker_count(rt); i++)
        assert_int_equal(values[i], blend_with(4, blend_of(3)));
}

TEST(what_a_node_stages_is_there_for_all_its_workers)
{
    gdrt_future_t *staged = keep(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "stage")));
    assert_ok(outcome(gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "find_staged", .inputs = &staged, .n_inputs = 1))));
}

static const struct CMUnitTest tests[] = {
    ENTRY(every_worker_runs_once_and_the_results_come_in_their_order),
    ENTRY(workers_share_a_node_exactly_if_they_share_a_host),
    ENTRY(every_node_runs_once_and_the_results_come_in_their_order),
    ENTRY(results_of_any_size_and_memory_are_joined_and_can_be_an_input),
    ENTRY(the_future_waits_for_the_last_worker),
    ENTRY(one_failure_fails_the_whole),
    ENTRY(each_worker_has_the_inputs_and_its_own_retries),
    ENTRY(what_a_node_stages_is_there_for_all_its_workers),
};

const suite_t everywhere_suite = {"everywhere", tests, COUNT_OF(tests), register_kinds};
