/* How a job ends: by agreement, or because a rank is lost.
 *
 * To stop, the scheduler sends STOP; each worker finishes its running task and its fetches, answers
 * STOPPED, and goes on serving until EXIT. Nothing is in transit by then, so links can close as
 * soon as everyone has heard.
 *
 * Whoever notices a loss tells the scheduler, which logs the first cause and tells everyone. UCX
 * reports a process that has died; heartbeats catch one that is stopped or cut off. */
#include "base/clock.h"
#include "base/descriptors.h"
#include "runtime/account.h"

#include <unistd.h>

#define TICK (100 * MILLISECOND)
#define LONGEST_STEP (3 * TICK) /* a longer gap means that this process was stopped */
#define HEARTBEAT_PERIOD SECOND
#define VERDICT_PATIENCE (2 * SECOND)
#define EXIT_PATIENCE (3 * SECOND)

bool job_init(runtime_t *runtime, uint64_t liveness_timeout, fault_t *fault)
{
    job_t *job = &runtime->job;
    job->liveness_timeout = liveness_timeout;
    job->last_tick = clock_now();
    job->n_watches = runtime_schedules(runtime) ? runtime->group.size : 1;
    job->watches = array_new(job->n_watches, sizeof *job->watches);
    return job->watches || FAIL_NO_HEAP(fault);
}

static rank_label_t label_of(const runtime_t *runtime, uint32_t peer)
{
    return rank_label(peer, runtime->members[peer].host);
}

static void tell_watched(runtime_t *runtime, message_type_t type, const char *text)
{
    for (uint32_t peer = 0; peer < runtime->job.n_watches; peer++) {
        /* Workers speak first, since the scheduler may have no way to call them. */
        const bool is_early = type == MSG_HEARTBEAT && runtime_schedules(runtime) &&
                              !runtime->job.watches[peer].heard;
        if (peer == runtime->group.rank || is_early)
            continue;
        writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), peer);
        const size_t begun = message_begin(batch, type);
        if (text)
            write_text(batch, text);
        message_end(batch, begun);
    }
}

static void refuse_work(runtime_t *runtime, const fault_t *reason)
{
    runtime->job.stopping = true;
    client_end(runtime->client, reason);
    if (runtime->worker)
        worker_stop(runtime->worker, runtime->job.lost);
    loop_notify(runtime->loop);
}

static void set_cause(job_t *job, const char *reason)
{
    FAIL(&job->cause, GDRT_ERR_LOST, "the job is lost: %s", reason);
}

static void log_cause(job_t *job)
{
    if (!job->over)
        log_line(LOG_LEVEL_ERROR, "%s", job->cause.text);
    job->over = true;
}

/* To a peer, a rank that cannot accept its connection looks dead. This is for when UCX has been
 * told not to log that. */
static void confess_shortage(const runtime_t *runtime, const char *reason)
{
    if (net_lacks_descriptors() || strstr(reason, "`ulimit -n`") ||
        descriptors_have_room(DESCRIPTORS_FEW))
        return;
    fault_t fault;
    descriptors_explain(&fault, "its connections to other ranks");
    log_line(LOG_LEVEL_ERROR, "%s: %s", runtime->group.label.text, fault.text);
}

void job_lose(runtime_t *runtime, const char *format, ...)
{
    job_t *job = &runtime->job;
    if (job->lost)
        return;
    char reason[FAULT_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    job->lost = true;
    job->lost_at = clock_now();
    if (runtime->settings.log != LOG_LEVEL_DEBUG) /* UCX's warnings now would only be echoes */
        log_set_level(LOG_LEVEL_ERROR);
    set_cause(job, reason);
    confess_shortage(runtime, reason);
    if (runtime_schedules(runtime))
        log_cause(job);
    if (!job->over || runtime_schedules(runtime))
        tell_watched(runtime, MSG_LOST, reason);
    hub_lose(runtime->hub, &job->cause);
    refuse_work(runtime, &job->cause);
}

static bool is_first_worker_on_its_node(const runtime_t *runtime)
{
    for (uint32_t peer = SCHEDULER_PEER + 1; peer < runtime->group.rank; peer++)
        if (strcmp(runtime->members[peer].host, runtime->group.host) == 0)
            return false;
    return true;
}

static void lose_peer(runtime_t *runtime, uint32_t peer, const char *what, const char *advice)
{
    job_t *job = &runtime->job;
    if (job->over) /* peers are leaving */
        return;
    char task[FAULT_TEXT_MAX / 2] = "";
    uint32_t kind;
    if (runtime->sched && !job->lost && sched_current_kind(runtime->sched, peer, &kind))
        text_append(task, sizeof task, " while it had task '%s'", runtime->kinds.items[kind].name);
    char reason[FAULT_TEXT_MAX] = "";
    text_append(reason, sizeof reason, "%s %s%s (seen by %s%s)", label_of(runtime, peer).text, what,
                task, runtime->group.label.text, advice);
    job_lose(runtime, "%s", reason);
    if (peer != SCHEDULER_PEER)
        return;
    set_cause(job, reason); /* a worker that was seen to go first may have left because of this */
    /* One line for each node is enough, unless this rank is about to abort the others. */
    if (job->has_silent_rank || is_first_worker_on_its_node(runtime))
        log_cause(job);
    job->over = true;
}

void job_on_peer_failure(runtime_t *runtime, uint32_t peer, const fault_t *fault)
{
    if (peer == runtime->group.rank) {
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault->text);
        return;
    }
    char detail[FAULT_TEXT_MAX] = "";
    text_append(detail, sizeof detail, ": %s", fault->text);
    lose_peer(runtime, peer, "has died or cannot be reached", detail);
}

