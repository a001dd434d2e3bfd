/* Which worker runs a task, and when it is sent.
 *
 * A ready task waits for the worker that holds most of its input. Each worker is sent work ahead,
 * by expected time and bytes: hundreds of tiny tasks, or one long one and the next. The next link
 * of a chain is sent behind the one before, so that the worker can start it without asking. */
#include "sched/state.h"

#define UNKNOWN_TIME (10 * MILLISECOND) /* for a kind that has not run yet */
#define TINY_TIME MICROSECOND           /* less than a message costs */
#define WAKE_TIME (200 * MICROSECOND)

uint64_t dispatch_expected_time(const sched_t *sched, const task_t *task)
{
    const kind_state_t *kind = &sched->kinds[task->run.kind];
    /* Whatever is queued behind a task that waits has to come back. */
    return !kind->mean_time ? UNKNOWN_TIME : max_u64(kind->mean_time, kind->waits ? HORIZON : 0);
}

void dispatch_learn(sched_t *sched, uint32_t number, uint64_t nanoseconds, uint64_t bytes)
{
    kind_state_t *kind = &sched->kinds[number];
    const uint64_t time = min_u64(nanoseconds, 3600 * SECOND) + 1;
    kind->mean_time = kind->mean_time ? (3 * kind->mean_time + time) / 4 : time;
    /* Slow to forget, since too many large outputs at once would fill the pool. */
    kind->mean_bytes = max_u64(min_u64(bytes, 4 * HORIZON), kind->mean_bytes * 15 / 16);
}

static worker_state_t *home_of(const sched_t *sched, const edge_t *input)
{
    return input->node->value ? copies_home(sched, input->node) : NULL;
}

/* The worker with most of the inputs that are ready, if that is much. */
static worker_state_t *nearest_worker(const sched_t *sched, const task_t *task)
{
    const edge_t *end = task->inputs + task->run.n_inputs;
    worker_state_t *best = NULL;
    uint64_t most = LOCALITY_BYTES - 1;
    task_prefetch_inputs(task);
    for (const edge_t *input = task->inputs; input < end; input++) {
        const wire_object_t *value = input->node->value;
        worker_state_t *home = home_of(sched, input);
        if (value && home && (home->tally += value->size) > most) {
            most = home->tally;
            best = home;
        }
    }
    for (const edge_t *input = task->inputs; input < end; input++) {
        worker_state_t *home = home_of(sched, input);
        if (home)
            home->tally = 0;
    }
    return best;
}

static void push(sched_t *sched, queue_t *queue, task_t *task, bool first)
{
    sched->out_of_memory |= !queue_push(queue, &task->ticket, task_rank(task), first);
    worker_state_t *worker = queue->owner;
    if (!worker)
        return;
    if (worker->presence == PRESENCE_AWAY && queue->count == 1) /* it may be about to wait */
        worker->last_change = sched->now;
    if (!task->missing && !worker_has_room(worker) && worker_is_outranked(worker, task) &&
        list_is_empty(&worker->urgent_link))
        list_push_back(&sched->outranked, &worker->urgent_link);
    worker_refile(sched, worker);
}

void dispatch_enqueue_near(sched_t *sched, task_t *task, worker_state_t *worker, bool first)
{
    queue_t *queue = &sched->ready[sched->kinds[task->run.kind].needs_gpu];
    if (task->gang && task != task->gang->members[0])
        return;
    if (task->gang)
        queue = &sched->ready_gangs;
    else if (task->pinned != ANY_WORKER)
        queue = &sched->workers[task->pinned]->pinned;
    else if (worker && !worker->quarantine && worker->closure == CLOSURE_NONE &&
             worker_suits(sched, worker, task->run.kind))
        queue = &worker->nearby;
    push(sched, queue, task, first);
}

void dispatch_enqueue(sched_t *sched, task_t *task, bool first)
{
    dispatch_enqueue_near(sched, task, nearest_worker(sched, task), first);
}

void dispatch_unqueue(sched_t *sched, task_t *task)
{
    if (!task->ticket.queue)
        return;
    worker_state_t *worker = task->ticket.queue->owner;
    queue_remove(&task->ticket);
    if (worker)
        worker_refile(sched, worker);
}

/* The worker that is to make a task's last input, if nothing else waits for that input. Several
 * readers are better spread over the workers. */
static worker_state_t *worker_to_follow(const sched_t *sched, const task_t *task)
{
    const edge_t *edge = task->inputs;
    while (edge->node->value)
        edge++;
    const task_t *maker = edge->node->maker;
    if (!maker || maker->worker == ANY_WORKER || maker->recalled || maker->run.n_outputs != 1 ||
        edge->link.next != edge->link.prev || task->shuffle || task->gang)
        return NULL;
    worker_state_t *worker = sched->workers[maker->worker];
    if (worker->floor != NO_FLOOR || !worker_may_run(sched, worker, task))
        return NULL;
    if (task->pinned != ANY_WORKER)
        return task->pinned == worker->index ? worker : NULL;
    const worker_state_t *nearest = task->run.n_inputs > 1 ? nearest_worker(sched, task) : NULL;
    return !nearest || nearest == worker ? worker : NULL;
}

void dispatch_offer_follower(sched_t *sched, task_t *task)
{
    if (task->missing != 1 || task->worker != ANY_WORKER || task->ticket.queue || task->cause)
        return;
    worker_state_t *worker = worker_to_follow(sched, task);
    if (worker)
        push(sched, &worker->followers, task, true);
}

