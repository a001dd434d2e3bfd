/* Moving objects between peers. The receiver pulls: it makes room and asks, and only then does a
 * rendezvous start, straight into its pool. Device memory goes to UCX as it is where both ends can
 * do that; otherwise it is pipelined through pinned host buffers.
 * Everything here needs the loop's lock. */
#ifndef GDRT_TRANSFER_TRANSFER_H
#define GDRT_TRANSFER_TRANSFER_H

#include "net/loop.h"
#include "store/store.h"
#include "transfer/link_stats.h"

typedef struct transfer transfer_t;

/* The caller fills in the first group, and keeps the struct alive until `finished` is called, which
 * is never from inside transfer_fetch. */
typedef struct fetch {
    const wire_object_t *source; /* not inline; must live as long */
    uint64_t offset, size;       /* a range of it, not empty */
    bool to_host;                /* otherwise device data stays on a device, if there is one */
    bool to_share;               /* a whole host object goes to shared memory, if it can */
    object_t *into;              /* if given, it goes there, and those two do not count */
    /* Gets a new object to release, or NULL and the reason. */
    void (*finished)(struct fetch *fetch, object_t *object, const fault_t *fault);

    list_t link;
    object_t *object;
    uint64_t requested;
    size_t n_chunks; /* in flight */
    fault_t *fault;
    bool failed;
} fetch_t;

/* `direct`: every GPU worker of the job can hand device memory to UCX. */
transfer_t *transfer_new(loop_t *loop, store_t *store, bool direct);
/* After the network has closed. No fetch may be under way. Accepts NULL. */
void transfer_free(transfer_t *transfer);

void transfer_fetch(transfer_t *transfer, fetch_t *fetch);
/* No fetch is under way. */
bool transfer_is_quiet(const transfer_t *transfer);

bool transfer_on_fetch(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault);
bool transfer_on_refused(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault);

/* Follows the staging copies. */
activity_t transfer_poll(transfer_t *transfer);
/* Asks for more data, as far as the window allows. */
void transfer_advance(transfer_t *transfer);

link_stats_t *transfer_stats(transfer_t *transfer);

#endif
