/* Buffers that a lost peer may yet write to. See transfer.h for the rule. */
#include "base/clock.h"
#include "transfer/state.h"

#define GRACE SECOND /* for what a dead peer has left in a socket, which only goes to the host */

typedef struct impounded {
    list_t link;
    uint32_t peer;
    object_t *object;
    void *chunk; /* if there is no object */
    pool_t *transit;
    store_t *store; /* once it is abandoned */
    uint64_t due;
} impounded_t;

/* What must outlive its runtime. */
static list_t abandoned = {&abandoned, &abandoned};

/* Without heap memory the buffer is never used again, which is safe. */
static void keep(transfer_t *transfer, impounded_t buffer)
{
    impounded_t *kept = duplicate_bytes(&buffer, sizeof buffer);
    if (kept)
        list_push_back(&transfer->impounded, &kept->link);
}

void impound_object(transfer_t *transfer, uint32_t peer, object_t *object)
{
    if (!object->on_device)
        object_write_off(object);
    keep(transfer, (impounded_t){.peer = peer, .object = object, .due = NEVER});
}

void impound_chunk(transfer_t *transfer, uint32_t peer, void *staging)
{
    pool_t *transit = transfer->store->transit;
    pool_write_off(transit, staging, transfer->store->chunk_size);
    keep(transfer, (impounded_t){.peer = peer, .chunk = staging, .transit = transit, .due = NEVER});
}

static bool is_on_device(const impounded_t *kept)
{
    return kept->object && kept->object->on_device;
}

static void release(const transfer_t *transfer, impounded_t *kept)
{
    if (kept->chunk) {
        pool_write_back(kept->transit, transfer->store->chunk_size);
        pool_give(kept->transit, kept->chunk, transfer->store->chunk_size);
    } else if (!is_on_device(kept)) {
        object_write_back(kept->object);
    }
    object_release(kept->object);
    list_remove(&kept->link);
    free(kept);
}

void impound_poll(transfer_t *transfer)
{
    const uint64_t now = clock_now();
    if (now < transfer->next_release)
        return;
    transfer->next_release = now + GRACE / 10;
    LIST_EACH (link, &transfer->impounded) {
        impounded_t *kept = CONTAINER_OF(link, impounded_t, link);
        if (kept->due == NEVER && !net_may_write(transfer->net, kept->peer))
            kept->due = now + (is_on_device(kept) ? 0 : GRACE);
        if (now >= kept->due)
            release(transfer, kept);
    }
}

/* The application may go on, so even now those addresses cannot be given to anything else. */
void impound_end(transfer_t *transfer)
{
    bool keeps_objects = false, keeps_chunks = false;
    LIST_EACH (link, &transfer->impounded) {
        impounded_t *kept = CONTAINER_OF(link, impounded_t, link);
        if (kept->due != NEVER || is_on_device(kept)) {
            release(transfer, kept);
            continue;
        }
        keeps_objects |= kept->object != NULL;
        keeps_chunks |= kept->chunk != NULL;
        kept->store = transfer->store;
        list_remove(link);
        list_push_back(&abandoned, link);
    }
    if (keeps_objects)
        store_hold(transfer->store);
    if (keeps_chunks)
        transfer->store->transit = NULL;
}
