/* Rank 0 leads a drain. It closes the scheduler, lets the running tasks finish, has every peer
 * save, and then tells all that the job has drained. Since that follows every result that counts,
 * and later ones are dropped, a task that was cut short can leave nothing half-made behind.
 *
 * Waits fail only once there is a task that cannot run, or time is up. So a driver that needs no
 * more tasks gets to its end. A job that has not stopped in time is ended as a lost one is. */
#include "runtime/drain.h"

#include "base/clock.h"
#include "runtime/checkpointing.h"
#include "runtime/signals.h"

#include <gdrt/checkpoint.h>

/* The rest of the time is for the launcher and the job script. */
enum { PERCENT_TO_FINISH = 70, PERCENT_TO_SAVE = 80, PERCENT_TO_EXIT = 90 };
/* A task whose child has just ended looks idle for a moment. */
enum { IDLE_TICKS = 2 };
#define LEAST_TIME_TO_EXIT (2 * SECOND)

static atomic_bool has_drained;

/* Negative if it has passed. */
static int64_t time_until(uint64_t deadline)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t unix_time = now.tv_sec * (int64_t)SECOND + now.tv_nsec;
    return (int64_t)deadline - (deadline >= LEAST_UNIX_TIME ? unix_time : 0);
}

/* A job that saves nothing would gain nothing, and might have finished. */
static uint64_t slurm_deadline(const runtime_t *runtime)
{
    const char *text = getenv("SLURM_JOB_END_TIME");
    uint64_t deadline;
    const bool gains = *runtime->settings.checkpoint_dir || runtime_is_guest(runtime);
    if (!gains || !text || !text_to_nanoseconds(text, &deadline) || deadline < LEAST_UNIX_TIME)
        return NEVER;
    return time_until(deadline) > 0 ? deadline : NEVER; /* the limit has been raised */
}

bool drain_init(runtime_t *runtime, fault_t *fault)
{
    drain_t *drain = &runtime->drain;
    const uint64_t given = runtime->settings.deadline;
    const uint64_t deadline = given ? given : slurm_deadline(runtime);
    has_drained = false;
    drain->deadline = drain->begin_at = NEVER;
    if (deadline == NEVER || runtime_is_attached(runtime) ||
        (!runtime_schedules(runtime) && !runtime_is_guest(runtime)))
        return true;
    const int64_t left = time_until(deadline);
    if (left <= 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "GDRT_DEADLINE passed %.0f s ago; set a later one, or `never`",
                    (double)-left / 1e9);
    drain->deadline_source = given ? "GDRT_DEADLINE" : "SLURM_JOB_END_TIME";
    drain->deadline = clock_now() + (uint64_t)left;
    /* A short job must get something done, or it would be requeued for ever. */
    drain->begin_at = drain->deadline - min_u64(runtime->settings.drain_time, (uint64_t)left / 2);
    return true;
}

static uint64_t time_to(const runtime_t *runtime, uint64_t moment)
{
    return moment > runtime->now ? moment - runtime->now : 0;
}

static void tell(runtime_t *runtime, uint32_t peer, drain_stage_t stage)
{
    writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), peer);
    const size_t begun = message_begin(batch, MSG_DRAIN);
    write_u64(batch, stage);
    write_u64(batch, time_to(runtime, runtime->drain.exit_by));
    write_text(batch, runtime->drain.cause);
    message_end(batch, begun);
}

/* Rank 0 too, so that each peer hears it at the same place among the scheduler's messages. */
static void tell_all(runtime_t *runtime, drain_stage_t stage)
{
    for (uint32_t i = 0; i < runtime->roster.n_present; i++)
        tell(runtime, runtime->roster.present[i], stage);
}

static void note_cause(drain_t *drain, const char *cause)
{
    *drain->cause = '\0';
    text_append(drain->cause, sizeof drain->cause, "%s", cause);
}

static void begin(runtime_t *runtime, const char *cause)
{
    drain_t *drain = &runtime->drain;
    if (drain->stage >= DRAIN_FINISHING || runtime->job.stopping)
        return;
    const uint64_t percent =
        min_u64(runtime->settings.drain_time, time_to(runtime, drain->deadline)) / 100;
    drain->stage = DRAIN_FINISHING;
    drain->finish_by = runtime->now + PERCENT_TO_FINISH * percent;
    drain->save_by = runtime->now + PERCENT_TO_SAVE * percent;
    drain->exit_by = runtime->now + PERCENT_TO_EXIT * percent;
    note_cause(drain, cause);
    log_line(LOG_LEVEL_INFO,
             "draining, since %s: no task starts, and those that run have %.3g s to finish", cause,
             (double)(PERCENT_TO_FINISH * percent) / 1e9);
    tell_all(runtime, DRAIN_FINISHING);
    fault_t fault;
    if (!sched_step(runtime->sched, &(sched_event_t){.kind = SCHED_DRAIN, .now = runtime->now},
                    loop_mailbag(runtime->loop), &fault))
        job_lose(runtime, "the scheduler failed: %s", fault.text);
}

static void ask(runtime_t *runtime, const char *cause)
{
    runtime->drain.stage = DRAIN_ASKED;
    note_cause(&runtime->drain, cause);
    if (runtime_schedules(runtime))
        begin(runtime, cause);
    else
        tell(runtime, SCHEDULER_PEER, DRAIN_ASKED);
}

