/* The submitting side of a process: the runtime handle and its futures. */
#ifndef GDRT_CLIENT_CLIENT_H
#define GDRT_CLIENT_CLIENT_H

#include "client/kinds.h"
#include "transfer/transfer.h"

#include <gdrt/future.h>

struct gdrt {
    loop_t *loop;
    store_t *store;
    transfer_t *transfer;
    const kinds_t *kinds;
    _Atomic uint32_t n_workers;
    uint64_t next_id;
    map_t futures;
    fault_t ended;       /* why no more work can be done; GDRT_OK until then */
    _Atomic bool closed; /* the loop and the rest are gone */
    struct gdrt *older;
};

/* A future is pending until it has a value or an error, and neither changes afterwards. */
struct gdrt_future {
    gdrt_t *rt;  /* NULL if it failed before it was submitted */
    uint64_t id; /* likewise 0 */
    _Atomic size_t refs;
    wire_object_t *value;
    object_t *view; /* the result in host memory, once it has been asked for */
    gdrt_status_t status;
    char *error;
};

/* The parts are borrowed until client_close. */
gdrt_t *client_new(loop_t *loop, store_t *store, transfer_t *transfer, const kinds_t *kinds);
/* Without the lock, once nothing turns the loop. The handle itself is kept, so that a late call
 * gets an error. Accepts NULL. */
void client_close(gdrt_t *rt);

/* These need the loop's lock. */
bool client_on_result(gdrt_t *rt, reader_t *body, fault_t *fault);
bool client_on_error(gdrt_t *rt, reader_t *body, fault_t *fault);
/* Fails every wait and submission from now on, for the first reason given. */
void client_end(gdrt_t *rt, const fault_t *reason);
/* With the next id. NULL when out of memory. */
gdrt_future_t *future_new(gdrt_t *rt);
/* Frees a future that the scheduler has not heard of. */
void future_discard(gdrt_future_t *future);

/* These take the lock themselves. */

/* Takes the lock, unless the runtime can do no more work. */
bool client_enter(gdrt_t *rt, fault_t *fault);
/* Sends what was written meanwhile, and gives up the lock. */
void client_leave(gdrt_t *rt);

/* Never NULL. */
gdrt_future_t *future_failed(const fault_t *fault);
gdrt_future_t *future_hold(gdrt_future_t *future);
bool future_wait(gdrt_future_t *future, uint64_t deadline, fault_t *fault);
/* Copies a range of a ready future's result to host memory. */
bool future_read(gdrt_future_t *future, uint64_t offset, uint64_t size, void *out, fault_t *fault);

/* As the public calls, but they leave gdrt_last_error alone. They always fill `outputs`. */
bool client_submit(gdrt_t *rt, const gdrt_task_desc_t *desc, gdrt_future_t **outputs,
                   fault_t *fault);
bool client_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                    fault_t *fault);
/* `object` is on the host, and is borrowed. NULL on failure. */
gdrt_future_t *client_put(gdrt_t *rt, object_t *object, fault_t *fault);

/* Fails for a handle that is NULL or closed. */
bool client_check(const gdrt_t *rt, fault_t *fault);

#endif
