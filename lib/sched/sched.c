#include "sched/state.h"

sched_t *sched_new(const sched_config_t *config)
{
    sched_t *sched = malloc(sizeof *sched);
    kind_state_t *kinds = array_new(config->n_kinds, sizeof *kinds);
    if (!sched || !kinds) {
        free(sched);
        free(kinds);
        return NULL;
    }
    *sched = (sched_t){.kinds = kinds,
                       .n_kinds = config->n_kinds,
                       .config = *config,
                       .bar = NO_BAR,
                       .deserter = NO_INDEX,
                       .alarm = NEVER};
    sched->config.needs_gpu = NULL;
    sched->config.kind_names = NULL;
    for (uint32_t i = 0; i < config->n_kinds; i++) {
        kinds[i].needs_gpu = config->needs_gpu && config->needs_gpu[i];
        kinds[i].name = config->kind_names ? config->kind_names[i] : "";
    }
    for (size_t gpu = 0; gpu < 2; gpu++) {
        queue_init(&sched->ready[gpu], NULL);
        for (size_t tier = 0; tier < TIER_COUNT; tier++)
            list_init(&sched->takers[tier][gpu]);
    }
    list_init(&sched->all_accounts);
    list_init(&sched->shuffles);
    list_init(&sched->closed_shuffles);
    list_init(&sched->stalled_shuffles);
    list_init(&sched->recipes);
    list_init(&sched->forgotten);
    list_init(&sched->to_admit);
    list_init(&sched->gangs);
    list_init(&sched->broken_gangs);
    queue_init(&sched->ready_gangs, NULL);
    list_init(&sched->due);
    list_init(&sched->overloaded);
    list_init(&sched->outranked);
    return sched;
}

void sched_free(sched_t *sched)
{
    if (!sched)
        return;
    graph_free(sched);
    shuffles_free(sched);
    lineage_free(sched);
    departures_free(sched);
    quarantine_free(sched);
    cause_release(sched->last_loss);
    gangs_free(sched);
    accounts_free(sched);
    workers_free(sched);
    records_free(&sched->records);
    queue_free(&sched->ready[false]);
    queue_free(&sched->ready[true]);
    free(sched->kinds);
    free(sched);
}

static bool handle_message(sched_t *sched, const sched_event_t *event, fault_t *fault)
{
    const uint32_t peer = event->peer;
    reader_t body = reader_of(event->body.at, event->body.left); /* a whole copy stalls the CPU */
    if (peer >= sched->peers_capacity || !sched->peers[peer].has_joined ||
        sched->peers[peer].is_lost)
        return reject_message(fault);
    switch (event->type) {
    case MSG_SUBMIT:
        return graph_submit(sched, peer, &body, fault);
    case MSG_MAP:
        return graph_map(sched, peer, &body, fault);
    case MSG_SHUFFLE:
        return shuffles_submit(sched, peer, &body, fault);
    case MSG_PUT:
        return graph_put(sched, peer, &body, fault);
    case MSG_GANG:
        return gangs_submit(sched, peer, &body, fault);
    case MSG_PROMISE:
        return graph_promise(sched, peer, &body, fault);
    case MSG_RENEGE:
        return outcomes_renege(sched, peer, &body, fault);
    case MSG_BROADCAST:
        return copies_broadcast(sched, peer, &body, fault);
    case MSG_RELEASE:
    case MSG_WITHDRAW:
        return graph_release(sched, peer, &body, event->type == MSG_WITHDRAW, fault);
    case MSG_LOCATE:
        return lineage_locate(sched, peer, &body, fault);
    case MSG_SAVED:
        return lineage_saved(sched, peer, &body, fault);
    case MSG_CANCEL:
        return outcomes_cancel(sched, peer, &body, fault);
    case MSG_WAITING:
        return nesting_waiting(sched, peer, &body, fault);
    case MSG_RESUMED:
        return nesting_resumed(sched, peer, &body, fault);
    case MSG_PING:
        message_write(mailbag_to(sched->actions, peer), MSG_PONG, NULL, 0);
        return !body.left || reject_message(fault);
    case MSG_ARRIVE:
        return meetings_arrive(sched, peer, &body, fault);
    case MSG_DONE:
        return outcomes_done(sched, peer, &body, fault);
    case MSG_FAILED:
        return outcomes_failed(sched, peer, &body, fault);
    case MSG_RETURNED:
        return outcomes_returned(sched, peer, &body, fault);
    case MSG_RECALLED:
        return balance_recalled(sched, peer, fault);
    case MSG_PRESENCE:
        return workers_on_presence(sched, peer, &body, fault);
    case MSG_READY:
        return gangs_ready(sched, peer, &body, fault);
    case MSG_QUARANTINE:
        return quarantine_begin(sched, peer, &body, fault);
    case MSG_KEPT:
        return spread_kept(sched, peer, &body, fault);
    case MSG_ADOPTED:
        return departures_on_adopted(sched, peer, &body, fault);
    case MSG_LEAVE:
        return departures_on_leave(sched, peer, &body, fault);
    default:
        return reject_message(fault);
    }
}

