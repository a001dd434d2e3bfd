/* What follows when a task succeeds, fails, is cancelled or comes back.
 *
 * A doomed task's outputs fail at once, but the task lasts until its worker has let go of it, since
 * the worker may still be reading its inputs. */
#include "sched/state.h"

#include "base/text.h"

/* Each loss or handover may cause one, but endless ones would be a hang. */
enum { MOST_MISSES = 1000 };

cause_t *cause_hold(cause_t *cause)
{
    cause->refs++;
    return cause;
}

void cause_release(cause_t *cause)
{
    if (cause && --cause->refs == 0)
        free(cause);
}

/* Announcing it is left to a loop, since recursion would overflow the stack on a long chain. */
void task_doom(sched_t *sched, task_t *task, cause_t *cause)
{
    if (task->cause)
        return;
    task->cause = cause_hold(cause);
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        list_remove(&task->inputs[i].link);
    dispatch_unqueue(sched, task);
    if (task->worker == ANY_WORKER)
        list_remove(&task->ticket.link);
    task->next = sched->doomed;
    sched->doomed = task;
}

cause_t *cause_new(gdrt_status_t status, const char *text)
{
    const size_t text_size = strlen(text) + 1;
    cause_t *cause = malloc(sizeof *cause + text_size);
    if (cause) {
        *cause = (cause_t){.refs = 1, .status = status};
        memcpy(cause->text, text, text_size);
    }
    return cause;
}

void task_doom_for(sched_t *sched, task_t *task, gdrt_status_t status, const char *text)
{
    cause_t *cause = cause_new(status, text);
    sched->out_of_memory |= !cause;
    if (cause)
        task_doom(sched, task, cause);
    cause_release(cause);
}

/* The input that has just been made takes up memory until the others have been. */
static void pull_makers_forward(sched_t *sched, task_t *reader)
{
    reader->has_pulled = true;
    for (uint32_t i = reader->run.n_inputs; i--;) {
        task_t *maker = reader->inputs[i].node->maker;
        if (maker && maker->ticket.queue && !maker->missing) {
            dispatch_unqueue(sched, maker);
            dispatch_enqueue(sched, maker, true);
        }
    }
}

static void count_off_input(sched_t *sched, task_t *reader, const node_t *input)
{
    reader->missing--;
    if (reader->worker != ANY_WORKER) { /* it was sent ahead */
        worker_state_t *worker = sched->workers[reader->worker];
        worker_set_movable(worker, reader, reader->pinned == ANY_WORKER && !reader->recalled);
        worker_refile(sched, worker);
    } else if (!reader->missing) {
        dispatch_unqueue(sched, reader);
        dispatch_enqueue(sched, reader, true);
    } else if (input->value->home != HOME_INLINE && !reader->has_pulled) {
        pull_makers_forward(sched, reader);
    }
}

void node_tell_client(sched_t *sched, const node_t *node)
{
    if (!node->client_holds)
        return;
    if (node->value)
        message_write(mailbag_to(sched->actions, id_peer(node->id)), MSG_RESULT, node->value,
                      wire_object_extent(node->value));
    else if (node->cause)
        write_failure(mailbag_to(sched->actions, id_peer(node->id)), MSG_ERROR,
                      &(wire_failure_t){node->id, node->cause->status, node->cause->text});
}

static void announce_value(sched_t *sched, node_t *node)
{
    node->maker = NULL;
    node->is_promised = false;
    node_tell_client(sched, node);
    /* Readers go to the front, to finish chains before new ones start; last first keeps order. */
    for (list_t *link; (link = list_pop_back(&node->readers));)
        count_off_input(sched, CONTAINER_OF(link, edge_t, link)->task, node);
}

void node_fail(sched_t *sched, node_t *node, cause_t *cause)
{
    node->maker = NULL;
    node->is_promised = false;
    node->cause = cause_hold(cause);
    node_tell_client(sched, node);
    for (list_t *link; (link = list_pop_front(&node->readers));)
        task_doom(sched, CONTAINER_OF(link, edge_t, link)->task, cause);
}

bool outcomes_fulfil(sched_t *sched, node_t *node, const wire_object_t *value, fault_t *fault)
{
    if (!node->is_promised)
        return reject_message(fault);
    if (!node_set_value(sched, node, value, id_peer(node->id), fault))
        return false;
    announce_value(sched, node);
    node_release(sched, node);
    return true;
}

