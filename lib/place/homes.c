/* Gives a home, one NUMA node or one socket, to each worker that could use the cores of several. */
#include "base/memory.h"
#include "place/planner.h"

static uint32_t domain_of(const place_core_t *core, home_size_t size)
{
    return size == HOME_NUMA ? core->numa : core->socket;
}

typedef struct home {
    uint32_t domain;
    place_cpus_t cpus;
    uint32_t n_residents;
} home_t;

typedef struct homes {
    home_t *list; /* in the topology's order */
    uint32_t count;
} homes_t;

static void list_homes(const place_topology_t *topology, home_size_t size, homes_t *homes)
{
    for (const place_core_t *core = topology->cores; core < topology->cores + topology->n_cores;
         core++) {
        uint32_t h = 0;
        while (h < homes->count && homes->list[h].domain != domain_of(core, size))
            h++;
        homes->count += h == homes->count;
        homes->list[h].domain = domain_of(core, size);
        cpus_add_all(&homes->list[h].cpus, &core->cpus);
    }
}

/* An index, which is `count` if no one home has them all. */
static uint32_t home_of(const homes_t *homes, const place_cpus_t *cpus)
{
    uint32_t h = 0;
    while (h < homes->count && !cpus_within(cpus, &homes->list[h].cpus))
        h++;
    return h;
}

static void move_into_roomiest(const planner_t *planner, homes_t *homes, planner_rank_t *worker)
{
    home_t *best = homes->list;
    uint32_t best_cores = 0;
    for (home_t *home = homes->list; home < homes->list + homes->count; home++) {
        const place_cpus_t usable = cpus_common(&home->cpus, &worker->wanted);
        const uint32_t n_cores = place_count_cores(planner->topology, &usable);
        if (n_cores * (best->n_residents + 1) > best_cores * (home->n_residents + 1)) {
            best = home;
            best_cores = n_cores;
        }
    }
    best->n_residents++;
    worker->wanted = cpus_common(&best->cpus, &worker->wanted);
}

/* Neighbouring ranks become neighbours on the node. */
static void put_in_order(planner_t *planner, const homes_t *homes)
{
    for (uint32_t i = 0; i < planner->n_workers; i++) {
        for (uint32_t j = i + 1; j < planner->n_workers; j++) {
            planner_rank_t *early = &planner->ranks[i], *late = &planner->ranks[j];
            if (!planner_are_alike(early, late) ||
                home_of(homes, &early->wanted) <= home_of(homes, &late->wanted))
                continue;
            const place_cpus_t wanted = early->wanted;
            early->wanted = late->wanted;
            late->wanted = wanted;
        }
    }
}

bool planner_are_alike(const planner_rank_t *a, const planner_rank_t *b)
{
    return cpus_equal(&a->allowed, &b->allowed) && cpus_equal(&a->near, &b->near) &&
           cpus_equal(&a->favoured, &b->favoured);
}

bool planner_assign_homes(planner_t *planner, home_size_t size, fault_t *fault)
{
    for (uint32_t w = 0; w < planner->n_workers; w++)
        planner->ranks[w].wanted = planner->ranks[w].favoured;
    if (size == HOME_ANYWHERE)
        return true;
    homes_t homes = {.list = array_new(planner->topology->n_cores, sizeof *homes.list)};
    if (!homes.list)
        return FAIL_NO_HEAP(fault);
    list_homes(planner->topology, size, &homes);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const uint32_t h = home_of(&homes, &planner->ranks[w].wanted);
        if (h < homes.count && !planner->ranks[w].is_bound)
            homes.list[h].n_residents++;
    }
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        if (home_of(&homes, &worker->wanted) == homes.count && !worker->is_bound)
            move_into_roomiest(planner, &homes, worker);
    }
    put_in_order(planner, &homes);
    free(homes.list);
    return true;
}
