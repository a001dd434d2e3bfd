/* Workers that borrow the application's threads, as in lib/worker/presence.c. A thread leaves only
 * between tasks, and the scheduler is told late, or of a brief change not at all. */
#include "model.h"

void sim_set_presence(sim_t *sim, uint32_t worker, presence_t presence, uint64_t duration)
{
    peer_t *peer = sim->seats[worker].peer;
    peer->next_presence = presence;
    peer->back_at = sim->now + duration;
    sim_schedule(sim, (event_t){.at = peer->back_at, .kind = PEER_WAKES, .peer = peer->id});
    worker_advance(sim, peer);
}

void presence_update(sim_t *sim, peer_t *peer)
{
    const presence_t presence = sim->now < peer->back_at ? peer->next_presence : PRESENCE_FULL;
    if (presence == peer->presence || (peer->height && presence > peer->presence))
        return;
    peer->presence = presence;
    const uint64_t delay = sim_random(&sim->random, sim->config.latency + 1);
    sim_schedule(sim,
                 (event_t){.at = sim->now + delay, .kind = PRESENCE_IS_POLLED, .peer = peer->id});
}

void presence_report(sim_t *sim, peer_t *peer)
{
    const uint64_t presence = peer->presence;
    if (peer->presence == peer->reported_presence)
        return;
    message_write(sim_mail(sim, peer), MSG_PRESENCE, &presence, sizeof presence);
    sim->n_presences++;
    peer->reported_presence = peer->presence;
}

bool presence_allows(const peer_t *peer, const job_t *job)
{
    return job->task->gang ? peer->presence == PRESENCE_FULL : peer->presence != PRESENCE_AWAY;
}
