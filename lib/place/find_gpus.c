/* The GPUs of a topology. Each is one PCI device, under which hwloc puts an entry for every library
 * that it asked: none, or up to four. A running job asks the driver instead. */
#include "base/memory.h"
#include "base/text.h"
#include "place/topology.h"

#include <ctype.h>

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, VENDOR_INTEL = 0x8086 };
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12, CLASS_VGA = 0x0300, CLASS_3D = 0x0302 };

/* The libraries that number GPUs, of which the first sets the order. */
static const char *const numberings[] = {"cuda", "nvml", "rsmi", "ze"};

/* -1 if no entry is called `prefix` and a number. */
static long ordinal_in(hwloc_obj_t device, const char *prefix)
{
    const size_t length = strlen(prefix);
    for (hwloc_obj_t entry = device->io_first_child; entry; entry = entry->next_sibling)
        if (entry->name && strncmp(entry->name, prefix, length) == 0 &&
            isdigit((unsigned char)entry->name[length]))
            return strtol(entry->name + length, NULL, 10);
    return -1;
}

static bool is_known_to_compute(hwloc_obj_t device)
{
    for (size_t i = 0; i < COUNT_OF(numberings); i++)
        if (ordinal_in(device, numberings[i]) >= 0)
            return true;
    return ordinal_in(device, "opencl") >= 0;
}

/* The Rage XL and the ES1000, which are the consoles of old servers. */
static bool is_amd_console(unsigned model)
{
    return model == 0x4752 || model == 0x5159 || model == 0x515e;
}

/* NVSwitches are bridges by class, and a BMC's VGA is of another vendor. */
static bool is_gpu(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    const unsigned class = pci->class_id >> 8;
    if (ordinal_in(device, "cuda") >= 0 || pci->class_id == CLASS_3D)
        return true;
    if (class != CLASS_DISPLAY && class != CLASS_ACCELERATOR)
        return false;
    switch (pci->vendor_id) {
    case VENDOR_NVIDIA:
        return true;
    case VENDOR_AMD:
        return !is_amd_console(pci->device_id);
    case VENDOR_INTEL: /* that on bus 0 is the processor's own */
        return class == CLASS_DISPLAY && pci->bus != 0;
    default: /* an FPGA can have an entry for OpenCL too */
        return class == CLASS_DISPLAY && is_known_to_compute(device);
    }
}

/* From "GPU-04732404-7fc3-5ae6-cddd-c879b3a379bb". */
static void read_uuid(hwloc_obj_t device, uint8_t uuid[16])
{
    const char *text = NULL;
    for (hwloc_obj_t entry = device->io_first_child; entry && !text; entry = entry->next_sibling)
        text = hwloc_obj_get_info_by_name(entry, "NVIDIAUUID");
    if (!text || strncmp(text, "GPU-", 4) != 0)
        return;
    size_t n_digits = 0;
    for (text += 4; *text && n_digits < 32; text++) {
        const char digit[] = {*text, '\0'};
        if (!isxdigit((unsigned char)*text))
            continue;
        uuid[n_digits / 2] |= (uint8_t)(strtoul(digit, NULL, 16) << (n_digits % 2 ? 0 : 4));
        n_digits++;
    }
}

static const char *numbering_of_all(hwloc_obj_t *devices, uint32_t count)
{
    for (size_t n = 0; n < COUNT_OF(numberings); n++) {
        uint32_t i = 0;
        while (i < count && ordinal_in(devices[i], numberings[n]) >= 0)
            i++;
        if (i == count)
            return numberings[n];
    }
    return NULL;
}

static uint64_t order_of(hwloc_obj_t device, const char *numbering)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return numbering ? (uint64_t)ordinal_in(device, numbering)
                     : (uint64_t)pci->domain << 24 | (uint64_t)pci->bus << 16 |
                           (uint64_t)pci->dev << 8 | pci->func;
}

static int compare_devices(const void *a, const void *b, void *numbering)
{
    const uint64_t first = order_of(*(const hwloc_obj_t *)a, numbering);
    const uint64_t second = order_of(*(const hwloc_obj_t *)b, numbering);
    return (first > second) - (first < second);
}

/* A driver that lists other cards and not this one cannot compute on it. A card of the same model
 * as those was only hidden from whoever made the file. */
static bool only_drives_a_screen(hwloc_topology_t hwloc, hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    bool others_are_listed = false;
    for (hwloc_obj_t other = NULL; (other = hwloc_get_next_pcidev(hwloc, other));) {
        if (other->attr->pcidev.vendor_id != pci->vendor_id || !is_known_to_compute(other))
            continue;
        if (other->attr->pcidev.device_id == pci->device_id)
            return false;
        others_are_listed = true;
    }
    return others_are_listed && pci->class_id == CLASS_VGA;
}

/* With `vendor` 0, of any. */
static uint32_t collect(hwloc_topology_t hwloc, unsigned vendor, hwloc_obj_t *devices)
{
    uint32_t count = 0;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(hwloc, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        if (count < PLACE_MAX_GPUS && is_gpu(device) && (!vendor || pci->vendor_id == vendor) &&
            !only_drives_a_screen(hwloc, device) &&
            device == hwloc_get_pcidev_by_busid(hwloc, pci->domain, pci->bus, pci->dev, pci->func))
            devices[count++] = device;
    }
    return count;
}

void topology_list_gpus(place_topology_t *topology)
{
    /* Beside NVIDIA's, another vendor's GPU drives a screen, and CUDA does not count it. */
    hwloc_obj_t devices[PLACE_MAX_GPUS];
    uint32_t count = collect(topology->hwloc, VENDOR_NVIDIA, devices);
    topology->inventory.gpus_run_cuda = count > 0;
    if (!count)
        count = collect(topology->hwloc, 0, devices);
    qsort_r(devices, count, sizeof(hwloc_obj_t), compare_devices,
            (void *)numbering_of_all(devices, count));
    topology->inventory.n_gpus = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct hwloc_pcidev_attr_s *pci = &devices[i]->attr->pcidev;
        place_gpu_t *gpu = &topology->inventory.gpus[i];
        text_append(gpu->bus_id, sizeof gpu->bus_id, "%04x:%02x:%02x.%x", pci->domain, pci->bus,
                    pci->dev, pci->func);
        read_uuid(devices[i], gpu->uuid);
    }
}
