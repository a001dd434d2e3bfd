/* openmp teams [warm]   prints the OpenMP teams of tasks, and the caller's around gdrt_main;
 *                       with "warm", OpenMP's threads exist before the job does
 * openmp clients        OpenMP threads of the driver and of tasks submit and wait */
#include "scenario.h"

#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS_THREADS = 5, MEDDLERS_THREADS = 7, N_CLIENTS = 4, N_CALLS = 40, LIST_MAX = 2048 };

static const char *list_own_cpus(char list[LIST_MAX])
{
    cpu_set_t mask;
    REQUIRE(sched_getaffinity(0, sizeof mask, &mask) == 0);
    int length = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE && length < LIST_MAX; cpu++)
        if (CPU_ISSET(cpu, &mask))
            length += snprintf(list + length, LIST_MAX - length, length ? ",%d" : "%d", cpu);
    return list;
}

static void print_thread(const char *when)
{
    char list[LIST_MAX];
    say("thread when=%s rank=%d number=%d place=%d cpus=%s", when, own_rank(), omp_get_thread_num(),
        omp_get_place_num(), list_own_cpus(list));
}

static void print_team(const char *when)
{
#pragma omp parallel
    print_thread(when);
}

static gdrt_status_t show_team(gdrt_task_t *task)
{
    const char *when = gdrt_task_args(task);
    say("task when=%s rank=%d threads=%u", when, own_rank(), gdrt_task_threads(task));
    print_team(when);
    return GDRT_OK;
}

static gdrt_status_t meddle(gdrt_task_t *task)
{
    (void)task;
    omp_set_num_threads(MEDDLERS_THREADS);
    print_team("meddling");
    return GDRT_OK;
}

static void run_here(gdrt_task_t *task, const char *kind, const char *when)
{
    REQUIRE(finish(submit_one(gdrt_task_runtime(task), kind, GDRT_ON_WORKER(gdrt_task_worker(task)),
                              NULL, when, strlen(when) + 1)));
}

/* Its children run on this very thread, while it waits. */
static gdrt_status_t show_team_after_a_wait(gdrt_task_t *task)
{
    run_here(task, "meddle", "");
    return show_team(task);
}

static gdrt_status_t meddle_and_wait(gdrt_task_t *task)
{
    omp_set_num_threads(MEDDLERS_THREADS);
    run_here(task, "show_team", gdrt_task_args(task));
    REQUIRE(omp_get_max_threads() == MEDDLERS_THREADS);
    return GDRT_OK;
}

static void run_everywhere(gdrt_t *rt, const char *kind, const char *when)
{
    REQUIRE(finish(gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = kind, .args = when, .args_size = strlen(when) + 1))));
}

static int show_teams(gdrt_t *rt)
{
    run_everywhere(rt, "show_team", "first");
    run_everywhere(rt, "meddle", "");
    run_everywhere(rt, "show_team", "after-a-meddler");
    run_everywhere(rt, "show_team_after_a_wait", "after-a-meddling-child");
    run_everywhere(rt, "meddle_and_wait", "under-a-meddling-parent");
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    for (uint32_t w = 0; w < stats->n_workers; w++)
        say("worker rank=%u cpus=%s", stats->workers[w]->rank, stats->workers[w]->cpus);
    gdrt_stats_free(stats);
    return EXIT_SUCCESS;
}

static gdrt_status_t sum_up_to(gdrt_task_t *task)
{
    const uint64_t last = *(const uint64_t *)gdrt_task_args(task);
    uint64_t sum = 0;
    /* Dealt by hand, so that it is wrong if the task is told a wrong number of threads. */
#pragma omp parallel reduction(+ : sum)
    for (uint64_t i = (uint64_t)omp_get_thread_num(); i <= last; i += gdrt_task_threads(task))
        sum += i;
    return gdrt_task_return(task, &sum, sizeof sum);
}

/* The threads that are not clients sit at the region's barrier, where they run no tasks. */
static void call_from_threads(gdrt_t *rt, int first_client, int last_client)
{
    int n_right = 0;
#pragma omp parallel num_threads(N_CLIENTS) reduction(+ : n_right)
    {
        const int thread = omp_get_thread_num();
        for (int i = 0; i < N_CALLS && thread >= first_client && thread <= last_client; i++) {
            const uint64_t last = (uint64_t)thread * N_CALLS + (uint64_t)i;
            n_right += take_number(gdrt_call(rt, "sum_up_to", &last, sizeof last)) ==
                       last * (last + 1) / 2;
        }
    }
    REQUIRE(n_right == (last_client - first_client + 1) * N_CALLS);
}

static void call_from_each_choice_of_threads(gdrt_t *rt)
{
    call_from_threads(rt, 0, N_CLIENTS - 1);
    call_from_threads(rt, 1, 1);
    call_from_threads(rt, 1, N_CLIENTS - 1);
    say("served rank=%d", own_rank());
}

static gdrt_status_t be_a_client(gdrt_task_t *task)
{
    call_from_each_choice_of_threads(gdrt_task_runtime(task));
    return GDRT_OK;
}

static int serve_threads(gdrt_t *rt)
{
    call_from_each_choice_of_threads(rt);
    run_everywhere(rt, "be_a_client", "");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"teams", show_teams}, {"clients", serve_threads}};
    gdrt_register("show_team", show_team);
    gdrt_register("meddle", meddle);
    gdrt_register("show_team_after_a_wait", show_team_after_a_wait);
    gdrt_register("meddle_and_wait", meddle_and_wait);
    gdrt_register("sum_up_to", sum_up_to);
    gdrt_register("be_a_client", be_a_client);

    omp_set_num_threads(CALLERS_THREADS);
    if (strcmp(argv[argc - 1], "warm") == 0)
        print_team("before");
    else
        print_thread("before");
    const int status = scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
    print_team("after");
    return status;
}
