/* Waiting for futures. A task that waits tells the scheduler, and lends its thread to its worker.
 */
#include "base/clock.h"
#include "client/client.h"

/* After a timeout a task counts as waiting for this long, or one that polls would flood the
 * scheduler. */
#define POLL_GRACE MILLISECOND

typedef struct waiter {
    const gdrt_t *rt;
    const goal_t *goal;
} waiter_t;

static bool is_over(void *arg)
{
    const waiter_t *waiter = arg;
    return waiter->goal->is_reached(waiter->goal->arg) ||
           waiter->rt->client->ended.status != GDRT_OK;
}

static bool is_over_or_has_task(void *arg)
{
    const gdrt_t *rt = ((const waiter_t *)arg)->rt;
    return is_over(arg) || rt->client->stand_in.has_task(rt->client->stand_in.worker, rt);
}

void future_declare(gdrt_future_t *future, writer_t *ids)
{
    if (!future || future->is_awaited || future_is_settled(future))
        return;
    future->is_awaited = true;
    write_u64(ids, future->id);
}

void client_resume(gdrt_t *rt)
{
    if (rt->is_suspended && rt->client->ended.status == GDRT_OK)
        message_write(client_mail(rt->client), MSG_RESUMED, &rt->task, sizeof rt->task);
    rt->is_suspended = false;
}

activity_t client_poll(client_t *client, uint64_t now)
{
    if (!client->has_pollers)
        return ACTIVITY_NONE;
    client->has_pollers = false;
    for (gdrt_t *rt = client->own.next; rt; rt = rt->next) {
        if (!rt->n_waiters && now >= rt->resumes_at)
            client_resume(rt);
        client->has_pollers |= rt->is_suspended && !rt->n_waiters;
    }
    return client->has_pollers ? ACTIVITY_PENDING : ACTIVITY_NONE;
}

static void suspend(gdrt_t *rt, const goal_t *goal)
{
    client_t *client = rt->client;
    writer_t *ids = &client->awaited_ids;
    ids->size = 0;
    write_u64(ids, rt->task);
    if (goal->declare)
        goal->declare(goal->arg, ids);
    if (!rt->is_suspended || ids->size > sizeof rt->task || ids->failed) {
        writer_t *batch = client_mail(client);
        message_write(batch, MSG_WAITING, ids->data, ids->size);
        batch->failed |= ids->failed;
    }
    rt->is_suspended = true;
    rt->n_waiters++;
}

static void await_in_task(gdrt_t *rt, waiter_t *waiter, uint64_t deadline)
{
    client_t *client = rt->client;
    const uint64_t task = rt->task;
    suspend(rt, waiter->goal);
    loop_turn(client->config.loop);
    while (loop_wait(client->config.loop, is_over_or_has_task, waiter, deadline) &&
           !is_over(waiter)) {
        client->stand_in.run_task(client->stand_in.worker);
        if (deadline != NEVER && clock_now() >= deadline)
            break;
    }
    /* A thread that the task has left behind no longer speaks for it. */
    if (rt->task != task || --rt->n_waiters)
        return;
    rt->resumes_at = is_over(waiter) ? 0 : clock_now() + POLL_GRACE;
    client->has_pollers = true;
    loop_turn(client->config.loop);
}

void client_await(gdrt_t *rt, const goal_t *goal, uint64_t deadline)
{
    rt = client_acting_handle(rt);
    waiter_t waiter = {rt, goal};
    if (!rt->task)
        loop_wait(rt->client->config.loop, is_over, &waiter, deadline);
    else if (!is_over(&waiter))
        await_in_task(rt, &waiter, deadline);
}

bool client_explain_wait(const client_t *client, fault_t *fault)
{
    if (client->ended.status == GDRT_OK)
        return FAIL(fault, GDRT_ERR_TIMEOUT, "timed out waiting for a result");
    *fault = client->ended;
    return false;
}

typedef struct future_set {
    gdrt_future_t *const *futures;
    size_t count;
    size_t found; /* the first that is pending, or in a wait for any, the first that is not */
    gdrt_t *rt;   /* of some future that was submitted, if any was */
    uint64_t n_settled_seen;
} future_set_t;

