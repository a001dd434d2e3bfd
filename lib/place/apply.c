/* Moves the calling thread to its seat, and back. These are the system's own calls: hwloc's report
 * success and do nothing under HWLOC_XMLFILE, and libnuma's print when a container forbids them. */
#include "place/planner.h"

#include <errno.h>
#include <numaif.h>
#include <stdlib.h>
#include <string.h>

struct place_binding {
    place_cpus_t previous_cpus;
    bool set_memory_policy;
};

static bool read_mask(place_cpus_t *cpus, fault_t *fault)
{
    return cpus_read_mask(0, cpus) ||
           FAIL(fault, GDRT_ERR_SYSTEM, "cannot read this thread's CPU mask: %s", strerror(errno));
}

/* The kernel drops the CPUs that the cgroup lacks, and says nothing while one is left. */
static bool bind_thread(place_seat_t *seat, place_warnings_t *warnings, fault_t *fault)
{
    char wanted[128], granted[128];
    place_cpus_format(&seat->cpus, wanted, sizeof wanted);
    if (!cpus_set_thread_mask(&seat->cpus))
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "cannot bind to CPUs %s (%s); check that the job's cgroup or container has "
                    "them, or set GDRT_BIND=no",
                    wanted, strerror(errno));
    place_cpus_t actual;
    if (!read_mask(&actual, fault))
        return false;
    if (cpus_equal(&actual, &seat->cpus))
        return true;
    place_cpus_format(&actual, granted, sizeof granted);
    place_warn(warnings, PLACE_BINDING_CHANGED,
               "a rank was bound to CPUs %s, but the system gives it %s; check the job's cgroup or "
               "container, or set GDRT_BIND=no",
               wanted, granted);
    seat->cpus = actual;
    if (seat->threads > cpus_count(&actual))
        seat->threads = cpus_count(&actual);
    return true;
}

/* -1 if the system will not say. The kernel takes one bit fewer than it is told. */
static int read_policy(place_numa_t *nodes)
{
    int mode;
    return get_mempolicy(&mode, nodes->words, PLACE_MAX_NUMA + 1, NULL, 0) == 0 ? mode : -1;
}

/* A preference, so that a full node overflows and nobody is killed. For a seat that spans nodes the
 * kernel's default is the best there is. True if the policy was changed. */
static bool prefer_memory(place_seat_t *seat)
{
    place_numa_t nodes = {0};
    const bool is_set = seat->memory == PLACE_MEMORY_PREFERRED &&
                        read_policy(&nodes) == MPOL_DEFAULT &&
                        set_mempolicy(MPOL_PREFERRED, seat->numa.words, PLACE_MAX_NUMA + 1) == 0;
    const int mode = read_policy(&nodes);
    if (numa_count(&nodes) > 0)
        seat->numa = nodes;
    if (!is_set && seat->memory != PLACE_MEMORY_KEPT)
        seat->memory = mode > MPOL_DEFAULT ? PLACE_MEMORY_KEPT : PLACE_MEMORY_LOCAL;
    return is_set;
}

place_binding_t *place_apply(place_seat_t *seat, place_warnings_t *warnings, fault_t *fault)
{
    place_binding_t *binding = calloc(1, sizeof *binding);
    if (!binding) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    if (!read_mask(&binding->previous_cpus, fault) ||
        (!cpus_equal(&binding->previous_cpus, &seat->cpus) &&
         !bind_thread(seat, warnings, fault))) {
        free(binding);
        return NULL;
    }
    binding->set_memory_policy = prefer_memory(seat);
    return binding;
}

void place_restore(place_binding_t *binding)
{
    if (!binding)
        return;
    /* These fail only if the job has lost all its old CPUs, and then there is no way back. */
    (void)cpus_set_thread_mask(&binding->previous_cpus);
    if (binding->set_memory_policy)
        (void)set_mempolicy(MPOL_DEFAULT, NULL, 0);
    free(binding);
}
