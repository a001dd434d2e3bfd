/* The sending side. The receiver has its buffer ready before it asks, so a send always ends. */
#include "store/access.h"
#include "store/shelf.h"
#include "transfer/state.h"

typedef struct serve {
    list_t link;
    transfer_t *transfer;
    object_t *object;
    uint64_t offset;
    object_t *range; /* at hand, while it is sent or downloaded */
    void *staging;
    bulk_t bulk;
    gpu_copy_t download;
    errand_t reading;
    bool is_read;
    fault_t fault;
} serve_t;

static void let_go_of_range(serve_t *serve)
{
    if (!serve->range)
        return;
    object_release(serve->range);
    serve->range = NULL;
    shelves_end_use(serve->transfer->store->shelves);
}

/* A peer that has joined may ask for larger chunks than this one's own. */
static size_t staging_size(const serve_t *serve)
{
    return max_u64(serve->bulk.size, serve->transfer->store->chunk_size);
}

static void serve_free(serve_t *serve)
{
    transfer_t *transfer = serve->transfer;
    transfer_unregister(transfer, &serve->bulk);
    if (serve->staging) {
        pool_give(transfer->store->transit, serve->staging, staging_size(serve));
        transfer->staged_serve_bytes -= staging_size(serve);
    }
    list_remove(&serve->link);
    object_release(serve->object);
    let_go_of_range(serve);
    free(serve);
}

static void refuse(transfer_t *transfer, uint32_t peer, uint64_t ticket, const fault_t *fault)
{
    write_failure(mailbag_to(loop_mailbag(transfer->loop), peer), MSG_REFUSED,
                  &(wire_failure_t){ticket, fault->status, fault->text});
}

static void give_up(serve_t *serve, const fault_t *fault)
{
    refuse(serve->transfer, serve->bulk.peer, serve->bulk.ticket, fault);
    serve_free(serve);
}

static void on_sent(bulk_t *bulk)
{
    serve_t *serve = CONTAINER_OF(bulk, serve_t, bulk);
    if (!bulk->error || serve->transfer->survives) { /* where the peer is lost with it */
        serve_free(serve);
        return;
    }
    fault_t fault;
    FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot send: %s", bulk->error);
    give_up(serve, &fault);
}

static void send_from(serve_t *serve, void *data, bool on_device)
{
    serve->bulk.data = data;
    serve->bulk.on_device = on_device;
    fault_t fault;
    if (!staging_check_gpu(serve->transfer, &serve->bulk, &fault)) {
        give_up(serve, &fault);
        return;
    }
    transfer_register(serve->transfer, &serve->bulk);
    net_send_bulk(serve->transfer->net, &serve->bulk);
}

static void on_downloaded(gpu_copy_t *copy, const fault_t *fault)
{
    serve_t *serve = CONTAINER_OF(copy, serve_t, download);
    let_go_of_range(serve);
    if (fault)
        give_up(serve, fault);
    else
        send_from(serve, serve->staging, false);
}

static void read_chunk(errand_t *errand)
{
    serve_t *serve = CONTAINER_OF(errand, serve_t, reading);
    store_t *store = serve->transfer->store;
    shelves_begin_use(store->shelves);
    serve->is_read = object_copy_out(store, serve->object, serve->offset, serve->bulk.size,
                                     serve->staging, false, &serve->fault);
    shelves_end_use(store->shelves);
}

static void on_read(errand_t *errand)
{
    serve_t *serve = CONTAINER_OF(errand, serve_t, reading);
    if (serve->transfer->has_stopped)
        return;
    if (serve->object->on_device)
        serve->transfer->stats.staged_bytes += serve->bulk.size;
    if (serve->is_read)
        send_from(serve, serve->staging, false);
    else
        give_up(serve, &serve->fault);
}

/* Another library's memory, or another process's, may be read-only, which a network card cannot
 * register. */
static bool may_go_to_network(const object_t *range)
{
    const object_t *whole = range->whole ? range->whole : range;
    return !whole->spans && (!whole->segment.stamp || whole->pool);
}

