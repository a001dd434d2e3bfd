/* Jobs under `gdrt run`, whose workers die at known points.
 *
 * survivors cost              results of every worker, and how often each is made
 * survivors heir              what a replacement has
 * survivors killer KIND       one task kills every worker that it meets; KIND is own or shared
 * survivors source HOW        a lost result whose input was put, or lent and withdrawn
 * survivors multi-rank
 * survivors deaths N WORKERS  each of the first WORKERS dies N times
 * survivors status N          the driver returns N after a death
 * survivors hold [die]        every worker is in a long task; rank 0 waits, or is killed
 *
 * Outcomes are printed as "NAME: STATUS MESSAGE". */
#include "scenario.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VICTIM = 1, MOST_WORKERS = 8, N_TINY = 3000, KILLER = 1234 };

static uint64_t count_run(const char *name, uint64_t number)
{
    char counter[64];
    snprintf(counter, sizeof counter, "%s.%" PRIu64, name, number);
    return ++*shared_counter(counter);
}

static void tell_outcome(const char *name, gdrt_future_t *future)
{
    const void *data;
    size_t size;
    const gdrt_status_t status = gdrt_view(future, &data, &size);
    say("%s: %d %s", name, status, status == GDRT_OK ? "" : gdrt_last_error());
    gdrt_release(future);
}

static gdrt_status_t die_once(gdrt_task_t *task)
{
    if (count_run("death", *(const uint64_t *)gdrt_task_args(task)) == 1) {
        say("dying at=%f", seconds_now());
        raise(SIGKILL);
    }
    return GDRT_OK;
}

/* It ends on the heir, or fails for want of one. */
static gdrt_future_t *submit_death(gdrt_t *rt, uint32_t worker)
{
    static uint64_t serial;
    serial++;
    return submit_one(rt, "die_once", GDRT_ON_WORKER(worker), NULL, &serial, sizeof serial);
}

static gdrt_status_t make_counted(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    count_run("made", pattern->start);
    return output_pattern(task, 0, *pattern, GDRT_MEMORY_DEVICE);
}

static int count_the_cost(gdrt_t *rt)
{
    enum { LARGE, SMALL, UNREAD, N_SORTS };
    const uint32_t count = gdrt_worker_count(rt) * N_SORTS;
    gdrt_future_t *results[MOST_WORKERS * N_SORTS];
    pattern_t patterns[MOST_WORKERS * N_SORTS];
    for (uint32_t i = 0; i < count; i++) {
        patterns[i] = (pattern_t){i, i % N_SORTS == SMALL ? 8 : 256 * KIB};
        results[i] = submit_one(rt, "make_counted", GDRT_ON_WORKER(i / N_SORTS), NULL, &patterns[i],
                                sizeof *patterns);
    }
    REQUIRE_OK(gdrt_wait_all(results, count, GDRT_FOREVER));
    REQUIRE(finish(submit_death(rt, VICTIM)));
    for (uint32_t i = 0; i < count; i++) {
        if (i % N_SORTS != UNREAD)
            REQUIRE(finish(submit_verify(rt, ANY_WORKER, results[i], patterns[i])));
        gdrt_release(results[i]);
    }
    return EXIT_SUCCESS;
}

static gdrt_status_t set_up_reader(gdrt_task_t *task, void **state)
{
    static uint32_t worker;
    worker = gdrt_task_worker(task);
    *state = &worker;
    count_run("set-up", worker);
    return GDRT_OK;
}

static void tear_down_reader(void *state)
{
    count_run("tear-down", *(uint32_t *)state);
}

static gdrt_status_t read_broadcast(gdrt_task_t *task)
{
    const uint32_t *worker = gdrt_task_state(task);
    REQUIRE(worker && *worker == gdrt_task_worker(task));
    say("reader worker=%u node=%u host=%s pid=%d", *worker, gdrt_task_node(task), own_host(),
        getpid());
    return verify_input(task, 0, *(const pattern_t *)gdrt_task_args(task));
}

static gdrt_future_t *share(gdrt_future_t *(*how)(gdrt_t *, const void *, size_t), gdrt_t *rt,
                            pattern_t pattern)
{
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    gdrt_future_t *future = how(rt, bytes, pattern.size);
    free(bytes);
    return future;
}

/* The second round of readers is submitted without waiting for the death, or for the heir. */
static int meet_the_heir(gdrt_t *rt)
{
    const uint32_t n_workers = gdrt_worker_count(rt);
    const pattern_t pattern = pattern_of(1, 4 * MIB);
    gdrt_future_t *shared = share(gdrt_broadcast, rt, pattern);
    const gdrt_task_desc_t readers =
        GDRT_TASK_DESC(.kind = "read_broadcast", .args = &pattern, .args_size = sizeof pattern,
                       .inputs = &shared, .n_inputs = 1);
    REQUIRE(finish(gdrt_run_per_worker(rt, &readers)));
    gdrt_future_t *death = submit_death(rt, VICTIM);
    REQUIRE(flag_await("death.1"));
    REQUIRE(finish(gdrt_run_per_worker(rt, &readers)));
    REQUIRE(finish(death));
    REQUIRE(gdrt_worker_count(rt) == n_workers);
    gdrt_release(shared);
    return EXIT_SUCCESS;
}

