/* Workers whose GPU has failed for good. Such a worker returns what it has not started and fails
 * the rest by itself. Here it is kept from getting more, and tasks that then have nowhere to run
 * are failed, so that nobody waits for them. The same goes for a worker that is gone for good. */
#include "sched/state.h"

typedef enum obstacle {
    NO_WORKER_LEFT,
    TOO_FEW_FOR_GANG,
    PINNED_THERE,
    RECEIVED_THERE,
    SUBMITTED_THERE,
    OBSTACLE_COUNT
} obstacle_t;

static const char *const explanations[OBSTACLE_COUNT] = {
    [NO_WORKER_LEFT] = "no worker is left that can run the task",
    [TOO_FEW_FOR_GANG] = "too few workers are left for the task's n_ranks",
    [PINNED_THERE] = "the task cannot run on the worker that it is for",
    [RECEIVED_THERE] = "the shuffle has lost the worker that this partition was for",
    [SUBMITTED_THERE] = "the task that submitted this one has lost its worker",
};

struct quarantine {
    cause_t *causes[OBSTACLE_COUNT];
    quarantine_t *older;
};

static void free_one(quarantine_t *quarantine)
{
    for (size_t i = 0; i < OBSTACLE_COUNT; i++)
        cause_release(quarantine->causes[i]);
    free(quarantine);
}

void quarantine_free(sched_t *sched)
{
    for (quarantine_t *quarantine; (quarantine = sched->last_quarantine); free_one(quarantine))
        sched->last_quarantine = quarantine->older;
}

static quarantine_t *quarantine_new(gdrt_status_t status, const char *reason)
{
    quarantine_t *quarantine = calloc(1, sizeof *quarantine);
    for (size_t i = 0; quarantine && i < OBSTACLE_COUNT; i++) {
        fault_t fault;
        FAIL(&fault, status, "%s: %s", explanations[i], reason);
        if (!(quarantine->causes[i] = cause_new(fault.status, fault.text))) {
            free_one(quarantine);
            return NULL;
        }
    }
    return quarantine;
}

static bool may_stand_in(const sched_t *sched, const worker_state_t *worker, const task_t *task)
{
    return !worker->quarantine && worker_suits(sched, worker, task->run.kind);
}

static worker_state_t *find_neighbour(const sched_t *sched, const task_t *task)
{
    worker_state_t *worker = sched->first_on_host[sched->workers[task->pinned]->host];
    while (worker && !may_stand_in(sched, worker, task))
        worker = worker->next_on_host;
    return worker;
}

/* By turns, so that what was dealt evenly still is. NULL if no sound worker suits the task. */
static worker_state_t *next_stand_in(sched_t *sched, const task_t *task)
{
    if (!sched->n_sound[sched->kinds[task->run.kind].needs_gpu])
        return NULL;
    worker_state_t *worker;
    do
        worker = sched->workers[sched->next_stand_in++ % sched->n_workers];
    while (!may_stand_in(sched, worker, task));
    return worker;
}

static bool move_pin(sched_t *sched, task_t *task)
{
    const worker_state_t *stand_in = task->pin == PIN_LOOSE  ? next_stand_in(sched, task)
                                     : task->pin == PIN_NODE ? find_neighbour(sched, task)
                                                             : NULL;
    if (!stand_in && task->pin != PIN_LOOSE)
        return false;
    const bool was_ready = task->ticket.queue && !task->missing;
    dispatch_unqueue(sched, task);
    task->pinned = stand_in ? stand_in->index : ANY_WORKER;
    if (was_ready)
        dispatch_enqueue(sched, task, false);
    return true;
}

/* Its submitter is bound to fail, and may keep others from running it, as a gang's member can. */
static const quarantine_t *quarantine_of_parent(const sched_t *sched, const task_t *task)
{
    const account_t *account = task->account;
    return account && account->parent && !account->is_closed
               ? workers_find(sched, account->peer)->quarantine
               : NULL;
}

/* NULL if it can still run, perhaps now with another pin. */
static cause_t *find_obstacle(sched_t *sched, task_t *task)
{
    const bool needs_gpu = sched->kinds[task->run.kind].needs_gpu;
    const quarantine_t *parents = quarantine_of_parent(sched, task);
    if (parents)
        return parents->causes[SUBMITTED_THERE];
    const worker_state_t *pinned = task->pinned == ANY_WORKER ? NULL : sched->workers[task->pinned];
    if (task->pin == PIN_DEVICELESS && !(pinned && pinned->is_gone))
        return NULL;
    if (!sched->n_sound[needs_gpu] && !sched->config.may_grow)
        return sched->last_quarantine->causes[NO_WORKER_LEFT];
    if (task->gang && !task->gang->has_started &&
        task->gang->size > sched->n_sound_for_gangs[needs_gpu])
        return sched->last_quarantine->causes[TOO_FEW_FOR_GANG];
    const quarantine_t *there = pinned ? pinned->quarantine : NULL;
    if (!there || move_pin(sched, task))
        return NULL;
    return there->causes[task->shuffle ? RECEIVED_THERE : PINNED_THERE];
}

bool quarantine_dooms(sched_t *sched, task_t *task)
{
    cause_t *cause = sched->last_quarantine ? find_obstacle(sched, task) : NULL;
    if (cause)
        task_doom(sched, task, cause);
    return cause;
}

/* Any of the tasks that a GPU had may have broken it. One that is caught twice gets no third. */
bool quarantine_allows_retry(sched_t *sched, task_t *task, const worker_state_t *failed_on)
{
    const bool is_caught = failed_on->quarantine && task->pin != PIN_DEVICELESS;
    if (is_caught && task->is_suspect)
        return false;
    task->is_suspect |= is_caught;
    return !sched->last_quarantine || !find_obstacle(sched, task);
}

static void review(void *value, void *arg)
{
    task_t *task = value;
    sched_t *sched = arg;
    if (!task->cause && (task->worker == ANY_WORKER || !sched->workers[task->worker]->quarantine))
        quarantine_dooms(sched, task);
}

static bool impose(sched_t *sched, worker_state_t *worker, gdrt_status_t status, const char *reason,
                   fault_t *fault)
{
    quarantine_t *quarantine = quarantine_new(status, reason);
    if (!quarantine)
        return FAIL_NO_HEAP(fault);
    quarantine->older = sched->last_quarantine;
    sched->last_quarantine = quarantine;
    worker_set_quarantine(sched, worker, quarantine);
    worker_empty_queues(sched, worker);
    idmap_each(&sched->tasks, review, sched);
    if (worker->gang)
        gang_recall(sched, worker->gang);
    return true;
}

bool quarantine_begin(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    worker_state_t *worker = workers_find(sched, peer);
    const char *reason = read_text(body);
    if (!worker || worker->quarantine || body->failed)
        return reject_message(fault);
    return impose(sched, worker, GDRT_ERR_DEVICE, reason, fault);
}

bool quarantine_close(sched_t *sched, worker_state_t *worker, const char *reason, fault_t *fault)
{
    return impose(sched, worker, GDRT_ERR_LOST, reason, fault);
}