static void look_for_cause(runtime_t *runtime)
{
    const drain_t *drain = &runtime->drain;
    const int number =
        runtime_is_attached(runtime) ? 0 : signals_take(runtime->settings.drain_signals);
    if (!number && runtime->now < drain->begin_at)
        return;
    char cause[sizeof drain->cause] = "";
    if (number)
        text_append(cause, sizeof cause, "%s has got SIG%s", runtime->group.label.text,
                    setting_word(setting_signals, number));
    else
        text_append(cause, sizeof cause, "%s is %.3g s away", drain->deadline_source,
                    (double)time_to(runtime, drain->deadline) / 1e9);
    /* A guest's signal and deadline are those of another batch job. */
    if (runtime_is_guest(runtime))
        runtime_leave_for_good(runtime, cause);
    else
        ask(runtime, cause);
}

/* "rank 3 (node2) is in task 'fit'"; false if no worker is in any. */
static bool name_straggler(const runtime_t *runtime, char text[FAULT_TEXT_MAX])
{
    uint32_t kind;
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const uint32_t peer = runtime->roster.present[i];
        if (!sched_current_kind(runtime->sched, peer, &kind))
            continue;
        text_append(text, FAULT_TEXT_MAX, "%s is in task '%s'", runtime_label(runtime, peer).text,
                    runtime->kinds.items[kind].name);
        return true;
    }
    return false;
}

static void await_tasks(runtime_t *runtime)
{
    drain_t *drain = &runtime->drain;
    const bool is_busy = sched_is_busy(runtime->sched);
    const bool is_held_up = !is_busy && sched_task_count(runtime->sched);
    drain->n_idle_ticks = is_held_up ? drain->n_idle_ticks + 1 : 0;
    if (drain->n_idle_ticks < IDLE_TICKS && runtime->now < drain->finish_by)
        return;
    char straggler[FAULT_TEXT_MAX] = "";
    if (is_busy && name_straggler(runtime, straggler))
        log_line(LOG_LEVEL_WARN,
                 "the drain gives up on what still runs: %s; to let such tasks finish, raise "
                 "GDRT_DRAIN_TIME",
                 straggler);
    drain->stage = DRAIN_SAVING;
    checkpointing_flush(runtime);
}

static void await_saving(runtime_t *runtime)
{
    drain_t *drain = &runtime->drain;
    const bool is_flushed = checkpointing_is_flushed(runtime);
    if (!is_flushed && runtime->now < drain->save_by)
        return;
    const char *folder = runtime->settings.checkpoint_dir;
    const size_t n_left = sched_task_count(runtime->sched);
    log_line(is_flushed ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
             "the job has drained, with %zu task%s left; %s%s", n_left, n_left == 1 ? "" : "s",
             !*folder     ? "without GDRT_CHECKPOINT_DIR, nothing is saved"
             : is_flushed ? "a rerun resumes from "
                          : "GDRT_DRAIN_TIME may be too short to save all results to ",
             folder);
    drain->stage = DRAIN_DONE;
    drain->exit_by = max_u64(drain->exit_by, runtime->now + LEAST_TIME_TO_EXIT);
    tell_all(runtime, DRAIN_DONE);
}

static void give_up(runtime_t *runtime)
{
    char straggler[FAULT_TEXT_MAX] = "";
    const char *idler = runtime->job.stopping      ? "some rank has not stopped"
                        : runtime->embedding.is_on ? "rank 0 has not called gdrt_stop"
                                                   : "the driver has not returned";
    job_lose(runtime, "GDRT_DRAIN_TIME is up, and %s",
             name_straggler(runtime, straggler) ? straggler : idler);
}

void drain_tick(runtime_t *runtime)
{
    const drain_t *drain = &runtime->drain;
    const bool leads = runtime_schedules(runtime);
    if (leads && drain->stage == DRAIN_DONE && runtime->now >= drain->exit_by)
        give_up(runtime);
    if (runtime->job.stopping)
        return;
    if (drain->stage == DRAIN_NONE)
        look_for_cause(runtime);
    else if (leads && drain->stage == DRAIN_FINISHING)
        await_tasks(runtime);
    else if (leads && drain->stage == DRAIN_SAVING)
        await_saving(runtime);
}

static void fail_waits(runtime_t *runtime)
{
    fault_t reason;
    FAIL(&reason, GDRT_ERR_DRAINED, "the job has drained, since %s", runtime->drain.cause);
    has_drained = !runtime_is_attached(runtime) && !runtime_is_guest(runtime);
    client_end(runtime->client, &reason);
    if (runtime->worker)
        worker_cancel_running(runtime->worker);
    loop_notify(runtime->loop);
}

bool drain_on_message(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    drain_t *drain = &runtime->drain;
    const uint64_t stage = read_u64(body), time_left = read_u64(body);
    const char *cause = read_text(body);
    const member_t *sender = runtime_member(runtime, from);
    if (body->failed || !sender || sender->standing != STANDING_FOUNDER)
        return reject_message(fault);
    if (stage == DRAIN_ASKED && runtime_schedules(runtime)) {
        begin(runtime, cause);
        return true;
    }
    if (from != SCHEDULER_PEER || (stage != DRAIN_FINISHING && stage != DRAIN_DONE))
        return reject_message(fault);
    if (!runtime_schedules(runtime)) {
        drain->stage = (drain_stage_t)stage;
        drain->exit_by = runtime->now + min_u64(time_left, NEVER - runtime->now);
        note_cause(drain, cause);
    }
    if (stage == DRAIN_DONE)
        fail_waits(runtime);
    return true;
}

uint64_t drain_last_moment(const runtime_t *runtime)
{
    return runtime_has_drained(runtime) ? runtime->drain.exit_by : NEVER;
}

int drain_failure_status(void)
{
    return has_drained ? GDRT_EXIT_DRAINED : EXIT_FAILURE;
}

int gdrt_is_draining(const gdrt_t *rt)
{
    fault_t ignored;
    if (!client_borrow(rt, &ignored))
        return 0;
    const bool is_draining = runtime_of(rt)->drain.stage != DRAIN_NONE;
    client_return(rt);
    return is_draining;
}
