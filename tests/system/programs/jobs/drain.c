/* Jobs that are told to drain. Each rank first prints its pid.
 *
 * drain steps COUNT      marked tasks, which the flag "go" releases; the even ones have large
 * results drain last-words       one such task, and nothing more to run after it drain nested a
 * task that makes do with 0 if its child fails drain stuck HOW        a task that is "deaf", or
 * that "listens" for its cancellation drain driver HOW       after a failed wait it "exits" with 1,
 * "ignores" that, or "hangs" drain unwaited         it returns 0 with tasks pending drain polite
 * STATUS    it returns that once it learns of the drain drain embedded HOW     phases and exchanges
 * in an MPI program, which "stops" or "finalises" */
#include "scenario.h"

#include <gdrt/mpi.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_STEPS = 64, LARGE = 100000, CHILDS_ANSWER = 42 };

static pattern_t result_of(uint64_t index)
{
    return pattern_of(index, index % 2 ? 8 : LARGE);
}

static gdrt_status_t step(gdrt_task_t *task)
{
    const uint64_t index = *(const uint64_t *)gdrt_task_args(task);
    say("started index=%" PRIu64, index);
    REQUIRE(flag_await("go"));
    return output_pattern(task, 0, result_of(index), GDRT_MEMORY_HOST);
}

static gdrt_future_t *submit_marked(gdrt_t *rt, const char *kind, uint64_t number)
{
    gdrt_future_t *future;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = kind, .args = &number, .args_size = sizeof number,
                                .flags = GDRT_SAVE),
                &future);
    return future;
}

static int report(gdrt_status_t status)
{
    if (status == GDRT_ERR_DRAINED)
        say("drained %s", gdrt_last_error());
    else
        REQUIRE_OK(status);
    return status != GDRT_OK;
}

static gdrt_status_t take_steps(gdrt_t *rt, uint32_t count)
{
    gdrt_future_t *futures[MOST_STEPS] = {0};
    for (uint32_t i = 0; i < count; i++)
        futures[i] = submit_marked(rt, "step", i);
    gdrt_status_t status = gdrt_wait_all(futures, count, GDRT_FOREVER);
    for (uint32_t i = 0; i < count; i++) {
        const void *bytes;
        size_t size;
        if (status == GDRT_OK && (status = gdrt_view(futures[i], &bytes, &size)) == GDRT_OK)
            REQUIRE(size == result_of(i).size && pattern_match(result_of(i), bytes) == size);
        gdrt_release(futures[i]);
    }
    return status;
}

static int steps(gdrt_t *rt)
{
    return report(take_steps(rt, number_argument(0)));
}

static int last_words(gdrt_t *rt)
{
    gdrt_future_t *future = submit_marked(rt, "step", 0);
    REQUIRE_OK(gdrt_wait(future, GDRT_FOREVER));
    sleep_seconds(0.5); /* longer than a drain takes */
    const void *bytes;
    size_t size;
    REQUIRE_OK(gdrt_view(future, &bytes, &size));
    say("answer size=%zu draining=%d", size, gdrt_is_draining(rt));
    gdrt_release(future);
    return 0;
}

static gdrt_status_t child(gdrt_task_t *task)
{
    return gdrt_task_return(task, &(uint64_t){CHILDS_ANSWER}, sizeof(uint64_t));
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    say("started index=0");
    REQUIRE(flag_await("go"));
    uint64_t answer = 0;
    gdrt_future_t *future = gdrt_call(gdrt_task_runtime(task), "child", NULL, 0);
    gdrt_get(future, &answer, sizeof answer);
    gdrt_release(future);
    return gdrt_task_return(task, &answer, sizeof answer);
}

static gdrt_status_t slow(gdrt_task_t *task)
{
    say("started index=0");
    while (!flag_is_up("go") && !(argument_is(0, "listens") && gdrt_task_is_cancelled(task)))
        sleep_seconds(0.01);
    const uint64_t answer = flag_is_up("go") ? CHILDS_ANSWER : 0;
    return gdrt_task_return(task, &answer, sizeof answer);
}

