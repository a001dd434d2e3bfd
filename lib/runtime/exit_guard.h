/* A rank that calls exit() in the middle of a job has lost it. The guard says so, and turns a
 * status of 0 into 1, since some launchers would report success. It stays on after a loss. */
#ifndef GDRT_RUNTIME_EXIT_GUARD_H
#define GDRT_RUNTIME_EXIT_GUARD_H

#include "runtime/runtime.h"

/* NULL switches the guard off. */
void exit_guard_watch(runtime_t *runtime);
/* The job is lost too if the calling thread ends, as by pthread_exit in a task. NULL for off. */
void exit_guard_watch_thread(runtime_t *runtime);
/* For a job that has ended with its work undone. */
void exit_guard_forbid_success(void);

#endif
