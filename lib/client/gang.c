/* Submitting a multi-rank task: its members, and for each output a task that unites their parts. */
#include "client/own_kinds.h"
#include "client/request.h"

static bool check_width(const client_t *client, const kind_t *kind, uint32_t n_ranks,
                        fault_t *fault)
{
    const bool needs_gpu = !kind->host;
    const uint32_t widest = client->widest_gang[needs_gpu];
    const uint32_t suited = needs_gpu ? client->n_gpu_workers : client->n_open;
    return n_ranks <= widest ||
           FAIL(fault, GDRT_ERR_INVALID,
                "task '%s' needs %u worker%s at once, but the job has %u%s%s; lower n_ranks, or "
                "launch more ranks",
                kind->name, n_ranks, n_ranks > 1 ? "s" : "", widest, needs_gpu ? " with a GPU" : "",
                widest < suited ? " besides rank 0's, whose thread cannot call MPI" : "");
}

bool gang_check(const client_t *client, const request_t *request, fault_t *fault)
{
    const kind_t *kind = &client->config.kinds->items[request->head.kind];
    if (client->config.no_gangs)
        return FAIL(fault, GDRT_ERR_INVALID, "task '%s' has n_ranks, but %s", kind->name,
                    client->config.no_gangs);
    if (request->head.worker != ANY_WORKER || request->head.retries)
        return FAIL(fault, GDRT_ERR_INVALID, "task '%s' has n_ranks, so its `%s` must be 0",
                    kind->name, request->head.retries ? "retries" : "where");
    return check_width(client, kind, request->n_ranks, fault) &&
           request_check_count((uint64_t)request->n_ranks * request->head.n_outputs,
                               "n_ranks times n_outputs", fault);
}

/* `parts` has the members' outputs, and then room for those of one output. */
static bool post_unions(gdrt_t *rt, const request_t *request, gdrt_future_t **parts,
                        gdrt_future_t **outputs, fault_t *fault)
{
    const uint32_t n_ranks = request->n_ranks, n_outputs = request->head.n_outputs;
    gdrt_future_t **inputs = parts + (size_t)n_ranks * n_outputs;
    for (uint32_t made = 0; made < n_outputs; made++) {
        for (uint32_t rank = 0; rank < n_ranks; rank++)
            inputs[rank] = parts[(size_t)rank * n_outputs + made];
        const gdrt_task_desc_t unite = GDRT_TASK_DESC(.kind = KIND_UNITE, .inputs = inputs,
                                                      .n_inputs = n_ranks, .priority = INT32_MAX);
        request_t uniting;
        if (!request_make(rt->client, &unite, &uniting, fault) ||
            !request_post_one(rt, &uniting, &outputs[made], fault)) {
            while (made)
                future_forget(outputs[--made]);
            return false;
        }
        outputs[made]->kind = request->head.kind;
        outputs[made]->n_parts = n_ranks * n_outputs + made;
    }
    return true;
}

bool gang_post(gdrt_t *rt, const request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    if (rt->task)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a task cannot submit one with n_ranks, whose workers must all be idle; submit "
                    "'%s' from outside any task",
                    rt->client->config.kinds->items[request->head.kind].name);
    request_t members = *request;
    members.head.n_outputs *= request->n_ranks;
    gdrt_future_t **parts =
        array_new((size_t)members.head.n_outputs + request->n_ranks, sizeof(gdrt_future_t *));
    if (!parts)
        return FAIL_NO_HEAP(fault);
    const wire_gang_t head = {request->head, request->n_ranks};
    bool ok = request_write(rt, MSG_GANG, &head, sizeof head, &members, parts, fault);
    if (ok) {
        ok = post_unions(rt, request, parts, outputs, fault);
        for (uint32_t i = 0; i < members.head.n_outputs; i++)
            future_forget(parts[i]);
    }
    free(parts);
    return ok;
}