bool outcomes_renege(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    wire_failure_t failure;
    node_t *node = read_failure(body, &failure) ? idmap_get(&sched->nodes, failure.id) : NULL;
    if (!node || !node->is_promised || id_peer(node->id) != client)
        return reject_message(fault);
    cause_t *cause = cause_new(failure.status, failure.text);
    if (!cause)
        return FAIL_NO_HEAP(fault);
    node_fail(sched, node, cause);
    cause_release(cause);
    node_release(sched, node);
    return true;
}

/* Its outputs have been announced, and no worker has it. */
static void task_end(sched_t *sched, task_t *task)
{
    sched_tally_t *tally = &sched->kinds[task->run.kind].tally;
    ++*(task->cause ? &tally->n_failed : &tally->n_done);
    tally->n_cancelled += task->cause && (task->cause->status == GDRT_ERR_CANCELLED ||
                                          task->cause->status == GDRT_ERR_DRAINED);
    const bool is_kept = sched->config.survives && lineage_keep(sched, task);
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        node_release(sched, task->inputs[i].node);
    for (uint32_t i = 0; i < task->run.n_outputs; i++)
        node_release(sched, task_outputs(task)[i]);
    if (task->shuffle)
        shuffles_task_ended(sched, task);
    if (task->gang)
        gangs_member_ended(sched, task);
    accounts_refund(sched, task);
    task->account = NULL;
    idmap_remove(&sched->tasks, task->run.id);
    if (!is_kept)
        task_free(sched, task);
}

void task_abandon(sched_t *sched, task_t *task)
{
    worker_state_t *worker = sched->workers[task->worker];
    mailbag_post_id(sched->actions, worker->peer, MSG_ABANDON, task->run.id);
    task->recalled = true;
    worker_set_movable(worker, task, false);
    worker_refile(sched, worker);
}

void outcomes_end_doomed(sched_t *sched)
{
    for (task_t *task; (task = sched->doomed);) {
        sched->doomed = task->next;
        if (task->gang)
            gang_doom(sched, task->gang, task->cause);
        for (uint32_t i = 0; i < task->run.n_outputs; i++)
            if (task_outputs(task)[i]->maker == task)
                node_fail(sched, task_outputs(task)[i], task->cause);
        if (task->worker == ANY_WORKER)
            task_end(sched, task);
        else
            task_abandon(sched, task);
    }
}

/* So that nothing is changed for a message that is then rejected. */
static bool check_outputs(const task_t *task, uint32_t peer, reader_t body)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        const wire_object_t *output = read_object(&body);
        if (!output || output->id != task->run.id + i || output->owner != peer)
            return false;
    }
    return true;
}

/* Nobody wants those of a doomed task, nor those of a rerun that have kept their value. */
static bool take_outputs(sched_t *sched, const task_t *task, bool is_wanted, reader_t *body,
                         uint64_t *stored, fault_t *fault)
{
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        const wire_object_t *output = read_object(body);
        node_t *node = task_outputs(task)[i];
        const uint64_t size = output->home == HOME_INLINE ? 0 : output->size;
        if (!is_wanted || node->maker != task) {
            if (size)
                mailbag_post_id(sched->actions, output->owner, MSG_FREE, output->id);
        } else if (node_set_value(sched, node, output, output->owner, fault)) {
            *stored += size;
        } else {
            return false;
        }
    }
    return true;
}

static void doom_as_changed(sched_t *sched, task_t *task)
{
    char text[FAULT_TEXT_MAX] = "";
    text_append(text, sizeof text,
                "task '%s' was run again to rebuild a lost result, and has given another; to be "
                "rebuilt, a task must give the same outputs for the same arguments and inputs",
                sched->kinds[task->run.kind].name);
    task_doom_for(sched, task, GDRT_ERR_LOST, text);
}

static void prefetch_neighbours(const task_t *task)
{
    const node_t *output = task->run.n_outputs ? task_outputs(task)[0] : NULL;
    if (output)
        prefetch(output, sizeof *output);
    task_prefetch_inputs(task);
    if (output && !list_is_empty(&output->readers)) { /* an edge lies just behind its task */
        prefetch((const char *)output->readers.next - sizeof *task, sizeof *task + sizeof(edge_t));
        prefetch((const char *)output->readers.prev - sizeof *task, sizeof *task + sizeof(edge_t));
    }
}

