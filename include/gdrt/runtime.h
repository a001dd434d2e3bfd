/* Setting up and running a job. */
#ifndef GDRT_RUNTIME_H
#define GDRT_RUNTIME_H

#include <gdrt/types.h>

typedef int (*gdrt_driver_fn)(gdrt_t *rt, int argc, char **argv);

/** Give a setting, such as "GDRT_DEVICE", a value that overrides the environment at the next start.
 *  Any thread. A NULL value removes the override.
 *  Fails with GDRT_ERR_INVALID for an unknown name or a value that cannot be read. */
GDRT_API gdrt_status_t gdrt_configure(const char *name, const char *value);

/** Run a job on MPI_COMM_WORLD: `driver` on rank 0, and tasks on the calling thread of every other
 *  rank. Starts and finalises MPI unless the caller has started it.
 *
 *  When the driver returns 0, every submitted task is run to its end first. After any other status,
 *  tasks that have not started are dropped.
 *
 *  Returns the driver's status on rank 0 and 0 on workers. Returns non-zero on every rank, with the
 *  cause on stderr, if start-up fails or a rank dies. After a death the process can only fail:
 *  it is ended if a task or the driver holds the thread for 3 s more, exit(0) gives status 1,
 *  and MPI_Finalize, which would wait for ever, aborts.
 *
 *  Under `gdrt run` the job outlives its workers, and MPI is finalised before the driver starts.
 *  With GDRT_JOIN every rank is a worker of another job, and `driver` may be NULL. */
GDRT_API int gdrt_main(int argc, char **argv, gdrt_driver_fn driver);

/** Become a client of the running job that wrote `scheduler_file` (GDRT_SCHEDULER_FILE), waiting up
 *  to GDRT_JOIN_TIMEOUT for that to appear. This starts neither MPI nor a worker, and the process
 *  need not register kinds. It can have one runtime at a time. `*rt` is NULL on failure.
 *  Fails with GDRT_ERR_TIMEOUT if no such job is running, and with GDRT_ERR_INVALID if the file is
 *  damaged or the job refuses it. */
GDRT_API gdrt_status_t gdrt_attach(const char *scheduler_file, gdrt_t **rt);

/** Leave that job, once the tasks that were submitted through `rt` have ended. The job goes on, and
 *  frees their results. Any thread. Accepts NULL. Futures can only be released afterwards.
 *  Fails with GDRT_ERR_LOST if the job was lost; the process is detached all the same. */
GDRT_API gdrt_status_t gdrt_detach(gdrt_t *rt);

/** Wait until at least `count` workers are at hand: those that have died or are leaving do not
 *  count. Any thread. A negative timeout waits for ever.
 *  Fails with GDRT_ERR_TIMEOUT, or at once with GDRT_ERR_INVALID if so many can never come. */
GDRT_API gdrt_status_t gdrt_wait_for_workers(gdrt_t *rt, uint32_t count, double timeout_seconds);

/** How many workers the job has had. They are numbered from 0. Any thread.
 *  It rises when workers join, and never falls: one that has gone keeps its number, until its
 *  replacement takes it or, if none is to come, a worker that joins later. */
GDRT_API uint32_t gdrt_worker_count(const gdrt_t *rt);

/** How many nodes have had workers. They are numbered from 0, and it never falls. Any thread. */
GDRT_API uint32_t gdrt_node_count(const gdrt_t *rt);

#endif
