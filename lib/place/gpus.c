/* Gives each worker a GPU, among those that it can see, and near its CPUs and a NIC if there is any
 * way to. Ordinals mean nothing across ranks: under --gpus-per-task=1 they are all 0.
 *
 * Workers are matched to slots: a GPU has one for each worker that may share it, and each worker
 * has one that stands for the host. */
#include "base/memory.h"
#include "place/matching.h"
#include "place/planner.h"

typedef struct card {
    place_gpu_t gpu;
    hwloc_obj_t device;
    place_locality_t locality;
    uint32_t first_alike; /* the first card with the same CPUs near */
    uint32_t n_alike;     /* that have this one as their first */
    uint32_t n_cores;     /* near it, that any worker may use */
    uint32_t n_users;
} card_t;

typedef struct gpu_deal {
    planner_t *planner;
    card_t *cards; /* each GPU once, in the order in which the workers list them */
    uint32_t n_cards;
    place_cpus_t allowed; /* to any worker */
    uint32_t n_claimants;
    uint32_t n_slots; /* on each card */
} gpu_deal_t;

bool place_gpu_has_uuid(const place_gpu_t *gpu)
{
    static const uint8_t unknown[sizeof gpu->uuid];
    return memcmp(gpu->uuid, unknown, sizeof unknown) != 0;
}

static bool same_gpu(const place_gpu_t *a, const place_gpu_t *b)
{
    if (place_gpu_has_uuid(a) && place_gpu_has_uuid(b))
        return memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
    return strncmp(a->bus_id, b->bus_id, sizeof a->bus_id) == 0;
}

/* Gives n_cards if it is not listed. */
static uint32_t find_card(const gpu_deal_t *deal, const place_gpu_t *gpu)
{
    uint32_t i = 0;
    while (i < deal->n_cards && !same_gpu(&deal->cards[i].gpu, gpu))
        i++;
    return i;
}

static int32_t ordinal_of(const place_request_t *request, const place_gpu_t *gpu)
{
    for (uint32_t i = 0; i < request->n_gpus; i++)
        if (same_gpu(&request->gpus[i], gpu))
            return (int32_t)i;
    return PLACE_NO_GPU;
}

static uint32_t slots_for(const place_request_t *request)
{
    return (uint32_t)max_u64(request->wishes.workers_per_gpu, 1);
}

static uint32_t count_slots(const gpu_deal_t *deal)
{
    return deal->n_slots * deal->n_cards;
}

static void add_card(gpu_deal_t *deal, const place_gpu_t *gpu)
{
    const place_topology_t *topology = deal->planner->topology;
    card_t *card = &deal->cards[deal->n_cards++];
    *card = (card_t){.gpu = *gpu, .device = topology_find_gpu(topology, gpu)};
    card->locality = topology_locality(topology, card->device);
    const place_cpus_t usable = cpus_common(&card->locality.near, &deal->allowed);
    card->n_cores = place_count_cores(topology, &usable);
    while (!cpus_equal(&deal->cards[card->first_alike].locality.near, &card->locality.near))
        card->first_alike++;
    deal->cards[card->first_alike].n_alike++;
}

static bool list_cards(gpu_deal_t *deal, fault_t *fault)
{
    const planner_t *planner = deal->planner;
    size_t n_mentions = 0;
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        n_mentions += planner->ranks[w].request->n_gpus;
        cpus_add_all(&deal->allowed, &planner->ranks[w].allowed);
    }
    if (!(deal->cards = array_new(n_mentions, sizeof *deal->cards)))
        return FAIL_NO_HEAP(fault);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_request_t *request = planner->ranks[w].request;
        deal->n_claimants += request->n_gpus > 0;
        deal->n_slots = (uint32_t)max_u64(deal->n_slots, slots_for(request));
        for (uint32_t i = 0; i < request->n_gpus; i++)
            if (find_card(deal, &request->gpus[i]) == deal->n_cards)
                add_card(deal, &request->gpus[i]);
    }
    return true;
}

/* Each outweighs those before it, on any number of workers that a node will have. */
typedef enum drawback {
    LATE,       /* by its ordinal */
    OFF_CENTRE, /* by up to three degrees */
    FAR_FROM_NICS,
    CROWDED, /* by how many times over the cores near it are taken */
    FAR_FROM_CPUS,
    SHARED,
    NO_GPU,
} drawback_t;

