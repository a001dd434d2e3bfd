/* Each worker's load. Workers are filed by it in lists, so that no step has to look at them all. */
#include "sched/state.h"

enum { LEAST_SENT = 2 }; /* so that the next task's inputs arrive while one runs */

/* With 1 after a change to the worker, and with -1 before. */
static void count_for_gangs(sched_t *sched, const worker_state_t *worker, int sign)
{
    for (int needs_gpu = false; needs_gpu <= true; needs_gpu++)
        sched->n_free_for_gangs[needs_gpu] +=
            (size_t)(sign * worker_is_free_for_gang(worker, needs_gpu));
}

static void count_as_sound(sched_t *sched, const worker_state_t *worker, int sign)
{
    for (int needs_gpu = false; needs_gpu <= worker->has_gpu; needs_gpu++) {
        sched->n_sound[needs_gpu] += (size_t)sign;
        sched->n_sound_for_gangs[needs_gpu] += (size_t)(sign * worker->joins_gangs);
    }
}

/* With no peer yet, and in no count. */
static worker_state_t *worker_new(sched_t *sched, bool has_gpu)
{
    worker_state_t *worker = records_take(&sched->records, sizeof *worker);
    if (!worker)
        return NULL;
    *worker = (worker_state_t){.index = (uint32_t)sched->n_workers, .has_gpu = has_gpu};
    queue_init(&worker->pinned, worker);
    queue_init(&worker->nearby, worker);
    queue_init(&worker->followers, worker);
    list_init(&worker->sent);
    list_init(&worker->suspended);
    list_init(&worker->surplus_link);
    list_init(&worker->urgent_link);
    list_init(&worker->room_link);
    sched->workers[sched->n_workers++] = worker;
    sched->n_gpu_workers += has_gpu;
    return worker;
}

static void occupy(sched_t *sched, worker_state_t *worker, uint32_t peer,
                   const sched_peer_t *joined)
{
    if (worker->is_gone && !worker->quarantine)
        count_as_sound(sched, worker, -1);
    worker->peer = peer;
    worker->host = joined->host;
    worker->least_sent = (uint32_t)max_u64(LEAST_SENT, joined->gpu_streams);
    worker->joins_gangs = joined->presence != PRESENCE_NO_MPI;
    worker->presence = joined->presence;
    worker->is_gone = worker->has_stored = false;
    worker->quarantine = NULL;
    worker->closure = sched->is_draining ? CLOSURE_FULL : CLOSURE_NONE;
    worker->next_on_host = sched->first_on_host[joined->host];
    sched->first_on_host[joined->host] = worker;
    count_for_gangs(sched, worker, 1);
    count_as_sound(sched, worker, 1);
    if (worker->pinned.count)
        worker_refile(sched, worker);
    else if (worker_is_open(worker))
        list_push_back(&sched->takers[TIER_IDLE][worker->has_gpu], &worker->room_link);
}

static bool may_inherit(const sched_t *sched, const sched_peer_t *joined)
{
    const worker_state_t *worker =
        joined->worker < sched->n_workers ? sched->workers[joined->worker] : NULL;
    return joined->works && worker && worker->is_gone &&
           worker->has_gpu == (joined->gpu_streams > 0);
}

bool workers_add(sched_t *sched, uint32_t peer, const sched_peer_t *joined, fault_t *fault)
{
    if (peer >= WIRE_MAX_PEERS || joined->host >= WIRE_MAX_PEERS ||
        (peer < sched->peers_capacity && sched->peers[peer].has_joined) ||
        (joined->is_heir && !may_inherit(sched, joined)))
        return reject_message(fault);
    if (!ARRAY_RESERVE(sched->peers, sched->peers_capacity, (size_t)peer + 1) ||
        !ARRAY_RESERVE(sched->workers, sched->workers_capacity, sched->n_workers + 1) ||
        !ARRAY_RESERVE(sched->first_on_host, sched->hosts_capacity, (size_t)joined->host + 1))
        return FAIL_NO_HEAP(fault);
    sched->n_hosts = max_u64(sched->n_hosts, (size_t)joined->host + 1);
    worker_state_t *worker = joined->is_heir ? sched->workers[joined->worker]
                             : joined->works ? worker_new(sched, joined->gpu_streams > 0)
                                             : NULL;
    if (worker)
        occupy(sched, worker, peer, joined);
    sched->peers[peer] = (peer_state_t){.worker = worker,
                                        .host = joined->host,
                                        .has_joined = true,
                                        .joins_phases = joined->joins_phases};
    sched->n_peers++;
    sched->n_in_phases += joined->joins_phases;
    return worker || !joined->works || FAIL_NO_HEAP(fault);
}

