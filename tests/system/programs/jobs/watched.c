/* Jobs to look into. Each lasts until the flag "go", unless it says otherwise.
 *
 * watched eventful   a straggler, a skewed input, a spill under a budget of 64 MiB, and a failure
 * watched stuck      a task that does not end, and one that needs its result
 * watched lent       waits for a buffer whose future it has not released
 * watched flood      empty tasks, as fast as they go; the counter "rounds" tells how far it is
 * watched naps N MS  that many tasks of that length, and no more
 * watched abandon    cancels a task, and fails while the one before it holds a worker
 * watched relay      a result goes three times round the workers, and no more */
#include "scenario.h"

#include <stdlib.h>
#include <unistd.h>

#define ODD_KIND "</script><b id=\"odd\">'\n\033[31m\xc2\x9b\xff"
#define ODD_MESSAGE "<img id=\"odd\" src=x onerror=\"alert(1)\">\nsecond line \\ \033[2J"

enum { N_STEPS = 24, STRAGGLER = 7, N_PARTS = 8, N_HOARDED = 12, FLOOD_TASKS = 20000 };

static gdrt_status_t nap(gdrt_task_t *task)
{
    sleep_seconds(*(const double *)gdrt_task_args(task));
    return GDRT_OK;
}

static gdrt_status_t digest(gdrt_task_t *task)
{
    sleep_seconds(0.04 * (double)gdrt_task_input_size(task, 0) / MIB);
    return GDRT_OK;
}