static int64_t weight(drawback_t drawback)
{
    enum { BITS = 9 };
    return INT64_C(1) << (BITS * drawback);
}

static int64_t cost_of_card(const planner_rank_t *worker, const card_t *card,
                            const place_cpus_t *near_nics)
{
    const place_locality_t *locality = &card->locality;
    const place_cpus_t near = cpus_common(&locality->near, &worker->allowed);
    const unsigned n_near = cpus_count(&near);
    const int off_centre = !cpus_overlap(&locality->attached, &worker->allowed) +
                           !cpus_overlap(&locality->package, &worker->allowed) +
                           (2 * n_near < cpus_count(&worker->allowed));
    const bool lacks_nic = cpus_count(near_nics) && !cpus_overlap(near_nics, &locality->near);
    return off_centre * weight(OFF_CENTRE) + lacks_nic * weight(FAR_FROM_NICS) +
           (n_near == 0) * weight(FAR_FROM_CPUS);
}

static void allow_slots(const gpu_deal_t *deal, matching_t *matching, uint32_t w)
{
    const planner_t *planner = deal->planner;
    const planner_rank_t *worker = &planner->ranks[w];
    const place_request_t *request = worker->request;
    const place_cpus_t near_nics = planner_cpus_near_nics(planner, worker);
    for (uint32_t i = 0; i < request->n_gpus; i++) {
        const uint32_t index = find_card(deal, &request->gpus[i]);
        const card_t *card = &deal->cards[index];
        const int64_t cost = cost_of_card(worker, card, &near_nics) + i * weight(LATE);
        for (uint32_t slot = 0; slot < slots_for(request); slot++)
            matching_allow(matching, w, slot * deal->n_cards + index, cost + slot * weight(SHARED));
    }
    if (request->wishes.host_workers)
        matching_allow(matching, w, count_slots(deal) + w, weight(NO_GPU));
}

/* Where the cards near some cores have more slots than there are such cores, squatters take the
 * excess. They are rows after the workers, who can push them out at a rising price. */
static void add_squatters(const gpu_deal_t *deal, matching_t *matching)
{
    enum { MOST_CROWDED = 255 };
    uint32_t row = deal->planner->n_workers;
    for (const card_t *first = deal->cards; first < deal->cards + deal->n_cards; first++) {
        if (first->n_cores == 0 || first->n_cores >= deal->n_claimants)
            continue;
        for (uint32_t nth = first->n_cores; nth < first->n_alike * deal->n_slots; nth++, row++) {
            for (uint32_t slot = 0; slot < count_slots(deal); slot++)
                if (&deal->cards[deal->cards[slot % deal->n_cards].first_alike] == first)
                    matching_allow(matching, row, slot, 0);
            const int64_t crowd = (int64_t)min_u64(nth / first->n_cores, MOST_CROWDED);
            matching_allow(matching, row, count_slots(deal) + row, crowd * weight(CROWDED));
            matching_add_row(matching, row);
        }
    }
}

static bool fail_short_of_gpus(const gpu_deal_t *deal, uint32_t rank, fault_t *fault)
{
    const uint32_t room = count_slots(deal);
    const uint32_t sharers = (deal->n_claimants + deal->n_cards - 1) / deal->n_cards;
    char sharing[64] = "";
    if (sharers <= SETTING_COUNT_MAX)
        text_append(sharing, sizeof sharing, "GDRT_WORKERS_PER_GPU=%u to share, ", sharers);
    if (deal->n_claimants > room)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "this node has %u workers but only %u GPU%s for them; start at most %u "
                    "worker%s on it, ask for more GPUs, or set %sGDRT_HOST_WORKERS=1 to run the "
                    "rest on CPUs, or GDRT_DEVICE=host",
                    deal->n_claimants, deal->n_cards, deal->n_cards == 1 ? "" : "s", room,
                    room == 1 ? "" : "s", sharing);
    return FAIL(fault, GDRT_ERR_INVALID,
                "this node has %u workers and %u GPUs, but other workers need every GPU that rank "
                "%u can see; give the ranks different GPUs or all of them (CUDA_VISIBLE_DEVICES, "
                "--gpu-bind), or set GDRT_WORKERS_PER_GPU, GDRT_HOST_WORKERS=1 or GDRT_DEVICE=host",
                deal->n_claimants, deal->n_cards, rank);
}

