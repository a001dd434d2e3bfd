/* What the parts of transfer share: fetch.c receives, serve.c sends, and staging.c copies between
 * the GPU and the host. */
#ifndef GDRT_TRANSFER_STATE_H
#define GDRT_TRANSFER_STATE_H

#include "transfer/staging.h"

enum { STAGING_STREAMS = GPU_STREAM_TASK }; /* they come before it */

struct transfer {
    loop_t *loop;
    net_t *net;
    store_t *store;
    bool direct;
    link_stats_t stats;

    list_t fetches; /* that have more to ask for */
    size_t n_fetches, n_chunks, n_staged_chunks;

    list_t serving, awaiting_staging;
    size_t n_staged_serves;

    list_t copies[STAGING_STREAMS];
};

/* Waits for the queued copies, and calls nobody. */
void staging_drain(transfer_t *transfer);

void serve_advance(transfer_t *transfer);
void serve_free_all(transfer_t *transfer);
void fetch_advance(transfer_t *transfer);

#endif
