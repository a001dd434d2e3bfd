/* Which GPU and cores a rank uses: those that the planner gives it, or those that it has.
 *
 * A rank that adopts its own still goes to the planner, as a host worker, so that ranks beside it
 * are given other cores where there are any. They are not offered its GPU. */
#include "place/cpus.h"
#include "runtime/startup.h"

/* What a rank tells its node before the plan. */
typedef struct neighbour {
    gpu_identity_t gpu; /* that it adopts; all zero if none */
    bool works, adopts, is_dedicated;
} neighbour_t;

typedef struct seating {
    startup_t *startup;
    const group_t *group;
    uint32_t ordinals[GPU_MAX_VISIBLE]; /* of the GPUs in its request */
    neighbour_t *neighbours;
    place_request_t *requests;
    char warning[FAULT_TEXT_MAX];
} seating_t;

static bool adopts_gpu(const startup_t *startup)
{
    return startup->runtime->embedding.adopts && startup->gpus.count;
}

/* Inside an MPI program a client has a GPU too, for the buffers that it publishes and exchanges. */
static bool computes(const startup_t *startup)
{
    return startup->works || startup->runtime->embedding.is_on;
}

static bool find_gpus(seating_t *seating, char notice[FAULT_TEXT_MAX])
{
    startup_t *startup = seating->startup;
    gpus_t *gpus = &startup->gpus;
    if (!computes(startup))
        return true;
    if (!gpus_discover(gpus, startup->runtime->settings.device, notice, &startup->fault))
        return false;
    embedding_t *embedding = &startup->runtime->embedding;
    if (!embedding->is_on || !gpus->count)
        return true;
    if (!gpus->plugin->current(&embedding->callers_gpu, &startup->fault))
        return gpus_explain_failure(&startup->fault);
    embedding->plugin = gpus->plugin;
    return embedding->callers_gpu < gpus->count ||
           FAIL(&startup->fault, GDRT_ERR_DEVICE, "GPU %u is current, but the limit is %u GPUs",
                embedding->callers_gpu, gpus->count);
}

static void meet_neighbours(seating_t *seating)
{
    startup_t *startup = seating->startup;
    const embedding_t *embedding = &startup->runtime->embedding;
    neighbour_t me;
    memset(&me, 0, sizeof me);
    if (adopts_gpu(startup))
        me.gpu = startup->gpus.visible[embedding->callers_gpu];
    me.works = startup->works;
    me.adopts = embedding->adopts;
    me.is_dedicated = embedding->is_on && !embedding->joins_phases;
    group_gather(seating->group, THIS_NODE, &me, seating->neighbours, sizeof me);
    for (uint32_t i = 0; i < seating->group->node_size; i++)
        startup->workers_on_node += seating->neighbours[i].works;
}

static uint32_t count_adopters(const seating_t *seating, const gpu_identity_t *gpu)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < seating->group->node_size; i++) {
        const gpu_identity_t *theirs = &seating->neighbours[i].gpu;
        count += strncmp(theirs->bus_id, gpu->bus_id, sizeof gpu->bus_id) == 0 &&
                 memcmp(theirs->uuid, gpu->uuid, sizeof gpu->uuid) == 0;
    }
    return count;
}

static bool offer_gpus(seating_t *seating, place_request_t *request)
{
    _Static_assert((int)PLACE_MAX_GPUS >= (int)GPU_MAX_VISIBLE, "a request holds every GPU");
    const gpus_t *gpus = &seating->startup->gpus;
    for (uint32_t ordinal = 0; ordinal < gpus->count; ordinal++) {
        const gpu_identity_t *gpu = &gpus->visible[ordinal];
        if (count_adopters(seating, gpu))
            continue;
        seating->ordinals[request->n_gpus] = ordinal;
        memcpy(request->gpus[request->n_gpus].bus_id, gpu->bus_id, sizeof gpu->bus_id);
        memcpy(request->gpus[request->n_gpus++].uuid, gpu->uuid, sizeof gpu->uuid);
    }
    return request->n_gpus || !gpus->count ||
           FAIL(&seating->startup->fault, GDRT_ERR_INVALID,
                "other ranks have adopted all %u GPUs that this one sees; to share one, give it "
                "GDRT_PLACEMENT_ADOPT too",
                gpus->count);
}

