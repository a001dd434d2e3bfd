/* Leaving a job that goes on. A peer gives rank 0 notice, asks the scheduler to take its work and
 * its data away, and stops once it is dismissed. */
#include "runtime/runtime.h"

#include <signal.h>
#include <unistd.h>

static atomic_bool is_terminated;
static pid_t listener; /* 0 unless SIGTERM is ours */

static void give_notice(runtime_t *runtime, const char *why, ending_t parting)
{
    job_t *job = &runtime->job;
    const bool withdraws_heir =
        job->is_leaving && parting == ENDING_LEFT && job->parting != parting;
    if (job->stopping || (job->is_leaving && !withdraws_heir) ||
        !losses_can_spare(runtime, runtime->self))
        return;
    writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), SCHEDULER_PEER);
    const size_t begun = message_begin(batch, MSG_NOTICE);
    write_u64(batch, parting != ENDING_LEFT);
    write_text(batch, why);
    message_end(batch, begun);
    if (!job->is_leaving)
        job_tell_all(runtime, MSG_LEAVE, NULL);
    if (runtime_is_guest(runtime))
        log_line(LOG_LEVEL_INFO, "%s is leaving the job: %s", runtime->group.label.text, why);
    job->is_leaving = true;
    job->parting = parting;
    loop_notify(runtime->loop);
}

void runtime_leave(runtime_t *runtime, const char *why)
{
    give_notice(runtime, why, runtime_me(runtime)->is_supervised ? ENDING_RECYCLED : ENDING_LEFT);
}

void runtime_leave_for_good(runtime_t *runtime, const char *why)
{
    give_notice(runtime, why, ENDING_LEFT);
}

bool leaving_on_notice(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    const bool has_heir = read_u64(body);
    const char *why = read_text(body);
    if (body->failed || !losses_can_spare(runtime, from))
        return reject_message(fault);
    member_t member = *runtime_member(runtime, from);
    runtime->roster.entries[from].watch.is_leaving = true;
    if (!member.works || runtime->job.stopping)
        return true;
    log_line(LOG_LEVEL_INFO, "%s is %s: %s", member_label(&member).text,
             has_heir ? "handing its data over, to be replaced" : "leaving", why);
    member.attendance = has_heir ? ATTENDANCE_VACANT : ATTENDANCE_CLOSED;
    members_announce(runtime, from, member, NULL);
    return true;
}

void leaving_tick(runtime_t *runtime)
{
    if (listener && is_terminated)
        runtime_leave_for_good(runtime, "it has got SIGTERM");
    /* This counts as a restart, or a faulty GPU would get heirs for ever. */
    if (runtime->worker && runtime_me(runtime)->has_restarts &&
        worker_is_quarantined(runtime->worker))
        give_notice(runtime, "its GPU has failed", ENDING_EXPELLED);
}

static void on_termination(int number)
{
    is_terminated = true;
    if (getpid() != listener) { /* a child of fork */
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

static bool is_handled_by(void (*handler)(int))
{
    struct sigaction current;
    return sigaction(SIGTERM, NULL, &current) == 0 && current.sa_handler == handler;
}

void leaving_catch_sigterm(void)
{
    if (!is_handled_by(SIG_DFL))
        return;
    is_terminated = false;
    listener = getpid();
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_termination, .sa_flags = SA_RESTART},
              NULL);
}

void leaving_release_sigterm(void)
{
    if (listener && is_handled_by(on_termination))
        (void)signal(SIGTERM, SIG_DFL);
    listener = 0;
}
