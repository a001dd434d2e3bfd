/* Taking tasks back from workers. An idle worker takes them from an overloaded one when moving
 * their inputs looks quicker than waiting, and a task of higher rank takes the place of a lower. */
#include "sched/state.h"

#define RELAPSE_TIME SECOND /* that a retry waits, sooner than go back to where it failed */
#define PATIENCE SECOND     /* with an absent worker, whatever speaks for leaving a task there */
#define LONGEST_PAUSE (100 * MILLISECOND)

enum {
    SPLIT_MOVE_FACTOR = 16, /* how much longer a split must run than its input takes to move */
    VICTIMS_PER_STEP = 4,   /* keeps a step's cost independent of the worker count */
};

/* One MSG_RECALL, which is begun by its first task. */
typedef struct recall {
    sched_t *sched;
    worker_state_t *worker;
    writer_t *batch;
    size_t begun, count;
} recall_t;

static void recall_add(recall_t *recall, task_t *task)
{
    if (task->recalled)
        return;
    if (!recall->count++) {
        recall->batch = mailbag_to(recall->sched->actions, recall->worker->peer);
        recall->begun = message_begin(recall->batch, MSG_RECALL);
    }
    write_u64(recall->batch, task->run.id);
    task->recalled = true;
    worker_set_movable(recall->worker, task, false);
}

static void recall_end(const recall_t *recall)
{
    if (!recall->count)
        return;
    message_end(recall->batch, recall->begun);
    recall->worker->n_recalls++;
    worker_refile(recall->sched, recall->worker);
}

void balance_displace(sched_t *sched, worker_state_t *worker, int64_t rank)
{
    recall_t recall = {.sched = sched, .worker = worker};
    for (list_t *link = worker->sent.prev;
         link != worker->sent.next && wire_run_rank(&task_of(link)->run) < rank; link = link->prev)
        recall_add(&recall, task_of(link));
    recall_end(&recall);
}

void balance_clear(sched_t *sched, worker_state_t *worker)
{
    recall_t recall = {.sched = sched, .worker = worker};
    for (list_t *link = worker->sent.prev; link != &worker->sent; link = link->prev)
        if (task_of(link)->missing || wire_run_rank(&task_of(link)->run) < worker->floor)
            recall_add(&recall, task_of(link));
    recall_end(&recall);
    while (worker->followers.count)
        dispatch_unqueue(sched, task_of_ticket(queue_first(&worker->followers)));
}

void balance_recall(sched_t *sched, worker_state_t *worker, const shuffle_t *shuffle)
{
    recall_t recall = {.sched = sched, .worker = worker};
    for (list_t *link = worker->sent.prev; link != &worker->sent; link = link->prev)
        if (shuffle ? task_of(link)->shuffle == shuffle : !task_of(link)->gang)
            recall_add(&recall, task_of(link));
    recall_end(&recall);
}

bool balance_recalled(sched_t *sched, uint32_t peer, fault_t *fault)
{
    worker_state_t *worker = workers_find(sched, peer);
    if (!worker || !worker->n_recalls)
        return reject_message(fault);
    if (--worker->n_recalls)
        return true;
    /* What has not come back has started, perhaps ahead of a task whose inputs were late. */
    LIST_EACH (link, &worker->sent) {
        if (task_of(link)->recalled) {
            list_remove(link);
            list_push_front(&worker->sent, link);
        }
    }
    worker_refile(sched, worker);
    return true;
}

static uint64_t bytes_to_move(const sched_t *sched, const task_t *task, const worker_state_t *thief)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        bytes += copies_distance(sched, task->inputs[i].node, thief);
    return bytes;
}

static bool is_worth_moving(const sched_t *sched, const task_t *task, const worker_state_t *victim,
                            const worker_state_t *thief)
{
    const uint64_t bytes = bytes_to_move(sched, task, thief);
    const uint64_t cost = MOVE_TIME + bytes, time = dispatch_expected_time(sched, task);
    /* The shuffle waits for the victim's combine anyway, and the thief would keep a second copy. */
    if (task->run.role == ROLE_SPLIT && bytes >= LOCALITY_BYTES && cost > time / SPLIT_MOVE_FACTOR)
        return false;
    if (task->run.failures && task->failed_on == thief->index)
        return cost + RELAPSE_TIME < sched->now - victim->last_change;
    /* A worker that has overrun its estimate is taken to need as long again. */
    const uint64_t queued = victim->backlog + victim->nearby.count * time;
    return cost < max_u64(queued - min_u64(queued, time), sched->now - victim->last_change);
}

