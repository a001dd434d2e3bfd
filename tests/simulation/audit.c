/* What must hold of the scheduler's own records after every step. */
#include "model.h"
#include "sched/copies.h"

static bool is_in(const list_t *list, const list_t *member)
{
    LIST_EACH (link, list)
        if (link == member)
            return true;
    return false;
}

static void audit_sent(const sched_t *sched, const worker_state_t *worker)
{
    size_t n_sent = 0, n_movable = 0;
    uint64_t backlog = 0, bytes = 0;
    LIST_EACH (link, &worker->sent) {
        const task_t *task = task_of(link);
        CHECK(task->worker == worker->index && !task->suspended && !task->ticket.queue);
        CHECK(!task->movable || (!task->missing && !task->recalled && task->pinned == ANY_WORKER));
        /* Nothing is left to wait behind a task that waits. */
        CHECK(worker->floor == NO_FLOOR || task->recalled ||
              (!task->missing && task_rank(task) >= worker->floor));
        CHECK(worker_suits(sched, worker, task->run.kind));
        n_sent++;
        n_movable += task->movable;
        backlog += task->expected_time;
        bytes += task->expected_bytes;
    }
    CHECK(n_sent == worker->n_sent && n_movable == worker->n_movable);
    CHECK(backlog == worker->backlog && bytes == worker->backlog_bytes);
    CHECK(n_sent <= MAX_SENT + 16);
}

static void audit_enlistment(const worker_state_t *worker)
{
    const gang_t *gang = worker->gang;
    if (!gang)
        return;
    size_t n_members = 0;
    for (uint32_t i = 0; i < gang->size; i++)
        n_members += gang->members[i] && gang->members[i]->worker == worker->index;
    CHECK(n_members == 1);
    /* Until it starts, a member is alone there, and leaves if the thread does. */
    CHECK(gang->has_started || (worker->n_sent == 1 && worker->floor == NO_FLOOR));
    CHECK(gang->has_started || gang->is_recalled || worker->presence == PRESENCE_FULL);
}

static void audit_worker(const sched_t *sched, const worker_state_t *worker)
{
    audit_sent(sched, worker);
    int64_t floor = NO_FLOOR;
    LIST_EACH (link, &worker->suspended) {
        CHECK(task_of(link)->suspended && wire_run_floor(&task_of(link)->run) > floor);
        floor = wire_run_floor(&task_of(link)->run);
    }
    CHECK(floor == worker->floor && !worker->tally);
    audit_enlistment(worker);
    const list_t *place = &sched->takers[floor            ? TIER_WAITING
                                         : worker->n_sent ? TIER_BUSY
                                                          : TIER_IDLE][worker->has_gpu];
    if (worker_own_task(sched, worker))
        place = &sched->due;
    const bool is_filed = worker_has_room(worker) && (!worker->quarantine || place == &sched->due);
    CHECK(is_filed ? is_in(place, &worker->room_link) : list_is_empty(&worker->room_link));
    CHECK(!worker_has_surplus(worker) || is_in(&sched->overloaded, &worker->surplus_link));
}

typedef struct census {
    const sched_t *sched;
    size_t n_queued, n_members;
    uint64_t references; /* those that nodes count, less those that tasks and clients have */
    bool has_spread;
} census_t;

static void audit_waiting_place(const sched_t *sched, const task_t *task)
{
    const queue_t *queue = task->ticket.queue;
    const worker_state_t *owner = queue ? queue->owner : NULL;
    CHECK(!task->shuffle || task->run.attempt);
    CHECK(!owner || !owner->quarantine || task->pin == PIN_DEVICELESS);
    if (task->missing)
        CHECK(!queue || (owner && queue == &owner->followers));
    else if (task->gang)
        CHECK(queue ==
              (task == task->gang->members[0] && !task->gang->n_sent ? &sched->ready_gangs : NULL));
    else if (!queue)
        CHECK(task->shuffle && is_in(&task->shuffle->combines, &task->ticket.link));
    else if (task->pinned != ANY_WORKER)
        CHECK(queue == &sched->workers[task->pinned]->pinned);
    else
        CHECK(owner ? queue == &owner->nearby &&
                          (owner->has_gpu || !sched->kinds[task->run.kind].needs_gpu)
                    : queue == &sched->ready[sched->kinds[task->run.kind].needs_gpu]);
    if (queue)
        CHECK(task_rank(task_of_ticket(queue_first(queue))) >= task_rank(task));
}

