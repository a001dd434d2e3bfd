/* Running a task on every worker or node: one pinned task each, and one that joins their results.
 */
#include "client/own_kinds.h"
#include "client/request.h"

/* On a node, one that can run the kind is chosen, and then one that need not be waited for. */
static int fitness(const client_worker_t *worker, const kind_t *kind)
{
    return 2 * (kind->host || worker->has_gpu) + (worker->attendance == ATTENDANCE_PRESENT);
}

/* A place is a worker or a node. One with no worker left gets ANY_WORKER. */
static void choose_workers(const client_t *client, const kind_t *kind, bool per_node,
                           uint32_t *chosen, uint32_t n_places)
{
    const client_worker_t *workers = client->workers;
    for (uint32_t i = 0; i < n_places; i++)
        chosen[i] = ANY_WORKER;
    for (uint32_t i = 0; i < client->n_workers; i++) {
        if (workers[i].attendance == ATTENDANCE_CLOSED)
            continue;
        uint32_t *best = &chosen[per_node ? workers[i].node : i];
        if (*best == ANY_WORKER || fitness(&workers[i], kind) > fitness(&workers[*best], kind))
            *best = i;
    }
}

static bool place_parts(const client_t *client, request_t *request, bool per_node, uint32_t *chosen,
                        uint32_t n_places, fault_t *fault)
{
    choose_workers(client, &client->config.kinds->items[request->head.kind], per_node, chosen,
                   n_places);
    if (per_node)
        request->head.pin = PIN_NODE;
    for (uint32_t i = 0; i < n_places; i++) {
        request->head.worker = chosen[i];
        if (!request_check_worker(client, request, fault))
            return false;
    }
    return true;
}

static gdrt_future_t *post_parts(gdrt_t *rt, request_t *request, const uint32_t *workers,
                                 gdrt_future_t **parts, uint32_t n_places, fault_t *fault)
{
    uint32_t count = 0, place = 0;
    for (; place < n_places; place++) {
        if (workers[place] == ANY_WORKER)
            continue;
        request->head.index = place;
        request->head.worker = workers[place];
        if (!request_post(rt, request, &parts[count], fault))
            break;
        count++;
    }
    const gdrt_task_desc_t join = GDRT_TASK_DESC(.kind = KIND_CONCAT, .inputs = parts,
                                                 .n_inputs = count, .priority = INT32_MAX);
    request_t joining;
    gdrt_future_t *whole = NULL;
    if (place == n_places && request_make(rt->client, &join, &joining, fault) &&
        request_post(rt, &joining, &whole, fault)) {
        whole->kind = request->head.kind;
        whole->n_parts = count;
        const kind_t *kind = &rt->client->config.kinds->items[whole->kind];
        if (!kind->is_own)
            rt->client->ran_everywhere[request->head.pin == PIN_NODE] = kind->name;
    }
    while (count)
        future_forget(parts[--count]);
    return whole;
}

static gdrt_future_t *post(gdrt_t *rt, const gdrt_task_desc_t *desc, bool per_node, fault_t *fault)
{
    const client_t *client = rt->client;
    if (!client->n_open) {
        FAIL(fault, GDRT_ERR_INVALID,
             "the job has no worker now; wait for some with gdrt_wait_for_workers");
        return NULL;
    }
    const uint32_t count = per_node ? client->n_nodes : client->n_workers;
    uint32_t *workers = array_new(count, sizeof *workers);
    gdrt_future_t **parts = array_new(count, sizeof(gdrt_future_t *)), *whole = NULL;
    request_t request;
    if (!workers || !parts)
        FAIL_NO_HEAP(fault);
    else if (request_make(client, desc, &request, fault) &&
             place_parts(client, &request, per_node, workers, count, fault))
        whole = post_parts(rt, &request, workers, parts, count, fault);
    free(workers);
    free(parts);
    return whole;
}

static bool check_desc(const gdrt_task_desc_t *desc, fault_t *fault)
{
    if (desc->where || desc->n_ranks)
        return FAIL(fault, GDRT_ERR_INVALID, "`%s` must be 0, since this call chooses the workers",
                    desc->where ? "where" : "n_ranks");
    if (desc->flags & GDRT_SAVE)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "`flags` must be 0, since a rerun's workers need these tasks too; mark the "
                    "tasks of a gdrt_map instead");
    return desc->n_outputs <= 1 ||
           FAIL(fault, GDRT_ERR_INVALID, "n_outputs is %u, but each task has one output",
                desc->n_outputs);
}

static gdrt_future_t *run_everywhere(const char *call, gdrt_t *rt, const gdrt_task_desc_t *given,
                                     bool per_node)
{
    gdrt_task_desc_t desc;
    gdrt_future_t *whole = NULL;
    fault_t fault;
    if (request_import(&desc, given, &fault) && check_desc(&desc, &fault) &&
        (rt = request_enter(rt, &fault))) {
        whole = post(rt, &desc, per_node, &fault);
        client_leave(rt->client, true);
    }
    if (!whole)
        request_refuse(call, &whole, 1, &fault);
    return whole;
}

gdrt_future_t *gdrt_run_per_worker(gdrt_t *rt, const gdrt_task_desc_t *desc)
{
    return run_everywhere("gdrt_run_per_worker", rt, desc, false);
}

gdrt_future_t *gdrt_run_per_node(gdrt_t *rt, const gdrt_task_desc_t *desc)
{
    return run_everywhere("gdrt_run_per_node", rt, desc, true);
}
