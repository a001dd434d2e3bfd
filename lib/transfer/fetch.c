/* The receiving side. A fetch is one chunk, or a pipeline of them if either end stages it. */
#include "store/spans.h"
#include "transfer/state.h"

enum {
    WINDOW = 64, /* chunks in flight; room is made only for these */
};

typedef struct chunk {
    transfer_t *transfer;
    fetch_t *fetch;
    void *target;
    void *staging;
    bool is_staged; /* at either end */
    bulk_t bulk;
    gpu_copy_t copy;
} chunk_t;

void transfer_fetch(transfer_t *transfer, fetch_t *fetch)
{
    fetch->object = NULL;
    fetch->requested = fetch->n_chunks = 0;
    fetch->fault = NULL;
    fetch->failed = false;
    list_push_back(&transfer->fetches, &fetch->link);
    transfer->n_fetches++;
}

static void note_fault(fetch_t *fetch, const fault_t *fault)
{
    if (!fetch->failed)
        fetch->fault = duplicate_bytes(fault, sizeof *fault);
    fetch->failed = true;
    list_remove(&fetch->link);
}

static void finish_if_settled(transfer_t *transfer, fetch_t *fetch)
{
    if (fetch->n_chunks || !list_is_empty(&fetch->link))
        return;
    transfer->n_fetches--;
    if (!fetch->failed) {
        fetch->finished(fetch, fetch->object, NULL);
        return;
    }
    fault_t fault;
    FAIL_NO_HEAP(&fault);
    if (fetch->fault)
        fault = *fetch->fault;
    fault_prefix(&fault, "fetching from rank %u", fetch->source->owner);
    free(fetch->fault);
    object_release(fetch->object);
    fetch->finished(fetch, NULL, &fault);
}

static void chunk_end(chunk_t *chunk, const fault_t *fault)
{
    transfer_t *transfer = chunk->transfer;
    fetch_t *fetch = chunk->fetch;
    if (chunk->staging)
        pool_give(transfer->store->pinned, chunk->staging, STAGING_CHUNK);
    transfer->n_staged_chunks -= chunk->is_staged;
    transfer->n_chunks--;
    fetch->n_chunks--;
    free(chunk);
    if (fault)
        note_fault(fetch, fault);
    finish_if_settled(transfer, fetch);
}

static void on_copied(gpu_copy_t *copy, const fault_t *fault)
{
    chunk_end(CONTAINER_OF(copy, chunk_t, copy), fault);
}

static void on_received(bulk_t *bulk)
{
    chunk_t *chunk = CONTAINER_OF(bulk, chunk_t, bulk);
    fault_t fault;
    if (bulk->error) {
        FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot receive: %s", bulk->error);
        chunk_end(chunk, &fault);
        return;
    }
    link_stats_add(&chunk->transfer->stats, bulk->peer, bulk->size, bulk->nanoseconds);
    if (!chunk->staging)
        chunk_end(chunk, NULL);
    else if (!staging_copy(chunk->transfer, &chunk->copy, GPU_STREAM_UPLOAD, chunk->target,
                           chunk->staging, bulk->size, &fault))
        chunk_end(chunk, &fault);
}

bool transfer_on_refused(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault)
{
    wire_failure_t refusal;
    if (!read_failure(body, &refusal))
        return reject_message(fault);
    bulk_t *bulk = net_forget(transfer->net, from, refusal.id);
    if (bulk) { /* otherwise it had begun, and UCX reports its failure here too */
        FAIL(fault, refusal.status, "%s", refusal.text);
        chunk_end(CONTAINER_OF(bulk, chunk_t, bulk), fault);
    }
    return true;
}

static bool lands_on_device(const transfer_t *transfer, const fetch_t *fetch)
{
    if (fetch->into)
        return fetch->into->on_device;
    return fetch->source->home == HOME_DEVICE && !fetch->to_host && transfer->store->gpu;
}

static bool is_staged(const transfer_t *transfer, const fetch_t *fetch)
{
    const bool from_device = fetch->source->home == HOME_DEVICE;
    const bool to_device = lands_on_device(transfer, fetch);
    return fetch->source->is_scattered ||
           ((from_device || to_device) && !(transfer->direct && from_device && to_device));
}

static bool ask_peer(chunk_t *chunk, uint64_t offset, fault_t *fault)
{
    transfer_t *transfer = chunk->transfer;
    const fetch_t *fetch = chunk->fetch;
    if (!net_knows(transfer->net, chunk->bulk.peer))
        return FAIL(fault, GDRT_ERR_INVALID, "there is no such rank");
    if (chunk->is_staged && fetch->object->on_device) {
        chunk->staging = pool_take(transfer->store->pinned, STAGING_CHUNK, fault);
        if (!chunk->staging)
            return false;
    }
    chunk->bulk.data = chunk->staging ? chunk->staging : chunk->target;
    chunk->bulk.on_device = fetch->object->on_device && !chunk->staging;
    if (!net_expect(transfer->net, &chunk->bulk))
        return FAIL_NO_HEAP(fault);
    const wire_fetch_t request = {.ticket = chunk->bulk.ticket,
                                  .id = fetch->source->id,
                                  .offset = offset,
                                  .size = chunk->bulk.size,
                                  .staged = chunk->is_staged};
    message_write(mailbag_to(loop_mailbag(transfer->loop), chunk->bulk.peer), MSG_FETCH, &request,
                  sizeof request);
    return true;
}

