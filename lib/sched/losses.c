/* Doing without a peer that is lost: its objects become absent, its futures are released, and its
 * tasks go back to the queues.
 *
 * A task that is on another worker is left alone, since it may have its inputs already. If not, it
 * comes back, and only then waits for them again. */
#include "sched/state.h"

#include "base/text.h"

static bool has_stale_input(const task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        if (!task->inputs[i].node->value && list_is_empty(&task->inputs[i].link))
            return true;
    return false;
}

static bool is_between_attempts(const task_t *task)
{
    return task->shuffle && task->shuffle->phase != SHUFFLE_OPEN;
}

bool losses_intercept(sched_t *sched, task_t *task)
{
    if (!sched->config.survives)
        return false;
    if (is_between_attempts(task))
        shuffles_park(sched, task);
    else if (!has_stale_input(task))
        return false;
    else if (task->gang)
        task_doom_for(sched, task, GDRT_ERR_LOST,
                      "an input of a multi-rank task was lost with its worker, as the task was "
                      "about to start; submit it again");
    else
        list_push_back(&sched->to_admit, &task->ticket.link);
    return true;
}

static void unqueue_if_stale(void *value, void *arg)
{
    task_t *task = value;
    sched_t *sched = arg;
    if (task->worker != ANY_WORKER || task->cause || is_between_attempts(task) ||
        (task->gang && task->gang->n_sent) || !has_stale_input(task))
        return;
    dispatch_unqueue(sched, task);
    list_remove(&task->ticket.link);
    list_push_back(&sched->to_admit, &task->ticket.link);
}

void losses_settle(sched_t *sched)
{
    while (sched->doomed || sched->has_taken_values || !list_is_empty(&sched->to_admit)) {
        if (sched->has_taken_values)
            idmap_each(&sched->tasks, unqueue_if_stale, sched);
        sched->has_taken_values = false;
        for (list_t *link; (link = list_pop_front(&sched->to_admit));) {
            task_link_inputs(task_of(link));
            task_admit(sched, task_of(link));
        }
        outcomes_end_doomed(sched);
    }
    lineage_trim(sched);
}

/* The nodes that a loss touches, each with a reference. */
typedef struct survey {
    sched_t *sched;
    uint32_t peer;
    node_t **nodes;
    size_t count, capacity;
} survey_t;

static bool is_owned_by(const node_t *node, uint32_t peer)
{
    return node->value && node->value->home != HOME_INLINE && node->value->owner == peer;
}

static void survey_node(void *value, void *arg)
{
    node_t *node = value;
    survey_t *survey = arg;
    sched_t *sched = survey->sched;
    if (id_peer(node->id) != survey->peer && !is_owned_by(node, survey->peer) && !node->copies &&
        !map_get(&sched->adoptions, node->id))
        return;
    if (ARRAY_RESERVE(survey->nodes, survey->capacity, survey->count + 1))
        lineage_hold(sched, survey->nodes[survey->count++] = node);
    else
        sched->out_of_memory = true;
}

static void lose_client(sched_t *sched, node_t *node)
{
    node->refs -= (size_t)node->client_holds + node->is_promised;
    node->client_holds = false;
    if (node->is_promised)
        node_fail(sched, node, sched->last_loss);
}

static void lose_objects(sched_t *sched, uint32_t peer, const worker_state_t *worker)
{
    survey_t survey = {.sched = sched, .peer = peer};
    idmap_each(&sched->nodes, survey_node, &survey);
    for (size_t i = 0; i < survey.count; i++) {
        node_t *node = survey.nodes[i];
        if (id_peer(node->id) == peer)
            lose_client(sched, node);
        departures_lose_adopter(sched, node, peer);
        if (is_owned_by(node, peer))
            lineage_take_value(sched, node);
        else if (worker)
            copies_do_without(sched, node, worker);
        node_release(sched, node);
    }
    free(survey.nodes);
}

