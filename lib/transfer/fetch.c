/* The receiving side. A fetch is one chunk, or a pipeline of them if either end stages it. */
#include "base/journal.h"
#include "transfer/state.h"

enum {
    WINDOW = 64, /* chunks in flight; room is made only for these */
    /* In a job that survives, so that a slow link shows signs of life. */
    LARGEST_STRETCH = 32 << 20,
};

typedef struct chunk {
    fetch_t *fetch;
    uint64_t offset; /* in what is fetched */
    void *staging;
    bool is_staged; /* at either end */
    bulk_t bulk;
    gpu_copy_t upload;
    errand_t writing;
    bool is_written;
    fault_t fault;
} chunk_t;

void transfer_fetch(transfer_t *transfer, fetch_t *fetch)
{
    *fetch =
        (fetch_t){fetch->source,   fetch->offset,         fetch->size,     fetch->into,
                  fetch->to_share, fetch->is_needed_soon, fetch->finished, .transfer = transfer};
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

static void finish_if_settled(fetch_t *fetch)
{
    if (fetch->n_chunks || !list_is_empty(&fetch->link))
        return;
    fetch->transfer->n_fetches--;
    fault_t fault;
    object_t *object = landing_take(fetch, &fault);
    if (object) {
        fetch->finished(fetch, object, NULL);
        return;
    }
    FAIL_NO_HEAP(&fault);
    if (fetch->fault)
        fault = *fetch->fault;
    fault_prefix(&fault, "fetching from rank %u", fetch->source->owner);
    free(fetch->fault);
    fetch->finished(fetch, NULL, &fault);
}

static void chunk_end(chunk_t *chunk, const fault_t *fault)
{
    fetch_t *fetch = chunk->fetch;
    transfer_t *transfer = fetch->transfer;
    transfer_unregister(transfer, &chunk->bulk);
    if (chunk->staging)
        pool_give(transfer->store->transit, chunk->staging, transfer->store->chunk_size);
    transfer->n_staged_chunks -= chunk->is_staged;
    transfer->n_chunks--;
    fetch->n_chunks--;
    if (fault)
        note_fault(fetch, fault);
    free(chunk);
    finish_if_settled(fetch);
}

static void on_uploaded(gpu_copy_t *copy, const fault_t *fault)
{
    chunk_end(CONTAINER_OF(copy, chunk_t, upload), fault);
}

static void write_chunk(errand_t *errand)
{
    chunk_t *chunk = CONTAINER_OF(errand, chunk_t, writing);
    chunk->is_written = disk_write(chunk->fetch->on_disk, chunk->offset, chunk->staging,
                                   chunk->bulk.size, &chunk->fault);
}

static void on_written(errand_t *errand)
{
    chunk_t *chunk = CONTAINER_OF(errand, chunk_t, writing);
    chunk_end(chunk, chunk->is_written ? NULL : &chunk->fault);
}

static bool pass_on(chunk_t *chunk, fault_t *fault)
{
    const fetch_t *fetch = chunk->fetch;
    if (fetch->on_disk)
        return errands_post(fetch->transfer->chunk_errands, &chunk->writing, fault);
    char *place = (char *)fetch->object->data + chunk->offset;
    if (fetch->object->on_device)
        return staging_copy(fetch->transfer, &chunk->upload, GPU_STREAM_UPLOAD, place,
                            chunk->staging, chunk->bulk.size, fault);
    memcpy(place, chunk->staging, chunk->bulk.size);
    chunk_end(chunk, NULL);
    return true;
}

static bool check_source(const fetch_t *fetch, fault_t *fault)
{
    const transfer_t *transfer = fetch->transfer;
    const uint32_t owner = fetch->source->owner;
    if (net_has_lost(transfer->net, owner))
        return FAIL(fault, GDRT_ERR_LOST, "that rank has been lost");
    return owner == transfer->store->self || net_knows(transfer->net, owner) ||
           FAIL(fault, transfer_missing_status(transfer), "there is no such rank");
}

static void on_broken(chunk_t *chunk)
{
    fetch_t *fetch = chunk->fetch;
    fault_t fault;
    if (check_source(fetch, &fault))
        FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot receive: %s", chunk->bulk.error);
    if (fetch->transfer->survives && chunk->bulk.is_exposed) {
        if (chunk->staging)
            impound_chunk(fetch->transfer, chunk->bulk.peer, chunk->staging);
        else
            fetch->is_exposed = true;
        chunk->staging = NULL;
    }
    chunk_end(chunk, &fault);
}

static void on_received(bulk_t *bulk)
{
    chunk_t *chunk = CONTAINER_OF(bulk, chunk_t, bulk);
    fault_t fault;
    if (bulk->error) {
        on_broken(chunk);
        return;
    }
    link_stats_add(&chunk->fetch->transfer->stats, bulk->peer, bulk->size, bulk->nanoseconds);
    journal_add_arrival(bulk->peer, bulk->size, bulk->nanoseconds);
    if (!chunk->staging)
        chunk_end(chunk, NULL);
    else if (!pass_on(chunk, &fault))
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

bool transfer_on_in_chunks(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault)
{
    bulk_t *bulk = net_forget(transfer->net, from, read_u64(body));
    if (!bulk) /* its letters may outlast a peer */
        return net_has_lost(transfer->net, from) || reject_message(fault);
    chunk_t *chunk = CONTAINER_OF(bulk, chunk_t, bulk);
    if (chunk->is_staged) {
        reject_message(fault);
        chunk_end(chunk, fault);
        return false;
    }
    fetch_t *fetch = chunk->fetch;
    if (!fetch->is_chunked && !fetch->failed) {
        fetch->is_chunked = true;
        fetch->requested = 0;
        list_remove(&fetch->link);
        list_push_front(&transfer->fetches, &fetch->link);
    }
    chunk_end(chunk, NULL);
    return true;
}

/* Its peer may not see where it lands. */
static bool is_shielded(const fetch_t *fetch)
{
    return fetch->into && fetch->transfer->survives;
}

static bool is_staged(const fetch_t *fetch)
{
    if (fetch->on_disk || fetch->is_chunked || fetch->source->is_scattered || is_shielded(fetch))
        return true;
    const bool from_device = fetch->source->home == HOME_DEVICE;
    const bool to_device = fetch->object->on_device;
    return (from_device || to_device) && !(fetch->transfer->direct && from_device && to_device);
}

static bool ask_peer(chunk_t *chunk, fault_t *fault)
{
    const fetch_t *fetch = chunk->fetch;
    transfer_t *transfer = fetch->transfer;
    if (fetch->on_disk || is_shielded(fetch) || (chunk->is_staged && fetch->object->on_device)) {
        chunk->staging = pool_take(transfer->store->transit, transfer->store->chunk_size, fault);
        if (!(chunk->bulk.data = chunk->staging))
            return false;
    } else {
        chunk->bulk.data = (char *)fetch->object->data + chunk->offset;
        chunk->bulk.on_device = fetch->object->on_device;
    }
    if (!staging_check_gpu(transfer, &chunk->bulk, fault))
        return false;
    transfer_register(transfer, &chunk->bulk);
    if (!net_expect(transfer->net, &chunk->bulk))
        return FAIL_NO_HEAP(fault);
    const wire_fetch_t request = {.ticket = chunk->bulk.ticket,
                                  .id = fetch->source->id,
                                  .whole_size = fetch->source->size,
                                  .offset = fetch->offset + chunk->offset,
                                  .size = chunk->bulk.size,
                                  .staged = chunk->is_staged};
    message_write(mailbag_to(loop_mailbag(transfer->loop), chunk->bulk.peer), MSG_FETCH, &request,
                  sizeof request);
    return true;
}

static void give_up(fetch_t *fetch, const fault_t *fault)
{
    note_fault(fetch, fault);
    finish_if_settled(fetch);
}

static void start_chunk(fetch_t *fetch)
{
    transfer_t *transfer = fetch->transfer;
    fault_t fault;
    chunk_t *chunk = malloc(sizeof *chunk);
    if (!chunk) {
        FAIL_NO_HEAP(&fault);
        give_up(fetch, &fault);
        return;
    }
    const bool staged = is_staged(fetch);
    const uint64_t most = staged               ? transfer->store->chunk_size
                          : transfer->survives ? LARGEST_STRETCH
                                               : UINT64_MAX;
    *chunk = (chunk_t){.fetch = fetch,
                       .offset = fetch->requested,
                       .is_staged = staged,
                       .bulk = {.peer = fetch->source->owner,
                                .size = min_u64(fetch->size - fetch->requested, most),
                                .finished = on_received},
                       .upload.finished = on_uploaded,
                       .writing = {.work = write_chunk, .done = on_written}};
    transfer->n_staged_chunks += staged;
    transfer->n_chunks++;
    fetch->n_chunks++;
    fetch->requested += chunk->bulk.size;
    if (fetch->requested == fetch->size)
        list_remove(&fetch->link);
    if (!ask_peer(chunk, &fault))
        chunk_end(chunk, &fault);
}

void fetch_drop_lost(transfer_t *transfer)
{
    list_t lost; /* apart, since their owners may start others */
    list_init(&lost);
    LIST_EACH (link, &transfer->fetches) {
        if (net_has_lost(transfer->net, CONTAINER_OF(link, fetch_t, link)->source->owner)) {
            list_remove(link);
            list_push_back(&lost, link);
        }
    }
    for (list_t *link; (link = list_pop_front(&lost));) {
        fetch_t *fetch = CONTAINER_OF(link, fetch_t, link);
        fault_t fault;
        check_source(fetch, &fault);
        give_up(fetch, &fault);
    }
}

void fetch_advance(transfer_t *transfer)
{
    while (!list_is_empty(&transfer->fetches) && transfer->n_chunks < WINDOW) {
        fetch_t *fetch = CONTAINER_OF(transfer->fetches.next, fetch_t, link);
        fault_t fault;
        if (!check_source(fetch, &fault)) {
            give_up(fetch, &fault);
        } else if (!fetch->object && !fetch->on_disk) {
            if (landing_find(fetch, &fault) == LANDING_FAILED)
                give_up(fetch, &fault);
        } else if (!is_staged(fetch) || transfer->n_staged_chunks < TRANSIT_DEPTH) {
            start_chunk(fetch);
        } else {
            return;
        }
    }
}