static bool steal_unsent(sched_t *sched, worker_state_t *victim, worker_state_t *thief)
{
    task_t *ends[] = {task_of_ticket(queue_late(&victim->nearby)),
                      task_of_ticket(queue_first(&victim->nearby))};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        if (worker_may_run(sched, thief, ends[i]) &&
            is_worth_moving(sched, ends[i], victim, thief)) {
            dispatch_send(sched, ends[i], thief);
            return true;
        }
    }
    return false;
}

static void steal_if_worth_it(recall_t *recall, task_t *task, worker_state_t *thief)
{
    if (!task->movable || !worker_may_run(recall->sched, thief, task) ||
        !is_worth_moving(recall->sched, task, recall->worker, thief))
        return;
    task->stolen = true;
    if (task->run.failures) /* any idle worker might be the one where it failed */
        recall->worker->thief = thief;
    recall_add(recall, task);
}

/* Asks for up to half of what the victim was sent, from the back. */
static void steal_sent(sched_t *sched, worker_state_t *victim, worker_state_t *thief)
{
    const uint64_t overrun = sched->now - victim->last_change;
    if (victim->n_sent < 2 ||
        (!victim->nearby.count && max_u64(victim->backlog, overrun) <= MOVE_TIME))
        return;
    recall_t recall = {.sched = sched, .worker = victim};
    /* Only an idle thief is sure to be offered them before the victim is. */
    victim->thief = thief->floor == NO_FLOOR ? NULL : thief;
    task_t *first = task_of(victim->sent.next);
    for (list_t *link = victim->sent.prev;
         victim->n_movable > first->movable && link != victim->sent.next &&
         recall.count < victim->n_sent / 2;
         link = link->prev)
        steal_if_worth_it(&recall, task_of(link), thief);
    /* A task that cannot be asked for may have started ahead of the first. */
    if (!recall.count && first->movable && !first->was_first &&
        overrun > MOVE_TIME + bytes_to_move(sched, first, thief)) {
        steal_if_worth_it(&recall, first, thief);
        first->was_first = first->stolen;
    }
    recall_end(&recall);
}

static bool is_stranded(const sched_t *sched, const task_t *task, const worker_state_t *victim,
                        const worker_state_t *thief)
{
    return PATIENCE + bytes_to_move(sched, task, thief) < sched->now - victim->last_change;
}

/* Its thread has gone back to the application, and will start none of them. It may be waiting in
 * MPI for a rank that waits for them, so in the end all go to the common queues, even those that
 * this thief cannot run. */
static void steal_from_absent(sched_t *sched, worker_state_t *victim, worker_state_t *thief)
{
    recall_t recall = {.sched = sched, .worker = victim};
    victim->thief = NULL;
    LIST_EACH (link, &victim->sent) {
        task_t *task = task_of(link);
        steal_if_worth_it(&recall, task, thief);
        if (task->movable && is_stranded(sched, task, victim, thief)) {
            task->stolen = true;
            recall_add(&recall, task);
        }
    }
    recall_end(&recall);
    const size_t n_nearby = victim->nearby.count;
    for (task_t *task; (task = task_of_ticket(queue_first(&victim->nearby))) &&
                       is_stranded(sched, task, victim, thief);) {
        dispatch_unqueue(sched, task);
        dispatch_enqueue_near(sched, task, NULL, false);
    }
    if (victim->nearby.count < n_nearby)
        dispatch_run(sched);
}

enum { MOST_THIEVES = 4 };

/* Of each sort of worker, one that has nothing to run. No task is queued for one that leaves. */
static size_t find_thieves(const sched_t *sched, worker_state_t *thieves[MOST_THIEVES])
{
    size_t count = 0;
    for (tier_t tier = TIER_IDLE; tier <= TIER_WAITING; tier++) {
        for (int gpu = true; gpu >= 0; gpu--) {
            const list_t *takers = &sched->takers[tier][gpu];
            if (list_is_empty(takers))
                continue;
            thieves[count] = CONTAINER_OF(takers->next, worker_state_t, room_link);
            count += !thieves[count]->n_sent && thieves[count]->closure == CLOSURE_NONE;
        }
    }
    return count;
}

/* The overloaded workers in turn; NULL if there is none. */
static worker_state_t *next_victim(sched_t *sched)
{
    for (list_t *link; (link = list_pop_front(&sched->overloaded));) {
        worker_state_t *worker = CONTAINER_OF(link, worker_state_t, surplus_link);
        if (worker_has_surplus(worker)) {
            list_push_back(&sched->overloaded, link);
            return worker;
        }
    }
    return NULL;
}

