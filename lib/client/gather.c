/* Reading many results, with several downloads under way. */
#include "base/clock.h"
#include "client/download.h"

enum { GATHER_WINDOW = 32, GATHER_BYTES = 64 << 20 }; /* fetched ahead of the copy */

typedef struct slot {
    download_t *download;
    gdrt_future_t *future;
    void *out;
} slot_t;

/* The downloads that are under way, oldest first. */
typedef struct window {
    slot_t slots[GATHER_WINDOW];
    size_t first, count;
    uint64_t bytes, most_bytes;
    slot_t missed[GATHER_WINDOW]; /* they were not where they had been */
    size_t n_missed;
} window_t;

static bool finish_oldest(window_t *window, fault_t *fault)
{
    const slot_t *slot = &window->slots[window->first++ % GATHER_WINDOW];
    window->count--;
    window->bytes -= slot->future->value->size;
    if (download_copy(download_finish(slot->download, fault), slot->out))
        return true;
    if (fault->status != GDRT_ERR_LOST || !future_can_move(slot->future))
        return false;
    window->missed[window->n_missed++] = *slot;
    return true;
}

/* The window's memory is given up first, since this thread may have to run the rebuilding. */
static bool empty_window(window_t *window, bool ok, fault_t *fault)
{
    for (fault_t later; window->count;)
        ok &= finish_oldest(window, ok ? fault : &later);
    for (size_t i = 0; ok && i < window->n_missed; i++) {
        const slot_t *slot = &window->missed[i];
        ok = future_read(slot->future, 0, slot->future->value->size, slot->out, fault);
    }
    window->n_missed = 0;
    return ok;
}

static bool make_room(window_t *window, uint64_t size, fault_t *fault)
{
    while (window->count == GATHER_WINDOW ||
           (window->count && window->bytes + size > window->most_bytes))
        if (!finish_oldest(window, fault))
            return false;
    return !window->n_missed || empty_window(window, true, fault);
}

static bool start_next(window_t *window, const result_t *result, void *out, fault_t *fault)
{
    const uint64_t size = result->value->size;
    if (!make_room(window, size, fault))
        return false;
    object_t *into = object_new(result_store(result), size, false, NULL, 0, fault);
    download_t *download = into ? download_start(result, 0, into, fault) : NULL;
    object_release(into);
    if (!download)
        return false;
    window->slots[(window->first + window->count++) % GATHER_WINDOW] =
        (slot_t){download, result->future, out};
    window->bytes += size;
    return true;
}

static bool gather_one(window_t *window, gdrt_future_t *future, void *out, fault_t *fault)
{
    const result_t result = result_newest(future);
    const uint64_t size = future->value->size;
    return result.value->home == HOME_INLINE || result_is_own(&result) || size > window->most_bytes
               ? future_read(future, 0, size, out, fault)
               : result_check_size(&result, fault) && start_next(window, &result, out, fault);
}

static bool gather(gdrt_future_t *const *futures, size_t count, char *out, fault_t *fault)
{
    const gdrt_t *rt = futures[0]->rt;
    if (!client_borrow(rt, fault))
        return false;
    window_t window = {.most_bytes =
                           min_u64(GATHER_BYTES, store_step_size(rt->client->config.store, false))};
    bool ok = true;
    for (size_t i = 0; ok && i < count; out += futures[i++]->value->size)
        ok = gather_one(&window, futures[i], out, fault);
    ok = empty_window(&window, ok, fault);
    client_return(rt);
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
