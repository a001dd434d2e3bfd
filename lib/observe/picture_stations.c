/* What is known of each worker, and of what moves between them. */
#include "observe/picture.h"

#include "base/clock.h"

enum { MOST_WORKERS = 1 << 16, FEWEST_MARKS = 16 };

station_t *picture_find(const picture_t *picture, uint64_t peer)
{
    return peer < UINT32_MAX ? map_get(&picture->stations, peer + 1) : NULL;
}

static void station_free(station_t *station)
{
    for (size_t i = 0; station && i < MEMBER_TEXT_COUNT; i++)
        free(station->texts[i]);
    for (size_t i = 0; station && i < TRACK_COUNT; i++)
        timeline_free(&station->tracks[i]);
    if (station)
        free(station->gone);
    free(station);
}

void picture_free_stations(picture_t *picture)
{
    for (size_t i = 0; i < picture->n_workers; i++)
        station_free(picture->workers[i]);
    station_free(picture->leader);
    free(picture->workers);
    free(picture->links);
    map_free(&picture->stations);
}

static void count_memory(picture_t *picture, const event_gauge_t *gauge, int sign)
{
    picture->memory.host += (uint64_t)sign * gauge->host_used;
    picture->memory.device += (uint64_t)sign * gauge->device_used;
    picture->memory.disk += (uint64_t)sign * gauge->disk_used;
}

/* What outlasts a peer. */
static event_gauge_t legacy_of(const event_gauge_t *gauge)
{
    event_gauge_t legacy = *gauge;
    legacy.kind = legacy.index = EVENT_NONE;
    legacy.is_last = legacy.is_waiting = legacy.lacks_memory = legacy.n_queued = legacy.n_fetches =
        0;
    legacy.host_used = legacy.device_used = legacy.disk_used = legacy.own_bytes = 0;
    return legacy;
}

static void vacate(picture_t *picture, station_t *station)
{
    if (picture_find(picture, station->peer) != station)
        return;
    map_remove(&picture->stations, (uint64_t)station->peer + 1);
    count_memory(picture, &station->gauge, -1);
    station->inherited = station->gauge = legacy_of(&station->gauge);
    station->time_present += picture->now - station->joined_at;
}

bool picture_add_gone(picture_t *picture, const event_t *event)
{
    station_t *station = picture_find(picture, event->gone.peer);
    if (station && !picture_set_text(&station->gone, event->texts[0]))
        return false;
    if (station) {
        station->has_left = event->gone.is_orderly;
        vacate(picture, station);
    }
    return true;
}

/* Tasks get half of the marks. */
static timeline_rule_t rule_for(const picture_t *picture, track_t track)
{
    const size_t each = picture->most_marks / max_u64(picture->n_workers, 4);
    return (timeline_rule_t){max_u64(each / (track == TRACK_TASKS ? 2 : 4), FEWEST_MARKS),
                             picture->is_live};
}

static station_t **reach_place(picture_t *picture, uint64_t worker)
{
    if (worker == EVENT_NONE)
        return &picture->leader;
    if (worker >= MOST_WORKERS ||
        !ARRAY_RESERVE(picture->workers, picture->workers_capacity, (size_t)worker + 1))
        return NULL;
    const bool has_doubled = (worker ^ picture->n_workers) > picture->n_workers;
    picture->n_workers = max_u64(picture->n_workers, worker + 1);
    for (size_t i = 0; has_doubled && i < picture->n_workers; i++)
        for (track_t track = 0; picture->workers[i] && track < TRACK_COUNT; track++)
            timeline_fit(&picture->workers[i]->tracks[track], rule_for(picture, track));
    return &picture->workers[worker];
}

static bool describe(station_t *station, const event_t *event)
{
    for (size_t i = 0; i < MEMBER_TEXT_COUNT; i++)
        if (!picture_set_text(&station->texts[i], event->texts[i]))
            return false;
    station->member = event->member;
    return true;
}

bool picture_add_member(picture_t *picture, const event_t *event)
{
    if ((event->member.worker == EVENT_NONE && event->peer) || event->peer == UINT32_MAX)
        return true; /* a client */
    station_t **place = reach_place(picture, event->member.worker);
    station_t *known = picture_find(picture, event->peer);
    if (!place || known)
        return place && known == *place && describe(known, event);
    station_t *station = *place ? *place : calloc(1, sizeof *station);
    if (!station || !describe(station, event)) {
        if (!*place)
            station_free(station);
        return false;
    }
    station->n_restarts += *place && !station->has_left;
    station->has_left = false;
    *place = station;
    const bool is_founder = event->peer < picture->job.n_ranks;
    vacate(picture, station);
    free(station->gone);
    station->gone = NULL;
    station->gauge = legacy_of(&station->gauge);
    station->peer = event->peer;
    station->heard_at = picture->now;
    /* Those that began the job have been at work before their first report. */
    station->joined_at = is_founder ? 0 : picture->now;
    return map_add(&picture->stations, (uint64_t)event->peer + 1, station);
}

