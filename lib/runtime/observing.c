/* Rank 0's observer: which sinks it gets, and what it is told. */
#include "observe/sinks.h"
#include "runtime/launcher.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#define WAITS_PERIOD (950 * MILLISECOND)

enum { WAITS_SIZE = 8 << 10 };

static bool shows_progress(const settings_t *settings)
{
    return settings_log_level(settings) >= LOG_LEVEL_INFO &&
           settings->progress != PROGRESS_CHOICE_OFF;
}

static uint64_t stall_timeout(const settings_t *settings)
{
    return settings_log_level(settings) >= LOG_LEVEL_WARN ? settings->stall_timeout : 0;
}

static bool summarizes(const settings_t *settings)
{
    return settings->summary || settings->log == LOG_LEVEL_DEBUG;
}

detail_t observing_choose_detail(const settings_t *settings)
{
    if (*settings->trace)
        return DETAIL_TRACE;
    if (settings->dashboard.is_set)
        return DETAIL_DASHBOARD;
    return shows_progress(settings) || stall_timeout(settings) || settings->stall_signals ||
                   summarizes(settings) || *settings->scheduler_file
               ? DETAIL_GAUGES
               : DETAIL_NONE;
}

static progress_style_t choose_style(const settings_t *settings)
{
    const char *terminal = getenv("TERM");
    const bool can_draw = (isatty(STDERR_FILENO) || launcher_shows_stderr()) &&
                          !(terminal && strcmp(terminal, "dumb") == 0);
    return settings->progress == PROGRESS_CHOICE_BAR ||
                   (settings->progress == PROGRESS_CHOICE_AUTO && can_draw)
               ? PROGRESS_BAR
               : PROGRESS_LINES;
}

static bool add_sinks(runtime_t *runtime, observer_t *observer, fault_t *fault)
{
    const settings_t *settings = &runtime->settings;
    if ((*settings->trace && !trace_follow(observer, settings->trace, fault)) ||
        (shows_progress(settings) && !progress_follow(observer, choose_style(settings),
                                                      settings->log != LOG_CHOICE_AUTO, fault)) ||
        !stall_follow(observer, stall_timeout(settings), fault) ||
        (runtime->charter.is_published &&
         !(runtime->observing.status = status_follow(observer, fault))))
        return false;
    if (summarizes(settings))
        summary_follow(observer);
    if (settings->dashboard.is_set)
        dashboard_follow(observer, settings->dashboard.number, runtime->group.host);
    return true;
}

static bool open_observer(runtime_t *runtime, fault_t *fault)
{
    observing_t *observing = &runtime->observing;
    observing->tallies = array_new(runtime->kinds.count, sizeof *observing->tallies);
    if (!observing->tallies)
        return FAIL_NO_HEAP(fault);
    if (!(observing->observer = observer_new(clock_now(), fault)))
        return false;
    const roster_t *roster = &runtime->roster;
    observer_tell(observing->observer,
                  (event_t){.type = EVENT_JOB,
                            .job = {runtime->charter.job_id, (uint64_t)time(NULL),
                                    runtime->group.size, roster->n_hosts, roster->n_workers,
                                    runtime->charter.detail >= DETAIL_DASHBOARD},
                            .texts = {program_invocation_short_name}});
    for (uint32_t i = 0; i < runtime->kinds.count; i++)
        observer_tell(
            observing->observer,
            (event_t){.type = EVENT_KIND, .number = i, .texts = {runtime->kinds.items[i].name}});
    return add_sinks(runtime, observing->observer, fault) &&
           observer_start(observing->observer, fault);
}

bool observing_open(runtime_t *runtime, fault_t *fault)
{
    reporting_open(runtime);
    return !runtime_schedules(runtime) || runtime->charter.detail == DETAIL_NONE ||
           open_observer(runtime, fault);
}

