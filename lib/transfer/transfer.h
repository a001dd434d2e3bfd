/* Moving objects between peers. The receiver pulls: it makes room and asks, and only then does a
 * rendezvous start, straight into its pool. Device memory goes to UCX as it is where both ends can
 * do that. Anything else that cannot, such as what is spilled at one end or has no room at the
 * other, is pipelined through the transit pool, so a transfer never waits for memory.
 *
 * In a job that survives, a fetch fails with GDRT_ERR_LOST if its source is lost, unknown or this
 * rank itself, or no longer has an object of that id and size. net_cut_off is all that it takes.
 * A lost peer may only be stopped, and wake up to finish what it was writing. So:
 * - `into` is never shown to a peer, but filled through the transit pool. It is the caller's again
 *   as soon as the fetch has finished, however that went.
 * - Any other buffer that a failed transfer has exposed is impounded until the peer cannot write
 * any more. Host memory gives its pages and its share of the budget back at once, and only its
 *   addresses stay out of use. GPU memory stays taken.
 *
 * Everything here needs the loop's lock. */
#ifndef GDRT_TRANSFER_TRANSFER_H
#define GDRT_TRANSFER_TRANSFER_H

#include "net/loop.h"
#include "store/store.h"
#include "transfer/errands.h"
#include "transfer/link_stats.h"

typedef struct transfer transfer_t;

/* The caller fills in the first group, and keeps the struct alive until `finished` is called, which
 * is never from inside transfer_fetch. */
typedef struct fetch {
    const wire_object_t *source; /* another peer's, and not inline; must live as long */
    uint64_t offset, size;       /* a range of it, not empty; the whole, unless there is `into` */
    object_t *into;              /* if given, it goes there, and the next two do not count */
    bool to_share;               /* a host object goes to shared memory, if it can */
    bool is_needed_soon;         /* other data is spilled for it, rather than itself */
    /* Gets a new reference, to `into` or to a shelved object, or NULL and the reason. */
    void (*finished)(struct fetch *fetch, object_t *object, const fault_t *fault);

    list_t link;
    transfer_t *transfer;
    errand_t making_room;
    object_t *object;     /* where it lands, */
    disk_copy_t *on_disk; /* or else here */
    uint64_t requested;
    size_t n_chunks; /* in flight */
    bool is_chunked; /* at its owner's wish */
    bool has_made_room, holds_memory;
    fault_t *fault;
    bool failed, is_exposed;
} fetch_t;

/* `direct`: every GPU worker of the job can hand device memory to UCX. */
transfer_t *transfer_new(loop_t *loop, store_t *store, bool direct);
/* Before the heartbeats begin, since pinning a large pool that was taken whole takes long. */
void transfer_register_pools(transfer_t *transfer);
/* Without the lock, between the closing of the loop and of the network. Accepts NULL. */
void transfer_stop(transfer_t *transfer);
/* After the network has closed. No fetch may be under way. Accepts NULL. */
void transfer_free(transfer_t *transfer);

void transfer_fetch(transfer_t *transfer, fetch_t *fetch);
/* No fetch is under way. */
bool transfer_is_quiet(const transfer_t *transfer);
size_t transfer_count_fetches(const transfer_t *transfer);

bool transfer_on_fetch(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault);
bool transfer_on_in_chunks(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault);
bool transfer_on_refused(transfer_t *transfer, uint32_t from, reader_t *body, fault_t *fault);

/* Starts to bring a shelved object back to where it belongs. It may come to nothing. */
void transfer_restore(transfer_t *transfer, object_t *object);
/* What arrives inside messages cannot be refused. This starts to spill, if it has filled the host.
 */
void transfer_keep_room(transfer_t *transfer);
/* Now and then: gives back the registrations and the disk space that are no longer used. */
void transfer_tidy(transfer_t *transfer);

/* Follows the staging copies and the errands. */
activity_t transfer_poll(transfer_t *transfer);
/* Asks for more data, as far as the window allows. */
void transfer_advance(transfer_t *transfer);

link_stats_t *transfer_stats(transfer_t *transfer);

#endif