/* It asks twice, to give what comes too late the time to arrive. */
static int print_answer(gdrt_future_t *future)
{
    uint64_t answer;
    if (gdrt_wait(future, GDRT_FOREVER) != GDRT_OK)
        sleep_seconds(0.3);
    const int status = report(gdrt_get(future, &answer, sizeof answer));
    if (!status)
        say("answer value=%" PRIu64, answer);
    gdrt_release(future);
    return status;
}

static int nested(gdrt_t *rt)
{
    return print_answer(submit_marked(rt, "parent", 0));
}

static int stuck(gdrt_t *rt)
{
    return print_answer(submit_marked(rt, "slow", 0));
}

static int careless_driver(gdrt_t *rt)
{
    REQUIRE(report(take_steps(rt, MOST_STEPS)));
    if (argument_is(0, "exits"))
        exit(1);
    if (argument_is(0, "hangs"))
        sleep_seconds(10 * PATIENCE_SECONDS);
    return 0;
}

static int unwaited(gdrt_t *rt)
{
    for (uint32_t i = 0; i < MOST_STEPS; i++)
        gdrt_release(submit_marked(rt, "step", i));
    return 0;
}

static int polite(gdrt_t *rt)
{
    gdrt_release(submit_marked(rt, "step", 0));
    while (!gdrt_is_draining(rt))
        sleep_seconds(0.01);
    say("returning");
    return (int)number_argument(0);
}

static void pass_round(gdrt_exchange_t *exchange)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    uint64_t counts[MOST_STEPS] = {0};
    counts[(own_rank() + 1) % size] = 1;
    int sent = own_rank(), received = -1;
    REQUIRE_OK(
        gdrt_exchange_start(exchange, &GDRT_EXCHANGE_DESC(.item_size = sizeof sent, .send = &sent,
                                                          .send_counts = counts, .recv = &received,
                                                          .recv_capacity = 1)));
    REQUIRE_OK(gdrt_exchange_wait(exchange, GDRT_FOREVER, NULL));
    REQUIRE(received == (own_rank() + size - 1) % size);
}

static void simulate(gdrt_t *rt, MPI_Comm comm)
{
    gdrt_exchange_t *exchange;
    REQUIRE_OK(gdrt_exchange_new(rt, comm, &exchange));
    gdrt_status_t status = GDRT_OK;
    uint64_t phase = 0;
    for (; status == GDRT_OK; phase++) {
        REQUIRE_OK(gdrt_phase_begin(rt));
        gdrt_release(gdrt_call(rt, "child", NULL, 0));
        status = gdrt_phase_end(rt);
        pass_round(exchange);
        if (phase == 3)
            say("started index=%d", own_rank());
    }
    REQUIRE(status == GDRT_ERR_DRAINED && gdrt_is_draining(rt));
    REQUIRE(gdrt_phase_begin(rt) == GDRT_OK && gdrt_phase_end(rt) == GDRT_ERR_DRAINED);
    say("drained phase=%" PRIu64, phase);
    gdrt_exchange_free(exchange);
}

static int embedded(const char *how)
{
    int provided;
    gdrt_t *rt;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    REQUIRE_OK(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    simulate(rt, MPI_COMM_WORLD);
    const bool stops = strcmp(how, "stops") == 0;
    REQUIRE(!stops || gdrt_stop(rt) == GDRT_ERR_DRAINED);
    MPI_Finalize();
    return stops ? GDRT_EXIT_DRAINED : 0;
}

static void on_own_signal(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"steps", steps},       {"last-words", last_words},  {"nested", nested}, {"stuck", stuck},
        {"unwaited", unwaited}, {"driver", careless_driver}, {"polite", polite}};
    say("process rank=%d pid=%d", own_rank(), (int)getpid());
    signal(SIGUSR2, on_own_signal);
    gdrt_register("step", step);
    gdrt_register("child", child);
    gdrt_register("parent", parent);
    gdrt_register("slow", slow);
    const int status = argc > 2 && strcmp(argv[1], "embedded") == 0
                           ? embedded(argv[2])
                           : scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
    REQUIRE(signal(SIGUSR1, SIG_IGN) == SIG_DFL && signal(SIGUSR2, SIG_IGN) == on_own_signal);
    return status;
}
