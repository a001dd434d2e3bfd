/* The calls that read one result. They start again if it is lost under them, so what they give is
 * all from one run of its task. */
#include "base/clock.h"
#include "client/results.h"
#include "store/access.h"
#include "store/foreign.h"

#include <stdalign.h>

static object_t *cached_view(const gdrt_future_t *future)
{
    loop_t *loop = future->rt->client->config.loop;
    loop_lock(loop);
    object_t *view = future->view;
    loop_unlock(loop);
    return view;
}

static bool read_anywhere(gdrt_future_t *future, uint64_t offset, uint64_t size, void *out,
                          fault_t *fault)
{
    result_t result = result_newest(future);
    while (result_check_size(&result, fault)) {
        if (result_read(&result, offset, size, out, fault))
            return true;
        if (!result_recover(&result, fault))
            break;
    }
    return false;
}

bool future_read(gdrt_future_t *future, uint64_t offset, uint64_t size, void *out, fault_t *fault)
{
    if (!size || future->value->home == HOME_INLINE)
        return result_read(&(result_t){future, future->value}, offset, size, out, fault);
    if (!client_borrow(future->rt, fault))
        return false;
    const object_t *view = cached_view(future);
    if (view)
        memmove(out, (const char *)view->data + offset, size);
    const bool ok = view || read_anywhere(future, offset, size, out, fault);
    client_return(future->rt);
    return ok;
}

static object_t *fetch_anywhere(gdrt_future_t *future, fault_t *fault)
{
    result_t result = result_newest(future);
    object_t *object = NULL;
    while (result_check_size(&result, fault) && !(object = result_fetch(&result, true, fault)) &&
           result_recover(&result, fault))
        continue;
    return object;
}

static object_t *make_view(gdrt_future_t *future, fault_t *fault)
{
    object_t *object = fetch_anywhere(future, fault);
    if (!object || (!object->spans && (uintptr_t)object->data % alignof(max_align_t) == 0))
        return object;
    /* A slice, or a scattered object, that a task made in this very process. */
    object_t *aligned =
        object_gather(future->rt->client->config.store, object, 0, object->size, false, fault);
    object_release(object);
    return aligned;
}

static const object_t *find_view(gdrt_future_t *future, fault_t *fault)
{
    object_t *view = cached_view(future);
    if (view || !(view = make_view(future, fault)))
        return view;
    loop_t *loop = future->rt->client->config.loop;
    loop_lock(loop);
    if (future->view) /* another thread was quicker */
        object_release(view);
    else
        future->view = view;
    view = future->view;
    loop_unlock(loop);
    return view;
}

static bool check_size(const gdrt_future_t *future, size_t size, fault_t *fault)
{
    return size == future->value->size ||
           FAIL(fault, GDRT_ERR_INVALID,
                "the result has %zu bytes, but the buffer has %zu; gdrt_view reads a result of any "
                "size",
                (size_t)future->value->size, size);
}

gdrt_status_t gdrt_get(gdrt_future_t *future, void *out, size_t size)
{
    fault_t fault;
    if (!future_wait(future, NEVER, &fault))
        return fault_publish(&fault);
    if (!check_size(future, size, &fault))
        return fault_publish_from("gdrt_get", &fault);
    if (!out && size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_get: the buffer is NULL");
    return future_read(future, 0, size, out, &fault) ? GDRT_OK : fault_publish(&fault);
}

static bool fill_anywhere(gdrt_future_t *future, object_t *into, fault_t *fault)
{
    result_t result = result_newest(future);
    while (result_check_size(&result, fault)) {
        if (result_fill(&result, 0, into, fault))
            return true;
        if (!result_recover(&result, fault))
            break;
    }
    return false;
}

static bool read_in_place(gdrt_future_t *future, void *out, bool on_device, fault_t *fault)
{
    const wire_object_t *value = future->value;
    if (!value->size || (value->home == HOME_INLINE && !on_device))
        return future_read(future, 0, value->size, out, fault);
    object_t *into = object_wrap(out, value->size, on_device, NULL, fault);
    const bool ok = into && fill_anywhere(future, into, fault);
    object_release(into);
    return ok;
}

gdrt_status_t gdrt_get_into(gdrt_future_t *future, void *out, size_t size, gdrt_memory_t memory,
                            void *stream)
{
    fault_t fault;
    if (!future_wait(future, NEVER, &fault) || !client_borrow(future->rt, &fault))
        return fault_publish(&fault);
    const store_t *store = future->rt->client->config.store;
    const bool ok = check_size(future, size, &fault) &&
                    foreign_check_memory(store, memory, stream, &fault) &&
                    foreign_check_buffer(store, "out", out, size, memory, &fault) &&
                    foreign_await_stream(store, memory, stream, &fault) &&
                    read_in_place(future, out, memory == GDRT_MEMORY_DEVICE, &fault);
    client_return(future->rt);
    return ok ? GDRT_OK : fault_publish_from("gdrt_get_into", &fault);
}

gdrt_status_t gdrt_get_size(gdrt_future_t *future, size_t *size)
{
    if (!size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_get_size: `size` is NULL");
    fault_t fault;
    if (!future_wait(future, NEVER, &fault))
        return fault_publish(&fault);
    *size = future->value->size;
    return GDRT_OK;
}

gdrt_status_t gdrt_view(gdrt_future_t *future, const void **data, size_t *size)
{
    if (!data || !size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_view: `%s` is NULL", data ? "size" : "data");
    fault_t fault;
    if (!future_wait(future, NEVER, &fault) || !client_borrow(future->rt, &fault))
        return fault_publish(&fault);
    const object_t *view = find_view(future, &fault);
    if (view) {
        *data = view->data;
        *size = view->size;
    }
    client_return(future->rt);
    return view ? GDRT_OK : fault_publish(&fault);
}
