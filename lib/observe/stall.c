/* The stall report: who runs what, who waits for what, who is silent, and who is out of memory. */
#include "base/text.h"
#include "observe/sinks.h"

#define SUSPENSION (3 * SECOND) /* between two ticks: the whole job has been stopped */

enum { MOST_LISTED = 12, LINE_SIZE = 1024 };

typedef struct stall {
    observer_t *observer;
    uint64_t timeout;
    uint64_t last_tick, still_since;
    uint64_t patience; /* doubles with each report of one stall */
} stall_t;

typedef struct section {
    /* Those of the greatest weight are listed; 0 for a worker that does not belong here. */
    uint64_t (*weigh)(const picture_t *picture, const station_t *station);
    void (*describe)(const picture_t *picture, const station_t *station, char line[LINE_SIZE]);
    const char *others;
} section_t;

static void name_task(const picture_t *picture, const event_gauge_t *gauge, char line[LINE_SIZE])
{
    text_append(line, LINE_SIZE, "task '%.255s'", picture_kind_name(picture, gauge->kind));
    if (gauge->index != EVENT_NONE)
        text_append(line, LINE_SIZE, " at index %zu", (size_t)gauge->index);
}

static uint64_t longest_of_its_kind(const picture_t *picture, const station_t *station)
{
    const uint64_t kind = station->gauge.kind;
    return kind < picture->n_kinds ? picture->kinds[kind].tally.longest_time : 0;
}

static uint64_t weigh_silent(const picture_t *picture, const station_t *station)
{
    return station_condition(picture, station) == CONDITION_SILENT
               ? picture->now - station->heard_at
               : 0;
}

static void describe_silent(const picture_t *picture, const station_t *station,
                            char line[LINE_SIZE])
{
    text_append(line, LINE_SIZE, "has been silent for %s, so it is stopped or cut off (pid %zu)",
                time_text(picture->now - station->heard_at).text, (size_t)station->member.pid);
    if (station->gauge.kind == EVENT_NONE)
        return;
    text_append(line, LINE_SIZE, "; it had ");
    name_task(picture, &station->gauge, line);
}

static uint64_t weigh_short(const picture_t *picture, const station_t *station)
{
    (void)picture;
    return station->gauge.lacks_memory ? 1 + station->gauge.disk_used : 0;
}

static void describe_short(const picture_t *picture, const station_t *station, char line[LINE_SIZE])
{
    (void)picture;
    const event_gauge_t *gauge = &station->gauge;
    text_append(line, LINE_SIZE, "is out of memory: ");
    if (gauge->device_budget)
        text_append(line, LINE_SIZE, "%s of %s on the device, ", size_text(gauge->device_used).text,
                    size_text(gauge->device_budget).text);
    text_append(line, LINE_SIZE, "%s of %s on the host, and %s on disk",
                size_text(gauge->host_used).text, size_text(gauge->host_budget).text,
                size_text(gauge->disk_used).text);
}

static uint64_t weigh_running(const picture_t *picture, const station_t *station)
{
    const condition_t condition = station_condition(picture, station);
    return condition == CONDITION_BUSY || condition == CONDITION_WAITING
               ? 1 + station_running_time(picture, station)
               : 0;
}

static void describe_running(const picture_t *picture, const station_t *station,
                             char line[LINE_SIZE])
{
    const event_gauge_t *gauge = &station->gauge;
    text_append(line, LINE_SIZE, "has been running ");
    name_task(picture, gauge, line);
    text_append(line, LINE_SIZE, " for %s (pid %zu)",
                time_text(station_running_time(picture, station)).text,
                (size_t)station->member.pid);
    if (gauge->is_waiting)
        text_append(line, LINE_SIZE, ", and that waits");
    else if (longest_of_its_kind(picture, station))
        text_append(line, LINE_SIZE, "; the longest of that kind took %s",
                    time_text(longest_of_its_kind(picture, station)).text);
    if (gauge->n_queued)
        text_append(line, LINE_SIZE, "; %s queued behind it", count_text(gauge->n_queued).text);
}

static uint64_t weigh_fetching(const picture_t *picture, const station_t *station)
{
    return station_condition(picture, station) == CONDITION_FETCHING ? station->gauge.n_fetches : 0;
}

static void describe_fetching(const picture_t *picture, const station_t *station,
                              char line[LINE_SIZE])
{
    (void)picture;
    const event_gauge_t *gauge = &station->gauge;
    text_append(line, LINE_SIZE, "waits for %s transfer%s, for the inputs of %s task%s",
                count_text(gauge->n_fetches).text, plural(gauge->n_fetches),
                count_text(gauge->n_queued).text, plural(gauge->n_queued));
}

static uint64_t weigh_gone(const picture_t *picture, const station_t *station)
{
    (void)picture;
    return station->gone && !station->has_left;
}

static void describe_gone(const picture_t *picture, const station_t *station, char line[LINE_SIZE])
{
    (void)picture;
    text_append(line, LINE_SIZE, "is gone: %.600s", station->gone);
}

