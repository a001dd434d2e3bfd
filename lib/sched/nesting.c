/* Tasks that wait for tasks. The waiter stays on its worker's stack, and the worker gives back its
 * queue. Until the wait ends it runs only tasks that some waiting task needs, and that are deeper
 * than its own. So a stack grows no higher than tasks nest, and there is no deadlock: what the
 * deepest waiter needs may run on every worker, even if it is pinned. */
#include "sched/state.h"

static void visit(task_t **stack, task_t *task, uint32_t depth)
{
    if (!task || task->cause || (task->awaited && task->depth >= depth))
        return;
    task->awaited = true;
    task->depth = (uint32_t)max_u64(task->depth, depth);
    task->next = *stack;
    *stack = task;
}

static void promote(sched_t *sched, task_t *task)
{
    if (task->ticket.queue) {
        dispatch_unqueue(sched, task);
        if (task->missing)
            dispatch_offer_follower(sched, task);
        else
            dispatch_enqueue(sched, task, false);
    } else if (task->movable) { /* the waiter's worker may be able to start it sooner */
        list_t *link = &sched->workers[task->worker]->surplus_link;
        if (!list_is_empty(link)) {
            list_remove(link);
            list_push_front(&sched->overloaded, link);
        }
    }
}

/* A combine needs the splits. One that is for the next attempt needs this one to end, too. */
static void visit_shuffle(sched_t *sched, task_t **stack, const task_t *combine)
{
    shuffle_t *shuffle = combine->shuffle;
    const bool is_late = !combine->run.attempt && shuffle->phase == SHUFFLE_OPEN;
    uint32_t *awaited_depth = &shuffle->awaited_depths[is_late];
    if (*awaited_depth > combine->depth)
        return;
    *awaited_depth = combine->depth + 1;
    const uint64_t end = shuffle->first_split + shuffle->open.n_sources;
    for (uint64_t id = shuffle->first_split - (is_late ? shuffle->open.n_partitions : 0); id < end;
         id++) {
        task_t *task = idmap_get(&sched->tasks, id);
        if (task && task->shuffle == shuffle)
            visit(stack, task, combine->depth);
    }
}

static bool is_suspended_on(const task_t *task, uint32_t worker)
{
    return task && task->suspended && task->worker == worker;
}

/* True if it meets a task that is suspended on `worker`. */
static bool mark(sched_t *sched, task_t *task, uint32_t depth, uint32_t worker)
{
    task_t *stack = NULL;
    bool is_buried = is_suspended_on(task, worker);
    sched->has_ranks = true;
    visit(&stack, task, depth);
    while ((task = stack)) {
        stack = task->next;
        is_buried |= is_suspended_on(task, worker);
        promote(sched, task);
        for (uint32_t i = 0; task->missing && i < task->run.n_inputs; i++)
            visit(&stack, task->inputs[i].node->maker, task->depth);
        if (task->run.role == ROLE_COMBINE)
            visit_shuffle(sched, &stack, task);
    }
    return is_buried;
}

void nesting_await(sched_t *sched, task_t *task, uint32_t depth)
{
    mark(sched, task, depth, ANY_WORKER);
}

bool nesting_waiting(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    task_t *waiter = workers_find_task(sched, peer, read_u64(body));
    if (!waiter)
        return reject_message(fault);
    if (!waiter->suspended) { /* otherwise another of its threads waits too */
        sched->kinds[waiter->run.kind].waits = true;
        worker_set_suspended(sched, waiter, true);
        balance_clear(sched, sched->workers[waiter->worker]);
    }
    const uint32_t depth = (uint32_t)min_u64(waiter->run.depth + 1, WIRE_MAX_DEPTH);
    while (body->left) {
        const node_t *node = idmap_get(&sched->nodes, read_u64(body));
        if (!node)
            return reject_message(fault);
        /* Only the innermost task can be sure that the others on its worker are beneath it. */
        if (mark(sched, node->maker, depth, waiter->worker) &&
            sched->workers[waiter->worker]->suspended.prev == &waiter->ticket.link)
            message_write(mailbag_to(sched->actions, peer), MSG_BURIED,
                          &(wire_buried_t){waiter->run.id, node->id}, sizeof(wire_buried_t));
    }
    return true;
}

bool nesting_resumed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    task_t *waiter = workers_find_task(sched, peer, read_u64(body));
    if (!waiter || !waiter->suspended)
        return reject_message(fault);
    worker_set_suspended(sched, waiter, false);
    return true;
}
