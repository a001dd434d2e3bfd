#include "machine.h"

#include <hwloc.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned nodes_per_socket(const machine_t *machine)
{
    return machine->nodes ? machine->nodes : 1;
}

unsigned machine_count_nodes(const machine_t *machine)
{
    return machine->sockets * nodes_per_socket(machine);
}

/* Bare memory has the lowest numbers, so that taking the first node would be wrong. */
unsigned machine_numa(const machine_t *machine, unsigned node)
{
    return (machine->has_bare_memory ? machine->sockets + 1 : 0) + machine_cpu(machine, node);
}

unsigned machine_cpu(const machine_t *machine, unsigned nth)
{
    return nth + (nth + 1) * machine->gap;
}

static place_cpus_t cpus_of_cores(const machine_t *machine, unsigned first, unsigned count)
{
    place_cpus_t cpus = {0};
    for (unsigned core = first; core < first + count; core++)
        for (unsigned thread = 0; thread < machine->threads; thread++)
            cpus_add(&cpus,
                     machine_cpu(machine, thread * machine->sockets * machine->cores + core));
    return cpus;
}

place_cpus_t machine_core_cpus(const machine_t *machine, unsigned core)
{
    return cpus_of_cores(machine, core, 1);
}

place_cpus_t machine_node_cpus(const machine_t *machine, unsigned node)
{
    const unsigned cores = machine->cores / nodes_per_socket(machine);
    return cpus_of_cores(machine, node * cores, cores);
}

place_cpus_t machine_socket_cpus(const machine_t *machine, unsigned socket)
{
    return cpus_of_cores(machine, socket * machine->cores, machine->cores);
}

place_cpus_t machine_cpus(const machine_t *machine)
{
    return cpus_of_cores(machine, 0, machine->sockets * machine->cores);
}

place_gpu_t machine_gpu(unsigned index)
{
    place_gpu_t gpu = {.uuid = {(uint8_t)(index + 1)}};
    snprintf(gpu.bus_id, sizeof gpu.bus_id, "0000:%02x:00.0", (uint8_t)(0xa0 + index));
    return gpu;
}

static place_cpus_t set_of(unsigned index)
{
    place_cpus_t set = {0};
    cpus_add(&set, index);
    return set;
}

static void write_set(FILE *xml, const char *name, const place_cpus_t *set)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    char text[PLACE_MAX_CPUS / 2];
    hwloc_bitmap_from_ulongs(bitmap, PLACE_CPU_WORDS, set->words);
    hwloc_bitmap_snprintf(text, sizeof text, bitmap);
    hwloc_bitmap_free(bitmap);
    fprintf(xml, " %s=\"%s\" complete_%s=\"%s\"", name, text, name, text);
}

static void open_object(FILE *xml, const char *type, unsigned index, place_cpus_t cpus,
                        place_cpus_t nodes)
{
    const bool is_gpu_memory = strcmp(type, "GPUMemory") == 0;
    fprintf(xml, "<object type=\"%s\" os_index=\"%u\"%s", is_gpu_memory ? "NUMANode" : type, index,
            is_gpu_memory ? " subtype=\"GPUMemory\"" : "");
    write_set(xml, "cpuset", &cpus);
    write_set(xml, "nodeset", &nodes);
    fputs(">\n", xml);
}

static void close_object(FILE *xml)
{
    fputs("</object>\n", xml);
}

static void write_memory(FILE *xml, const char *type, unsigned index, place_cpus_t cpus)
{
    open_object(xml, type, index, cpus, set_of(index));
    close_object(xml);
}

static void write_core(FILE *xml, const machine_t *machine, unsigned core, place_cpus_t nodes)
{
    open_object(xml, "Core", core, machine_core_cpus(machine, core), nodes);
    for (unsigned thread = 0; thread < machine->threads; thread++) {
        const unsigned cpu =
            machine_cpu(machine, thread * machine->sockets * machine->cores + core);
        open_object(xml, "PU", cpu, set_of(cpu), nodes);
        close_object(xml);
    }
    close_object(xml);
}

static void write_nic(FILE *xml, const machine_nic_t *nic, unsigned index)
{
    static const char interface[] = "<object type=\"OSDev\" name=\"%s\" osdev_type=\"2\"/>\n";
    if (nic->link != LINK_VIRTUAL)
        fprintf(xml,
                "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" pci_type=\"%s [15b3:101b] "
                "[15b3:0007] 00\" pci_link_speed=\"%u\">\n",
                0x10 + index, nic->link == LINK_INFINIBAND ? "0207" : "0200", nic->speed);
    if (nic->link >= LINK_ETHERNET)
        fprintf(xml, interface, nic->name);
    else
        fprintf(xml,
                "<object type=\"OSDev\" name=\"%s\" osdev_type=\"3\">\n<info name=\"Port1State\" "
                "value=\"%d\"/>\n<info name=\"Port1LID\" value=\"0x%x\"/>\n</object>\n",
                nic->name, nic->is_down ? 1 : 4, nic->link == LINK_INFINIBAND ? 1 + index : 0);
    if (nic->interface)
        fprintf(xml, interface, nic->interface);
    if (nic->link != LINK_VIRTUAL)
        close_object(xml);
}

