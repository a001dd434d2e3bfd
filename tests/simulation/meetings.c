/* Clients at the end of a phase or at the stop, and what must hold when they are dismissed. */
#include "model.h"

void sim_arrive(sim_t *sim, uint32_t client, meeting_t meeting)
{
    peer_t *peer = sim->peers[client];
    CHECK(peer->meeting == MEETING_NONE);
    peer->meeting = meeting;
    peer->n_arrivals += meeting == MEETING_PHASE_END;
    message_write(sim_mail(sim, peer), MSG_ARRIVE, &(uint64_t){meeting}, sizeof(uint64_t));
}

meeting_t sim_meeting(const sim_t *sim, uint32_t client)
{
    return sim->peers[client]->meeting;
}

static bool has_job_before(const list_t *jobs, uint32_t phase)
{
    LIST_EACH (link, jobs)
        if (CONTAINER_OF(link, job_t, link)->task->phase < phase)
            return true;
    return false;
}

static void check_phase_end(const sim_t *sim, uint32_t n_phases, uint64_t deserter)
{
    uint64_t first_deserter = NO_INDEX;
    for (size_t i = sim->n_peers; i--;) {
        const peer_t *peer = sim->peers[i];
        CHECK(!has_job_before(&peer->queue, n_phases) && !has_job_before(&peer->stack, n_phases));
        if (peer->joins_phases && peer->n_arrivals < n_phases) {
            CHECK(peer->meeting == MEETING_STOP);
            first_deserter = peer->id;
        }
    }
    CHECK(deserter == first_deserter);
}

void meetings_on_met(sim_t *sim, peer_t *peer, uint64_t deserter)
{
    CHECK(peer->meeting != MEETING_NONE && !peer->has_stopped);
    if (peer->meeting == MEETING_STOP) {
        for (size_t i = 0; i < sim->n_peers; i++)
            CHECK(sim->peers[i]->meeting == MEETING_STOP);
        CHECK(deserter == NO_INDEX && !sched_task_count(sim->sched));
        peer->has_stopped = true;
        return;
    }
    check_phase_end(sim, peer->n_arrivals, deserter);
    peer->meeting = MEETING_NONE;
    sim->totals.n_phases = max_u64(sim->totals.n_phases, peer->n_arrivals);
    sim->totals.n_deserted += deserter != NO_INDEX;
}
