/* The NICs of a topology: the ports of RDMA cards, and IP interfaces. hwloc knows where they are
 * and the state of a port. Only the running system knows that of an interface, and has those that
 * are on no PCI device. */
#include "base/links.h"
#include "base/memory.h"
#include "base/text.h"
#include "place/topology.h"

enum { MAX_PORTS = 8, PORT_ACTIVE = 4 };
enum { VENDOR_CRAY = 0x17db, CLASS_ETHERNET = 0x0200 };
enum { CLASS_INFINIBAND = 0x0207, CLASS_FABRIC = 0x0208, CLASS_SERIAL_INFINIBAND = 0x0c06 };

/* NULL if it hangs from none. */
static const struct hwloc_pcidev_attr_s *pci_of(hwloc_obj_t entry)
{
    return entry->parent->type == HWLOC_OBJ_PCI_DEVICE ? &entry->parent->attr->pcidev : NULL;
}

static bool is_infiniband(const struct hwloc_pcidev_attr_s *pci)
{
    return pci && (pci->class_id == CLASS_INFINIBAND || pci->class_id == CLASS_FABRIC ||
                   pci->class_id == CLASS_SERIAL_INFINIBAND);
}

static place_nic_t *add_nic(place_topology_t *topology, const char *name, hwloc_obj_t entry)
{
    if (!ARRAY_RESERVE(topology->nics, topology->nics_capacity, topology->n_nics + 1))
        return NULL;
    const struct hwloc_pcidev_attr_s *pci = entry ? pci_of(entry) : NULL;
    place_nic_t *nic = &topology->nics[topology->n_nics++];
    *nic = (place_nic_t){.card = -1,
                         .speed = pci ? pci->linkspeed : 0,
                         .place = entry ? entry->parent : hwloc_get_root_obj(topology->hwloc)};
    nic->near = topology_locality(topology, nic->place).near;
    text_append(nic->name, sizeof nic->name, "%s", name);
    return nic;
}

/* -1 if hwloc does not say. */
static long port_fact(hwloc_obj_t card, uint32_t port, const char *fact)
{
    char key[32] = "";
    text_append(key, sizeof key, "Port%u%s", port, fact);
    const char *value = hwloc_obj_get_info_by_name(card, key);
    if (!value)
        return -1;
    return text_is_word(value, "active") ? PORT_ACTIVE : strtol(value, NULL, 0);
}

/* A file that stands for this machine is older than its ports' states. */
static long port_state(const place_topology_t *topology, hwloc_obj_t card, uint32_t port)
{
    if (!topology->foreign_variable)
        return port_fact(card, port, "State");
    char path[160] = "";
    text_append(path, sizeof path, "/sys/class/infiniband/%s/ports/%u/state", card->name, port);
    return links_read_number(path);
}

/* Only InfiniBand gives a port a LID. Where that is not known, a card is taken to be InfiniBand
 * unless it says that it is Ethernet. */
static nic_kind_t kind_of_port(hwloc_obj_t card, uint32_t port)
{
    const struct hwloc_pcidev_attr_s *pci = pci_of(card);
    const long lid = port_fact(card, port, "LID");
    const bool is_ethernet = lid < 0 ? pci && pci->class_id == CLASS_ETHERNET : lid == 0;
    return is_ethernet && !is_infiniband(pci) ? NIC_ETHERNET_RDMA : NIC_INFINIBAND;
}

static bool add_card(place_topology_t *topology, hwloc_obj_t card)
{
    for (uint32_t port = 1; port <= MAX_PORTS; port++) {
        const long state = port_state(topology, card, port);
        if (state < 0 && (port > 1 || topology->is_live))
            break;
        place_nic_t *nic = add_nic(topology, card->name, card);
        if (!nic)
            return false;
        nic->port = port;
        nic->is_active = state < 0 || state == PORT_ACTIVE;
        nic->kind = kind_of_port(card, port);
    }
    return true;
}

