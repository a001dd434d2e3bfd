/* Watching a life, and ending one that the launcher would otherwise wait for without end. */
#include "cli/run/supervisor.h"

#include "base/clock.h"
#include "base/memory.h"

#include <poll.h>
#include <sys/wait.h>

#define TICK (200 * MILLISECOND)
#define LONGEST_STEP (2 * TICK) /* a longer gap means that the supervisor was stopped too */
#define MARGIN SECOND           /* so that the scheduler has drawn its conclusions first */
#define EXIT_ALLOWANCE (10 * SECOND)
#define EXPULSION_ALLOWANCE (2 * SECOND)
#define LEAST_START_ALLOWANCE (60 * SECOND)

/* For how long each has been so, while the supervisor ran. */
typedef struct timers {
    uint64_t last_look, pulses;
    uint64_t stopped, silent, leaving;
} timers_t;

static bool has_ended(pid_t pid)
{
    const char state = process_state(pid);
    return !state || state == 'Z' || state == 'X';
}

/* Orphans come to the supervisor, so it also gets the status of a program that outlives its
 * script. */
static void reap(life_t *life)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == life->child || (pid == life->last_program && !life->child))
            life->status = status;
        if (pid == life->child)
            life->child = 0;
        if (pid == life->program)
            life->program = 0;
    }
    if (life->program && life->program != life->child && !process_state(life->program))
        life->program = 0;
}

static void answer_caller(life_t *life)
{
    const bool is_free = !life->is_vigil && (!life->program || has_ended(life->program));
    const pid_t caller = channel_answer(&life->channel, is_free);
    if (caller)
        life->program = life->last_program = caller;
}

static void put_down(life_t *life, const char *why, uint64_t after)
{
    if (life->program)
        kill(life->program, SIGKILL);
    if (life->child)
        kill(life->child, SIGKILL);
    if (!life->why_killed) {
        life->why_killed = why;
        life->killed_after = after;
    }
}

static bool is_stopped(const life_t *life)
{
    return (life->child && process_state(life->child) == 'T') ||
           (life->program && life->program != life->child && process_state(life->program) == 'T');
}

/* Whether the job is done with a worker that has not exited, or with the script around it. */
static bool should_be_gone(const life_t *life)
{
    const supervision_page_t *page = life->channel.page;
    const ending_t ending = page->ending;
    if (!life->is_heir && (!page->has_enlisted || page->record.role == SUPERVISED_SCHEDULER))
        return false;
    if (ending == ENDING_UNSAID)
        return life->last_program && !life->program;
    return ending != ENDING_FINISHED && ending != ENDING_DRAINED && ending != ENDING_LEFT;
}

static void advance(timers_t *timers, life_t *life)
{
    const supervision_page_t *page = life->channel.page;
    const uint64_t now = clock_now(), step = min_u64(now - timers->last_look, LONGEST_STEP);
    const uint64_t pulses = page->pulses;
    const bool should_pulse = life->program && page->has_enlisted && page->ending == ENDING_UNSAID;
    const bool is_ours = life->is_heir || life->is_vigil || life->last_program;
    timers->stopped = is_ours && is_stopped(life) ? timers->stopped + step : 0;
    timers->silent = should_pulse && pulses == timers->pulses ? timers->silent + step : 0;
    timers->leaving = should_be_gone(life) ? timers->leaving + step : 0;
    life->start_time += page->has_enlisted ? 0 : step;
    timers->pulses = pulses;
    timers->last_look = now;
}

static void check_health(const supervisor_t *supervisor, life_t *life, const timers_t *timers)
{
    const supervision_page_t *page = life->channel.page;
    const uint64_t timeout =
        page->has_enlisted ? page->record.liveness_timeout : supervisor->liveness_timeout;
    const uint64_t start_allowance =
        max_u64(LEAST_START_ALLOWANCE, 8 * timeout) + 4 * supervisor->start_time;
    if (!timeout)
        return;
    if (max_u64(timers->stopped, timers->silent) > timeout + MARGIN)
        put_down(life, timers->stopped ? "was stopped" : "did not respond", timeout);
    else if (timers->leaving >
             (page->ending == ENDING_EXPELLED ? EXPULSION_ALLOWANCE : EXIT_ALLOWANCE))
        put_down(life, "did not exit", timers->leaving);
    else if (life->is_heir && life->start_time > start_allowance && page->ending == ENDING_UNSAID)
        put_down(life, "did not join the job", life->start_time);
}

void watch_life(supervisor_t *supervisor, life_t *life)
{
    timers_t timers = {.last_look = clock_now()};
    while (life->child || life->program) {
        struct pollfd sources[] = {{supervisor->signals, POLLIN, 0},
                                   {life->channel.listener, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), (int)(TICK / MILLISECOND));
        /* A script would die of a signal that is meant for its program. */
        signals_forward(supervisor, life->program ? life->program : life->child,
                        life->is_heir && !life->channel.page->has_enlisted);
        if (life->is_vigil && supervisor->end_signal)
            kill(life->child, SIGKILL);
        reap(life);
        if (sources[1].revents)
            answer_caller(life);
        advance(&timers, life);
        check_health(supervisor, life, &timers);
    }
}