/* False once nobody is idle, or nobody has anything to spare. */
static bool steal(sched_t *sched)
{
    for (unsigned misses = 0; misses < VICTIMS_PER_STEP; misses++) {
        worker_state_t *thieves[MOST_THIEVES];
        const size_t n_thieves = find_thieves(sched, thieves);
        worker_state_t *victim = n_thieves ? next_victim(sched) : NULL;
        if (!victim)
            return false;
        for (size_t i = 0; i < n_thieves; i++) {
            if (steal_unsent(sched, victim, thieves[i])) {
                dispatch_run(sched); /* for its follower */
                misses--;
                break;
            }
            if (victim->n_recalls)
                continue;
            if (victim->presence == PRESENCE_AWAY)
                steal_from_absent(sched, victim, thieves[i]);
            else
                steal_sent(sched, victim, thieves[i]);
        }
        if (sched->overloaded.next == sched->overloaded.prev && !victim->nearby.count)
            break;
    }
    return true;
}

/* A worker orders its own queue, so lesser tasks stay there while a few urgent ones go by.
 * Recalled for each, they would only be sent back to fill the rest of the room. */
static void overtake(sched_t *sched, worker_state_t *worker, const queue_t *queue)
{
    for (task_t *task; (task = task_of_ticket(queue_first(queue))) &&
                       worker_is_outranked(worker, task) && worker_may_run(sched, worker, task);) {
        if (!worker_has_room_ahead(worker, task_rank(task))) {
            balance_displace(sched, worker, task_rank(task));
            return;
        }
        dispatch_send(sched, task, worker);
    }
}

static void make_way(sched_t *sched, const queue_t *ready)
{
    for (size_t i = 0; ready->count && i < min_u64(VICTIMS_PER_STEP, sched->n_workers); i++) {
        worker_state_t *worker = sched->workers[sched->next_to_displace++ % sched->n_workers];
        if (!worker->n_recalls)
            overtake(sched, worker, ready);
    }
}

static bool is_better_off(const sched_t *sched, const task_t *task, const worker_state_t *victim,
                          const worker_state_t *thief)
{
    const task_t *running = task_of(thief->sent.next), *least = task_of(thief->sent.prev);
    return task_rank(task) > wire_run_rank(&least->run) && task->run.role == ROLE_PLAIN &&
           !task->run.failures && worker_may_run(sched, thief, task) &&
           MOVE_TIME + running->expected_time + bytes_to_move(sched, task, thief) <
               sched->now - victim->last_change;
}

/* Urgent tasks leave a worker that is stuck for one that is getting through lesser ones. */
static void rescue_urgent(sched_t *sched, worker_state_t *thief)
{
    worker_state_t *victim = thief && thief->n_sent ? next_victim(sched) : NULL;
    if (!victim || victim == thief || victim->n_recalls)
        return;
    task_t *unsent = task_of_ticket(queue_first(&victim->nearby));
    if (unsent && is_better_off(sched, unsent, victim, thief)) {
        dispatch_unqueue(sched, unsent);
        dispatch_enqueue_near(sched, unsent, thief, true);
        dispatch_run(sched);
        return;
    }
    recall_t recall = {.sched = sched, .worker = victim};
    const int64_t least = wire_run_rank(&task_of(thief->sent.prev)->run);
    for (list_t *link = victim->sent.next->next;
         link != &victim->sent && wire_run_rank(&task_of(link)->run) > least; link = link->next) {
        task_t *task = task_of(link);
        if (task->movable && is_better_off(sched, task, victim, thief)) {
            task->stolen = true;
            victim->thief = thief;
            recall_add(&recall, task);
        }
    }
    recall_end(&recall);
}

void balance_run(sched_t *sched)
{
    if (sched->has_ranks) {
        rescue_urgent(sched, sched->last_finisher);
        make_way(sched, &sched->ready[true]);
        make_way(sched, &sched->ready[false]);
    }
    sched->last_finisher = NULL;
    /* A victim's overrun grows without any message, so look again, less and less often. */
    const uint64_t pause = min_u64((sched->now - sched->last_news) / 2 + MOVE_TIME, LONGEST_PAUSE);
    sched->alarm = steal(sched) ? sched->now + pause : NEVER;
    /* Last, since an idle worker may have taken the urgent task. */
    for (list_t *link; (link = list_pop_front(&sched->outranked));) {
        worker_state_t *worker = CONTAINER_OF(link, worker_state_t, urgent_link);
        overtake(sched, worker, &worker->pinned);
        overtake(sched, worker, &worker->nearby);
    }
}
