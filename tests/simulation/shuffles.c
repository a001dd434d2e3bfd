/* The pieces of shuffles, which go from worker to worker as in lib/shuffle. */
#include "model.h"

enum { MOST_PARTITIONS = 64 };

typedef struct attempt {
    wire_open_t open;
    uint64_t wanted; /* partitions, as bits */
    bool was_scattered[SIM_MAX_INPUTS], was_heard[SIM_MAX_INPUTS];
    uint64_t values[SIM_MAX_INPUTS]; /* of the sources */
    uint32_t n_arrived;
    bool has_lost_pieces;
    uint32_t receivers[MOST_PARTITIONS];
} attempt_t;

void pieces_on_open(sim_t *sim, peer_t *peer, reader_t *body)
{
    const wire_open_t *open = READ(body, wire_open_t);
    CHECK(open && open->attempt > peer->last_attempt && open->n_partitions <= MOST_PARTITIONS);
    CHECK(open->n_receivers && open->n_receivers <= open->n_partitions);
    const uint32_t *receivers = read_array(body, open->n_receivers, sizeof *receivers);
    attempt_t *attempt = malloc(sizeof *attempt);
    CHECK(receivers && attempt && map_add(&peer->attempts, open->attempt, attempt));
    sim->totals.n_partial_shuffles += body->left && receivers[0] == peer->id;
    *attempt = (attempt_t){.open = *open, .wanted = body->left ? read_u64(body) : UINT64_MAX};
    memcpy(attempt->receivers, receivers, open->n_receivers * sizeof *receivers);
    peer->last_attempt = open->attempt;
}

static void check_unused(const list_t *jobs, uint64_t attempt)
{
    LIST_EACH (link, jobs)
        CHECK(job_of(link)->run.attempt != attempt);
}

void pieces_on_close(peer_t *peer, uint64_t number)
{
    attempt_t *attempt = map_remove(&peer->attempts, number);
    CHECK(attempt);
    check_unused(&peer->queue, number);
    check_unused(&peer->stack, number);
    free(attempt);
}

void pieces_expect(const peer_t *peer, const job_t *job)
{
    const attempt_t *attempt = map_get(&peer->attempts, job->run.attempt);
    const uint32_t index = job->run.index;
    CHECK(attempt);
    if (job->run.role == ROLE_SPLIT)
        CHECK(index < attempt->open.n_sources);
    else
        CHECK(index < attempt->open.n_partitions && attempt->wanted >> index & 1 &&
              attempt->receivers[index % attempt->open.n_receivers] == peer->id);
}

void pieces_scatter(sim_t *sim, peer_t *peer, const job_t *split, uint64_t value)
{
    attempt_t *attempt = map_get(&peer->attempts, split->run.attempt);
    CHECK(!attempt->was_scattered[split->run.index]);
    attempt->was_scattered[split->run.index] = true;
    for (size_t i = 0; i < attempt->open.n_receivers; i++) {
        const uint32_t receiver = attempt->receivers[i];
        sim_schedule(sim,
                     (event_t){.at = sim_soon(sim, receiver == peer->id ? 0 : sim->config.latency),
                               .kind = PIECES_ARE_ANNOUNCED,
                               .peer = receiver,
                               .id = split->run.attempt,
                               .other = peer->id,
                               .index = split->run.index,
                               .value = value,
                               .size = split->task->plan.piece_size});
    }
}

void pieces_collect(const peer_t *peer, job_t *combine)
{
    const attempt_t *attempt = map_get(&peer->attempts, combine->run.attempt);
    combine->lacks_pieces = attempt->n_arrived < attempt->open.n_sources;
    if (combine->lacks_pieces)
        return;
    combine->input_status = attempt->has_lost_pieces ? GDRT_ERR_LOST : GDRT_OK;
    for (uint32_t i = 0; i < attempt->open.n_sources; i++)
        combine->values[i] = value_share(attempt->values[i], combine->run.index, sizeof(uint64_t));
}

static void count_in(const peer_t *peer, attempt_t *attempt, const event_t *event)
{
    attempt->values[event->index] = event->value;
    attempt->n_arrived++;
    LIST_EACH (link, &peer->queue)
        if (job_of(link)->lacks_pieces)
            pieces_collect(peer, job_of(link));
}

void pieces_on_announced(sim_t *sim, peer_t *peer, const event_t *event)
{
    event_t next = *event;
    if (event->id > peer->last_attempt && !peer->is_expelled) { /* it has overtaken MSG_OPEN */
        CHECK(peer->inbound_at >= sim->now && !event->began_at);
        next.at = next.began_at = peer->inbound_at;
        sim_schedule(sim, next);
        return;
    }
    attempt_t *attempt = map_get(&peer->attempts, event->id);
    if (!attempt || !faults_let_through(sim, peer, event))
        return;
    CHECK(!attempt->was_heard[event->index]);
    attempt->was_heard[event->index] = true;
    if (event->size <= WIRE_MAX_INLINE || event->other == peer->id) {
        count_in(peer, attempt, event);
        return;
    }
    next.kind = PIECES_ARRIVE;
    next.began_at = sim->now;
    next.at = sim->now + event->size;
    sim_schedule(sim, next);
}

void pieces_on_arrived(sim_t *sim, peer_t *peer, const event_t *event)
{
    attempt_t *attempt = map_get(&peer->attempts, event->id);
    const link_state_t link = attempt ? faults_try_link(sim, peer, event) : LINK_HANGS;
    if (link == LINK_HANGS)
        return;
    attempt->has_lost_pieces |=
        link == LINK_DOWN || !map_get(&sim->peers[event->other]->attempts, event->id);
    count_in(peer, attempt, event);
}
