/* How a job is lost, or a peer's part in it. Whoever notices trouble tells the scheduler, which
 * either expels a peer (losses.c), or logs the first cause and tells everyone. */
#include "base/clock.h"
#include "base/descriptors.h"
#include "runtime/runtime.h"
#include "runtime/supervision.h"

#include <unistd.h>

#define EXIT_PATIENCE (3 * SECOND)

void job_tell(runtime_t *runtime, uint32_t peer, message_type_t type, const char *text)
{
    writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), peer);
    const size_t begun = message_begin(batch, type);
    if (text)
        write_text(batch, text);
    message_end(batch, begun);
}

void job_tell_all(runtime_t *runtime, message_type_t type, const char *text)
{
    if (!runtime_schedules(runtime)) {
        job_tell(runtime, SCHEDULER_PEER, type, text);
        return;
    }
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const uint32_t peer = runtime->roster.present[i];
        /* Workers speak first, since the scheduler may have no way to call them. */
        const bool is_early = type == MSG_HEARTBEAT && !runtime->roster.entries[peer].watch.heard;
        if (peer != runtime->self && !is_early)
            job_tell(runtime, peer, type, text);
    }
}

static bool have_all_spoken(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost || runtime->job.n_heard == runtime->roster.n_present - 1;
}

void job_begin(runtime_t *runtime)
{
    if (runtime_schedules(runtime))
        loop_wait(runtime->loop, have_all_spoken, runtime, NEVER);
    job_tell_all(runtime, MSG_HEARTBEAT, NULL);
}

void job_refuse_work(runtime_t *runtime, const fault_t *reason)
{
    runtime->job.stopping = true;
    client_end(runtime->client, reason);
    if (runtime->worker)
        worker_stop(runtime->worker, runtime->job.lost);
    loop_notify(runtime->loop);
}

static void set_cause(runtime_t *runtime, const char *reason)
{
    job_t *job = &runtime->job;
    FAIL(&job->cause, GDRT_ERR_LOST, "%s: %s",
         job->is_outcast                ? "the job goes on without this process"
         : runtime_has_drained(runtime) ? "the drained job ends abruptly"
         : losses_can_spare(runtime, runtime->self) && !job->has_verdict ? "lost touch with the job"
                                                                         : JOB_IS_LOST,
         reason);
}

void job_log_cause(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (!job->over && !runtime_is_attached(runtime)) /* whose calls report it */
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
    set_cause(runtime, reason);
    confess_shortage(runtime, reason);
    if (runtime_schedules(runtime)) {
        job_log_cause(runtime);
        observing_note_end(runtime);
        supervision_end(ENDING_JOB_LOST);
        publishing_withdraw(runtime);
    }
    if (!job->over || runtime_schedules(runtime))
        job_tell_all(runtime, MSG_LOST, reason);
    hub_lose(runtime->hub, &job->cause);
    job_refuse_work(runtime, &job->cause);
}

void job_say_ending(runtime_t *runtime, ending_t ending)
{
    if (runtime->job.ending == ENDING_UNSAID)
        runtime->job.ending = ending;
    if (!runtime_is_attached(runtime))
        supervision_end(ending);
}

static bool is_first_worker_on_its_node(const runtime_t *runtime)
{
    const member_t *me = runtime_me(runtime);
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const uint32_t peer = runtime->roster.present[i];
        const member_t *member = runtime_member(runtime, peer);
        if (peer != SCHEDULER_PEER && peer < runtime->self && member->party == me->party &&
            member->standing == me->standing && strcmp(member->host, me->host) == 0)
            return false;
    }
    return true;
}

/* `advice` follows who has seen it. */
static void lose_peer(runtime_t *runtime, uint32_t peer, const char *what, const char *advice,
                      bool is_silent)
{
    job_t *job = &runtime->job;
    char detail[FAULT_TEXT_MAX] = "", reason[FAULT_TEXT_MAX];
    text_append(detail, sizeof detail, "seen by %s%s", runtime->group.label.text, advice);
    if (runtime_schedules(runtime) && losses_can_spare(runtime, peer)) {
        losses_expel(runtime, peer, what, detail, is_silent);
        return;
    }
    if (job->over) { /* peers are leaving */
        job_note_parting(runtime, peer);
        return;
    }
    job->has_silent_rank |= is_silent;
    losses_describe(runtime, peer, what, detail, reason);
    if (peer == SCHEDULER_PEER)
        job_say_ending(runtime, is_silent ? ENDING_SCHEDULER_SILENT : ENDING_SCHEDULER_GONE);
    job_lose(runtime, "%s", reason);
    if (peer != SCHEDULER_PEER)
        return;
    set_cause(runtime, reason); /* a worker that was seen to go first may have left for this */
    /* One line for each node is enough, unless this rank is about to abort the others. */
    if (job->has_silent_rank || is_first_worker_on_its_node(runtime))
        job_log_cause(runtime);
    job->over = true;
}