static event_gauge_t with_legacy(event_gauge_t gauge, const event_gauge_t *legacy)
{
    gauge.n_tasks += legacy->n_tasks;
    gauge.busy_time += legacy->busy_time;
    gauge.received_bytes += legacy->received_bytes;
    gauge.device_spilled += legacy->device_spilled;
    gauge.disk_written += legacy->disk_written;
    gauge.host_peak = max_u64(gauge.host_peak, legacy->host_peak);
    gauge.device_peak = max_u64(gauge.device_peak, legacy->device_peak);
    gauge.disk_peak = max_u64(gauge.disk_peak, legacy->disk_peak);
    return gauge;
}

void picture_add_gauge(picture_t *picture, const event_t *event)
{
    station_t *station = picture_find(picture, event->peer);
    if (!station)
        return;
    const event_gauge_t gauge = with_legacy(event->gauge, &station->inherited);
    if (gauge.received_bytes != station->gauge.received_bytes ||
        gauge.device_spilled != station->gauge.device_spilled ||
        gauge.disk_written != station->gauge.disk_written)
        picture->last_moved = picture->now;
    count_memory(picture, &station->gauge, -1);
    count_memory(picture, &gauge, 1);
    station->gauge = gauge;
    station->heard_at = picture->now;
}

static uint32_t line_of(const picture_t *picture, const station_t *station)
{
    return station && station->member.worker != EVENT_NONE
               ? 1 + (uint32_t)station->member.worker / picture->link_group
               : 0;
}

static bool fit_links(picture_t *picture)
{
    uint32_t factor = 1;
    while (picture->n_workers > (size_t)picture->link_group * factor * (PICTURE_LINK_SIDE - 1))
        factor *= 2;
    const size_t group = (size_t)picture->link_group * factor, old_side = picture->link_side;
    const size_t side = 1 + (picture->n_workers + group - 1) / group;
    if (factor == 1 && side == old_side)
        return true;
    link_cell_t *links = array_new(side * side, sizeof *links);
    if (!links)
        return false;
    for (size_t i = 0; i < old_side * old_side; i++) {
        const size_t from = (i / old_side + factor - 1) / factor;
        link_cell_t *cell = &links[from * side + (i % old_side + factor - 1) / factor];
        cell->bytes += picture->links[i].bytes;
        cell->time += picture->links[i].time;
    }
    free(picture->links);
    picture->links = links;
    picture->link_side = (uint32_t)side;
    picture->link_group = (uint32_t)group;
    return true;
}

static bool add_transfer(picture_t *picture, const station_t *to, entry_t *deed)
{
    if (!fit_links(picture))
        return false;
    const station_t *from = picture_find(picture, deed->subject);
    link_cell_t *cell =
        &picture->links[line_of(picture, from) * picture->link_side + line_of(picture, to)];
    cell->bytes += deed->bytes;
    cell->time += deed->busy;
    deed->subject = from ? from->member.worker : EVENT_NONE;
    return true;
}

static void note_if_slow(picture_t *picture, const station_t *station, const entry_t *deed)
{
    slow_task_t *slowest = picture->slowest;
    size_t place = picture->n_slowest;
    while (place && slowest[place - 1].deed.duration < deed->duration)
        place--;
    if (place == PICTURE_SLOWEST || deed->count != 1)
        return;
    picture->n_slowest += picture->n_slowest < PICTURE_SLOWEST;
    memmove(slowest + place + 1, slowest + place,
            (picture->n_slowest - 1 - place) * sizeof *slowest);
    slowest[place] = (slow_task_t){(uint32_t)station->member.worker, *deed};
}

bool picture_add_deed(picture_t *picture, const event_t *event)
{
    station_t *station = picture_find(picture, event->peer);
    entry_t deed = event->deed;
    if (deed.deed >= DEED_COUNT ||
        (deed.deed == DEED_TRANSFER && !add_transfer(picture, station, &deed)))
        return false;
    if (!station || station == picture->leader)
        return true;
    if (deed.deed == DEED_TASK)
        note_if_slow(picture, station, &deed);
    else if (deed.deed == DEED_READ_BACK)
        deed.subject += SUBJECT_READ_BACK;
    const track_t track = track_of((deed_t)deed.deed);
    return timeline_add(&station->tracks[track], &deed, rule_for(picture, track));
}

condition_t station_condition(const picture_t *picture, const station_t *station)
{
    const event_gauge_t *gauge = &station->gauge;
    if (station->gone)
        return CONDITION_GONE;
    if (picture->now - station->heard_at > SILENCE && !gauge->is_last)
        return CONDITION_SILENT;
    if (gauge->kind != EVENT_NONE)
        return gauge->is_waiting ? CONDITION_WAITING : CONDITION_BUSY;
    return gauge->n_queued && gauge->n_fetches ? CONDITION_FETCHING : CONDITION_IDLE;
}

uint64_t station_time_present(const picture_t *picture, const station_t *station)
{
    return station->time_present + (station->gone ? 0 : picture->now - station->joined_at);
}
