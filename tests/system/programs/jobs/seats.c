/* seats show   prints what each rank has been given, as its driver or a task finds it */
#include "scenario.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { LIST_MAX = 2048, BUS_ID_MAX = 32 };

/* Thread 0 is the caller. One that has just ended has no CPUs. */
static const char *list_cpus(pid_t thread, char list[LIST_MAX])
{
    cpu_set_t mask;
    *list = '\0';
    if (sched_getaffinity(thread, sizeof mask, &mask) != 0)
        return list;
    for (int cpu = 0, length = 0; cpu < CPU_SETSIZE && length < LIST_MAX; cpu++)
        if (CPU_ISSET(cpu, &mask))
            length += snprintf(list + length, LIST_MAX - length, length ? ",%d" : "%d", cpu);
    return list;
}

static void show_threads(void)
{
    glob_t threads;
    REQUIRE(glob("/proc/self/task/*", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char list[LIST_MAX];
        if (*list_cpus((pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10), list))
            say("thread rank=%d cpus=%s", own_rank(), list);
    }
    globfree(&threads);
}

static void show_rank(const char *role, const char *gpu, uint32_t team)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char list[LIST_MAX];
    say("%s rank=%d host=%s gpu=%s cpus=%s team=%u visible=[%s]", role, own_rank(), own_host(), gpu,
        list_cpus(0, list), team, visible ? visible : "unset");
    show_threads();
}

static gdrt_status_t show_worker(gdrt_task_t *task)
{
    char gpu[BUS_ID_MAX] = "";
#ifdef HAVE_CUDA
    int ordinal;
    if (gdrt_task_stream(task))
        REQUIRE(cudaGetDevice(&ordinal) == cudaSuccess &&
                cudaDeviceGetPCIBusId(gpu, sizeof gpu, ordinal) == cudaSuccess);
#endif
    show_rank("worker", gpu, gdrt_task_threads(task));
    return GDRT_OK;
}

static int show(gdrt_t *rt)
{
    show_rank("driver", "", 0);
    REQUIRE(finish(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "show_worker"))));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"show", show}};
    gdrt_register("show_worker", show_worker);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