static bool check_set(future_set_t *set, bool allows_null, fault_t *fault)
{
    if (!set->futures && set->count)
        return FAIL(fault, GDRT_ERR_INVALID, "the array of futures is NULL");
    for (size_t i = 0; i < set->count; i++) {
        const gdrt_future_t *future = set->futures[i];
        if (!future && !allows_null)
            return FAIL(fault, GDRT_ERR_INVALID, "future %zu is NULL", i);
        if (!future || !future->rt)
            continue;
        if (set->rt && set->rt->client != future->rt->client)
            return FAIL(fault, GDRT_ERR_INVALID, "future %zu belongs to another runtime", i);
        set->rt = future->rt;
    }
    return !set->rt || client_check(set->rt, fault);
}

static void declare_set(void *arg, writer_t *ids)
{
    const future_set_t *set = arg;
    for (size_t i = 0; i < set->count; i++)
        future_declare(set->futures[i], ids);
}

static bool are_all_settled(void *arg)
{
    future_set_t *set = arg;
    while (set->found < set->count && future_is_settled(set->futures[set->found]))
        set->found++;
    return set->found == set->count;
}

static bool find_settled(future_set_t *set)
{
    for (set->found = 0; set->found < set->count; set->found++)
        if (set->futures[set->found] && future_is_settled(set->futures[set->found]))
            return true;
    return false;
}

static bool is_any_settled(void *arg)
{
    future_set_t *set = arg;
    if (set->n_settled_seen == set->rt->client->n_settled)
        return set->found < set->count;
    set->n_settled_seen = set->rt->client->n_settled;
    return find_settled(set);
}

static bool await_set(future_set_t *set, bool (*is_reached)(void *), uint64_t deadline,
                      fault_t *fault)
{
    client_t *client = set->rt->client;
    loop_lock(client->config.loop);
    set->n_settled_seen = client->n_settled - 1;
    if (!is_reached(set))
        client_await(set->rt, &(goal_t){is_reached, declare_set, set}, deadline);
    const bool ok = is_reached(set) || client_explain_wait(client, fault);
    loop_unlock(client->config.loop);
    return ok;
}

/* For one that has settled. */
static bool judge(const gdrt_future_t *future, fault_t *fault)
{
    return future->value || FAIL(fault, future->status, "%s", future->error);
}

bool future_wait_all(gdrt_future_t *const *futures, size_t count, uint64_t deadline, fault_t *fault)
{
    future_set_t set = {.futures = futures, .count = count};
    if (!check_set(&set, false, fault) ||
        (set.rt && !await_set(&set, are_all_settled, deadline, fault)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!judge(futures[i], fault))
            return false;
    return true;
}

bool future_wait(gdrt_future_t *future, uint64_t deadline, fault_t *fault)
{
    return future ? future_wait_all(&future, 1, deadline, fault)
                  : FAIL(fault, GDRT_ERR_INVALID, "the future is NULL");
}

gdrt_status_t gdrt_wait(gdrt_future_t *future, double timeout_seconds)
{
    fault_t fault;
    return future_wait(future, clock_deadline(timeout_seconds), &fault) ? GDRT_OK
                                                                        : fault_publish(&fault);
}

gdrt_status_t gdrt_wait_all(gdrt_future_t *const *futures, size_t count, double timeout_seconds)
{
    fault_t fault;
    if (!futures && count)
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_all: the array of futures is NULL");
    return future_wait_all(futures, count, clock_deadline(timeout_seconds), &fault)
               ? GDRT_OK
               : fault_publish(&fault);
}

gdrt_status_t gdrt_wait_any(gdrt_future_t *const *futures, size_t count, double timeout_seconds,
                            size_t *index)
{
    if (!index)
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_any: `index` is NULL");
    *index = count;
    future_set_t set = {.futures = futures, .count = count};
    fault_t fault;
    if (!check_set(&set, true, &fault))
        return fault_publish_from("gdrt_wait_any", &fault);
    if (!set.rt && !find_settled(&set))
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_any: there is no future to wait for");
    if (set.rt && !await_set(&set, is_any_settled, clock_deadline(timeout_seconds), &fault))
        return fault_publish(&fault);
    *index = set.found;
    return judge(futures[set.found], &fault) ? GDRT_OK : fault_publish(&fault);
}
