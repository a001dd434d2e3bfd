/* What holds for every plan, on random machines with random launches. */
#include "node.h"

#include <stdlib.h>

enum { MAX_WORKERS = 6, NO_ASSIGNMENT = 1000 };

typedef struct trial {
    unsigned number; /* seeds it */
    uint64_t seed;
    machine_t machine;
    node_t *node;
} trial_t;

#define check(trial, condition)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: not true: %s", (trial)->number, #condition);                        \
    } while (0)

static unsigned n_trials(void)
{
    if (getenv("GDRT_TEST_SANITIZED"))
        return 200;
    return getenv("GDRT_TEST_LONG") ? 50000 : 2000;
}

static unsigned pick(trial_t *trial, unsigned bound)
{
    return random_below(&trial->seed, bound);
}

static unsigned count_cores(const machine_t *machine, const place_cpus_t *cpus)
{
    unsigned count = 0;
    for (unsigned core = 0; core < machine->sockets * machine->cores; core++) {
        const place_cpus_t threads = machine_core_cpus(machine, core);
        count += cpus_overlap(&threads, cpus);
    }
    return count;
}

static trial_t begin_trial(void **state, unsigned number)
{
    trial_t trial = {.number = number, .seed = number};
    machine_t *machine = &trial.machine;
    pick(&trial, 1); /* the first draws of nearby seeds are alike */
    machine->sockets = 1 + pick(&trial, 4);
    machine->cores = 1 + pick(&trial, 6);
    machine->threads = 1U << pick(&trial, 3);
    machine->n_gpus = pick(&trial, 8);
    for (unsigned i = 0; i < machine->n_gpus; i++)
        machine->gpu_socket[i] = pick(&trial, machine->sockets);
    trial.node = node_on(state, *machine);
    return trial;
}

static place_cpus_t random_mask(trial_t *trial)
{
    const machine_t *machine = &trial->machine;
    const unsigned n_cpus = machine->sockets * machine->cores * machine->threads;
    place_cpus_t cpus = {0};
    switch (pick(trial, 4)) {
    case 0:
        return machine_core_cpus(machine, pick(trial, machine->sockets * machine->cores));
    case 1:
        return machine_socket_cpus(machine, pick(trial, machine->sockets));
    case 2:
        for (unsigned n = 1 + pick(trial, n_cpus); n > 0; n--)
            cpus_add(&cpus, pick(trial, n_cpus));
        return cpus;
    default:
        for (unsigned cpu = 0; cpu < n_cpus; cpu++)
            cpus_add(&cpus, cpu);
        return cpus;
    }
}

static void show_random_gpus(trial_t *trial, place_request_t *request)
{
    const unsigned n_gpus = trial->machine.n_gpus, first = pick(trial, n_gpus);
    for (unsigned i = 0; i < n_gpus; i++)
        if (pick(trial, 3) > 0)
            request->gpus[request->n_gpus++] = machine_gpu((first + i) % n_gpus);
}

static void launch(trial_t *trial, bool shared_mask, bool with_gpus)
{
    const place_cpus_t job = random_mask(trial);
    const bool has_scheduler = pick(trial, 2);
    const unsigned n_ranks = has_scheduler + 1 + pick(trial, MAX_WORKERS);
    for (unsigned rank = 0; rank < n_ranks; rank++) {
        place_request_t *request = node_add_worker(trial->node, "0", 0);
        request->works = rank > 0 || !has_scheduler;
        request->cpus = shared_mask ? job : random_mask(trial);
        request->job_cpus = job;
        request->default_binding = pick(trial, 8) == 0;
        request->cpus_granted = pick(trial, 4);
        if (with_gpus)
            show_random_gpus(trial, request);
    }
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
    const place_cpus_t near = machine_socket_cpus(machine, machine->gpu_socket[gpu_index(gpu)]);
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
    for (unsigned socket = 0; socket < trial->machine.sockets; socket++) {
        const place_cpus_t cpus = machine_socket_cpus(&trial->machine, socket);
        check(trial, (seat->numa.words[0] >> socket & 1) == cpus_overlap(&cpus, &seat->cpus));
    }
}

static void any_launch_gets_distinct_near_gpus_and_allowed_cpus(void **state)
{
    unsigned n_planned = 0;
    for (unsigned number = 0; number < n_trials(); number++) {
        trial_t trial = begin_trial(state, number);
        launch(&trial, pick(&trial, 2), true);
        const unsigned fewest_far = fewest_far_gpus(&trial, 0, 0);
        check(&trial, node_try_plan(trial.node) == (fewest_far != NO_ASSIGNMENT));
        if (fewest_far == NO_ASSIGNMENT)
            continue;
        n_planned++;
        check_gpus(&trial, fewest_far);
        for (uint32_t rank = 0; rank < trial.node->n_ranks; rank++)
            check_seat(&trial, rank);
    }
    assert_in_range(n_planned, n_trials() / 2, n_trials() - 1);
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

static void ranks_that_share_a_mask_get_whole_cores_of_their_own(void **state)
{
    for (unsigned number = 0; number < n_trials(); number++) {
        trial_t trial = begin_trial(state, number);
        const bool with_gpus = pick(&trial, 2);
        launch(&trial, true, with_gpus);
        if (!node_try_plan(trial.node))
            continue;
        const place_cpus_t *mask = &trial.node->requests[0].cpus;
        const unsigned n_cores = count_cores(&trial.machine, mask);
        const shares_t shares = count_shares(&trial);
        const unsigned n_used = count_cores(&trial.machine, &shares.used);
        place_cpus_t unused = *mask;
        cpus_remove_all(&unused, &shares.used);

        check(&trial, n_used + count_cores(&trial.machine, &unused) == n_cores);
        check(&trial, shares.n_workers > n_cores ? n_used == n_cores : n_used == shares.total);
        if (!with_gpus)
            check(&trial, shares.most - shares.least <= 1 && n_cores - n_used <= 1);
        if (!trial.node->requests[0].works)
            check(&trial,
                  cpus_equal(&trial.node->seats[0].cpus, n_used < n_cores ? &unused : mask));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(any_launch_gets_distinct_near_gpus_and_allowed_cpus),
        NODE_TEST(ranks_that_share_a_mask_get_whole_cores_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
