/* Shares a node's cores out. First each worker gets one core of its own, as far as that is
 * possible; then the rest are dealt evenly to the workers that want them; the scheduler comes last.
 */
#include "place/matching.h"
#include "place/planner.h"

#include <stdlib.h>
#include <string.h>

enum { NO_OWNER = -1 };

/* What a core is to a worker. */
typedef enum interest { INTEREST_NONE, INTEREST_ALLOWED, INTEREST_WANTED } interest_t;

typedef struct core {
    place_cpus_t cpus;
    uint8_t *interest; /* an interest_t for each worker */
    uint32_t kind;     /* the first core that is the same as this one to every worker */
    int32_t owner;     /* a worker, or NO_OWNER */
    uint32_t n_guests; /* workers that use it for want of a core of their own */
} core_t;

typedef struct deal {
    planner_t *planner;
    core_t *cores; /* those that some rank may use, in the topology's order */
    uint32_t n_cores;
    uint8_t *interests; /* the storage behind each core's `interest` */
    uint32_t *n_owned;  /* for each worker */
} deal_t;

static void list_cores(deal_t *deal, const place_cpus_t *usable)
{
    const place_topology_t *topology = deal->planner->topology;
    for (uint32_t i = 0; i < topology->n_cores; i++) {
        const place_cpus_t *cpus = &topology->cores[i].cpus;
        if (cpus_overlap(cpus, usable))
            deal->cores[deal->n_cores++].cpus = *cpus;
    }
}

static interest_t interest_in(const planner_rank_t *worker, const core_t *core)
{
    if (!cpus_overlap(&core->cpus, &worker->allowed))
        return INTEREST_NONE;
    if (cpus_overlap(&core->cpus, &worker->near) || cpus_count(&worker->near) == 0)
        return INTEREST_WANTED;
    return INTEREST_ALLOWED;
}

static void describe_core(deal_t *deal, uint32_t index)
{
    const uint32_t n_workers = deal->planner->n_workers;
    core_t *core = &deal->cores[index];
    core->owner = NO_OWNER;
    core->interest = &deal->interests[(size_t)index * n_workers];
    for (uint32_t w = 0; w < n_workers; w++)
        core->interest[w] = (uint8_t)interest_in(&deal->planner->ranks[w], core);
    while (memcmp(&deal->interests[(size_t)core->kind * n_workers], core->interest, n_workers) != 0)
        core->kind++;
}

static bool deal_init(deal_t *deal, planner_t *planner, fault_t *fault)
{
    place_cpus_t usable = {0};
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        cpus_add_all(&usable, &planner->ranks[r].allowed);
    const size_t most_cores = cpus_count(&usable);
    *deal = (deal_t){.planner = planner,
                     .cores = calloc(most_cores + 1, sizeof *deal->cores),
                     .interests = calloc(most_cores + 1, planner->n_workers + 1),
                     .n_owned = calloc(planner->n_workers + 1, sizeof *deal->n_owned)};
    if (!deal->cores || !deal->interests || !deal->n_owned)
        return FAIL_NO_HEAP(fault);
    list_cores(deal, &usable);
    for (uint32_t c = 0; c < deal->n_cores; c++)
        describe_core(deal, c);
    return true;
}

static void give(deal_t *deal, core_t *core, uint32_t worker)
{
    core->owner = (int32_t)worker;
    deal->n_owned[worker]++;
}

/* Each worker has an extra column that stands for "no core of its own". That costs more than any
 * number of distant cores, so workers share only when there is no other way. */
