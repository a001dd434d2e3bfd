#include "place/topology.h"

#include "base/memory.h"
#include "place/cpus.h"
#include "place/xml.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

static bool parse(hwloc_topology_t hwloc, const char *path, const char *text, fault_t *fault)
{
    return (hwloc_topology_set_xmlbuffer(hwloc, text, (int)strlen(text) + 1) == 0 &&
            hwloc_topology_load(hwloc) == 0) ||
           xml_refuse(path, "hwloc " HWLOC_VERSION " cannot read it", fault);
}

static bool discover_machine(place_topology_t *topology, fault_t *fault)
{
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

/* hwloc gives a subtype to HBM, to a GPU's memory, and to slow memory such as NVM and CXL. */
static bool is_ordinary(hwloc_obj_t memory)
{
    return !memory->subtype || strcmp(memory->subtype, "DRAM") == 0;
}

/* The closest ordinary memory, or else the closest of any kind. Cores without any take the first
 * that is in their part of the tree. */
static int nearest_numa(hwloc_obj_t core)
{
    hwloc_obj_t closest = NULL;
    for (hwloc_obj_t holder = core; holder; holder = holder->parent) {
        for (hwloc_obj_t node = holder->memory_first_child; node; node = node->next_sibling) {
            if (is_ordinary(node))
                return (int)node->os_index;
            closest = closest ? closest : node;
        }
    }
    if (closest)
        return (int)closest->os_index;
    while (core->parent && hwloc_bitmap_iszero(core->nodeset))
        core = core->parent;
    return hwloc_bitmap_first(core->nodeset);
}

static bool add_core(place_topology_t *topology, hwloc_obj_t core, const char *source,
                     fault_t *fault)
{
    const int numa = nearest_numa(core);
    if (numa < 0 || numa >= PLACE_MAX_NUMA)
        return xml_refuse(source, "a core has no NUMA node with a number below 1024", fault);
    hwloc_obj_t socket = hwloc_get_ancestor_obj_by_type(topology->hwloc, HWLOC_OBJ_PACKAGE, core);
    topology->cores[topology->n_cores++] =
        (place_core_t){.numa = (uint32_t)numa, .socket = socket ? socket->logical_index : 0};
    return true;
}

/* By their hardware threads, since some virtual machines show those and no cores. */
static bool list_cores(place_topology_t *topology, const char *source, fault_t *fault)
{
    hwloc_topology_t hwloc = topology->hwloc;
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(hwloc);
    if (hwloc_bitmap_last(all) >= PLACE_MAX_CPUS)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the node has a CPU numbered %d; rebuild with PLACE_MAX_CPUS above %d",
                    hwloc_bitmap_last(all), PLACE_MAX_CPUS);
    const int n_cpus = hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PU);
    if (n_cpus < 1 || n_cpus != hwloc_bitmap_weight(all))
        return xml_refuse(source, "its PUs are not the CPUs of its machine", fault);
    if (!(topology->cores = array_new((size_t)n_cpus, sizeof *topology->cores)))
        return FAIL_NO_HEAP(fault);
    hwloc_obj_t last = NULL;
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_PU, cpu));) {
        if (!hwloc_bitmap_isset(all, cpu->os_index) || cpus_has(&topology->cpus, cpu->os_index))
            return xml_refuse(source, "its PUs are not the CPUs of its machine", fault);
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(hwloc, HWLOC_OBJ_CORE, cpu);
        if ((!core || core != last) && !add_core(topology, core ? core : cpu, source, fault))
            return false;
        last = core;
        cpus_add(&topology->cores[topology->n_cores - 1].cpus, cpu->os_index);
        cpus_add(&topology->cpus, cpu->os_index);
    }
    return true;
}

static void list_allowed(place_topology_t *topology)
{
    place_inventory_t *inventory = &topology->inventory;
    inventory->cpus =
        topology_cpus_in(topology, hwloc_topology_get_allowed_cpuset(topology->hwloc));
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        inventory->withheld.words[i] =
            hwloc_bitmap_to_ith_ulong(hwloc_topology_get_complete_cpuset(topology->hwloc), i);
    cpus_remove_all(&inventory->withheld, &topology->cpus);
    for (unsigned i = 0; i < COUNT_OF(inventory->numa.words); i++)
        inventory->numa.words[i] =
            hwloc_bitmap_to_ith_ulong(hwloc_topology_get_allowed_nodeset(topology->hwloc), i);
}

typedef struct source {
    const char *path, *text; /* NULL to ask the system */
    bool is_live, with_devices;
} source_t;

static place_topology_t *load(const source_t *source, fault_t *fault)
{
    place_topology_t *topology = calloc(1, sizeof *topology);
    if (!topology || hwloc_topology_init(&topology->hwloc) != 0) {
        free(topology);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    topology->is_live = source->is_live;
    topology->foreign_variable = source->is_live && source->text ? "HWLOC_XMLFILE" : NULL;
    choose_objects(topology->hwloc, source->with_devices);
    const bool loaded = source->text ? parse(topology->hwloc, source->path, source->text, fault)
                                     : discover_machine(topology, fault);
    if (!loaded || !list_cores(topology, source->text ? source->path : "what hwloc found", fault) ||
        (source->with_devices && !topology_list_nics(topology, fault))) {
        place_topology_free(topology);
        return NULL;
    }
    list_allowed(topology);
    topology_list_gpus(topology);
    return topology;
}

typedef struct rehearsal {
    const source_t *source;
    bool loaded;
    place_inventory_t inventory;
    fault_t fault;
} rehearsal_t;

static void rehearse(void *result)
{
    rehearsal_t *rehearsal = result;
    /* With this, hwloc would take what is allowed from our cgroup and not from the file. */
    unsetenv("HWLOC_THISSYSTEM");
    place_topology_t *topology = load(rehearsal->source, &rehearsal->fault);
    if (!topology)
        return;
    rehearsal->inventory = topology->inventory;
    rehearsal->loaded = cpus_count(&topology->inventory.cpus) ||
                        xml_refuse(rehearsal->source->path, "it allows no CPU", &rehearsal->fault);
    place_topology_free(topology);
}

static place_topology_t *load_named(const source_t *source, fault_t *fault)
{
    rehearsal_t rehearsal = {.source = source};
    if (!xml_rehearse(source->path, rehearse, &rehearsal, sizeof rehearsal, fault))
        return NULL;
    if (!rehearsal.loaded) {
        *fault = rehearsal.fault;
        return NULL;
    }
    place_topology_t *topology = load(source, fault);
    if (topology)
        topology->inventory = rehearsal.inventory;
    return topology;
}

/* Left to itself, hwloc goes on without an HWLOC_XMLFILE that it cannot read. That file has no
 * rehearsal, since a rank must not fork. */
static place_topology_t *load_from(const char *named, bool with_devices, fault_t *fault)
{
    source_t source = {.path = named ? named : getenv("HWLOC_XMLFILE"),
                       .is_live = !named,
                       .with_devices = with_devices};
    if (!source.path || (!named && !*source.path))
        return load(&source, fault);
    char *text = xml_read(source.path, fault);
    place_topology_t *topology = NULL;
    if ((source.text = text))
        topology = named ? load_named(&source, fault) : load(&source, fault);
    if (!topology && !named)
        fault_prefix(fault, "HWLOC_XMLFILE");
    free(text);
    return topology;
}

place_topology_t *place_topology_load(const char *xml_path, fault_t *fault)
{
    return load_from(xml_path, true, fault);
}

place_topology_t *place_topology_load_briefly(fault_t *fault)
{
    return load_from(NULL, false, fault);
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