static gdrt_status_t do_nothing(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

static void run_map(gdrt_t *rt, const char *kind, const double *lengths, size_t count)
{
    gdrt_future_t **results = calloc(count, sizeof(gdrt_future_t *));
    REQUIRE(results);
    REQUIRE_OK(gdrt_map(rt, &GDRT_TASK_DESC(.kind = kind), lengths, lengths ? sizeof *lengths : 0,
                        count, results));
    REQUIRE_OK(gdrt_wait_all(results, count, GDRT_FOREVER));
    for (size_t i = 0; i < count; i++)
        gdrt_release(results[i]);
    free(results);
}

static void run_naps(gdrt_t *rt, size_t count, double seconds, double straggler_seconds)
{
    double *lengths = calloc(count, sizeof *lengths);
    REQUIRE(lengths);
    for (size_t i = 0; i < count; i++)
        lengths[i] = i == STRAGGLER ? straggler_seconds : seconds;
    run_map(rt, "nap", lengths, count);
    free(lengths);
}

static uint32_t in_turn(gdrt_t *rt, uint32_t turn)
{
    return GDRT_ON_WORKER(turn % gdrt_worker_count(rt));
}

static void digest_skewed_parts(gdrt_t *rt)
{
    gdrt_future_t *digests[N_PARTS];
    for (uint32_t i = 0; i < N_PARTS; i++) {
        const pattern_t pattern = {i, (i == 1 ? 24 : 1) * (size_t)MIB};
        gdrt_future_t *part = submit_make(rt, in_turn(rt, i + 1), pattern, GDRT_MEMORY_HOST);
        digests[i] = submit_one(rt, "digest", in_turn(rt, i), part, NULL, 0);
        gdrt_release(part);
    }
    for (uint32_t i = 0; i < N_PARTS; i++)
        REQUIRE(finish(digests[i]));
}

static int be_eventful(gdrt_t *rt)
{
    run_naps(rt, N_STEPS, 0.03, 1.0);
    digest_skewed_parts(rt);
    gdrt_future_t *hoard[N_HOARDED];
    for (uint32_t i = 0; i < N_HOARDED; i++)
        hoard[i] =
            submit_make(rt, in_turn(rt, 0), (pattern_t){i, 8 * (size_t)MIB}, GDRT_MEMORY_HOST);
    REQUIRE_OK(gdrt_wait_all(hoard, N_HOARDED, GDRT_FOREVER));
    run_map(rt, ODD_KIND, NULL, 3);
    gdrt_future_t *failure = submit_fail(rt, ANY_WORKER, ODD_MESSAGE);
    REQUIRE(gdrt_wait(failure, GDRT_FOREVER) != GDRT_OK);
    gdrt_release(failure);

    gdrt_future_t *held = submit_hold(rt, in_turn(rt, 1), "go");
    REQUIRE(await_holding("go"));
    say("holding workers=%u", gdrt_worker_count(rt));
    REQUIRE(finish(held));
    for (uint32_t i = 0; i < N_HOARDED; i++)
        gdrt_release(hoard[i]);
    return EXIT_SUCCESS;
}

static int be_stuck(gdrt_t *rt)
{
    gdrt_future_t *held = submit_hold(rt, in_turn(rt, 0), "go");
    gdrt_future_t *after = submit_one(rt, "nothing", ANY_WORKER, held, NULL, 0);
    REQUIRE(await_holding("go"));
    say("holding workers=%u", gdrt_worker_count(rt));
    REQUIRE(finish(after));
    gdrt_release(held);
    return EXIT_SUCCESS;
}

static int await_a_loan(gdrt_t *rt)
{
    static const char buffer[4 * KIB];
    gdrt_future_t *lent = gdrt_publish(rt, buffer, sizeof buffer, GDRT_MEMORY_HOST, NULL);
    gdrt_future_t *back = gdrt_withdraw(gdrt_retain(lent));
    say("holding workers=%u", gdrt_worker_count(rt));
    while (!flag_is_up("go"))
        REQUIRE(gdrt_wait(back, 0.5) == GDRT_ERR_TIMEOUT);
    gdrt_release(lent);
    return finish(back) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int abandon(gdrt_t *rt)
{
    gdrt_future_t *held = submit_hold(rt, in_turn(rt, 0), "go");
    gdrt_future_t *after = submit_one(rt, "nothing", ANY_WORKER, held, NULL, 0);
    REQUIRE(await_holding("go"));
    REQUIRE_OK(gdrt_cancel(after));
    REQUIRE(gdrt_wait(after, GDRT_FOREVER) == GDRT_ERR_CANCELLED);
    gdrt_release(after);
    gdrt_release(held);
    say("holding workers=%u", gdrt_worker_count(rt));
    return EXIT_FAILURE;
}

static int flood(gdrt_t *rt)
{
    while (!flag_is_up("go")) {
        run_map(rt, "nothing", NULL, FLOOD_TASKS);
        if (++*shared_counter("rounds") == 1)
            say("flooding pid=%d", (int)getpid());
    }
    say("flooded tasks=%zu", (size_t)*shared_counter("rounds") * FLOOD_TASKS);
    return EXIT_SUCCESS;
}

static int take_naps(gdrt_t *rt)
{
    const double seconds = number_argument(1) / 1e3;
    run_naps(rt, number_argument(0), seconds, seconds);
    return EXIT_SUCCESS;
}

static int relay(gdrt_t *rt)
{
    gdrt_future_t *baton = submit_make(rt, in_turn(rt, 0), (pattern_t){1, MIB}, GDRT_MEMORY_DEVICE);
    for (uint32_t turn = 1; turn <= 3 * gdrt_worker_count(rt); turn++) {
        gdrt_future_t *next = submit_copy(rt, in_turn(rt, turn), baton, GDRT_MEMORY_DEVICE);
        gdrt_release(baton);
        baton = next;
    }
    return finish(baton) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"eventful", be_eventful}, {"stuck", be_stuck}, {"abandon", abandon},  {"flood", flood},
        {"naps", take_naps},       {"relay", relay},    {"lent", await_a_loan}};
    gdrt_register("nap", nap);
    gdrt_register("digest", digest);
    gdrt_register("nothing", do_nothing);
    REQUIRE_OK(gdrt_register(ODD_KIND, do_nothing));
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
