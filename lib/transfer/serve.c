/* The sending side. The receiver has its buffer ready before it asks, so a send always ends. */
#include "store/spans.h"
#include "transfer/state.h"

typedef struct serve {
    list_t link;
    transfer_t *transfer;
    object_t *object;
    void *staging;
    bulk_t bulk;
    gpu_copy_t download;
} serve_t;

static void serve_free(serve_t *serve)
{
    if (serve->staging) {
        pool_give(serve->transfer->store->pinned, serve->staging, STAGING_CHUNK);
        serve->transfer->n_staged_serves--;
    }
    list_remove(&serve->link);
    object_release(serve->object);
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
    if (!bulk->error) {
        serve_free(serve);
        return;
    }
    fault_t fault;
    FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot send: %s", bulk->error);
    give_up(serve, &fault);
}

static void on_downloaded(gpu_copy_t *copy, const fault_t *fault)
{
    serve_t *serve = CONTAINER_OF(copy, serve_t, download);
    if (fault) {
        give_up(serve, fault);
        return;
    }
    serve->bulk.data = serve->staging;
    serve->bulk.on_device = false;
    net_send_bulk(serve->transfer->net, &serve->bulk);
}

void serve_advance(transfer_t *transfer)
{
    while (transfer->n_staged_serves < STAGING_DEPTH &&
           !list_is_empty(&transfer->awaiting_staging)) {
        serve_t *serve = CONTAINER_OF(list_pop_front(&transfer->awaiting_staging), serve_t, link);
        list_push_back(&transfer->serving, &serve->link);
        fault_t fault;
        serve->staging = pool_take(transfer->store->pinned, STAGING_CHUNK, &fault);
        transfer->n_staged_serves += serve->staging != NULL;
        if (!serve->staging ||
            !staging_copy(transfer, &serve->download, GPU_STREAM_DOWNLOAD, serve->staging,
                          serve->bulk.data, serve->bulk.size, &fault))
            give_up(serve, &fault);
    }
}

bool transfer_on_fetch(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault)
{
    const wire_fetch_t *request = READ(body, wire_fetch_t);
    if (!request)
        return reject_message(fault);
    object_t *object = store_find(transfer->store, request->id);
    if (!object) { /* as happens to the pieces of a shuffle that has failed */
        FAIL(fault, GDRT_ERR_INVALID, "the object has been freed");
        refuse(transfer, from, request->ticket, fault);
        return true;
    }
    const bool is_staged = object->on_device && (request->staged || !transfer->direct);
    if (!request->size || request->offset > object->size ||
        request->size > object->size - request->offset ||
        (is_staged && request->size > STAGING_CHUNK))
        return reject_message(fault);
    const size_t offset = object->spans ? 0 : request->offset;
    object = object->spans ? object_gather(transfer->store, object, request->offset, request->size,
                                           object->on_device, fault)
                           : object_hold(object);
    if (!object) {
        refuse(transfer, from, request->ticket, fault);
        return true;
    }
    serve_t *serve = malloc(sizeof *serve);
    if (!serve) {
        object_release(object);
        return FAIL_NO_HEAP(fault);
    }
    *serve = (serve_t){.transfer = transfer,
                       .object = object,
                       .bulk = {.peer = from,
                                .ticket = request->ticket,
                                .data = (char *)object->data + offset,
                                .size = request->size,
                                .on_device = object->on_device,
                                .finished = on_sent},
                       .download.finished = on_downloaded};
    list_push_back(is_staged ? &transfer->awaiting_staging : &transfer->serving, &serve->link);
    if (!is_staged)
        net_send_bulk(transfer->net, &serve->bulk);
    return true;
}

void serve_free_all(transfer_t *transfer)
{
    for (list_t *link; (link = list_pop_front(&transfer->serving)) ||
                       (link = list_pop_front(&transfer->awaiting_staging));)
        serve_free(CONTAINER_OF(link, serve_t, link));
}
