/* Gives each rank the active NIC that is nearest to its GPU, or else to its cores, and spreads the
 * workers over those that are equally near. */
#include "base/links.h"
#include "base/memory.h"
#include "base/text.h"
#include "place/planner.h"

/* An Ethernet so much slower than the best is for management. */
enum { SLOWER_BY = 3 };

static bool is_named(const place_nic_t *nic, const char *list)
{
    char name[LINK_WORD_SIZE];
    long port;
    while (links_next_name(&list, name, &port))
        if (strcmp(name, nic->name) == 0 && (!port || !nic->port || port == nic->port))
            return true;
    return false;
}

static bool leaves_choice_to_us(const char *list)
{
    return !*list || *list == '^' || text_is_word(list, "all");
}

static bool is_eligible(const place_nic_t *nic, const char *list)
{
    return nic->is_active && nic->kind != NIC_BY_NAME_ONLY &&
           !(*list == '^' && is_named(nic, list + 1));
}

/* Which NICs a rank chooses from. */
typedef struct menu {
    const char *list;
    nic_kind_t kind;
    float least_speed;
} menu_t;

static bool is_quick_enough(const place_nic_t *nic, const menu_t *menu)
{
    return nic->kind >= NIC_FABRIC || nic->speed == 0 || nic->speed >= menu->least_speed;
}

static menu_t menu_for(const place_topology_t *topology, const char *list)
{
    menu_t menu = {.list = list};
    for (size_t i = 0; i < topology->n_nics; i++) {
        const place_nic_t *nic = &topology->nics[i];
        if (is_eligible(nic, list) && nic->kind > NIC_VIRTUAL &&
            nic->speed / SLOWER_BY > menu.least_speed)
            menu.least_speed = nic->speed / SLOWER_BY;
    }
    for (size_t i = 0; i < topology->n_nics; i++) {
        const place_nic_t *nic = &topology->nics[i];
        if (is_eligible(nic, list) && is_quick_enough(nic, &menu) && nic->kind > menu.kind)
            menu.kind = nic->kind;
    }
    return menu;
}

static bool is_on_menu(const place_nic_t *nic, const menu_t *menu)
{
    if (!leaves_choice_to_us(menu->list))
        return nic->is_active && is_named(nic, menu->list);
    return is_eligible(nic, menu->list) && nic->kind == menu->kind && is_quick_enough(nic, menu);
}

bool place_topology_has_nic(const place_topology_t *topology, const char *interfaces)
{
    const menu_t menu = menu_for(topology, interfaces);
    for (size_t i = 0; i < topology->n_nics; i++)
        if (is_on_menu(&topology->nics[i], &menu))
            return true;
    return false;
}

place_cpus_t planner_cpus_near_nics(const planner_t *planner, const planner_rank_t *rank)
{
    const place_topology_t *topology = planner->topology;
    const menu_t menu = menu_for(topology, rank->request->wishes.interfaces);
    place_cpus_t cpus = {0};
    for (size_t i = 0; i < topology->n_nics; i++)
        if (is_on_menu(&topology->nics[i], &menu))
            cpus_add_all(&cpus, &topology->nics[i].near);
    return cpus;
}

static const char *setting_behind(const place_request_t *request)
{
    if (request->wishes.follows_ucx)
        return "UCX_NET_DEVICES";
    return request->works ? "GDRT_INTERFACE" : "GDRT_SCHEDULER_INTERFACE or GDRT_INTERFACE";
}

static bool fail_with_choices(const place_topology_t *topology, const planner_rank_t *rank,
                              fault_t *fault)
{
    const char *list = rank->request->wishes.interfaces;
    char choices[FAULT_TEXT_MAX / 2] = "";
    bool is_down = false;
    for (size_t i = 0; i < topology->n_nics; i++) {
        const place_nic_t *nic = &topology->nics[i];
        is_down |= is_named(nic, list);
        const bool is_listed = nic->port > 1 && nic[-1].is_active;
        if (nic->is_active && !is_listed)
            text_append(choices, sizeof choices, "%s%s", *choices ? ", " : "", nic->name);
    }
    return FAIL(fault, GDRT_ERR_INVALID,
                "rank %u is to use %.200s, but %s (it has %s); change or unset %s",
                rank->request->rank, list,
                is_down ? "on this node it is down" : "this node has no such interface",
                *choices ? choices : "none", setting_behind(rank->request));
}

static hwloc_obj_t object_covering(const place_topology_t *topology, const place_cpus_t *cpus)
{
    hwloc_obj_t covering = NULL;
    for (hwloc_obj_t cpu = NULL;
         (cpu = hwloc_get_next_obj_by_type(topology->hwloc, HWLOC_OBJ_PU, cpu));)
        if (cpus_has(cpus, cpu->os_index))
            covering =
                covering ? hwloc_get_common_ancestor_obj(topology->hwloc, covering, cpu) : cpu;
    return covering;
}

