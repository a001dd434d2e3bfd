/* What a job checks ten times a second. UCX reports a process that has died; heartbeats catch one
 * that is stopped or cut off. */
#include "base/clock.h"
#include "runtime/runtime.h"
#include "runtime/supervision.h"

#define TICK (100 * MILLISECOND)
#define LONGEST_STEP (3 * TICK) /* a longer gap means that this process was stopped */
#define HEARTBEAT_PERIOD SECOND
#define IDLE_PATIENCE (5 * SECOND)

void liveness_init(runtime_t *runtime)
{
    runtime->job.liveness_timeout = runtime->charter.liveness_timeout;
    runtime->job.last_tick = clock_now();
    net_set_liveness_timeout(runtime->net, runtime->job.liveness_timeout);
}

/* It has yet to register its pools. */
void liveness_watch_newcomer(runtime_t *runtime, uint32_t peer)
{
    const job_t *job = &runtime->job;
    runtime->roster.entries[peer].watch.heard_at = job->awake + job->liveness_timeout;
}

void liveness_heard_from(runtime_t *runtime, uint32_t peer)
{
    roster_entry_t *entry = roster_find(&runtime->roster, peer);
    if (!entry || !entry->member.is_present || peer == runtime->self)
        return;
    runtime->job.n_heard += !entry->watch.heard;
    entry->watch.heard = true;
    entry->watch.heard_at = runtime->job.awake;
}

static void check_silence(runtime_t *runtime, uint32_t peer)
{
    const job_t *job = &runtime->job;
    /* Fewer ticks than this could pass between two heartbeats of a healthy peer. */
    const uint64_t timeout = max_u64(job->liveness_timeout, LONGEST_STEP + 2 * TICK);
    if (peer != runtime->self &&
        job->awake > runtime->roster.entries[peer].watch.heard_at + timeout)
        job_on_silence(runtime, peer, timeout);
}

static void check_peers(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (job->awake - job->last_heartbeat >= min_u64(HEARTBEAT_PERIOD, job->liveness_timeout / 5)) {
        job->last_heartbeat = job->awake;
        job_tell_all(runtime, MSG_HEARTBEAT, NULL);
    }
    if (!runtime_schedules(runtime)) {
        check_silence(runtime, SCHEDULER_PEER);
        return;
    }
    for (uint32_t i = 0; i < runtime->roster.n_present;) {
        const uint32_t n_before = runtime->roster.n_present;
        check_silence(runtime, runtime->roster.present[i]);
        i += runtime->roster.n_present == n_before; /* or another has taken its place */
    }
}

/* Nothing can get a rank out of an MPI call whose partner has left. But if a cancelled member has
 * returned without an error, the others may just have more to do. */
static void check_gang(runtime_t *runtime, bool has_failed)
{
    job_t *job = &runtime->job;
    gang_watch_t *watch = &job->gangs[has_failed];
    uint64_t id = 0;
    const char *cause = sched_broken_gang(runtime->sched, has_failed, &id);
    if (id != watch->id)
        *watch = (gang_watch_t){id, job->awake + job->liveness_timeout};
    if (!cause || job->awake <= watch->due)
        return;
    watch->due = NEVER;
    char text[FAULT_TEXT_MAX] = "";
    text_append(text, sizeof text,
                "%.700s; one of its ranks returned %g s ago (GDRT_LIVENESS_TIMEOUT), and others "
                "have not, so they may be waiting for it in MPI",
                cause, (double)job->liveness_timeout / 1e9);
    if (has_failed)
        job_lose(runtime, "%s", text);
    else
        log_line(LOG_LEVEL_WARN, "%s", text);
}

/* In a job that may grow, tasks that no worker can run do not fail. */
static void check_idleness(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    const size_t n_tasks = sched_task_count(runtime->sched);
    if (!n_tasks || job->n_awaited || job->stopping || runtime->drain.stage != DRAIN_NONE ||
        sched_is_busy(runtime->sched)) {
        job->idle_due = job->awake + IDLE_PATIENCE;
    } else if (job->awake > max_u64(job->idle_due, IDLE_PATIENCE)) {
        job->idle_due = NEVER;
        log_line(LOG_LEVEL_WARN,
                 "%zu task%s waiting, and the job has %s; start workers with GDRT_JOIN=%s", n_tasks,
                 n_tasks == 1 ? " is" : "s are",
                 runtime->client->n_present ? "no worker that can run them, such as one with a GPU"
                                            : "no worker",
                 runtime->published_at);
    }
}

void liveness_tick(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (job->n_inquiries)
        losses_follow_inquiries(runtime);
    if (runtime->now < job->last_tick + TICK)
        return;
    job->awake += min_u64(runtime->now - job->last_tick, LONGEST_STEP);
    job->last_tick = runtime->now;
    supervision_pulse();
    job_tick(runtime);
    if (job->lost || job->over)
        return;
    observing_tick(runtime);
    drain_tick(runtime);
    leaving_tick(runtime);
    losses_tick(runtime);
    if (runtime->sched && runtime_may_grow(runtime))
        check_idleness(runtime);
    if (!job->liveness_timeout)
        return;
    check_peers(runtime);
    if (runtime->sched && !job->lost) {
        check_gang(runtime, true);
        check_gang(runtime, false);
    }
}
