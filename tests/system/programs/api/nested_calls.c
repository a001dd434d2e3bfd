/* The driver's ways to submit, wait and cancel, used from a task. */
#include "blends.h"

enum { COUNT = 40 };

static gdrt_status_t map_and_gather(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    uint64_t seeds[COUNT], values[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        seeds[i] = scramble(gdrt_task_index(task)) + i;
    gdrt_future_t *first[COUNT], *second[COUNT];
    TRY(gdrt_map(own, &GDRT_TASK_DESC(.kind = "blend"), seeds, sizeof *seeds, COUNT, first));
    TRY(gdrt_map_futures(
        own, &GDRT_TASK_DESC(.kind = "blend", .args = seeds, .args_size = sizeof *seeds), first,
        COUNT, second));
    gdrt_release_all(first, COUNT);
    TRY(gdrt_gather(second, COUNT, values, sizeof values));
    gdrt_release_all(second, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(task, values[i] == blend_with(seeds[0], blend_of(seeds[i])));
    return GDRT_OK;
}

static gdrt_status_t drain_queue(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    gdrt_queue_t *queue = gdrt_queue_new(own);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    for (uint64_t i = 0; i < COUNT; i++)
        TRY(gdrt_queue_add(queue, submit_blend(own, ANY_WORKER, i, NULL), i));
    for (uint64_t taken = 0, tag; taken < 2 * COUNT; taken++) {
        gdrt_future_t *future;
        while (gdrt_queue_next(queue, taken % 2 ? 0 : PATIENCE_SECONDS, &future, &tag) ==
               GDRT_ERR_TIMEOUT)
            REQUIRE(task, seconds_now() < deadline);
        REQUIRE(task, gives(future, blend_of(tag)));
        if (tag < COUNT)
            TRY(gdrt_queue_add(queue, submit_blend(own, ANY_WORKER, COUNT + tag, NULL),
                               COUNT + tag));
    }
    gdrt_queue_free(queue);
    return GDRT_OK;
}

static gdrt_status_t take_any(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    gdrt_future_t *futures[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        futures[i] =
            submit_flaky(own, draw(1, i, gdrt_worker_count(own) + 1), (flaky_t){i, i % 2}, 1, NULL);
    for (size_t taken = 0, index; taken < COUNT; taken++) {
        TRY(gdrt_wait_any(futures, COUNT, PATIENCE_SECONDS, &index));
        REQUIRE(task, gives(futures[index], blend_of(index)));
        futures[index] = NULL;
    }
    return GDRT_OK;
}

static gdrt_status_t survive_children(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    const uint32_t here = GDRT_ON_WORKER(gdrt_task_worker(task));
    gdrt_future_t *futures[] = {submit_fail(own, here, "the child"),
                                submit_flaky(own, here, (flaky_t){1, 2}, 2, NULL)};
    REQUIRE(task, failed_with(gdrt_wait(futures[0], PATIENCE_SECONDS), GDRT_ERR_TASK, "the child"));
    TRY(gdrt_wait(futures[1], PATIENCE_SECONDS));
    REQUIRE(task, strstr(gdrt_last_error(), "the child")); /* and not a nested attempt's */
    gdrt_release_all(futures, COUNT_OF(futures));
    return GDRT_OK;
}

/* The child is pinned to this worker, which cannot start it until the parent waits. */
static gdrt_status_t cancel_child(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    gdrt_future_t *child = submit_blend(own, GDRT_ON_WORKER(gdrt_task_worker(task)), 1, NULL);
    gdrt_future_t *futures[] = {submit_blend(own, ANY_WORKER, 2, child), child};
    TRY(gdrt_cancel(child));
    REQUIRE(task,
            failed_with(gdrt_wait_all(futures, 2, PATIENCE_SECONDS), GDRT_ERR_CANCELLED, "cancel"));
    REQUIRE(task, !gdrt_task_is_cancelled(task));
    gdrt_release_all(futures, COUNT_OF(futures));
    return GDRT_OK;
}

static gdrt_status_t collect_figures(gdrt_task_t *task)
{
    gdrt_stats_t *stats;
    TRY(gdrt_stats_collect(gdrt_task_runtime(task), &stats));
    const uint32_t n_workers = stats->n_workers;
    gdrt_stats_free(stats);
    REQUIRE(task, n_workers == gdrt_worker_count(gdrt_task_runtime(task)));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("map_and_gather", map_and_gather);
    gdrt_register("drain_queue", drain_queue);
    gdrt_register("take_any", take_any);
    gdrt_register("survive_children", survive_children);
    gdrt_register("cancel_child", cancel_child);
    gdrt_register("collect_figures", collect_figures);
}

TEST(a_task_maps_and_gathers)
{
    check_in_tasks("map_and_gather");
}

TEST(a_task_waits_on_a_queue_and_polls_it)
{
    check_in_tasks("drain_queue");
}

TEST(a_task_waits_for_any_of_its_children)
{
    check_in_tasks("take_any");
}

TEST(a_task_survives_a_failed_child_and_keeps_its_own_last_error)
{
    check_in_tasks("survive_children");
}

TEST(a_task_cancels_its_child)
{
    check_in_tasks("cancel_child");
}

TEST(a_task_collects_the_workers_figures)
{
    check_in_tasks("collect_figures");
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_maps_and_gathers),
    ENTRY(a_task_waits_on_a_queue_and_polls_it),
    ENTRY(a_task_waits_for_any_of_its_children),
    ENTRY(a_task_survives_a_failed_child_and_keeps_its_own_last_error),
    ENTRY(a_task_cancels_its_child),
    ENTRY(a_task_collects_the_workers_figures),
};

const suite_t nested_call_suite = {"nested-calls", tests, COUNT_OF(tests), register_kinds};
