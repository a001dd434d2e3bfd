/* Which worker runs a ready task, and when it is sent.
 *
 * A task waits for the worker that holds most of its input. Each worker is sent work ahead, by
 * expected time: hundreds of tiny tasks, or one long one and the next. An idle worker takes tasks
 * from an overloaded one when moving their inputs looks quicker than waiting. */
#include "base/clock.h"
#include "sched/state.h"

#define HORIZON MILLISECOND             /* of work queued on a worker */
#define UNKNOWN_TIME (10 * MILLISECOND) /* for a kind that has not run yet */
#define MOVE_TIME (200 * MICROSECOND)   /* and a nanosecond for each byte */

enum {
    MIN_DEPTH = 2, /* so that the next task's inputs arrive while one runs */
    MAX_DEPTH = 256,
    LOCALITY_BYTES = 64 << 10, /* less input than this is not worth waiting for a worker */
    SPLIT_MOVE_FACTOR = 16,    /* how much longer a split must run than its input takes to move */
    VICTIMS_PER_STEP = 4,      /* keeps a step's cost independent of the worker count */
};

static task_t *task_of(list_t *link)
{
    return CONTAINER_OF(link, task_t, link);
}

static uint64_t expected_time(const sched_t *sched, const task_t *task)
{
    const uint64_t mean = sched->mean_time[task->run.kind];
    return mean ? mean : UNKNOWN_TIME;
}

static bool has_room(const worker_state_t *worker)
{
    return worker->n_sent < MIN_DEPTH || (worker->backlog < HORIZON && worker->n_sent < MAX_DEPTH);
}

/* Moves a worker to the lists that its load now calls for. */
static void refile(sched_t *sched, worker_state_t *worker)
{
    list_remove(&worker->room_link);
    if (has_room(worker)) {
        const bool has_own = worker->n_nearby || !list_is_empty(&worker->pinned);
        list_t *list = worker->n_sent ? &sched->open : &sched->idle;
        list_push_back(has_own ? &sched->due : list, &worker->room_link);
    }
    if (worker->n_sent + worker->n_nearby < 2)
        list_remove(&worker->surplus_link);
    else if (list_is_empty(&worker->surplus_link))
        list_push_back(&sched->overloaded, &worker->surplus_link);
}

worker_state_t *dispatch_worker_of(const sched_t *sched, uint32_t peer)
{
    return peer < sched->peers_capacity ? sched->worker_of_peer[peer] : NULL;
}

bool dispatch_add_worker(sched_t *sched, uint32_t peer, fault_t *fault)
{
    if (peer >= WIRE_MAX_PEERS || dispatch_worker_of(sched, peer))
        return reject_message(fault);
    if (!ARRAY_RESERVE(sched->workers, sched->workers_capacity, sched->n_workers + 1) ||
        !ARRAY_RESERVE(sched->worker_of_peer, sched->peers_capacity, (size_t)peer + 1))
        return FAIL_NO_HEAP(fault);
    worker_state_t *worker = malloc(sizeof *worker);
    if (!worker)
        return FAIL_NO_HEAP(fault);
    *worker = (worker_state_t){.index = (uint32_t)sched->n_workers, .peer = peer};
    list_init(&worker->pinned);
    list_init(&worker->nearby);
    list_init(&worker->sent);
    list_init(&worker->room_link);
    list_init(&worker->surplus_link);
    sched->workers[sched->n_workers++] = sched->worker_of_peer[peer] = worker;
    refile(sched, worker);
    return true;
}

static worker_state_t *owner_of(const sched_t *sched, const node_t *node)
{
    return node->value->home == HOME_INLINE ? NULL : dispatch_worker_of(sched, node->value->owner);
}

static bool holds(const worker_state_t *worker, const node_t *node)
{
    const size_t word = worker->index / 64;
    return node->value->home == HOME_INLINE || node->value->owner == worker->peer ||
           (word < node->replica_words && node->replicas[word] >> worker->index % 64 & 1);
}