static bool give_first_cores(deal_t *deal, fault_t *fault)
{
    const uint32_t n_workers = deal->planner->n_workers;
    matching_t *matching = matching_new(n_workers, deal->n_cores + n_workers, fault);
    if (!matching)
        return false;
    for (uint32_t w = 0; w < n_workers; w++) {
        for (uint32_t c = 0; c < deal->n_cores; c++)
            if (deal->cores[c].interest[w] != INTEREST_NONE)
                matching_allow(matching, w, c, deal->cores[c].interest[w] != INTEREST_WANTED);
        matching_allow(matching, w, deal->n_cores + w, (int32_t)n_workers + 1);
        matching_add_row(matching, w);
    }
    for (uint32_t w = 0; w < n_workers; w++) {
        const uint32_t column = (uint32_t)matching_column(matching, w);
        if (column < deal->n_cores)
            give(deal, &deal->cores[column], w);
    }
    matching_free(matching);
    return true;
}

/* Passes a core to the poorest worker that wants it, if it is free or that makes the shares more
 * even. True if it moved. */
static bool offer(deal_t *deal, core_t *core)
{
    uint32_t poorest = 0, fewest = UINT32_MAX;
    for (uint32_t w = 0; w < deal->planner->n_workers; w++) {
        if (core->interest[w] == INTEREST_WANTED && deal->n_owned[w] < fewest) {
            poorest = w;
            fewest = deal->n_owned[w];
        }
    }
    if (fewest == UINT32_MAX ||
        (core->owner != NO_OWNER && deal->n_owned[core->owner] <= fewest + 1))
        return false;
    if (core->owner != NO_OWNER)
        deal->n_owned[core->owner]--;
    give(deal, core, poorest);
    return true;
}

static void give_other_cores(deal_t *deal)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t c = 0; c < deal->n_cores; c++)
            moved |= offer(deal, &deal->cores[c]);
    }
}

/* Workers line up as their GPUs hang from the cores, then by rank. Cores without one come last. */
static uint64_t order_of_owner(const deal_t *deal, const core_t *core)
{
    if (core->owner == NO_OWNER)
        return UINT64_MAX;
    hwloc_obj_t gpu = deal->planner->ranks[core->owner].gpu;
    hwloc_obj_t first =
        gpu ? hwloc_get_non_io_ancestor_obj(deal->planner->topology->hwloc, gpu) : NULL;
    while (first && first->first_child)
        first = first->first_child;
    return (uint64_t)(first ? first->logical_index : PLACE_MAX_CPUS) << 32 | (uint32_t)core->owner;
}

/* Dealing in turn interleaves the workers. Sorting the owners of like cores gives each worker
 * neighbours, which share caches and memory. */
static void make_contiguous(deal_t *deal)
{
    for (uint32_t i = 0; i < deal->n_cores; i++) {
        for (uint32_t j = i + 1; j < deal->n_cores; j++) {
            core_t *early = &deal->cores[i], *late = &deal->cores[j];
            if (early->kind != late->kind ||
                order_of_owner(deal, early) <= order_of_owner(deal, late))
                continue;
            const int32_t owner = early->owner;
            early->owner = late->owner;
            late->owner = owner;
        }
    }
}

static void seat_on(planner_rank_t *rank, const core_t *core)
{
    const place_cpus_t usable = cpus_common(&core->cpus, &rank->allowed);
    cpus_add_all(&rank->seat->cpus, &usable);
}

static void seat_as_guest(deal_t *deal, uint32_t worker)
{
    core_t *best = deal->cores;
    for (uint32_t c = 1; c < deal->n_cores; c++) {
        core_t *core = &deal->cores[c];
        if (core->interest[worker] > best->interest[worker] ||
            (core->interest[worker] == best->interest[worker] && core->n_guests < best->n_guests))
            best = core;
    }
    best->n_guests++;
    seat_on(&deal->planner->ranks[worker], best);
}

bool planner_is_bound(const planner_t *planner, const planner_rank_t *rank)
{
    if (rank->request->default_binding || cpus_within(&planner->topology->cpus, &rank->allowed))
        return false;
    for (uint32_t r = 0; r < planner->n_ranks; r++)
        if (&planner->ranks[r] != rank && cpus_overlap(&planner->ranks[r].allowed, &rank->allowed))
            return false;
    return true;
}

