/* The chart of a job that has not been started, on nodes that are all alike. */
#ifndef GDRT_CLI_PLAN_FORECAST_H
#define GDRT_CLI_PLAN_FORECAST_H

#include "cli/plan/node.h"
#include "place/chart.h"

enum { FORECAST_MAX_PER_NODE = 1024, FORECAST_MAX_NODES = 16384, FORECAST_MAX_RANKS = 131072 };

/* Ranks fill one node after another. */
typedef struct shape {
    uint32_t n_nodes, ranks_per_node;
    bool scheduler_works;
} shape_t;

/* `rank_cpus` is the value of --rank-cpus, or NULL. */
place_chart_t *forecast_chart(node_t *node, shape_t shape, const char *rank_cpus, fault_t *fault);

#endif
