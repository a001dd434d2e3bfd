#include "place/topology.h"

#include "base/memory.h"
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

static void choose_objects(hwloc_topology_t hwloc, bool with_devices)
{
    /* Ranks may each have a cgroup of their own, and must still see the same machine. */
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (with_devices)
        hwloc_topology_set_io_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
}

static bool read_file(hwloc_topology_t hwloc, const char *path, fault_t *fault)
{
    if (access(path, R_OK) != 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "cannot read the topology file %.600s: %s; make one on the node with `lstopo "
                    "node.xml`",
                    path, strerror(errno));
    if (hwloc_topology_set_xml(hwloc, path) != 0 || hwloc_topology_load(hwloc) != 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%.600s is not a topology that hwloc %s can read; make one on the node with "
                    "`lstopo node.xml`",
                    path, HWLOC_VERSION);
    return true;
}

static bool discover_machine(place_topology_t *topology, fault_t *fault)
{
    topology->is_live = true;
    /* Left to itself, hwloc goes on without a file that it cannot read. */
    const char *path = getenv("HWLOC_XMLFILE");
    if (path && *path) {
        topology->foreign_variable = "HWLOC_XMLFILE";
        if (read_file(topology->hwloc, path, fault))
            return true;
        fault_prefix(fault, "HWLOC_XMLFILE");
        return false;
    }
    if (getenv("HWLOC_SYNTHETIC"))
        topology->foreign_variable = "HWLOC_SYNTHETIC";
    skip_costly_components(topology->hwloc);
    if (hwloc_topology_load(topology->hwloc) != 0)
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "hwloc cannot read this machine's topology (%s); check that /sys is mounted "
                    "and that any HWLOC_* settings are right",
                    strerror(errno));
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

static void list_allowed(place_topology_t *topology)
{
    place_inventory_t *inventory = &topology->inventory;
    const place_cpus_t allowed =
        cpus_from_bitmap(hwloc_topology_get_allowed_cpuset(topology->hwloc));
    inventory->cpus = cpus_common(&allowed, &topology->cpus);
    for (unsigned i = 0; i < COUNT_OF(inventory->numa.words); i++)
        inventory->numa.words[i] =
            hwloc_bitmap_to_ith_ulong(hwloc_topology_get_allowed_nodeset(topology->hwloc), i);
}

static place_topology_t *load(const char *xml_path, bool with_devices, fault_t *fault)
{
    place_topology_t *topology = calloc(1, sizeof *topology);
    if (!topology || hwloc_topology_init(&topology->hwloc) != 0) {
        free(topology);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    choose_objects(topology->hwloc, with_devices);
    const bool loaded =
        xml_path ? read_file(topology->hwloc, xml_path, fault) : discover_machine(topology, fault);
    if (!loaded || !list_cores(topology, fault) ||
        (with_devices && !topology_list_nics(topology, fault))) {
        place_topology_free(topology);
        return NULL;
    }
    list_allowed(topology);
    topology_list_gpus(topology);
    return topology;
}

place_topology_t *place_topology_load(const char *xml_path, fault_t *fault)
{
    return load(xml_path, true, fault);
}

place_topology_t *place_topology_load_briefly(fault_t *fault)
{
    return load(NULL, false, fault);
}

void place_topology_free(place_topology_t *topology)
{
    if (!topology)
        return;
    hwloc_topology_destroy(topology->hwloc);
    free(topology->cores);
    free(topology->nics);
    free(topology);
}

const place_inventory_t *place_topology_inventory(const place_topology_t *topology)
{
    return &topology->inventory;
}

const place_cpus_t *place_topology_cpus(const place_topology_t *topology)
{
    return &topology->cpus;
}

uint32_t place_count_cores(const place_topology_t *topology, const place_cpus_t *cpus)
{
    uint32_t count = 0;
    for (uint32_t c = 0; c < topology->n_cores; c++)
        count += cpus_overlap(&topology->cores[c].cpus, cpus);
    return count;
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
    place_locality_t locality = {.attached = cpus_from_bitmap(holder->cpuset)};
    place_numa_t numa = {0};
    for (uint32_t c = 0; c < topology->n_cores; c++)
        if (cpus_overlap(&topology->cores[c].cpus, &locality.attached))
            numa_add(&numa, topology->cores[c].numa);
    for (uint32_t c = 0; c < topology->n_cores; c++)
        if (numa_has(&numa, topology->cores[c].numa))
            cpus_add_all(&locality.near, &topology->cores[c].cpus);
    hwloc_obj_t package =
        hwloc_get_ancestor_obj_by_type(topology->hwloc, HWLOC_OBJ_PACKAGE, holder);
    locality.package = package ? cpus_from_bitmap(package->cpuset) : locality.near;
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
