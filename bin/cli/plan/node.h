/* A node to plan for: this machine, or the one in a topology file. */
#ifndef GDRT_CLI_PLAN_NODE_H
#define GDRT_CLI_PLAN_NODE_H

#include "cli/plan/remarks.h"
#include "place/place.h"

typedef struct node {
    const char *file; /* NULL for this machine */
    place_topology_t *topology;
    settings_t settings;
    const char *ucx_devices;     /* UCX_NET_DEVICES, if it is set and applies to the node */
    place_request_t worker;      /* what a worker would find there, if no launcher bound it */
    char notice[FAULT_TEXT_MAX]; /* that a job would log, or "" */
    remarks_t warnings, notes;
} node_t;

/* Takes the settings from the environment. `node` is all zero, and is closed even on failure. */
bool node_open(node_t *node, const char *file, fault_t *fault);
void node_close(node_t *node);

/* Fails, as a job would, if the settings name an interface that the node lacks. */
bool node_check_interfaces(const node_t *node, fault_t *fault);

#endif
