/* Who waits for what, in words: each peer finds out about its own threads, and rank 0 puts that
 * together with what the scheduler knows. */
#include "base/text.h"
#include "runtime/runtime.h"

#define SAY(story, ...) text_append((story)->text, (story)->size, __VA_ARGS__)

enum { MOST_NAMED = 6 };

static pastime_t find_pastime(runtime_t *runtime, whereabouts_t *whereabouts)
{
    client_t *client = runtime->client;
    const bool waits = client_is_waiting(client, false, &whereabouts->awaited);
    if (whereabouts->awaited)
        return PASTIME_RESULT;
    if (whereabouts->open_step)
        return PASTIME_EXCHANGE;
    if (runtime->embedding.is_on ? !runtime->embedding.joins_phases && client->awaits_meeting
                                 : !runtime_schedules(runtime) && !runtime_is_attached(runtime))
        return PASTIME_NONE;
    if (!waits)
        return client->own.is_retired ? PASTIME_RETURNED : PASTIME_OWN_CODE;
    return client->awaits_meeting        ? PASTIME_MEETING
           : client->own.paused          ? PASTIME_BACKLOG
           : loans_are_withdrawn(client) ? PASTIME_WITHDRAWAL
                                         : PASTIME_OTHER_WAIT;
}

whereabouts_t waits_find_own(runtime_t *runtime)
{
    const hub_activity_t exchanges = hub_activity(runtime->hub);
    whereabouts_t whereabouts = {.n_steps = exchanges.n_steps + runtime->client->n_meetings,
                                 .open_step = exchanges.open_step};
    if (!runtime->worker && !runtime_schedules(runtime))
        whereabouts.client_bytes = journal_received_bytes();
    whereabouts.pastime = find_pastime(runtime, &whereabouts);
    client_is_waiting(runtime->client, true, &whereabouts.awaited_by_task);
    return whereabouts;
}

static void name_peer(const sched_story_t *story, uint32_t peer)
{
    SAY(story, "%s", runtime_label(story->owner, peer).text);
}

static void name_application(const runtime_t *runtime, uint32_t peer, const sched_story_t *story)
{
    if (peer == SCHEDULER_PEER && !runtime->embedding.is_on)
        SAY(story, "the driver");
    else
        name_peer(story, peer);
}

/* Of the peer that has this place among those that are present. */
static const whereabouts_t *whereabouts_at(const runtime_t *runtime, uint32_t place)
{
    static const whereabouts_t unknown;
    const uint32_t peer = runtime->roster.present[place];
    return peer < runtime->observing.whereabouts_capacity ? &runtime->observing.whereabouts[peer]
                                                          : &unknown;
}

/* Workers have their gauges, by which the picture knows the same of them. */
static bool is_silent_client(const runtime_t *runtime, uint32_t place)
{
    const uint64_t heard_at = whereabouts_at(runtime, place)->heard_at;
    return heard_at && runtime->now > heard_at + SILENCE && !runtime->job.stopping &&
           !runtime_member(runtime, runtime->roster.present[place])->works;
}

static void say_silent_clients(const runtime_t *runtime, const sched_story_t *story)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        if (!is_silent_client(runtime, i) || count++ >= MOST_NAMED)
            continue;
        name_peer(story, runtime->roster.present[i]);
        SAY(story, " has been silent for %s, so it is stopped or cut off\n",
            time_text(runtime->now - whereabouts_at(runtime, i)->heard_at).text);
    }
    if (count > MOST_NAMED)
        SAY(story, "%u more ranks are silent\n", count - MOST_NAMED);
}

static void say_awaited(runtime_t *runtime, bool by_task, const sched_story_t *story)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const whereabouts_t *whereabouts = whereabouts_at(runtime, i);
        const uint64_t awaited = by_task ? whereabouts->awaited_by_task : whereabouts->awaited;
        if (!awaited || count++ >= MOST_NAMED)
            continue;
        if (by_task) {
            SAY(story, "a task on ");
            name_peer(story, runtime->roster.present[i]);
        } else {
            name_application(runtime, runtime->roster.present[i], story);
        }
        SAY(story, " waits for ");
        sched_explain_object(runtime->sched, awaited, story);
        SAY(story, "\n");
    }
    if (count > MOST_NAMED)
        SAY(story, "%s%u more wait for results\n", by_task ? "tasks on " : "", count - MOST_NAMED);
}

static void say_pastime(const runtime_t *runtime, pastime_t pastime, const sched_story_t *story)
{
    static const char *const phrases[PASTIME_COUNT] = {
        [PASTIME_OWN_CODE] = "in the application's own code or in MPI, and not waiting in libgdrt",
        [PASTIME_BACKLOG] = "waiting to submit, until more pending tasks have ended "
                            "(GDRT_PENDING_MEMORY)",
        [PASTIME_MEETING] = "waiting in gdrt_phase_end or gdrt_stop, for the other ranks and for "
                            "every task",
        [PASTIME_EXCHANGE] = "in a step of an exchange, which needs all of its ranks",
        [PASTIME_WITHDRAWAL] = "waiting in libgdrt, and has withdrawn a buffer, which comes back "
                               "once its futures are released and no task or result uses it",
        [PASTIME_OTHER_WAIT] = "waiting in libgdrt, as for workers to join",
        [PASTIME_RETURNED] = "done, and waiting for the pending tasks to end"};
    uint32_t count = 0;
    for (uint32_t i = 0; phrases[pastime] && i < runtime->roster.n_present; i++) {
        const whereabouts_t *whereabouts = whereabouts_at(runtime, i);
        if (whereabouts->pastime != pastime || is_silent_client(runtime, i) ||
            count++ >= MOST_NAMED)
            continue;
        SAY(story, "%s", count > 1 ? ", " : "");
        name_application(runtime, runtime->roster.present[i], story);
    }
    if (count > MOST_NAMED)
        SAY(story, " and %u more", count - MOST_NAMED);
    if (count)
        SAY(story, " %s %s\n", count == 1 ? "is" : "are", phrases[pastime]);
}

uint64_t waits_client_bytes(const runtime_t *runtime)
{
    uint64_t bytes = 0;
    for (size_t peer = 0; peer < runtime->observing.whereabouts_capacity; peer++)
        bytes += runtime->observing.whereabouts[peer].client_bytes;
    return bytes;
}

event_waits_t waits_describe(runtime_t *runtime, char *text, size_t size)
{
    const sched_story_t story = {text, size, name_peer, runtime};
    event_waits_t waits = {.client_bytes = waits_client_bytes(runtime)};
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const whereabouts_t *whereabouts = whereabouts_at(runtime, i);
        waits.n_steps += whereabouts->n_steps;
        waits.n_waiting += whereabouts->pastime > PASTIME_OWN_CODE;
    }
    say_silent_clients(runtime, &story);
    say_awaited(runtime, false, &story);
    for (pastime_t pastime = PASTIME_COUNT; pastime--;)
        say_pastime(runtime, pastime, &story);
    say_awaited(runtime, true, &story);
    sched_explain_queues(runtime->sched, &story);
    return waits;
}
