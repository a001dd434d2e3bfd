#include "observe/facts.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>

enum { FACTS_VERSION = 1 };

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)min_u64(number, INT64_MAX));
}

static json_t *count_or_null(uint64_t number)
{
    return number == EVENT_NONE ? json_null() : count(number);
}

static json_t *seconds(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / 1e9);
}

static const char *state_of(const picture_t *picture)
{
    if (!picture->end)
        return picture->is_live ? "running" : "cut short";
    return *picture->end ? "lost" : "ended";
}

static json_t *job_facts(const picture_t *picture)
{
    char id[20] = "";
    text_append(id, sizeof id, "%016" PRIx64, picture->job.id);
    return json_pack("{so ss ss so so so so so sb so}", "name",
                     text_json(picture->name ? picture->name : ""), "id", id, "state",
                     state_of(picture), "status",
                     picture->end ? count(picture->status) : json_null(), "cause",
                     picture->end && *picture->end ? text_json(picture->end) : json_null(),
                     "started", count(picture->job.unix_seconds), "seconds", seconds(picture->now),
                     "still_seconds", seconds(picture->now - picture->last_moved), "has_timeline",
                     picture->job.has_deeds != 0, "dropped_events", count(picture->n_dropped));
}

static json_t *task_facts(const picture_t *picture)
{
    return json_pack("{so so so so sf}", "submitted", count(picture->n_submitted), "done",
                     count(picture->n_done), "failed",
                     count(picture->n_failed - picture->n_cancelled), "cancelled",
                     count(picture->n_cancelled), "per_second", picture_rate(picture));
}

static json_t *kind_facts(const picture_t *picture)
{
    json_t *kinds = json_array();
    for (size_t i = 0; i < picture->n_kinds; i++) {
        const event_tally_t *tally = &picture->kinds[i].tally;
        if (picture->kinds[i].name)
            kinds = append_json(
                kinds, json_pack("{so so so so so so so so}", "kind", count(i), "name",
                                 text_json(picture->kinds[i].name), "submitted",
                                 count(tally->n_submitted), "done", count(tally->n_done), "failed",
                                 count(tally->n_failed - tally->n_cancelled), "cancelled",
                                 count(tally->n_cancelled), "seconds", seconds(tally->time),
                                 "longest_seconds", seconds(tally->longest_time)));
    }
    return kinds;
}

static json_t *placement_facts(const station_t *station)
{
    static const char *const keys[MEMBER_TEXT_COUNT] = {"label", "host", "device", "gpu",
                                                        "cpus",  "numa", "nic",    "transports"};
    json_t *facts =
        json_pack("{so so so}", "node", count(station->member.node), "pid",
                  count(station->member.pid), "threads", count(station->member.threads));
    for (size_t i = 0; i < MEMBER_TEXT_COUNT; i++) {
        if (json_object_set_new(facts, keys[i], text_json(station->texts[i])) != 0) {
            json_decref(facts);
            return NULL;
        }
    }
    return facts;
}

static json_t *memory_facts(const event_gauge_t *gauge)
{
    return json_pack("{s{so so so} s{so so so so} s{so so so} so sb}", "host", "used",
                     count(gauge->host_used), "peak", count(gauge->host_peak), "budget",
                     count(gauge->host_budget), "device", "used", count(gauge->device_used), "peak",
                     count(gauge->device_peak), "budget", count(gauge->device_budget), "spilled",
                     count(gauge->device_spilled), "disk", "used", count(gauge->disk_used), "peak",
                     count(gauge->disk_peak), "written", count(gauge->disk_written), "own",
                     count(gauge->own_bytes), "is_short", gauge->lacks_memory != 0);
}

static json_t *running_facts(const picture_t *picture, const station_t *station)
{
    const event_gauge_t *gauge = &station->gauge;
    if (gauge->kind == EVENT_NONE)
        return json_null();
    return json_pack("{so so so}", "kind", count(gauge->kind), "index", count_or_null(gauge->index),
                     "seconds", seconds(station_running_time(picture, station)));
}

static json_t *worker_facts(const picture_t *picture, const station_t *station)
{
    static const char *const states[] = {
        [CONDITION_IDLE] = "idle",       [CONDITION_BUSY] = "busy",
        [CONDITION_WAITING] = "waiting", [CONDITION_FETCHING] = "fetching",
        [CONDITION_SILENT] = "silent",   [CONDITION_GONE] = "gone"};
    const event_gauge_t *gauge = &station->gauge;
    return json_pack("{so ss so so so so so so so so so so so so}", "worker",
                     count(station->member.worker), "state",
                     station->has_left ? "left" : states[station_condition(picture, station)],
                     "gone", station->gone ? text_json(station->gone) : json_null(),
                     "heard_seconds_ago", seconds(picture->now - station->heard_at), "restarts",
                     count(station->n_restarts), "running", running_facts(picture, station),
                     "queued", count(gauge->n_queued), "fetches", count(gauge->n_fetches), "tasks",
                     count(gauge->n_tasks), "busy_seconds", seconds(gauge->busy_time),
                     "present_seconds", seconds(station_time_present(picture, station)),
                     "received_bytes", count(gauge->received_bytes), "memory", memory_facts(gauge),
                     "placement", placement_facts(station));
}

