#include "sched/state.h"

sched_t *sched_new(uint32_t n_kinds)
{
    sched_t *sched = calloc(1, sizeof *sched);
    if (!sched)
        return NULL;
    list_init(&sched->doomed);
    list_init(&sched->shuffles);
    list_init(&sched->ready);
    list_init(&sched->idle);
    list_init(&sched->open);
    list_init(&sched->due);
    list_init(&sched->overloaded);
    sched->n_kinds = n_kinds;
    sched->mean_time = array_new(n_kinds, sizeof *sched->mean_time);
    if (!sched->mean_time) {
        free(sched);
        return NULL;
    }
    return sched;
}

void sched_free(sched_t *sched)
{
    if (!sched)
        return;
    graph_free(sched);
    shuffles_free(sched);
    dispatch_free(sched);
    free(sched->mean_time);
    free(sched);
}

static bool handle_message(sched_t *sched, const sched_event_t *event, fault_t *fault)
{
    reader_t body = event->body;
    switch (event->type) {
    case MSG_SUBMIT:
        return graph_submit(sched, event->peer, &body, fault);
    case MSG_SHUFFLE:
        return shuffles_submit(sched, event->peer, &body, fault);
    case MSG_PUT:
        return graph_put(sched, event->peer, &body, fault);
    case MSG_RELEASE:
        return graph_release(sched, event->peer, &body, fault);
    case MSG_DONE:
        return graph_done(sched, event->peer, &body, fault);
    case MSG_FAILED:
        return graph_failed(sched, event->peer, &body, fault);
    case MSG_RECALLED:
        return dispatch_recalled(sched, event->peer, &body, fault);
    default:
        return reject_message(fault);
    }
}

bool sched_step(sched_t *sched, const sched_event_t *event, mailbag_t *actions, fault_t *fault)
{
    sched->actions = actions;
    sched->now = event->now;
    switch (event->kind) {
    case SCHED_WORKER_JOINED:
        if (!dispatch_add_worker(sched, event->peer, fault))
            return false;
        shuffles_tell_newcomer(sched, event->peer);
        return true;
    case SCHED_MESSAGE:
        if (!handle_message(sched, event, fault))
            return false;
        graph_end_doomed(sched);
        return true;
    case SCHED_DISPATCH:
        return dispatch_run(sched, fault);
    }
    return reject_message(fault);
}

size_t sched_task_count(const sched_t *sched)
{
    return sched->tasks.count;
}

bool sched_current_kind(const sched_t *sched, uint32_t peer, uint32_t *kind)
{
    const worker_state_t *worker = dispatch_worker_of(sched, peer);
    if (!worker || !worker->n_sent)
        return false;
    *kind = CONTAINER_OF(worker->sent.next, task_t, link)->run.kind;
    return true;
}

size_t sched_object_count(const sched_t *sched)
{
    return sched->nodes.count;
}