bool workers_on_presence(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    worker_state_t *worker = workers_find(sched, peer);
    const uint64_t presence = read_u64(body);
    if (!worker || body->failed || presence > PRESENCE_AWAY)
        return reject_message(fault);
    count_for_gangs(sched, worker, -1);
    worker->presence = (presence_t)presence;
    count_for_gangs(sched, worker, 1);
    worker->last_change = sched->now;
    worker_refile(sched, worker);
    if (worker->gang && presence != PRESENCE_FULL) /* the other members' threads are held */
        gang_recall(sched, worker->gang);
    return true;
}

void worker_set_gang(sched_t *sched, worker_state_t *worker, gang_t *gang)
{
    count_for_gangs(sched, worker, -1);
    worker->gang = gang;
    count_for_gangs(sched, worker, 1);
}

void worker_set_quarantine(sched_t *sched, worker_state_t *worker, const quarantine_t *quarantine)
{
    count_for_gangs(sched, worker, -1);
    count_as_sound(sched, worker, (worker->quarantine != NULL) - (quarantine != NULL));
    worker->quarantine = quarantine;
    count_for_gangs(sched, worker, 1);
    worker_refile(sched, worker);
}

void worker_empty_queues(sched_t *sched, worker_state_t *worker)
{
    for (task_t *task; (task = task_of_ticket(queue_first(&worker->followers)));)
        dispatch_unqueue(sched, task);
    for (task_t *task; (task = task_of_ticket(queue_first(&worker->nearby)));) {
        dispatch_unqueue(sched, task);
        dispatch_enqueue_near(sched, task, NULL, false);
    }
}

void worker_close(sched_t *sched, worker_state_t *worker, closure_t closure)
{
    count_for_gangs(sched, worker, -1);
    worker->closure = closure > worker->closure ? closure : worker->closure;
    worker_refile(sched, worker);
    worker_empty_queues(sched, worker);
    if (!worker->is_gone)
        balance_recall(sched, worker, NULL);
    if (worker->gang)
        gang_recall(sched, worker->gang);
}

void worker_set_gone(sched_t *sched, worker_state_t *worker)
{
    worker->is_gone = true;
    worker->n_recalls = 0;
    worker_state_t **place = &sched->first_on_host[worker->host];
    while (*place != worker)
        place = &(*place)->next_on_host;
    *place = worker->next_on_host;
    worker_close(sched, worker, CLOSURE_FULL);
}

worker_state_t *workers_find(const sched_t *sched, uint32_t peer)
{
    return peer < sched->peers_capacity ? sched->peers[peer].worker : NULL;
}

task_t *workers_find_task(sched_t *sched, uint32_t peer, uint64_t id)
{
    const worker_state_t *worker = workers_find(sched, peer);
    if (!worker)
        return NULL;
    /* Among thousands of workers these records are cold, and the misses might as well overlap. */
    prefetch(worker, sizeof *worker);
    task_t *task = idmap_get(&sched->tasks, id);
    if (task) {
        prefetch(task, sizeof *task + sizeof(edge_t));
        prefetch(worker->sent.prev, sizeof *task);
    }
    return task && task->worker == worker->index ? task : NULL;
}

static bool leaves_room(const worker_state_t *worker, size_t n_tasks, uint64_t load)
{
    /* A waiting task may resume at any time, and nothing should be left behind it. */
    const size_t least = worker->floor == NO_FLOOR || worker->has_gpu ? worker->least_sent : 1;
    return n_tasks < least || (load < HORIZON && n_tasks < MAX_SENT);
}

bool worker_has_room(const worker_state_t *worker)
{
    return worker_is_open(worker) &&
           leaves_room(worker, worker->n_sent, worker->backlog + worker->backlog_bytes);
}

bool worker_has_room_ahead(const worker_state_t *worker, int64_t rank)
{
    size_t n_tasks = worker->n_sent;
    uint64_t load = worker->backlog + worker->backlog_bytes;
    if (n_tasks >= MAX_SENT || !leaves_room(worker, n_tasks / 2, load / 2))
        return false;
    for (list_t *link = worker->sent.prev;
         link != worker->sent.next && wire_run_rank(&task_of(link)->run) < rank;
         link = link->prev) {
        n_tasks--;
        load -= task_of(link)->expected_time + task_of(link)->expected_bytes;
    }
    return leaves_room(worker, n_tasks, load);
}

task_t *worker_own_task(const sched_t *sched, const worker_state_t *worker)
{
    const queue_t *queues[] = {&worker->followers, &worker->pinned, &worker->nearby};
    task_t *best = NULL;
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        task_t *first = queues[i]->count ? task_of_ticket(queue_first(queues[i])) : NULL;
        if (first && (!best || task_rank(first) > task_rank(best)))
            best = first;
    }
    return best && worker_may_run(sched, worker, best) ? best : NULL;
}

