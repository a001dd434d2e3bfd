/* Messages waiting to leave, in one batch for each peer. Components only ever write here; the
 * loop, or a simulation, carries the batches away. A zeroed mailbag is empty. */
#ifndef GDRT_WIRE_MAILBAG_H
#define GDRT_WIRE_MAILBAG_H

#include "wire/codec.h"

typedef struct mailbag {
    writer_t *batches; /* by peer */
    size_t n_batches;
    uint32_t *addressed; /* the peers whose batch is not empty */
    size_t n_addressed, addressed_capacity;
    writer_t *spares; /* empty buffers; the last is the likeliest to be in the cache */
    size_t n_spares, spares_capacity;
    writer_t discard; /* takes the writes that there is no memory for */
    bool failed;
} mailbag_t;

writer_t *mailbag_address(mailbag_t *bag, uint32_t peer);

/* The batch for a peer; write at least one message to it. Valid until the next call. */
static inline writer_t *mailbag_to(mailbag_t *bag, uint32_t peer)
{
    return peer < bag->n_batches && bag->batches[peer].size ? &bag->batches[peer]
                                                            : mailbag_address(bag, peer);
}

/* Makes room for `size` bytes to a peer. Unlike a write that finds none, a failure loses no mail.
 */
bool mailbag_reserve(mailbag_t *bag, uint32_t peer, size_t size);

/* A whole message whose body is one number. */
void mailbag_post_id(mailbag_t *bag, uint32_t peer, uint32_t type, uint64_t id);

/* Trades some waiting batch for `batch`, which must be empty. False if none waits. */
bool mailbag_take(mailbag_t *bag, uint32_t *peer, writer_t *batch);

void mailbag_free(mailbag_t *bag);

#endif
