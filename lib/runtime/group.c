#include "runtime/group.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/memory.h"
#include "base/text.h"
#include "runtime/communicators.h"
#include "runtime/launcher.h"

#include <limits.h>
#include <sched.h>
#include <unistd.h>

static void (*stop_in_finalize)(void);
static bool is_finalising;

rank_label_t rank_label(uint32_t rank, const char *host)
{
    rank_label_t label = {""};
    text_append(label.text, sizeof label.text, "rank %u (%s)", rank, host);
    return label;
}

void group_open_alone(group_t *group)
{
    *group = (group_t){.size = 1, .node_size = 1, .host = "unknown"};
    gethostname(group->host, sizeof group->host - 1);
    group->label = rank_label(0, group->host);
}

static void split(group_t *group, MPI_Comm comm)
{
    struct communicators *mpi = group->mpi;
    int rank, size, node_rank, node_size;
    /* A copy keeps our messages apart from the application's. Any MPI error on it ends the job.
     * MPI_Comm_dup would also copy the application's attributes. */
    MPI_Comm_split(comm, 0, 0, &mpi->job);
    MPI_Comm_set_errhandler(mpi->job, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_split_type(mpi->job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mpi->node);
    MPI_Comm_rank(mpi->job, &rank);
    MPI_Comm_size(mpi->job, &size);
    MPI_Comm_rank(mpi->node, &node_rank);
    MPI_Comm_size(mpi->node, &node_size);
    group->rank = (uint32_t)rank;
    group->size = (uint32_t)size;
    group->node_rank = (uint32_t)node_rank;
    group->node_size = (uint32_t)node_size;
    group->label = rank_label(group->rank, group->host);
}

static void leave(struct communicators *mpi)
{
    int is_finalised;
    MPI_Finalized(&is_finalised);
    if (is_finalised)
        return;
    for (size_t i = 0; i < min_u64(mpi->n_quarantined, QUARANTINED_COMMS); i++)
        MPI_Request_free(&mpi->quarantine[i]);
    MPI_Comm_free(&mpi->node);
    MPI_Comm_free(&mpi->job);
    if (mpi->started_here)
        MPI_Finalize();
}

/* It begins on the stack, since a rank with no heap must take part to say so. */
static bool join(group_t *group, MPI_Comm comm, bool started_here)
{
    struct communicators mpi = {.started_here = started_here};
    group->mpi = &mpi;
    split(group, comm);
    fault_t fault = {0};
    struct communicators *kept = duplicate_bytes(&mpi, sizeof mpi);
    const bool ok = group_agree(group, kept || FAIL_NO_HEAP(&fault), &fault);
    group->mpi = ok ? kept : NULL;
    if (!ok) {
        free(kept);
        leave(&mpi);
    }
    return ok;
}

/* MPI hangs or crashes when it runs out. A collective connects a rank to a few others for each
 * doubling of the job. */
static bool has_files_for_mpi(const group_t *group)
{
    enum { AT_LEAST = 32, FOR_EACH_DOUBLING = 4 };
    bool is_srun;
    const uint64_t n_ranks = (uint32_t)launcher_process_count(&is_srun);
    descriptors_make_room(n_ranks);
    uint64_t needed = AT_LEAST;
    for (uint64_t reached = 1; reached < n_ranks; reached *= 2)
        needed += FOR_EACH_DOUBLING;
    if (descriptors_have_room(needed))
        return true;
    fault_t fault;
    descriptors_explain(&fault, "MPI");
    log_line(LOG_LEVEL_ERROR, "a rank on %s cannot start: %s", group->host, fault.text);
    return false;
}

static bool start_mpi(group_t *group, bool is_started)
{
    if (!is_started && !has_files_for_mpi(group))
        return false;
    int provided;
    if (!is_started && MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
        log_line(LOG_LEVEL_ERROR, "MPI cannot start on %s", group->host);
        return false;
    }
    return join(group, MPI_COMM_WORLD, !is_started);
}

bool group_open_on(group_t *group, MPI_Comm comm)
{
    group_open_alone(group);
    return join(group, comm, false);
}

bool communicator_check(MPI_Comm comm, fault_t *fault)
{
    int is_started, is_finalised, level, is_main, is_inter;
    MPI_Initialized(&is_started);
    MPI_Finalized(&is_finalised);
    if (!is_started || is_finalised)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "MPI is not running; call this between MPI_Init_thread and MPI_Finalize");
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (level <= MPI_THREAD_FUNNELED && !is_main)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "this thread may not call MPI; use the one that called MPI_Init_thread");
    if (comm == MPI_COMM_NULL)
        return FAIL(fault, GDRT_ERR_INVALID, "the communicator is MPI_COMM_NULL");
    MPI_Comm_test_inter(comm, &is_inter);
    return !is_inter ||
           FAIL(fault, GDRT_ERR_INVALID,
                "that is an intercommunicator; make one group of it with MPI_Intercomm_merge");
}

bool group_open(group_t *group)
{
    group_open_alone(group);
    int is_started, is_finalised;
    MPI_Initialized(&is_started);
    MPI_Finalized(&is_finalised);
    const bool wants_mpi = (is_started && !is_finalised) || launcher_is_usable();
    if (is_finalised && wants_mpi) {
        log_line(LOG_LEVEL_ERROR, "MPI has been finalised; to call gdrt_main more than once, call "
                                  "MPI_Init before it and MPI_Finalize after the last");
        return false;
    }
    if (wants_mpi && !start_mpi(group, is_started))
        return false;
    if (group->size == 1 && !launcher_meant_one_rank()) {
        group_close(group);
        return false;
    }
    return true;
}

bool group_borrows_mpi(const group_t *group)
{
    return group->mpi && !group->mpi->started_here;
}

