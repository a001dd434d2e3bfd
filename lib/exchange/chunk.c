#include "exchange/state.h"

chunk_t *chunk_new(gdrt_exchange_t *exchange, uint32_t rank, size_t message_size)
{
    chunk_t *chunk = malloc(sizeof *chunk + message_size);
    if (!chunk) {
        exchange->hub->is_out_of_memory = true;
        return NULL;
    }
    /* Field by field, since clearing its header would show in the time of a small step. */
    chunk->exchange = exchange;
    chunk->rank = rank;
    chunk->offset = chunk->size = 0;
    chunk->block = chunk->staging = NULL;
    memset(&chunk->bulk, 0, offsetof(bulk_t, link));
    chunk->bulk.peer = exchange->plan.peers[rank];
    list_init(&chunk->link);
    list_push_back(&exchange->chunks, &chunk->live_link);
    return chunk;
}

void chunk_free(chunk_t *chunk)
{
    if (chunk->staging) {
        pool_give(store_of(chunk->exchange)->transit, chunk->staging, chunk->size);
        *chunk->staging_tally -= chunk->size;
    }
    object_release(chunk->block);
    list_remove(&chunk->link);
    list_remove(&chunk->live_link);
    free(chunk);
}

bool chunk_stage(chunk_t *chunk, size_t *tally, fault_t *fault)
{
    chunk->staging = pool_take(store_of(chunk->exchange)->transit, chunk->size, fault);
    chunk->staging_tally = tally;
    *tally += chunk->staging ? chunk->size : 0;
    return chunk->staging;
}
