/* The steps of a plan, in order: GPUs, cores, memory, and what the user should know about it. */
#include "place/planner.h"

#include <stdlib.h>
#include <string.h>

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
    *seat = (place_seat_t){.gpu = PLACE_NO_GPU};
    *rank = (planner_rank_t){.request = request, .seat = seat, .allowed = request->cpus};
    if (request->default_binding)
        cpus_add_all(&rank->allowed, &request->job_cpus);
    rank->near = rank->allowed;
}

static uint32_t count_cores(const place_topology_t *topology, const place_cpus_t *cpus)
{
    place_cpus_t unknown = *cpus;
    cpus_remove_all(&unknown, &topology->cpus);
    uint32_t count = cpus_count(&unknown);
    for (uint32_t c = 0; c < topology->n_cores; c++)
        count += cpus_overlap(&topology->cores[c].cpus, cpus);
    return count;
}

static void finish_seat(const place_topology_t *topology, const planner_rank_t *rank)
{
    place_seat_t *seat = rank->seat;
    const uint32_t granted = rank->request->cpus_granted;
    seat->threads = count_cores(topology, &seat->cpus);
    if (granted > 0 && seat->threads > granted)
        seat->threads = granted;
    for (uint32_t c = 0; c < topology->n_cores; c++) {
        const place_core_t *core = &topology->cores[c];
        if (cpus_overlap(&core->cpus, &seat->cpus))
            seat->numa.words[core->numa / 64] |= UINT64_C(1) << (core->numa % 64);
    }
}

__attribute__((format(printf, 2, 3))) static void add_warning(char warning[FAULT_TEXT_MAX],
                                                              const char *format, ...)
{
    char text[FAULT_TEXT_MAX / 4];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const size_t used = strlen(warning);
    (void)snprintf(warning + used, FAULT_TEXT_MAX - used, "%s%s", used ? ". Also, " : "", text);
}

static void warn_of_distant_gpus(const planner_t *planner, char warning[FAULT_TEXT_MAX])
{
    const planner_rank_t *first = NULL;
    uint32_t count = 0;
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const planner_rank_t *worker = &planner->ranks[w];
        if (!cpus_overlap(&worker->seat->cpus, &worker->near) && count++ == 0)
            first = worker;
    }
    if (first)
        add_warning(warning,
                    "%u of this node's %u workers can have no core next to their GPU (rank %u, GPU "
                    "%.15s), which slows copies; ask for whole nodes or for the GPUs' own cores",
                    count, planner->n_workers, first->request->rank,
                    first->request->gpus[first->seat->gpu].bus_id);
}

static void warn_of_idle_cores(const planner_t *planner, char warning[FAULT_TEXT_MAX])
{
    place_cpus_t allowed = {0}, job = {0};
    for (uint32_t r = 0; r < planner->n_ranks; r++) {
        cpus_add_all(&allowed, &planner->ranks[r].allowed);
        cpus_add_all(&job, &planner->ranks[r].request->job_cpus);
    }
    cpus_add_all(&job, &allowed);
    const uint32_t n_job = count_cores(planner->topology, &job);
    const uint32_t n_idle = n_job - count_cores(planner->topology, &allowed);
    if (n_idle > 0 && planner->n_workers > 0)
        add_warning(warning,
                    "the ranks' binding leaves %u of this node's %u cores idle; to use them, give "
                    "mpirun --bind-to none",
                    n_idle, n_job);
}

static void warn_of_openmp_overlap(const planner_t *planner, char warning[FAULT_TEXT_MAX])
{
    place_cpus_t pinned = {0};
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_request_t *request = planner->ranks[w].request;
        if (!request->openmp_binds)
            continue;
        if (cpus_overlap(&request->cpus, &pinned)) {
            add_warning(warning,
                        "OpenMP pins the threads of rank %u and of another worker to the same "
                        "CPUs; unset OMP_PROC_BIND and OMP_PLACES, or have the launcher bind each "
                        "rank to cores of its own",
                        request->rank);
            return;
        }
        cpus_add_all(&pinned, &request->cpus);
    }
}

static bool run_steps(planner_t *planner, char warning[FAULT_TEXT_MAX], fault_t *fault)
{
    if (!planner_assign_gpus(planner, fault) || !planner_assign_cores(planner, fault))
        return false;
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        finish_seat(planner->topology, &planner->ranks[r]);
    warn_of_distant_gpus(planner, warning);
    warn_of_idle_cores(planner, warning);
    warn_of_openmp_overlap(planner, warning);
    return true;
}

bool place_plan(const place_topology_t *topology, const place_request_t *requests, uint32_t n_ranks,
                place_seat_t *seats, char warning[FAULT_TEXT_MAX], fault_t *fault)
{
    warning[0] = '\0';
    for (uint32_t r = 0; r < n_ranks; r++)
        if (!check_request(&requests[r], fault))
            return false;
    planner_t planner = {.topology = topology, .ranks = calloc(n_ranks + 1, sizeof *planner.ranks)};
    if (!planner.ranks)
        return FAIL_NO_HEAP(fault);
    for (uint32_t r = 0; r < n_ranks; r++)
        if (requests[r].works)
            add_rank(&planner, &requests[r], &seats[r]);
    planner.n_workers = planner.n_ranks;
    for (uint32_t r = 0; r < n_ranks; r++)
        if (!requests[r].works)
            add_rank(&planner, &requests[r], &seats[r]);
    const bool planned = run_steps(&planner, warning, fault);
    free(planner.ranks);
    return planned;
}
