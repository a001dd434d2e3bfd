/* The closing summary: time per kind, use of the workers, bytes moved, and peak memory. */
#include "base/text.h"
#include "observe/sinks.h"

#include <stddef.h>

/* It has been asked for, so no level of the log hides it. */
#define SAY(...) log_aside(LOG_LEVEL_ERROR, __VA_ARGS__)
#define GAUGE(field) offsetof(event_gauge_t, field)

enum { MOST_KINDS = 20, LINE_SIZE = 1024 };

static bool comes_before(const event_tally_t *a, const event_tally_t *b)
{
    return a->time != b->time ? a->time > b->time : a < b;
}

/* By their time; `last` may be NULL. */
static const event_tally_t *next_kind(const picture_t *picture, const event_tally_t *last)
{
    const event_tally_t *next = NULL;
    for (size_t i = 0; i < picture->n_kinds; i++) {
        const event_tally_t *tally = &picture->kinds[i].tally;
        if (tally->n_submitted && (!last || comes_before(last, tally)) &&
            (!next || comes_before(tally, next)))
            next = tally;
    }
    return next;
}

static void say_kind(const picture_t *picture, const event_tally_t *tally)
{
    char line[LINE_SIZE] = "";
    text_append(line, sizeof line, "%s done", count_text(tally->n_done).text);
    if (tally->n_failed > tally->n_cancelled)
        text_append(line, sizeof line, ", %s failed",
                    count_text(tally->n_failed - tally->n_cancelled).text);
    if (tally->n_cancelled)
        text_append(line, sizeof line, ", %s cancelled", count_text(tally->n_cancelled).text);
    if (tally_pending(tally))
        text_append(line, sizeof line, ", %s unfinished", count_text(tally_pending(tally)).text);
    if (tally->n_done)
        text_append(line, sizeof line, "; %s in all, mean %s, longest %s",
                    time_text(tally->time).text, time_text(tally->time / tally->n_done).text,
                    time_text(tally->longest_time).text);
    SAY("  kind '%.255s': %s", picture_kind_name(picture, tally->kind), line);
}

static void say_kinds(const picture_t *picture)
{
    const event_tally_t *tally = next_kind(picture, NULL);
    for (size_t n = 0; tally && n < MOST_KINDS; n++, tally = next_kind(picture, tally))
        say_kind(picture, tally);
    if (tally)
        SAY("  and kinds that took less time");
}

static int percent(double part, double whole)
{
    return part < whole ? (int)(100 * part / whole + 0.5) : whole > 0 ? 100 : 0;
}

static int use_of(const picture_t *picture, const station_t *station)
{
    return percent((double)station->gauge.busy_time,
                   (double)station_time_present(picture, station));
}

static void say_use(const picture_t *picture)
{
    const station_t *least = NULL, *most = NULL;
    double busy = 0, present = 0;
    for (size_t i = 0; i < picture->n_workers; i++) {
        const station_t *station = picture->workers[i];
        if (!station)
            continue;
        busy += (double)station->gauge.busy_time;
        present += (double)station_time_present(picture, station);
        least = least && use_of(picture, least) <= use_of(picture, station) ? least : station;
        most = most && use_of(picture, most) >= use_of(picture, station) ? most : station;
    }
    if (least != most)
        SAY("  workers: busy for %d%% of the time; from %d%% on %s to %d%% on %s",
            percent(busy, present), use_of(picture, least), least->texts[MEMBER_LABEL],
            use_of(picture, most), most->texts[MEMBER_LABEL]);
    else if (least)
        SAY("  workers: busy for %d%% of the time", percent(busy, present));
}

static uint64_t figure(const station_t *station, size_t field)
{
    return station ? *(const uint64_t *)((const char *)&station->gauge + field) : 0;
}

static uint64_t total(const picture_t *picture, size_t field)
{
    uint64_t sum = figure(picture->leader, field);
    for (size_t i = 0; i < picture->n_workers; i++)
        sum += figure(picture->workers[i], field);
    return sum;
}

static void say_moves(const picture_t *picture)
{
    char line[LINE_SIZE] = "";
    if (total(picture, GAUGE(device_budget)))
        text_append(line, sizeof line, "%s spilled from devices, ",
                    size_text(total(picture, GAUGE(device_spilled))).text);
    SAY("  bytes moved: %s between ranks, %s%s spilled to disk",
        size_text(total(picture, GAUGE(received_bytes)) + picture->waiting.client_bytes).text, line,
        size_text(total(picture, GAUGE(disk_written))).text);
}

/* `budget` is 0 for a tier that has none. */
static void add_peak(const picture_t *picture, const char *tier, size_t peak, size_t budget,
                     char line[LINE_SIZE])
{
    const station_t *fullest = NULL;
    for (size_t i = 0; i < picture->n_workers; i++)
        if (figure(picture->workers[i], peak) > figure(fullest, peak))
            fullest = picture->workers[i];
    if (!fullest)
        return;
    text_append(line, LINE_SIZE, "%s%s %s", *line ? "; " : "", tier,
                size_text(figure(fullest, peak)).text);
    if (budget)
        text_append(line, LINE_SIZE, " of %s", size_text(figure(fullest, budget)).text);
    text_append(line, LINE_SIZE, " on %.200s", fullest->texts[MEMBER_LABEL]);
}

static void summarize(void *state, const picture_t *picture)
{
    (void)state;
    if (!picture->end)
        return;
    SAY("summary: %s task%s done and %s failed in %s, on %zu worker%s",
        count_text(picture->n_done).text, plural(picture->n_done),
        count_text(picture->n_failed - picture->n_cancelled).text, time_text(picture->now).text,
        picture->n_workers, plural(picture->n_workers));
    say_kinds(picture);
    say_use(picture);
    say_moves(picture);
    char peaks[LINE_SIZE] = "";
    add_peak(picture, "device", GAUGE(device_peak), GAUGE(device_budget), peaks);
    add_peak(picture, "host", GAUGE(host_peak), GAUGE(host_budget), peaks);
    add_peak(picture, "disk", GAUGE(disk_peak), 0, peaks);
    SAY("  peak memory: %s", *peaks ? peaks : "none of the budgets was used");
}

void summary_follow(observer_t *observer)
{
    observer_add_sink(observer, (sink_t){.close = summarize});
}