static void tell_tallies(runtime_t *runtime)
{
    observing_t *observing = &runtime->observing;
    for (uint32_t kind = 0; kind < runtime->kinds.count; kind++) {
        const sched_tally_t *now = sched_tally(runtime->sched, kind);
        const event_tally_t tally = {kind,      now->n_submitted,  now->n_done,     now->n_failed,
                                     now->time, now->longest_time, now->n_cancelled};
        if (!tally.n_submitted || memcmp(&tally, &observing->tallies[kind], sizeof tally) == 0)
            continue;
        observing->tallies[kind] = tally;
        observer_tell(observing->observer, (event_t){.type = EVENT_TALLY, .tally = tally});
    }
}

static void tell_waits(runtime_t *runtime)
{
    observing_t *observing = &runtime->observing;
    char text[WAITS_SIZE] = "";
    event_waits_t waits = waits_describe(runtime, text, sizeof text);
    const uint64_t hash =
        XXH3_64bits_withSeed(text, strlen(text), XXH3_64bits(&waits, sizeof waits));
    waits.is_asked = observing->is_asked;
    if (hash != observing->told_waits || waits.is_asked)
        observer_tell(observing->observer,
                      (event_t){.type = EVENT_WAITS, .waits = waits, .texts = {text}});
    observing->told_waits = hash;
    observing->is_asked = false;
    observing->next_waits = runtime->now + WAITS_PERIOD;
}

void observing_tick(runtime_t *runtime)
{
    const observing_t *observing = &runtime->observing;
    reporting_tick(runtime);
    if (!observing->observer || observing->has_ended)
        return;
    tell_tallies(runtime);
    if (observing->is_asked || runtime->now >= observing->next_waits)
        tell_waits(runtime);
    enquiries_tick(runtime);
}

bool observing_on_report(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    observing_t *observing = &runtime->observing;
    const report_heading_t *heading = READ(body, report_heading_t);
    if (!heading || heading->whereabouts.pastime >= PASTIME_COUNT || !runtime_schedules(runtime))
        return reject_message(fault);
    if (!observing->observer || observing->has_ended)
        return true;
    if (ARRAY_RESERVE(observing->whereabouts, observing->whereabouts_capacity, (size_t)from + 1)) {
        observing->whereabouts[from] = heading->whereabouts;
        observing->whereabouts[from].heard_at = runtime->now;
    }
    observing->is_asked |= heading->asks_for_stall_report != 0;
    const int64_t lead =
        heading->knows_lead ? heading->lead : (int64_t)(heading->sent_at - clock_now());
    observer_post(observing->observer, from, lead, body->at, body->left);
    return true;
}

void observing_note_gone(runtime_t *runtime, uint32_t peer, const char *how, bool is_orderly)
{
    const observing_t *observing = &runtime->observing;
    if (observing->observer && !observing->has_ended)
        observer_tell(observing->observer,
                      (event_t){.type = EVENT_GONE, .gone = {peer, is_orderly}, .texts = {how}});
}

void observing_note_end(runtime_t *runtime)
{
    observing_t *observing = &runtime->observing;
    const job_t *job = &runtime->job;
    if (!observing->observer || observing->has_ended)
        return;
    reporting_end(runtime);
    tell_tallies(runtime);
    if (!job->lost) /* or the last ones may tell why it is */
        observer_tell(
            observing->observer,
            (event_t){.type = EVENT_WAITS, .waits.client_bytes = waits_client_bytes(runtime)});
    observer_tell(observing->observer, (event_t){.type = EVENT_END,
                                                 .number = job->lost || runtime_has_drained(runtime)
                                                               ? (uint8_t)drain_failure_status()
                                                               : (uint8_t)job->status,
                                                 .texts = {job->lost ? job->cause.text : ""}});
    observing->has_ended = true;
    observer_wake(observing->observer);
}

void observing_close(runtime_t *runtime)
{
    if (!runtime->loop)
        return;
    loop_lock(runtime->loop); /* that of a lost job may still be turning */
    reporting_close(runtime);
    enquiries_drop(runtime);
    const observing_t observing = runtime->observing;
    runtime->observing = (observing_t){0};
    loop_unlock(runtime->loop);
    observer_free(observing.observer);
    free(observing.tallies);
    free(observing.whereabouts);
}
