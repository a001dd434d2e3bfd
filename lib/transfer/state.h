/* What the parts of transfer share: fetch.c receives, landing.c finds room for that, serve.c sends,
 * and staging.c copies between the GPU and the host. */
#ifndef GDRT_TRANSFER_STATE_H
#define GDRT_TRANSFER_STATE_H

#include "transfer/staging.h"

enum { STAGING_STREAMS = GPU_STREAM_TASK }; /* they come before it */

struct transfer {
    loop_t *loop;
    net_t *net;
    store_t *store;
    bool direct;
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
    size_t n_staged_serves;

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

void serve_advance(transfer_t *transfer);
void serve_free_all(transfer_t *transfer);
void fetch_advance(transfer_t *transfer);

#endif
