/* The communicators of multi-rank tasks, and exchanges on the application's. */
#include "runtime/communicators.h"

#include "runtime/runtime.h"

#include <gdrt/mpi.h>

/* MPI moves a message only within its calls. So a rank can return from one with a send that has not
 * left, or a receive that it has not answered, and wait here for the peer that waits for that. */
static void stir_mpi(void *owner)
{
    enum { CALLS = 16, UNUSED_TAG = 1 }; /* Open MPI polls some transports only in every eighth */
    const struct communicators *mpi = ((const runtime_t *)owner)->group.mpi;
    for (int i = 0, found; i < CALLS; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, mpi->job, &found, MPI_STATUS_IGNORE);
}

void communicators_keep_mpi_moving(runtime_t *runtime)
{
    int level;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_SERIALIZED) /* where another thread may be inside it */
        loop_set_chore(runtime->loop, stir_mpi);
}

/* Only its members take part, and each has finished with its last gang, so one tag serves all. */
static struct gang_comm *open_gang(void *owner, const int *peers, uint32_t size)
{
    runtime_t *runtime = owner;
    struct communicators *mpi = runtime->group.mpi;
    loop_lock(runtime->loop);
    communicators_keep_mpi_moving(runtime);
    loop_unlock(runtime->loop);
    MPI_Group job, members;
    MPI_Comm_group(mpi->job, &job);
    MPI_Group_incl(job, (int)size, peers, &members);
    MPI_Comm_create_group(mpi->job, members, 0, &mpi->gang.comm);
    MPI_Group_free(&members);
    MPI_Group_free(&job);
    return &mpi->gang;
}

static void close_gang(void *owner, struct gang_comm *gang, bool has_failed)
{
    struct communicators *mpi = ((runtime_t *)owner)->group.mpi;
    if (has_failed) {
        MPI_Request *place = &mpi->quarantine[mpi->n_quarantined % QUARANTINED_COMMS];
        if (mpi->n_quarantined++ >= QUARANTINED_COMMS)
            MPI_Request_free(place);
        MPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, gang->comm, place); /* and is never started */
    }
    MPI_Comm_free(&gang->comm);
}

gang_hooks_t communicators_gang_hooks(runtime_t *runtime)
{
    return (gang_hooks_t){runtime, open_gang, close_gang};
}

MPI_Comm gdrt_task_comm(const gdrt_task_t *task)
{
    return task && task->comm ? task->comm->comm : MPI_COMM_NULL;
}

/* What each rank of a new exchange tells the others. */
typedef struct applicant {
    uint64_t job_id, exchange_id;
    uint64_t peer;
} applicant_t;

/* Fails on every rank, with the first one's fault, unless `ok` is on all. */
static bool agree_on(MPI_Comm comm, int rank, bool ok, fault_t *fault)
{
    int first = ok ? INT32_MAX : rank;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm);
    if (first == INT32_MAX)
        return ok;
    if (first == rank)
        fault_prefix(fault, "rank %d", rank);
    MPI_Bcast(fault, sizeof *fault, MPI_BYTE, first, comm);
    return false;
}

static bool draw_plan(const runtime_t *runtime, const applicant_t *applicants, uint32_t *peers,
                      exchange_plan_t *plan, fault_t *fault)
{
    plan->id = applicants[0].exchange_id;
    plan->peers = peers;
    plan->is_direct = true;
    for (uint32_t rank = 0; rank < plan->size; rank++) {
        if (applicants[rank].job_id != runtime->charter.job_id ||
            applicants[rank].peer >= runtime->group.size)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "rank %u belongs to another runtime; start one on all the ranks of the "
                        "communicator",
                        rank);
        peers[rank] = (uint32_t)applicants[rank].peer;
        const member_t *member = runtime_member(runtime, peers[rank]);
        plan->has_gpus |= member->gpu_streams > 0;
        plan->is_direct &= member->gpu_streams && !member->stages;
    }
    return true;
}

