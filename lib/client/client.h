/* The submitting side of a process: its handles and its futures. */
#ifndef GDRT_CLIENT_CLIENT_H
#define GDRT_CLIENT_CLIENT_H

#include "base/idmap.h"
#include "client/kinds.h"
#include "transfer/transfer.h"

#include <gdrt/future.h>
#include <gdrt/submit.h>

#define SHUT_DOWN "the runtime has shut down; use it only inside the driver, or until gdrt_stop"

typedef struct client client_t;
typedef struct resume resume_t;

/* A process has one handle of its own, and one for each task on its worker's stack. The handle
 * tells which task a thread acts for, which an OpenMP thread could not otherwise be asked. */
struct gdrt {
    client_t *client;
    uint64_t task; /* 0 for the process's own, and for one that is not in use */
    uint32_t n_waiters;
    bool is_suspended;   /* as far as the scheduler knows */
    uint64_t resumes_at; /* if it is so without a waiter */
    bool paused;
    _Atomic bool is_setting_up; /* written by its task's thread, without the lock */
    bool is_retired;            /* it is the driver's, and the driver has returned */
    struct gdrt *next;
};

/* A future is pending until it has a value or an error, and neither changes afterwards. */
struct gdrt_future {
    gdrt_t *rt;  /* that it was submitted through; NULL if it failed before that */
    uint64_t id; /* likewise 0 */
    _Atomic size_t refs;
    wire_object_t *value;
    object_t *view; /* the result in host memory, once it has been asked for */
    char *error;
    struct watcher *watchers;
    gdrt_status_t status;
    uint32_t kind;
    uint32_t n_parts; /* the tasks with the ids before its own are cancelled with it */
    bool is_published;
    bool is_local; /* the scheduler never hears of it */
    /* It comes of a table whose rounding may differ when it is rebuilt; see table/plans/drift.h. */
    _Atomic bool may_drift;
    bool is_buried : 1;   /* it cannot end while that task waits */
    bool has_trail : 1;   /* see places.c */
    uint64_t declared_by; /* the last task that the scheduler knows to have waited for it */
};

typedef enum attendance {
    ATTENDANCE_PRESENT,
    ATTENDANCE_VACANT, /* an heir is expected, so it is still given its share of work */
    ATTENDANCE_CLOSED, /* it has left, or is lost for good */
} attendance_t;

typedef struct client_worker {
    uint32_t node;
    bool has_gpu;
    bool joins_gangs;
    attendance_t attendance;
} client_worker_t;

/* How this process's worker puts a waiting thread to use. All need the lock. */
typedef struct deputy {
    void *worker;
    bool (*has_task)(void *worker, const gdrt_t *waiting);
    void (*run_task)(void *worker);
    /* Around a wait outside any task, unless the first declines. NULL if the worker has a thread.
     */
    bool (*attend)(void *worker);
    void (*leave)(void *worker);
} deputy_t;

/* Buffers that the application has published. */
typedef struct loans {
    map_t by_id;
    list_t promised; /* their streams have yet to fill them */
    struct loan *_Atomic just_ended;
    size_t n_recalled; /* their futures have gone, and they have not ended */
} loans_t;

/* Borrowed until client_close. */
typedef struct client_config {
    loop_t *loop; /* which must never be freed, since a late call takes its lock */
    store_t *store;
    transfer_t *transfer;
    const kinds_t *kinds;
    /* Whether a new task should leave at once, and not wait a moment for others to join it. */
    bool (*is_urgent)(void *owner, uint32_t kind);
    void *owner;
    bool survives;        /* results can be lost, and rebuilt */
    bool may_grow;        /* so a kind that no worker can run yet is not refused */
    const char *no_gangs; /* if multi-rank tasks are refused: why, and what to do instead */
} client_config_t;

struct client {
    client_config_t config;
    gdrt_t own;
    deputy_t deputy;
    client_worker_t *workers;
    size_t workers_capacity;
    _Atomic uint32_t n_workers, n_nodes; /* numbers that have been given out */
    _Atomic uint32_t n_present, n_open;  /* the second counts vacant workers too */
    uint32_t n_gpu_workers;              /* of the open ones, as is the next */
    uint32_t widest_gang[2];             /* of any kind, and of one that needs GPUs */

    bool needs_phase; /* its own threads may submit only within one */
    bool is_in_phase;
    bool runs_tasks; /* on its own threads, while they wait */
    bool awaits_meeting;
    uint64_t n_meetings;
    uint32_t deserter; /* from the last meeting */
    loans_t loans;
    resume_t *resume;           /* with a checkpoint folder, until the client has closed */
    bool has_keys, may_restore; /* with such a folder, and if it has results; they never change */

