/* Made-up machines, written as hwloc XML and loaded as a user's file would be. */
#ifndef GDRT_TESTS_PLACE_MACHINE_H
#define GDRT_TESTS_PLACE_MACHINE_H

#include "place/cpus.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { MACHINE_MAX_GPUS = 16 };

/* Each socket is a NUMA node. CPUs are numbered as Linux does on x86: first one thread of every
 * core, then the second thread of every core. */
typedef struct machine {
    unsigned sockets;
    unsigned cores;   /* in each socket */
    unsigned threads; /* in each core */
    unsigned n_gpus;
    unsigned gpu_socket[MACHINE_MAX_GPUS];
} machine_t;

place_topology_t *machine_load(const machine_t *machine);

/* `core` counts through the whole machine. */
place_cpus_t machine_core_cpus(const machine_t *machine, unsigned core);
place_cpus_t machine_socket_cpus(const machine_t *machine, unsigned socket);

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
