/* This process's copies of other peers' objects. Each is fetched once, however many tasks claim it,
 * and is kept in the store until the scheduler frees it. For an object that many read, the
 * scheduler makes one peer of each node its keeper, and the others attach the keeper's copy.
 * Everything here needs the loop's lock. */
#ifndef GDRT_TRANSFER_REPLICAS_H
#define GDRT_TRANSFER_REPLICAS_H

#include "transfer/transfer.h"

typedef struct replicas replicas_t;

/* Waits for an object. Withdraw it by removing its link. */
typedef struct claim {
    list_t link;
    /* Is lent the object, or is given NULL and the reason. */
    void (*settled)(struct claim *claim, object_t *object, const fault_t *fault);
} claim_t;

replicas_t *replicas_new(loop_t *loop, store_t *store, transfer_t *transfer);
/* No fetch may be under way. Settles no claim. Accepts NULL. */
void replicas_free(replicas_t *replicas);

/* For an object that is not in the store. Without a `description`, it waits for the scheduler to
 * say where the object is. False when out of memory. */
bool replicas_claim(replicas_t *replicas, uint64_t id, const wire_object_t *description,
                    claim_t *claim);

bool replicas_on_keep(replicas_t *replicas, reader_t *body, fault_t *fault);
bool replicas_on_attach(replicas_t *replicas, reader_t *body, fault_t *fault);
bool replicas_on_free(replicas_t *replicas, reader_t *body, fault_t *fault);
bool replicas_on_adopt(replicas_t *replicas, reader_t *body, fault_t *fault);
/* Fails at once the claims on what was to come from a peer that has been cut off. */
void replicas_on_gone(replicas_t *replicas, uint32_t peer);

/* Goes on moving objects into shared memory. */
activity_t replicas_poll(replicas_t *replicas);

#endif
