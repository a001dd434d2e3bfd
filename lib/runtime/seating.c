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
    place_seat_t *seats;
    place_report_t report; /* the node's on its first rank; on the others, only of their binding */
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
    request->gpus_granted =
        gpus_count_granted(startup->runtime->settings.device, startup->workers_on_node > 0);
    request->wishes = place_wishes_from(&startup->runtime->settings, getenv("UCX_NET_DEVICES"),
                                        request->works, request->rank);
    if (!place_request_observe(request, &startup->fault))
        return false;
    if (!startup->runtime->embedding.adopts)
        return offer_gpus(seating, request);
    request->default_binding = request->openmp_binds = false;
    request->wishes.unbound = true;
    request->job_cpus = request->cpus;
    return true;
}

static bool needs_devices(const seating_t *seating)
{
    const group_t *group = seating->group;
    bool has_gpus = false;
    for (uint32_t i = 0; i < group->node_size; i++)
        has_gpus |= seating->requests[i].n_gpus > 0;
    return has_gpus || group->node_size < group->size || seating->startup->is_open ||
           seating->startup->only_surveys;
}

static bool plan_on(seating_t *seating, const place_topology_t *topology)
{
    return place_plan(topology, seating->requests, seating->group->node_size, seating->seats,
                      &seating->report, &seating->startup->fault);
}

/* Plans again if an interface that we chose would not reach every node. */
static bool avoid_dead_ends(seating_t *seating, const place_topology_t *topology)
{
    const reach_t *reach = &seating->startup->reach;
    char warning[PLACE_WARNING_SIZE] = "";
    bool has_dead_end = false;
    for (uint32_t i = 0; i < seating->group->node_size; i++) {
        place_request_t *request = &seating->requests[i];
        const char *chosen = seating->seats[i].interface;
        if (*request->wishes.interfaces || !*reach->avoided)
            continue;
        text_append(request->wishes.interfaces, PLACE_LIST_SIZE, "^%s", reach->avoided);
        has_dead_end |= reach_avoids(reach, chosen);
        if (reach_avoids(reach, chosen) && request->works && !*warning)
            text_append(warning, sizeof warning,
                        "%s is not used, since another node of the job has no interface up on its "
                        "network; ask the site to check that, or name one in GDRT_INTERFACE",
                        chosen);
    }
    if (has_dead_end && !plan_on(seating, topology))
        return false;
    memcpy(seating->report.warnings.lines[PLACE_NETWORK_LEFT], warning, sizeof warning);
    return true;
}

/* A node that is short of GPUs has often been given ranks that were meant for the others. */
static void explain_crowding(const seating_t *seating, fault_t *fault)
{
    const group_t *group = seating->group;
    const char *step_nodes = getenv("SLURM_STEP_NUM_NODES");
    const place_allocation_t allocation = place_allocation_observe();
    const uint32_t n_nodes = allocation.n_nodes || !step_nodes
                                 ? allocation.n_nodes
                                 : (uint32_t)strtoul(step_nodes, NULL, 10);
    if (!n_nodes || !seating->requests[group->node_size - 1].n_gpus ||
        group->node_size <= (group->size + n_nodes - 1) / n_nodes)
        return;
    text_append(fault->text, sizeof fault->text,
                ". The job has %u nodes, and %u of its %u ranks are on this one; to spread them, "
                "give %s",
                n_nodes, group->node_size, group->size,
                allocation.is_pbs    ? "mpirun --hostfile $PBS_NODEFILE --map-by node"
                : allocation.n_nodes ? "mpirun --map-by node"
                                     : "srun --exclusive or --ntasks-per-node");
}

/* One rank does it for the node, since reading the topology takes locks in the kernel. */
static bool plan_node(seating_t *seating)
{
    fault_t *fault = &seating->startup->fault;
    place_topology_t *topology = needs_devices(seating) ? place_topology_load(NULL, fault)
                                                        : place_topology_load_briefly(fault);
    const bool ok = topology && plan_on(seating, topology) && avoid_dead_ends(seating, topology);
    if (topology && !ok && !seating->startup->runtime->embedding.is_on)
        explain_crowding(seating, fault);
    place_topology_free(topology);
    return ok;
}

