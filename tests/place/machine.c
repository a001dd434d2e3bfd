#include "machine.h"

#include <hwloc.h>
#include <stdlib.h>
#include <unistd.h>

place_cpus_t machine_core_cpus(const machine_t *machine, unsigned core)
{
    place_cpus_t cpus = {0};
    for (unsigned thread = 0; thread < machine->threads; thread++)
        cpus_add(&cpus, thread * machine->sockets * machine->cores + core);
    return cpus;
}

place_cpus_t machine_socket_cpus(const machine_t *machine, unsigned socket)
{
    place_cpus_t cpus = {0};
    for (unsigned core = 0; core < machine->cores; core++) {
        const place_cpus_t more = machine_core_cpus(machine, socket * machine->cores + core);
        cpus_add_all(&cpus, &more);
    }
    return cpus;
}

place_gpu_t machine_gpu(unsigned index)
{
    place_gpu_t gpu = {.uuid = {(uint8_t)(index + 1)}};
    snprintf(gpu.bus_id, sizeof gpu.bus_id, "0000:%02x:00.0", (uint8_t)(0xa0 + index));
    return gpu;
}

static void open_object(FILE *xml, const char *type, unsigned index, place_cpus_t cpus,
                        unsigned nodes)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    char set[PLACE_MAX_CPUS / 2];
    hwloc_bitmap_from_ulongs(bitmap, PLACE_CPU_WORDS, cpus.words);
    hwloc_bitmap_snprintf(set, sizeof set, bitmap);
    hwloc_bitmap_free(bitmap);
    fprintf(xml,
            "<object type=\"%s\" os_index=\"%u\" cpuset=\"%s\" complete_cpuset=\"%s\" "
            "nodeset=\"0x%08x\" complete_nodeset=\"0x%08x\">\n",
            type, index, set, set, nodes, nodes);
}

static void close_object(FILE *xml)
{
    fputs("</object>\n", xml);
}

static void write_core(FILE *xml, const machine_t *machine, unsigned core, unsigned nodes)
{
    open_object(xml, "Core", core, machine_core_cpus(machine, core), nodes);
    for (unsigned thread = 0; thread < machine->threads; thread++) {
        const unsigned cpu = thread * machine->sockets * machine->cores + core;
        place_cpus_t cpus = {0};
        cpus_add(&cpus, cpu);
        open_object(xml, "PU", cpu, cpus, nodes);
        close_object(xml);
    }
    close_object(xml);
}

static void write_socket(FILE *xml, const machine_t *machine, unsigned socket)
{
    const unsigned nodes = 1U << socket;
    open_object(xml, "Package", socket, machine_socket_cpus(machine, socket), nodes);
    open_object(xml, "NUMANode", socket, machine_socket_cpus(machine, socket), nodes);
    close_object(xml);
    for (unsigned core = 0; core < machine->cores; core++)
        write_core(xml, machine, socket * machine->cores + core, nodes);
    for (unsigned i = 0; i < machine->n_gpus; i++) {
        const place_gpu_t gpu = machine_gpu(i);
        if (machine->gpu_socket[i] == socket)
            fprintf(xml,
                    "<object type=\"PCIDev\" pci_busid=\"%s\" "
                    "pci_type=\"0302 [10de:1db8] [10de:131d] a1\"/>\n",
                    gpu.bus_id);
    }
    close_object(xml);
}

static void write_machine(FILE *xml, const machine_t *machine)
{
    place_cpus_t all = {0};
    for (unsigned cpu = 0; cpu < machine->sockets * machine->cores * machine->threads; cpu++)
        cpus_add(&all, cpu);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n",
          xml);
    open_object(xml, "Machine", 0, all, (1U << machine->sockets) - 1);
    for (unsigned socket = 0; socket < machine->sockets; socket++)
        write_socket(xml, machine, socket);
    close_object(xml);
    fputs("</topology>\n", xml);
}

place_topology_t *machine_load(const machine_t *machine)
{
    FILE *xml = tmpfile();
    assert_non_null(xml);
    write_machine(xml, machine);
    fflush(xml);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(xml));
    fault_t fault;
    place_topology_t *topology = place_topology_load(path, &fault);
    fclose(xml);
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