/* Its submitter will submit it again, or is gone. That of a task that has returned will not. */
static void doom_if_orphaned(void *value, void *arg)
{
    task_t *task = value;
    sched_t *sched = arg;
    const account_t *account = task->account;
    if (account && !account->is_closed && sched->peers[account->peer].is_lost)
        task_doom(sched, task, sched->last_loss);
}

static void blame(sched_t *sched, task_t *task)
{
    if (++task->deaths <= sched->config.allowed_deaths)
        return;
    char index[32] = "", text[FAULT_TEXT_MAX] = "";
    if (task->run.index != NO_INDEX)
        text_append(index, sizeof index, " at index %u", task->run.index);
    text_append(text, sizeof text,
                "task '%s'%s has failed, since %u workers have died while they had it (the last: "
                "%.500s); look for a crash or a lack of memory in it, or raise GDRT_ALLOWED_DEATHS",
                sched->kinds[task->run.kind].name, index, task->deaths, sched->last_loss->text);
    task_doom_for(sched, task, GDRT_ERR_TASK, text);
}

/* Results leave a worker in batches, so any of its tasks may be the culprit. All run alone from
 * now on, and the next death tells. */
static void lose_task(sched_t *sched, task_t *task, bool is_blameless, bool was_running)
{
    outcomes_end_doomed(sched); /* a doomed task may end only once its outputs have failed */
    worker_drop_task(sched, task);
    task->runs_alone |= !is_blameless;
    task->stolen = false;
    const bool was_doomed = task->cause;
    if (!was_doomed && !is_blameless && was_running)
        blame(sched, task);
    if (was_doomed || !task->cause)
        task_take_back(sched, task, NULL);
}

static void lose_tasks(sched_t *sched, worker_state_t *worker, bool is_blameless)
{
    while (!list_is_empty(&worker->sent))
        lose_task(sched, task_of(worker->sent.prev), is_blameless, worker->n_sent == 1);
    while (!list_is_empty(&worker->suspended))
        lose_task(sched, task_of(worker->suspended.prev), is_blameless, true);
}

bool losses_on_lost(sched_t *sched, uint32_t peer, const sched_loss_t *loss, fault_t *fault)
{
    peer_state_t *state = peer < sched->peers_capacity ? &sched->peers[peer] : NULL;
    if (!sched->config.survives || !state || !state->has_joined || state->is_lost ||
        state->meeting != MEETING_NONE || state->joins_phases || peer == SCHEDULER_PEER ||
        (state->worker && state->worker->gang))
        return FAIL(fault, GDRT_ERR_LOST, "%s, and the job cannot do without it", loss->what);
    cause_release(sched->last_loss);
    if (!(sched->last_loss = cause_new(GDRT_ERR_LOST, loss->what)))
        return FAIL_NO_HEAP(fault);
    worker_state_t *worker = state->worker;
    state->is_lost = true;
    sched->n_peers--;
    if (worker)
        worker_set_gone(sched, worker);
    idmap_each(&sched->tasks, doom_if_orphaned, sched);
    lose_objects(sched, peer, worker);
    if (!worker)
        return true;
    attempts_do_without(sched, worker);
    lose_tasks(sched, worker, loss->is_blameless);
    state->worker = NULL;
    if (!loss->expects_heir)
        return quarantine_close(sched, worker, loss->what, fault);
    worker_set_quarantine(sched, worker, NULL);
    return true;
}

bool losses_on_no_heir(sched_t *sched, uint32_t peer, const sched_loss_t *loss, fault_t *fault)
{
    for (size_t i = 0; i < sched->n_workers; i++) {
        worker_state_t *worker = sched->workers[i];
        if (worker->peer == peer && worker->is_gone && !worker->quarantine)
            return quarantine_close(sched, worker, loss ? loss->what : sched->last_loss->text,
                                    fault);
    }
    return true;
}
