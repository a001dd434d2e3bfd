/* Moves the calling thread to its seat, and back. */
#include "place/cpus.h"
#include "place/topology.h"

#include <errno.h>
#include <hwloc/linux.h>
#include <numaif.h>
#include <stdlib.h>
#include <string.h>

struct place_binding {
    place_cpus_t previous_cpus;
    bool set_memory_policy;
};

/* Not hwloc_set_cpubind: under HWLOC_XMLFILE that reports success and does nothing. */
static bool bind_thread(const place_topology_t *topology, const place_cpus_t *cpus, fault_t *fault)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (!bitmap || hwloc_bitmap_from_ulongs(bitmap, PLACE_CPU_WORDS, cpus->words) != 0) {
        hwloc_bitmap_free(bitmap);
        return FAIL_NO_HEAP(fault);
    }
    const int error = hwloc_linux_set_tid_cpubind(topology->hwloc, 0, bitmap) == 0 ? 0 : errno;
    hwloc_bitmap_free(bitmap);
    if (error == 0)
        return true;
    char list[128];
    place_cpus_format(cpus, list, sizeof list);
    return FAIL(fault, GDRT_ERR_SYSTEM,
                "cannot bind to CPUs %s (%s); check that the job's cgroup or container has them",
                list, strerror(error));
}

static unsigned count_nodes(const place_numa_t *numa)
{
    unsigned count = 0;
    for (unsigned i = 0; i < PLACE_MAX_NUMA / 64; i++)
        count += (unsigned)__builtin_popcountll(numa->words[i]);
    return count;
}

/* A preference, so that a full node overflows and nobody is killed. For a seat that spans nodes the
 * kernel's default, the node of the CPU that touches a page, is the best there is.
 * These are libnuma's quiet calls: its others print when a container forbids them. */
static bool prefer_memory(const place_numa_t *numa)
{
    int mode;
    if (count_nodes(numa) != 1 || get_mempolicy(&mode, NULL, 0, NULL, 0) != 0 ||
        mode != MPOL_DEFAULT)
        return false;
    /* The kernel reads one bit fewer than it is told. */
    return set_mempolicy(MPOL_PREFERRED, numa->words, PLACE_MAX_NUMA + 1) == 0;
}

static bool save_mask(place_binding_t *binding, fault_t *fault)
{
    return cpus_read_mask(0, &binding->previous_cpus) ||
           FAIL(fault, GDRT_ERR_SYSTEM, "cannot read this thread's CPU mask: %s", strerror(errno));
}

place_binding_t *place_apply(const place_topology_t *topology, const place_seat_t *seat,
                             fault_t *fault)
{
    place_binding_t *binding = calloc(1, sizeof *binding);
    if (!binding) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    if (!save_mask(binding, fault) || !bind_thread(topology, &seat->cpus, fault)) {
        free(binding);
        return NULL;
    }
    binding->set_memory_policy = prefer_memory(&seat->numa);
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