    uint64_t next_id;
    records_t records; /* futures that were submitted, and their values */
    idmap_t futures;
    map_t trails;         /* by id */
    uint64_t n_settled;   /* so that a waiter can tell when to look again */
    writer_t awaited_ids; /* scratch space */
    list_t waiters;       /* latest last */
    uint64_t bytes_since_ping;
    bool awaits_pong;
    bool has_pollers;
    bool has_warned;
    const char *ran_everywhere[2]; /* the last kind that it ran on each worker, and on each node */

    fault_t ended;       /* why no more work can be done; GDRT_OK until then */
    _Atomic bool closed; /* the store and the kinds are gone */
    bool is_dismantled;  /* and only its futures are left */
    _Atomic size_t n_borrowers;
    struct client *older;
};

/* client.c */

client_t *client_new(const client_config_t *config);
/* Without the lock, once the loop has closed. The client itself is kept, so that a late call gets
 * an error. Accepts NULL. */
void client_close(client_t *client);

/* These need the loop's lock. */
bool client_on_result(client_t *client, reader_t *body, fault_t *fault);
bool client_on_error(client_t *client, reader_t *body, fault_t *fault);
bool client_on_pause(client_t *client, reader_t *body, fault_t *fault);
bool client_on_buried(client_t *client, reader_t *body, fault_t *fault);
bool client_on_pong(client_t *client, fault_t *fault);
/* Frees the futures' memory, once the client has closed and the last of them has gone. */
void client_free_if_unused(client_t *client);
/* Fails every wait and submission from now on, for the first reason given. */
void client_end(client_t *client, const fault_t *reason);

/* These take the lock themselves, if they need it. */

/* Fails for a handle that is NULL or closed. */
bool client_check(const gdrt_t *rt, fault_t *fault);
/* The same, and on success it does not close until client_return. */
bool client_borrow(const gdrt_t *rt, fault_t *fault);
void client_return(const gdrt_t *rt);
/* Takes the lock, unless the runtime can do no more work. Returns the acting handle, or NULL. */
gdrt_t *client_enter(gdrt_t *rt, fault_t *fault);
/* Gives up the lock. What was written meanwhile leaves now, or very soon. */
void client_leave(client_t *client, bool at_once);

static inline writer_t *client_mail(const client_t *client)
{
    return mailbag_to(loop_mailbag(client->config.loop), SCHEDULER_PEER);
}

/* workers.c. Once other threads run, the first four need the lock. */

/* Gives it the next number. False when out of memory. */
bool client_add_worker(client_t *client, client_worker_t worker);
/* For a new worker or an heir, in any order; numbers that are skipped count as closed. */
bool client_set_worker(client_t *client, uint32_t number, client_worker_t worker);
/* Ignores a number that it does not know. */
void client_set_attendance(client_t *client, uint32_t number, attendance_t attendance);
/* Goes round those that are not closed. ANY_WORKER comes before the first, and means none. */
uint32_t client_next_worker(const client_t *client, uint32_t previous);
/* The same, but it takes the lock. */
uint32_t client_deal(const gdrt_t *rt, uint32_t previous);
/* How many parts to cut work into by default; at least 1. It can differ from call to call. */
uint32_t client_width(const gdrt_t *rt);

/* handles.c; all but the first need the lock. */

/* The calling thread acts for this handle, or with NULL for none. Returns the previous one. */
gdrt_t *client_adopt_thread(gdrt_t *rt);
/* The driver has returned, so threads that it has left behind can submit no more. */
void client_retire_driver(client_t *client);
/* A handle for a task that is starting; NULL when out of memory. */
gdrt_t *client_lend_handle(client_t *client, uint64_t task);
/* At the task's end. Accepts NULL. */
void client_take_back_handle(gdrt_t *rt);
/* The handle that the calling thread acts for, when it uses `rt`. */
gdrt_t *client_acting_handle(gdrt_t *rt);

/* future.c */

/* These five need the lock. This has the next id, and is NULL when out of memory. */
gdrt_future_t *future_new(gdrt_t *rt);
/* Tells those who wait for it. */
/* Fails one whose outcome there is no memory to record. */
void future_set_no_heap(gdrt_future_t *future);
void future_note_settled(gdrt_future_t *future);
/* Makes a local future ready, and empty. */
void future_settle_local(gdrt_future_t *future);
/* Frees a future that the scheduler has not heard of. */
void future_discard(gdrt_future_t *future);
/* For one that it has, whose last reference has gone. */
void future_forget(gdrt_future_t *future);

