/* Peers that join and go, as lib/runtime presents them to the scheduler. */
#include "model.h"

static peer_t *peer_new(sim_t *sim, uint32_t worker, uint32_t host)
{
    const sim_config_t *config = &sim->config;
    const uint32_t id = (uint32_t)sim->n_peers;
    peer_t *peer = calloc(1, sizeof *peer);
    CHECK(peer && ARRAY_RESERVE(sim->peers, sim->peers_capacity, sim->n_peers + 1));
    sim->peers[sim->n_peers++] = peer;
    *peer = (peer_t){.id = id,
                     .host = host,
                     .worker = worker,
                     .has_gpu =
                         worker != NO_INDEX && config->gpu_every && worker % config->gpu_every == 0,
                     .joins_phases = id <= config->n_hybrids,
                     .is_guest = config->survives && id > config->n_workers,
                     .next_id = id_first(id),
                     .heard_until = NEVER,
                     .succession = worker == NO_INDEX ? SIM_NO_HEIR : config->succession};
    list_init(&peer->queue);
    list_init(&peer->stack);
    return peer;
}

void peers_join(sim_t *sim, const peer_t *peer)
{
    const bool works = peer->worker != NO_INDEX;
    const sched_peer_t joined = {.host = peer->host,
                                 .works = works,
                                 .gpu_streams = peer->has_gpu ? 4 : 0,
                                 .presence = peer->is_guest ? PRESENCE_NO_MPI : PRESENCE_FULL,
                                 .joins_phases = peer->joins_phases,
                                 .is_heir = peer->is_heir,
                                 .worker = works ? peer->worker : 0};
    sim_tell(sim, (sched_event_t){.kind = SCHED_PEER_JOINED, .peer = peer->id, .joined = &joined});
}

static peer_t *add_worker(sim_t *sim)
{
    const uint32_t worker = (uint32_t)sim->n_seats;
    peer_t *peer = peer_new(sim, worker, 1 + worker / sim->config.workers_per_host);
    CHECK(ARRAY_RESERVE(sim->seats, sim->seats_capacity, sim->n_seats + 1));
    sim->seats[sim->n_seats++] = (seat_t){.peer = peer};
    peers_join(sim, peer);
    return peer;
}

void peers_found(sim_t *sim)
{
    peers_join(sim, peer_new(sim, NO_INDEX, 0));
    while (sim->n_seats < sim->config.n_workers)
        add_worker(sim);
}

uint32_t sim_add_worker(sim_t *sim)
{
    const peer_t *peer = add_worker(sim);
    sim_tell(sim, (sched_event_t){.kind = SCHED_DISPATCH});
    return peer->id;
}

/* Beside the driver, or beside the first workers. */
uint32_t sim_attach(sim_t *sim)
{
    const peer_t *peer = peer_new(sim, NO_INDEX, (uint32_t)sim_random(&sim->random, 2));
    peers_join(sim, peer);
    return peer->id;
}

uint32_t sim_peer_of(const sim_t *sim, uint32_t worker)
{
    return sim->seats[worker].peer->id;
}

uint32_t sim_peer_count(const sim_t *sim)
{
    return (uint32_t)sim->n_peers;
}

bool sim_is_active(const sim_t *sim, uint32_t id)
{
    const peer_t *peer = sim->peers[id];
    return !peer->is_dead && !peer->is_leaving && sim->now >= peer->stopped_until;
}

bool sim_has_workers(const sim_t *sim, bool need_gpu)
{
    for (const seat_t *seat = sim->seats; seat < sim->seats + sim->n_seats; seat++)
        if (!seat->is_closed && seat->peer->has_gpu >= need_gpu && !seat->peer->is_broken)
            return true;
    return false;
}

void sim_set_succession(sim_t *sim, uint32_t id, sim_succession_t succession)
{
    peer_t *peer = sim->peers[id];
    if (peer->worker != NO_INDEX && !peer->is_expelled)
        peer->succession = succession;
}

