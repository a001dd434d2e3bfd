/* Members of gangs, which start as in lib/worker/gang.c. A call to MPI returns once all have made
 * it, and the first is the one that makes their communicator. */
#include "model.h"

void member_get_ready(sim_t *sim, const peer_t *peer, job_t *job)
{
    CHECK(!job->task->gang->n_started);
    message_write(sim_mail(sim, peer), MSG_READY, &job->run.id, sizeof job->run.id);
    job->stage = JOB_AWAITS_GO;
}

void member_on_go(sim_t *sim, job_t *job, reader_t *body)
{
    CHECK(job && job->stage == JOB_AWAITS_GO);
    sim_gang_t *gang = job->task->gang;
    for (uint32_t i = 0; i < gang->size; i++) {
        const uint64_t peer = read_u64(body);
        CHECK(peer == gang->members[i]->worker + 1 && sim->peers[peer]->height);
        CHECK(CONTAINER_OF(sim->peers[peer]->stack.next, job_t, link)->task == gang->members[i]);
    }
    CHECK(!body->left);
    sim->totals.n_gangs_started += ++gang->n_started == gang->size;
    member_call_mpi(sim, job);
}

void member_call_mpi(sim_t *sim, job_t *job)
{
    sim_gang_t *gang = job->task->gang;
    job->stage = JOB_IN_MPI;
    job->n_calls++;
    gang->n_calls++;
    for (uint32_t i = 0; !member_is_blocked(job) && i < gang->size; i++)
        sim_schedule(
            sim,
            (event_t){.at = sim->now, .kind = PEER_WAKES, .peer = gang->members[i]->worker + 1});
}

bool member_is_blocked(const job_t *job)
{
    return job->task->gang->n_calls < job->n_calls * job->task->gang->size;
}