static void seat_workers(deal_t *deal)
{
    planner_t *planner = deal->planner;
    for (uint32_t c = 0; c < deal->n_cores; c++)
        if (deal->cores[c].owner != NO_OWNER)
            seat_on(&planner->ranks[deal->cores[c].owner], &deal->cores[c]);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        if (planner_is_bound(planner, worker))
            worker->seat->cpus = worker->allowed;
        else if (deal->n_owned[w] == 0)
            seat_as_guest(deal, w);
    }
}

static void seat_on_unused_cores(const deal_t *deal, planner_rank_t *scheduler)
{
    place_cpus_t used = {0};
    for (uint32_t w = 0; w < deal->planner->n_workers; w++)
        cpus_add_all(&used, &deal->planner->ranks[w].seat->cpus);
    for (uint32_t c = 0; c < deal->n_cores; c++)
        if (!cpus_overlap(&deal->cores[c].cpus, &used))
            seat_on(scheduler, &deal->cores[c]);
}

/* A job goes at the pace of its slowest worker, so one that has more than its like can spare it. */
static bool has_odd_core(const deal_t *deal, uint32_t worker)
{
    const planner_rank_t *ranks = deal->planner->ranks;
    for (uint32_t w = 0; w < deal->planner->n_workers; w++)
        if (deal->n_owned[w] > 0 && deal->n_owned[w] < deal->n_owned[worker] &&
            cpus_equal(&ranks[w].allowed, &ranks[worker].allowed) &&
            cpus_equal(&ranks[w].near, &ranks[worker].near))
            return true;
    return false;
}

/* A GPU is kept busy by a thread for tasks and one for transfers, and the scheduler's pace matters
 * more to it than a further core. */
static bool has_more_than_needed(const deal_t *deal, uint32_t worker)
{
    enum { CORES_FOR_A_GPU = 2 };
    const planner_rank_t *rank = &deal->planner->ranks[worker];
    const uint32_t granted = rank->request->cpus_granted;
    if (granted > 0)
        return deal->n_owned[worker] > granted;
    return rank->seat->gpu != PLACE_NO_GPU && deal->n_owned[worker] > CORES_FOR_A_GPU;
}

static bool seat_on_spare_core(deal_t *deal, planner_rank_t *scheduler,
                               bool (*can_spare)(const deal_t *, uint32_t worker))
{
    for (uint32_t c = 0; c < deal->n_cores; c++) {
        core_t *core = &deal->cores[c];
        if (core->owner == NO_OWNER || !cpus_overlap(&core->cpus, &scheduler->allowed) ||
            planner_is_bound(deal->planner, &deal->planner->ranks[core->owner]) ||
            !can_spare(deal, (uint32_t)core->owner))
            continue;
        cpus_remove_all(&deal->planner->ranks[core->owner].seat->cpus, &core->cpus);
        deal->n_owned[core->owner]--;
        core->owner = NO_OWNER;
        seat_on(scheduler, core);
        return true;
    }
    return false;
}

static void seat_scheduler(deal_t *deal, planner_rank_t *scheduler)
{
    place_cpus_t *cpus = &scheduler->seat->cpus;
    if (!planner_is_bound(deal->planner, scheduler)) {
        seat_on_unused_cores(deal, scheduler);
        if (cpus_count(cpus) == 0 && !seat_on_spare_core(deal, scheduler, has_odd_core))
            seat_on_spare_core(deal, scheduler, has_more_than_needed);
    }
    if (cpus_count(cpus) == 0)
        *cpus = scheduler->allowed;
}

bool planner_assign_cores(planner_t *planner, fault_t *fault)
{
    deal_t deal;
    const bool dealt = deal_init(&deal, planner, fault) && give_first_cores(&deal, fault);
    if (dealt) {
        give_other_cores(&deal);
        make_contiguous(&deal);
        seat_workers(&deal);
        for (uint32_t r = planner->n_workers; r < planner->n_ranks; r++)
            seat_scheduler(&deal, &planner->ranks[r]);
    }
    free(deal.cores);
    free(deal.interests);
    free(deal.n_owned);
    return dealt;
}