void sim_leave(sim_t *sim, uint32_t id)
{
    peer_t *peer = sim->peers[id];
    if (!faults_may_strike(sim, peer) || !sim_is_active(sim, id))
        return;
    peer->is_leaving = true;
    if (peer->worker != NO_INDEX)
        sim->seats[peer->worker].was_unsound = true;
    sim->totals.n_leaves++;
    message_write(sim_mail(sim, peer), MSG_LEAVE, NULL, 0);
}

void peers_on_dismiss(sim_t *sim, peer_t *peer)
{
    CHECK(peer->is_leaving && list_is_empty(&peer->queue) && list_is_empty(&peer->stack));
    peer->is_dismissed = true;
    faults_end_process(sim, peer);
}

static void close_seat(sim_t *sim, seat_t *seat)
{
    seat->is_closed = true;
    for (int gpu = false; gpu <= true; gpu++)
        sim->has_run_out[gpu] |= !sim_has_workers(sim, gpu);
}

static void tell_everyone(sim_t *sim, const peer_t *gone)
{
    for (uint32_t id = 0; id < sim->n_peers; id++)
        if (!sim->peers[id]->is_dead)
            mailbag_post_id(&sim->actions, id, MSG_PEER_GONE, gone->id);
}

void peers_expel(sim_t *sim, peer_t *peer)
{
    if (peer->is_expelled)
        return;
    peer->is_expelled = true;
    const sched_loss_t loss = {.what = "a peer has gone",
                               .expects_heir = peer->succession != SIM_NO_HEIR,
                               .is_blameless = peer->is_dismissed ||
                                               (!peer->is_dead && sim->now >= peer->stopped_until)};
    if (!loss.is_blameless)
        audit_exposures(sim, peer);
    if (peer->worker != NO_INDEX)
        sim->seats[peer->worker].was_unsound = true;
    if (loss.expects_heir)
        sim_schedule(sim, (event_t){.at = sim_soon(sim, sim->config.heir_delay),
                                    .kind = SUCCESSION_IS_DUE,
                                    .peer = peer->id});
    else if (peer->worker != NO_INDEX)
        close_seat(sim, &sim->seats[peer->worker]);
    sim_tell(sim, (sched_event_t){.kind = SCHED_PEER_LOST, .peer = peer->id, .loss = &loss});
    tell_everyone(sim, peer);
}

void peers_settle_succession(sim_t *sim, const peer_t *lost)
{
    seat_t *seat = &sim->seats[lost->worker];
    if (lost->succession == SIM_HEIR) {
        seat->peer = peer_new(sim, lost->worker, lost->host);
        seat->peer->is_heir = true;
        sim->totals.n_heirs++;
        peers_join(sim, seat->peer);
    } else {
        close_seat(sim, seat);
        sim_tell(sim, (sched_event_t){.kind = SCHED_NO_HEIR, .peer = lost->id});
    }
    sim_tell(sim, (sched_event_t){.kind = SCHED_DISPATCH});
}

static void check_at_end(const sim_t *sim, const peer_t *peer)
{
    CHECK(peer->is_dead == peer->is_expelled);
    if (peer->is_dead || sim->has_drained)
        return;
    CHECK(!peer->objects.count && !peer->bytes && !peer->attempts.count);
    CHECK(!peer->is_paused && !peer->is_leaving);
    CHECK(peer->meeting == MEETING_NONE || peer->has_stopped);
    CHECK(list_is_empty(&peer->queue) && list_is_empty(&peer->stack));
}

static void free_with_values(map_t *map)
{
    MAP_EACH (slot, map)
        free(slot->value);
    map_free(map);
}

void peers_free(sim_t *sim)
{
    for (size_t i = 0; i < sim->n_peers; i++) {
        peer_t *peer = sim->peers[i];
        check_at_end(sim, peer);
        worker_free(peer);
        free_with_values(&peer->objects);
        free_with_values(&peer->attempts);
        map_free(&peer->cut);
        map_free(&peer->gone);
        free(peer);
    }
    free(sim->peers);
    free(sim->seats);
}
