/* What follows a life. A launcher ends the job, or at least fails it, on any status but 0, so a
 * worker's supervisor gives another only for a loss that nobody else would report. */
#include "cli/run/supervisor.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/run/host_probe.h"
#include "runtime/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_VIGILS = 8 };

typedef struct story {
    char text[FAULT_TEXT_MAX];
} story_t;

static verdict_t exit_with(int status)
{
    return (verdict_t){SEQUEL_EXIT, status};
}

static int status_of(const life_t *life)
{
    return WIFSIGNALED(life->status) ? 128 + WTERMSIG(life->status) : WEXITSTATUS(life->status);
}

/* "rank 3 (node2) was killed by signal 9 (Killed)" */
static story_t story_of(const supervisor_t *supervisor, const life_t *life)
{
    story_t story = {""};
    char *text = story.text, host[256] = "";
    const size_t size = sizeof story.text;
    const supervision_page_t *page = life->channel.page;
    gethostname(host, sizeof host - 1);
    if (!supervisor->record.role)
        text_append(text, size, "%.500s on %s", supervisor->command[0], host);
    else
        text_append(text, size, "%s%s", page->has_enlisted ? "" : "the replacement for ",
                    supervisor->record.label);
    if (life->why_killed)
        text_append(text, size, " %s for %.3g s, and was killed", life->why_killed,
                    (double)life->killed_after / 1e9);
    else if (page->ending == ENDING_EXPELLED)
        text_append(text, size, " was expelled from the job");
    else if (WIFSIGNALED(life->status))
        text_append(text, size, " was killed by signal %d (%s)", WTERMSIG(life->status),
                    strsignal(WTERMSIG(life->status)));
    else
        text_append(text, size, " exited with status %d", status_of(life));
    return story;
}

/* The launcher sees only a status, so it cannot name the signal. */
static verdict_t pass_on(const supervisor_t *supervisor, const life_t *life)
{
    const supervision_page_t *page = life->channel.page;
    const int signal = WIFSIGNALED(life->status) ? WTERMSIG(life->status) : 0;
    const bool is_cut_short =
        page->has_enlisted && page->ending != ENDING_FINISHED && page->ending != ENDING_DRAINED;
    if (life->why_killed || (signal && signal != supervisor->end_signal && signal != SIGPIPE))
        log_line(LOG_LEVEL_ERROR, "%s%s", story_of(supervisor, life).text,
                 is_cut_short ? "; the job cannot go on without its scheduler" : "");
    if (status_of(life) || !is_cut_short)
        return exit_with(status_of(life));
    log_line(LOG_LEVEL_ERROR, "%s, but its job had not ended well",
             story_of(supervisor, life).text);
    return exit_with(EXIT_FAILURE);
}

/* mpirun fails when it loses a node. `srun --no-kill` reports only the ranks that are left.
 * If rank 0's node is up, its own supervisor reports, and this worker may merely be cut off. */
static bool must_report_schedulers_node(const supervisor_t *supervisor)
{
    return supervisor->record.role == SUPERVISED_FOUNDER &&
           !supervisor->record.is_on_schedulers_node && !supervisor->is_under_mpirun &&
           !host_answers(supervisor->record.schedulers_host);
}

/* For one that could not join. `supervisor->ending` is that of the last to have been a member. */
static verdict_t after_failed_call(const supervisor_t *supervisor, ending_t answer)
{
    const bool is_silent = answer == ENDING_SCHEDULER_SILENT;
    const bool saw_it_go = supervisor->ending == ENDING_SCHEDULER_GONE;
    if (supervisor->record.role == SUPERVISED_GUEST)
        return exit_with(is_silent || saw_it_go || supervisor->ending == ENDING_SCHEDULER_SILENT);
    if (supervisor->record.is_on_schedulers_node) /* its supervisor must be stopped too */
        return exit_with(is_silent);
    /* If the node refuses a call, and nobody saw a loss, the job has just ended meanwhile. */
    return exit_with((is_silent || saw_it_go) && must_report_schedulers_node(supervisor));
}

/* A founder's supervisor stays, since it may be the only one left to report rank 0's loss. */
static verdict_t give_up(const supervisor_t *supervisor, const life_t *life)
{
    bool is_srun;
    if (supervisor->record.role == SUPERVISED_FOUNDER)
        return (verdict_t){.sequel = SEQUEL_VIGIL};
    if (launcher_process_count(&is_srun) > 1) /* the other guests go on */
        return exit_with(0);
    return exit_with(status_of(life) ? status_of(life) : EXIT_FAILURE);
}