static bool handle(sched_t *sched, const sched_event_t *event, fault_t *fault)
{
    switch (event->kind) {
    case SCHED_MESSAGE:
        sched->last_news = event->now;
        return handle_message(sched, event, fault);
    case SCHED_PEER_JOINED:
        if (!workers_add(sched, event->peer, event->joined, fault))
            return false;
        if (event->joined->works)
            attempts_tell_newcomer(sched, event->peer);
        return true;
    case SCHED_PEER_LOST:
        return losses_on_lost(sched, event->peer, event->loss, fault);
    case SCHED_NO_HEIR:
        return losses_on_no_heir(sched, event->peer, event->loss, fault);
    case SCHED_DRAIN:
        sched->is_draining = true;
        for (size_t i = 0; i < sched->n_workers; i++)
            worker_close(sched, sched->workers[i], CLOSURE_FULL);
        return true;
    case SCHED_DISPATCH:
        if (sched->n_leavers || !list_is_empty(&sched->stalled_shuffles)) {
            departures_advance(sched);
            attempts_advance(sched);
            losses_settle(sched);
        }
        if (sched->out_of_memory)
            return true;
        gangs_dispatch(sched);
        dispatch_run(sched);
        balance_run(sched);
        meetings_conclude(sched);
        return true;
    }
    return reject_message(fault);
}

bool sched_step(sched_t *sched, const sched_event_t *event, mailbag_t *actions, fault_t *fault)
{
    sched->actions = actions;
    sched->now = event->now;
    if (!handle(sched, event, fault))
        return false;
    if (sched->config.survives)
        losses_settle(sched);
    else if (sched->doomed)
        outcomes_end_doomed(sched);
    return !sched->out_of_memory || FAIL_NO_HEAP(fault);
}

void sched_trim(sched_t *sched)
{
    records_trim(&sched->records);
}

uint64_t sched_alarm(const sched_t *sched)
{
    return sched->alarm;
}

bool sched_would_wake(const sched_t *sched, uint32_t kind)
{
    return (!list_is_empty(&sched->takers[TIER_IDLE][false]) ||
            !list_is_empty(&sched->takers[TIER_IDLE][true])) &&
           !dispatch_batch_for(sched, kind);
}

size_t sched_task_count(const sched_t *sched)
{
    return sched->tasks.count;
}

bool sched_current_kind(const sched_t *sched, uint32_t peer, uint32_t *kind)
{
    const worker_state_t *worker = workers_find(sched, peer);
    if (!worker || (!worker->n_sent && worker->floor == NO_FLOOR))
        return false;
    *kind = task_of(worker->n_sent ? worker->sent.next : worker->suspended.prev)->run.kind;
    return true;
}

size_t sched_object_count(const sched_t *sched)
{
    return sched->nodes.count;
}

uint64_t sched_lineage_bytes(const sched_t *sched)
{
    return sched->lineage_bytes;
}

bool sched_is_busy(const sched_t *sched)
{
    for (size_t i = 0; i < sched->n_workers; i++)
        if (sched->workers[i]->n_sent)
            return true;
    return false;
}
