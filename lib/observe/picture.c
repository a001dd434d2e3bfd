/* What is known of the job as a whole. */
#include "observe/picture.h"

#include "base/text.h"

#include "base/clock.h"

#define FIRST_SAMPLE_TIME (100 * MILLISECOND)
#define LONGEST_JOB (UINT64_C(1) << 60) /* 36 years; sums of times then do not overflow */

enum { LONGEST_TEXT = 16 << 10, MOST_KINDS = 1 << 16 };

picture_t *picture_new(size_t most_marks, bool is_live)
{
    picture_t *picture = calloc(1, sizeof *picture);
    if (!picture)
        return NULL;
    picture->most_marks = most_marks;
    picture->is_live = is_live;
    picture->sample_time = FIRST_SAMPLE_TIME;
    picture->link_group = 1;
    return picture;
}

void picture_free(picture_t *picture)
{
    if (!picture)
        return;
    picture_free_stations(picture);
    for (size_t i = 0; i < picture->n_kinds; i++)
        free(picture->kinds[i].name);
    for (size_t i = 0; i < picture->n_notes; i++)
        free(picture->notes[i].text);
    free(picture->kinds);
    free(picture->name);
    free(picture->waits);
    free(picture->end);
    free(picture);
}

bool picture_set_text(char **place, const char *text)
{
    char *copy = text_copy(text ? text : "", LONGEST_TEXT);
    if (copy) {
        free(*place);
        *place = copy;
    }
    return copy;
}

static memory_sample_t larger(memory_sample_t a, memory_sample_t b)
{
    return (memory_sample_t){max_u64(a.host, b.host), max_u64(a.device, b.device),
                             max_u64(a.disk, b.disk)};
}

static void sample_memory(picture_t *picture)
{
    memory_sample_t *samples = picture->samples;
    while (picture->now / picture->sample_time >= PICTURE_SAMPLES) {
        while (picture->n_samples < PICTURE_SAMPLES)
            samples[picture->n_samples++] = picture->memory;
        for (size_t i = 0; i < PICTURE_SAMPLES / 2; i++)
            samples[i] = larger(samples[2 * i], samples[2 * i + 1]);
        picture->n_samples = PICTURE_SAMPLES / 2;
        picture->sample_time *= 2;
    }
    while (picture->n_samples <= picture->now / picture->sample_time)
        samples[picture->n_samples++] = picture->memory;
    samples[picture->n_samples - 1] = larger(samples[picture->n_samples - 1], picture->memory);
}

void picture_advance(picture_t *picture, uint64_t now)
{
    picture->now = max_u64(picture->now, min_u64(now, LONGEST_JOB));
    const uint64_t second = picture->now / SECOND;
    for (uint64_t i = 0; i < min_u64(second - picture->last_second, PICTURE_RATE_SECONDS); i++)
        picture->ended_by_second[(second - i) % PICTURE_RATE_SECONDS] =
            picture->n_done + picture->n_failed;
    picture->last_second = second;
    sample_memory(picture);
}

double picture_rate(const picture_t *picture)
{
    const uint64_t first =
        picture->last_second - min_u64(picture->last_second, PICTURE_RATE_SECONDS - 1);
    const uint64_t ended = picture->n_done + picture->n_failed;
    const uint64_t then = picture->ended_by_second[first % PICTURE_RATE_SECONDS];
    const uint64_t time = picture->now - first * SECOND;
    return time && ended > then ? (double)(ended - then) * 1e9 / (double)time : 0;
}

static pictured_kind_t *reach_kind(picture_t *picture, uint64_t kind)
{
    return kind < MOST_KINDS && ARRAY_RESERVE(picture->kinds, picture->n_kinds, (size_t)kind + 1)
               ? &picture->kinds[kind]
               : NULL;
}

const char *picture_kind_name(const picture_t *picture, uint64_t kind)
{
    return kind < picture->n_kinds && picture->kinds[kind].name ? picture->kinds[kind].name : "?";
}

static bool add_tally(picture_t *picture, const event_t *event)
{
    pictured_kind_t *kind = reach_kind(picture, event->tally.kind);
    if (!kind)
        return false;
    const event_tally_t *then = &kind->tally, *now = &event->tally;
    if (now->n_done != then->n_done || now->n_failed != then->n_failed || !picture_pending(picture))
        picture->last_moved = picture->now;
    picture->n_submitted += now->n_submitted - then->n_submitted;
    picture->n_done += now->n_done - then->n_done;
    picture->n_failed += now->n_failed - then->n_failed;
    picture->n_cancelled += now->n_cancelled - then->n_cancelled;
    kind->tally = *now;
    return true;
}

/* When they are too many, the first few stay, since later errors are often their echoes. */
static bool add_note(picture_t *picture, const event_t *event)
{
    note_t *notes = picture->notes, note = {picture->now, event->number, 1, NULL};
    if (!picture_set_text(&note.text, event->texts[0]))
        return false;
    size_t old = 0;
    while (old < picture->n_notes && strcmp(notes[old].text, note.text) != 0)
        old++;
    if (old < picture->n_notes) {
        free(note.text);
        notes[old].time = note.time;
        notes[old].count++;
        return true;
    }
    if (picture->n_notes == PICTURE_NOTES) {
        note_t *oldest = &notes[PICTURE_NOTES / 4];
        free(oldest->text);
        memmove(oldest, oldest + 1, (size_t)(notes + --picture->n_notes - oldest) * sizeof note);
    }
    notes[picture->n_notes++] = note;
    return true;
}

static bool add(picture_t *picture, const event_t *event)
{
    pictured_kind_t *kind;
    switch (event->type) {
    case EVENT_JOB:
        picture->job = event->job;
        return picture_set_text(&picture->name, event->texts[0]);
    case EVENT_KIND:
        return (kind = reach_kind(picture, event->number)) &&
               picture_set_text(&kind->name, event->texts[0]);
    case EVENT_MEMBER:
        return picture_add_member(picture, event);
    case EVENT_GONE:
        return picture_add_gone(picture, event);
    case EVENT_DEED:
        return event->deed.start < LONGEST_JOB && event->deed.duration < LONGEST_JOB &&
               picture_add_deed(picture, event);
    case EVENT_GAUGE:
        picture_add_gauge(picture, event);
        return true;
    case EVENT_TALLY:
        return add_tally(picture, event);
    case EVENT_NOTE:
        return add_note(picture, event);
    case EVENT_WAITS:
        if (event->waits.n_steps != picture->waiting.n_steps ||
            event->waits.client_bytes != picture->waiting.client_bytes ||
            (event->waits.n_waiting && !picture->waiting.n_waiting && !picture_pending(picture)))
            picture->last_moved = picture->now;
        picture->waiting = event->waits;
        picture->waits_at = picture->now;
        return picture_set_text(&picture->waits, event->texts[0]);
    case EVENT_DROPS:
        picture->n_dropped += event->number;
        return true;
    case EVENT_END:
        picture->status = event->number;
        return picture_set_text(&picture->end, event->texts[0]);
    default:
        return false;
    }
}

void picture_add(picture_t *picture, const event_t *event)
{
    picture_advance(picture, event->time);
    picture->n_dropped += !add(picture, event);
    sample_memory(picture);
}
