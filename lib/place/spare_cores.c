/* Seats the scheduler: on the cores that no worker has, or on one that a worker can spare, or else
 * on all that it is allowed. */
#include "place/planner.h"

typedef bool can_spare_t(const planner_t *planner, const planner_rank_t *worker);

/* A job goes at the pace of its slowest worker, so one that has more than its like can spare it. */
static bool has_odd_core(const planner_t *planner, const planner_rank_t *worker)
{
    for (const planner_rank_t *other = planner->ranks; other < planner->ranks + planner->n_workers;
         other++)
        if (other->n_cores < worker->n_cores && planner_are_alike(other, worker))
            return true;
    return false;
}

/* A GPU is kept busy by a thread for tasks and one for transfers. A host worker uses every core,
 * but a large team loses less by giving one up than by waiting for a thread that was preempted. */
static bool has_more_than_needed(const planner_t *planner, const planner_rank_t *worker)
{
    enum { CORES_FOR_A_GPU = 2, LARGE_TEAM = 8 };
    (void)planner;
    const uint32_t n_cores = worker->n_cores;
    const uint32_t granted = worker->request->cpus_granted;
    if (!granted)
        return worker->seat->gpu == PLACE_NO_GPU ? n_cores >= LARGE_TEAM
                                                 : n_cores > CORES_FOR_A_GPU;
    /* Slurm may have counted hardware threads. */
    const uint32_t threads_left = cpus_count(&worker->seat->cpus) * (n_cores - 1) / n_cores;
    return n_cores > granted || (n_cores > CORES_FOR_A_GPU && threads_left >= granted);
}

/* The first of a worker's cores that is not `unfit`, or NULL. */
static const place_core_t *core_to_give(const planner_t *planner, const planner_rank_t *worker,
                                        const place_cpus_t *unfit)
{
    const place_topology_t *topology = planner->topology;
    for (const place_core_t *core = topology->cores; core < topology->cores + topology->n_cores;
         core++)
        if (cpus_overlap(&core->cpus, &worker->seat->cpus) && !cpus_overlap(&core->cpus, unfit))
            return core;
    return NULL;
}

static bool take_from_richest(const planner_t *planner, const planner_rank_t *scheduler,
                              const place_cpus_t *unfit, can_spare_t *can_spare)
{
    planner_rank_t *richest = NULL;
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        if (worker->n_cores > (richest ? richest->n_cores : 1) && !worker->is_bound &&
            can_spare(planner, worker) && core_to_give(planner, worker, unfit))
            richest = worker;
    }
    if (!richest)
        return false;
    const place_core_t *core = core_to_give(planner, richest, unfit);
    cpus_remove_all(&richest->seat->cpus, &core->cpus);
    richest->n_cores--;
    scheduler->seat->cpus = cpus_common(&core->cpus, &scheduler->allowed);
    return true;
}

void planner_seat_scheduler(const planner_t *planner, const planner_rank_t *scheduler)
{
    scheduler->seat->cpus = scheduler->allowed;
    if (scheduler->is_bound)
        return;
    const place_topology_t *topology = planner->topology;
    place_cpus_t used = {0}, unused = {0}, unfit = {0}; /* the last are shared, or not allowed */
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_cpus_t shared = cpus_common(&used, &planner->ranks[w].seat->cpus);
        cpus_add_all(&unfit, &shared);
        cpus_add_all(&used, &planner->ranks[w].seat->cpus);
    }
    for (uint32_t c = 0; c < topology->n_cores; c++) {
        const place_cpus_t *cpus = &topology->cores[c].cpus;
        if (!cpus_overlap(cpus, &scheduler->allowed))
            cpus_add_all(&unfit, cpus);
        else if (!cpus_overlap(cpus, &used))
            cpus_add_all(&unused, cpus);
    }
    if (cpus_count(&unused))
        scheduler->seat->cpus = cpus_common(&unused, &scheduler->allowed);
    else if (!take_from_richest(planner, scheduler, &unfit, has_odd_core))
        take_from_richest(planner, scheduler, &unfit, has_more_than_needed);
}