static bool find_range(serve_t *serve)
{
    shelves_t *shelves = serve->transfer->store->shelves;
    shelves_begin_use(shelves);
    if (!(serve->range = object_peek(serve->object, serve->offset, serve->bulk.size)))
        shelves_end_use(shelves);
    return serve->range;
}

static bool stage(serve_t *serve, fault_t *fault)
{
    transfer_t *transfer = serve->transfer;
    if (!(serve->staging = pool_take(transfer->store->transit, staging_size(serve), fault)))
        return false;
    transfer->staged_serve_bytes += staging_size(serve);
    if (find_range(serve) && serve->range->on_device)
        return staging_copy(transfer, &serve->download, GPU_STREAM_DOWNLOAD, serve->staging,
                            serve->range->data, serve->bulk.size, fault);
    let_go_of_range(serve);
    return errands_post(transfer->chunk_errands, &serve->reading, fault);
}

void serve_advance(transfer_t *transfer)
{
    while (transfer->staged_serve_bytes < TRANSIT_DEPTH * transfer->store->chunk_size &&
           !list_is_empty(&transfer->awaiting_staging)) {
        serve_t *serve = CONTAINER_OF(list_pop_front(&transfer->awaiting_staging), serve_t, link);
        list_push_back(&transfer->serving, &serve->link);
        fault_t fault;
        if (!stage(serve, &fault))
            give_up(serve, &fault);
    }
}

void serve_drop_lost(transfer_t *transfer)
{
    LIST_EACH (link, &transfer->awaiting_staging) {
        serve_t *serve = CONTAINER_OF(link, serve_t, link);
        if (net_has_lost(transfer->net, serve->bulk.peer))
            serve_free(serve);
    }
}

static void start(serve_t *serve, bool is_staged)
{
    transfer_t *transfer = serve->transfer;
    if (find_range(serve) && may_go_to_network(serve->range) &&
        (!serve->range->on_device || (transfer->direct && !is_staged))) {
        list_push_back(&transfer->serving, &serve->link);
        send_from(serve, serve->range->data, serve->range->on_device);
        return;
    }
    let_go_of_range(serve);
    list_push_back(&transfer->awaiting_staging, &serve->link);
    if (serve->bulk.size > (is_staged ? LARGEST_CHUNK : transfer->store->chunk_size)) {
        mailbag_post_id(loop_mailbag(transfer->loop), serve->bulk.peer, MSG_IN_CHUNKS,
                        serve->bulk.ticket);
        serve_free(serve);
    }
}

static object_t *find_object(const transfer_t *transfer, const wire_fetch_t *request,
                             fault_t *fault)
{
    object_t *object = store_find(transfer->store, request->id);
    if (!object) /* as happens to the pieces of a shuffle that has failed */
        FAIL(fault, transfer_missing_status(transfer), "the object has been freed");
    else if (object->size != request->whole_size)
        FAIL(fault, transfer_missing_status(transfer),
             "the object has %zu bytes and not %zu, so it has been made again, differently",
             object->size, (size_t)request->whole_size);
    else
        return object;
    return NULL;
}

bool transfer_on_fetch(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault)
{
    const wire_fetch_t *request = READ(body, wire_fetch_t);
    if (!request || !request->size || request->offset > request->whole_size ||
        request->size > request->whole_size - request->offset)
        return reject_message(fault);
    object_t *object = find_object(transfer, request, fault);
    serve_t *serve = object ? malloc(sizeof *serve) : NULL;
    if (!serve) {
        if (object)
            FAIL_NO_HEAP(fault);
        refuse(transfer, from, request->ticket, fault);
        return true;
    }
    *serve = (serve_t){.transfer = transfer,
                       .object = object_hold(object),
                       .offset = request->offset,
                       .bulk = {.peer = from,
                                .ticket = request->ticket,
                                .size = request->size,
                                .finished = on_sent},
                       .download.finished = on_downloaded,
                       .reading = {.work = read_chunk, .done = on_read}};
    start(serve, request->staged);
    return true;
}

void serve_free_all(transfer_t *transfer)
{
    for (list_t *link; (link = list_pop_front(&transfer->serving)) ||
                       (link = list_pop_front(&transfer->awaiting_staging));)
        serve_free(CONTAINER_OF(link, serve_t, link));
}
