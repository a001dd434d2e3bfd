/* The steps of a plan, in order: GPUs, cores, memory, NICs, and what the user should know. */
#include "base/memory.h"
#include "place/planner.h"

static bool check_cpus(const place_topology_t *topology, const planner_rank_t *rank, fault_t *fault)
{
    place_cpus_t unknown = rank->allowed;
    cpus_remove_all(&unknown, &topology->cpus);
    if (cpus_count(&unknown) == 0)
        return true;
    char list[128];
    place_cpus_format(&unknown, list, sizeof list);
    const char *variable = topology->foreign_variable;
    return FAIL(fault, GDRT_ERR_INVALID,
                "rank %u may use CPUs %s, which the topology lacks, so that is another machine's; "
                "%s %s",
                rank->request->rank, list, variable ? "unset" : "make one on the node with",
                variable ? variable : "`lstopo node.xml`");
}

static bool check_request(const place_request_t *request, fault_t *fault)
{
    if (cpus_count(&request->cpus) == 0)
        return FAIL(fault, GDRT_ERR_INVALID, "rank %u is allowed no CPU; give it at least one",
                    request->rank);
    if (request->n_gpus > PLACE_MAX_GPUS)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "rank %u sees %u GPUs; list at most %d in CUDA_VISIBLE_DEVICES", request->rank,
                    request->n_gpus, PLACE_MAX_GPUS);
    return true;
}

static void add_rank(planner_t *planner, const place_request_t *request, place_seat_t *seat)
{
    planner_rank_t *rank = &planner->ranks[planner->n_ranks++];
    memset(seat, 0, sizeof *seat);
    seat->gpu = PLACE_NO_GPU;
    *rank = (planner_rank_t){.request = request, .seat = seat, .allowed = request->cpus};
    if (request->default_binding && !request->wishes.unbound)
        cpus_add_all(&rank->allowed, &request->job_cpus);
    rank->near = rank->favoured = rank->allowed;
}

/* A mask that the rank has to itself, and that is less than the machine, was chosen for it. */
static bool is_bound(const planner_t *planner, const planner_rank_t *rank)
{
    if (rank->request->default_binding || cpus_within(&planner->topology->cpus, &rank->allowed))
        return false;
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        if (&planner->ranks[r] != rank && cpus_overlap(&planner->ranks[r].allowed, &rank->allowed))
            return false;
    return true;
}

/* An unbound worker's team is still its share, or the teams would crowd each other. */
static void count_threads(const place_topology_t *topology, const planner_rank_t *rank)
{
    place_seat_t *seat = rank->seat;
    const uint32_t granted = rank->request->cpus_granted;
    seat->threads = place_count_cores(topology, &seat->cpus);
    if (granted > 0 && seat->threads > granted)
        seat->threads = granted;
}

static void choose_memory(const place_topology_t *topology, const planner_rank_t *rank)
{
    place_seat_t *seat = rank->seat;
    const place_numa_t *allowed = &rank->request->numa;
    for (uint32_t c = 0; c < topology->n_cores; c++) {
        const place_core_t *core = &topology->cores[c];
        if (cpus_overlap(&core->cpus, &seat->cpus) &&
            (numa_count(allowed) == 0 || numa_has(allowed, core->numa)))
            numa_add(&seat->numa, core->numa);
    }
    if (numa_count(&seat->numa) == 0)
        seat->numa = *allowed;
    seat->memory = rank->request->wishes.unbound  ? PLACE_MEMORY_KEPT
                   : numa_count(&seat->numa) == 1 ? PLACE_MEMORY_PREFERRED
                                                  : PLACE_MEMORY_LOCAL;
}

static bool run_steps(planner_t *planner, fault_t *fault)
{
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        if (!check_request(planner->ranks[r].request, fault) ||
            !check_cpus(planner->topology, &planner->ranks[r], fault))
            return false;
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        planner->ranks[r].is_bound = is_bound(planner, &planner->ranks[r]);
    if (!planner_assign_gpus(planner, fault) || !planner_assign_cores(planner, fault))
        return false;
    for (uint32_t r = planner->n_workers; r < planner->n_ranks; r++)
        planner_seat_scheduler(planner, &planner->ranks[r]);
    for (uint32_t r = 0; r < planner->n_ranks; r++) {
        const planner_rank_t *rank = &planner->ranks[r];
        count_threads(planner->topology, rank);
        if (rank->request->wishes.unbound)
            rank->seat->cpus = rank->allowed;
        choose_memory(planner->topology, rank);
    }
    return planner_assign_nics(planner, fault);
}

bool place_plan(const place_topology_t *topology, const place_request_t *requests, uint32_t n_ranks,
                place_seat_t *seats, place_report_t *report, fault_t *fault)
{
    memset(report, 0, sizeof *report);
    planner_t planner = {.topology = topology, .ranks = array_new(n_ranks, sizeof *planner.ranks)};
    if (!planner.ranks)
        return FAIL_NO_HEAP(fault);
    for (uint32_t r = 0; r < n_ranks; r++)
        if (requests[r].works)
            add_rank(&planner, &requests[r], &seats[r]);
    planner.n_workers = planner.n_ranks;
    for (uint32_t r = 0; r < n_ranks; r++)
        if (!requests[r].works)
            add_rank(&planner, &requests[r], &seats[r]);
    const bool planned = run_steps(&planner, fault);
    if (planned)
        planner_report(&planner, report);
    free(planner.ranks);
    return planned;
}

place_wishes_t place_wishes_from(const settings_t *settings, const char *ucx_devices, bool works,
                                 uint32_t rank)
{
    place_wishes_t wishes;
    memset(&wishes, 0, sizeof wishes);
    wishes.workers_per_gpu = (uint32_t)settings->workers_per_gpu;
    wishes.host_workers = settings->host_workers;
    wishes.unbound = !settings->bind;
    wishes.follows_ucx = ucx_devices != NULL;
    const bool is_apart = rank == 0 && !works && *settings->scheduler_interface;
    text_append(wishes.interfaces, sizeof wishes.interfaces, "%s",
                ucx_devices ? ucx_devices
                : is_apart  ? settings->scheduler_interface
                            : settings->interface);
    return wishes;
}
