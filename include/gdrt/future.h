/* Waiting for results and reading them. A future belongs to the process that was given it, and any
 * thread there may use it. A negative timeout waits for ever; 0 or NaN polls.
 *
 * While a task waits, its thread may run tasks that waiting tasks need, so a wait in a task can
 * outlast its timeout by one of those. Hold no lock there that they take. */
#ifndef GDRT_FUTURE_H
#define GDRT_FUTURE_H

#include <gdrt/types.h>

/** Wait until a result exists, without moving it.
 *  Fails with the task's own error, or GDRT_ERR_TIMEOUT. */
GDRT_API gdrt_status_t gdrt_wait(gdrt_future_t *future, double timeout_seconds);

/** Wait until each has succeeded or failed. No entry may be NULL; a count of 0 succeeds.
 *  Fails with GDRT_ERR_TIMEOUT, or else with the error of the first in the array that has one. */
GDRT_API gdrt_status_t gdrt_wait_all(gdrt_future_t *const *futures, size_t count,
                                     double timeout_seconds);

/** Wait until one has succeeded or failed; write its place to `index`, and return its outcome.
 *  NULL entries are passed over. If none has ended, as after a timeout, `index` becomes `count`.
 *  Fails with GDRT_ERR_INVALID if every entry is NULL. */
GDRT_API gdrt_status_t gdrt_wait_any(gdrt_future_t *const *futures, size_t count,
                                     double timeout_seconds, size_t *index);

/** Wait for a result and copy it to host memory. `out` is written only on success.
 *  Fails with the task's own error, or GDRT_ERR_INVALID if `size` is not the result's size. */
GDRT_API gdrt_status_t gdrt_get(gdrt_future_t *future, void *out, size_t size);

/** The same, but the result travels straight into `out`, on the host or on this rank's GPU, once
 * the work queued on `stream` has finished; see gdrt_publish. It is all there on return. A failure
 * to fetch can leave it partly written. `out` may be a published buffer that no task will read
 * again. */
GDRT_API gdrt_status_t gdrt_get_into(gdrt_future_t *future, void *out, size_t size,
                                     gdrt_memory_t memory, void *stream);

/** Wait for a result, and tell its size without moving it. Fails with the task's own error. */
GDRT_API gdrt_status_t gdrt_get_size(gdrt_future_t *future, size_t *size);

/** Wait for a result of any size, and borrow it in host memory, aligned as malloc's.
 *  Valid until the future is released or the runtime stops. Fails with the task's own error. */
GDRT_API gdrt_status_t gdrt_view(gdrt_future_t *future, const void **data, size_t *size);

/** Wait for all the results, and copy them end to end to host memory.
 *  Fails as gdrt_wait_all does, or with GDRT_ERR_INVALID if `size` is not the sum of their sizes.
 *  `out` is untouched then, but a failure to fetch a result can leave it partly written. */
GDRT_API gdrt_status_t gdrt_gather(gdrt_future_t *const *futures, size_t count, void *out,
                                   size_t size);

/** Cancel the task that makes a future, without waiting. Unless it has ended meanwhile, its futures
 *  and dependants fail with GDRT_ERR_CANCELLED. A function that has started is not interrupted:
 *  see gdrt_task_is_cancelled. The future must still be released. */
GDRT_API gdrt_status_t gdrt_cancel(gdrt_future_t *future);

/** Take another reference to a future, to be released as well. Returns it. Accepts NULL. */
GDRT_API gdrt_future_t *gdrt_retain(gdrt_future_t *future);

/** Give up a future. Its task is not cancelled, and its result is freed once no task needs it.
 *  Accepts NULL, and may be called after the runtime has stopped. */
GDRT_API void gdrt_release(gdrt_future_t *future);

/** Release each entry of an array, such as a map's outputs; it is quicker than a loop. The array
 *  itself is not changed. Accepts NULL, for the array and for any entry. */
GDRT_API void gdrt_release_all(gdrt_future_t *const *futures, size_t count);

/* A queue gives futures back in the order in which they end. Threads may add and take at once. */
typedef struct gdrt_queue gdrt_queue_t;

/** For futures of `rt`. Free it with gdrt_queue_free. NULL on failure. */
GDRT_API gdrt_queue_t *gdrt_queue_new(gdrt_t *rt);

/** Move a future into the queue, with a tag of your choice. On failure it is released. */
GDRT_API gdrt_status_t gdrt_queue_add(gdrt_queue_t *queue, gdrt_future_t *future, uint64_t tag);

/** Wait for the next future to succeed or fail, and move it out: release it. `*future` becomes NULL
 *  if the queue is empty, and on a failure, such as GDRT_ERR_TIMEOUT. `tag` may be NULL.
 *  An empty queue gives GDRT_OK at once, and so does a future that has failed. */
GDRT_API gdrt_status_t gdrt_queue_next(gdrt_queue_t *queue, double timeout_seconds,
                                       gdrt_future_t **future, uint64_t *tag);

/** Releases the futures that are still in it. Accepts NULL. */
GDRT_API void gdrt_queue_free(gdrt_queue_t *queue);

#endif
