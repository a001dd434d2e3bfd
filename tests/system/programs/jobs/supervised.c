/* Whole jobs under `gdrt run`. */
#include "scenario.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_TASKS = 256, RESULT_WORDS = 4096 };

static void *volatile leaked;

static void leak(size_t mibs)
{
    void **block = malloc(mibs * MIB);
    REQUIRE(block);
    memset(block, 1, mibs * MIB);
    *block = leaked;
    leaked = block;
}

static gdrt_status_t return_number(gdrt_task_t *task, uint64_t number)
{
    return gdrt_task_return(task, &number, sizeof number);
}

/* Its result stays on its worker. */
static gdrt_status_t solve(gdrt_task_t *task)
{
    void *output;
    struct rusage usage;
    const uint64_t index = *(const uint64_t *)gdrt_task_args(task);
    if (number_argument(1))
        leak(number_argument(1));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, RESULT_WORDS * sizeof index, &output));
    for (uint64_t i = 0; i < RESULT_WORDS; i++)
        ((uint64_t *)output)[i] = index + i;
    getrusage(RUSAGE_SELF, &usage);
    say("solved index=%" PRIu64 " pid=%d peak_mib=%ld", index, getpid(), usage.ru_maxrss / 1024);
    sleep_seconds(0.005);
    return GDRT_OK;
}

static gdrt_status_t load_model(gdrt_task_t *task, void **state)
{
    (void)task, (void)state;
    if (number_argument(2))
        leak(number_argument(2));
    return GDRT_OK;
}

/* solve TASKS LEAKED_MIB MODEL_MIB */
static int drive_solver(gdrt_t *rt)
{
    static gdrt_future_t *results[MOST_TASKS];
    static uint64_t words[RESULT_WORDS];
    const uint64_t count = number_argument(0);
    for (uint64_t i = 0; i < count; i++)
        results[i] = gdrt_call(rt, "solver", &i, sizeof i);
    for (uint64_t i = 0; i < count; i++)
        REQUIRE_OK(gdrt_wait(results[i], GDRT_FOREVER));
    for (uint64_t i = 0; i < count; i++) {
        REQUIRE_OK(gdrt_get(results[i], words, sizeof words));
        for (uint64_t j = 0; j < RESULT_WORDS; j++)
            REQUIRE(words[j] == i + j);
        gdrt_release(results[i]);
    }
    say("right count=%" PRIu64, count);
    return 0;
}

static void come_to_grief(void)
{
    if (argument_is(0, "exit"))
        exit((int)number_argument(1));
    (void)raise(argument_is(0, "stop") ? SIGSTOP : SIGKILL);
}

/* The first attempt leaves a file in the job's folder, and does not return. */
static gdrt_status_t fall_once(gdrt_task_t *task)
{
    const char *folder;
    char path[4200];
    if (++*shared_counter("attempts") > 1)
        return return_number(task, 42);
    TRY(gdrt_task_folder(task, &folder));
    (void)snprintf(path, sizeof path, "%s/litter", folder);
    FILE *file = fopen(path, "w");
    REQUIRE(file && fclose(file) == 0);
    come_to_grief();
    return GDRT_OK;
}

/* worker kill|stop|exit STATUS, where the last is also the driver's */
static int drive_falling_worker(gdrt_t *rt)
{
    say("answer value=%" PRIu64, take_number(gdrt_call(rt, "fall_once", NULL, 0)));
    return (int)number_argument(1);
}

/* scheduler kill|stop|exit STATUS */
static int drive_falling_scheduler(gdrt_t *rt)
{
    REQUIRE(finish(submit_identify(rt, ANY_WORKER)));
    say("driver pid=%d", getpid());
    come_to_grief();
    return 0;
}

/* bereaved kill: loses its only worker, and returns at the flag "end". */
static int drive_bereaved(gdrt_t *rt)
{
    gdrt_future_t *fallen = submit_one(rt, "fall_once", GDRT_ON_WORKER(0), NULL, NULL, 0);
    say("bereaved status=%d", gdrt_wait(fallen, GDRT_FOREVER));
    gdrt_release(fallen);
    REQUIRE(flag_await("end"));
    return 0;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"solve", drive_solver},
                                           {"worker", drive_falling_worker},
                                           {"scheduler", drive_falling_scheduler},
                                           {"bereaved", drive_bereaved}};
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "solver", .host = solve, .setup = load_model));
    gdrt_register("fall_once", fall_once);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