static verdict_t after_death(supervisor_t *supervisor, const life_t *life)
{
    const story_t story = story_of(supervisor, life);
    if (!supervisor->restarts_left) {
        log_line(LOG_LEVEL_WARN,
                 "%s; it is not replaced, having had its %" PRIu64 " restarts (--restarts)",
                 story.text, supervisor->restarts);
        return give_up(supervisor, life);
    }
    supervisor->restarts_left--;
    log_line(LOG_LEVEL_WARN, "%s; starting a replacement (%" PRIu64 " of %" PRIu64 ")", story.text,
             supervisor->restarts - supervisor->restarts_left, supervisor->restarts);
    return (verdict_t){.sequel = SEQUEL_HEIR};
}

/* It cannot tell its own expulsion from the scheduler's death, but an heir can. */
static verdict_t after_lost_link(supervisor_t *supervisor)
{
    if (!supervisor->restarts_left && supervisor->record.role == SUPERVISED_FOUNDER)
        return (verdict_t){.sequel = SEQUEL_VIGIL};
    if (!supervisor->restarts_left)
        return exit_with(EXIT_FAILURE);
    supervisor->restarts_left--;
    log_line(LOG_LEVEL_DEBUG, "%s has lost the scheduler; a replacement tries to reach it",
             supervisor->record.label);
    return (verdict_t){.sequel = SEQUEL_HEIR};
}

static bool has_missed_scheduler(ending_t ending)
{
    return ending == ENDING_SCHEDULER_GONE || ending == ENDING_SCHEDULER_SILENT;
}

static verdict_t after_worker(supervisor_t *supervisor, const life_t *life)
{
    const ending_t ending = life->channel.page->ending;
    const bool has_enlisted = life->channel.page->has_enlisted;
    if (ending == ENDING_FINISHED || ending == ENDING_DRAINED || ending == ENDING_LEFT) {
        if (WIFSIGNALED(life->status) ||
            (status_of(life) && ending == ENDING_FINISHED && has_enlisted))
            log_line(LOG_LEVEL_WARN, "%s after its work was done", story_of(supervisor, life).text);
        return exit_with(0);
    }
    if (ending == ENDING_JOB_LOST)
        return exit_with(supervisor->record.role == SUPERVISED_GUEST);
    if (supervisor->end_signal)
        return exit_with(0);
    if (has_missed_scheduler(ending))
        return has_enlisted ? after_lost_link(supervisor) : after_failed_call(supervisor, ending);
    if (ending == ENDING_RECYCLED && has_enlisted)
        return (verdict_t){.sequel = SEQUEL_HEIR};
    return after_death(supervisor, life);
}

/* A job that ends well waits for a vigil and tells it so. One that is cut off may have been
 * expelled, so only a second miss in a row shows that the scheduler has gone. */
static verdict_t after_vigil(supervisor_t *supervisor, const life_t *life)
{
    const ending_t ending = life->channel.page->ending, before = supervisor->ending;
    const bool is_cut_short = WIFSIGNALED(life->status) || ending == ENDING_EXPELLED;
    supervisor->ending = ending;
    if (supervisor->end_signal || (!is_cut_short && !has_missed_scheduler(ending)))
        return exit_with(0);
    if (!has_missed_scheduler(ending) || !has_missed_scheduler(before))
        return ++supervisor->n_vigils < MOST_VIGILS ? (verdict_t){.sequel = SEQUEL_VIGIL}
                                                    : exit_with(0);
    const bool is_ours_to_report = supervisor->record.is_on_schedulers_node
                                       ? ending == ENDING_SCHEDULER_SILENT
                                       : must_report_schedulers_node(supervisor);
    if (is_ours_to_report)
        log_line(LOG_LEVEL_ERROR,
                 "the job is lost: rank 0 has died or cannot be reached (seen by the supervisor of "
                 "%s)",
                 supervisor->record.label);
    return exit_with(is_ours_to_report);
}

verdict_t verdict_after(supervisor_t *supervisor, const life_t *life)
{
    if (life->is_vigil)
        return after_vigil(supervisor, life);
    const uint32_t role = supervisor->record.role;
    return role == SUPERVISED_FOUNDER || role == SUPERVISED_GUEST ? after_worker(supervisor, life)
                                                                  : pass_on(supervisor, life);
}
