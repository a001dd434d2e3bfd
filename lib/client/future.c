/* Waiting for results, reading them and giving them up. */
#include "base/clock.h"
#include "client/client.h"

#include <pthread.h>
#include <stdalign.h>

/* Stands in for a failed future that there is no memory for. */
static gdrt_future_t no_memory = {.status = GDRT_ERR_MEMORY, .error = "out of heap memory"};

/* Guards the futures of closed runtimes, which have no loop any more. */
static pthread_mutex_t closed_lock = PTHREAD_MUTEX_INITIALIZER;

gdrt_future_t *future_new(gdrt_t *rt)
{
    gdrt_future_t *future = malloc(sizeof *future);
    if (!future || !map_add(&rt->futures, rt->next_id, future)) {
        free(future);
        return NULL;
    }
    *future = (gdrt_future_t){.rt = rt, .id = rt->next_id++, .refs = 1};
    return future;
}

gdrt_future_t *future_failed(const fault_t *fault)
{
    gdrt_future_t *future = malloc(sizeof *future);
    char *error = strdup(fault->text);
    if (!future || !error) {
        free(future);
        free(error);
        return &no_memory;
    }
    *future = (gdrt_future_t){.refs = 1, .status = fault->status, .error = error};
    return future;
}

gdrt_future_t *future_hold(gdrt_future_t *future)
{
    future->refs++;
    return future;
}

void future_discard(gdrt_future_t *future)
{
    if (future->rt)
        map_remove(&future->rt->futures, future->id);
    object_release(future->view);
    free(future->value);
    free(future->error);
    free(future);
}

void gdrt_release(gdrt_future_t *future)
{
    if (!future || future == &no_memory || --future->refs)
        return;
    gdrt_t *rt = future->rt;
    if (!rt) {
        future_discard(future);
    } else if (rt->closed) {
        pthread_mutex_lock(&closed_lock);
        future_discard(future);
        pthread_mutex_unlock(&closed_lock);
    } else {
        loop_lock(rt->loop);
        mailbag_post_id(loop_mailbag(rt->loop), SCHEDULER_PEER, MSG_RELEASE, future->id);
        future_discard(future);
        client_leave(rt);
    }
}

static bool is_settled(void *arg)
{
    const gdrt_future_t *future = arg;
    return future->value || future->status != GDRT_OK || future->rt->ended.status != GDRT_OK;
}

static bool judge(const gdrt_future_t *future, fault_t *fault)
{
    if (future->value)
        return true;
    if (future->status != GDRT_OK)
        return FAIL(fault, future->status, "%s", future->error);
    if (future->rt->ended.status == GDRT_OK)
        return FAIL(fault, GDRT_ERR_TIMEOUT, "timed out waiting for a result");
    *fault = future->rt->ended;
    return false;
}

bool future_wait(gdrt_future_t *future, uint64_t deadline, fault_t *fault)
{
    if (!future)
        return FAIL(fault, GDRT_ERR_INVALID, "the future is NULL");
    gdrt_t *rt = future->rt;
    if (!rt)
        return FAIL(fault, future->status, "%s", future->error);
    if (!client_check(rt, fault))
        return false;
    loop_lock(rt->loop);
    loop_wait(rt->loop, is_settled, future, deadline);
    const bool ok = judge(future, fault);
    loop_unlock(rt->loop);
    return ok;
}

/* On the heap, since the job may be lost, and the waiter leave, in the middle of the fetch. */
typedef struct download {
    fetch_t fetch;
    gdrt_t *rt;
    object_t *object;
    bool finished;
    fault_t fault;
    uint64_t source[];
} download_t;

static void on_downloaded(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    download_t *download = CONTAINER_OF(fetch, download_t, fetch);
    download->finished = true;
    download->object = object;
    if (fault)
        download->fault = *fault;
}

static bool is_over(void *arg)
{
    const download_t *download = arg;
    return download->finished || download->rt->ended.status != GDRT_OK;
}

