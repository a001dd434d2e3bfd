/* What the sources of a shuffle have sent to one partition. A source's piece may come in parts. */
#ifndef GDRT_SHUFFLE_SHARES_H
#define GDRT_SHUFFLE_SHARES_H

#include "store/store.h"

typedef struct share {
    uint32_t source;
    size_t number;    /* in the order of their announcement */
    object_t *object; /* owned; NULL until it has arrived */
} share_t;

/* A zeroed one is empty. */
typedef struct shares {
    share_t *items;
    size_t count, capacity;
} shares_t;

/* Valid until the next is added. NULL when out of memory. */
share_t *shares_add(shares_t *shares, uint32_t source);
void shares_clear(shares_t *shares);

/* Once all have arrived: one piece for each source, NULL if it sent nothing. Clears the shares. */
object_t **shares_assemble(shares_t *shares, uint32_t n_sources, fault_t *fault);
/* Accepts NULL. */
void pieces_free(object_t **pieces, uint32_t n_sources);

#endif
