/* The stream of events that the log, the dashboard, traces and reports all draw on. An event is
 * some numbers and some texts, which `event_shapes` counts, so one codec serves them all. */
#ifndef GDRT_WIRE_EVENTS_H
#define GDRT_WIRE_EVENTS_H

#include "base/journal.h"
#include "wire/codec.h"

typedef enum event_type {
    EVENT_JOB,    /* the first */
    EVENT_KIND,   /* before any other that has its number */
    EVENT_MEMBER, /* a peer says what and where it is, before anything else */
    EVENT_GONE,
    EVENT_DEED,
    EVENT_GAUGE,
    EVENT_TALLY,
    EVENT_NOTE, /* a text, with a log_level_t as its `number` */
    EVENT_WAITS,
    EVENT_DROPS, /* a `number` of deeds or events have gone unrecorded */
    EVENT_END,   /* with the job's status as its `number`, and a text if it is lost */
    EVENT_TYPE_COUNT
} event_type_t;

#define EVENT_NONE UINT64_C(0xffffffff) /* for a worker, a kind or an index */

/* Its text is the program's name. */
typedef struct event_job {
    uint64_t id, unix_seconds;
    uint64_t n_ranks, n_nodes, n_workers; /* at the start */
    uint64_t has_deeds;                   /* the journals are open */
} event_job_t;

typedef struct event_member {
    uint64_t worker, node, pid, threads;
} event_member_t;

typedef enum member_text {
    MEMBER_LABEL,
    MEMBER_HOST,
    MEMBER_DEVICE, /* "host", "cuda", or "" where no tasks run */
    MEMBER_GPU,
    MEMBER_CPUS,
    MEMBER_NUMA,
    MEMBER_NIC,
    MEMBER_TRANSPORTS, /* that UCX would move its data by */
    MEMBER_TEXT_COUNT
} member_text_t;

/* How a peer is now. Counts are since its own start. */
typedef struct event_gauge {
    uint64_t kind, index, running_time; /* of its innermost task that has not ended */
    uint64_t is_waiting;                /* that task is, for others */
    uint64_t n_queued, n_fetches;
    uint64_t n_tasks, busy_time, received_bytes;
    uint64_t host_used, host_peak, host_budget;
    uint64_t device_used, device_peak, device_budget, device_spilled;
    uint64_t disk_used, disk_peak, disk_written;
    uint64_t own_bytes;
    uint64_t lacks_memory; /* a budget is full, or has just been */
    uint64_t is_last;      /* the peer has stopped, so its silence means nothing */
} event_gauge_t;

/* The scheduler's counts for one kind, since the start. A task that is run again to rebuild a
 * result counts again. */
typedef struct event_tally {
    uint64_t kind;
    uint64_t n_submitted, n_done, n_failed;
    uint64_t time, longest_time; /* of those that are done */
    uint64_t n_cancelled;        /* of the failed ones */
} event_tally_t;

/* Its text has a line for each thing that waits, and what for. It replaces the last. */
typedef struct event_waits {
    uint64_t n_waiting;    /* peers, outside their tasks */
    uint64_t n_steps;      /* of exchanges and phases, which changes when one moves */
    uint64_t is_asked;     /* somebody wants a stall report now */
    uint64_t client_bytes; /* received by those that are neither workers nor rank 0 */
} event_waits_t;

/* Rank 0 says that a peer is lost or has left. The text says how. */
typedef struct event_gone {
    uint64_t peer, is_orderly;
} event_gone_t;

enum { EVENT_MOST_NUMBERS = sizeof(event_gauge_t) / sizeof(uint64_t) };

typedef struct event {
    event_type_t type;
    uint32_t peer; /* that it comes from, which is not on the wire */
    /* On its peer's clock, until rank 0 makes it, and a deed's start, nanoseconds into the job. */
    uint64_t time;
    union {
        uint64_t numbers[EVENT_MOST_NUMBERS], number;
        event_job_t job;
        event_member_t member;
        entry_t deed;
        event_gauge_t gauge;
        event_tally_t tally;
        event_waits_t waits;
        event_gone_t gone;
    };
    const char *texts[MEMBER_TEXT_COUNT]; /* any bytes; borrowed. NULL is written as "" */
} event_t;

/* Traces hold these, so names stay, and numbers and texts are only ever added at the end. */
typedef struct event_shape {
    const char *name;
    size_t n_numbers, n_texts;
} event_shape_t;

extern const event_shape_t event_shapes[EVENT_TYPE_COUNT];

void write_event(writer_t *writer, const event_t *event);
/* False at the end, and when the reader fails. The texts point into its buffer. */
bool read_event(reader_t *reader, event_t *event);

#endif
