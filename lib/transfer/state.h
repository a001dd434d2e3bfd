/* What the parts of transfer share: fetch.c receives, serve.c sends, and staging.c copies between
 * the GPU and the host. */
#ifndef GDRT_TRANSFER_STATE_H
#define GDRT_TRANSFER_STATE_H

#include "transfer/transfer.h"

enum {
    STAGING_CHUNK = 4 << 20,
    STAGING_STREAMS = GPU_STREAM_TASK, /* they come before it */
    STAGING_DEPTH = 8,                 /* chunks in the pipeline, in each direction */
};

/* A copy that is queued on a stream. */
typedef struct gpu_copy {
    list_t link;
    void *event;
    void (*finished)(struct gpu_copy *copy, const fault_t *fault);
} gpu_copy_t;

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

/* Calls `copy->finished` from a later poll, unless it fails here. */
bool staging_copy(transfer_t *transfer, gpu_copy_t *copy, gpu_stream_t stream, void *to,
                  const void *from, size_t size, fault_t *fault);
/* Waits for the queued copies, and calls nobody. */
void staging_drain(transfer_t *transfer);

void serve_advance(transfer_t *transfer);
void serve_free_all(transfer_t *transfer);
void fetch_advance(transfer_t *transfer);

#endif