typedef struct nic_deal {
    planner_t *planner;
    size_t n_nics;
    uint32_t *load;    /* for each NIC */
    bool *is_nearest;  /* for each rank and NIC */
    size_t *n_nearest; /* for each rank */
} nic_deal_t;

/* Sharing memory counts most, and then sharing a socket, a host bridge or a PCI switch. */
static unsigned closeness(const nic_deal_t *deal, size_t nic, hwloc_obj_t place,
                          const place_cpus_t *cpus)
{
    enum { DEEPER_THAN_ANY = 100 };
    const place_cpus_t common = cpus_common(cpus, &deal->planner->topology->nics[nic].near);
    const unsigned n_common = cpus_count(&common);
    const unsigned share = (n_common > 0) + (2 * n_common >= cpus_count(cpus));
    return 1 + share * DEEPER_THAN_ANY +
           topology_shared_depth(place, deal->planner->topology->nics[nic].place);
}

static bool find_nearest(nic_deal_t *deal, uint32_t index, fault_t *fault)
{
    const place_topology_t *topology = deal->planner->topology;
    const planner_rank_t *rank = &deal->planner->ranks[index];
    const menu_t menu = menu_for(topology, rank->request->wishes.interfaces);
    const place_cpus_t cpus =
        rank->gpu ? topology_locality(topology, rank->gpu).near : rank->seat->cpus;
    hwloc_obj_t place = rank->gpu ? rank->gpu : object_covering(topology, &cpus);
    unsigned best = 0;
    for (size_t i = 0; i < deal->n_nics; i++)
        if (is_on_menu(&topology->nics[i], &menu))
            best = (unsigned)max_u64(best, closeness(deal, i, place, &cpus));
    for (size_t i = 0; i < deal->n_nics; i++) {
        const bool is_nearest =
            is_on_menu(&topology->nics[i], &menu) && closeness(deal, i, place, &cpus) == best;
        deal->is_nearest[index * deal->n_nics + i] = is_nearest;
        deal->n_nearest[index] += is_nearest;
    }
    /* In a job each rank checks the names itself, and so the error names the rank that is wrong. */
    return best || topology->is_live || leaves_choice_to_us(menu.list) ||
           fail_with_choices(topology, rank, fault);
}

static void take_least_loaded(nic_deal_t *deal, uint32_t index)
{
    const place_nic_t *nics = deal->planner->topology->nics;
    const bool *is_nearest = &deal->is_nearest[index * deal->n_nics];
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < deal->n_nics; i++)
        if (is_nearest[i] && (best == SIZE_MAX || deal->load[i] < deal->load[best]))
            best = i;
    deal->load[best]++;
    place_seat_t *seat = deal->planner->ranks[index].seat;
    const place_nic_t *nic = &nics[best];
    const bool has_card = nic->card >= 0 && nics[nic->card].is_active;
    memcpy(seat->nic, has_card ? nics[nic->card].name : nic->name, sizeof seat->nic);
    text_append(seat->interface, sizeof seat->interface, "%s", nic->name);
    if (nic->port)
        text_append(seat->interface, sizeof seat->interface, ":%u", nic->port);
}

/* In a tree, choices are nested or apart. Serving the narrowest first then gives an even spread. */
static void deal_out(nic_deal_t *deal, uint32_t from, uint32_t to)
{
    for (size_t n_choices = 1; n_choices <= deal->n_nics; n_choices++)
        for (uint32_t r = from; r < to; r++)
            if (deal->n_nearest[r] == n_choices)
                take_least_loaded(deal, r);
}

bool planner_assign_nics(planner_t *planner, fault_t *fault)
{
    const place_topology_t *topology = planner->topology;
    nic_deal_t deal = {.planner = planner,
                       .n_nics = topology->n_nics,
                       .load = array_new(topology->n_nics, sizeof *deal.load),
                       .is_nearest = array_new(topology->n_nics * planner->n_ranks, sizeof(bool)),
                       .n_nearest = array_new(planner->n_ranks, sizeof *deal.n_nearest)};
    bool ok = (deal.load && deal.is_nearest && deal.n_nearest) || FAIL_NO_HEAP(fault);
    for (uint32_t r = 0; ok && r < planner->n_ranks; r++)
        ok = find_nearest(&deal, r, fault);
    if (ok) {
        deal_out(&deal, 0, planner->n_workers);
        deal_out(&deal, planner->n_workers, planner->n_ranks);
    }
    free(deal.load);
    free(deal.is_nearest);
    free(deal.n_nearest);
    return ok;
}
