/* Reading results, wherever they are now. In a job that survives, one may be handed over or
 * rebuilt, and then gets a new description. The future keeps its first as `value`, and all the
 * others until it goes, so a reader needs no lock. */
#ifndef GDRT_CLIENT_RESULTS_H
#define GDRT_CLIENT_RESULTS_H

#include "client/client.h"

/* A ready future, and one of its descriptions. What is read through two of them may not match. */
typedef struct result {
    gdrt_future_t *future;
    const wire_object_t *value;
} result_t;

static inline store_t *result_store(const result_t *result)
{
    return result->future->rt->client->config.store;
}

static inline bool future_can_move(const gdrt_future_t *future)
{
    return future->value->home != HOME_INLINE && future->rt->client->config.survives;
}

/* places.c. The first five need the lock. */

/* For a ready future, which the scheduler has spoken of again. */
void future_note_place(gdrt_future_t *future, const wire_object_t *value);
void future_note_loss(gdrt_future_t *future, const wire_failure_t *failure);
void future_forget_places(gdrt_future_t *future);
const wire_object_t *future_newest(const gdrt_future_t *future);
/* A place for one block, which is freed with the future. NULL when out of memory. */
void **future_memo(gdrt_future_t *future);

result_t result_newest(gdrt_future_t *future);
/* After a read has failed with `fault`. If that is because the result has gone from there, this
 * waits for it to be found or rebuilt, and updates `result`. Otherwise `fault` says why not.
 * A task's thread runs other tasks meanwhile. */
bool result_recover(result_t *result, fault_t *fault);

/* read.c. The caller has borrowed the client. These fail with GDRT_ERR_LOST if it has gone. */

/* Copies a range to host memory. */
bool result_read(const result_t *result, uint64_t offset, uint64_t size, void *out, fault_t *fault);
/* Fills an ordinary object, which is not empty, from `offset` on. */
bool result_fill(const result_t *result, uint64_t offset, object_t *into, fault_t *fault);
/* The whole, which may be scattered, to release. */
object_t *result_fetch(const result_t *result, bool to_host, fault_t *fault);
/* Whether it is in this rank's store, and if so that object, to release. */
bool result_is_own(const result_t *result);
object_t *result_hold_own(const result_t *result, fault_t *fault);
/* Fails unless it is as large as it was at first, which is what buffers have been made for. */
bool result_check_size(const result_t *result, fault_t *fault);

#endif
