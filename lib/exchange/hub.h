/* A rank's collective exchanges, as the runtime sees them. Everything here needs the loop's lock,
 * unless it says otherwise. */
#ifndef GDRT_EXCHANGE_HUB_H
#define GDRT_EXCHANGE_HUB_H

#include "transfer/transfer.h"

#include <gdrt/exchange.h>

typedef struct hub hub_t;

/* All borrowed. */
typedef struct hub_config {
    loop_t *loop; /* which must never be freed, since a late call takes its lock */
    store_t *store;
    transfer_t *transfer;
    host_router_t *router;
    uint32_t router_threads;
    /* As loop_wait, for a wait that has gone on long enough for the thread to be put to use. */
    bool (*wait)(void *owner, bool (*is_done)(void *), void *arg, uint64_t deadline);
    void *owner;
} hub_config_t;

/* NULL when out of memory. */
hub_t *hub_new(const hub_config_t *config);
/* These two come without the lock, before the network closes and after the transfers have gone.
 * They accept NULL. The application's exchanges stay, for it to free. */
void hub_disconnect(hub_t *hub);
void hub_free(hub_t *hub);

typedef struct exchange_plan {
    uint64_t id; /* the same on all its ranks, and no other exchange's */
    uint32_t rank, size;
    const uint32_t *peers; /* by rank; copied */
    bool has_gpus;         /* some rank has one */
    bool is_direct;        /* every rank can hand device memory to UCX */
    bool is_tasks;         /* a task has made it */
} exchange_plan_t;

gdrt_exchange_t *hub_open(hub_t *hub, const exchange_plan_t *plan, fault_t *fault);
/* Waits for the steps of the exchanges that no task has made, and fails their peers' next ones. */
void hub_quit(hub_t *hub);
/* Fails every call from now on. */
void hub_lose(hub_t *hub, const fault_t *cause);

typedef struct hub_activity {
    uint64_t n_steps;   /* that its exchanges have begun */
    uint64_t open_step; /* the number of one that has not ended, or 0 */
} hub_activity_t;

hub_activity_t hub_activity(const hub_t *hub);

/* Takes over the packet. */
bool hub_on_packet(hub_t *hub, packet_t *packet, fault_t *fault);
/* First in a turn. */
activity_t hub_poll(hub_t *hub);
/* After what has arrived in it. A failure loses the job. */
bool hub_advance(hub_t *hub, fault_t *fault);

#endif