static bool match_workers(const gpu_deal_t *deal, matching_t *matching, fault_t *fault)
{
    const planner_t *planner = deal->planner;
    add_squatters(deal, matching);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_request_t *request = planner->ranks[w].request;
        if (request->n_gpus == 0)
            continue;
        allow_slots(deal, matching, w);
        if (!matching_add_row(matching, w))
            return fail_short_of_gpus(deal, request->rank, fault);
    }
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const planner_rank_t *worker = &planner->ranks[w];
        const uint32_t column = (uint32_t)matching_column(matching, w);
        if (worker->request->n_gpus && column < count_slots(deal))
            worker->seat->gpu =
                ordinal_of(worker->request, &deal->cards[column % deal->n_cards].gpu);
    }
    return true;
}

static bool are_alike(const planner_rank_t *a, const planner_rank_t *b)
{
    const place_request_t *first = a->request, *second = b->request;
    return first->n_gpus == second->n_gpus && cpus_equal(&a->allowed, &b->allowed) &&
           memcmp(first->gpus, second->gpus, first->n_gpus * sizeof *first->gpus) == 0 &&
           slots_for(first) == slots_for(second) &&
           first->wishes.host_workers == second->wishes.host_workers &&
           strcmp(first->wishes.interfaces, second->wishes.interfaces) == 0;
}

/* Workers that could swap take GPUs in the order of CUDA_VISIBLE_DEVICES, and the host last. */
static void put_in_order(planner_t *planner)
{
    for (uint32_t i = 0; i < planner->n_workers; i++) {
        for (uint32_t j = i + 1; j < planner->n_workers; j++) {
            place_seat_t *early = planner->ranks[i].seat, *late = planner->ranks[j].seat;
            if ((uint32_t)early->gpu <= (uint32_t)late->gpu ||
                !are_alike(&planner->ranks[i], &planner->ranks[j]))
                continue;
            const int32_t gpu = early->gpu;
            early->gpu = late->gpu;
            late->gpu = gpu;
        }
    }
}

static void look_around_card(planner_rank_t *worker, const card_t *card)
{
    worker->gpu = card->device;
    worker->near = cpus_common(&card->locality.near, &worker->allowed);
    if (cpus_count(&worker->near))
        worker->favoured = worker->near;
    else if (cpus_overlap(&card->locality.package, &worker->allowed))
        worker->favoured = cpus_common(&card->locality.package, &worker->allowed);
}

static void seat_workers(gpu_deal_t *deal)
{
    planner_t *planner = deal->planner;
    planner->n_gpus = deal->n_cards;
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        if (worker->seat->gpu == PLACE_NO_GPU)
            continue;
        card_t *card = &deal->cards[find_card(deal, &worker->request->gpus[worker->seat->gpu])];
        planner->n_gpus_used += card->n_users++ == 0;
        look_around_card(worker, card);
    }
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        place_seat_t *seat = planner->ranks[w].seat;
        for (uint32_t i = 0; seat->gpu != PLACE_NO_GPU && i < deal->n_cards; i++) {
            const int32_t ordinal = ordinal_of(planner->ranks[w].request, &deal->cards[i].gpu);
            seat->gpu_is_apart |= ordinal == PLACE_NO_GPU && deal->cards[i].n_users;
            if (ordinal == seat->gpu)
                seat->gpu_users = deal->cards[i].n_users;
        }
    }
}

bool planner_assign_gpus(planner_t *planner, fault_t *fault)
{
    gpu_deal_t deal = {.planner = planner};
    if (!list_cards(&deal, fault))
        return false;
    if (deal.n_cards == 0) {
        free(deal.cards);
        return true;
    }
    const uint32_t n_rows = planner->n_workers + count_slots(&deal);
    matching_t *matching = matching_new(n_rows, count_slots(&deal) + n_rows, fault);
    const bool matched = matching && match_workers(&deal, matching, fault);
    if (matched) {
        put_in_order(planner);
        seat_workers(&deal);
    }
    matching_free(matching);
    free(deal.cards);
    return matched;
}