static void adopt_seat(const seating_t *seating, place_seat_t *seat)
{
    const int openmp_threads = openmp_find_team(seat->threads).previous_threads;
    seat->threads = (uint32_t)min_u64(seat->threads, openmp_threads ? openmp_threads : INT32_MAX);
    if (adopts_gpu(seating->startup)) {
        seat->gpu = (int32_t)seating->startup->runtime->embedding.callers_gpu;
        seat->gpu_users = 1;
    }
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
    startup_t *startup = seating->startup;
    runtime_t *runtime = startup->runtime;
    place_seat_t *seat = &runtime->seat;
    startup->node_leader = seating->requests[0].rank;
    *seat = seating->seats[seating->group->node_rank];
    if (seat->gpu != PLACE_NO_GPU)
        seat->gpu = (int32_t)seating->ordinals[seat->gpu];
    if (runtime->embedding.adopts)
        adopt_seat(seating, seat);
    if (seat->gpu != PLACE_NO_GPU)
        memcpy(runtime->gpu_bus_id, startup->gpus.visible[seat->gpu].bus_id,
               sizeof runtime->gpu_bus_id);
    runtime->has_own_core = is_apart(seating->seats, seating->group);
    runtime->binding = place_apply(seat, &seating->report.warnings, &startup->fault);
    return runtime->binding;
}

static const char *warn_of_adopted_gpu(const seating_t *seating)
{
    const gpus_t *gpus = &seating->startup->gpus;
    const neighbour_t *me = &seating->neighbours[seating->group->node_rank];
    if (!me->adopts || !me->is_dedicated || !gpus->count || count_adopters(seating, &me->gpu) < 2)
        return "";
    for (uint32_t ordinal = 0; ordinal < gpus->count; ordinal++)
        if (!count_adopters(seating, &gpus->visible[ordinal]))
            return "this worker shares its GPU, though no rank has adopted another that it sees; "
                   "call cudaSetDevice before gdrt_start, or give it GDRT_PLACEMENT_PLAN";
    return "";
}

/* What is idle is for the application to judge, where it owns the job. */
static void keep_to_own_business(seating_t *seating)
{
    place_report_t *report = &seating->report;
    report->n_gpus = report->n_idle_gpus = report->n_scheduler_cores = 0;
    report->n_scheduler_share = 0;
    bool follows_plan = false;
    for (uint32_t i = 0; i < seating->group->node_size; i++)
        follows_plan |= !seating->neighbours[i].adopts;
    if (!follows_plan)
        *report->warnings.lines[PLACE_IDLE_CORES] = '\0';
}

static bool settle(seating_t *seating)
{
    startup_t *startup = seating->startup;
    const group_t *group = seating->group;
    char notice[FAULT_TEXT_MAX] = "";
    const bool has_room = seating->neighbours && seating->requests && seating->seats;
    if (!startup_agree(startup,
                       has_room ? find_gpus(seating, notice) : FAIL_NO_HEAP(&startup->fault)))
        return false;
    group_notice(group, LOG_LEVEL_INFO, notice);
    meet_neighbours(seating);
    place_request_t mine;
    if (!startup_agree(startup, make_request(seating, &mine)) ||
        !networks_compare(startup, computes(startup)))
        return false;
    group_gather(group, THIS_NODE, &mine, seating->requests, sizeof mine);
    if (!startup_agree(startup, group->node_rank != 0 || plan_node(seating)))
        return false;
    group_broadcast(group, THIS_NODE, seating->seats, group->node_size * sizeof *seating->seats);
    if (!startup_agree(startup, take_seat(seating)) || !networks_share_choices(startup))
        return false;
    if (startup->runtime->embedding.is_on) {
        keep_to_own_business(seating);
        group_notice(group, LOG_LEVEL_WARN, warn_of_adopted_gpu(seating));
    }
    return charting_draw(startup, &seating->report);
}

bool seating_settle(startup_t *startup)
{
    const uint32_t count = startup->group->node_size;
    seating_t seating = {.startup = startup,
                         .group = startup->group,
                         .neighbours = array_new(count, sizeof(neighbour_t)),
                         .requests = array_new(count, sizeof(place_request_t)),
                         .seats = array_new(count, sizeof(place_seat_t))};
    const bool ok = settle(&seating);
    free(seating.neighbours);
    free(seating.requests);
    free(seating.seats);
    return ok;
}
