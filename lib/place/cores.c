/* Shares a node's cores among its workers. First each gets one core of its own, as far as that is
 * possible; then the rest are dealt evenly to the workers that want them. */
#include "place/matching.h"
#include "place/planner.h"

#include <stdlib.h>
#include <string.h>

enum { NO_OWNER = -1 };

/* What a core is to a worker. */
typedef enum interest { INTEREST_NONE, INTEREST_FAR, INTEREST_ALLOWED, INTEREST_WANTED } interest_t;

typedef struct core {
    place_cpus_t cpus;
    uint8_t *interest; /* an interest_t for each worker */
    uint32_t kind;     /* the first core that is the same as this one to every worker */
    int32_t owner;     /* a worker, or NO_OWNER */
    uint32_t n_guests; /* workers that use it for want of a core of their own */
} core_t;

typedef struct deal {
    planner_t *planner;
    core_t *cores; /* those that some worker may use, in the topology's order */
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
    if (!cpus_overlap(&core->cpus, &worker->near) && cpus_overlap(&worker->near, &worker->allowed))
        return INTEREST_FAR;
    return cpus_overlap(&core->cpus, &worker->wanted) ? INTEREST_WANTED : INTEREST_ALLOWED;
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
    for (uint32_t w = 0; w < planner->n_workers; w++)
        cpus_add_all(&usable, &planner->ranks[w].allowed);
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
 * number of far cores, and a far core more than any number of unwanted ones. */
static void allow_cores(const deal_t *deal, matching_t *matching, uint32_t w)
{
    const int64_t step = (int64_t)deal->planner->n_workers + 1;
    const int64_t costs[] = {[INTEREST_NONE] = MATCHING_FORBIDDEN,
                             [INTEREST_FAR] = step,
                             [INTEREST_ALLOWED] = 1,
                             [INTEREST_WANTED] = 0};
    for (uint32_t c = 0; c < deal->n_cores; c++)
        matching_allow(matching, w, c, costs[deal->cores[c].interest[w]]);
    /* These run backwards, so that of equal workers the later one goes without. */
    matching_allow(matching, w, deal->n_cores + deal->planner->n_workers - 1 - w, step * step);
}

static bool have_same_interests(const deal_t *deal, uint32_t a, uint32_t b)
{
    for (uint32_t c = 0; c < deal->n_cores; c++)
        if (deal->cores[c].interest[a] != deal->cores[c].interest[b])
            return false;
    return true;
}

/* MATCHING_NONE is as large as the extra columns here. */
static bool has_core(const deal_t *deal, const matching_t *matching, uint32_t w)
{
    return (uint32_t)matching_column(matching, w) < deal->n_cores;
}

static bool give_first_cores(deal_t *deal, fault_t *fault)
{
    const uint32_t n_workers = deal->planner->n_workers;
    matching_t *matching = matching_new(n_workers, deal->n_cores + n_workers, fault);
    if (!matching)
        return false;
    for (uint32_t w = 0; w < n_workers; w++) {
        /* The search is slow when it fails, and would fail again. */
        if (w > 0 && !has_core(deal, matching, w - 1) && have_same_interests(deal, w - 1, w))
            continue;
        allow_cores(deal, matching, w);
        matching_add_row(matching, w);
    }
    for (uint32_t w = 0; w < n_workers; w++)
        if (has_core(deal, matching, w))
            give(deal, &deal->cores[matching_column(matching, w)], w);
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

static void seat_workers(deal_t *deal)
{
    planner_t *planner = deal->planner;
    for (uint32_t c = 0; c < deal->n_cores; c++)
        if (deal->cores[c].owner != NO_OWNER)
            seat_on(&planner->ranks[deal->cores[c].owner], &deal->cores[c]);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        if (worker->is_bound)
            worker->seat->cpus = worker->allowed;
        else if (deal->n_owned[w] == 0)
            seat_as_guest(deal, w);
        worker->n_cores = place_count_cores(planner->topology, &worker->seat->cpus);
    }
}

static void deal_free(deal_t *deal)
{
    free(deal->cores);
    free(deal->interests);
    free(deal->n_owned);
}

static bool deal_out(deal_t *deal, planner_t *planner, home_size_t size, fault_t *fault)
{
    if (!planner_assign_homes(planner, size, fault) || !deal_init(deal, planner, fault) ||
        !give_first_cores(deal, fault))
        return false;
    give_other_cores(deal);
    return true;
}

/* The slowest worker sets the pace, so near memory is worth at most an eighth of the smallest
 * share, and is not worth an idle core. */
static bool is_worth_it(const deal_t *homely, const deal_t *even)
{
    uint32_t least[2] = {UINT32_MAX, UINT32_MAX}, total[2] = {0, 0};
    for (uint32_t w = 0; w < even->planner->n_workers; w++) {
        if (even->planner->ranks[w].is_bound)
            continue;
        const uint32_t owned[2] = {homely->n_owned[w], even->n_owned[w]};
        for (int i = 0; i < 2; i++) {
            least[i] = owned[i] < least[i] ? owned[i] : least[i];
            total[i] += owned[i];
        }
    }
    return total[0] >= total[1] && UINT64_C(8) * least[0] >= UINT64_C(7) * least[1];
}

static bool prefer_homes(deal_t *deal, fault_t *fault)
{
    bool ok = true, found = deal->n_cores <= deal->planner->n_workers;
    for (home_size_t size = HOME_NUMA; ok && !found && size < HOME_ANYWHERE; size++) {
        deal_t homely = {0};
        ok = deal_out(&homely, deal->planner, size, fault);
        found = ok && is_worth_it(&homely, deal);
        deal_free(found ? deal : &homely);
        if (found)
            *deal = homely;
    }
    return ok;
}

bool planner_assign_cores(planner_t *planner, fault_t *fault)
{
    deal_t deal = {0};
    const bool dealt = deal_out(&deal, planner, HOME_ANYWHERE, fault) && prefer_homes(&deal, fault);
    if (dealt) {
        make_contiguous(&deal);
        seat_workers(&deal);
    }
    deal_free(&deal);
    return dealt;
}