static object_t *find_own(const transfer_t *transfer, const fetch_t *fetch, fault_t *fault)
{
    object_t *object = store_find(transfer->store, fetch->source->id);
    if (object && object->size == fetch->source->size)
        return object;
    FAIL(fault, GDRT_ERR_INVALID, "the object has been freed");
    return NULL;
}

/* Within this process, to or from the GPU. */
static bool copy_own(chunk_t *chunk, uint64_t offset, fault_t *fault)
{
    const object_t *own = find_own(chunk->transfer, chunk->fetch, fault);
    if (!own)
        return false;
    const copy_target_t to = {chunk->target, chunk->fetch->object->on_device, GPU_STREAM_DOWNLOAD};
    if (own->spans) /* the empty copy marks the end of the spans' */
        return object_read(chunk->transfer->store, own, offset, chunk->bulk.size, to, fault) &&
               staging_copy(chunk->transfer, &chunk->copy, to.stream, to.data, to.data, 0, fault);
    return staging_copy(chunk->transfer, &chunk->copy, to.stream, to.data,
                        (const char *)own->data + offset, chunk->bulk.size, fault);
}

static object_t *take_own(transfer_t *transfer, const fetch_t *fetch, fault_t *fault)
{
    object_t *own = find_own(transfer, fetch, fault);
    if (own && own->spans && fetch->size < own->size)
        return object_gather(transfer->store, own, fetch->offset, fetch->size, own->on_device,
                             fault);
    return own ? object_slice(own, fetch->offset, fetch->size, fault) : NULL;
}

static bool make_room(transfer_t *transfer, fetch_t *fetch, fault_t *fault)
{
    const wire_object_t *source = fetch->source;
    const bool on_device = lands_on_device(transfer, fetch);
    if (fetch->into) {
        fetch->object = object_hold(fetch->into);
    } else if (source->owner == transfer->store->self &&
               on_device == (source->home == HOME_DEVICE)) {
        fetch->object = take_own(transfer, fetch, fault);
        fetch->requested = fetch->size;
    } else if (fetch->size == source->size) {
        if (fetch->to_share)
            fetch->object = object_new_shared(transfer->store, source->size,
                                              wire_object_meta(source), source->meta_size);
        if (!fetch->object)
            fetch->object = object_from_wire(transfer->store, source, on_device, fault);
    } else {
        fetch->object = object_new(transfer->store, fetch->size, on_device, NULL, 0, fault);
    }
    return fetch->object;
}

static void start_chunk(transfer_t *transfer, fetch_t *fetch)
{
    fault_t fault;
    chunk_t *chunk = malloc(sizeof *chunk);
    if (!chunk) {
        FAIL_NO_HEAP(&fault);
        note_fault(fetch, &fault);
        finish_if_settled(transfer, fetch);
        return;
    }
    const bool staged = is_staged(transfer, fetch);
    const uint64_t left = fetch->size - fetch->requested;
    const uint64_t offset = fetch->offset + fetch->requested;
    *chunk = (chunk_t){.transfer = transfer,
                       .fetch = fetch,
                       .target = (char *)fetch->object->data + fetch->requested,
                       .is_staged = staged,
                       .bulk = {.peer = fetch->source->owner,
                                .size = staged ? min_u64(left, STAGING_CHUNK) : left,
                                .finished = on_received},
                       .copy.finished = on_copied};
    transfer->n_staged_chunks += staged;
    transfer->n_chunks++;
    fetch->n_chunks++;
    fetch->requested += chunk->bulk.size;
    if (fetch->requested == fetch->size)
        list_remove(&fetch->link);
    const bool is_own = chunk->bulk.peer == transfer->store->self;
    if (!(is_own ? copy_own(chunk, offset, &fault) : ask_peer(chunk, offset, &fault)))
        chunk_end(chunk, &fault);
}

void fetch_advance(transfer_t *transfer)
{
    while (!list_is_empty(&transfer->fetches) && transfer->n_chunks < WINDOW) {
        fetch_t *fetch = CONTAINER_OF(transfer->fetches.next, fetch_t, link);
        if (is_staged(transfer, fetch) && transfer->n_staged_chunks >= STAGING_DEPTH)
            return;
        fault_t fault;
        if (!fetch->object && !make_room(transfer, fetch, &fault))
            note_fault(fetch, &fault);
        if (!fetch->failed && fetch->requested < fetch->size) {
            start_chunk(transfer, fetch);
        } else {
            list_remove(&fetch->link);
            finish_if_settled(transfer, fetch);
        }
    }
}
