/* A job that others join.
 *
 * growing hold N    waits for N workers, leaves a result on each, and reads those at the flag "go"
 * growing wait      waits briefly for a second worker */
#include "scenario.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_WORKERS = 8 };

static gdrt_status_t make_counted(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    char counter[64];
    snprintf(counter, sizeof counter, "made.%" PRIu64, pattern->start);
    ++*shared_counter(counter);
    say("made worker=%u", gdrt_task_worker(task));
    return output_pattern(task, 0, *pattern, GDRT_MEMORY_DEVICE);
}

/* By a map, whose tasks can be run again elsewhere. Each waits until all have a worker. */
static gdrt_status_t make_together(gdrt_task_t *task)
{
    ++*shared_counter("started");
    while (*shared_counter("started") < gdrt_worker_count(gdrt_task_runtime(task)))
        sleep_seconds(0.01);
    return make_counted(task);
}

static int hold(gdrt_t *rt)
{
    const uint32_t count = (uint32_t)number_argument(0);
    REQUIRE_OK(gdrt_wait_for_workers(rt, count, GDRT_FOREVER));
    pattern_t patterns[MOST_WORKERS] = {0};
    gdrt_future_t *results[MOST_WORKERS];
    for (uint32_t i = 0; i < count; i++)
        patterns[i] = (pattern_t){i, MIB};
    REQUIRE_OK(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "make_together"), patterns, sizeof *patterns,
                        count, results));
    REQUIRE_OK(gdrt_wait_all(results, count, GDRT_FOREVER));
    say("holding workers=%u", gdrt_worker_count(rt));
    REQUIRE(flag_await("go"));
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(finish(submit_verify(rt, ANY_WORKER, results[i], patterns[i])));
        gdrt_release(results[i]);
    }
    say("verified results=%u", count);
    return EXIT_SUCCESS;
}

static int wait_briefly(gdrt_t *rt)
{
    say("waited status=%d", gdrt_wait_for_workers(rt, 2, 0.05));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"hold", hold}, {"wait", wait_briefly}};
    gdrt_register("make_together", make_together);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