static worker_state_t *nearest_worker(const sched_t *sched, const task_t *task)
{
    worker_state_t *best = NULL;
    uint64_t most = LOCALITY_BYTES - 1;
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        worker_state_t *owner = owner_of(sched, task->inputs[i].node);
        if (owner && (owner->tally += task->inputs[i].node->value->size) > most) {
            most = owner->tally;
            best = owner;
        }
    }
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        worker_state_t *owner = owner_of(sched, task->inputs[i].node);
        if (owner)
            owner->tally = 0;
    }
    return best;
}

void dispatch_enqueue(sched_t *sched, task_t *task, bool first)
{
    const bool is_pinned = task->pinned != ANY_WORKER;
    worker_state_t *worker = is_pinned ? sched->workers[task->pinned] : nearest_worker(sched, task);
    list_t *queue = &sched->ready;
    if (worker) {
        queue = is_pinned ? &worker->pinned : &worker->nearby;
        worker->n_nearby += !is_pinned;
    }
    if (first)
        list_push_front(queue, &task->link);
    else
        list_push_back(queue, &task->link);
    if (worker)
        refile(sched, worker);
}

static bool note_replica(const worker_state_t *worker, node_t *node)
{
    if (holds(worker, node))
        return true;
    const size_t word = worker->index / 64;
    if (!ARRAY_RESERVE(node->replicas, node->replica_words, word + 1))
        return false;
    node->replicas[word] |= UINT64_C(1) << worker->index % 64;
    return true;
}

static bool send_task(sched_t *sched, task_t *task, worker_state_t *worker, fault_t *fault)
{
    if (task->shuffle && task->shuffle->cause) { /* nobody would read its pieces */
        task_doom(sched, task, task->shuffle->cause);
        refile(sched, worker);
        return true;
    }
    writer_t *batch = mailbag_to(sched->actions, worker->peer);
    const size_t begun = message_begin(batch, MSG_RUN);
    write_bytes(batch, &task->run, sizeof task->run);
    write_bytes(batch, task->args, task->run.args_size);
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *input = task->inputs[i].node;
        write_bytes(batch, input->value, wire_object_extent(input->value));
        if (!note_replica(worker, input))
            return FAIL_NO_HEAP(fault);
    }
    message_end(batch, begun);

    task->worker = worker->index;
    task->recalled = false;
    task->expected = expected_time(sched, task);
    if (worker->n_sent++ == 0)
        worker->last_change = sched->now;
    worker->backlog += task->expected;
    list_push_back(&worker->sent, &task->link);
    refile(sched, worker);
    return true;
}

task_t *dispatch_take_back(sched_t *sched, uint32_t peer, uint64_t id)
{
    worker_state_t *worker = dispatch_worker_of(sched, peer);
    task_t *task = map_get(&sched->tasks, id);
    if (!worker || !task || task->worker != worker->index)
        return NULL;
    list_remove(&task->link);
    task->worker = ANY_WORKER;
    worker->n_sent--;
    worker->backlog -= task->expected;
    worker->last_change = sched->now;
    refile(sched, worker);
    return task;
}

void dispatch_learn(sched_t *sched, uint32_t kind, uint64_t nanoseconds)
{
    const uint64_t sample = min_u64(nanoseconds, 3600 * SECOND) + 1;
    uint64_t *mean = &sched->mean_time[kind];
    *mean = *mean ? (3 * *mean + sample) / 4 : sample;
}

bool dispatch_recalled(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    worker_state_t *worker = dispatch_worker_of(sched, peer);
    if (!worker || !worker->recalling)
        return reject_message(fault);
    worker->recalling = false;
    const uint64_t stuck_since = worker->last_change;
    while (body->left) {
        task_t *task = dispatch_take_back(sched, peer, read_u64(body));
        if (!task || !task->recalled)
            return reject_message(fault);
        list_push_front(&sched->ready, &task->link);
    }
    worker->last_change = stuck_since;
    return true;
}