bool outcomes_done(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    const wire_done_t *done = READ(body, wire_done_t);
    task_t *task = done ? workers_find_task(sched, peer, done->id) : NULL;
    if (!task || (task->missing && !task->cause) || (task->gang && !task->gang->has_started) ||
        !check_outputs(task, peer, *body))
        return reject_message(fault);
    prefetch_neighbours(task);
    const bool has_changed = task->is_rerun && !task->cause && !lineage_agrees(sched, task, *body);
    uint64_t stored = 0;
    if (!take_outputs(sched, task, !task->cause && !has_changed, body, &stored, fault))
        return false;
    worker_state_t *worker = sched->last_finisher = sched->workers[task->worker];
    worker->has_stored = stored > 0;
    worker->last_change = sched->now;
    worker_drop_task(sched, task);
    if (has_changed) {
        doom_as_changed(sched, task);
        return true;
    }
    if (!task->cause) {
        sched_tally_t *tally = &sched->kinds[task->run.kind].tally;
        tally->time += done->nanoseconds;
        tally->longest_time = max_u64(tally->longest_time, done->nanoseconds);
        dispatch_learn(sched, task->run.kind, done->nanoseconds, stored);
        for (uint32_t i = 0; i < task->run.n_outputs; i++)
            if (task_outputs(task)[i]->maker == task)
                announce_value(sched, task_outputs(task)[i]);
    }
    task_end(sched, task);
    return true;
}

/* Where a task is tried again, in case the fault was its worker's. NULL for anywhere. */
static worker_state_t *next_worker(const sched_t *sched, const task_t *task)
{
    for (size_t step = 1; step < sched->n_workers; step++) {
        worker_state_t *worker = sched->workers[(task->failed_on + step) % sched->n_workers];
        if (worker_may_run(sched, worker, task))
            return worker;
    }
    return NULL;
}

bool outcomes_failed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    wire_failure_t failure;
    task_t *task = read_failure(body, &failure) ? workers_find_task(sched, peer, failure.id) : NULL;
    if (!task || (task->missing && !task->cause))
        return reject_message(fault);
    worker_state_t *worker = sched->workers[task->worker];
    worker->last_change = sched->now;
    worker_drop_task(sched, task);
    if (task->gang)
        task->gang->has_failed = true;
    if (task->cause) {
        task_end(sched, task);
        return true;
    }
    if (failure.status == GDRT_ERR_LOST && sched->config.survives && !task->gang &&
        task->misses++ < MOST_MISSES) { /* it has not started, for want of an input */
        if (task->run.role == ROLE_COMBINE)
            attempts_restart(sched, task->shuffle);
        task_take_back(sched, task, NULL);
    } else if (task->run.failures == task->retries ||
               !quarantine_allows_retry(sched, task, worker)) {
        task_doom_for(sched, task, failure.status, failure.text);
    } else {
        task->run.failures++;
        task->failed_on = worker->index;
        if (!losses_intercept(sched, task))
            dispatch_enqueue_near(sched, task, next_worker(sched, task), true);
    }
    return true;
}

void task_take_back(sched_t *sched, task_t *task, worker_state_t *thief)
{
    if (task->cause)
        task_end(sched, task);
    else if (losses_intercept(sched, task) || quarantine_dooms(sched, task))
        return;
    else if (task->gang)
        gangs_member_returned(sched, task);
    else if (task->missing)
        dispatch_offer_follower(sched, task);
    else if (task->stolen)
        dispatch_enqueue_near(sched, task, thief, true);
    else
        dispatch_enqueue(sched, task, true);
}

bool outcomes_returned(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    task_t *task = workers_find_task(sched, peer, read_u64(body));
    if (!task || task->suspended)
        return reject_message(fault);
    worker_state_t *thief = sched->workers[task->worker]->thief;
    worker_drop_task(sched, task);
    task_take_back(sched, task, thief);
    return true;
}

bool outcomes_cancel(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const char *reason = read_text(body);
    while (body->left && !body->failed) {
        const node_t *node = idmap_get(&sched->nodes, read_u64(body));
        if (node && id_peer(node->id) != client)
            return reject_message(fault);
        if (node && node->maker && !node->maker->is_rerun)
            task_doom_for(sched, node->maker, GDRT_ERR_CANCELLED, reason);
    }
    return !body->failed || reject_message(fault);
}
