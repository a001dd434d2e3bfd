/* Looking inside a job. Each peer reports to rank 0 (reporting.c), which adds what the scheduler
 * knows (observing.c, waits.c), and leaves it all to its observer's thread. Unless they say
 * otherwise, these need the loop's lock. */
#ifndef GDRT_RUNTIME_OBSERVING_H
#define GDRT_RUNTIME_OBSERVING_H

#include "base/settings.h"
#include "net/net.h"
#include "observe/clock_lead.h"
#include "observe/status.h"

struct runtime;

/* What the peers report, which rank 0 decides. */
typedef enum detail { DETAIL_NONE, DETAIL_GAUGES, DETAIL_DASHBOARD, DETAIL_TRACE } detail_t;

/* What the application's own threads on a peer are doing. */
typedef enum pastime {
    PASTIME_NONE, /* it has only tasks */
    PASTIME_OWN_CODE,
    PASTIME_RESULT,
    PASTIME_BACKLOG,
    PASTIME_MEETING,
    PASTIME_EXCHANGE,
    PASTIME_WITHDRAWAL,
    PASTIME_OTHER_WAIT,
    PASTIME_RETURNED,
    PASTIME_COUNT
} pastime_t;

typedef struct whereabouts {
    uint64_t pastime;
    uint64_t awaited, awaited_by_task; /* objects, or 0 */
    uint64_t n_steps, open_step;       /* of its exchanges; the first counts phases too */
    uint64_t client_bytes;
    uint64_t heard_at; /* for rank 0 to fill in */
} whereabouts_t;

/* Before the events of a MSG_REPORT. */
typedef struct report_heading {
    uint64_t sent_at;
    int64_t lead;
    uint64_t knows_lead, asks_for_stall_report;
    whereabouts_t whereabouts;
} report_heading_t;

typedef struct reporting {
    bool is_on, has_introduced, has_ended;
    uint64_t next_page, next_gauge;
    clock_lead_t lead;
    event_gauge_t last_gauge;
    uint64_t n_shortages, short_until;
    char transports[2][64]; /* to a worker on another host, and on this one */
    uint64_t surveyed_bytes;
    writer_t report;
} reporting_t;

typedef struct observing {
    observer_t *observer;
    bool has_ended, is_asked;
    uint64_t next_waits;
    event_tally_t *tallies;     /* by kind, as they were last told */
    whereabouts_t *whereabouts; /* by peer */
    size_t whereabouts_capacity;
    uint64_t told_waits; /* a hash */
    status_t *status;    /* if the job is published */
    list_t enquiries;    /* hellos that wait for that, if there are any */
    size_t n_enquiries;
} observing_t;

/* observing.c. The first four are for any peer, and of them, only the tick needs the lock. */
detail_t observing_choose_detail(const settings_t *settings);
/* Once it is wired. */
bool observing_open(struct runtime *runtime, fault_t *fault);
/* Ten times a second. */
void observing_tick(struct runtime *runtime);
/* After the loop has halted, or the job is lost. It may be repeated. */
void observing_close(struct runtime *runtime);

bool observing_on_report(struct runtime *runtime, uint32_t from, reader_t *body, fault_t *fault);
/* These do nothing but on rank 0. */
void observing_note_gone(struct runtime *runtime, uint32_t peer, const char *how, bool is_orderly);
/* The job has ended, or is lost. The first call counts. */
void observing_note_end(struct runtime *runtime);

/* reporting.c */
void reporting_open(struct runtime *runtime);
void reporting_tick(struct runtime *runtime);
/* Once its tasks and transfers have ended, while it can still reach rank 0. */
void reporting_end(struct runtime *runtime);
void reporting_close(struct runtime *runtime);
bool reporting_on_clock(struct runtime *runtime, uint32_t from, reader_t *body, fault_t *fault);

/* enquiries.c, on rank 0. The first takes the hello over. */
void enquiries_add(struct runtime *runtime, hello_t *hello);
void enquiries_tick(struct runtime *runtime);
void enquiries_drop(struct runtime *runtime);

/* waits.c */
uint64_t waits_client_bytes(const struct runtime *runtime);
whereabouts_t waits_find_own(struct runtime *runtime);
/* On rank 0: appends a line for each thing that waits. */
event_waits_t waits_describe(struct runtime *runtime, char *text, size_t size);

#endif