static int32_t card_under(const place_topology_t *topology, hwloc_obj_t interface)
{
    const char *text = hwloc_obj_get_info_by_name(interface, "Port");
    const long port = text ? strtol(text, NULL, 10) : 1;
    int32_t found = -1;
    /* Without a PCI device in common, only the name shows that it runs over a card beside it. */
    const bool may_have_card = pci_of(interface) || text_starts_with(interface->name, "ib");
    for (size_t i = 0; may_have_card && i < topology->n_nics; i++) {
        const place_nic_t *nic = &topology->nics[i];
        if (nic->port && nic->place == interface->parent && (found < 0 || nic->port == port))
            found = (int32_t)i;
    }
    return found;
}

/* In a file, only their customary names mark bridges, links to a BMC, and fabrics without verbs. */
static nic_kind_t kind_of_interface(const char *name, const struct hwloc_pcidev_attr_s *pci)
{
    static const char *const internal[] = {"br",    "cni",   "docker", "flannel", "idrac",
                                           "lxcbr", "lxdbr", "podman", "usb",     "veth",
                                           "virbr", "vmbr",  NULL};
    static const char *const fabrics[] = {"hsn", "hsi", "ib", NULL};
    if (text_starts_with_any(name, internal) || strcmp(name, "lo") == 0)
        return NIC_BY_NAME_ONLY;
    if (text_starts_with_any(name, fabrics) || is_infiniband(pci) ||
        (pci && pci->vendor_id == VENDOR_CRAY))
        return NIC_FABRIC;
    return pci ? NIC_ETHERNET : NIC_VIRTUAL;
}

static bool add_interface(place_topology_t *topology, hwloc_obj_t interface)
{
    const int32_t card = card_under(topology, interface);
    place_nic_t *nic = add_nic(topology, interface->name, interface);
    if (!nic)
        return false;
    nic->card = card;
    nic->is_active = card < 0 ? !topology->is_live : topology->nics[card].is_active;
    if (card < 0)
        nic->kind = kind_of_interface(nic->name, pci_of(interface));
    return true;
}

static bool add_entries(place_topology_t *topology, hwloc_obj_osdev_type_t type,
                        bool (*add)(place_topology_t *, hwloc_obj_t))
{
    for (hwloc_obj_t entry = NULL; (entry = hwloc_get_next_osdev(topology->hwloc, entry));)
        if (entry->name && entry->attr->osdev.type == type && !add(topology, entry))
            return false;
    return true;
}

static bool note_link(place_topology_t *topology, const link_t *link)
{
    place_nic_t *nic = NULL;
    for (size_t i = 0; i < topology->n_nics; i++)
        if (!topology->nics[i].port && strcmp(topology->nics[i].name, link->name) == 0)
            nic = &topology->nics[i];
    if (!nic && !(nic = add_nic(topology, link->name, NULL)))
        return false;
    nic->is_active = true;
    if (link->megabits)
        (nic->card < 0 ? nic : &topology->nics[nic->card])->speed = (float)link->megabits / 8000;
    if (link->is_internal || nic->card >= 0) {
        nic->kind = NIC_BY_NAME_ONLY;
    } else if (nic->kind <= NIC_VIRTUAL) {
        nic->kind = kind_of_interface(link->name, NULL);
        if (nic->kind == NIC_VIRTUAL && link->has_hardware)
            nic->kind = NIC_ETHERNET;
    }
    return true;
}

bool topology_list_nics(place_topology_t *topology, fault_t *fault)
{
    bool ok = add_entries(topology, HWLOC_OBJ_OSDEV_OPENFABRICS, add_card) &&
              add_entries(topology, HWLOC_OBJ_OSDEV_NETWORK, add_interface);
    size_t n_links = 0;
    link_t *links = NULL;
    ok = ok && (!topology->is_live || links_list(&links, &n_links, fault));
    for (size_t i = 0; ok && i < n_links; i++)
        ok = note_link(topology, &links[i]);
    free(links);
    return ok || FAIL_NO_HEAP(fault);
}