static bool make_request(seating_t *seating, place_request_t *request)
{
    startup_t *startup = seating->startup;
    memset(request, 0, sizeof *request);
    request->rank = seating->group->rank;
    request->works = computes(startup);
    if (!place_request_observe(request, &startup->fault))
        return false;
    if (!startup->runtime->embedding.adopts)
        return offer_gpus(seating, request);
    request->default_binding = request->openmp_binds = false;
    request->job_cpus = request->cpus;
    return true;
}

static place_seat_t adopt_seat(const seating_t *seating, const place_seat_t *planned)
{
    const int openmp_threads = openmp_find_team(planned->threads).previous_threads;
    return (place_seat_t){
        .gpu = adopts_gpu(seating->startup)
                   ? (int32_t)seating->startup->runtime->embedding.callers_gpu
                   : PLACE_NO_GPU,
        .threads = (uint32_t)min_u64(planned->threads, openmp_threads ? openmp_threads : INT32_MAX),
        .cpus = seating->requests[seating->group->node_rank].cpus};
}

static bool is_apart(const place_seat_t *seats, const group_t *group)
{
    for (uint32_t i = 0; i < group->node_size; i++)
        if (i != group->node_rank && cpus_overlap(&seats[i].cpus, &seats[group->node_rank].cpus))
            return false;
    return true;
}

static bool take_seat(seating_t *seating)
{
    runtime_t *runtime = seating->startup->runtime;
    const group_t *group = seating->group;
    fault_t *fault = &seating->startup->fault;
    seating->startup->node_leader = seating->requests[0].rank;
    place_seat_t *seats = array_new(group->node_size, sizeof *seats);
    place_topology_t *topology = NULL;
    if (!seats)
        FAIL_NO_HEAP(fault);
    else if ((topology = place_topology_load(NULL, fault)) &&
             place_plan(topology, seating->requests, group->node_size, seats, seating->warning,
                        fault)) {
        place_seat_t *planned = &seats[group->node_rank];
        if (planned->gpu != PLACE_NO_GPU)
            planned->gpu = (int32_t)seating->ordinals[planned->gpu];
        runtime->seat = runtime->embedding.adopts ? adopt_seat(seating, planned) : *planned;
        runtime->has_own_core = is_apart(seats, group);
        runtime->binding = place_apply(topology, &runtime->seat, fault);
    }
    place_topology_free(topology);
    free(seats);
    return runtime->binding;
}

/* The plan's warning comes from the node's first rank that follows the plan. */
static const char *choose_warning(const seating_t *seating)
{
    const gpus_t *gpus = &seating->startup->gpus;
    const neighbour_t *me = &seating->neighbours[seating->group->node_rank];
    const neighbour_t *first = seating->neighbours;
    while (first < me && first->adopts)
        first++;
    if (!me->adopts)
        return first == me ? seating->warning : "";
    if (!me->is_dedicated || !gpus->count || count_adopters(seating, &me->gpu) < 2)
        return "";
    for (uint32_t ordinal = 0; ordinal < gpus->count; ordinal++)
        if (!count_adopters(seating, &gpus->visible[ordinal]))
            return "this worker shares its GPU, though no rank has adopted another that it sees; "
                   "call cudaSetDevice before gdrt_start, or give it GDRT_PLACEMENT_PLAN";
    return "";
}

static bool settle(seating_t *seating)
{
    startup_t *startup = seating->startup;
    char notice[FAULT_TEXT_MAX] = "";
    const bool has_room = seating->neighbours && seating->requests;
    if (!startup_agree(startup,
                       has_room ? find_gpus(seating, notice) : FAIL_NO_HEAP(&startup->fault)))
        return false;
    group_notice(seating->group, LOG_LEVEL_INFO, notice);
    meet_neighbours(seating);
    place_request_t mine;
    if (!startup_agree(startup, make_request(seating, &mine)))
        return false;
    group_gather(seating->group, THIS_NODE, &mine, seating->requests, sizeof mine);
    if (!startup_agree(startup, take_seat(seating)))
        return false;
    group_notice(seating->group, LOG_LEVEL_WARN, choose_warning(seating));
    return true;
}

bool seating_settle(startup_t *startup)
{
    const uint32_t count = startup->group->node_size;
    seating_t seating = {.startup = startup,
                         .group = startup->group,
                         .neighbours = array_new(count, sizeof(neighbour_t)),
                         .requests = array_new(count, sizeof(place_request_t))};
    const bool ok = settle(&seating);
    free(seating.neighbours);
    free(seating.requests);
    return ok;
}