static void write_run(sched_t *sched, const task_t *task, const worker_state_t *worker)
{
    writer_t *batch = mailbag_to(sched->actions, worker->peer);
    const size_t begun = message_begin(batch, MSG_RUN);
    write_bytes(batch, &task->run, sizeof task->run);
    write_bytes(batch,
                task->shuffle ? task->shuffle->args : task_outputs(task) + task->run.n_outputs,
                task->run.args_size);
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        const node_t *input = task->inputs[i].node;
        if (input->value) {
            copies_write_input(input, worker, batch);
        } else {
            write_u64(batch, INPUT_CHAINED);
            write_u64(batch, input->id);
        }
    }
    message_end(batch, begun);
}

void dispatch_send(sched_t *sched, task_t *task, worker_state_t *worker)
{
    const bool may_go = !task->missing || worker_to_follow(sched, task) == worker;
    dispatch_unqueue(sched, task);
    if (!may_go)
        return;
    uint64_t bytes = sched->kinds[task->run.kind].mean_bytes + task->run.args_size;
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *input = task->inputs[i].node;
        if (input->value) {
            bytes += min_u64(copies_distance(sched, input, worker), HORIZON);
            copies_prepare(sched, input, worker);
        }
    }
    task->run.depth = task->depth;
    task->run.awaited = task->awaited;
    task->expected_time = dispatch_expected_time(sched, task);
    task->expected_bytes = (uint32_t)min_u64(bytes, HORIZON);
    write_run(sched, task, worker);
    worker_add_sent(sched, worker, task);
    const list_t *readers = task->run.n_outputs ? &task_outputs(task)[0]->readers : NULL;
    if (readers && !list_is_empty(readers))
        dispatch_offer_follower(sched, CONTAINER_OF(readers->next, edge_t, link)->task);
}

/* Tiny tasks end sooner in one batch than in a message each to workers that must be woken. */
worker_state_t *dispatch_batch_for(const sched_t *sched, uint32_t number)
{
    const kind_state_t *kind = &sched->kinds[number];
    worker_state_t *worker = sched->last_taker;
    if (!worker || !worker->n_sent || !kind->mean_time || kind->mean_time >= TINY_TIME ||
        kind->waits)
        return NULL;
    const bool is_stuck = sched->now - worker->last_change > MOVE_TIME;
    return !is_stuck && worker->backlog + worker->backlog_bytes < WAKE_TIME &&
                   worker_has_room(worker)
               ? worker
               : NULL;
}

static bool join_batch(sched_t *sched, task_t *task)
{
    worker_state_t *worker = task ? dispatch_batch_for(sched, task->run.kind) : NULL;
    if (!worker || task->shuffle || task->stolen || worker->floor != NO_FLOOR ||
        worker_own_task(sched, worker) || !worker_may_run(sched, worker, task))
        return false;
    dispatch_send(sched, task, worker);
    return true;
}

static worker_state_t *find_taker(const sched_t *sched, tier_t tier, const task_t *task)
{
    if (tier == TIER_WAITING && !task->awaited)
        return NULL;
    const int least = sched->kinds[task->run.kind].needs_gpu;
    for (int gpu = true; gpu >= least; gpu--) {
        LIST_EACH (link, &sched->takers[tier][gpu]) {
            worker_state_t *worker = CONTAINER_OF(link, worker_state_t, room_link);
            if (worker_may_run(sched, worker, task))
                return worker;
        }
    }
    return NULL;
}

/* The first task of each ready queue, or NULL; on a tie, the one that fewer workers can run. */
static void find_leaders(const sched_t *sched, task_t *leaders[2])
{
    task_t *for_gpu = task_of_ticket(queue_first(&sched->ready[true]));
    task_t *for_any = task_of_ticket(queue_first(&sched->ready[false]));
    const bool gpu_leads = for_gpu && (!for_any || task_rank(for_gpu) >= task_rank(for_any));
    leaders[0] = gpu_leads ? for_gpu : for_any;
    leaders[1] = gpu_leads ? for_any : for_gpu;
}

static bool serve_tier(sched_t *sched, tier_t tier, task_t *const leaders[2])
{
    for (size_t i = 0; i < 2 && leaders[i]; i++) {
        worker_state_t *worker = find_taker(sched, tier, leaders[i]);
        if (worker) {
            sched->last_taker = worker;
            dispatch_send(sched, leaders[i], worker);
            return true;
        }
    }
    return false;
}

static bool serve_due(sched_t *sched, task_t *const leaders[2])
{
    if (list_is_empty(&sched->due))
        return false;
    worker_state_t *worker = CONTAINER_OF(sched->due.next, worker_state_t, room_link);
    task_t *task = worker_own_task(sched, worker);
    for (size_t i = 0; i < 2 && leaders[i]; i++)
        if (task_rank(leaders[i]) > task_rank(task) && worker_may_run(sched, worker, leaders[i]))
            task = leaders[i];
    dispatch_send(sched, task, worker);
    return true;
}

void dispatch_run(sched_t *sched)
{
    task_t *leaders[2];
    do
        find_leaders(sched, leaders);
    while (join_batch(sched, leaders[0]) || serve_tier(sched, TIER_IDLE, leaders) ||
           serve_due(sched, leaders) || serve_tier(sched, TIER_WAITING, leaders) ||
           serve_tier(sched, TIER_BUSY, leaders));
}
