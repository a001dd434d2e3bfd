/* Starting a member of a multi-rank task. Whatever can fail on one rank comes before it says that
 * it is ready, since once they have started, the others would wait for it in MPI. */
#include "base/clock.h"
#include "worker/state.h"

static bool has_answer(void *arg)
{
    const run_t *run = arg;
    return run->n_peers || run->task.is_cancelled;
}

bool gang_enter(run_t *run)
{
    const worker_config_t *config = &run->worker->config;
    loop_lock(config->loop);
    if (!has_answer(run))
        mailbag_post_id(loop_mailbag(config->loop), SCHEDULER_PEER, MSG_READY, run->head.id);
    loop_wait(config->loop, has_answer, run, NEVER);
    run->is_turned_back = !run->n_peers; /* if it is cancelled later, the others still start */
    loop_unlock(config->loop);
    if (run->is_turned_back) {
        fault_t ignored; /* a set-up's error, which the kind's next task will meet */
        task_synchronize(&run->task, &ignored);
        return false;
    }
    run->task.comm = config->gangs.open(config->gangs.owner, run->worker->gang_peers, run->n_peers);
    return true;
}

/* Freeing may wait for the other members. So the scheduler must first hear of a failure, and must
 * not yet hear of a success: it watches the members that have not returned. */
struct gang_comm *gang_leave(run_t *run)
{
    const gang_hooks_t *gangs = &run->worker->config.gangs;
    if (run->task.status != GDRT_OK || run->task.is_cancelled)
        return run->task.comm;
    gangs->close(gangs->owner, run->task.comm, false);
    return NULL;
}

void gang_close_spoilt(worker_t *worker, struct gang_comm *comm)
{
    const worker_config_t *config = &worker->config;
    loop_turn(config->loop);
    loop_unlock(config->loop);
    config->gangs.close(config->gangs.owner, comm, true);
    loop_lock(config->loop);
}

bool worker_on_go(worker_t *worker, reader_t *body, fault_t *fault)
{
    run_t *run = run_find(worker, read_u64(body));
    const size_t size = body->left / sizeof(uint64_t);
    if (!run || run->head.role != ROLE_MEMBER || !run->has_started || run->n_peers || !size ||
        size > worker->config.n_peers)
        return reject_message(fault);
    for (size_t i = 0; i < size; i++) {
        const uint64_t peer = read_u64(body);
        if (peer >= worker->config.n_peers)
            return reject_message(fault);
        worker->gang_peers[i] = (int)peer;
    }
    run->n_peers = (uint32_t)size;
    return true;
}
