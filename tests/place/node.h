/* The ranks of one node, and their plan. Tests get an empty one as their cmocka state. */
#ifndef GDRT_TESTS_PLACE_NODE_H
#define GDRT_TESTS_PLACE_NODE_H

#include "machine.h"

enum { NODE_MAX_RANKS = 320 };

typedef struct node {
    place_topology_t *topology;
    uint32_t n_ranks;
    place_request_t requests[NODE_MAX_RANKS];
    place_seat_t seats[NODE_MAX_RANKS];
    place_report_t report;
    char warning[sizeof(place_warnings_t)]; /* the report's, a line each */
    fault_t fault;
} node_t;

int node_set_up(void **state);
int node_tear_down(void **state);
#define NODE_TEST(test) cmocka_unit_test_setup_teardown(test, node_set_up, node_tear_down)

/* Starts afresh on a made-up machine. */
node_t *node_on(void **state, machine_t machine);

/* Each adds ranks that were started with the mask `cpus`. A worker sees GPUs 0 to n_gpus - 1. */
place_request_t *node_add_scheduler(node_t *node, const char *cpus);
place_request_t *node_add_worker(node_t *node, const char *cpus, unsigned n_gpus);
void node_add_workers(node_t *node, unsigned count, const char *cpus, unsigned n_gpus);

bool node_try_plan(node_t *node);
/* Fails the test if there is no plan. */
void node_plan(node_t *node);

/* The bus id of a rank's GPU, or "none". */
const char *node_gpu(const node_t *node, uint32_t rank);

#endif