static void write_devices(FILE *xml, const machine_t *machine, unsigned node, unsigned bridge)
{
    for (unsigned i = 0; i < machine->n_gpus; i++)
        if (machine->gpu_node[i] == node && machine->gpu_bridge[i] == bridge)
            fprintf(xml,
                    "<object type=\"PCIDev\" pci_busid=\"%s\" "
                    "pci_type=\"0302 [10de:1db8] [10de:131d] a1\"/>\n",
                    machine_gpu(i).bus_id);
    for (unsigned i = 0; machine->nics[i].name; i++)
        if (machine->nics[i].node == node && machine->nics[i].bridge == bridge)
            write_nic(xml, &machine->nics[i], i);
}

static void write_node(FILE *xml, const machine_t *machine, unsigned node)
{
    enum { BRIDGES = 2 };
    const unsigned cores = machine->cores / nodes_per_socket(machine);
    const unsigned numa = machine_numa(machine, node);
    write_memory(xml, "NUMANode", numa, machine_node_cpus(machine, node));
    for (unsigned core = 0; core < cores; core++)
        write_core(xml, machine, node * cores + core, set_of(numa));
    write_devices(xml, machine, node, 0);
    for (unsigned bridge = 1; bridge <= BRIDGES; bridge++) {
        fputs("<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
              "bridge_pci=\"0000:[00-ff]\">\n",
              xml);
        write_devices(xml, machine, node, bridge);
        close_object(xml);
    }
    if (node == 0 && machine->more_xml)
        fputs(machine->more_xml, xml);
}

static place_cpus_t nodes_of_socket(const machine_t *machine, unsigned socket)
{
    place_cpus_t nodes = machine->has_bare_memory ? set_of(1 + socket) : (place_cpus_t){0};
    for (unsigned i = 0; i < nodes_per_socket(machine); i++)
        cpus_add(&nodes, machine_numa(machine, socket * nodes_per_socket(machine) + i));
    return nodes;
}

static void write_socket(FILE *xml, const machine_t *machine, unsigned socket)
{
    const unsigned n_nodes = nodes_per_socket(machine);
    const place_cpus_t cpus = machine_socket_cpus(machine, socket);
    open_object(xml, "Package", socket, cpus, nodes_of_socket(machine, socket));
    if (machine->has_bare_memory)
        write_memory(xml, "GPUMemory", 1 + socket, cpus);
    for (unsigned node = socket * n_nodes; node < (socket + 1) * n_nodes; node++) {
        if (n_nodes > 1)
            open_object(xml, "Group", node, machine_node_cpus(machine, node),
                        set_of(machine_numa(machine, node)));
        write_node(xml, machine, node);
        if (n_nodes > 1)
            close_object(xml);
    }
    close_object(xml);
}

static void write_machine(FILE *xml, const machine_t *machine)
{
    const place_cpus_t none = {0};
    place_cpus_t nodes = machine->has_bare_memory ? set_of(0) : none;
    for (unsigned socket = 0; socket < machine->sockets; socket++) {
        const place_cpus_t more = nodes_of_socket(machine, socket);
        cpus_add_all(&nodes, &more);
    }
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n",
          xml);
    open_object(xml, "Machine", 0, machine_cpus(machine), nodes);
    for (unsigned socket = 0; socket < machine->sockets; socket++)
        write_socket(xml, machine, socket);
    if (machine->has_bare_memory) {
        open_object(xml, "Group", 0, none, set_of(0));
        write_memory(xml, "NUMANode", 0, none);
        close_object(xml);
    }
    close_object(xml);
    fputs("</topology>\n", xml);
}

char *machine_xml(const machine_t *machine)
{
    char *text = NULL;
    size_t size = 0;
    FILE *xml = open_memstream(&text, &size);
    assert_non_null(xml);
    write_machine(xml, machine);
    assert_int_equal(fclose(xml), 0);
    return text;
}

place_topology_t *machine_try_xml(const char *xml, size_t size, fault_t *fault)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(fwrite(xml, 1, size, file), size);
    fflush(file);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    place_topology_t *topology = place_topology_load(path, fault);
    fclose(file);
    return topology;
}

place_topology_t *machine_load(const machine_t *machine)
{
    char *xml = machine_xml(machine);
    fault_t fault;
    place_topology_t *topology = machine_try_xml(xml, strlen(xml), &fault);
    free(xml);
    if (!topology)
        fail_msg("%s", fault.text);
    return topology;
}

place_cpus_t cpus_parse(const char *list)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_list_sscanf(bitmap, list), 0);
    place_cpus_t cpus;
    hwloc_bitmap_to_ulongs(bitmap, PLACE_CPU_WORDS, cpus.words);
    hwloc_bitmap_free(bitmap);
    return cpus;
}

unsigned random_below(uint64_t *seed, unsigned bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(((*seed >> 32) * bound) >> 32);
}
