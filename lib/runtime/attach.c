/* Processes that are no ranks, and come to a running job: a client, or a supervisor's watcher. */
#include "base/clock.h"
#include "runtime/startup.h"

#include <gdrt/runtime.h>

static runtime_t *new_runtime(standing_t standing, fault_t *fault)
{
    if (!runtime_claim(fault))
        return NULL;
    runtime_t *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        runtime_unclaim();
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    group_open_alone(&runtime->group);
    runtime->standing = standing;
    return runtime;
}

/* Returns with the lock, if it succeeds. */
static bool enter(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    runtime->group.label = member_label(&startup->me);
    if (!opening_store_and_net(startup) || !knocking_enter(startup) ||
        !runtime_wire(runtime, &startup->fault))
        return false;
    runtime_launch(runtime);
    loop_turn(runtime->loop);
    return true;
}

static void discard(runtime_t *runtime)
{
    runtime_end(runtime);
    runtime_unclaim();
}

gdrt_status_t gdrt_attach(const char *scheduler_file, gdrt_t **rt)
{
    if (rt)
        *rt = NULL;
    if (!rt || !scheduler_file || !*scheduler_file)
        return fault_report(GDRT_ERR_INVALID, "gdrt_attach: %s",
                            rt ? "`scheduler_file` is NULL or empty" : "`rt` is NULL");
    startup_t startup = {0};
    runtime_t *runtime = startup.runtime = new_runtime(STANDING_CLIENT, &startup.fault);
    if (!runtime)
        return fault_publish_from("gdrt_attach", &startup.fault);
    startup.group = &runtime->group;
    if (configuring_settle_alone(&startup) && knocking_find_job(&startup, scheduler_file) &&
        enter(&startup)) {
        loop_unlock(runtime->loop);
        *rt = &runtime->client->own;
        return GDRT_OK;
    }
    if (runtime->is_too_late)
        startup.fault.status = GDRT_ERR_STOPPED;
    discard(runtime);
    return fault_publish_from("gdrt_attach", &startup.fault);
}

/* Takes the lock on success, even if the job is lost. */
static runtime_t *begin_detach(gdrt_t *rt, fault_t *fault)
{
    if (!client_borrow(rt, fault))
        return NULL;
    runtime_t *runtime = runtime_of(rt);
    loop_lock(runtime->loop);
    const bool ok =
        runtime_is_attached(runtime)
            ? !rt->is_retired || FAIL(fault, GDRT_ERR_STOPPED, "it has been called already")
            : FAIL(fault, GDRT_ERR_INVALID, "this is only for a runtime of gdrt_attach");
    if (!ok)
        loop_unlock(runtime->loop);
    client_return(rt);
    return ok ? runtime : NULL;
}

gdrt_status_t gdrt_detach(gdrt_t *rt)
{
    if (!rt)
        return GDRT_OK;
    fault_t fault;
    runtime_t *runtime = begin_detach(rt, &fault);
    if (!runtime)
        return fault_publish_from("gdrt_detach", &fault);
    client_retire_driver(runtime->client);
    runtime_leave_for_good(runtime, "it has detached");
    const bool ok = job_end_as_worker(runtime);
    runtime_halt(runtime, ok);
    discard(runtime);
    return ok ? GDRT_OK : GDRT_ERR_LOST;
}

letter_t *runtime_ask_status(const scheduler_file_t *file, fault_t *fault)
{
    startup_t startup = {0};
    runtime_t *runtime = startup.runtime = new_runtime(STANDING_CLIENT, fault);
    if (!runtime)
        return NULL;
    startup.group = &runtime->group;
    letter_t *answer =
        configuring_settle_alone(&startup) ? knocking_ask_status(&startup, file) : NULL;
    *fault = startup.fault;
    discard(runtime);
    return answer;
}

static void become_watcher(startup_t *startup)
{
    member_t *me = &startup->me;
    me->standing = STANDING_WATCHER;
    me->works = me->is_supervised = me->has_restarts = me->is_heir = false;
    startup->runtime->seat.gpu = PLACE_NO_GPU;
    startup->runtime->seat.threads = 1;
}

ending_t runtime_keep_vigil(const void *papers, size_t size)
{
    startup_t startup = {0};
    runtime_t *runtime = startup.runtime = new_runtime(STANDING_WATCHER, &startup.fault);
    if (!runtime)
        return ENDING_UNSAID;
    startup.group = &runtime->group;
    bool ok = configuring_settle_alone(&startup) && papers_read(&startup, papers, size);
    if (ok) {
        become_watcher(&startup);
        ok = enter(&startup);
    }
    if (ok)
        runtime_halt(runtime, job_end_as_worker(runtime));
    else
        log_line(LOG_LEVEL_DEBUG, "%s: %s", runtime->group.label.text, startup.fault.text);
    const ending_t ending = runtime->job.ending;
    discard(runtime);
    return ending;
}
