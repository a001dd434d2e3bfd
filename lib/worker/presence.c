/* Inside an MPI program a worker has no thread of its own, and borrows those that wait. The
 * scheduler offers it tasks only meanwhile, so none is stuck behind the application's work. */
#include "base/clock.h"
#include "worker/state.h"

/* A thread that has left counts as present for this long, since it mostly waits again at once. */
#define GRACE MILLISECOND

void worker_borrow_threads(worker_t *worker)
{
    worker->borrows_threads = true;
    worker->mpi_thread = pthread_self();
    worker->presence = PRESENCE_AWAY;
    worker->config.client->deputy.attend = presence_attend;
}

bool presence_may_call_mpi(const worker_t *worker)
{
    return pthread_equal(worker->mpi_thread, pthread_self());
}

void presence_attend(void *arg, bool arrives)
{
    worker_t *worker = arg;
    const presence_t use = presence_may_call_mpi(worker) ? PRESENCE_FULL : PRESENCE_NO_MPI;
    if (arrives) {
        worker->n_waiting[use]++;
        return;
    }
    worker->n_waiting[use]--;
    if (use <= worker->presence)
        worker->last_left = clock_now();
}

static presence_t actual_presence(const worker_t *worker)
{
    presence_t presence = worker->config.client->runs_tasks ? PRESENCE_FULL : PRESENCE_AWAY;
    while (presence < PRESENCE_AWAY && !worker->n_waiting[presence])
        presence++;
    return presence;
}

activity_t worker_poll_presence(worker_t *worker, uint64_t now)
{
    if (!worker->borrows_threads || worker->stopping)
        return ACTIVITY_NONE;
    const presence_t presence = actual_presence(worker);
    if (presence == worker->presence)
        return ACTIVITY_NONE;
    if (presence > worker->presence && now < worker->last_left + GRACE)
        return ACTIVITY_PENDING;
    worker->presence = presence;
    mailbag_post_id(loop_mailbag(worker->config.loop), SCHEDULER_PEER, MSG_PRESENCE, presence);
    return ACTIVITY_NONE;
}
