/* Gives each worker a GPU of its own, among those that it can see, and near its CPUs if there is
 * any way to. Ordinals mean nothing across ranks: under --gpus-per-task=1 they are all 0. */
#include "place/matching.h"
#include "place/planner.h"

#include <stdlib.h>
#include <string.h>

/* The node's GPUs, each once, in the order in which the workers list them. */
typedef struct gpu_list {
    place_gpu_t *gpus;
    uint32_t n_gpus;
    uint32_t n_claimants;
} gpu_list_t;

static bool has_uuid(const place_gpu_t *gpu)
{
    static const uint8_t unknown[sizeof gpu->uuid];
    return memcmp(gpu->uuid, unknown, sizeof unknown) != 0;
}

static bool same_gpu(const place_gpu_t *a, const place_gpu_t *b)
{
    if (has_uuid(a) && has_uuid(b))
        return memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
    return strncmp(a->bus_id, b->bus_id, sizeof a->bus_id) == 0;
}

/* Gives n_gpus if it is not listed. */
static uint32_t find_gpu(const gpu_list_t *list, const place_gpu_t *gpu)
{
    uint32_t i = 0;
    while (i < list->n_gpus && !same_gpu(&list->gpus[i], gpu))
        i++;
    return i;
}

static bool list_gpus(const planner_t *planner, gpu_list_t *list, fault_t *fault)
{
    size_t n_mentions = 0;
    for (uint32_t w = 0; w < planner->n_workers; w++)
        n_mentions += planner->ranks[w].request->n_gpus;
    *list = (gpu_list_t){.gpus = calloc(n_mentions + 1, sizeof *list->gpus)};
    if (!list->gpus)
        return FAIL_NO_HEAP(fault);
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const place_request_t *request = planner->ranks[w].request;
        list->n_claimants += request->n_gpus > 0;
        for (uint32_t i = 0; i < request->n_gpus; i++)
            if (find_gpu(list, &request->gpus[i]) == list->n_gpus)
                list->gpus[list->n_gpus++] = request->gpus[i];
    }
    return true;
}

static place_cpus_t allowed_near(const planner_t *planner, const planner_rank_t *worker,
                                 const place_gpu_t *gpu)
{
    char bus_id[sizeof gpu->bus_id + 1] = {0};
    memcpy(bus_id, gpu->bus_id, sizeof gpu->bus_id);
    place_cpus_t near;
    if (!place_topology_near(planner->topology, bus_id, &near))
        return worker->allowed;
    return cpus_common(&near, &worker->allowed);
}

/* One GPU with no CPU near it outweighs any number that are near only the lesser part of a mask. */
static int32_t distance(const planner_t *planner, const planner_rank_t *worker,
                        const place_gpu_t *gpu)
{
    const place_cpus_t near = allowed_near(planner, worker, gpu);
    const unsigned n_near = cpus_count(&near);
    if (n_near == 0)
        return (int32_t)planner->n_workers + 1;
    return 2 * n_near < cpus_count(&worker->allowed);
}

static bool fail_short_of_gpus(const gpu_list_t *list, uint32_t rank, fault_t *fault)
{
    const char *plural = list->n_gpus == 1 ? "" : "s";
    if (list->n_claimants > list->n_gpus)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "this node has %u workers but only %u GPU%s for them; start at most %u "
                    "worker%s on it, ask for more GPUs, or set GDRT_DEVICE=host",
                    list->n_claimants, list->n_gpus, plural, list->n_gpus, plural);
    return FAIL(fault, GDRT_ERR_INVALID,
                "this node has %u workers and %u GPUs, but other workers need every GPU that rank "
                "%u can see; give the ranks different GPUs or all of them (CUDA_VISIBLE_DEVICES, "
                "--gpu-bind), or set GDRT_DEVICE=host",
                list->n_claimants, list->n_gpus, rank);
}

static bool match_workers(const planner_t *planner, const gpu_list_t *list, matching_t *matching,
                          fault_t *fault)
{
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        const planner_rank_t *worker = &planner->ranks[w];
        const place_request_t *request = worker->request;
        for (uint32_t i = 0; i < request->n_gpus; i++)
            matching_allow(matching, w, find_gpu(list, &request->gpus[i]),
                           distance(planner, worker, &request->gpus[i]));
        if (request->n_gpus > 0 && !matching_add_row(matching, w))
            return fail_short_of_gpus(list, request->rank, fault);
    }
    return true;
}

static void seat_workers(planner_t *planner, const gpu_list_t *list, const matching_t *matching)
{
    for (uint32_t w = 0; w < planner->n_workers; w++) {
        planner_rank_t *worker = &planner->ranks[w];
        for (uint32_t i = 0; i < worker->request->n_gpus; i++) {
            const place_gpu_t *gpu = &worker->request->gpus[i];
            if ((int32_t)find_gpu(list, gpu) != matching_column(matching, w))
                continue;
            worker->seat->gpu = (int32_t)i;
            worker->near = allowed_near(planner, worker, gpu);
            break;
        }
    }
}

bool planner_assign_gpus(planner_t *planner, fault_t *fault)
{
    gpu_list_t list;
    if (!list_gpus(planner, &list, fault))
        return false;
    matching_t *matching = matching_new(planner->n_workers, list.n_gpus, fault);
    const bool matched = matching && match_workers(planner, &list, matching, fault);
    if (matched)
        seat_workers(planner, &list, matching);
    matching_free(matching);
    free(list.gpus);
    return matched;
}