static void audit_task(void *value, void *arg)
{
    const task_t *task = value;
    census_t *census = arg;
    census->references -= task->run.n_inputs + task->run.n_outputs;
    census->n_queued += task->ticket.queue != NULL;
    census->n_members += task->gang != NULL;
    CHECK(task->account ? task->account->peer == id_peer(task->run.id) && task->account->bytes > 0
                        : task->is_rerun);
    CHECK(task->run.failures <= task->retries);
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        const node_t *output = task_outputs(task)[i];
        CHECK(output->maker == (task->cause ? NULL : task) ||
              (task->is_rerun &&
               (output->cause || (output->value && output->value->home == HOME_INLINE))));
    }
    if (task->cause) {
        CHECK(task->worker != ANY_WORKER && task->recalled);
        return;
    }
    if (task->shuffle && !task->run.attempt) {
        CHECK(!task->missing && (is_in(&task->shuffle->parked, &task->ticket.link) ||
                                 is_in(&task->shuffle->later, &task->ticket.link)));
        return;
    }
    /* One that was sent before an input was lost hears of that only if it comes back. */
    const bool may_be_stale = census->sched->config.survives &&
                              (task->worker != ANY_WORKER || (task->gang && task->gang->n_sent));
    uint32_t missing = 0;
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        const node_t *input = task->inputs[i].node;
        if (may_be_stale && list_is_empty(&task->inputs[i].link))
            continue;
        CHECK(!node_is_absent(input) &&
              list_is_empty(&task->inputs[i].link) == (input->value != NULL));
        CHECK(!input->cause && (!input->maker || !task->awaited || input->maker->awaited));
        missing += !input->value;
    }
    CHECK(missing == task->missing);
    if (task->worker == ANY_WORKER)
        audit_waiting_place(census->sched, task);
}

static void audit_node(void *value, void *arg)
{
    const node_t *node = value;
    census_t *census = arg;
    const int n_states =
        (node->value != NULL) + (node->cause != NULL) + (node->maker != NULL) + node->is_promised;
    CHECK(n_states == 1 || (!n_states && census->sched->config.survives));
    CHECK((node->refs || node->kept_by) &&
          (node->maker || node->is_promised || list_is_empty(&node->readers)));
    census->references += node->refs - node->client_holds - node->is_promised;
    census->has_spread |= node->copies && node->copies->spread;
}

/* No worker has room for a task that is ready. */
static void audit_idleness(const sched_t *sched)
{
    CHECK(list_is_empty(&sched->due));
    for (size_t gpu = 0; gpu < 2; gpu++) {
        const task_t *first = task_of_ticket(queue_first(&sched->ready[gpu]));
        for (size_t i = 0; first && i < sched->n_workers; i++)
            CHECK(!worker_has_room(sched->workers[i]) ||
                  !worker_may_run(sched, sched->workers[i], first));
    }
}

void audit(const sched_t *sched, bool has_dispatched)
{
    census_t census = {.sched = sched, .references = -sched->adoptions.count};
    idmap_each(&sched->tasks, audit_task, &census);
    idmap_each(&sched->nodes, audit_node, &census);
    size_t n_queued =
        sched->ready[false].count + sched->ready[true].count + sched->ready_gangs.count;
    for (size_t i = 0; i < sched->n_workers; i++) {
        const worker_state_t *worker = sched->workers[i];
        audit_worker(sched, worker);
        n_queued += worker->pinned.count + worker->nearby.count + worker->followers.count;
    }
    CHECK(n_queued == census.n_queued && !sched->doomed);
    CHECK(census.has_spread ? census.references <= sched->peers_capacity * sched->n_spreads
                            : !census.references && !sched->n_spreads);
    CHECK(sched->tasks.count ||
          (list_is_empty(&sched->all_accounts) && list_is_empty(&sched->shuffles)));
    audit_mpi(sched, census.n_members, has_dispatched);
    audit_loss(sched);
    if (has_dispatched)
        audit_idleness(sched);
}
