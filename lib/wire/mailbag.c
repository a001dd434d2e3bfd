#include "wire/mailbag.h"

static writer_t *prepare_batch(mailbag_t *bag, uint32_t peer)
{
    if (!ARRAY_RESERVE(bag->batches, bag->n_batches, (size_t)peer + 1) ||
        !ARRAY_RESERVE(bag->addressed, bag->addressed_capacity, bag->n_addressed + 1))
        return NULL;
    writer_t *batch = &bag->batches[peer];
    if (!batch->data && !batch->failed && bag->n_spares)
        *batch = bag->spares[--bag->n_spares];
    return batch;
}

writer_t *mailbag_address(mailbag_t *bag, uint32_t peer)
{
    writer_t *batch = prepare_batch(bag, peer);
    if (!batch) {
        bag->failed = true;
        bag->discard.size = 0;
        return &bag->discard;
    }
    if (!batch->size && !batch->failed)
        bag->addressed[bag->n_addressed++] = peer;
    return batch;
}

bool mailbag_reserve(mailbag_t *bag, uint32_t peer, size_t size)
{
    writer_t *batch = prepare_batch(bag, peer);
    if (!batch || batch->failed)
        return false;
    const bool ok = size <= batch->capacity - batch->size || writer_grow(batch, size);
    batch->failed = false;
    return ok;
}

void mailbag_post_id(mailbag_t *bag, uint32_t peer, uint32_t type, uint64_t id)
{
    message_write(mailbag_to(bag, peer), type, &id, sizeof id);
}

bool mailbag_take(mailbag_t *bag, uint32_t *peer, writer_t *batch)
{
    if (!bag->n_addressed)
        return false;
    *peer = bag->addressed[--bag->n_addressed];
    if (batch->data && ARRAY_RESERVE(bag->spares, bag->spares_capacity, bag->n_spares + 1))
        bag->spares[bag->n_spares++] = *batch;
    else
        writer_free(batch);
    *batch = bag->batches[*peer];
    bag->batches[*peer] = (writer_t){0};
    return true;
}

void mailbag_free(mailbag_t *bag)
{
    for (size_t i = 0; i < bag->n_batches; i++)
        writer_free(&bag->batches[i]);
    while (bag->n_spares)
        writer_free(&bag->spares[--bag->n_spares]);
    writer_free(&bag->discard);
    free(bag->spares);
    free(bag->batches);
    free(bag->addressed);
    *bag = (mailbag_t){0};
}