void job_heard_from(runtime_t *runtime, uint32_t peer)
{
    job_t *job = &runtime->job;
    if (peer >= job->n_watches || peer == runtime->group.rank)
        return;
    job->n_heard += !job->watches[peer].heard;
    job->watches[peer].heard = true;
    job->watches[peer].heard_at = job->awake;
}

static bool have_all_spoken(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost || runtime->job.n_heard == runtime->group.size - 1;
}

void job_begin(runtime_t *runtime)
{
    if (runtime_schedules(runtime))
        loop_wait(runtime->loop, have_all_spoken, runtime, NEVER);
    tell_watched(runtime, MSG_HEARTBEAT, NULL);
}

static void check_liveness(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (job->awake - job->last_heartbeat >= min_u64(HEARTBEAT_PERIOD, job->liveness_timeout / 5)) {
        job->last_heartbeat = job->awake;
        tell_watched(runtime, MSG_HEARTBEAT, NULL);
    }
    /* Fewer ticks than this could pass between two heartbeats of a healthy peer. */
    const uint64_t timeout = max_u64(job->liveness_timeout, LONGEST_STEP + 2 * TICK);
    for (uint32_t peer = 0; peer < job->n_watches; peer++) {
        if (peer != runtime->group.rank && job->awake - job->watches[peer].heard_at > timeout) {
            char what[64] = "";
            text_append(what, sizeof what, "has been silent for %g s", (double)timeout / 1e9);
            job->has_silent_rank = true;
            lose_peer(runtime, peer, what,
                      "; it is stopped or cut off, or GDRT_LIVENESS_TIMEOUT is too short");
        }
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

static void flush_stdout(void)
{
    if (ftrylockfile(stdout) == 0) {
        (void)fflush(stdout);
        funlockfile(stdout);
    }
}

/* srun would wait for a stopped rank until the time limit. */
void job_take_silent_ranks_along(const runtime_t *runtime)
{
    if (runtime->job.has_silent_rank) {
        flush_stdout();
        group_abort(&runtime->group);
    }
}

/* The job is lost, and the application's code goes on. */
static void end_process(runtime_t *runtime)
{
    log_cause(&runtime->job);
    job_take_silent_ranks_along(runtime);
    flush_stdout();
    _exit(EXIT_FAILURE);
}

void job_tick(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (runtime->now < job->last_tick + TICK)
        return;
    job->awake += min_u64(runtime->now - job->last_tick, LONGEST_STEP);
    job->last_tick = runtime->now;
    if (job->lost && runtime->now > job->lost_at + EXIT_PATIENCE)
        end_process(runtime);
    if (job->lost || job->over || !job->liveness_timeout)
        return;
    check_liveness(runtime);
    if (runtime->sched) {
        check_gang(runtime, true);
        check_gang(runtime, false);
    }
}

void job_begin_stop(runtime_t *runtime)
{
    fault_t reason;
    FAIL(&reason, GDRT_ERR_STOPPED, SHUT_DOWN);
    refuse_work(runtime, &reason);
}

bool job_on_message(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                    fault_t *fault)
{
    job_t *job = &runtime->job;
    const bool from_scheduler = from == SCHEDULER_PEER;
    if (type == MSG_LOST) {
        job->over |= from_scheduler; /* it has logged the cause */
        job_lose(runtime, "%s", read_text(body));
    } else if (type == MSG_STOP && from_scheduler) {
        job_begin_stop(runtime);
    } else if (type == MSG_EXIT && from_scheduler && job->stopped) {
        job->over = true;
    } else if (type == MSG_STOPPED && from < job->n_watches && !job->watches[from].stopped) {
        job->watches[from].stopped = true;
        job->n_stopped++;
    } else if (type != MSG_HEARTBEAT) {
        return reject_message(fault);
    }
    return true;
}

static bool is_drained(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost || sched_task_count(runtime->sched) == 0;
}

static bool is_quiet(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost || (transfer_is_quiet(runtime->transfer) &&
                                 (!runtime->worker || worker_has_retired(runtime->worker)));
}

static bool have_all_stopped(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost ||
           (is_quiet(arg) && runtime->job.n_stopped == runtime->group.size - 1);
}

static bool is_over(void *arg)
{
    return ((const runtime_t *)arg)->job.over;
}

static bool is_task_finished(void *arg)
{
    const runtime_t *runtime = arg;
    return !runtime->worker || !worker_current_kind(runtime->worker);
}

bool job_end_as_scheduler(runtime_t *runtime, bool drain)
{
    job_t *job = &runtime->job;
    if (drain)
        loop_wait(runtime->loop, is_drained, runtime, NEVER);
    job_begin_stop(runtime);
    if (!job->lost)
        tell_watched(runtime, MSG_STOP, NULL);
    loop_wait(runtime->loop, have_all_stopped, runtime, NEVER);
    if (!job->lost) {
        account_close(runtime);
        job->over = true;
        tell_watched(runtime, MSG_EXIT, NULL);
    }
    loop_turn(runtime->loop);
    loop_wait(runtime->loop, is_task_finished, runtime, NEVER);
    return !job->lost;
}

bool job_end_as_worker(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    loop_wait(runtime->loop, is_quiet, runtime, NEVER);
    if (!job->lost) {
        account_close(runtime);
        job->stopped = true;
        tell_watched(runtime, MSG_STOPPED, NULL);
        loop_wait(runtime->loop, is_over, runtime, NEVER);
    }
    if (job->lost) {
        loop_wait(runtime->loop, is_over, runtime, job->lost_at + VERDICT_PATIENCE);
        log_cause(job);
    }
    return !job->lost;
}