void job_on_silence(runtime_t *runtime, uint32_t peer, uint64_t timeout)
{
    char what[64] = "";
    text_append(what, sizeof what, "has been silent for %g s", (double)timeout / 1e9);
    lose_peer(runtime, peer, what,
              "; it is stopped or cut off, or GDRT_LIVENESS_TIMEOUT is too short", true);
}

/* Whether rank 0 can settle it by expelling one end of the link. */
static bool report_suspect(runtime_t *runtime, uint32_t peer, const char *symptom)
{
    if (runtime_schedules(runtime) || peer == SCHEDULER_PEER ||
        (!losses_can_spare(runtime, peer) && !losses_can_spare(runtime, runtime->self)))
        return false;
    if (!runtime->job.stopped && !runtime->job.lost && runtime_member(runtime, peer)) {
        writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), SCHEDULER_PEER);
        const size_t begun = message_begin(batch, MSG_SUSPECT);
        write_u64(batch, peer);
        write_text(batch, symptom);
        message_end(batch, begun);
    }
    return true;
}

void job_on_peer_failure(runtime_t *runtime, uint32_t peer, const fault_t *fault)
{
    job_t *job = &runtime->job;
    char detail[FAULT_TEXT_MAX] = "";
    text_append(detail, sizeof detail, ": %s", fault->text);
    if (peer == runtime->self)
        job_lose(runtime, "%s%s", runtime->group.label.text, detail);
    else if (peer == SCHEDULER_PEER && job->stopped && job->is_dismissed)
        job->over = true;
    else if (!report_suspect(runtime, peer, fault->text))
        lose_peer(runtime, peer, "has died or cannot be reached", detail, false);
}

void job_on_bad_message(runtime_t *runtime, uint32_t from, uint32_t type, const fault_t *fault,
                        bool is_harmless)
{
    char detail[FAULT_TEXT_MAX] = "";
    text_append(detail, sizeof detail, "%s cannot act on message %u from %s: %s",
                runtime->group.label.text, type, runtime_label(runtime, from).text, fault->text);
    const bool can_go_on = is_harmless && from != runtime->self && losses_can_spare(runtime, from);
    if (can_go_on && runtime_schedules(runtime))
        losses_expel(runtime, from, "has broken the protocol", detail, true);
    else if (!can_go_on || !net_cut_off(runtime->net, from) ||
             !report_suspect(runtime, from, detail))
        job_lose(runtime, "%s", detail);
}

void job_on_lost(runtime_t *runtime, uint32_t from, const char *reason)
{
    job_t *job = &runtime->job;
    if (runtime_schedules(runtime) && losses_can_spare(runtime, from)) {
        losses_expel(runtime, from, "has given up", reason, false);
        return;
    }
    if (from != SCHEDULER_PEER && !runtime_schedules(runtime))
        return;
    if (from == SCHEDULER_PEER) {
        job_say_ending(runtime, ENDING_JOB_LOST);
        job->has_verdict = true;
    }
    /* It has logged the cause, but a guest has a log of its own. */
    const bool logs = runtime_is_guest(runtime) && is_first_worker_on_its_node(runtime);
    job->over |= from == SCHEDULER_PEER && !logs;
    job_lose(runtime, "%s", reason);
    if (logs)
        job_log_cause(runtime);
}

void job_on_expelled(runtime_t *runtime, const char *reason)
{
    job_t *job = &runtime->job;
    job->is_outcast = true;
    job_say_ending(runtime, ENDING_EXPELLED);
    job_lose(runtime, "%s", reason);
    set_cause(runtime, reason);
    job->over |= !runtime_is_guest(runtime); /* rank 0 has said so in the same log */
    job_log_cause(runtime);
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
        group_abort(&runtime->group, drain_failure_status());
    }
}

/* The job is lost, and the application's code goes on. */
static void end_process(runtime_t *runtime)
{
    job_log_cause(runtime);
    job_take_silent_ranks_along(runtime);
    flush_stdout();
    _exit(drain_failure_status());
}

void job_tick(runtime_t *runtime)
{
    const job_t *job = &runtime->job;
    if (runtime_is_attached(runtime)) /* its program has a life of its own */
        job_stop_if_quiet(runtime);
    else if (job->lost &&
             runtime->now > min_u64(job->lost_at + EXIT_PATIENCE, drain_last_moment(runtime)))
        end_process(runtime);
}
