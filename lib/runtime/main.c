#include "base/thread.h"
#include "runtime/exit_guard.h"
#include "runtime/runtime.h"

#include <gdrt/runtime.h>

/* The runtime of a lost job is never freed: a peer that lives may still write to its buffers. */
static runtime_t *volatile abandoned;

/* Called with the lock. OpenMP's settings belong to the thread, so this is on the worker's own. */
static void work(runtime_t *runtime)
{
    loop_unlock(runtime->loop);
    const openmp_team_t team = openmp_take_team(runtime->seat.threads);
    loop_lock(runtime->loop);
    if (!runtime_schedules(runtime))
        runtime->callers_team = team;
    worker_run(runtime->worker, (worker_team_t){team.threads, team.get_threads, team.set_threads,
                                                team.is_in_region});
}

/* Called with the lock, and only once heartbeats run, since it can take long. */
static void sweep_scratch(runtime_t *runtime)
{
    if (runtime->group.node_rank != 0)
        return;
    loop_unlock(runtime->loop);
    folder_sweep(runtime->folder);
    loop_lock(runtime->loop);
}

static void leave_no_trace(runtime_t *runtime)
{
    folder_free(runtime->folder);
    place_restore(runtime->binding);
    openmp_restore_team(&runtime->callers_team);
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
    if (!runtime->job.lost) {
        loop_unlock(runtime->loop);
        client_adopt_thread(&runtime->client->own);
        *status = driver(&runtime->client->own, argc, argv);
        client_adopt_thread(NULL);
        loop_lock(runtime->loop);
        client_retire_driver(runtime->client);
    }
    const bool ok = job_end_as_scheduler(runtime, *status == 0);
    if (has_thread) {
        loop_unlock(runtime->loop);
        pthread_join(worker_thread, NULL);
        loop_lock(runtime->loop);
    }
    return ok;
}

static bool run(runtime_t *runtime, gdrt_driver_fn driver, int argc, char **argv, int *status)
{
    fault_t fault;
    bool ok;
    exit_guard_watch(runtime);
    exit_guard_watch_thread(runtime);
    loop_lock(runtime->loop);
    if (!loop_start_progress_thread(runtime->loop, &fault))
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault.text);
    job_begin(runtime);
    sweep_scratch(runtime);
    if (runtime_schedules(runtime)) {
        ok = lead(runtime, driver, argc, argv, status);
    } else {
        work(runtime);
        ok = job_end_as_worker(runtime);
    }
    if (ok) { /* the progress thread may still have the last messages to send */
        loop_unlock(runtime->loop);
        group_meet(&runtime->group);
        loop_lock(runtime->loop);
    }
    loop_halt(runtime->loop);
    loop_unlock(runtime->loop);
    exit_guard_watch_thread(NULL);
    if (ok) /* a process whose job was lost must not exit with 0 either */
        exit_guard_watch(NULL);
    return ok;
}

static bool check_driver(const runtime_t *runtime, gdrt_driver_fn driver)
{
    fault_t fault;
    return group_agree(&runtime->group,
                       driver || !runtime_schedules(runtime) ||
                           FAIL(&fault, GDRT_ERR_INVALID, "gdrt_main: the driver is NULL"),
                       &fault);
}

static int run_job(runtime_t *runtime, gdrt_driver_fn driver, int argc, char **argv)
{
    if (!group_open(&runtime->group)) {
        free(runtime);
        return EXIT_FAILURE;
    }
    int status = 0;
    if (!check_driver(runtime, driver) || !runtime_start(runtime)) {
        status = EXIT_FAILURE;
    } else if (!run(runtime, driver, argc, argv, &status)) {
        group_abandon(&runtime->group);
        fault_publish(&runtime->job.cause);
        leave_no_trace(runtime);
        abandoned = runtime;
        return status ? status : EXIT_FAILURE;
    }
    runtime_dismantle(runtime);
    leave_no_trace(runtime);
    group_close(&runtime->group);
    free(runtime);
    return status;
}

int gdrt_main(int argc, char **argv, gdrt_driver_fn driver)
{
    static atomic_bool is_running;
    if (atomic_exchange(&is_running, true)) {
        log_line(LOG_LEVEL_ERROR, "gdrt_main is running already in this process");
        return EXIT_FAILURE;
    }
    runtime_t *runtime = abandoned ? NULL : calloc(1, sizeof *runtime);
    if (!runtime)
        log_line(LOG_LEVEL_ERROR, "gdrt_main cannot start: %s",
                 abandoned ? "this process's last job was lost" : "out of heap memory");
    const int status = runtime ? run_job(runtime, driver, argc, argv) : EXIT_FAILURE;
    is_running = false;
    return status;
}
