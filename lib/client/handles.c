/* Which task, if any, a thread submits and waits for. */
#include "client/client.h"

static _Thread_local gdrt_t *thread_handle;

void client_retire_driver(client_t *client)
{
    client->own.is_retired = true;
    loop_notify(client->config.loop);
}

gdrt_t *client_adopt_thread(gdrt_t *rt)
{
    gdrt_t *previous = thread_handle;
    thread_handle = rt;
    return previous;
}

gdrt_t *client_lend_handle(client_t *client, uint64_t task)
{
    gdrt_t **place = &client->own.next;
    while (*place && (*place)->task)
        place = &(*place)->next;
    if (!*place && !(*place = calloc(1, sizeof **place)))
        return NULL;
    gdrt_t *rt = *place;
    if (!rt->client) /* a stray thread may be reading this */
        rt->client = client;
    rt->task = task;
    rt->n_waiters = 0;
    rt->paused = false;
    return rt;
}

void client_take_back_handle(gdrt_t *rt)
{
    if (!rt)
        return;
    client_resume(rt);
    rt->task = 0;
}

gdrt_t *client_acting_handle(gdrt_t *rt)
{
    client_t *client = rt->client;
    if (thread_handle && thread_handle->client == client)
        return thread_handle;
    if (rt->task || rt == &client->own)
        return rt;
    /* Its task has returned, and has left a future or a queue to the one that runs now. */
    gdrt_t *innermost = &client->own;
    for (rt = client->own.next; rt; rt = rt->next)
        innermost = rt->task ? rt : innermost;
    return innermost;
}
