/* Running a task on every worker or node: one pinned task each, and one that joins their results.
 */
#include "client/own_kinds.h"
#include "client/request.h"

/* Of a node's workers, the first that can run the kind, if any can. */
static void choose_on_nodes(const client_t *client, const kind_t *kind, uint32_t *chosen)
{
    for (uint32_t i = client->n_workers; i--;)
        chosen[client->workers[i].node] = i;
    for (uint32_t i = client->n_workers; !kind->host && i--;)
        if (client->workers[i].has_gpu)
            chosen[client->workers[i].node] = i;
}

static bool choose_workers(const client_t *client, request_t *request, bool per_node,
                           uint32_t *chosen, uint32_t count, fault_t *fault)
{
    if (per_node) {
        choose_on_nodes(client, &client->config.kinds->items[request->head.kind], chosen);
        request->head.pin = PIN_NODE;
    }
    for (uint32_t i = 0; i < count; i++) {
        request->head.worker = chosen[i] = per_node ? chosen[i] : i;
        if (!request_check_worker(client, request, fault))
            return false;
    }
    return true;
}

static gdrt_future_t *post_parts(gdrt_t *rt, request_t *request, const uint32_t *workers,
                                 gdrt_future_t **parts, uint32_t count, fault_t *fault)
{
    uint32_t n_posted = 0;
    for (; n_posted < count; n_posted++) {
        request->head.index = n_posted;
        request->head.worker = workers[n_posted];
        if (!request_post(rt, request, &parts[n_posted], fault))
            break;
    }
    const gdrt_task_desc_t join = GDRT_TASK_DESC(.kind = KIND_CONCAT, .inputs = parts,
                                                 .n_inputs = count, .priority = INT32_MAX);
    request_t joining;
    gdrt_future_t *whole = NULL;
    if (n_posted == count && request_make(rt->client, &join, &joining, fault) &&
        request_post(rt, &joining, &whole, fault)) {
        whole->kind = request->head.kind;
        whole->n_parts = count;
    }
    while (n_posted)
        future_forget(parts[--n_posted]);
    return whole;
}

static gdrt_future_t *post(gdrt_t *rt, const gdrt_task_desc_t *desc, bool per_node, fault_t *fault)
{
    const client_t *client = rt->client;
    const uint32_t count = per_node ? client->n_nodes : client->n_workers;
    uint32_t *workers = array_new(count, sizeof *workers);
    gdrt_future_t **parts = array_new(count, sizeof(gdrt_future_t *)), *whole = NULL;
    request_t request;
    if (!workers || !parts)
        FAIL_NO_HEAP(fault);
    else if (request_make(client, desc, &request, fault) &&
             choose_workers(client, &request, per_node, workers, count, fault))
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
