/* Resuming a job that was cut short. With GDRT_CHECKPOINT_DIR, results that are marked are saved
 * as they finish, and a later run takes them from there in place of running their tasks.
 * Without it nothing is saved or found, and the program runs as if it had no marks. */
#ifndef GDRT_CHECKPOINT_H
#define GDRT_CHECKPOINT_H

#include <gdrt/types.h>

/* The mark, for the `flags` of a task, a shuffle or a table operation.
 *
 * A result is known by what made it: the kind's name and version, the arguments, the index and the
 * inputs, and so on back to data that was put, which counts by its content. So it must depend on
 * nothing else, and nor may the tasks that lead to it, marked or not.
 * A call that finds a saved result reads it through before it returns. */
enum { GDRT_SAVE = 256 };

/** Save a copy of some bytes under a name, in place of what that name had; a size of 0 leaves it
 *  with nothing. They outlive the process once the call has returned. Any thread of rank 0.
 *  Does nothing without GDRT_CHECKPOINT_DIR. Fails with GDRT_ERR_SYSTEM if they cannot be written,
 *  and with GDRT_ERR_INVALID in any other process, as does gdrt_load_state.
 */
GDRT_API gdrt_status_t gdrt_save_state(gdrt_t *rt, const char *name, const void *data, size_t size);

/** Copy what was last saved under a name, in this run or an earlier one, to `out`, and tell its
 *  size, which is 0 if there is nothing. Any thread of rank 0. `out` is written only on success.
 *  Fails with GDRT_ERR_OVERFLOW if it is more than `capacity`, and then still tells the size. */
GDRT_API gdrt_status_t gdrt_load_state(gdrt_t *rt, const char *name, void *out, size_t capacity,
                                       size_t *size);

/* The exit status of a job that has drained, and has work left for a rerun. It is EX_TEMPFAIL. */
enum { GDRT_EXIT_DRAINED = 75 };

/** 1 once this process knows that its job is draining, and otherwise 0. No task starts from then
 *  on, and waits fail with GDRT_ERR_DRAINED when the running ones have ended. Any thread. */
GDRT_API int gdrt_is_draining(const gdrt_t *rt);

#endif