static object_t *fetch_range(gdrt_future_t *future, uint64_t offset, uint64_t size, fault_t *fault)
{
    gdrt_t *rt = future->rt;
    download_t *download = malloc(sizeof *download + wire_object_extent(future->value));
    if (!(download ? client_enter(rt, fault) : FAIL_NO_HEAP(fault))) {
        free(download);
        return NULL;
    }
    *download = (download_t){.rt = rt,
                             .fetch = {.source = (const wire_object_t *)download->source,
                                       .offset = offset,
                                       .size = size,
                                       .to_host = true,
                                       .finished = on_downloaded}};
    memcpy(download->source, future->value, wire_object_extent(future->value));
    transfer_fetch(rt->transfer, &download->fetch);
    loop_wait(rt->loop, is_over, download, NEVER);
    object_t *object = download->object;
    if (!object)
        *fault = rt->ended.status == GDRT_OK && download->finished ? download->fault : rt->ended;
    if (download->finished)
        free(download);
    loop_unlock(rt->loop);
    return object;
}

static object_t *cached_view(gdrt_future_t *future)
{
    loop_lock(future->rt->loop);
    object_t *view = future->view;
    loop_unlock(future->rt->loop);
    return view;
}

bool future_read(gdrt_future_t *future, uint64_t offset, uint64_t size, void *out, fault_t *fault)
{
    if (!size)
        return true;
    if (future->value->home == HOME_INLINE) {
        memcpy(out, (const char *)wire_object_bytes(future->value) + offset, size);
        return true;
    }
    const object_t *view = cached_view(future);
    if (view) {
        memcpy(out, (const char *)view->data + offset, size);
        return true;
    }
    object_t *range = fetch_range(future, offset, size, fault);
    if (!range)
        return false;
    memcpy(out, range->data, size);
    object_release(range);
    return true;
}

static object_t *make_view(gdrt_future_t *future, fault_t *fault)
{
    store_t *store = future->rt->store;
    if (future->value->home == HOME_INLINE)
        return object_from_wire(store, future->value, false, fault);
    object_t *object = fetch_range(future, 0, future->value->size, fault);
    if (!object || (uintptr_t)object->data % alignof(max_align_t) == 0)
        return object;
    /* A slice that a task made in this very process. */
    object_t *aligned = object_new(store, object->size, false, NULL, 0, fault);
    if (aligned)
        memcpy(aligned->data, object->data, object->size);
    object_release(object);
    return aligned;
}

static const object_t *find_view(gdrt_future_t *future, fault_t *fault)
{
    object_t *view = cached_view(future);
    if (view || !(view = make_view(future, fault)))
        return view;
    loop_lock(future->rt->loop);
    if (future->view) /* another thread was quicker */
        object_release(view);
    else
        future->view = view;
    view = future->view;
    loop_unlock(future->rt->loop);
    return view;
}

gdrt_status_t gdrt_wait(gdrt_future_t *future, double timeout_seconds)
{
    fault_t fault;
    return future_wait(future, clock_deadline(timeout_seconds), &fault) ? GDRT_OK
                                                                        : fault_publish(&fault);
}

gdrt_status_t gdrt_get(gdrt_future_t *future, void *out, size_t size)
{
    fault_t fault;
    if (!future_wait(future, NEVER, &fault))
        return fault_publish(&fault);
    if (size != future->value->size)
        return fault_report(GDRT_ERR_INVALID,
                            "gdrt_get: the result has %zu bytes, but the buffer has %zu; "
                            "gdrt_view reads a result of any size",
                            (size_t)future->value->size, size);
    if (!out && size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_get: the buffer is NULL");
    return future_read(future, 0, size, out, &fault) ? GDRT_OK : fault_publish(&fault);
}

gdrt_status_t gdrt_view(gdrt_future_t *future, const void **data, size_t *size)
{
    if (!data || !size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_view: `%s` is NULL", data ? "size" : "data");
    fault_t fault;
    const object_t *view = future_wait(future, NEVER, &fault) ? find_view(future, &fault) : NULL;
    if (!view)
        return fault_publish(&fault);
    *data = view->data;
    *size = view->size;
    return GDRT_OK;
}
