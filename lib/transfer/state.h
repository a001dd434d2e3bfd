/* What the parts of transfer share: fetch.c receives, landing.c finds room for that, serve.c sends,
 * staging.c copies between the GPU and the host, and impound.c keeps what lost peers may write to.
 */
#ifndef GDRT_TRANSFER_STATE_H
#define GDRT_TRANSFER_STATE_H

#include "transfer/staging.h"

enum { STAGING_STREAMS = GPU_STREAM_TASK }; /* they come before it */

struct transfer {
    loop_t *loop;
    net_t *net;
    store_t *store;
    bool direct, survives;
    bool has_stopped;
    bool pins_pages;      /* registering does */
    uint64_t withdrawals; /* of the pools, when their registrations were last pruned */
    link_stats_t stats;
    /* Two, since a large object's move must not hold up a transfer. */
    errands_t *chunk_errands, *room_errands;
    errand_t tidying, clearing;
    bool is_tidying, is_clearing;

    list_t fetches; /* that have more to ask for */
    size_t n_fetches, n_chunks, n_staged_chunks;

    list_t serving, awaiting_staging;
    size_t staged_serve_bytes;

    uint64_t n_losses; /* of peers, when the queues were last searched for them */
    list_t impounded;
    uint64_t next_release;

    list_t copies[STAGING_STREAMS];
};

/* Waits for the queued copies, and calls nobody. */
void staging_drain(transfer_t *transfer);

activity_t staging_poll(transfer_t *transfer);

/* Before UCX is given the bulk's data. A network card would move what a failed GPU has left. */
bool staging_check_gpu(const transfer_t *transfer, const bulk_t *bulk, fault_t *fault);

/* That of the pool which holds the bulk's data, if any. Give it back with transfer_unregister. */
void transfer_register(transfer_t *transfer, bulk_t *bulk);
void transfer_unregister(transfer_t *transfer, bulk_t *bulk);

typedef enum landing { LANDING_FOUND, LANDING_LATER, LANDING_FAILED } landing_t;
/* Gives the fetch an object or a place on disk; or takes it out of the queue, until it is worth
 * asking again. */
landing_t landing_find(fetch_t *fetch, fault_t *fault);
/* Once nothing is on its way there: what has landed, or NULL if the fetch has failed. */
object_t *landing_take(fetch_t *fetch, fault_t *fault);

/* Take over a buffer that a failed transfer has exposed to a peer. */
void impound_object(transfer_t *transfer, uint32_t peer, object_t *object);
void impound_chunk(transfer_t *transfer, uint32_t peer, void *staging);
void impound_poll(transfer_t *transfer);
void impound_end(transfer_t *transfer);

/* For an object that is not where it was said to be. */
static inline gdrt_status_t transfer_missing_status(const transfer_t *transfer)
{
    return transfer->survives ? GDRT_ERR_LOST : GDRT_ERR_INVALID;
}

/* These two end what is queued for lost peers. */
void serve_drop_lost(transfer_t *transfer);
void fetch_drop_lost(transfer_t *transfer);

void serve_advance(transfer_t *transfer);
void serve_free_all(transfer_t *transfer);
void fetch_advance(transfer_t *transfer);

#endif