static const section_t sections[] = {
    {weigh_silent, describe_silent, "silent"},
    {weigh_short, describe_short, "out of memory"},
    {weigh_running, describe_running, "running a task, for less long"},
    {weigh_fetching, describe_fetching, "waiting for transfers"},
    {weigh_gone, describe_gone, "gone"}};

static void report_section(const picture_t *picture, const section_t *section)
{
    const station_t *listed[MOST_LISTED + 1];
    size_t count = 0;
    for (size_t i = 0; i < picture->n_workers; i++) {
        const station_t *station = picture->workers[i];
        const uint64_t weight = station ? section->weigh(picture, station) : 0;
        if (!weight)
            continue;
        size_t place = min_u64(count++, MOST_LISTED);
        for (; place && section->weigh(picture, listed[place - 1]) < weight; place--)
            listed[place] = listed[place - 1];
        listed[place] = station;
    }
    for (size_t i = 0; i < min_u64(count, MOST_LISTED); i++) {
        char line[LINE_SIZE] = "";
        section->describe(picture, listed[i], line);
        log_aside(LOG_LEVEL_ERROR, "  %s %s", listed[i]->texts[MEMBER_LABEL], line);
    }
    if (count > MOST_LISTED)
        log_aside(LOG_LEVEL_ERROR, "  and %zu more %s", count - MOST_LISTED, section->others);
}

static size_t count_in(const picture_t *picture, condition_t condition)
{
    size_t count = 0;
    for (size_t i = 0; i < picture->n_workers; i++)
        count +=
            picture->workers[i] && station_condition(picture, picture->workers[i]) == condition;
    return count;
}

/* Whoever calls this has decided that it is wanted, whatever the log's level. */
static void report(const picture_t *picture, const char *headline)
{
    const size_t n_idle = count_in(picture, CONDITION_IDLE);
    const size_t n_present = picture->n_workers - count_in(picture, CONDITION_GONE);
    const uint64_t pending = picture_pending(picture);
    log_aside(LOG_LEVEL_ERROR, "%s; %s task%s pending, %zu of %zu worker%s idle", headline,
              count_text(pending).text, plural(pending), n_idle, n_present, plural(n_present));
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        report_section(picture, &sections[i]);
    for (const char *line = picture->waits; line && *line; line += *line == '\n') {
        const size_t length = strcspn(line, "\n");
        log_aside(LOG_LEVEL_ERROR, "  %.*s", (int)length, line);
        line += length;
    }
}

/* Tasks that take hours are no stall, once one of their kind has shown that. */
static bool is_as_usual(const picture_t *picture)
{
    for (size_t i = 0; i < picture->n_workers; i++) {
        const station_t *station = picture->workers[i];
        if (station && station_condition(picture, station) == CONDITION_BUSY &&
            station_running_time(picture, station) / 2 > longest_of_its_kind(picture, station))
            return false;
    }
    return count_in(picture, CONDITION_BUSY) && !count_in(picture, CONDITION_SILENT);
}

static void tick(void *state, const picture_t *picture)
{
    stall_t *stall = state;
    const bool is_at_rest = !picture_pending(picture) && !picture->waiting.n_waiting;
    const bool starts_over = is_at_rest || picture->now - stall->last_tick > SUSPENSION;
    stall->last_tick = picture->now;
    if (starts_over || picture->last_moved > stall->still_since) {
        stall->still_since = starts_over ? picture->now : picture->last_moved;
        stall->patience = stall->timeout;
    }
    const uint64_t stillness = picture->now - stall->still_since;
    if (!stall->timeout || picture->end || stillness < stall->patience || is_as_usual(picture))
        return;
    stall->patience = 2 * stillness;
    char headline[LINE_SIZE] = "", warning[LINE_SIZE] = "";
    text_append(headline, sizeof headline,
                "stall report: no task has ended and no data has moved for %s (GDRT_STALL_TIMEOUT)",
                time_text(stillness).text);
    text_append(warning, sizeof warning, "warning: %s", headline);
    report(picture, warning);
    observer_tell(stall->observer,
                  (event_t){.type = EVENT_NOTE, .number = LOG_LEVEL_WARN, .texts = {headline}});
}

static void hear(void *state, const picture_t *picture, const event_t *event)
{
    (void)state;
    if (event->type != EVENT_WAITS || !event->waits.is_asked)
        return;
    char headline[LINE_SIZE] = "";
    text_append(headline, sizeof headline, "stall report, as asked: something last moved %s ago",
                time_text(picture->now - picture->last_moved).text);
    report(picture, headline);
}

static void finish(void *state, const picture_t *picture)
{
    (void)picture;
    free(state);
}

bool stall_follow(observer_t *observer, uint64_t timeout, fault_t *fault)
{
    stall_t *stall = malloc(sizeof *stall);
    if (!stall)
        return FAIL_NO_HEAP(fault);
    *stall = (stall_t){observer, timeout, .patience = timeout};
    observer_add_sink(observer, (sink_t){stall, hear, tick, finish});
    return true;
}
