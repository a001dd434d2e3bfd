/* Bringing results into this process's memory. */
#include "base/clock.h"
#include "client/client.h"
#include "store/access.h"
#include "store/foreign.h"

#include <stdalign.h>

enum { GATHER_WINDOW = 32, GATHER_BYTES = 64 << 20 }; /* fetched ahead of the copy */

/* On the heap, since the job may end, and the waiter leave, in the middle of the fetch. */
typedef struct download {
    fetch_t fetch;
    client_t *client;
    object_t *object;
    bool finished, abandoned;
    fault_t fault;
    uint64_t source[];
} download_t;

static void on_downloaded(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    download_t *download = CONTAINER_OF(fetch, download_t, fetch);
    object_release(fetch->into);
    if (download->abandoned) {
        object_release(object);
        free(download);
        return;
    }
    download->finished = true;
    download->object = object;
    if (fault)
        download->fault = *fault;
}

/* Fills `into`, from `offset` on. */
static download_t *download_start(const gdrt_future_t *future, uint64_t offset, object_t *into,
                                  fault_t *fault)
{
    client_t *client = future->rt->client;
    download_t *download = malloc(sizeof *download + wire_object_extent(future->value));
    if (!(download ? client_enter(future->rt, fault) != NULL : FAIL_NO_HEAP(fault))) {
        free(download);
        return NULL;
    }
    *download = (download_t){.client = client,
                             .fetch = {.source = (const wire_object_t *)download->source,
                                       .offset = offset,
                                       .size = into->size,
                                       .into = object_hold(into),
                                       .finished = on_downloaded}};
    memcpy(download->source, future->value, wire_object_extent(future->value));
    transfer_fetch(client->config.transfer, &download->fetch);
    client_leave(client, true);
    return download;
}

static bool is_over(void *arg)
{
    const download_t *download = arg;
    return download->finished || download->client->ended.status != GDRT_OK;
}

static object_t *download_finish(download_t *download, fault_t *fault)
{
    const client_t *client = download->client;
    loop_lock(client->config.loop);
    loop_wait(client->config.loop, is_over, download, NEVER);
    object_t *object = download->object;
    if (!object)
        *fault =
            client->ended.status == GDRT_OK && download->finished ? download->fault : client->ended;
    if (download->finished)
        free(download);
    else
        download->abandoned = true;
    loop_unlock(client->config.loop);
    return object;
}

/* Takes over `into`, which may be NULL after a failure, and gives it back filled. */
static object_t *download_to(const gdrt_future_t *future, uint64_t offset, object_t *into,
                             fault_t *fault)
{
    download_t *download = into ? download_start(future, offset, into, fault) : NULL;
    object_release(into);
    return download ? download_finish(download, fault) : NULL;
}

/* Takes over an object that was downloaded, or NULL. */
static bool copy_downloaded(object_t *object, void *out)
{
    if (object)
        memcpy(out, object->data, object->size);
    object_release(object);
    return object;
}

static store_t *store_of(const gdrt_future_t *future)
{
    return future->rt->client->config.store;
}

bool future_is_own(const gdrt_future_t *future)
{
    return future->value->home != HOME_INLINE && future->value->owner == store_of(future)->self;
}

object_t *future_hold_own(const gdrt_future_t *future, fault_t *fault)
{
    if (!client_enter(future->rt, fault))
        return NULL;
    object_t *object = store_find(store_of(future), future->value->id);
    if (object)
        object_hold(object);
    else
        FAIL(fault, GDRT_ERR_INVALID, "the object has been freed");
    loop_unlock(future->rt->client->config.loop);
    return object;
}

static bool read_own(const gdrt_future_t *future, uint64_t offset, uint64_t size, void *out,
                     bool to_device, fault_t *fault)
{
    object_t *own = future_hold_own(future, fault);
    const bool ok =
        own && object_copy_out(store_of(future), own, offset, size, out, to_device, fault);
    object_release(own);
    return ok;
}

/* Not straight into `out`, which a peer might go on writing to after the job is lost. */
static bool read_remote(const gdrt_future_t *future, uint64_t offset, uint64_t size, char *out,
                        fault_t *fault)
{
    store_t *store = store_of(future);
    uint64_t step = store_step_size(store, false);
    for (uint64_t done = 0; done < size; done += step) {
        object_t *into;
        while (!(into = object_new(store, min_u64(step, size - done), false, NULL, 0, fault)) &&
               (step = min_u64(step, size) / 2) >= store->chunk_size)
            continue;
        if (!copy_downloaded(download_to(future, offset + done, into, fault), out + done))
            return false;
    }
    return true;
}

static object_t *cached_view(const gdrt_future_t *future)
{
    loop_t *loop = future->rt->client->config.loop;
    loop_lock(loop);
    object_t *view = future->view;
    loop_unlock(loop);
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
    if (!client_borrow(future->rt, fault))
        return false;
    const object_t *view = cached_view(future);
    if (view)
        memmove(out, (const char *)view->data + offset, size);
    const bool ok =
        view || (future_is_own(future) ? read_own(future, offset, size, out, false, fault)
                                       : read_remote(future, offset, size, out, fault));
    client_return(future->rt);
    return ok;
}

