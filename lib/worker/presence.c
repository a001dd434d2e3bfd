/* Inside an MPI program a worker has no thread of its own, and borrows those that wait. The
 * scheduler offers it tasks only meanwhile, so none is stuck behind the application's work. */
#include "base/clock.h"
#include "base/thread.h"
#include "worker/state.h"

/* A thread that has left counts as present for this long, since it mostly waits again at once. */
#define GRACE MILLISECOND

bool presence_may_call_mpi(const worker_t *worker)
{
    return pthread_equal(worker->mpi_thread, pthread_self());
}

static presence_t use_of_thread(const worker_t *worker)
{
    return presence_may_call_mpi(worker) ? PRESENCE_FULL : PRESENCE_NO_MPI;
}

/* A thread with a small stack would only fail the tasks that it took. */
static bool attend(void *arg)
{
    worker_t *worker = arg;
    if (!presence_may_call_mpi(worker) && thread_stack_left() < (size_t)2 * LEAST_STACK)
        return false;
    worker->n_waiting[use_of_thread(worker)]++;
    return true;
}

static void leave(void *arg)
{
    worker_t *worker = arg;
    const presence_t use = use_of_thread(worker);
    worker->n_waiting[use]--;
    if (use <= worker->presence)
        worker->last_left = clock_now();
}

void worker_borrow_threads(worker_t *worker)
{
    worker->borrows_threads = true;
    worker->mpi_thread = pthread_self();
    worker->presence = PRESENCE_AWAY;
    worker->config.client->deputy.attend = attend;
    worker->config.client->deputy.leave = leave;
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
