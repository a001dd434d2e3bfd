/* gdrt_main: a job that has the whole program to itself. */
#include "base/thread.h"
#include "runtime/exit_guard.h"
#include "runtime/runtime.h"
#include "runtime/signals.h"

#include <gdrt/checkpoint.h>
#include <gdrt/runtime.h>

/* Called with the lock. OpenMP's settings belong to the thread, so this is on the worker's own. */
static void work(runtime_t *runtime)
{
    runtime_take_team(runtime);
    worker_run(runtime->worker);
}

static void *run_worker_thread(void *arg)
{
    runtime_t *runtime = arg;
    exit_guard_watch_thread(runtime);
    loop_lock(runtime->loop);
    work(runtime);
    loop_unlock(runtime->loop);
    exit_guard_watch_thread(NULL);
    return NULL;
}

/* Called with the lock. False if the job was lost. */
static bool lead(runtime_t *runtime, gdrt_driver_fn driver, int argc, char **argv, int *status)
{
    pthread_t worker_thread;
    fault_t fault;
    const bool has_thread =
        runtime->worker &&
        thread_start_for_tasks(&worker_thread, "gdrt-worker", run_worker_thread, runtime, &fault);
    if (runtime->worker && !has_thread)
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault.text);
    if (!runtime->job.lost && driver) { /* without one, only a guest gets past the start */
        loop_unlock(runtime->loop);
        client_adopt_thread(&runtime->client->own);
        *status = driver(&runtime->client->own, argc, argv);
        client_adopt_thread(NULL);
        loop_lock(runtime->loop);
        runtime->job.status = *status;
        client_retire_driver(runtime->client);
    }
    const bool yields = *status == GDRT_EXIT_DRAINED && runtime->drain.stage != DRAIN_NONE;
    const bool ok = job_end_as_scheduler(runtime, *status == 0 || yields);
    if (runtime_has_drained(runtime))
        *status = GDRT_EXIT_DRAINED;
    if (has_thread) {
        loop_unlock(runtime->loop);
        pthread_join(worker_thread, NULL);
        loop_lock(runtime->loop);
    }
    return ok;
}

static bool run(runtime_t *runtime, gdrt_driver_fn driver, int argc, char **argv, int *status)
{
    bool ok;
    runtime_launch(runtime);
    if (runtime_schedules(runtime)) {
        ok = lead(runtime, driver, argc, argv, status);
    } else {
        work(runtime);
        ok = job_end_as_worker(runtime);
    }
    runtime_halt(runtime, ok);
    return ok;
}

static bool open_group(group_t *group)
{
    fault_t fault;
    if (!supervision_open(&fault)) {
        log_line(LOG_LEVEL_ERROR, "gdrt_main cannot start: %s", fault.text);
        return false;
    }
    if (supervision_is_heir())
        group_open_alone(group);
    return supervision_is_heir() || group_open(group);
}

static int run_job(gdrt_driver_fn driver, int argc, char **argv)
{
    group_t group;
    runtime_t *runtime = open_group(&group) ? runtime_new(&group) : NULL;
    if (!runtime)
        return EXIT_FAILURE;
    int status = 0;
    runtime->lacks_driver = !driver;
    const bool ok =
        runtime_start(runtime) ? run(runtime, driver, argc, argv, &status) : runtime->is_too_late;
    runtime_end(runtime);
    return ok || status ? status : drain_failure_status();
}

int gdrt_main(int argc, char **argv, gdrt_driver_fn driver)
{
    fault_t fault;
    if (!runtime_claim(&fault)) {
        log_line(LOG_LEVEL_ERROR, "gdrt_main cannot start: %s", fault.text);
        return EXIT_FAILURE;
    }
    signals_catch();
    const int status = run_job(driver, argc, argv);
    runtime_unclaim();
    return status;
}
