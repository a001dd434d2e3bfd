#include "place/topology.h"

#include "place/cpus.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Discovery that every rank of a node cannot afford at once. The vendors' components start their
 * drivers, "x86" visits each CPU in turn, and "pci" repeats what "linux" finds, only to name it. */
static void skip_costly_components(hwloc_topology_t hwloc)
{
    static const char *const names[] = {"cuda", "nvml",      "opencl", "gl",
                                        "rsmi", "levelzero", "x86",    "pci"};
    /* This fails for a component that is not installed, which is as good. */
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        (void)hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                            names[i]);
}

static bool has_gpu_driver(void)
{
    return access("/sys/module/nvidia", F_OK) == 0 || access("/sys/module/amdgpu", F_OK) == 0;
}

static void choose_objects(hwloc_topology_t hwloc, bool from_file)
{
    /* Ranks may each have a cgroup of their own, and must still see the same machine. */
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    /* Scanning the PCI bus is the slowest part, and the nodes with most ranks have no GPU. */
    if (from_file || has_gpu_driver())
        hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_PCI_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
}

static bool discover_machine(hwloc_topology_t hwloc, fault_t *fault)
{
    skip_costly_components(hwloc);
    if (hwloc_topology_load(hwloc) != 0)
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "hwloc cannot read this machine's topology (%s); check that /sys is mounted "
                    "and that any HWLOC_* settings are right",
                    strerror(errno));
    return true;
}

static bool read_file(hwloc_topology_t hwloc, const char *path, fault_t *fault)
{
    if (access(path, R_OK) != 0)
        return FAIL(fault, GDRT_ERR_INVALID, "cannot read the topology file %s: %s", path,
                    strerror(errno));
    if (hwloc_topology_set_xml(hwloc, path) != 0 || hwloc_topology_load(hwloc) != 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%s is not a topology that this hwloc can read; make one on the node with "
                    "`lstopo node.xml`",
                    path);
    return true;
}

static place_cpus_t cpus_from_bitmap(hwloc_const_cpuset_t bitmap)
{
    place_cpus_t cpus;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        cpus.words[i] = hwloc_bitmap_to_ith_ulong(bitmap, i);
    return cpus;
}

/* Where several kinds of memory are equally near, the first is the ordinary one. */
static uint32_t nearest_numa(hwloc_obj_t core)
{
    hwloc_obj_t holder = core;
    while (!holder->memory_first_child && holder->parent)
        holder = holder->parent;
    hwloc_obj_t node = holder->memory_first_child;
    return node && node->os_index < PLACE_MAX_NUMA ? node->os_index : 0;
}

static bool list_cores(place_topology_t *topology, fault_t *fault)
{
    hwloc_topology_t hwloc = topology->hwloc;
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(hwloc);
    if (hwloc_bitmap_last(all) >= PLACE_MAX_CPUS)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the node has a CPU numbered %d; rebuild with PLACE_MAX_CPUS above %d",
                    hwloc_bitmap_last(all), PLACE_MAX_CPUS);
    topology->cpus = cpus_from_bitmap(all);

    /* Some virtual machines show hardware threads and no cores. */
    const int depth = hwloc_get_type_or_below_depth(hwloc, HWLOC_OBJ_CORE);
    topology->cores = calloc(hwloc_get_nbobjs_by_depth(hwloc, depth), sizeof *topology->cores);
    if (!topology->cores)
        return FAIL_NO_HEAP(fault);
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(hwloc, depth, core));)
        topology->cores[topology->n_cores++] =
            (place_core_t){.cpus = cpus_from_bitmap(core->cpuset), .numa = nearest_numa(core)};
    return true;
}

place_topology_t *place_topology_load(const char *xml_path, fault_t *fault)
{
    place_topology_t *topology = calloc(1, sizeof *topology);
    if (!topology || hwloc_topology_init(&topology->hwloc) != 0) {
        free(topology);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    choose_objects(topology->hwloc, xml_path != NULL);
    const bool loaded = xml_path ? read_file(topology->hwloc, xml_path, fault)
                                 : discover_machine(topology->hwloc, fault);
    if (loaded && list_cores(topology, fault))
        return topology;
    place_topology_free(topology);
    return NULL;
}

void place_topology_free(place_topology_t *topology)
{
    if (!topology)
        return;
    hwloc_topology_destroy(topology->hwloc);
    free(topology->cores);
    free(topology);
}

bool place_topology_near(const place_topology_t *topology, const char *bus_id, place_cpus_t *near)
{
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology->hwloc, bus_id);
    if (!device)
        return false;
    *near = cpus_from_bitmap(hwloc_get_non_io_ancestor_obj(topology->hwloc, device)->cpuset);
    return true;
}
