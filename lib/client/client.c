#include "client/client.h"

#include "base/clock.h"
#include "client/results.h"
#include "client/resume.h"

#include <pthread.h>
#include <sched.h>

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static client_t *newest_client;

client_t *client_new(const client_config_t *config)
{
    client_t *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (client_t){
        .config = *config, .own.client = client, .next_id = id_first(config->store->self)};
    list_init(&client->loans.promised);
    list_init(&client->waiters);
    pthread_mutex_lock(&clients_lock);
    client->older = newest_client;
    newest_client = client;
    pthread_mutex_unlock(&clients_lock);
    return client;
}

void client_end(client_t *client, const fault_t *reason)
{
    if (client->ended.status == GDRT_OK)
        client->ended = *reason;
}

static void drop_view(void *future, void *unused)
{
    (void)unused;
    object_release(((gdrt_future_t *)future)->view);
    ((gdrt_future_t *)future)->view = NULL;
}

void client_free_if_unused(client_t *client)
{
    if (client->is_dismantled && !client->futures.count) {
        idmap_free(&client->futures);
        map_free(&client->trails);
        records_free(&client->records);
    }
}

void client_close(client_t *client)
{
    if (!client)
        return;
    loop_t *loop = client->config.loop;
    fault_t stopped;
    FAIL(&stopped, GDRT_ERR_STOPPED, SHUT_DOWN);
    loop_lock(loop);
    client_end(client, &stopped);
    client->closed = true;
    loop_unlock(loop);
    while (client->n_borrowers)
        sched_yield();
    loop_lock(loop);
    loans_close(client);
    idmap_each(&client->futures, drop_view, NULL);
    writer_free(&client->awaited_ids);
    client->is_dismantled = true;
    client_free_if_unused(client);
    loop_unlock(loop);
}

bool client_check(const gdrt_t *rt, fault_t *fault)
{
    if (!rt)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the runtime is NULL; a task gets its own from gdrt_task_runtime");
    if (!rt->client->closed)
        return true;
    *fault = rt->client->ended;
    return false;
}

bool client_borrow(const gdrt_t *rt, fault_t *fault)
{
    if (!rt)
        return client_check(rt, fault);
    rt->client->n_borrowers++;
    if (client_check(rt, fault))
        return true;
    client_return(rt);
    return false;
}

void client_return(const gdrt_t *rt)
{
    rt->client->n_borrowers--;
}

gdrt_t *client_enter(gdrt_t *rt, fault_t *fault)
{
    if (!client_check(rt, fault))
        return NULL;
    client_t *client = rt->client;
    loop_lock(client->config.loop);
    if (client->ended.status == GDRT_OK)
        return client_acting_handle(rt);
    *fault = client->ended;
    loop_unlock(client->config.loop);
    return NULL;
}

void client_leave(client_t *client, bool at_once)
{
    loop_t *loop = client->config.loop;
    if (at_once)
        loop_turn(loop);
    else
        loop_turn_soon(loop, clock_now());
    loop_unlock(loop);
}

bool client_on_result(client_t *client, reader_t *body, fault_t *fault)
{
    const wire_object_t *value = read_object(body);
    if (!value)
        return reject_message(fault);
    /* A task that was cut short by the end of the job may have made do with less. */
    if (client->resume)
        saving_on_outcome(client->resume, value->id, client->ended.status ? NULL : value);
    if (client_has_drained(client))
        return true;
    gdrt_future_t *future =
        idmap_get(&client->futures, value->id); /* unless it has been released */
    if (future && future->value)
        future_note_place(future, value);
    if (!future || future_is_settled(future))
        return true;
    future->value = wire_object_record(&client->records, value);
    if (!future->value)
        future_set_no_heap(future);
    future_note_settled(future);
    return true;
}

bool client_on_error(client_t *client, reader_t *body, fault_t *fault)
{
    wire_failure_t failure;
    if (!read_failure(body, &failure))
        return reject_message(fault);
    if (client->resume)
        saving_on_outcome(client->resume, failure.id, NULL);
    if (client_has_drained(client))
        return true;
    gdrt_future_t *future = idmap_get(&client->futures, failure.id);
    if (future && future->value)
        future_note_loss(future, &failure);
    if (!future || future_is_settled(future))
        return true;
    future->error = strdup(failure.text);
    if (future->error)
        future->status = failure.status;
    else
        future_set_no_heap(future);
    future_note_settled(future);
    return true;
}

bool client_on_pause(client_t *client, reader_t *body, fault_t *fault)
{
    const wire_pause_t *pause = READ(body, wire_pause_t);
    if (!pause)
        return reject_message(fault);
    gdrt_t *rt = &client->own;
    while (rt && rt->task != pause->parent)
        rt = rt->next;
    if (rt) /* otherwise the task has returned */
        rt->paused = pause->paused;
    return true;
}

bool client_on_pong(client_t *client, fault_t *fault)
{
    if (!client->awaits_pong)
        return reject_message(fault);
    client->awaits_pong = false;
    return true;
}

bool client_on_buried(client_t *client, reader_t *body, fault_t *fault)
{
    const wire_buried_t *buried = READ(body, wire_buried_t);
    if (!buried)
        return reject_message(fault);
    gdrt_future_t *future = idmap_get(&client->futures, buried->object);
    if (future && future->declared_by == buried->waiter)
        future->is_buried = true;
    return true;
}
