/* A peer that leaves by its own wish. A worker first sees through the shuffles that it has begun,
 * then ends its running tasks, and then others *adopt* its objects, so that no work is lost. What
 * cannot be adopted is lost with it, as if it had died. */
#include "sched/copies.h"

typedef struct adoption {
    node_t *node; /* with a reference */
    uint64_t serial;
    uint32_t giver, taker;
} adoption_t;

bool departures_on_leave(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    if (!sched->config.survives || peer == SCHEDULER_PEER || body->left)
        return reject_message(fault);
    if (sched->peers[peer].departure != DEPARTURE_NONE)
        return true;
    if (!ARRAY_RESERVE(sched->leavers, sched->leavers_capacity, sched->n_leavers + 1))
        return FAIL_NO_HEAP(fault);
    sched->leavers[sched->n_leavers++] = peer;
    sched->peers[peer].departure = DEPARTURE_WISHED;
    return true;
}

/* Workers by turns, or where none is to stay, the scheduler's own process. */
static uint32_t choose_taker(sched_t *sched)
{
    for (size_t step = 0; step < sched->n_workers; step++) {
        const worker_state_t *worker = sched->workers[sched->next_stand_in++ % sched->n_workers];
        if (!worker->is_gone && !worker->quarantine &&
            sched->peers[worker->peer].departure == DEPARTURE_NONE)
            return worker->peer;
    }
    return SCHEDULER_PEER;
}

typedef struct handover {
    sched_t *sched;
    uint32_t giver;
} handover_t;

static void offer_if_owned(void *value, void *arg)
{
    node_t *node = value;
    const handover_t *handover = arg;
    sched_t *sched = handover->sched;
    if (!node->value || node->value->home == HOME_INLINE || node->value->owner != handover->giver ||
        map_get(&sched->adoptions, node->id))
        return;
    adoption_t *adoption = malloc(sizeof *adoption);
    if (!adoption || !map_add(&sched->adoptions, node->id, adoption)) {
        free(adoption);
        sched->out_of_memory = true;
        return;
    }
    *adoption = (adoption_t){node, ++sched->last_serial, handover->giver, choose_taker(sched)};
    lineage_hold(sched, node);
    sched->peers[adoption->giver].n_giving++;
    sched->peers[adoption->taker].n_taking++;
    writer_t *batch = mailbag_to(sched->actions, adoption->taker);
    const size_t begun = message_begin(batch, MSG_ADOPT);
    write_u64(batch, adoption->serial);
    copies_describe(node, adoption->giver, batch);
    message_end(batch, begun);
}

static void adoption_end(sched_t *sched, adoption_t *adoption)
{
    sched->peers[adoption->giver].n_giving--;
    sched->peers[adoption->taker].n_taking--;
    map_remove(&sched->adoptions, adoption->node->id);
    node_release(sched, adoption->node);
    free(adoption);
}

void departures_call_off(sched_t *sched, node_t *node)
{
    adoption_t *adoption = map_get(&sched->adoptions, node->id);
    if (!adoption)
        return;
    mailbag_post_id(sched->actions, adoption->taker, MSG_FREE, node->id);
    adoption_end(sched, adoption);
}

void departures_lose_adopter(sched_t *sched, node_t *node, uint32_t peer)
{
    adoption_t *adoption = map_get(&sched->adoptions, node->id);
    if (!adoption || adoption->taker != peer)
        return;
    sched->peers[adoption->giver].departure = DEPARTURE_WINDING_UP; /* to be offered again */
    adoption_end(sched, adoption);
}

/* Other copies go too, since who shares one depends on the memory that its owner has it in. */
static bool change_owner(sched_t *sched, node_t *node, const wire_object_t *value, fault_t *fault)
{
    wire_object_t *record = wire_object_record(&sched->records, value);
    if (!record)
        return FAIL_NO_HEAP(fault);
    mailbag_post_id(sched->actions, node->value->owner, MSG_FREE, node->id);
    copies_recall(sched, node, value->owner);
    if (value->home == HOME_INLINE)
        mailbag_post_id(sched->actions, value->owner, MSG_FREE, node->id);
    wire_object_give(&sched->records, node->value);
    node->value = record;
    return true;
}

bool departures_on_adopted(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    const uint64_t id = read_u64(body), serial = read_u64(body);
    const wire_object_t *value = body->left ? read_object(body) : NULL;
    if (body->failed || !id || !sched->config.survives)
        return reject_message(fault);
    adoption_t *adoption = map_get(&sched->adoptions, id);
    if (!adoption || adoption->serial != serial) /* it has been called off */
        return true;
    if (adoption->taker != peer || (value && (value->id != id || value->owner != peer ||
                                              value->size != adoption->node->value->size)))
        return reject_message(fault);
    if (value && !change_owner(sched, adoption->node, value, fault))
        return false;
    adoption_end(sched, adoption);
    return true;
}

/* True once nothing depends on it. */
static bool wind_up(sched_t *sched, peer_state_t *state, worker_state_t *worker)
{
    if (state->departure == DEPARTURE_WISHED && !worker->gang &&
        (sched->is_draining || !attempts_need(sched, worker))) {
        state->departure = DEPARTURE_WINDING_UP;
        worker_close(sched, worker, CLOSURE_LEAVING);
        attempts_do_without(sched, worker);
    }
    if (state->departure == DEPARTURE_WINDING_UP && !worker->n_sent && worker->floor == NO_FLOOR &&
        !state->n_taking) {
        state->departure = DEPARTURE_HANDING_OVER;
        idmap_each(&sched->nodes, offer_if_owned, &(handover_t){sched, worker->peer});
    }
    return state->departure == DEPARTURE_HANDING_OVER && !state->n_giving;
}

void departures_advance(sched_t *sched)
{
    for (size_t i = sched->n_leavers; i--;) {
        const uint32_t peer = sched->leavers[i];
        peer_state_t *state = &sched->peers[peer];
        if (!state->is_lost) {
            if (state->worker ? !wind_up(sched, state, state->worker)
                              : accounts_has_tasks(sched, peer))
                continue;
            state->departure = DEPARTURE_DISMISSED;
            message_write(mailbag_to(sched->actions, peer), MSG_DISMISS, NULL, 0);
        }
        sched->leavers[i] = sched->leavers[--sched->n_leavers];
    }
}

void departures_free(sched_t *sched)
{
    MAP_EACH (slot, &sched->adoptions)
        free(slot->value);
    map_free(&sched->adoptions);
    free(sched->leavers);
}