bool future_fill(const gdrt_future_t *future, uint64_t offset, object_t *into, fault_t *fault)
{
    const wire_object_t *value = future->value;
    if (value->home == HOME_INLINE) {
        const object_t whole = {.size = value->size, .data = (void *)wire_object_bytes(value)};
        return object_copy_out(store_of(future), &whole, offset, into->size, into->data,
                               into->on_device, fault);
    }
    if (future_is_own(future))
        return read_own(future, offset, into->size, into->data, into->on_device, fault);
    object_t *filled = download_to(future, offset, object_hold(into), fault);
    object_release(filled);
    return filled;
}

object_t *future_fetch(const gdrt_future_t *future, bool to_host, fault_t *fault)
{
    const wire_object_t *value = future->value;
    store_t *store = store_of(future);
    const bool on_device = value->home == HOME_DEVICE && !to_host;
    if (value->home == HOME_INLINE)
        return object_from_wire(store, value, fault);
    if (!future_is_own(future))
        return download_to(future, 0,
                           object_new(store, value->size, on_device, wire_object_meta(value),
                                      value->meta_size, fault),
                           fault);
    object_t *own = future_hold_own(future, fault);
    object_t *opened = own ? object_open(store, own, on_device, fault) : NULL;
    object_release(own);
    return opened;
}

static object_t *make_view(const gdrt_future_t *future, fault_t *fault)
{
    object_t *object = future_fetch(future, true, fault);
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

static bool read_in_place(gdrt_future_t *future, void *out, bool on_device, fault_t *fault)
{
    const wire_object_t *value = future->value;
    device_t *device = store_of(future)->device;
    if (!value->size || (value->home == HOME_INLINE && !on_device))
        return future_read(future, 0, value->size, out, fault);
    if (value->home == HOME_INLINE)
        return device->gpu->copy(device, GPU_STREAM_UPLOAD, out, wire_object_bytes(value),
                                 value->size, fault) &&
               device->gpu->synchronize(device, GPU_STREAM_UPLOAD, fault);
    if (future_is_own(future))
        return read_own(future, 0, value->size, out, on_device, fault);
    object_t *filled =
        download_to(future, 0, object_wrap(out, value->size, on_device, NULL, fault), fault);
    object_release(filled);
    return filled != NULL;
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

/* The downloads of a gather that are under way, oldest first. */
typedef struct window {
    struct {
        download_t *download;
        void *out;
    } slots[GATHER_WINDOW];
    size_t first, count;
    uint64_t bytes, most_bytes;
} window_t;

static bool finish_oldest(window_t *window, fault_t *fault)
{
    const size_t slot = window->first++ % GATHER_WINDOW;
    window->count--;
    window->bytes -= window->slots[slot].download->fetch.size;
    return copy_downloaded(download_finish(window->slots[slot].download, fault),
                           window->slots[slot].out);
}

static bool start_next(window_t *window, const gdrt_future_t *future, void *out, fault_t *fault)
{
    const uint64_t size = future->value->size;
    while (window->count == GATHER_WINDOW ||
           (window->count && window->bytes + size > window->most_bytes))
        if (!finish_oldest(window, fault))
            return false;
    const size_t slot = (window->first + window->count) % GATHER_WINDOW;
    window->slots[slot].out = out;
    object_t *into = object_new(store_of(future), size, false, NULL, 0, fault);
    window->slots[slot].download = into ? download_start(future, 0, into, fault) : NULL;
    object_release(into);
    if (!window->slots[slot].download)
        return false;
    window->count++;
    window->bytes += size;
    return true;
}

static bool gather(gdrt_future_t *const *futures, size_t count, char *out, fault_t *fault)
{
    if (!client_borrow(futures[0]->rt, fault))
        return false;
    window_t window = {.most_bytes =
                           min_u64(GATHER_BYTES, store_step_size(store_of(futures[0]), false))};
    bool ok = true;
    for (size_t i = 0; ok && i < count; out += futures[i++]->value->size)
        ok = futures[i]->value->home == HOME_INLINE || future_is_own(futures[i]) ||
                     futures[i]->value->size > window.most_bytes
                 ? future_read(futures[i], 0, futures[i]->value->size, out, fault)
                 : start_next(&window, futures[i], out, fault);
    for (fault_t later; window.count;)
        ok &= finish_oldest(&window, ok ? fault : &later);
    client_return(futures[0]->rt);
    return ok;
}

gdrt_status_t gdrt_gather(gdrt_future_t *const *futures, size_t count, void *out, size_t size)
{
    fault_t fault;
    if (!futures && count)
        return fault_report(GDRT_ERR_INVALID, "gdrt_gather: the array of futures is NULL");
    if (!future_wait_all(futures, count, NEVER, &fault))
        return fault_publish(&fault);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += futures[i]->value->size;
    if (size != total)
        return fault_report(GDRT_ERR_INVALID,
                            "gdrt_gather: the %zu results have %zu bytes, but the buffer has %zu; "
                            "gdrt_get_size tells the size of each",
                            count, total, size);
    if (!out && size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_gather: the buffer is NULL");
    return !size || gather(futures, count, out, &fault) ? GDRT_OK : fault_publish(&fault);
}