/* Never NULL. */
gdrt_future_t *future_failed(const fault_t *fault);
/* Fills the array with failed futures. Always false. */
bool future_fail_all(gdrt_future_t **futures, size_t count, const fault_t *fault);
gdrt_future_t *future_hold(gdrt_future_t *future);

static inline bool future_is_settled(const gdrt_future_t *future)
{
    return future->value || future->status != GDRT_OK;
}

/* For a walk through an array, since the futures of a large map have long left the cache. */
static inline gdrt_future_t *futures_visit(gdrt_future_t *const *futures, size_t count,
                                           size_t index)
{
    enum { AHEAD = 24 };
    if (index + AHEAD < count)
        __builtin_prefetch(futures[index + AHEAD]);
    return futures[index];
}

/* await.c */

/* The futures that a task is about to tell the scheduler of. With no task, it only asks for the
 * first of them, and leaves no mark. */
typedef struct declaration {
    uint64_t task;
    writer_t *ids;
} declaration_t;

static inline bool declaration_is_full(const declaration_t *declaration)
{
    return !declaration->task && declaration->ids->size;
}

/* What a thread waits for. Both functions run under the lock. */
typedef struct goal {
    bool (*is_reached)(void *arg);
    /* Calls future_declare for each future that it needs; may be NULL. */
    void (*declare)(void *arg, const declaration_t *declaration);
    void *arg;
} goal_t;

/* Needs the lock. Ends early if the client does. A task's thread runs other tasks meanwhile. */
void client_await(gdrt_t *rt, const goal_t *goal, uint64_t deadline);
/* Whether a thread waits, inside a task or outside any. `object` is one that the latest needs, or
 * 0.
 */
bool client_is_waiting(client_t *client, bool in_task, uint64_t *object);
/* Tells the scheduler that a task no longer waits, if it thinks so. */
void client_resume(gdrt_t *rt);
/* Does that for tasks that have stopped polling. */
activity_t client_poll(client_t *client, uint64_t now);
void future_declare(gdrt_future_t *future, const declaration_t *declaration);
/* Why a wait has ended without its result. Needs the lock, and is always false. */
bool client_explain_wait(const client_t *client, fault_t *fault);

/* meetings.c. These need the lock. */

/* Waits for the other ranks and for every task. Fails if the client ends, or a rank deserts. */
bool client_meet(client_t *client, meeting_t meeting, fault_t *fault);
bool client_on_met(client_t *client, reader_t *body, fault_t *fault);

/* loans.c. All but the last need the lock. */

/* Follows the streams of buffers that were promised, and notices those that are free again. */
activity_t loans_poll(client_t *client);
/* The future of a published buffer has gone. */
void loans_recall(client_t *client, uint64_t id);
/* Whether one that gdrt_withdraw has asked for is still out. */
bool loans_are_withdrawn(const client_t *client);
void loans_close(client_t *client);
/* Once the store has gone. Accepts NULL. */
void loans_free(client_t *client);

/* wait.c */
bool future_wait(gdrt_future_t *future, uint64_t deadline, fault_t *fault);
bool future_wait_all(gdrt_future_t *const *futures, size_t count, uint64_t deadline,
                     fault_t *fault);

/* queue.c. Needs the lock. */
void queue_notice_settled(gdrt_future_t *future);

/* get.c. Copies a range of a ready future's result to host memory, rebuilding it if it is lost. So
 * two calls may read from different runs of its task; results.h has the means to tell. */
bool future_read(gdrt_future_t *future, uint64_t offset, uint64_t size, void *out, fault_t *fault);

/* As the public calls, but they leave gdrt_last_error alone. They always fill `outputs`. */
bool client_submit(gdrt_t *rt, const gdrt_task_desc_t *desc, gdrt_future_t **outputs,
                   fault_t *fault);
bool client_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                    fault_t *fault);
/* data.c. This needs the lock. Tells the scheduler of a borrowed object, under the next id. */
gdrt_future_t *client_post_object(gdrt_t *rt, object_t *object);
/* Moves a borrowed host object to a worker, or ANY_WORKER, as the input of a task whose future it
 * gives. */
gdrt_future_t *client_send(gdrt_t *rt, object_t *object, const char *kind, uint32_t worker,
                           fault_t *fault);

static inline bool client_has_drained(const client_t *client)
{
    return client->ended.status == GDRT_ERR_DRAINED;
}

#endif
