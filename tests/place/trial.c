#include "trial.h"

#include <stdlib.h>

enum { MAX_WORKERS = 6 };

unsigned trial_count(void)
{
    if (getenv("GDRT_TEST_SANITIZED"))
        return 40;
    return getenv("GDRT_TEST_LONG") ? 5000 : 300;
}

unsigned trial_pick(trial_t *trial, unsigned bound)
{
    return random_below(&trial->seed, bound);
}

static void add_nics(trial_t *trial)
{
    static const char *const names[][3] = {[LINK_INFINIBAND] = {"mlx5_0", "mlx5_1", "mlx5_2"},
                                           [LINK_ROCE] = {"roce0", "roce1", "roce2"},
                                           [LINK_ETHERNET] = {"eth0", "eth1", "eth2"},
                                           [LINK_VIRTUAL] = {"docker0", "virbr0", "br0"}};
    machine_nic_t *nic = trial->machine.nics;
    for (machine_link_t link = 0; link <= LINK_VIRTUAL; link++) {
        for (unsigned i =
                 trial_pick(trial, link == LINK_INFINIBAND || link == LINK_ETHERNET ? 4 : 2);
             i > 0; i--, nic++) {
            *nic = (machine_nic_t){.name = names[link][i - 1], .link = link};
            nic->node = trial_pick(trial, machine_count_nodes(&trial->machine));
            nic->bridge = link == LINK_VIRTUAL ? 0 : trial_pick(trial, 3);
            nic->is_down = link <= LINK_ROCE && trial_pick(trial, 3) == 0;
        }
    }
}

trial_t trial_begin(void **state, unsigned number)
{
    trial_t trial = {.number = number, .seed = number};
    machine_t *machine = &trial.machine;
    trial_pick(&trial, 1); /* the first draws of nearby seeds are alike */
    machine->sockets = 1 + trial_pick(&trial, 4);
    machine->nodes = 1 + trial_pick(&trial, 2);
    machine->cores = machine->nodes * (1 + trial_pick(&trial, 5));
    machine->threads = 1U << trial_pick(&trial, 3);
    machine->gap = trial_pick(&trial, 3);
    machine->has_bare_memory = trial_pick(&trial, 3) == 0;
    machine->n_gpus = trial_pick(&trial, 8);
    for (unsigned i = 0; i < machine->n_gpus; i++) {
        machine->gpu_node[i] = trial_pick(&trial, machine_count_nodes(machine));
        machine->gpu_bridge[i] = trial_pick(&trial, 3);
    }
    add_nics(&trial);
    trial.node = node_on(state, *machine);
    return trial;
}

static place_cpus_t random_mask(trial_t *trial)
{
    const machine_t *machine = &trial->machine;
    const unsigned n_cpus = machine->sockets * machine->cores * machine->threads;
    place_cpus_t cpus = {0};
    switch (trial_pick(trial, 5)) {
    case 0:
        return machine_core_cpus(machine, trial_pick(trial, machine->sockets * machine->cores));
    case 1:
        return machine_socket_cpus(machine, trial_pick(trial, machine->sockets));
    case 2:
        for (unsigned n = 1 + trial_pick(trial, n_cpus); n > 0; n--)
            cpus_add(&cpus, machine_cpu(machine, trial_pick(trial, n_cpus)));
        return cpus;
    default:
        return machine_cpus(machine);
    }
}

/* Each rank gets one core, and each further core goes to any rank or to none. */
static void bind_apart(trial_t *trial)
{
    node_t *node = trial->node;
    const unsigned n_cores = trial->machine.sockets * trial->machine.cores;
    const unsigned first = trial_pick(trial, n_cores);
    if (node->n_ranks > n_cores)
        node->n_ranks = n_cores;
    for (unsigned i = 0; i < n_cores; i++) {
        const place_cpus_t cpus = machine_core_cpus(&trial->machine, (first + i) % n_cores);
        const unsigned rank = i < node->n_ranks ? i : trial_pick(trial, 2 * node->n_ranks);
        if (i < node->n_ranks)
            node->requests[rank].cpus = cpus;
        else if (rank < node->n_ranks)
            cpus_add_all(&node->requests[rank].cpus, &cpus);
    }
}

static void show_random_gpus(trial_t *trial, place_request_t *request)
{
    const unsigned n_gpus = trial->machine.n_gpus, first = trial_pick(trial, n_gpus);
    for (unsigned i = 0; i < n_gpus; i++)
        if (trial_pick(trial, 4) > 0)
            request->gpus[request->n_gpus++] = machine_gpu((first + i) % n_gpus);
}

static void show_gpus(trial_t *trial, trial_gpus_t gpus, place_request_t *request)
{
    const place_request_t *first = trial->node->requests;
    if (gpus == GPUS_ANY || (gpus == GPUS_SHARED && request == first)) {
        show_random_gpus(trial, request);
    } else if (gpus == GPUS_SHARED) {
        request->n_gpus = first->n_gpus;
        memcpy(request->gpus, first->gpus, sizeof first->gpus);
    } else if (gpus == GPUS_ONE_EACH && trial->machine.n_gpus) {
        request->gpus[request->n_gpus++] = machine_gpu(request->rank % trial->machine.n_gpus);
    }
}

void trial_launch(trial_t *trial, trial_masks_t masks, trial_gpus_t gpus)
{
    const place_cpus_t job = random_mask(trial);
    const bool has_scheduler = trial_pick(trial, 2);
    const unsigned n_ranks = has_scheduler + 1 + trial_pick(trial, MAX_WORKERS);
    trial->node->n_ranks = 0;
    for (unsigned rank = 0; rank < n_ranks; rank++) {
        place_request_t *request = node_add_worker(trial->node, "0", 0);
        request->works = rank > 0 || !has_scheduler;
        request->cpus = masks == MASKS_SHARED ? job : random_mask(trial);
        request->job_cpus = job;
        request->default_binding = masks != MASKS_DISJOINT && trial_pick(trial, 8) == 0;
        request->cpus_granted = trial_pick(trial, 4);
        show_gpus(trial, gpus, request);
    }
    if (masks == MASKS_DISJOINT)
        bind_apart(trial);
}
