/* What is known of a job, folded from its events: live on rank 0, or from a trace. It has no
 * thread or clock, takes events that make no sense without harm, and its size depends on the number
 * of workers and kinds, not on the length of the run. Times are nanoseconds into the job. */
#ifndef GDRT_OBSERVE_PICTURE_H
#define GDRT_OBSERVE_PICTURE_H

#include "base/map.h"
#include "observe/timeline.h"
#include "wire/events.h"

#define SILENCE (4 * SECOND) /* a gauge comes at least once a second */

enum {
    PICTURE_NOTES = 100,
    PICTURE_SLOWEST = 20,
    PICTURE_SAMPLES = 512,
    PICTURE_LINK_SIDE = 320,
    PICTURE_RATE_SECONDS = 32,
};

/* A mark's subject is a kind; the worker that sent the data, or EVENT_NONE; or a tier, to which
 * SUBJECT_READ_BACK is added for data that came from there. */
enum { SUBJECT_READ_BACK = 2 };
typedef enum track { TRACK_TASKS, TRACK_TRANSFERS, TRACK_SPILLS, TRACK_COUNT } track_t;

static inline track_t track_of(deed_t deed)
{
    return deed == DEED_TASK ? TRACK_TASKS : deed == DEED_TRANSFER ? TRACK_TRANSFERS : TRACK_SPILLS;
}

/* A worker, with whichever peer has its number now; or rank 0, if that is none. */
typedef struct station {
    uint32_t peer;
    char *texts[MEMBER_TEXT_COUNT]; /* never NULL */
    event_member_t member;
    event_gauge_t gauge; /* its counts and peaks take in its predecessors' */
    event_gauge_t inherited;
    uint64_t heard_at;
    uint64_t joined_at, time_present; /* the latter of the peers that are gone */
    uint32_t n_restarts;
    char *gone;    /* how; NULL while it is there */
    bool has_left; /* it has gone in order */
    timeline_t tracks[TRACK_COUNT];
} station_t;

typedef struct pictured_kind {
    char *name; /* NULL if it has not been told */
    event_tally_t tally;
} pictured_kind_t;

typedef struct note {
    uint64_t time, level, count; /* the time is that of the last */
    char *text;
} note_t;

typedef struct slow_task {
    uint32_t worker;
    entry_t deed;
} slow_task_t;

/* The most that all the workers together had in use, in one stretch of the job. */
typedef struct memory_sample {
    uint64_t host, device, disk;
} memory_sample_t;

typedef struct link_cell {
    uint64_t bytes, time;
} link_cell_t;

typedef struct picture {
    size_t most_marks; /* of all timelines together */
    bool is_live;

    event_job_t job;
    char *name;        /* these three may be NULL */
    char *waits, *end; /* from EVENT_WAITS, and from EVENT_END */
    event_waits_t waiting;
    uint64_t waits_at, status;
    uint64_t now;        /* of the latest event, or as it has been told */
    uint64_t last_moved; /* when a task last ended, or data last moved */
    uint64_t n_dropped;

    pictured_kind_t *kinds;
    size_t n_kinds;
    uint64_t n_submitted, n_done, n_failed, n_cancelled;         /* the last are among the failed */
    uint64_t ended_by_second[PICTURE_RATE_SECONDS], last_second; /* a ring of totals */

    station_t *leader;   /* rank 0, unless it is a worker */
    station_t **workers; /* by number; NULL for one that has not been told */
    size_t n_workers, workers_capacity;
    map_t stations; /* of the peers that are there, by 1 more than their id */

    memory_sample_t memory, samples[PICTURE_SAMPLES];
    size_t n_samples;
    uint64_t sample_time;

    /* Row `from`, column `to`. Line 0 is for all that are no workers, and line 1 + w / link_group
     * for worker w. */
    link_cell_t *links;
    uint32_t link_side, link_group;

    slow_task_t slowest[PICTURE_SLOWEST]; /* in order */
    size_t n_slowest;
    note_t notes[PICTURE_NOTES]; /* oldest first */
    size_t n_notes;
} picture_t;

/* A live one keeps more detail of the last moments. NULL when out of memory. */
picture_t *picture_new(size_t most_marks, bool is_live);
/* Accepts NULL. */
void picture_free(picture_t *picture);

/* One that there is no memory for counts as dropped. */
void picture_add(picture_t *picture, const event_t *event);
void picture_advance(picture_t *picture, uint64_t now);

/* NULL for a peer that is gone, or is only a client. */
station_t *picture_find(const picture_t *picture, uint64_t peer);
/* Never NULL. */
const char *picture_kind_name(const picture_t *picture, uint64_t kind);

static inline uint64_t tally_pending(const event_tally_t *tally)
{
    return tally->n_submitted - min_u64(tally->n_submitted, tally->n_done + tally->n_failed);
}

static inline uint64_t picture_pending(const picture_t *picture)
{
    return picture->n_submitted -
           min_u64(picture->n_submitted, picture->n_done + picture->n_failed);
}

/* Tasks that have ended in a second, of late. */
double picture_rate(const picture_t *picture);

typedef enum condition {
    CONDITION_IDLE,
    CONDITION_BUSY,
    CONDITION_WAITING,  /* its task is, for others */
    CONDITION_FETCHING, /* it has tasks, but not their inputs */
    CONDITION_SILENT,
    CONDITION_GONE,
} condition_t;

condition_t station_condition(const picture_t *picture, const station_t *station);
/* Of its innermost task. */
static inline uint64_t station_running_time(const picture_t *picture, const station_t *station)
{
    return station->gauge.running_time + picture->now - station->heard_at;
}

/* For how long it, or those before it, have been there. */
uint64_t station_time_present(const picture_t *picture, const station_t *station);

/* picture_stations.c, for picture.c. False when out of memory. */
bool picture_add_member(picture_t *picture, const event_t *event);
bool picture_add_gone(picture_t *picture, const event_t *event);
void picture_add_gauge(picture_t *picture, const event_t *event);
bool picture_add_deed(picture_t *picture, const event_t *event);
void picture_free_stations(picture_t *picture);
/* Replaces a text by a copy of another, which is cut if it is very long. */
bool picture_set_text(char **place, const char *text);

#endif
