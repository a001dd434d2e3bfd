/* Ranks that are busy, idle or waiting for a long time.
 *
 * waiting busy SECONDS MEMORY MIB   worker 0 computes while others fetch an object from it
 * waiting idle                      goes through the ways of being idle; a flag ends each
 * waiting wake-up                   times how long sleepers take to notice an event
 * waiting nested                    a task waits for a child that never ends */
#include "scenario.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint32_t last_worker(const gdrt_t *rt)
{
    return GDRT_ON_WORKER(gdrt_worker_count(rt) - 1);
}

/* It cannot end before the fetches have, and so proves that they did not wait for it. */
static gdrt_status_t compute(gdrt_task_t *task)
{
    const double began = seconds_now();
    flag_raise("computing");
    while (seconds_now() < began + number_argument(0) || !flag_is_up("fetched"))
        if (seconds_now() > began + PATIENCE_SECONDS)
            return gdrt_task_fail(task, "nothing was fetched while this task ran");
    return GDRT_OK;
}

static int fetch_from_a_busy_worker(gdrt_t *rt)
{
    const pattern_t pattern = pattern_of(1, number_argument(2) * MIB);
    gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(0), pattern, memory_argument(1));
    REQUIRE_OK(gdrt_wait(made, GDRT_FOREVER));
    gdrt_future_t *computed = submit_one(rt, "compute", GDRT_ON_WORKER(0), NULL, NULL, 0);
    REQUIRE(flag_await("computing"));

    if (gdrt_worker_count(rt) > 1)
        REQUIRE(finish(submit_verify(rt, GDRT_ON_WORKER(1), made, pattern)));
    const void *bytes;
    size_t size;
    REQUIRE_OK(gdrt_view(made, &bytes, &size));
    REQUIRE(size == pattern.size && pattern_match(pattern, bytes) == size);
    flag_raise("fetched");
    gdrt_release(made);
    return !finish(computed);
}

/* Looks far less often than flag_await, whose own CPU time would be counted. */
static void doze_until(const char *flag)
{
    say("idle %s", flag);
    while (!flag_is_up(flag))
        sleep_seconds(0.1);
}

static gdrt_status_t doze(gdrt_task_t *task)
{
    doze_until(gdrt_task_args(task));
    return GDRT_OK;
}

static gdrt_future_t *submit_doze(gdrt_t *rt, const char *flag)
{
    return submit_one(rt, "doze", last_worker(rt), NULL, flag, strlen(flag) + 1);
}

static gdrt_status_t wait_for_a_dozer(gdrt_task_t *task)
{
    REQUIRE(finish(submit_doze(gdrt_task_runtime(task), "task-waits")));
    return GDRT_OK;
}

static void overfill_the_backlog(gdrt_t *rt)
{
    static const char ballast[64 * KIB] = "never-needed";
    gdrt_future_t *gate = submit_doze(rt, "submission-waits");
    for (int i = 0; i < 64; i++)
        gdrt_release(submit_one(rt, "raise_flag", ANY_WORKER, gate, ballast, sizeof ballast));
    REQUIRE(finish(gate));
}

static int idle_in_every_way(gdrt_t *rt)
{
    const pattern_t pattern = pattern_of(1, 64 * KIB);
    gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(0), pattern, GDRT_MEMORY_DEVICE);
    REQUIRE(finish(submit_verify(rt, last_worker(rt), made, pattern)));
    gdrt_release(made);

    doze_until("no-tasks");
    REQUIRE(finish(submit_doze(rt, "driver-waits")));
    REQUIRE(finish(submit_one(rt, "wait_for_a_dozer", GDRT_ON_WORKER(0), NULL, NULL, 0)));
    overfill_the_backlog(rt);
    return EXIT_SUCCESS;
}

typedef struct span {
    double began, ended;
} span_t;

/* Long enough for all to fall asleep, short beside their tick, and out of step with it. */
static double pause_of(uint64_t round)
{
    return 1e-3 * (double)(3 + draw(1, round, 10));
}

static gdrt_status_t nap(gdrt_task_t *task)
{
    span_t span = {.began = seconds_now()};
    sleep_seconds(pause_of(*(const uint64_t *)gdrt_task_args(task)));
    span.ended = seconds_now();
    return gdrt_task_return(task, &span, sizeof span);
}

static gdrt_future_t *submit_nap(gdrt_t *rt, uint32_t where, gdrt_future_t *after, uint64_t round)
{
    return submit_one(rt, "nap", where, after, &round, sizeof round);
}

static span_t take_span(gdrt_future_t *future)
{
    span_t span;
    REQUIRE_OK(gdrt_get(future, &span, sizeof span));
    gdrt_release(future);
    return span;
}

static void time_wake_ups(gdrt_t *rt, const char *client)
{
    for (uint64_t round = 0; round < 15; round++) {
        sleep_seconds(pause_of(round));
        const double submitted = seconds_now();
        gdrt_future_t *first = submit_nap(rt, last_worker(rt), NULL, round);
        gdrt_future_t *second = submit_nap(rt, GDRT_ON_WORKER(0), first, round);
        const span_t late = take_span(second);
        const double resumed = seconds_now();
        const span_t early = take_span(first);
        say("delays client=%s start=%f dependant=%f waiter=%f", client, early.began - submitted,
            late.began - early.ended, resumed - late.ended);
    }
}

static gdrt_status_t time_wake_ups_in_a_task(gdrt_task_t *task)
{
    time_wake_ups(gdrt_task_runtime(task), "task");
    return GDRT_OK;
}

static int wake_sleepers(gdrt_t *rt)
{
    time_wake_ups(rt, "driver");
    return !finish(submit_one(rt, "time_wake_ups", GDRT_ON_WORKER(0), NULL, NULL, 0));
}

static gdrt_status_t child(gdrt_task_t *task)
{
    (void)task;
    say("child %d %d", own_rank(), getpid());
    sleep_seconds(PATIENCE_SECONDS);
    return GDRT_OK;
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    gdrt_t *rt = gdrt_task_runtime(task);
    say("parent %d %d", own_rank(), getpid());
    gdrt_future_t *future = submit_one(rt, "child", last_worker(rt), NULL, NULL, 0);
    const gdrt_status_t status = gdrt_wait(future, GDRT_FOREVER);
    gdrt_release(future);
    return status;
}

/* Returns 0 whatever happens: it is the runtime that must turn a loss into a failure. */
static int wait_for_a_parent(gdrt_t *rt)
{
    finish(submit_one(rt, "parent", GDRT_ON_WORKER(0), NULL, NULL, 0));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"busy", fetch_from_a_busy_worker},
                                           {"idle", idle_in_every_way},
                                           {"wake-up", wake_sleepers},
                                           {"nested", wait_for_a_parent}};
    gdrt_register("compute", compute);
    gdrt_register("doze", doze);
    gdrt_register("wait_for_a_dozer", wait_for_a_dozer);
    gdrt_register("nap", nap);
    gdrt_register("time_wake_ups", time_wake_ups_in_a_task);
    gdrt_register("child", child);
    gdrt_register("parent", parent);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
