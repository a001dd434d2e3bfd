#include "client/client.h"

#include "client/task.h"

#include <pthread.h>

static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static gdrt_t *newest_handle;

gdrt_t *client_new(loop_t *loop, store_t *store, transfer_t *transfer, const kinds_t *kinds)
{
    gdrt_t *rt = malloc(sizeof *rt);
    if (!rt)
        return NULL;
    *rt = (gdrt_t){.loop = loop,
                   .store = store,
                   .transfer = transfer,
                   .kinds = kinds,
                   .next_id = id_first(store->self)};
    pthread_mutex_lock(&handles_lock);
    rt->older = newest_handle;
    newest_handle = rt;
    pthread_mutex_unlock(&handles_lock);
    return rt;
}

void client_end(gdrt_t *rt, const fault_t *reason)
{
    if (rt->ended.status == GDRT_OK)
        rt->ended = *reason;
}

void client_close(gdrt_t *rt)
{
    if (!rt)
        return;
    fault_t stopped;
    FAIL(&stopped, GDRT_ERR_STOPPED, "the runtime has shut down; use it only inside the driver");
    client_end(rt, &stopped);
    MAP_EACH (slot, &rt->futures) {
        gdrt_future_t *future = slot->value;
        object_release(future->view);
        future->view = NULL;
    }
    rt->closed = true;
}

bool client_check(const gdrt_t *rt, fault_t *fault)
{
    if (task_is_running)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "only the driver can submit and wait; give a task what it needs as inputs");
    if (!rt)
        return FAIL(fault, GDRT_ERR_INVALID, "the runtime is NULL");
    if (rt->closed)
        *fault = rt->ended;
    return !rt->closed;
}

bool client_enter(gdrt_t *rt, fault_t *fault)
{
    if (!client_check(rt, fault))
        return false;
    loop_lock(rt->loop);
    if (rt->ended.status == GDRT_OK)
        return true;
    *fault = rt->ended;
    loop_unlock(rt->loop);
    return false;
}

void client_leave(gdrt_t *rt)
{
    loop_turn(rt->loop);
    loop_unlock(rt->loop);
}

uint32_t gdrt_worker_count(const gdrt_t *rt)
{
    return rt ? rt->n_workers : 0;
}

/* A future that has been released meanwhile is no longer there. */
static gdrt_future_t *find_pending(const gdrt_t *rt, uint64_t id)
{
    gdrt_future_t *future = map_get(&rt->futures, id);
    return future && !future->value && future->status == GDRT_OK ? future : NULL;
}

bool client_on_result(gdrt_t *rt, reader_t *body, fault_t *fault)
{
    const wire_object_t *value = read_object(body);
    if (!value)
        return reject_message(fault);
    gdrt_future_t *future = find_pending(rt, value->id);
    if (!future)
        return true;
    future->value = wire_object_copy(value);
    return future->value || FAIL_NO_HEAP(fault);
}

bool client_on_error(gdrt_t *rt, reader_t *body, fault_t *fault)
{
    wire_failure_t failure;
    if (!read_failure(body, &failure))
        return reject_message(fault);
    gdrt_future_t *future = find_pending(rt, failure.id);
    if (!future)
        return true;
    future->error = strdup(failure.text);
    if (!future->error)
        return FAIL_NO_HEAP(fault);
    future->status = failure.status;
    return true;
}
