/* What a runtime goes through however it was started: from its first heartbeat to being freed. */
#include "base/descriptors.h"
#include "runtime/exit_guard.h"
#include "runtime/runtime.h"
#include "runtime/signals.h"

static atomic_bool is_claimed;
/* The runtime of a lost job is never freed: a peer that lives may still write to its buffers. */
static runtime_t *volatile abandoned;
static runtime_t *volatile abandoned_clients; /* after which a process may attach again */

runtime_t *runtime_new(group_t *group)
{
    fault_t fault = {0};
    runtime_t *runtime = calloc(1, sizeof *runtime);
    if (group_agree(group, runtime || FAIL_NO_HEAP(&fault), &fault) && runtime) {
        runtime->group = *group;
        runtime->self = group->rank;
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
    signals_release();
    is_claimed = false;
}

bool runtime_was_lost(void)
{
    return abandoned;
}

/* Only once heartbeats run, since it can take long. Where workers come and go, each holds the job's
 * folder from the start, or the only one to have used it would take it along. */
static void tend_scratch(runtime_t *runtime)
{
    fault_t left_to_tasks;
    const bool holds = runtime->survives && runtime->worker;
    if (!holds && runtime->group.node_rank != 0)
        return;
    loop_unlock(runtime->loop);
    if (holds)
        folder_open(runtime->folder, &left_to_tasks);
    if (runtime->group.node_rank == 0)
        folder_sweep(runtime->folder);
    loop_lock(runtime->loop);
}

void runtime_launch(runtime_t *runtime)
{
    fault_t fault;
    exit_guard_watch(runtime);
    if (!runtime_is_attached(runtime))
        exit_guard_watch_thread(runtime);
    loop_lock(runtime->loop);
    if (!loop_start_progress_thread(runtime->loop, &fault))
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault.text);
    job_begin(runtime);
    if (!runtime_is_attached(runtime))
        tend_scratch(runtime);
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
    if (ok || runtime_is_attached(runtime)) /* a rank whose job was lost must not exit with 0 */
        exit_guard_watch(NULL);
    else
        abandoned = runtime;
}

static void leave_no_trace(runtime_t *runtime)
{
    publishing_withdraw(runtime);
    leaving_release_sigterm();
    /* An heir finds what the node's set-up has put there. */
    if (runtime->job.ending != ENDING_RECYCLED && runtime->job.ending != ENDING_EXPELLED)
        folder_free(runtime->folder);
    else
        folder_leave(runtime->folder);
    place_restore(runtime->binding);
    openmp_restore_team(&runtime->callers_team);
    if (runtime->embedding.plugin)
        runtime->embedding.plugin->restore(runtime->embedding.callers_gpu);
}

void runtime_end(runtime_t *runtime)
{
    observing_close(runtime);
    if (runtime == abandoned) {
        leave_no_trace(runtime);
        group_abandon(&runtime->group);
        fault_publish(&runtime->job.cause);
        return;
    }
    if (runtime->job.lost && runtime_is_attached(runtime)) {
        leave_no_trace(runtime);
        runtime->older = abandoned_clients;
        abandoned_clients = runtime;
        fault_publish(&runtime->job.cause);
        return;
    }
    runtime_dismantle(runtime);
    leave_no_trace(runtime);
    group_close(&runtime->group);
    free(runtime);
}
