#include "cli/plan/node.h"

#include "base/memory.h"
#include "cli/plan/visible.h"
#include "net/interfaces.h"
#include "runtime/gpus.h"

static bool observe_this_machine(node_t *node, fault_t *fault)
{
    place_request_t *worker = &node->worker;
    gpus_t gpus = {0};
    if (!place_request_observe(worker, fault) ||
        !gpus_discover(&gpus, node->settings.device, node->notice, fault))
        return false;
    worker->cpus = worker->job_cpus;
    worker->default_binding = false;
    worker->gpus_granted = gpus_count_granted(node->settings.device, true);
    worker->n_gpus = gpus.count;
    for (uint32_t i = 0; i < gpus.count; i++) {
        memcpy(worker->gpus[i].bus_id, gpus.visible[i].bus_id, sizeof worker->gpus[i].bus_id);
        memcpy(worker->gpus[i].uuid, gpus.visible[i].uuid, sizeof worker->gpus[i].uuid);
    }
    return true;
}

static void remark_on_gpus(node_t *node, const place_inventory_t *inventory, const char *list)
{
    const uint32_t n_visible = node->worker.n_gpus;
    if (!inventory->n_gpus)
        remarks_add(&node->notes, "the topology has no GPU, so the workers use the host");
    if (list && n_visible < inventory->n_gpus)
        remarks_add(&node->notes, "CUDA_VISIBLE_DEVICES=%.200s leaves %u of the node's %u GPUs",
                    list, n_visible, inventory->n_gpus);
    if (n_visible && !inventory->gpus_run_cuda)
        remarks_add(&node->notes, "these GPUs are not NVIDIA's, and only CUDA has a back end; a "
                                  "job on that node needs GDRT_DEVICE=host");
}

static bool choose_gpus_of_file(node_t *node, fault_t *fault)
{
    const place_inventory_t *inventory = place_topology_inventory(node->topology);
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    place_request_t *worker = &node->worker;
    worker->n_gpus = inventory->n_gpus;
    memcpy(worker->gpus, inventory->gpus, sizeof worker->gpus);
    if (list && !visible_choose(inventory, list, worker, &node->warnings, fault))
        return false;
    remark_on_gpus(node, inventory, list);
    worker->gpus_granted = worker->n_gpus;
    return worker->n_gpus || node->settings.device != DEVICE_CUDA ||
           FAIL(fault, GDRT_ERR_INVALID,
                "GDRT_DEVICE=cuda, but %s; set GDRT_DEVICE=host to run on CPUs",
                inventory->n_gpus ? "CUDA_VISIBLE_DEVICES hides every GPU"
                                  : "the topology has no GPU");
}

static bool read_from_file(node_t *node, fault_t *fault)
{
    const place_inventory_t *inventory = place_topology_inventory(node->topology);
    node->worker.cpus = node->worker.job_cpus = inventory->cpus;
    node->worker.numa = inventory->numa;
    if (node->ucx_devices && !place_topology_has_nic(node->topology, node->ucx_devices)) {
        remarks_add(&node->notes,
                    "UCX_NET_DEVICES=%.200s names no NIC of that node, so the plan ignores it",
                    node->ucx_devices);
        node->ucx_devices = NULL;
    }
    return node->settings.device == DEVICE_HOST || choose_gpus_of_file(node, fault);
}

bool node_open(node_t *node, const char *file, fault_t *fault)
{
    node->file = file;
    node->ucx_devices = getenv("UCX_NET_DEVICES");
    if (!settings_load(&node->settings, fault) ||
        !(node->topology = place_topology_load(file, fault)))
        return false;
    return file ? read_from_file(node, fault) : observe_this_machine(node, fault);
}

void node_close(node_t *node)
{
    place_topology_free(node->topology);
    node->topology = NULL;
}

static bool check_names(const node_t *node, const char *setting, const char *names, fault_t *fault)
{
    char name[LINK_WORD_SIZE];
    long port;
    for (const char *rest = names; links_next_name(&rest, name, &port);)
        if (!place_topology_has_nic(node->topology, name))
            return FAIL(fault, GDRT_ERR_INVALID,
                        "%s=%.200s, but in the topology %s is missing or down; remove it", setting,
                        names, name);
    return true;
}

bool node_check_interfaces(const node_t *node, fault_t *fault)
{
    const settings_t *settings = &node->settings;
    if (node->file)
        return check_names(node, "GDRT_INTERFACE", settings->interface, fault) &&
               check_names(node, "GDRT_SCHEDULER_INTERFACE", settings->scheduler_interface, fault);
    return interfaces_check(settings->interface, settings->scheduler_interface, node->ucx_devices,
                            fault);
}
