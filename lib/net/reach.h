/* Which of a node's IP interfaces lead to the other nodes of its job. Two interfaces are taken to
 * reach each other if they share a subnet, or a name, as those of a routed network do. */
#ifndef GDRT_NET_REACH_H
#define GDRT_NET_REACH_H

#include "base/links.h"

enum { REACH_MAX_LINKS = 32, REACH_LIST_SIZE = 480 };

/* An interface, in few enough bytes for every rank to hear of all. All zero stands for none. */
typedef struct reach_mark {
    uint32_t name, network;
} reach_mark_t;

/* The interfaces of a node. One with none rules nothing out. */
typedef struct reach_node {
    uint32_t count;
    reach_mark_t marks[REACH_MAX_LINKS];
} reach_node_t;

/* What a rank learns about its own interfaces, as lists of names. */
typedef struct reach {
    char avoided[REACH_LIST_SIZE]; /* on a network that some node lacks */
    char spares[REACH_LIST_SIZE];  /* that lead to a peer which the rank's nearest does not */
    bool has_strangers;            /* peers that none is known to lead to */
} reach_t;

reach_node_t reach_describe(const link_t *links, size_t n_links);
reach_mark_t reach_mark_named(const link_t *links, size_t n_links, const char *name);

/* Sets `avoided`, unless that would leave no interface: there may be routes that we cannot see. */
void reach_find_avoided(reach_t *reach, const link_t *links, size_t n_links,
                        const reach_node_t *nodes, size_t n_nodes);
bool reach_avoids(const reach_t *reach, const char *name);

/* Sets `spares` and `has_strangers`, from the interfaces that this rank and its peers have. */
void reach_find_spares(reach_t *reach, const link_t *links, size_t n_links, reach_mark_t nearest,
                       const reach_mark_t *peers, size_t n_peers);

#endif
