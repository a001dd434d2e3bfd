/* Making objects of the caller's data. */
#include "client/own_kinds.h"
#include "client/resume.h"
#include "store/access.h"

#include <gdrt/data.h>

gdrt_future_t *client_post_object(gdrt_t *rt, object_t *object)
{
    client_t *client = rt->client;
    gdrt_future_t *future = future_new(rt);
    if (!future)
        return NULL;
    writer_t description = {0};
    if (store_publish(client->config.store, future->id, object, &description) &&
        !description.failed)
        future->value = wire_object_record(&client->records, (wire_object_t *)description.data);
    writer_free(&description);
    if (!future->value) {
        store_drop(client->config.store, future->id);
        future_discard(future);
        return NULL;
    }
    message_write(client_mail(client), MSG_PUT, future->value, wire_object_extent(future->value));
    return future;
}

static gdrt_future_t *put_object(gdrt_t *rt, object_t *object, bool to_all, fault_t *fault)
{
    if (!(rt = client_enter(rt, fault)))
        return NULL;
    gdrt_future_t *future = client_post_object(rt, object);
    if (!future)
        FAIL_NO_HEAP(fault);
    else if (to_all)
        message_write(client_mail(rt->client), MSG_BROADCAST, &future->id, sizeof future->id);
    client_leave(rt->client, to_all);
    return future;
}

gdrt_future_t *client_send(gdrt_t *rt, object_t *object, const char *kind, uint32_t worker,
                           fault_t *fault)
{
    gdrt_future_t *here = put_object(rt, object, false, fault), *there = NULL;
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = kind, .inputs = &here, .n_inputs = 1,
                       .where = worker == ANY_WORKER ? 0 : GDRT_ON_WORKER(worker));
    if (here && !client_submit(rt, &desc, &there, fault)) {
        gdrt_release(there);
        there = NULL;
    }
    gdrt_release(here);
    return there;
}

/* In one piece if there is room, since tasks can then borrow it as it is. */
static object_t *copy_in(const gdrt_t *rt, const void *data, size_t size, bool to_share,
                         fault_t *fault)
{
    store_t *store = rt->client->config.store;
    const object_spec_t spec = {size, .patience = PATIENCE_FULL,
                                .travels_inline = size <= WIRE_MAX_INLINE};
    const bool is_large = store_is_large(store, size, false);
    object_t *object = to_share ? object_new_shared(store, size, NULL, 0, PATIENCE_FULL) : NULL;
    if (!object && !(is_large && size > pool_capacity(store->host) / 2))
        object = object_make(store, spec, fault);
    if (object) {
        copy_bytes(object->data, data, size);
        return object_shelve(store, object);
    }
    const object_t given = {.size = size, .data = (void *)data};
    if (is_large)
        object = object_gather_in_steps(store, &given, 0, size, false, fault);
    const bool can_spill = store->disk && !spec.travels_inline && size <= LARGEST_COPY;
    return !object && can_spill && fault->status == GDRT_ERR_MEMORY
               ? object_gather_to_disk(store, &given, fault)
               : object;
}

static gdrt_future_t *put(const char *call, gdrt_t *rt, const void *data, size_t size, bool to_all)
{
    fault_t fault;
    gdrt_future_t *future = NULL;
    if (!data && size) {
        FAIL(&fault, GDRT_ERR_INVALID, "the data is NULL, but its size is %zu", size);
    } else if (client_borrow(rt, &fault)) {
        const bool to_share = to_all ? size > WIRE_MAX_INLINE : size >= WIRE_MIN_SHARED;
        object_t *object = copy_in(rt, data, size, to_share, &fault);
        future = object ? put_object(rt, object, to_all, &fault) : NULL;
        object_release(object);
        if (future)
            future_key_by_content(future, data, size);
        client_return(rt);
    }
    if (!future)
        request_refuse(call, &future, 1, &fault);
    return future;
}

gdrt_future_t *gdrt_put(gdrt_t *rt, const void *data, size_t size)
{
    return put("gdrt_put", rt, data, size, false);
}

gdrt_future_t *gdrt_broadcast(gdrt_t *rt, const void *data, size_t size)
{
    return put("gdrt_broadcast", rt, data, size, true);
}

static bool check_items(const void *items, size_t item_size, size_t count, fault_t *fault)
{
    size_t size;
    if (__builtin_mul_overflow(item_size, count, &size) || size > INT64_MAX)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%zu items of %zu bytes are too large for memory; is the count negative?",
                    count, item_size);
    if (count && !item_size)
        return FAIL(fault, GDRT_ERR_INVALID, "there are %zu items, but item_size is 0", count);
    return items || !size ||
           FAIL(fault, GDRT_ERR_INVALID, "the items are NULL, but their size is %zu", size);
}

/* Returns how many pieces it has made. */
static uint32_t scatter(gdrt_t *rt, const char *items, size_t item_size, size_t count,
                        uint32_t n_pieces, gdrt_future_t **pieces, fault_t *fault)
{
    size_t offset = 0;
    for (uint32_t i = 0, worker = ANY_WORKER; i < n_pieces; i++) {
        worker = client_deal(rt, worker);
        const size_t size = (count / n_pieces + (i < count % n_pieces)) * item_size;
        object_t *piece = copy_in(rt, size ? items + offset : NULL, size, false, fault);
        pieces[i] = piece ? client_send(rt, piece, KIND_KEEP, worker, fault) : NULL;
        object_release(piece);
        if (!pieces[i])
            return i;
        future_key_by_content(pieces[i], size ? items + offset : NULL, size);
        offset += size;
    }
    return n_pieces;
}

gdrt_status_t gdrt_scatter(gdrt_t *rt, const void *items, size_t item_size, size_t count,
                           uint32_t n_pieces, gdrt_future_t **pieces)
{
    fault_t fault;
    if (!pieces)
        return fault_report(GDRT_ERR_INVALID, "gdrt_scatter: `pieces` is NULL");
    if (!n_pieces)
        return fault_report(GDRT_ERR_INVALID, "gdrt_scatter: n_pieces must be at least 1");
    if (!request_check_count(n_pieces, "n_pieces", &fault))
        return request_refuse("gdrt_scatter", pieces, 1, &fault);
    uint32_t made = 0;
    if (check_items(items, item_size, count, &fault) && client_borrow(rt, &fault)) {
        made = scatter(rt, items, item_size, count, n_pieces, pieces, &fault);
        client_return(rt);
    }
    return made == n_pieces
               ? GDRT_OK
               : request_refuse("gdrt_scatter", pieces + made, n_pieces - made, &fault);
}
