/* The CPUs that a job and its ranks are said to be confined to, on the command line. */
#ifndef GDRT_CLI_PLAN_MASKS_H
#define GDRT_CLI_PLAN_MASKS_H

#include "cli/plan/node.h"

/* Confines the node's job to the list of --allowed-cpus, such as "0-15,32-47". */
bool masks_allow(node_t *node, const char *list, fault_t *fault);

/* How many lists the value of --rank-cpus holds. */
uint32_t masks_count(const char *lists);

/* Binds each of a node's ranks to its list in --rank-cpus, as far as the job is allowed those. */
bool masks_bind(node_t *node, const char *lists, place_request_t *requests, uint32_t n_ranks,
                fault_t *fault);

#endif
