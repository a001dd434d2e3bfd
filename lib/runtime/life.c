/* What a runtime goes through however it was started: from its first heartbeat to being freed. */
#include "base/descriptors.h"
#include "runtime/exit_guard.h"
#include "runtime/runtime.h"

static atomic_bool is_claimed;
/* The runtime of a lost job is never freed: a peer that lives may still write to its buffers. */
static runtime_t *volatile abandoned;

runtime_t *runtime_new(group_t *group)
{
    fault_t fault = {0};
    runtime_t *runtime = calloc(1, sizeof *runtime);
    if (group_agree(group, runtime || FAIL_NO_HEAP(&fault), &fault) && runtime) {
        runtime->group = *group;
        return runtime;
    }
    free(runtime);
    group_close(group);
    return NULL;
}

bool runtime_claim(fault_t *fault)
{
    if (abandoned)
        return FAIL(fault, GDRT_ERR_LOST, "this process's last job was lost");
    return !atomic_exchange(&is_claimed, true) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "a runtime is running already in this process, which can have one at a time");
}

void runtime_unclaim(void)
{
    if (!abandoned) /* whose sockets stay open */
        descriptors_restore();
    is_claimed = false;
}

bool runtime_was_lost(void)
{
    return abandoned;
}

/* Only once heartbeats run, since it can take long. */
static void sweep_scratch(runtime_t *runtime)
{
    if (runtime->group.node_rank != 0)
        return;
    loop_unlock(runtime->loop);
    folder_sweep(runtime->folder);
    loop_lock(runtime->loop);
}

void runtime_launch(runtime_t *runtime)
{
    fault_t fault;
    exit_guard_watch(runtime);
    exit_guard_watch_thread(runtime);
    loop_lock(runtime->loop);
    if (!loop_start_progress_thread(runtime->loop, &fault))
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault.text);
    job_begin(runtime);
    sweep_scratch(runtime);
}

void runtime_take_team(runtime_t *runtime)
{
    const bool adopts = runtime->embedding.adopts;
    loop_unlock(runtime->loop);
    const openmp_team_t team =
        adopts ? openmp_find_team(runtime->seat.threads) : openmp_take_team(runtime->seat.threads);
    loop_lock(runtime->loop);
    if (!adopts && (runtime->embedding.is_on || !runtime_schedules(runtime)))
        runtime->callers_team = team;
    if (runtime->worker)
        worker_set_team(runtime->worker,
                        (worker_team_t){team.threads, team.get_threads, team.set_threads,
                                        team.is_in_region, adopts && team.get_threads});
}

void runtime_halt(runtime_t *runtime, bool ok)
{
    if (ok) { /* the progress thread may still have the last messages to send */
        loop_unlock(runtime->loop);
        group_meet(&runtime->group);
        loop_lock(runtime->loop);
    }
    /* After a loss the application may go on to wait in MPI, and the loop must then end it. */
    if (ok || !runtime->embedding.is_on)
        loop_halt(runtime->loop);
    loop_unlock(runtime->loop);
    exit_guard_watch_thread(NULL);
    if (ok) /* a process whose job was lost must not exit with 0 either */
        exit_guard_watch(NULL);
    else
        abandoned = runtime;
}

static void leave_no_trace(runtime_t *runtime)
{
    folder_free(runtime->folder);
    place_restore(runtime->binding);
    openmp_restore_team(&runtime->callers_team);
    if (runtime->embedding.plugin)
        runtime->embedding.plugin->restore(runtime->embedding.callers_gpu);
}

void runtime_end(runtime_t *runtime)
{
    if (runtime == abandoned) {
        leave_no_trace(runtime);
        group_abandon(&runtime->group);
        fault_publish(&runtime->job.cause);
        return;
    }
    runtime_dismantle(runtime);
    leave_no_trace(runtime);
    group_close(&runtime->group);
    free(runtime);
}
