#include "runtime/exit_guard.h"

#include "base/clock.h"

#include <pthread.h>
#include <unistd.h>

static runtime_t *_Atomic watched;
static atomic_bool forbids_success;
static pid_t watched_process;
static pthread_key_t watched_thread;

static void report_exit(runtime_t *runtime, const char *call)
{
    if (runtime->job.lost || runtime_is_attached(runtime))
        return;
    const char *kind = runtime->worker ? worker_current_kind(runtime->worker) : NULL;
    char reason[FAULT_TEXT_MAX] = "";
    text_append(reason, sizeof reason, "%s called %s while the job was running",
                runtime->group.label.text, call);
    if (kind)
        text_append(reason, sizeof reason, ", during task '%s'", kind);
    if (runtime->embedding.is_on && !kind)
        text_append(reason, sizeof reason, "; call gdrt_stop first");
    else
        text_append(reason, sizeof reason, "; return from the %s instead",
                    runtime_schedules(runtime) && !kind ? "driver" : "task");
    /* The launcher may kill the scheduler before that has heard. */
    if (!runtime_schedules(runtime) && !runtime_me(runtime)->is_supervised)
        log_line(LOG_LEVEL_ERROR, "%s", reason);
    job_lose(runtime, "%s", reason);
    loop_turn(runtime->loop);
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    runtime_t *runtime = watched;
    if (getpid() != watched_process) /* a child of fork may exit as it likes */
        return;
    if (!runtime) {
        if (atomic_exchange(&forbids_success, false) && (status & 0xff) == 0)
            exit(drain_failure_status()); // NOLINT(cert-env32-c)
        return;
    }
    watched = NULL;
    /* exit() may have been called by a signal handler, on a thread that holds the lock. */
    if (loop_try_lock(runtime->loop, SECOND)) {
        char call[32] = "";
        text_append(call, sizeof call, "exit(%d)", status);
        report_exit(runtime, call);
        loop_halt(runtime->loop); /* UCX's destructors are about to run */
        loop_unlock(runtime->loop);
    }
    if (runtime_is_attached(runtime)) /* a client may go as it likes */
        return;
    job_take_silent_ranks_along(runtime);
    /* glibc lets a handler call exit again, and still runs the remaining ones. */
    if ((status & 0xff) == 0 || runtime_has_drained(runtime))
        exit(drain_failure_status()); // NOLINT(cert-env32-c)
}

static void on_thread_exit(void *arg)
{
    runtime_t *runtime = arg;
    loop_lock(runtime->loop);
    report_exit(runtime, "pthread_exit");
    loop_unlock(runtime->loop);
}

static void install(void)
{
    on_exit(on_process_exit, NULL);
    pthread_key_create(&watched_thread, on_thread_exit);
}

void exit_guard_watch(runtime_t *runtime)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install);
    watched_process = getpid();
    watched = runtime;
}

void exit_guard_forbid_success(void)
{
    forbids_success = true;
}

void exit_guard_watch_thread(runtime_t *runtime)
{
    pthread_setspecific(watched_thread, runtime);
}
