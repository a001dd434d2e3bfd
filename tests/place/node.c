#include "node.h"

#include <stdlib.h>

int node_set_up(void **state)
{
    *state = calloc(1, sizeof(node_t));
    return *state ? 0 : -1;
}

int node_tear_down(void **state)
{
    node_t *node = *state;
    place_topology_free(node->topology);
    free(node);
    return 0;
}

node_t *node_on(void **state, machine_t machine)
{
    node_t *node = *state;
    /* Loading first keeps hwloc's plug-ins in memory, which makes thousands of loads quick. */
    place_topology_t *topology = machine_load(&machine);
    place_topology_free(node->topology);
    node->topology = topology;
    node->n_ranks = 0;
    return node;
}

place_request_t *node_add_scheduler(node_t *node, const char *cpus)
{
    assert_true(node->n_ranks < NODE_MAX_RANKS);
    place_request_t *request = &node->requests[node->n_ranks];
    *request = (place_request_t){.rank = node->n_ranks++, .cpus = cpus_parse(cpus)};
    request->job_cpus = request->cpus;
    return request;
}

place_request_t *node_add_worker(node_t *node, const char *cpus, unsigned n_gpus)
{
    place_request_t *request = node_add_scheduler(node, cpus);
    request->works = true;
    request->n_gpus = n_gpus;
    for (unsigned i = 0; i < n_gpus; i++)
        request->gpus[i] = machine_gpu(i);
    return request;
}

void node_add_workers(node_t *node, unsigned count, const char *cpus, unsigned n_gpus)
{
    for (unsigned i = 0; i < count; i++)
        node_add_worker(node, cpus, n_gpus);
}

bool node_try_plan(node_t *node)
{
    const bool ok = place_plan(node->topology, node->requests, node->n_ranks, node->seats,
                               &node->report, &node->fault);
    *node->warning = '\0';
    for (int concern = 0; concern < PLACE_CONCERN_COUNT; concern++)
        if (*node->report.warnings.lines[concern])
            text_append(node->warning, sizeof node->warning, "%s%s", *node->warning ? "\n" : "",
                        node->report.warnings.lines[concern]);
    return ok;
}

void node_plan(node_t *node)
{
    if (!node_try_plan(node))
        fail_msg("%s", node->fault.text);
}

const char *node_gpu(const node_t *node, uint32_t rank)
{
    const int32_t gpu = node->seats[rank].gpu;
    return gpu == PLACE_NO_GPU ? "none" : node->requests[rank].gpus[gpu].bus_id;
}
