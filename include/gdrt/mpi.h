/* libgdrt inside an MPI program, and MPI inside a task. This is the one header that needs <mpi.h>,
 * so <gdrt/gdrt.h> leaves it out. MPI_THREAD_FUNNELED is enough: except to abort a lost job, MPI is
 * called only on the thread that called gdrt_start or gdrt_main. It never catches a message of the
 * application's. */
#ifndef GDRT_MPI_H
#define GDRT_MPI_H

#include <gdrt/gdrt.h>
#include <mpi.h>

typedef enum gdrt_role {
    GDRT_ROLE_HYBRID =
        0, /* does the application's work, and runs tasks while it waits in a phase */
    GDRT_ROLE_CLIENT = 1, /* does the application's work, and runs no task */
    GDRT_ROLE_WORKER = 2  /* takes no part in phases, and runs tasks inside gdrt_stop */
} gdrt_role_t;

typedef enum gdrt_placement {
    /* The rank keeps its CPU mask, memory policy and OpenMP settings, and uses the GPU that is
     * current on the calling thread. Ranks may share one. */
    GDRT_PLACEMENT_ADOPT = 0,
    /* Until gdrt_stop, the rank is bound as gdrt_main would bind it, with a GPU of its own. */
    GDRT_PLACEMENT_PLAN = 1
} gdrt_placement_t;

/* Takes the place of a pool: each block is asked for when it is needed, and given back as soon as
 * no stream uses it. Any thread may call these until gdrt_stop returns, also outside phases, with
 * the rank's GPU current. Transfers and heartbeats may wait for them, so they must not block for
 * long, or call libgdrt. Device blocks must be aligned to 256 bytes, and be usable on any stream.
 */
typedef struct gdrt_allocator {
    size_t struct_size;
    void *(*allocate)(void *state, size_t size); /* NULL when there is no room */
    void (*release)(void *state, void *block, size_t size);
    void *state;
} gdrt_allocator_t;

#define GDRT_ALLOCATOR(...)                                                                        \
    ((gdrt_allocator_t){.struct_size = sizeof(gdrt_allocator_t), __VA_ARGS__})

/* Each rank gives its own. */
typedef struct gdrt_start_desc {
    size_t struct_size;
    gdrt_role_t role;
    gdrt_placement_t placement;
    const gdrt_allocator_t *host_allocator; /* copied; by default libgdrt has pools of its own */
    const gdrt_allocator_t *device_allocator;
} gdrt_start_desc_t;

#define GDRT_START_DESC(...)                                                                       \
    ((gdrt_start_desc_t){.struct_size = sizeof(gdrt_start_desc_t), __VA_ARGS__})

/** Start a runtime on the ranks of `comm`, and return on each with its handle. Collective.
 *  `desc` may be NULL. The ranks that are not clients are the workers, numbered in rank order; rank
 *  0 also schedules, in the background. A process has one runtime at a time.
 *  If any rank cannot start, all fail with its reason, which is printed once, and `*rt` is NULL. */
GDRT_API gdrt_status_t gdrt_start(MPI_Comm comm, const gdrt_start_desc_t *desc, gdrt_t **rt);

/** Run tasks until every rank has called this and every task has ended, and then shut down.
 *  Collective, on the thread that called gdrt_start. It ends an open phase, and MPI_Finalize calls
 *  it if you have not. Afterwards futures and exchanges can only be given up. Accepts NULL.
 *  Fails with GDRT_ERR_LOST if a rank has died; the process then has about 3 s to exit.
 *  Fails with GDRT_ERR_DRAINED as gdrt_phase_end does, and with GDRT_ERR_STOPPED a second time. */
GDRT_API gdrt_status_t gdrt_stop(gdrt_t *rt);

/** Open a task phase, without waiting. Every rank but those of GDRT_ROLE_WORKER opens and ends the
 *  same phases, on the thread that called gdrt_start; they do not nest. If any rank is hybrid,
 * those ranks submit only within a phase. There, a hybrid rank runs tasks on a thread that waits in
 *  libgdrt, so such a wait can outlast its timeout by a task. */
GDRT_API gdrt_status_t gdrt_phase_begin(gdrt_t *rt);

/** Wait until every rank has ended the phase, and every task has ended. Futures stay valid.
 *  A published buffer whose future was released before this call is yours again after it.
 *  Fails with GDRT_ERR_INVALID if some rank has called gdrt_stop instead. A task's failure shows
 *  in its futures, and not here. If the job has drained, it fails with GDRT_ERR_DRAINED on every
 *  rank: exit with GDRT_EXIT_DRAINED. */
GDRT_API gdrt_status_t gdrt_phase_end(gdrt_t *rt);

/** In a task that was submitted with `n_ranks`: the communicator of its workers, which is freed
 *  when the function returns. In any other task, and in a set-up, MPI_COMM_NULL. */
GDRT_API MPI_Comm gdrt_task_comm(const gdrt_task_t *task);

/** Make an exchange among the ranks of `comm`, which must all belong to the runtime. Collective,
 *  on the thread that may call MPI; a multi-rank task can make one on its own communicator.
 *  `comm` is not used afterwards. If it fails on any rank it does on all, and gives NULL.
 *  The driver of gdrt_main has no other ranks to make one with, so its `comm` must have one. */
GDRT_API gdrt_status_t gdrt_exchange_new(gdrt_t *rt, MPI_Comm comm, gdrt_exchange_t **exchange);

/** The same three for Fortran, whose communicators are integers. Under `gdrt run`, where there is
 *  no MPI, gdrt_task_comm_f gives -1. */
GDRT_API gdrt_status_t gdrt_start_f(MPI_Fint comm, const gdrt_start_desc_t *desc, gdrt_t **rt);
GDRT_API MPI_Fint gdrt_task_comm_f(const gdrt_task_t *task);
GDRT_API gdrt_status_t gdrt_exchange_new_f(gdrt_t *rt, MPI_Fint comm, gdrt_exchange_t **exchange);

#endif
