/* Clients that submit far more than GDRT_PENDING_MEMORY holds, and wait for none of it.
 *
 * pressure flood CLIENT SHAPE COUNT BYTES   COUNT tasks, each with BYTES of arguments
 * pressure stall driver calls COUNT BYTES   the same, with the workers held until the flag "go"
 *
 * CLIENT is driver, threads (of the driver), task or tasks (one on each worker). SHAPE is calls,
 * chain, map, or parents (tasks that submit and wait themselves). */
#include "scenario.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { N_THREADS = 4 };

/* Counted outside the runtime: the tasks whose submission has returned, and those that have run. */
static _Atomic uint64_t *n_submitted, *n_run;

/* Slower than a submission, so that only back-pressure keeps the backlog short. */
static gdrt_status_t dawdle(gdrt_task_t *task)
{
    REQUIRE(gdrt_task_args_size(task) == number_argument(3));
    sleep_seconds(30e-6);
    ++*n_run;
    return GDRT_OK;
}

static gdrt_status_t echo(gdrt_task_t *task)
{
    return gdrt_task_return(task, gdrt_task_args(task), gdrt_task_args_size(task));
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    const uint64_t number = atomic_load(n_run);
    REQUIRE(take_number(gdrt_call(gdrt_task_runtime(task), "echo", &number, sizeof number)) ==
            number);
    return dawdle(task);
}

static void report_backlog(int64_t backlog)
{
    say("backlog tasks=%" PRId64, backlog);
}

static int64_t count_submissions(uint32_t count)
{
    const uint64_t submitted = atomic_fetch_add(n_submitted, count) + count;
    return (int64_t)(submitted - *n_run);
}

static void submit_map(gdrt_t *rt, const gdrt_task_desc_t *desc, uint32_t count)
{
    gdrt_future_t **futures = allocate(count, sizeof(gdrt_future_t *));
    void *items = allocate(count, desc->args_size);
    REQUIRE_OK(
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = desc->kind), items, desc->args_size, count, futures));
    report_backlog(count_submissions(count));
    for (uint32_t i = 0; i < count; i++)
        gdrt_release(futures[i]);
    free(items);
    free(futures);
}

static void submit_one_by_one(gdrt_t *rt, gdrt_task_desc_t desc, uint32_t count)
{
    gdrt_future_t *previous = NULL, *next;
    int64_t longest = 0;
    desc.inputs = &previous;
    for (uint32_t i = 0; i < count; i++) {
        desc.n_inputs = previous && argument_is(1, "chain");
        REQUIRE_OK(gdrt_submit(rt, &desc, &next));
        gdrt_release(previous);
        previous = next;
        const int64_t backlog = count_submissions(1);
        longest = backlog > longest ? backlog : longest;
    }
    gdrt_release(previous);
    report_backlog(longest);
}

static void *flood(void *rt)
{
    void *args = allocate(number_argument(3), 1);
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = argument_is(1, "parents") ? "parent" : "dawdle", .args = args,
                       .args_size = number_argument(3));
    if (argument_is(1, "map"))
        submit_map(rt, &desc, number_argument(2));
    else
        submit_one_by_one(rt, desc, number_argument(2));
    free(args);
    return NULL;
}

static gdrt_status_t flood_from_a_task(gdrt_task_t *task)
{
    flood(gdrt_task_runtime(task));
    return GDRT_OK;
}

static void flood_from_threads(gdrt_t *rt)
{
    pthread_t threads[N_THREADS];
    for (int i = 0; i < N_THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, flood, rt) == 0);
    for (int i = 0; i < N_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static int start_the_flood(gdrt_t *rt)
{
    if (argument_is(0, "driver"))
        flood(rt);
    else if (argument_is(0, "threads"))
        flood_from_threads(rt);
    else if (argument_is(0, "task"))
        REQUIRE(finish(gdrt_call(rt, "flood", NULL, 0)));
    else
        REQUIRE(finish(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "flood"))));
    return EXIT_SUCCESS;
}

static int flood_held_workers(gdrt_t *rt)
{
    hold_every_worker(rt, "go");
    return start_the_flood(rt);
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"flood", start_the_flood},
                                           {"stall", flood_held_workers}};
    n_submitted = shared_counter("submitted");
    n_run = shared_counter("run");
    gdrt_register("dawdle", dawdle);
    gdrt_register("echo", echo);
    gdrt_register("parent", parent);
    gdrt_register("flood", flood_from_a_task);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