static json_t *each_worker(const picture_t *picture,
                           json_t *(*facts)(const picture_t *, const station_t *))
{
    json_t *workers = json_array();
    for (size_t i = 0; i < picture->n_workers; i++)
        if (picture->workers[i])
            workers = append_json(workers, facts(picture, picture->workers[i]));
    return workers;
}

static json_t *slowest_facts(const picture_t *picture)
{
    json_t *tasks = json_array();
    for (const slow_task_t *task = picture->slowest; task < picture->slowest + picture->n_slowest;
         task++)
        tasks = append_json(
            tasks, json_pack("{so so so so so so so}", "kind", count(task->deed.subject), "index",
                             count_or_null(task->deed.index), "worker", count(task->worker),
                             "start", seconds(task->deed.start), "seconds",
                             seconds(task->deed.duration), "input_bytes", count(task->deed.bytes),
                             "output_bytes", count(task->deed.made_bytes)));
    return tasks;
}

static json_t *note_facts(const picture_t *picture)
{
    json_t *notes = json_array();
    for (const note_t *note = picture->notes; note < picture->notes + picture->n_notes; note++)
        notes = append_json(notes,
                            json_pack("{so ss so so}", "time", seconds(note->time), "level",
                                      note->level == LOG_LEVEL_ERROR  ? "error"
                                      : note->level == LOG_LEVEL_WARN ? "warning"
                                                                      : "info",
                                      "count", count(note->count), "text", text_json(note->text)));
    return notes;
}

static json_t *wait_facts(const picture_t *picture)
{
    json_t *lines = json_array();
    for (const char *line = picture->waits; line && *line; line += *line == '\n') {
        char *copy = text_copy(line, strcspn(line, "\n"));
        lines = append_json(lines, copy ? text_json(copy) : NULL);
        line += strcspn(line, "\n");
        free(copy);
    }
    return json_pack("{so so}", "time", seconds(picture->waits_at), "lines", lines);
}

static json_t *track_facts(const timeline_t *timeline)
{
    json_t *marks = json_array();
    for (const mark_t *mark = timeline->marks; mark && mark < timeline->marks + timeline->count;
         mark++)
        marks = append_json(
            marks, json_pack("[oooooooo]", seconds(mark->start), seconds(mark->duration),
                             count_or_null(mark->subject), count(mark->count), seconds(mark->busy),
                             count(mark->bytes), count_or_null(mark->index), count(mark->failed)));
    return marks;
}

static json_t *timeline_facts(const picture_t *picture, const station_t *station)
{
    (void)picture;
    return json_pack("{so so so so}", "worker", count(station->member.worker), "tasks",
                     track_facts(&station->tracks[TRACK_TASKS]), "transfers",
                     track_facts(&station->tracks[TRACK_TRANSFERS]), "spills",
                     track_facts(&station->tracks[TRACK_SPILLS]));
}

static json_t *history_facts(const picture_t *picture)
{
    json_t *samples = json_array();
    for (const memory_sample_t *at = picture->samples; at < picture->samples + picture->n_samples;
         at++)
        samples = append_json(
            samples, json_pack("[ooo]", count(at->host), count(at->device), count(at->disk)));
    return json_pack("{so so}", "step_seconds", seconds(picture->sample_time), "samples", samples);
}

/* Two flat arrays, since each of 300 workers may have heard from every other. */
static json_t *link_facts(const picture_t *picture)
{
    json_t *bytes = json_array(), *rates = json_array();
    for (size_t i = 0; i < (size_t)picture->link_side * picture->link_side; i++) {
        const link_cell_t *cell = &picture->links[i];
        const double rate = cell->time ? (double)cell->bytes * 1e9 / (double)cell->time : 0;
        bytes = append_json(bytes, count(cell->bytes));
        rates = append_json(rates, count(rate < 1e18 ? (uint64_t)rate : 0));
    }
    return json_pack("{so so so so}", "side", count(picture->link_side), "workers_per_line",
                     count(picture->link_group), "bytes", bytes, "bytes_per_second", rates);
}

static json_t *past_facts(const picture_t *picture)
{
    return json_pack("{so so so}", "timelines", each_worker(picture, timeline_facts), "memory",
                     history_facts(picture), "links", link_facts(picture));
}

json_t *facts_of(const picture_t *picture, bool has_past)
{
    return json_pack("{si so so so so so so so so so}", "version", FACTS_VERSION, "job",
                     job_facts(picture), "tasks", task_facts(picture), "kinds", kind_facts(picture),
                     "scheduler", picture->leader ? placement_facts(picture->leader) : json_null(),
                     "workers", each_worker(picture, worker_facts), "slowest",
                     slowest_facts(picture), "notes", note_facts(picture), "waits",
                     wait_facts(picture), "past", has_past ? past_facts(picture) : json_null());
}

char *facts_dump(json_t *facts)
{
    static const char escape[] = "\\u003c";
    char *text = facts
                     ? json_dumps(facts, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12))
                     : NULL;
    json_decref(facts);
    size_t n_escapes = 0;
    for (const char *at = text; at && (at = strchr(at, '<')); at++)
        n_escapes++;
    if (!n_escapes)
        return text;
    char *safe = malloc(strlen(text) + n_escapes * strlen(escape) + 1), *end = safe;
    for (const char *at = text; safe && *at; at++)
        end = *at == '<' ? stpcpy(end, escape) : mempcpy(end, at, 1);
    if (safe)
        *end = '\0';
    free(text);
    return safe;
}
