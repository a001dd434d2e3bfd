/* lifecycle SCENARIO [NUMBER]     drivers that start, end or wait in awkward ways
 * GDRT_TEST_EXTRA_KIND            a further name for this rank to register
 * GDRT_TEST_LATE_SECONDS          how long this rank dawdles before and after gdrt_main */
#include "common/exchange.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gdrt_status_t nap(gdrt_task_t *task)
{
    sleep_seconds(*(const double *)gdrt_task_args(task));
    return GDRT_OK;
}

/* Fails unless it has the signals and the stack that a main thread would have. */
static gdrt_status_t feel_at_home(gdrt_task_t *task)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    volatile char locals[6 * MIB];
    for (size_t i = sizeof locals; i > 0; i -= KIB)
        locals[i - 1] = 1;
    return sigismember(&blocked, SIGTERM) ? gdrt_task_fail(task, "SIGTERM is blocked") : GDRT_OK;
}

static int run_a_demanding_task(gdrt_t *rt, long unused)
{
    (void)unused;
    return !finish(gdrt_call(rt, "feel_at_home", NULL, 0));
}

static gdrt_future_t *submit_nap(gdrt_t *rt, uint32_t where, double seconds)
{
    return submit_one(rt, "nap", where, NULL, &seconds, sizeof seconds);
}

static int report_workers(gdrt_t *rt, long unused)
{
    (void)unused;
    gdrt_stats_t *stats;
    if (gdrt_stats_collect(rt, &stats) != GDRT_OK)
        return EXIT_FAILURE;
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        say("rank=%u host=%s device=%s gpu=%s cpus=%s", worker->rank, worker->host, worker->device,
            worker->gpu, worker->cpus);
    }
    gdrt_stats_free(stats);
    return EXIT_SUCCESS;
}

/* The chain needs the scheduler between its links, and the driver makes no call meanwhile. */
static int compute_while_tasks_run(gdrt_t *rt, long unused)
{
    (void)unused;
    gdrt_future_t *gate = submit_hold(rt, ANY_WORKER, "submitted");
    gdrt_future_t *first = submit_raise(rt, ANY_WORKER, gate, "first");
    gdrt_future_t *last = submit_raise(rt, ANY_WORKER, first, "last");
    flag_raise("submitted");
    const bool advanced = flag_await("last");
    return finish(gate) && finish(first) && finish(last) && advanced ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int time_out_beside_a_long_task(gdrt_t *rt, long unused)
{
    (void)unused;
    gdrt_future_t *held = submit_hold(rt, ANY_WORKER, "timed-out");
    const bool timed_out = await_holding("timed-out") && gdrt_wait(held, 0.05) == GDRT_ERR_TIMEOUT;
    flag_raise("timed-out");
    return finish(held) && timed_out ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int hold_until_told(gdrt_t *rt, long unused)
{
    (void)unused;
    gdrt_future_t *held = submit_hold(rt, GDRT_ON_WORKER(0), "go");
    if (await_holding("go"))
        say("holding");
    return !finish(held);
}

/* Returns with tasks queued, a shuffle under way, results unfetched and futures unreleased. */
static void leave_work_behind(gdrt_t *rt, uint64_t seed)
{
    enum { N_PARTITIONS = 5 };
    const uint32_t n_workers = gdrt_worker_count(rt);
    gdrt_future_t *slow =
        submit_nap(rt, GDRT_ON_WORKER(draw(seed, 0, n_workers)), 1e-3 * (double)draw(seed, 1, 50));
    gdrt_release(submit_raise(rt, ANY_WORKER, slow, "ran-to-the-end"));
    for (uint64_t i = 0; i < draw(seed, 2, 40); i++) {
        const pattern_t pattern = pattern_of(i, draw(seed, 10 + i, 200 * KIB));
        gdrt_future_t *made = submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE);
        gdrt_release(submit_verify(rt, GDRT_ON_WORKER(i % n_workers), made, pattern));
    }
    gdrt_future_t *receipts[N_PARTITIONS];
    exchange_submit(rt,
                    &(exchange_t){.seed = seed,
                                  .n_inputs = 3,
                                  .n_partitions = N_PARTITIONS,
                                  .largest_piece = 100 * KIB,
                                  .memory = GDRT_MEMORY_DEVICE},
                    receipts);
    gdrt_wait(receipts[0], 1e-4 * (double)draw(seed, 3, 50));
}

static int leave_in_a_hurry(gdrt_t *rt, long seed)
{
    leave_work_behind(rt, (uint64_t)seed);
    return EXIT_SUCCESS;
}

static int return_status(gdrt_t *rt, long status)
{
    leave_work_behind(rt, (uint64_t)status);
    return (int)status;
}

static const struct {
    const char *name;
    int (*run)(gdrt_t *rt, long number);
} scenarios[] = {{"workers", report_workers},
                 {"demanding", run_a_demanding_task},
                 {"compute", compute_while_tasks_run},
                 {"time-out", time_out_beside_a_long_task},
                 {"hold", hold_until_told},
                 {"hurry", leave_in_a_hurry},
                 {"return", return_status}};

static int drive(gdrt_t *rt, int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(scenarios); i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            return scenarios[i].run(rt, argc > 2 ? strtol(argv[2], NULL, 10) : 0);
    fprintf(stderr, "lifecycle: no such scenario\n");
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *extra_kind = getenv("GDRT_TEST_EXTRA_KIND");
    const char *late = getenv("GDRT_TEST_LATE_SECONDS");
    const double late_seconds = late ? strtod(late, NULL) : 0;
    if (extra_kind)
        gdrt_register(extra_kind, nap);
    gdrt_register("nap", nap);
    gdrt_register("feel_at_home", feel_at_home);
    register_common_kinds();
    register_exchange_kinds();
    sleep_seconds(late_seconds);
    const int status = gdrt_main(argc, argv, drive);
    sleep_seconds(late_seconds);
    return status;
}
