#include "tasks/overhead.h"

#include "harness/futures.h"
#include "harness/samples.h"
#include "tasks/words.h"
#include "terminal/console.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>

static uint64_t empty_tasks_run; /* on this worker */

static gdrt_status_t do_nothing(gdrt_task_t *task)
{
    (void)task;
    empty_tasks_run++;
    return GDRT_OK;
}

static gdrt_status_t take_tally(gdrt_task_t *task)
{
    const uint64_t tally = empty_tasks_run;
    empty_tasks_run = 0;
    return word_return(task, tally);
}

static gdrt_status_t increment_argument(gdrt_task_t *task)
{
    return word_return(task, word_argument(task) + 1);
}

static gdrt_status_t increment_input(gdrt_task_t *task)
{
    uint64_t value;
    const gdrt_status_t status = word_input(task, 0, &value);
    return status == GDRT_OK ? word_return(task, value + 1) : status;
}

void overhead_register_tasks(void)
{
    gdrt_register("tasks.empty", do_nothing);
    gdrt_register("tasks.tally", take_tally);
    gdrt_register("tasks.increment", increment_argument);
    gdrt_register("tasks.link", increment_input);
}

bool overhead_run_empty(gdrt_t *rt, uint32_t count, submission_t submission)
{
    futures_t futures;
    if (!futures_reserve(&futures, count))
        return false;
    if (submission == AS_ONE_MAP)
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = "tasks.empty"), NULL, 0, count, futures.at);
    else
        for (uint32_t i = 0; i < count; i++)
            futures.at[i] = gdrt_call(rt, "tasks.empty", NULL, 0);
    const bool ok =
        console_check(gdrt_wait_all(futures.at, count, GDRT_FOREVER), "running empty tasks");
    futures_release(&futures);
    return ok;
}

bool overhead_check_empty(gdrt_t *rt, uint64_t count)
{
    uint32_t n_workers;
    uint64_t *tallies = words_per_worker(rt, "tasks.tally", 0, &n_workers);
    if (!tallies)
        return false;
    uint64_t total = 0;
    for (uint32_t i = 0; i < n_workers; i++)
        total += tallies[i];
    free(tallies);
    return word_check("the count of empty tasks that ran", total, count);
}

bool overhead_time_empty(gdrt_t *rt, uint32_t count, submission_t submission, double *seconds)
{
    const double start = seconds_now();
    const bool ok = overhead_run_empty(rt, count, submission);
    *seconds = seconds_now() - start;
    return ok && overhead_check_empty(rt, count);
}

static bool take_result(gdrt_future_t *future, uint64_t expected, const char *what)
{
    uint64_t found = 0;
    const bool ok = console_check(gdrt_get(future, &found, sizeof found), what);
    gdrt_release(future);
    return ok && word_check(what, found, expected);
}

bool overhead_time_round_trip(gdrt_t *rt, double *seconds)
{
    double trips[ROUND_TRIPS];
    for (uint64_t i = 0; i < ROUND_TRIPS; i++) {
        const double start = seconds_now();
        gdrt_future_t *future = gdrt_call(rt, "tasks.increment", &i, sizeof i);
        if (!take_result(future, i + 1, "the result of a round trip"))
            return false;
        trips[i] = seconds_now() - start;
    }
    *seconds = samples_median(&(samples_t){trips, ROUND_TRIPS});
    return true;
}

bool overhead_time_chain(gdrt_t *rt, uint32_t length, double *seconds)
{
    const uint64_t zero = 0;
    const double start = seconds_now();
    gdrt_future_t *last = gdrt_call(rt, "tasks.increment", &zero, sizeof zero);
    for (uint32_t i = 1; i < length; i++) {
        gdrt_future_t *before = last;
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "tasks.link", .inputs = &before, .n_inputs = 1),
                    &last);
        gdrt_release(before);
    }
    const bool ok = take_result(last, length, "the end of the chain");
    *seconds = (seconds_now() - start) / length;
    return ok;
}
