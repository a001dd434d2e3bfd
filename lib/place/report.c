/* What a node's plan leaves idle, and what in it the user should know about. */
#include "base/memory.h"
#include "place/planner.h"

#include <unistd.h>

void place_warn(place_warnings_t *warnings, place_concern_t concern, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(warnings->lines[concern], PLACE_WARNING_SIZE, format, args);
    va_end(args);
}

static void warn_of_distant_gpus(const planner_t *planner, place_warnings_t *warnings)
{
    const planner_rank_t *first = NULL;
    uint32_t count = 0;
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const planner_rank_t *worker = &planner->ranks[w];
        if (!cpus_overlap(&worker->seat->cpus, &worker->near) && count++ == 0)
            first = worker;
    }
    if (first)
        place_warn(warnings, PLACE_DISTANT_GPUS,
                   "%u of this node's %u workers can have no core next to their GPU (rank %u, GPU "
                   "%.15s), which slows copies; ask for whole nodes or for the GPUs' own cores, "
                   "and leave the ranks unbound",
                   count, planner->n_workers, first->request->rank,
                   first->request->gpus[first->seat->gpu].bus_id);
}

static void count_cores(const planner_t *planner, place_report_t *report)
{
    place_cpus_t allowed = {0}, job = {0};
    uint32_t granted = 0;
    for (uint32_t r = 0; r < planner->n_ranks; r++) {
        const place_request_t *request = planner->ranks[r].request;
        cpus_add_all(&allowed, &planner->ranks[r].allowed);
        cpus_add_all(&job, &request->job_cpus);
        granted += request->cpus_granted ? request->cpus_granted : PLACE_MAX_CPUS;
    }
    cpus_add_all(&job, &allowed);
    const uint32_t n_job = place_count_cores(planner->topology, &job);
    const uint32_t n_idle = n_job - place_count_cores(planner->topology, &allowed);
    report->n_cores = (uint32_t)min_u64(n_job, granted);
    if (n_idle > 0 && planner->n_workers > 0)
        place_warn(&report->warnings, PLACE_IDLE_CORES,
                   "the ranks' binding leaves %u of this node's %u cores idle; to use them, give "
                   "mpirun --bind-to none",
                   n_idle, n_job);
}

/* Cores that are merely left over are no loss: no worker was denied them. */
static uint32_t count_scheduler_cores(const planner_t *planner)
{
    if (planner->n_workers == planner->n_ranks)
        return 0;
    const planner_rank_t *scheduler = &planner->ranks[planner->n_workers];
    const uint32_t granted = scheduler->request->cpus_granted;
    const uint32_t n_allowed = place_count_cores(planner->topology, &scheduler->allowed);
    if (granted > 0)
        return (uint32_t)min_u64(granted, n_allowed);
    return planner->n_workers == 0 || scheduler->is_bound ? n_allowed : 0;
}

/* Ranks that share a mask, and divide it exactly, were counted as if rank 0 worked too. */
static uint32_t count_scheduler_share(const planner_t *planner)
{
    const uint32_t n_ranks = planner->n_ranks, n_workers = planner->n_workers;
    if (n_ranks < 2 || n_workers == 0 || n_workers == n_ranks)
        return 0;
    const uint32_t n_cores =
        place_count_cores(planner->topology, &planner->ranks[n_workers].allowed);
    const uint32_t share = n_cores / n_ranks;
    return n_cores % n_ranks == 0 && n_cores / n_workers == share ? share : 0;
}

static void warn_of_openmp_overlap(const planner_t *planner, place_warnings_t *warnings)
{
    place_cpus_t pinned = {0};
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_request_t *request = planner->ranks[w].request;
        if (!request->openmp_binds)
            continue;
        if (cpus_overlap(&request->cpus, &pinned)) {
            place_warn(warnings, PLACE_OPENMP_OVERLAP,
                       "OpenMP pins the threads of rank %u and of another worker to the same CPUs; "
                       "unset OMP_PROC_BIND and OMP_PLACES, or have the launcher bind each rank to "
                       "cores of its own",
                       request->rank);
            return;
        }
        cpus_add_all(&pinned, &request->cpus);
    }
}

/* Spare ports are often down, so only the loss of them all is news. */
static void warn_of_cards_down(const planner_t *planner, place_warnings_t *warnings)
{
    const place_topology_t *topology = planner->topology;
    const place_nic_t *down = NULL;
    for (size_t i = 0; i < topology->n_nics; i++) {
        const place_nic_t *nic = &topology->nics[i];
        if (nic->port && nic->is_active)
            return;
        if (!down && nic->kind == NIC_INFINIBAND)
            down = nic;
    }
    if (down && planner->n_workers && !*planner->ranks[0].request->wishes.interfaces)
        place_warn(warnings, PLACE_CARDS_DOWN,
                   "no RDMA port is active (%s is down), so traffic between nodes goes by TCP; ask "
                   "the site to check it, or name an interface in GDRT_INTERFACE",
                   down->name);
}

static void warn_of_foreign_topology(const place_topology_t *topology, place_warnings_t *warnings)
{
    const long n_online = sysconf(_SC_NPROCESSORS_ONLN);
    if (topology->foreign_variable && cpus_count(&topology->cpus) > n_online)
        place_warn(warnings, PLACE_FOREIGN_TOPOLOGY,
                   "%s describes %u CPUs, but this node has %ld, so what is near each GPU may be "
                   "wrong; unset it",
                   topology->foreign_variable, cpus_count(&topology->cpus), n_online);
}

void planner_report(const planner_t *planner, place_report_t *report)
{
    report->n_ranks = planner->n_ranks;
    report->n_workers = planner->n_workers;
    report->n_gpus = planner->n_gpus;
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        report->n_gpus = (uint32_t)max_u64(report->n_gpus, planner->ranks[r].request->gpus_granted);
    report->n_idle_gpus = report->n_gpus - planner->n_gpus_used;
    report->n_scheduler_cores = count_scheduler_cores(planner);
    if (!report->n_scheduler_cores)
        report->n_scheduler_share = count_scheduler_share(planner);
    count_cores(planner, report);
    warn_of_distant_gpus(planner, &report->warnings);
    warn_of_openmp_overlap(planner, &report->warnings);
    warn_of_cards_down(planner, &report->warnings);
    warn_of_foreign_topology(planner->topology, &report->warnings);
}
