/* Who holds a copy of an object. Ordinarily a worker fetches its own from the owner (copies.c).
 *
 * A large object that many read is spread instead (spread.c), to sites: hosts, whose workers share
 * one copy, or for device memory single workers. A site's keeper fetches it from a site that has it
 * and is not sending, so the copies double in each round. */
#ifndef GDRT_SCHED_COPIES_H
#define GDRT_SCHED_COPIES_H

#include "sched/state.h"

enum { FEW_HOLDERS = 4 };

/* The workers, other than the owner, that have been told of an object. */
typedef struct copies {
    uint32_t n_holders;
    uint32_t few[FEW_HOLDERS];
    uint64_t *bits; /* for the rest */
    size_t n_words;
    struct spread *spread;
} copies_t;

typedef enum site_state {
    SITE_EMPTY,
    SITE_PRIVATE, /* the owner's, until a neighbour asks */
    SITE_PENDING,
    SITE_READY,
    SITE_FAILED, /* its workers fetch copies of their own */
} site_state_t;

typedef struct site {
    site_state_t state;
    bool is_asked;   /* its keeper owes a MSG_KEPT */
    bool is_orphan;  /* the keeper of its source was lost meanwhile */
    bool is_sending; /* scratch space */
    uint32_t keeper; /* a peer */
    uint32_t source; /* the site that it is fetching from, if any */
    uint32_t n_sends;
    uint32_t next; /* in a line of sites */
    wire_segment_t segment;
} site_t;

/* copies.c */
bool copies_held_by(const node_t *node, const worker_state_t *worker);
/* With `owner` as the peer to fetch it from. */
void copies_describe(const node_t *node, uint32_t owner, writer_t *message);

/* spread.c; for a node that has `copies`. */
/* Does nothing if there are too many spreads already. */
void spread_begin(sched_t *sched, node_t *node);
/* NULL unless the object is being spread, and that site is not empty. */
const site_t *spread_site(const node_t *node, const worker_state_t *worker);
/* Before the worker is noted as a holder. */
void spread_to(sched_t *sched, node_t *node, const worker_state_t *worker);
/* For a holder that is gone, and is no longer noted as one. */
void spread_do_without(sched_t *sched, node_t *node, const worker_state_t *worker);
/* Answers that keepers still owe will be ignored. */
void spread_end(sched_t *sched, node_t *node);
void spread_free(struct spread *spread);

#endif
