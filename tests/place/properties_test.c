/* What holds for every plan, on random machines with random launches. */
#include "trial.h"

enum { LAUNCHES = 12, NO_ASSIGNMENT = 1000, ANY_NODE = 1000 };

static unsigned count_cores(const machine_t *machine, const place_cpus_t *cpus)
{
    unsigned count = 0;
    for (unsigned core = 0; core < machine->sockets * machine->cores; core++) {
        const place_cpus_t threads = machine_core_cpus(machine, core);
        count += cpus_overlap(&threads, cpus);
    }
    return count;
}

static place_cpus_t allowed_to(const place_request_t *request)
{
    place_cpus_t allowed = request->cpus;
    if (request->default_binding)
        cpus_add_all(&allowed, &request->job_cpus);
    return allowed;
}

static unsigned gpu_index(const place_gpu_t *gpu)
{
    return gpu->uuid[0] - 1U;
}

static bool is_far(const trial_t *trial, const place_cpus_t *cpus, const place_gpu_t *gpu)
{
    const machine_t *machine = &trial->machine;
    const place_cpus_t near = machine_node_cpus(machine, machine->gpu_node[gpu_index(gpu)]);
    return !cpus_overlap(&near, cpus);
}

/* Tries every way to give GPUs to the ranks from `rank` on. */
static unsigned fewest_far_gpus(const trial_t *trial, uint32_t rank, unsigned taken)
{
    if (rank == trial->node->n_ranks)
        return 0;
    const place_request_t *request = &trial->node->requests[rank];
    if (!request->works || request->n_gpus == 0)
        return fewest_far_gpus(trial, rank + 1, taken);
    const place_cpus_t allowed = allowed_to(request);
    unsigned fewest = NO_ASSIGNMENT;
    for (uint32_t i = 0; i < request->n_gpus; i++) {
        const unsigned bit = 1U << gpu_index(&request->gpus[i]);
        if (taken & bit)
            continue;
        const unsigned far = is_far(trial, &allowed, &request->gpus[i]) +
                             fewest_far_gpus(trial, rank + 1, taken | bit);
        fewest = far < fewest ? far : fewest;
    }
    return fewest;
}

static void check_gpus(const trial_t *trial, unsigned fewest_far)
{
    const node_t *node = trial->node;
    unsigned taken = 0, n_far = 0;
    bool seated_far = false;
    for (uint32_t rank = 0; rank < node->n_ranks; rank++) {
        const place_request_t *request = &node->requests[rank];
        const place_seat_t *seat = &node->seats[rank];
        check(trial, (seat->gpu != PLACE_NO_GPU) == (request->works && request->n_gpus > 0));
        if (seat->gpu == PLACE_NO_GPU)
            continue;
        check(trial, (uint32_t)seat->gpu < request->n_gpus);
        const place_gpu_t *gpu = &request->gpus[seat->gpu];
        const place_cpus_t allowed = allowed_to(request);
        check(trial, !(taken & 1U << gpu_index(gpu)));
        taken |= 1U << gpu_index(gpu);
        n_far += is_far(trial, &allowed, gpu);
        seated_far |= is_far(trial, &seat->cpus, gpu);
    }
    check(trial, n_far == fewest_far);
    check(trial, seated_far == (strstr(node->warning, "next to their GPU") != NULL));
}

static void check_seat(const trial_t *trial, uint32_t rank)
{
    const place_request_t *request = &trial->node->requests[rank];
    const place_seat_t *seat = &trial->node->seats[rank];
    const place_cpus_t allowed = allowed_to(request);
    const unsigned cores = count_cores(&trial->machine, &seat->cpus);
    const unsigned granted = request->cpus_granted;
    check(trial, cores > 0);
    check(trial, cpus_within(&seat->cpus, &allowed));
    check(trial, seat->threads == (granted > 0 && granted < cores ? granted : cores));
    place_numa_t numa = {0};
    for (unsigned node = 0; node < machine_count_nodes(&trial->machine); node++) {
        const place_cpus_t cpus = machine_node_cpus(&trial->machine, node);
        if (cpus_overlap(&cpus, &seat->cpus))
            numa_add(&numa, machine_numa(&trial->machine, node));
    }
    check(trial, memcmp(&numa, &seat->numa, sizeof numa) == 0);
}

