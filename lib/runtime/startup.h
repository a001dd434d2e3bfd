/* What the steps of a start share. Each that can fail on one rank ends with all ranks agreeing on
 * it, so a bad node fails the whole job at once, with one message. */
#ifndef GDRT_RUNTIME_STARTUP_H
#define GDRT_RUNTIME_STARTUP_H

#include "net/reach.h"
#include "runtime/gpus.h"
#include "runtime/runtime.h"

/* What rank 0 decides for all. */
typedef struct charter {
    net_token_t token;
    uint64_t job_id;
    uint64_t liveness_timeout;
    uint64_t kind_names_size;
} charter_t;

typedef struct startup {
    runtime_t *runtime;
    const group_t *group;
    bool works;
    bool forbids_tcp;  /* some rank does */
    bool only_surveys; /* it stops once the ranks are seated */
    charter_t charter;
    writer_t kind_names;
    gpus_t gpus;
    reach_t reach;
    uint32_t workers_on_node, node_leader;
    fault_t fault;
} startup_t;

static inline bool startup_agree(const startup_t *startup, bool ok)
{
    return group_agree(startup->group, ok, &startup->fault) && ok;
}

/* seating.c. Collective. Finds the rank's GPU and cores, and binds the calling thread to those. */
bool seating_settle(startup_t *startup);
/* networks.c. Collective. They fill in `reach`: the one before the plan, the other after it. */
bool networks_compare(startup_t *startup, bool moves_data);
bool networks_share_choices(startup_t *startup);
/* charting.c. Collective. Gives rank 0 the job's chart, and logs its warnings. */
bool charting_draw(startup_t *startup, place_report_t *report);
/* budgeting.c. Collective, once every rank has opened its device, and before any takes its pools.
 * Fills in the rank's share of memory, and a worker's budgets. */
bool budgeting_settle(startup_t *startup);
/* transports.c. Collective, once the peers are known. Fails if data would go by TCP, and that is
 * forbidden. */
bool transports_check(startup_t *startup);
/* Collective, before any connection. Fails if the scheduler has too few descriptors for its peers,
 * and warns if another rank may have. */
bool transports_count_sockets(startup_t *startup);

#endif
