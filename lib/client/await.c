/* Waiting for a goal. A task that waits tells the scheduler, and lends its thread to its worker.
 * So does a thread of the application, on a rank whose worker has none of its own. */
#include "base/clock.h"
#include "client/client.h"

/* After a timeout a task counts as waiting for this long, or one that polls would flood the
 * scheduler. */
#define POLL_GRACE MILLISECOND

typedef struct waiter {
    const gdrt_t *rt;
    const goal_t *goal;
    list_t link;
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
    return is_over(arg) || rt->client->deputy.has_task(rt->client->deputy.worker, rt);
}

void future_declare(gdrt_future_t *future, const declaration_t *declaration)
{
    if (!future || future->is_local || future_is_settled(future) ||
        (declaration->task && future->declared_by == declaration->task))
        return;
    if (declaration->task) {
        future->declared_by = declaration->task;
        future->is_buried = false;
    }
    write_u64(declaration->ids, future->id);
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
        goal->declare(goal->arg, &(declaration_t){rt->task, ids});
    if (!rt->is_suspended || ids->size > sizeof rt->task || ids->failed) {
        writer_t *batch = client_mail(client);
        message_write(batch, MSG_WAITING, ids->data, ids->size);
        batch->failed |= ids->failed;
    }
    rt->is_suspended = true;
    rt->n_waiters++;
}

static void run_tasks_meanwhile(client_t *client, waiter_t *waiter, uint64_t deadline)
{
    while (loop_wait(client->config.loop, is_over_or_has_task, waiter, deadline) &&
           !is_over(waiter)) {
        client->deputy.run_task(client->deputy.worker);
        if (deadline != NEVER && clock_now() >= deadline)
            break;
    }
}

static void await_outside_tasks(client_t *client, waiter_t *waiter, uint64_t deadline)
{
    const deputy_t *deputy = &client->deputy;
    if (deputy->attend && deputy->attend(deputy->worker)) {
        run_tasks_meanwhile(client, waiter, deadline);
        deputy->leave(deputy->worker);
    } else {
        loop_wait(client->config.loop, is_over, waiter, deadline);
    }
}

static void await_in_task(gdrt_t *rt, waiter_t *waiter, uint64_t deadline)
{
    client_t *client = rt->client;
    const uint64_t task = rt->task;
    suspend(rt, waiter->goal);
    loop_turn(client->config.loop);
    run_tasks_meanwhile(client, waiter, deadline);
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
    waiter_t waiter = {.rt = rt, .goal = goal};
    if (is_over(&waiter))
        return;
    list_push_back(&rt->client->waiters, &waiter.link);
    if (rt->task)
        await_in_task(rt, &waiter, deadline);
    else
        await_outside_tasks(rt->client, &waiter, deadline);
    list_remove(&waiter.link);
}

bool client_is_waiting(client_t *client, bool in_task, uint64_t *object)
{
    *object = 0;
    for (list_t *link = client->waiters.prev; link != &client->waiters; link = link->prev) {
        const waiter_t *waiter = CONTAINER_OF(link, waiter_t, link);
        if ((waiter->rt->task != 0) != in_task)
            continue;
        writer_t ids = {0};
        if (waiter->goal->declare)
            waiter->goal->declare(waiter->goal->arg, &(declaration_t){0, &ids});
        if (ids.size)
            memcpy(object, ids.data, sizeof *object);
        writer_free(&ids);
        return true;
    }
    return false;
}

bool client_explain_wait(const client_t *client, fault_t *fault)
{
    if (client->ended.status == GDRT_OK)
        return FAIL(fault, GDRT_ERR_TIMEOUT, "timed out waiting for a result");
    *fault = client->ended;
    return false;
}