/* Active, and of the best kind that is. */
static bool is_fit(const machine_t *machine, const machine_nic_t *nic)
{
    for (const machine_nic_t *other = machine->nics; other->name; other++)
        if (!other->is_down && other->link < nic->link)
            return false;
    return !nic->is_down && nic->link != LINK_VIRTUAL;
}

/* With `bridge` 0, on any or none. */
static bool has_fit_nic(const machine_t *machine, unsigned node, unsigned bridge)
{
    for (const machine_nic_t *nic = machine->nics; nic->name; nic++)
        if (is_fit(machine, nic) && (node == ANY_NODE || nic->node == node) &&
            (!bridge || nic->bridge == bridge))
            return true;
    return false;
}

static void check_nic(const trial_t *trial, uint32_t rank)
{
    const machine_t *machine = &trial->machine;
    const place_seat_t *seat = &trial->node->seats[rank];
    const machine_nic_t *nic = machine->nics;
    while (nic->name && strcmp(nic->name, seat->nic) != 0)
        nic++;
    check(trial,
          nic->name ? is_fit(machine, nic) : !*seat->nic && !has_fit_nic(machine, ANY_NODE, 0));
    if (seat->gpu != PLACE_NO_GPU) {
        const unsigned gpu = gpu_index(&trial->node->requests[rank].gpus[seat->gpu]);
        const unsigned node = machine->gpu_node[gpu], bridge = machine->gpu_bridge[gpu];
        check(trial, !has_fit_nic(machine, node, 0) || nic->node == node);
        check(trial, !bridge || !has_fit_nic(machine, node, bridge) || nic->bridge == bridge);
        return;
    }
    bool any_is_near = false;
    for (unsigned node = 0; node < machine_count_nodes(machine); node++)
        any_is_near |=
            numa_has(&seat->numa, machine_numa(machine, node)) && has_fit_nic(machine, node, 0);
    check(trial, !any_is_near || numa_has(&seat->numa, machine_numa(machine, nic->node)));
}

static void any_launch_gets_distinct_near_gpus_and_allowed_cpus(void **state)
{
    unsigned n_planned = 0;
    for (unsigned number = 0; number < trial_count(); number++) {
        trial_t trial = trial_begin(state, number);
        for (unsigned launch = 0; launch < LAUNCHES; launch++) {
            trial_launch(&trial, launch % 3, launch % 4);
            const unsigned fewest_far = fewest_far_gpus(&trial, 0, 0);
            check(&trial, node_try_plan(trial.node) == (fewest_far != NO_ASSIGNMENT));
            if (fewest_far == NO_ASSIGNMENT)
                continue;
            n_planned++;
            check_gpus(&trial, fewest_far);
            for (uint32_t rank = 0; rank < trial.node->n_ranks; rank++) {
                check_seat(&trial, rank);
                check_nic(&trial, rank);
            }
        }
    }
    assert_in_range(n_planned, trial_count() * LAUNCHES / 2, trial_count() * LAUNCHES - 1);
}

/* Tries every way to give each worker from `rank` on a GPU and a core of its own in one NUMA node,
 * and if asked a NIC there too. Masks are shared or disjoint, so any free core is as good. */
static bool can_all_be_local(const trial_t *trial, bool with_nic, uint32_t rank, unsigned gpus,
                             uint64_t cores)
{
    if (rank == trial->node->n_ranks)
        return true;
    const machine_t *machine = &trial->machine;
    const place_request_t *request = &trial->node->requests[rank];
    if (!request->works)
        return can_all_be_local(trial, with_nic, rank + 1, gpus, cores);
    const unsigned per_node = machine->cores / machine->nodes;
    for (uint32_t i = 0; i < request->n_gpus; i++) {
        const unsigned gpu = gpu_index(&request->gpus[i]), node = machine->gpu_node[gpu];
        if (gpus >> gpu & 1 || (with_nic && !has_fit_nic(machine, node, 0)))
            continue;
        for (unsigned core = node * per_node; core < (node + 1) * per_node; core++) {
            const place_cpus_t cpus = machine_core_cpus(machine, core);
            if (cores >> core & 1 || !cpus_overlap(&cpus, &request->cpus))
                continue;
            if (can_all_be_local(trial, with_nic, rank + 1, gpus | 1U << gpu,
                                 cores | UINT64_C(1) << core))
                return true;
            break;
        }
    }
    return false;
}

