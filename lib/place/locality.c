/* Where a device is, and what is near it. */
#include "place/cpus.h"
#include "place/topology.h"

#include <string.h>

place_cpus_t topology_cpus_in(const place_topology_t *topology, hwloc_const_cpuset_t bitmap)
{
    place_cpus_t cpus;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        cpus.words[i] = hwloc_bitmap_to_ith_ulong(bitmap, i);
    return cpus_common(&cpus, &topology->cpus);
}

hwloc_obj_t topology_find_gpu(const place_topology_t *topology, const place_gpu_t *gpu)
{
    char bus_id[sizeof gpu->bus_id + 1] = {0};
    memcpy(bus_id, gpu->bus_id, sizeof gpu->bus_id);
    return hwloc_get_pcidev_by_busidstring(topology->hwloc, bus_id);
}

place_locality_t topology_locality(const place_topology_t *topology, hwloc_obj_t device)
{
    if (!device)
        return (place_locality_t){topology->cpus, topology->cpus, topology->cpus};
    hwloc_obj_t holder = hwloc_get_non_io_ancestor_obj(topology->hwloc, device);
    /* It may hang from a NUMA node that has memory and no CPUs. */
    while (holder->parent && hwloc_bitmap_iszero(holder->cpuset))
        holder = holder->parent;
    place_locality_t locality = {.attached = topology_cpus_in(topology, holder->cpuset)};
    place_numa_t numa = {0};
    for (uint32_t c = 0; c < topology->n_cores; c++)
        if (cpus_overlap(&topology->cores[c].cpus, &locality.attached))
            numa_add(&numa, topology->cores[c].numa);
    for (uint32_t c = 0; c < topology->n_cores; c++)
        if (numa_has(&numa, topology->cores[c].numa))
            cpus_add_all(&locality.near, &topology->cores[c].cpus);
    hwloc_obj_t package = holder;
    while (package && package->type != HWLOC_OBJ_PACKAGE)
        package = package->parent;
    locality.package = package ? topology_cpus_in(topology, package->cpuset) : locality.near;
    return locality;
}

static unsigned count_ancestors(hwloc_obj_t object)
{
    unsigned count = 0;
    while ((object = object->parent))
        count++;
    return count;
}

/* hwloc_get_common_ancestor_obj is not for devices, which have no ordinary depth. */
unsigned topology_shared_depth(hwloc_obj_t a, hwloc_obj_t b)
{
    for (; a; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            if (above == a)
                return count_ancestors(a);
    return 0;
}