void group_close(group_t *group)
{
    if (group->mpi)
        leave(group->mpi);
    free(group->mpi);
    group->mpi = NULL;
}

/* Open MPI 5's mpirun drops what it has not yet passed on, and that may be the cause. */
static int abort_once_heard(int status)
{
    const struct timespec pause = clock_timespec(200 * MILLISECOND);
    nanosleep(&pause, NULL);
    /* For any other communicator MPICH asks its ranks to exit, which a stopped one cannot. */
    return MPI_Abort(MPI_COMM_WORLD, status);
}

void group_abort(const group_t *group, int status)
{
    if (group->mpi)
        abort_once_heard(status);
}

static int abort_in_finalize(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    log_line(LOG_LEVEL_ERROR, "MPI_Finalize would wait for ever for the lost rank; aborting");
    (void)fflush(NULL);
    return abort_once_heard(EXIT_FAILURE);
}

/* MPI_Finalize deletes these attributes before it does anything else, the newest first. */
static void call_in_finalize(MPI_Comm_delete_attr_function *function)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key); /* which lasts as long as its attribute */
}

void group_abandon(const group_t *group)
{
    if (is_finalising)
        abort_in_finalize(MPI_COMM_SELF, 0, NULL, NULL);
    else if (group_borrows_mpi(group))
        call_in_finalize(abort_in_finalize);
}

static int on_finalize(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    is_finalising = true;
    stop_in_finalize();
    return MPI_SUCCESS;
}

void group_before_finalize(void (*stop)(void))
{
    if (!stop_in_finalize)
        call_in_finalize(on_finalize);
    stop_in_finalize = stop;
}

/* srun lets the other ranks live on when one dies, so a blocking collective could hang. */
static void await_collective(const group_t *group, MPI_Request *request)
{
    uint64_t waited = 0, last = clock_now();
    for (int is_done; MPI_Test(request, &is_done, MPI_STATUS_IGNORE), !is_done; sched_yield()) {
        const uint64_t now = clock_now();
        waited += min_u64(now - last, SECOND); /* time spent suspended does not count */
        last = now;
        if (group->patience && waited > group->patience) {
            log_line(LOG_LEVEL_ERROR,
                     "%s has waited %g s for the other ranks to start or stop; one has died or "
                     "hangs, or GDRT_LIVENESS_TIMEOUT is too short",
                     group->label.text, (double)group->patience / 1e9);
            group_abort(group, EXIT_FAILURE);
        }
    }
}

static MPI_Comm comm_of(const group_t *group, group_scope_t scope)
{
    return scope == WHOLE_JOB ? group->mpi->job : group->mpi->node;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Test

static int reduce(const group_t *group, int value, MPI_Op operation)
{
    MPI_Request request;
    if (group->mpi) {
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, group->mpi->job, &request);
        await_collective(group, &request);
    }
    return value;
}

void group_gather(const group_t *group, group_scope_t scope, const void *mine, void *all,
                  size_t size_each)
{
    MPI_Request request;
    if (!group->mpi) {
        memcpy(all, mine, size_each);
        return;
    }
    MPI_Iallgather(mine, (int)size_each, MPI_BYTE, all, (int)size_each, MPI_BYTE,
                   comm_of(group, scope), &request);
    await_collective(group, &request);
}

void group_collect(const group_t *group, const void *mine, void *all, size_t size_each)
{
    MPI_Request request;
    if (!group->mpi) {
        memcpy(all, mine, size_each);
        return;
    }
    MPI_Igather(mine, (int)size_each, MPI_BYTE, all, (int)size_each, MPI_BYTE, 0, group->mpi->job,
                &request);
    await_collective(group, &request);
}

static void broadcast_from(const group_t *group, group_scope_t scope, int root, void *data,
                           size_t size)
{
    MPI_Request request;
    if (group->mpi) {
        MPI_Ibcast(data, (int)size, MPI_BYTE, root, comm_of(group, scope), &request);
        await_collective(group, &request);
    }
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void group_meet(const group_t *group)
{
    reduce(group, 0, MPI_SUM);
}

bool group_any(const group_t *group, bool holds)
{
    return reduce(group, holds, MPI_MAX);
}

void group_broadcast(const group_t *group, group_scope_t scope, void *data, size_t size)
{
    broadcast_from(group, scope, 0, data, size);
}

/* Returns the rank that has spoken, or INT_MAX if none has anything to say. */
static int speak_once(const group_t *group, bool has_text, log_level_t level, const char *text)
{
    const int speaker = reduce(group, has_text ? (int)group->rank : INT_MAX, MPI_MIN);
    const int count = speaker == INT_MAX ? 0 : reduce(group, has_text, MPI_SUM);
    if (speaker == (int)group->rank && count == 1)
        log_line(level, "%s: %s", group->label.text, text);
    else if (speaker == (int)group->rank)
        log_line(level, "%s: %s [first of %d ranks]", group->label.text, text, count);
    return speaker;
}

bool group_agree(const group_t *group, bool ok, const fault_t *fault)
{
    const int speaker = speak_once(group, !ok, LOG_LEVEL_ERROR, ok ? "" : fault->text);
    if (speaker == INT_MAX)
        return true;
    /* A launcher kills every rank as soon as one exits, so none may until the line is out. */
    fault_t first = {0};
    if (!ok)
        FAIL(&first, fault->status, "%s: %.900s", group->label.text, fault->text);
    broadcast_from(group, WHOLE_JOB, speaker, &first, sizeof first);
    fault_publish(&first);
    return false;
}

void group_notice(const group_t *group, log_level_t level, const char *text)
{
    speak_once(group, *text, level, text);
}
