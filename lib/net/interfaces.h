/* From the interfaces that the user names and the planner picks to the devices that UCX opens. */
#ifndef GDRT_NET_INTERFACES_H
#define GDRT_NET_INTERFACES_H

#include "base/fault.h"
#include "net/reach.h"

typedef struct interface_wishes {
    const char *workers, *scheduler; /* GDRT_INTERFACE and GDRT_SCHEDULER_INTERFACE, or "" */
    const char *ucx;                 /* UCX_NET_DEVICES, or NULL */
    const char *nearest;             /* the seat's, or "" */
    reach_t reach;                   /* all zero before the plan */
    bool works, schedules, single_host;
} interface_wishes_t;

/* A value for UCX_NET_DEVICES, or "" to leave the choice to UCX. */
typedef struct interface_list {
    char text[1024];
} interface_list_t;

/* An interface on an RDMA card, such as ib0, brings that card along. Fails with the valid choices
 * if one that the user named is missing or down. */
bool interfaces_choose(const interface_wishes_t *wishes, interface_list_t *devices, fault_t *fault);

/* Only checks the names that the user gave, as interface_wishes_t has them. */
bool interfaces_check(const char *workers, const char *scheduler, const char *ucx, fault_t *fault);

typedef struct interface_node {
    const char *sysfs; /* "/sys/class" */
    const link_t *links;
    size_t n_links;
    bool ucx_reads_routes; /* and so pairs only interfaces that reach each other: from 1.20 on */
} interface_node_t;

/* The same, on any node. */
bool interfaces_choose_on(const interface_node_t *node, const interface_wishes_t *wishes,
                          interface_list_t *devices, fault_t *fault);

#endif
