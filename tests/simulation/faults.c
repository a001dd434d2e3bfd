/* Peers that die or stop, links that fail, and how rank 0 comes to know. Whoever sees a link fail
 * tells rank 0 before anything that follows from it. */
#include "model.h"

#define NOTICE_TIME (2 * MILLISECOND) /* the longest that a broken link goes unseen */

static bool is_among(const map_t *peers, uint32_t id)
{
    return map_get(peers, (uint64_t)id + 1);
}

static void add_to(map_t *peers, peer_t *peer)
{
    CHECK(is_among(peers, peer->id) || map_add(peers, (uint64_t)peer->id + 1, peer));
}

static bool can_be_spared(const sim_t *sim, const peer_t *peer)
{
    return peer->id && (peer->is_guest || !sim->config.spares_founders);
}

bool faults_may_strike(const sim_t *sim, const peer_t *peer)
{
    CHECK(sim->config.survives);
    return !peer->is_dead && can_be_spared(sim, peer);
}

static void notice_at(sim_t *sim, const peer_t *peer, uint64_t time)
{
    sim_schedule(sim, (event_t){.at = time, .kind = LOSS_IS_NOTICED, .peer = peer->id});
}

static void lose_late_mail(sim_t *sim, peer_t *peer)
{
    peer->heard_until = min_u64(peer->heard_until, sim_soon(sim, sim->config.latency));
}

/* One that was dismissed says goodbye, behind the rest of its mail. */
void faults_end_process(sim_t *sim, peer_t *peer)
{
    peer->is_dead = true;
    peer->died_at = sim->now;
    if (peer->is_dismissed) {
        notice_at(sim, peer, sim->now + sim->config.latency + 1);
        return;
    }
    sim->totals.n_crashes++;
    lose_late_mail(sim, peer);
    notice_at(sim, peer, peer->is_silent ? sim->now + SIM_LIVENESS : sim_soon(sim, NOTICE_TIME));
}

void sim_kill(sim_t *sim, uint32_t id)
{
    if (faults_may_strike(sim, sim->peers[id]))
        faults_end_process(sim, sim->peers[id]);
}

void sim_lose_host(sim_t *sim, uint32_t id)
{
    const uint32_t host = sim->peers[id]->host;
    for (size_t i = 0; i < sim->n_peers; i++) {
        peer_t *peer = sim->peers[i];
        if (peer->host == host && faults_may_strike(sim, peer)) {
            peer->is_silent = true;
            faults_end_process(sim, peer);
        }
    }
}

void sim_stop(sim_t *sim, uint32_t id, uint64_t duration)
{
    peer_t *peer = sim->peers[id];
    if (!faults_may_strike(sim, peer) || sim->now < peer->stopped_until)
        return;
    peer->stopped_until = sim->now + duration;
    if (duration <= SIM_LIVENESS)
        return;
    sim->totals.n_crashes++;
    notice_at(sim, peer, sim->now + SIM_LIVENESS);
}

void sim_cut(sim_t *sim, uint32_t id, uint32_t other_id)
{
    peer_t *peer = sim->peers[id], *other = sim->peers[other_id];
    if (!faults_may_strike(sim, peer) || peer == other)
        return;
    add_to(&peer->cut, other);
    add_to(&other->cut, peer);
    sim->totals.n_crashes++;
    if (other_id == SCHEDULER_PEER) {
        lose_late_mail(sim, peer);
        notice_at(sim, peer, sim_soon(sim, SIM_LIVENESS));
    }
}

void sim_drain(sim_t *sim)
{
    sim->has_drained = true;
    sim->drained_at = sim->now;
    sim_tell(sim, (sched_event_t){.kind = SCHED_DRAIN});
    sim_tell(sim, (sched_event_t){.kind = SCHED_DISPATCH});
}

void faults_report_link(sim_t *sim, const peer_t *peer, uint32_t other)
{
    message_write(sim_mail(sim, peer), MSG_LINK_FAILED, &(uint64_t){other}, sizeof(uint64_t));
}

link_state_t faults_try_link(sim_t *sim, peer_t *peer, const event_t *event)
{
    const peer_t *source = sim->peers[event->other];
    if (is_among(&peer->gone, source->id))
        return LINK_DOWN;
    const bool is_cut = is_among(&peer->cut, source->id);
    /* The data may have left in time. */
    const bool is_dead =
        source->is_dead && (source->died_at <= event->began_at || sim_random(&sim->random, 2));
    if (!is_cut && !is_dead && sim->now >= source->stopped_until)
        return LINK_UP;
    if ((is_cut || (is_dead && !source->is_silent)) && sim_random(&sim->random, 4)) {
        faults_report_link(sim, peer, source->id);
        return LINK_DOWN;
    }
    event_t again = *event;
    again.began_at = sim->now;
    again.at = sim_soon(sim, NOTICE_TIME);
    sim_schedule(sim, again);
    return LINK_HANGS;
}

bool faults_let_through(sim_t *sim, const peer_t *peer, const event_t *event)
{
    const peer_t *sender = sim->peers[event->other];
    if (is_among(&peer->gone, sender->id) || event->at > sender->heard_until)
        return false;
    if (!is_among(&peer->cut, sender->id))
        return true;
    sim_schedule(sim, (event_t){.at = sim_soon(sim, NOTICE_TIME),
                                .kind = LINK_FAILS,
                                .peer = sender->id,
                                .other = peer->id});
    return false;
}

void faults_judge_link(sim_t *sim, peer_t *reporter, peer_t *other)
{
    if (other->is_expelled)
        return;
    const bool spares_other =
        !can_be_spared(sim, other) ||
        (!other->is_dead && can_be_spared(sim, reporter) && sim_random(&sim->random, 2));
    peers_expel(sim, spares_other ? reporter : other);
}

/* One that was expelled has gone on working until now. */
void faults_on_gone(sim_t *sim, peer_t *peer, uint32_t gone)
{
    if (gone == peer->id) {
        faults_end_process(sim, peer);
        return;
    }
    add_to(&peer->gone, sim->peers[gone]);
    objects_on_gone(sim, peer, gone);
}
