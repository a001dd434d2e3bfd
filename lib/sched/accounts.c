/* Back-pressure. A submitter whose pending tasks take too much memory is paused until some end.
 * Each task has an account of its own, since one that was paused for the driver's backlog, or for
 * its parent's, would hold a worker that this backlog needs. */
#include "sched/state.h"

enum {
    TASK_OVERHEAD = 32,    /* in the allocator and the map */
    OUTPUT_OVERHEAD = 128, /* likewise, and the client's future */
    LEAST_TASK_LIMIT = 1 << 20,
};

static uint64_t cost_of(const task_t *task)
{
    const wire_run_t *run = &task->run;
    return sizeof *task + TASK_OVERHEAD + run->n_inputs * sizeof(edge_t) +
           run->n_outputs * (sizeof(node_t) + OUTPUT_OVERHEAD) +
           (task->shuffle && run->index ? 0 : run->args_size); /* a shuffle's are shared */
}

static uint64_t limit_of(const sched_t *sched, const account_t *account)
{
    return account->parent
               ? max_u64(sched->config.pending_limit / sched->n_workers, LEAST_TASK_LIMIT)
               : sched->config.pending_limit;
}

static void set_paused(sched_t *sched, account_t *account, bool paused)
{
    const wire_pause_t pause = {account->parent, paused};
    account->paused = paused;
    message_write(mailbag_to(sched->actions, account->peer), MSG_PAUSE, &pause, sizeof pause);
}

static account_t *find_account(sched_t *sched, uint64_t id, uint64_t parent_id, fault_t *fault)
{
    const uint32_t peer = id_peer(id);
    const uint64_t key = parent_id ? parent_id : id_first_piece(peer); /* which is no task's */
    account_t *account = map_get(&sched->accounts, key);
    if (account)
        return account;
    account = malloc(sizeof *account);
    if (!account || !map_add(&sched->accounts, key, account)) {
        free(account);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *account = (account_t){.key = key, .parent = parent_id, .peer = peer, .first_unawaited = id};
    list_push_back(&sched->all_accounts, &account->link);
    return account;
}

/* A paused task waits for all that it has submitted, and may have to run it itself. */
static void await_children(sched_t *sched, account_t *account, const task_t *newest)
{
    for (; account->first_unawaited <= newest->run.id; account->first_unawaited++) {
        task_t *child = idmap_get(&sched->tasks, account->first_unawaited);
        if (child && child->account == account)
            nesting_await(sched, child, newest->depth);
    }
}

bool accounts_charge(sched_t *sched, task_t *task, uint64_t parent_id, fault_t *fault)
{
    if (parent_id) {
        task_t *parent = workers_find_task(sched, id_peer(task->run.id), parent_id);
        if (!parent)
            return reject_message(fault);
        parent->has_children = true;
        task->depth = (uint32_t)min_u64(parent->run.depth + 1, WIRE_MAX_DEPTH);
    }
    account_t *account = task->account = find_account(sched, task->run.id, parent_id, fault);
    if (!account)
        return false;
    account->bytes += cost_of(task);
    if (!account->paused && account->bytes > limit_of(sched, account))
        set_paused(sched, account, true);
    if (account->paused && parent_id)
        await_children(sched, account, task);
    return true;
}

void accounts_refund(sched_t *sched, const task_t *task)
{
    account_t *account = task->account;
    if (!account)
        return;
    account->bytes -= cost_of(task);
    if (account->paused && account->bytes <= limit_of(sched, account) / 16 * 15)
        set_paused(sched, account, false);
    if (account->bytes)
        return;
    if (!account->is_closed)
        map_remove(&sched->accounts, account->key);
    list_remove(&account->link);
    free(account);
}

void accounts_close(sched_t *sched, const task_t *parent)
{
    account_t *account = parent->has_children ? map_remove(&sched->accounts, parent->run.id) : NULL;
    if (account) {
        account->is_closed = true;
        account->paused = false;
    }
}

bool accounts_has_tasks(const sched_t *sched, uint32_t peer)
{
    return map_get(&sched->accounts, id_first_piece(peer));
}

void accounts_free(sched_t *sched)
{
    for (list_t *link; (link = list_pop_front(&sched->all_accounts));)
        free(CONTAINER_OF(link, account_t, link));
    map_free(&sched->accounts);
}