static gdrt_exchange_t *open_exchange(gdrt_t *rt, const applicant_t *applicants,
                                      exchange_plan_t *plan, fault_t *fault)
{
    runtime_t *runtime = runtime_of(rt);
    uint32_t *peers = array_new(plan->size, sizeof *peers);
    gdrt_exchange_t *exchange = NULL;
    loop_lock(runtime->loop);
    if (peers ? draw_plan(runtime, applicants, peers, plan, fault) : FAIL_NO_HEAP(fault)) {
        plan->is_tasks = client_acting_handle(rt)->task;
        exchange = hub_open(runtime->hub, plan, fault);
    }
    loop_unlock(runtime->loop);
    free(peers);
    return exchange;
}

/* The second agreement also keeps any rank from sending before all can receive. */
static bool make_exchange(gdrt_t *rt, MPI_Comm comm, gdrt_exchange_t **exchange, fault_t *fault)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    applicant_t *applicants = array_new((size_t)size, sizeof *applicants);
    bool ok = agree_on(comm, rank,
                       client_check(rt, fault) && (applicants || FAIL_NO_HEAP(fault)) &&
                           (exchange || FAIL(fault, GDRT_ERR_INVALID, "`exchange` is NULL")),
                       fault);
    if (ok) {
        runtime_t *runtime = runtime_of(rt);
        const uint32_t peer = runtime->self;
        const applicant_t mine = {runtime->charter.job_id, id_first(peer) + runtime->n_exchanges++,
                                  peer};
        MPI_Allgather(&mine, sizeof mine, MPI_BYTE, applicants, sizeof mine, MPI_BYTE, comm);
        exchange_plan_t plan = {.rank = (uint32_t)rank, .size = (uint32_t)size};
        gdrt_exchange_t *made = open_exchange(rt, applicants, &plan, fault);
        if ((ok = agree_on(comm, rank, made != NULL, fault)))
            *exchange = made;
        else
            gdrt_exchange_free(made);
    }
    free(applicants);
    return ok;
}

/* Before MPI is asked anything, since it may be gone. A bad handle is left for all to agree on. */
static bool check_standing(const gdrt_t *rt, fault_t *fault)
{
    if (!client_check(rt, fault))
        return true;
    const runtime_t *runtime = runtime_of(rt);
    if (runtime->standing != STANDING_FOUNDER)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a process that has joined or attached to a job cannot make exchanges; only "
                    "the job's own ranks can");
    return !runtime->charter.is_supervised || FAIL(fault, GDRT_ERR_INVALID, NO_MPI_IF_SUPERVISED);
}

/* A driver's other ranks would never come to agree on anything. */
static bool check_company(gdrt_t *rt, MPI_Comm comm, fault_t *fault)
{
    int size;
    MPI_Comm_size(comm, &size);
    if (size == 1 || !client_check(rt, fault) || runtime_of(rt)->embedding.is_on)
        return true;
    loop_lock(runtime_of(rt)->loop);
    const bool is_task = client_acting_handle(rt)->task;
    loop_unlock(runtime_of(rt)->loop);
    return is_task ||
           FAIL(fault, GDRT_ERR_INVALID,
                "under gdrt_main only rank 0 runs the driver, so the communicator's other ranks "
                "cannot take part; make the exchange in a multi-rank task, or use gdrt_start");
}

gdrt_status_t gdrt_exchange_new(gdrt_t *rt, MPI_Comm comm, gdrt_exchange_t **exchange)
{
    fault_t fault;
    if (exchange)
        *exchange = NULL;
    return check_standing(rt, &fault) && communicator_check(comm, &fault) &&
                   check_company(rt, comm, &fault) && make_exchange(rt, comm, exchange, &fault)
               ? GDRT_OK
               : fault_publish_from("gdrt_exchange_new", &fault);
}
