/* Copies to and from the GPU that the loop follows. They do not wait for tasks' streams. */
#ifndef GDRT_TRANSFER_STAGING_H
#define GDRT_TRANSFER_STAGING_H

#include "transfer/transfer.h"

/* A copy that is queued on a stream. */
typedef struct gpu_copy {
    list_t link;
    void *event;
    void (*finished)(struct gpu_copy *copy, const fault_t *fault);
} gpu_copy_t;

/* Needs the lock. Calls `copy->finished` from a later poll, unless it fails here. */
bool staging_copy(transfer_t *transfer, gpu_copy_t *copy, gpu_stream_t stream, void *to,
                  const void *from, size_t size, fault_t *fault);

#endif