static void file_by_room(sched_t *sched, worker_state_t *worker)
{
    list_t *link = &worker->room_link;
    list_remove(link);
    if (!worker_has_room(worker))
        return;
    if (worker_own_task(sched, worker)) {
        list_push_back(&sched->due, link);
    } else if (!worker->quarantine) {
        const tier_t tier = worker->floor != NO_FLOOR ? TIER_WAITING
                            : worker->n_sent          ? TIER_BUSY
                                                      : TIER_IDLE;
        list_t *takers = &sched->takers[tier][worker->has_gpu];
        /* The last to fall idle is still awake. But data should not pile up on it. */
        if (!worker->n_sent && !worker->has_stored)
            list_push_front(takers, link);
        else
            list_push_back(takers, link);
    }
}

bool worker_has_surplus(const worker_state_t *worker)
{
    if (worker->presence == PRESENCE_AWAY)
        return worker->nearby.count || worker->n_movable;
    if (!worker->n_sent)
        return worker->nearby.count > (worker->floor == NO_FLOOR);
    return worker->nearby.count || (worker->n_movable && worker->n_sent > 1);
}

void worker_refile(sched_t *sched, worker_state_t *worker)
{
    file_by_room(sched, worker);
    if (list_is_empty(&worker->surplus_link) && worker_has_surplus(worker))
        list_push_back(&sched->overloaded, &worker->surplus_link);
}

void worker_set_movable(worker_state_t *worker, task_t *task, bool movable)
{
    worker->n_movable = worker->n_movable - task->movable + movable;
    task->movable = movable;
}

static void count_in(sched_t *sched, worker_state_t *worker, const task_t *task)
{
    if (worker->n_sent++ == 0)
        worker->last_change = sched->now;
    worker->n_alone += task->runs_alone;
    worker->backlog += task->expected_time;
    worker->backlog_bytes += task->expected_bytes;
}

void worker_add_sent(sched_t *sched, worker_state_t *worker, task_t *task)
{
    const int64_t rank = wire_run_rank(&task->run);
    list_t *before = worker->sent.prev;
    while (before != worker->sent.next && wire_run_rank(&task_of(before)->run) < rank)
        before = before->prev;
    list_push_front(before, &task->ticket.link);
    task->worker = worker->index;
    task->recalled = task->stolen = false;
    worker_set_movable(worker, task, task->pinned == ANY_WORKER && !task->missing && !task->gang);
    count_in(sched, worker, task);
    if (task->shuffle)
        attempts_note_sent(sched, task->shuffle, worker);
    worker_refile(sched, worker);
}

static void unlink_task(worker_state_t *worker, task_t *task)
{
    list_remove(&task->ticket.link);
    if (task->suspended) {
        task->suspended = false;
        worker->floor = list_is_empty(&worker->suspended)
                            ? NO_FLOOR
                            : wire_run_floor(&task_of(worker->suspended.prev)->run);
        return;
    }
    worker_set_movable(worker, task, false);
    worker->n_sent--;
    worker->n_alone -= task->runs_alone;
    worker->backlog -= task->expected_time;
    worker->backlog_bytes -= task->expected_bytes;
}

void worker_set_suspended(sched_t *sched, task_t *task, bool suspended)
{
    worker_state_t *worker = sched->workers[task->worker];
    unlink_task(worker, task);
    task->suspended = suspended;
    task->recalled = true; /* it has started, so there is no point in asking */
    if (suspended) {
        list_push_back(&worker->suspended, &task->ticket.link);
        worker->floor = wire_run_floor(&task->run);
        worker->has_stored = false;
    } else {
        list_push_front(&worker->sent, &task->ticket.link);
        count_in(sched, worker, task);
    }
    worker_refile(sched, worker);
}

void worker_drop_task(sched_t *sched, task_t *task)
{
    worker_state_t *worker = sched->workers[task->worker];
    unlink_task(worker, task);
    accounts_close(sched, task);
    if (task->shuffle)
        task->shuffle->n_sent--;
    if (task->gang) {
        task->gang->n_sent--;
        worker_set_gang(sched, worker, NULL);
    }
    task->worker = ANY_WORKER;
    worker_refile(sched, worker);
}

void workers_free(sched_t *sched)
{
    for (size_t i = 0; i < sched->n_workers; i++) {
        queue_free(&sched->workers[i]->pinned);
        queue_free(&sched->workers[i]->nearby);
        queue_free(&sched->workers[i]->followers);
        records_give(&sched->records, sched->workers[i], sizeof(worker_state_t));
    }
    free(sched->workers);
    free(sched->first_on_host);
    free(sched->peers);
}
