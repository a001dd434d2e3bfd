/* What the steps of a start share. Each that can fail on one rank ends with all ranks agreeing on
 * it, so a bad node fails the whole job at once, with one message. */
#ifndef GDRT_RUNTIME_STARTUP_H
#define GDRT_RUNTIME_STARTUP_H

#include "net/interfaces.h"
#include "runtime/gpus.h"
#include "runtime/runtime.h"
#include "runtime/scheduler_file.h"

typedef struct startup {
    runtime_t *runtime;
    const group_t *group;
    bool works;
    bool forbids_tcp;        /* some rank does */
    bool only_surveys;       /* it stops once the ranks are seated */
    bool is_open;            /* it will have peers beyond its group, which may be on any host */
    bool spans_hosts;        /* its group does, or its predecessor's did */
    member_t me;             /* so far as it is known */
    scheduler_file_t ticket; /* how a newcomer reaches the job, and a founder's heir will */
    gpus_t gpus;
    reach_t reach;
    uint32_t workers_on_node, node_leader;
    fault_t fault;
} startup_t;

static inline bool startup_agree(const startup_t *startup, bool ok)
{
    return group_agree(startup->group, ok, &startup->fault) && ok;
}

/* configuring.c. The first is collective, and has the founders agree on their charter. */
bool configuring_settle(startup_t *startup);
/* For a process that is no rank. */
bool configuring_settle_alone(startup_t *startup);

/* opening.c. The first is collective: it opens the device, sets the budgets, and does the rest. */
bool opening_settle(startup_t *startup);
bool opening_choose_interfaces(startup_t *startup, interface_list_t *devices);
bool opening_device(startup_t *startup);
bool opening_store_and_net(startup_t *startup);

/* founding.c. Collective. Makes the roster, and the scheduler's links. */
bool founding_meet(startup_t *startup);

/* knocking.c */
/* Collective. Waits for the file of a job that would admit these ranks, and sets the ticket. Only
 * the first rank fails, with a fault that it has not logged. */
bool knocking_find_job(startup_t *startup, const char *path);
/* Whether the job of that file is alive and not ending. */
bool knocking_is_answered(startup_t *startup, const scheduler_file_t *file);
/* Its facts, as JSON. Fails as net_knock does, or with GDRT_ERR_STOPPED. */
letter_t *knocking_ask_status(startup_t *startup, const scheduler_file_t *file);
/* Has the job of the ticket admit this process, and takes its charter and roster. */
bool knocking_enter(startup_t *startup);

/* publishing.c. They do nothing except on the rank that publishes. */
bool publishing_check(startup_t *startup);
bool publishing_write(startup_t *startup);

/* papers.c. What a supervised process leaves for its heir. */
bool papers_lodge(startup_t *startup);
/* Sets the ticket, the member, the seat and the budgets. */
bool papers_read(startup_t *startup, const void *papers, size_t size);
/* Then finds that seat's GPU again, and binds the calling thread. */
bool papers_take_seat(startup_t *startup);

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
/* The same for a newcomer, once it has been admitted. */
bool transports_check_newcomer(startup_t *startup);
/* Collective, before any connection. Fails if the scheduler has too few descriptors for its peers,
 * and warns if another rank may have. */
bool transports_count_sockets(startup_t *startup);

#endif
