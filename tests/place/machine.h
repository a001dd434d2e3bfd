/* Made-up machines, written as hwloc XML and loaded as a user's file would be. */
#ifndef GDRT_TESTS_PLACE_MACHINE_H
#define GDRT_TESTS_PLACE_MACHINE_H

#include "place/cpus.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { MACHINE_MAX_GPUS = 16, MACHINE_MAX_NICS = 8 };

typedef enum machine_link {
    LINK_INFINIBAND,
    LINK_ROCE,
    LINK_ETHERNET,
    LINK_VIRTUAL
} machine_link_t;

typedef struct machine_nic {
    const char *name; /* NULL ends the list */
    unsigned node;
    machine_link_t link;
    bool is_down;          /* only an RDMA card can say so */
    const char *interface; /* that runs over an RDMA card, or NULL */
    unsigned bridge;       /* devices of one node with the same number, above 0, share a bridge */
    unsigned speed;        /* GB/s */
} machine_nic_t;

/* CPUs are numbered as Linux does on x86: first one thread of every core, then the second thread of
 * every core. Fields and functions count NUMA nodes and cores from 0, through the whole machine. */
typedef struct machine {
    unsigned sockets;
    unsigned cores;       /* in each socket */
    unsigned threads;     /* in each core */
    unsigned nodes;       /* NUMA nodes in each socket, which divide its cores; 0 for one */
    unsigned gap;         /* unused OS indexes before each CPU and each NUMA node */
    bool has_bare_memory; /* NUMA nodes without CPUs: a GPU's in each socket, and one apart */
    unsigned n_gpus;
    unsigned gpu_node[MACHINE_MAX_GPUS], gpu_bridge[MACHINE_MAX_GPUS];
    machine_nic_t nics[MACHINE_MAX_NICS + 1];
    const char *more_xml; /* objects to put in the first NUMA node's part of the tree, or NULL */
} machine_t;

/* For free(). */
char *machine_xml(const machine_t *machine);
/* Loads text as a user's file would be. */
place_topology_t *machine_try_xml(const char *xml, size_t size, fault_t *fault);
place_topology_t *machine_load(const machine_t *machine);

unsigned machine_count_nodes(const machine_t *machine);
/* The OS index of a NUMA node. */
unsigned machine_numa(const machine_t *machine, unsigned node);
/* The OS index of the machine's nth CPU. */
unsigned machine_cpu(const machine_t *machine, unsigned nth);
place_cpus_t machine_core_cpus(const machine_t *machine, unsigned core);
place_cpus_t machine_node_cpus(const machine_t *machine, unsigned node);
place_cpus_t machine_socket_cpus(const machine_t *machine, unsigned socket);
place_cpus_t machine_cpus(const machine_t *machine);

/* A GPU as the driver would report it. Any index gives one, also one that a machine lacks. */
place_gpu_t machine_gpu(unsigned index);

/* Reads a list such as "0-3,8". */
place_cpus_t cpus_parse(const char *list);

/* A seeded number below `bound`. */
unsigned random_below(uint64_t *seed, unsigned bound);

#define assert_cpus(cpus, list)                                                                    \
    do {                                                                                           \
        char actual_[256];                                                                         \
        place_cpus_format(&(cpus), actual_, sizeof actual_);                                       \
        assert_string_equal(actual_, list);                                                        \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

#endif