static void check_all_local(const trial_t *trial, bool with_nic)
{
    const node_t *node = trial->node;
    place_cpus_t used = {0};
    for (uint32_t rank = !node->requests[0].works; rank < node->n_ranks; rank++) {
        const place_seat_t *seat = &node->seats[rank];
        const place_gpu_t *gpu = &node->requests[rank].gpus[seat->gpu];
        check(trial, !is_far(trial, &seat->cpus, gpu) && !cpus_overlap(&used, &seat->cpus));
        check(trial, !with_nic ||
                         has_fit_nic(&trial->machine, trial->machine.gpu_node[gpu_index(gpu)], 0));
        check_nic(trial, rank);
        cpus_add_all(&used, &seat->cpus);
    }
}

static void gpu_cores_and_nic_are_local_whenever_they_can_be(void **state)
{
    unsigned n_with_nics = 0;
    for (unsigned number = 0; number < trial_count(); number++) {
        trial_t trial = trial_begin(state, number);
        for (unsigned launch = 0; launch < 4 * LAUNCHES; launch++) {
            trial_launch(&trial, launch % 2 ? MASKS_SHARED : MASKS_DISJOINT,
                         GPUS_SHARED + launch % 3);
            if (!can_all_be_local(&trial, false, 0, 0, 0))
                continue;
            const bool with_nic = can_all_be_local(&trial, true, 0, 0, 0);
            node_plan(trial.node);
            check_all_local(&trial, with_nic);
            n_with_nics += with_nic;
        }
    }
    assert_true(n_with_nics > trial_count());
}

typedef struct shares {
    place_cpus_t used;
    unsigned n_workers, total, least, most;
} shares_t;

static shares_t count_shares(const trial_t *trial)
{
    shares_t shares = {.least = UINT32_MAX};
    for (uint32_t rank = 0; rank < trial->node->n_ranks; rank++) {
        if (!trial->node->requests[rank].works)
            continue;
        const unsigned cores = count_cores(&trial->machine, &trial->node->seats[rank].cpus);
        cpus_add_all(&shares.used, &trial->node->seats[rank].cpus);
        shares.n_workers++;
        shares.total += cores;
        shares.least = cores < shares.least ? cores : shares.least;
        shares.most = cores > shares.most ? cores : shares.most;
    }
    return shares;
}

static void check_shares(const trial_t *trial, bool with_gpus)
{
    const place_cpus_t *mask = &trial->node->requests[0].cpus;
    const unsigned n_cores = count_cores(&trial->machine, mask);
    const shares_t shares = count_shares(trial);
    const unsigned n_used = count_cores(&trial->machine, &shares.used);
    place_cpus_t unused = *mask;
    cpus_remove_all(&unused, &shares.used);

    check(trial, n_used + count_cores(&trial->machine, &unused) == n_cores);
    check(trial, shares.n_workers > n_cores ? n_used == n_cores : n_used == shares.total);
    if (!with_gpus) {
        const unsigned n_spared = n_cores - n_used;
        check(trial, n_spared <= !trial->node->requests[0].works);
        check(trial, shares.n_workers > 0 &&
                         8 * (shares.least + n_spared) >= 7 * (n_cores / shares.n_workers));
    }
    if (!trial->node->requests[0].works)
        check(trial, cpus_equal(&trial->node->seats[0].cpus, n_used < n_cores ? &unused : mask));
}

static void ranks_that_share_a_mask_get_whole_cores_of_their_own(void **state)
{
    for (unsigned number = 0; number < trial_count(); number++) {
        trial_t trial = trial_begin(state, number);
        for (unsigned launch = 0; launch < LAUNCHES; launch++) {
            trial_launch(&trial, MASKS_SHARED, launch % 4);
            if (node_try_plan(trial.node))
                check_shares(&trial, launch % 4 != GPUS_NONE);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(any_launch_gets_distinct_near_gpus_and_allowed_cpus),
        NODE_TEST(gpu_cores_and_nic_are_local_whenever_they_can_be),
        NODE_TEST(ranks_that_share_a_mask_get_whole_cores_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
