/* Bringing a result into this process's memory, from one place. */
#include "client/download.h"
#include "store/access.h"

bool result_is_own(const result_t *result)
{
    return result->value->home != HOME_INLINE && result->value->owner == result_store(result)->self;
}

object_t *result_hold_own(const result_t *result, fault_t *fault)
{
    if (!client_enter(result->future->rt, fault))
        return NULL;
    object_t *object = store_find(result_store(result), result->value->id);
    if (object)
        object_hold(object);
    else
        FAIL(fault, future_can_move(result->future) ? GDRT_ERR_LOST : GDRT_ERR_INVALID,
             "the object has been freed");
    loop_unlock(result->future->rt->client->config.loop);
    return object;
}

static bool read_own(const result_t *result, uint64_t offset, uint64_t size, void *out,
                     bool to_device, fault_t *fault)
{
    object_t *own = result_hold_own(result, fault);
    const bool ok =
        own && object_copy_out(result_store(result), own, offset, size, out, to_device, fault);
    object_release(own);
    return ok;
}

/* Not straight into `out`, which a peer might go on writing to after the job is lost. */
static bool read_remote(const result_t *result, uint64_t offset, uint64_t size, char *out,
                        fault_t *fault)
{
    store_t *store = result_store(result);
    uint64_t step = store_step_size(store, false);
    for (uint64_t done = 0; done < size; done += step) {
        object_t *into;
        while (!(into = object_new(store, min_u64(step, size - done), false, NULL, 0, fault)) &&
               (step = min_u64(step, size) / 2) >= store->chunk_size)
            continue;
        if (!download_copy(download_to(result, offset + done, into, fault), out + done))
            return false;
    }
    return true;
}

bool result_read(const result_t *result, uint64_t offset, uint64_t size, void *out, fault_t *fault)
{
    if (!size)
        return true;
    if (result->value->home == HOME_INLINE) {
        memcpy(out, (const char *)wire_object_bytes(result->value) + offset, size);
        return true;
    }
    return result_is_own(result) ? read_own(result, offset, size, out, false, fault)
                                 : read_remote(result, offset, size, out, fault);
}

bool result_fill(const result_t *result, uint64_t offset, object_t *into, fault_t *fault)
{
    const wire_object_t *value = result->value;
    if (value->home == HOME_INLINE) {
        const object_t whole = {.size = value->size, .data = (void *)wire_object_bytes(value)};
        return object_copy_out(result_store(result), &whole, offset, into->size, into->data,
                               into->on_device, fault);
    }
    if (result_is_own(result))
        return read_own(result, offset, into->size, into->data, into->on_device, fault);
    object_t *filled = download_to(result, offset, object_hold(into), fault);
    object_release(filled);
    return filled;
}

object_t *result_fetch(const result_t *result, bool to_host, fault_t *fault)
{
    const wire_object_t *value = result->value;
    store_t *store = result_store(result);
    const bool on_device = value->home == HOME_DEVICE && !to_host;
    if (value->home == HOME_INLINE)
        return object_from_wire(store, value, fault);
    if (!result_is_own(result))
        return download_to(result, 0,
                           object_new(store, value->size, on_device, wire_object_meta(value),
                                      value->meta_size, fault),
                           fault);
    object_t *own = result_hold_own(result, fault);
    object_t *opened = own ? object_open(store, own, on_device, fault) : NULL;
    object_release(own);
    return opened;
}

bool result_check_size(const result_t *result, fault_t *fault)
{
    const uint64_t first = result->future->value->size;
    return result->value->size == first ||
           FAIL(fault, GDRT_ERR_LOST,
                "the result was lost, and has been rebuilt with %zu bytes in place of %zu; read a "
                "table's partition through its table",
                (size_t)result->value->size, (size_t)first);
}