static gdrt_status_t square(gdrt_task_t *task)
{
    const uint64_t number = *(const uint64_t *)gdrt_task_args(task), result = number * number;
    if (number == KILLER) {
        count_run("killer", 0);
        raise(SIGKILL);
    }
    return gdrt_task_return(task, &result, sizeof result);
}

static int meet_a_killer(gdrt_t *rt)
{
    static uint64_t numbers[N_TINY];
    static gdrt_future_t *squares[N_TINY];
    for (uint64_t i = 0; i < N_TINY; i++)
        numbers[i] = i;
    if (argument_is(0, "shared"))
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = "square"), numbers, sizeof *numbers, N_TINY, squares);
    else
        for (uint64_t i = 0; i < N_TINY; i++)
            squares[i] = gdrt_call(rt, i == KILLER ? "poison" : "square", &i, sizeof i);
    gdrt_future_t *dependant = submit_copy(rt, ANY_WORKER, squares[KILLER], GDRT_MEMORY_HOST);
    for (uint64_t i = 0; i < N_TINY; i++)
        REQUIRE(i == KILLER || take_number(squares[i]) == i * i);
    tell_outcome("killer", squares[KILLER]);
    tell_outcome("dependant", dependant);
    tell_outcome("later", submit_identify(rt, ANY_WORKER));
    return EXIT_SUCCESS;
}

static int lose_what_came_of_a_source(gdrt_t *rt)
{
    const pattern_t pattern = pattern_of(1, 4 * MIB);
    const bool is_lent = argument_is(0, "lent");
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    gdrt_future_t *source = is_lent ? gdrt_publish(rt, bytes, pattern.size, GDRT_MEMORY_HOST, NULL)
                                    : gdrt_put(rt, bytes, pattern.size);
    gdrt_future_t *copy = submit_copy(rt, GDRT_ON_WORKER(VICTIM), source, GDRT_MEMORY_HOST);
    REQUIRE_OK(gdrt_wait(copy, GDRT_FOREVER));
    if (is_lent)
        REQUIRE(finish(gdrt_withdraw(source)));
    else
        gdrt_release(source);
    pattern_fill(pattern_of(2, pattern.size), bytes);
    REQUIRE(finish(submit_death(rt, VICTIM)));
    tell_outcome("reader", submit_verify(rt, ANY_WORKER, copy, pattern));
    tell_outcome("result", copy);
    tell_outcome("later", submit_identify(rt, ANY_WORKER));
    free(bytes);
    return EXIT_SUCCESS;
}

static int submit_a_multi_rank_task(gdrt_t *rt)
{
    gdrt_future_t *future;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "identify", .n_ranks = 2), &future);
    tell_outcome("multi-rank", future);
    tell_outcome("later", submit_identify(rt, ANY_WORKER));
    return EXIT_SUCCESS;
}

static int die_repeatedly(gdrt_t *rt)
{
    for (uint32_t worker = 0; worker < number_argument(1); worker++)
        for (uint32_t i = 0; i < number_argument(0); i++)
            tell_outcome("death", submit_death(rt, worker));
    tell_outcome("pinned", submit_identify(rt, GDRT_ON_WORKER(0)));
    tell_outcome("later", submit_identify(rt, ANY_WORKER));
    return EXIT_SUCCESS;
}

static int return_after_a_death(gdrt_t *rt)
{
    REQUIRE(finish(submit_death(rt, VICTIM)));
    return (int)number_argument(0);
}

static int hold_the_workers(gdrt_t *rt)
{
    hold_every_worker(rt, "never");
    say("holding");
    if (argument_is(0, "die"))
        raise(SIGKILL);
    flag_await("never");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"cost", count_the_cost},
        {"heir", meet_the_heir},
        {"killer", meet_a_killer},
        {"source", lose_what_came_of_a_source},
        {"multi-rank", submit_a_multi_rank_task},
        {"deaths", die_repeatedly},
        {"status", return_after_a_death},
        {"hold", hold_the_workers},
    };
    say("process pid=%d", getpid());
    gdrt_register("die_once", die_once);
    gdrt_register("make_counted", make_counted);
    gdrt_register("square", square);
    gdrt_register("poison", square);
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "read_broadcast", .host = read_broadcast,
                                       .setup = set_up_reader, .teardown = tear_down_reader));
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
