/* How a job ends by agreement, and the messages of its life.
 *
 * To stop, the scheduler sends STOP; each peer finishes its running task and its fetches, answers
 * STOPPED, and goes on serving until EXIT. Nothing is in transit by then, so links can close as
 * soon as everyone has heard. Ranks learn that through MPI; in a job that survives, each peer says
 * PARTED. The stop waits for heirs that are on their way, which would take a job that has ended
 * for one that was lost. A peer that leaves alone does the same, with DISMISS for STOP. */
#include "base/clock.h"
#include "runtime/account.h"

#define VERDICT_PATIENCE (2 * SECOND)
#define PARTING_PATIENCE (5 * SECOND)

void job_begin_stop(runtime_t *runtime)
{
    fault_t reason;
    FAIL(&reason, GDRT_ERR_STOPPED, "%s",
         !runtime_is_attached(runtime) ? SHUT_DOWN
         : runtime->job.is_dismissed   ? "this process has detached from the job"
                                       : "the job that this process attached to has ended");
    job_refuse_work(runtime, &reason);
}

void job_note_parting(runtime_t *runtime, uint32_t peer)
{
    roster_entry_t *entry = roster_find(&runtime->roster, peer);
    if (!entry || !entry->member.is_present || entry->watch.has_parted)
        return;
    entry->watch.has_parted = true;
    runtime->job.n_parted++;
}

static bool on_stopped(runtime_t *runtime, uint32_t from, fault_t *fault)
{
    job_t *job = &runtime->job;
    watch_t *watch = &runtime->roster.entries[from].watch;
    if (watch->stopped || (!job->has_sent_stop && !watch->is_leaving))
        return reject_message(fault);
    watch->stopped = true;
    job->n_stopped++;
    if (!job->has_sent_stop)
        losses_see_off(runtime, from);
    return true;
}

static bool on_word_from_peer(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                              fault_t *fault)
{
    switch (type) {
    case MSG_STOPPED:
        return on_stopped(runtime, from, fault);
    case MSG_PARTED:
        job_note_parting(runtime, from);
        return runtime->job.over || reject_message(fault);
    case MSG_SUSPECT:
        return losses_on_suspect(runtime, from, body, fault);
    case MSG_ALIVE:
        return losses_on_alive(runtime, from, body, fault);
    case MSG_NOTICE:
        return leaving_on_notice(runtime, from, body, fault);
    default:
        return reject_message(fault);
    }
}

static bool on_word_from_scheduler(runtime_t *runtime, uint32_t type, reader_t *body,
                                   fault_t *fault)
{
    job_t *job = &runtime->job;
    switch (type) {
    case MSG_STOP:
    case MSG_DISMISS:
        job->has_got_stop |= type == MSG_STOP;
        job->is_dismissed = !job->has_got_stop;
        job_begin_stop(runtime);
        return type == MSG_STOP || job->is_leaving || reject_message(fault);
    case MSG_EXIT:
        job->over |= job->stopped;
        if (runtime->survives && job->has_got_stop)
            job_tell_all(runtime, MSG_PARTED, NULL);
        return job->stopped || reject_message(fault);
    case MSG_EXPELLED:
        job_on_expelled(runtime, read_text(body));
        return true;
    case MSG_PROBE:
        mailbag_post_id(loop_mailbag(runtime->loop), SCHEDULER_PEER, MSG_ALIVE, read_u64(body));
        return true;
    case MSG_MEMBER:
        return members_on_news(runtime, SCHEDULER_PEER, body, fault);
    default:
        return reject_message(fault);
    }
}

bool job_on_message(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                    fault_t *fault)
{
    if (type == MSG_LOST)
        job_on_lost(runtime, from, read_text(body));
    if (type == MSG_LOST || type == MSG_HEARTBEAT)
        return true;
    if (runtime_schedules(runtime) == (from == SCHEDULER_PEER))
        return reject_message(fault);
    return from == SCHEDULER_PEER ? on_word_from_scheduler(runtime, type, body, fault)
                                  : on_word_from_peer(runtime, from, type, body, fault);
}

static bool is_work_done(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost || runtime_has_drained(runtime) ||
           (sched_task_count(runtime->sched) == 0 && resume_is_complete(runtime->client->resume));
}

static bool is_quiet(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.lost ||
           (transfer_is_quiet(runtime->transfer) && resume_is_idle(runtime->client->resume) &&
            (!runtime->worker || worker_has_retired(runtime->worker)));
}

static bool have_all_stopped(void *arg)
{
    const runtime_t *runtime = arg;
    const job_t *job = &runtime->job;
    return job->lost ||
           (is_quiet(arg) && job->n_stopped == runtime->roster.n_present - 1 && !job->n_awaited);
}

static bool have_all_parted(void *arg)
{
    const runtime_t *runtime = arg;
    return runtime->job.n_parted >= runtime->roster.n_present - 1;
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

bool job_end_as_scheduler(runtime_t *runtime, bool finishes_work)
{
    job_t *job = &runtime->job;
    if (finishes_work)
        loop_wait(runtime->loop, is_work_done, runtime, NEVER);
    job_begin_stop(runtime);
    job->has_sent_stop = true;
    if (!job->lost)
        job_tell_all(runtime, MSG_STOP, NULL);
    loop_wait(runtime->loop, have_all_stopped, runtime, NEVER);
    if (!job->lost) {
        account_close(runtime);
        observing_note_end(runtime);
        job->over = true;
        job_say_ending(runtime, ENDING_FINISHED);
        job_tell_all(runtime, MSG_EXIT, NULL);
    }
    loop_turn(runtime->loop);
    if (runtime->survives && !job->lost)
        loop_wait(runtime->loop, have_all_parted, runtime, clock_now() + PARTING_PATIENCE);
    loop_wait(runtime->loop, is_task_finished, runtime, NEVER);
    return !job->lost;
}

void job_stop_if_quiet(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    if (!job->stopping || job->stopped || job->lost || !is_quiet(runtime))
        return;
    account_close(runtime);
    reporting_end(runtime);
    job->stopped = true;
    if (job->has_got_stop) /* the scheduler expects no heir once it has this answer */
        job_say_ending(runtime, ENDING_FINISHED);
    job_tell_all(runtime, MSG_STOPPED, NULL);
}

static bool is_stopping_and_quiet(void *arg)
{
    return ((const runtime_t *)arg)->job.stopping && is_quiet(arg);
}

static bool has_got_stop(void *arg)
{
    const job_t *job = &((const runtime_t *)arg)->job;
    return job->lost || job->has_got_stop || job->is_dismissed;
}

bool job_end_as_worker(runtime_t *runtime)
{
    job_t *job = &runtime->job;
    loop_wait(runtime->loop, has_got_stop, runtime, NEVER);
    loop_wait(runtime->loop, is_stopping_and_quiet, runtime, NEVER);
    job_stop_if_quiet(runtime);
    if (!job->lost)
        loop_wait(runtime->loop, is_over, runtime, NEVER);
    if (job->lost) {
        loop_wait(runtime->loop, is_over, runtime, job->lost_at + VERDICT_PATIENCE);
        job_log_cause(runtime);
        return false;
    }
    job_say_ending(runtime, job->has_got_stop ? ENDING_FINISHED : job->parting);
    return true;
}