static bool is_worth_moving(const sched_t *sched, const task_t *task, const worker_state_t *victim,
                            const worker_state_t *thief)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        if (!holds(thief, task->inputs[i].node))
            bytes += task->inputs[i].node->value->size;
    const uint64_t cost = MOVE_TIME + bytes;
    /* The shuffle waits for the victim's combine anyway, and the thief would keep a second copy. */
    if (task->run.role == ROLE_SPLIT && bytes >= LOCALITY_BYTES &&
        cost > expected_time(sched, task) / SPLIT_MOVE_FACTOR)
        return false;
    /* A worker that has overrun its estimate is taken to need as long again. */
    const uint64_t queued = victim->backlog + victim->n_nearby * expected_time(sched, task);
    const uint64_t ahead = queued - min_u64(queued, expected_time(sched, task));
    return cost < max_u64(ahead, sched->now - victim->last_change);
}

/* Asks for up to half of what the victim was sent, from the back. */
static void recall(sched_t *sched, worker_state_t *victim, const worker_state_t *thief)
{
    uint64_t ids[MAX_DEPTH / 2];
    size_t count = 0;
    for (list_t *link = victim->sent.prev; link != &victim->sent && count < victim->n_sent / 2;
         link = link->prev) {
        task_t *task = task_of(link);
        if (task->recalled || task->pinned != ANY_WORKER)
            continue;
        if (!is_worth_moving(sched, task, victim, thief))
            break;
        task->recalled = true;
        ids[count++] = task->run.id;
    }
    if (count) {
        message_write(mailbag_to(sched->actions, victim->peer), MSG_RECALL, ids,
                      count * sizeof *ids);
        victim->recalling = true;
    }
}

static bool rebalance(sched_t *sched, fault_t *fault)
{
    for (unsigned misses = 0; misses < VICTIMS_PER_STEP;) {
        if (list_is_empty(&sched->idle) || list_is_empty(&sched->overloaded))
            break;
        worker_state_t *thief = CONTAINER_OF(sched->idle.next, worker_state_t, room_link);
        list_t *turn = list_pop_front(&sched->overloaded);
        list_push_back(&sched->overloaded, turn);
        worker_state_t *victim = CONTAINER_OF(turn, worker_state_t, surplus_link);
        if (victim->n_nearby &&
            is_worth_moving(sched, task_of(victim->nearby.prev), victim, thief)) {
            task_t *task = task_of(list_pop_back(&victim->nearby));
            victim->n_nearby--;
            refile(sched, victim);
            if (!send_task(sched, task, thief, fault))
                return false;
            continue;
        }
        if (!victim->recalling)
            recall(sched, victim, thief);
        misses++;
    }
    return true;
}

static task_t *take_own_task(worker_state_t *worker)
{
    if (!list_is_empty(&worker->pinned))
        return task_of(list_pop_front(&worker->pinned));
    worker->n_nearby--;
    return task_of(list_pop_front(&worker->nearby));
}

bool dispatch_run(sched_t *sched, fault_t *fault)
{
    while (!list_is_empty(&sched->due)) {
        worker_state_t *worker = CONTAINER_OF(sched->due.next, worker_state_t, room_link);
        if (!send_task(sched, take_own_task(worker), worker, fault))
            return false;
    }
    while (!list_is_empty(&sched->ready)) {
        list_t *takers = list_is_empty(&sched->idle) ? &sched->open : &sched->idle;
        if (list_is_empty(takers))
            break;
        worker_state_t *worker = CONTAINER_OF(takers->next, worker_state_t, room_link);
        if (!send_task(sched, task_of(list_pop_front(&sched->ready)), worker, fault))
            return false;
    }
    if (!rebalance(sched, fault))
        return false;
    graph_end_doomed(sched);
    return true;
}

void dispatch_free(sched_t *sched)
{
    for (size_t i = 0; i < sched->n_workers; i++)
        free(sched->workers[i]);
    free(sched->workers);
    free(sched->worker_of_peer);
}
