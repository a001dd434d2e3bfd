/* Submitting one task, or one shuffle. */
#include "base/struct_size.h"
#include "client/request.h"

static bool are_inputs_ready(const gdrt_task_desc_t *desc)
{
    for (uint32_t i = 0; i < desc->n_inputs; i++)
        if (!future_is_settled(desc->inputs[i]))
            return false;
    return true;
}

bool client_submit(gdrt_t *rt, const gdrt_task_desc_t *desc, gdrt_future_t **outputs,
                   fault_t *fault)
{
    bool ok = false;
    if ((rt = request_enter(rt, fault))) {
        client_t *client = rt->client;
        request_t request;
        ok = request_make(client, desc, &request, fault);
        const bool at_once = ok && are_inputs_ready(desc) &&
                             client->config.is_urgent(client->config.owner, request.head.kind);
        ok = ok && request_post(rt, &request, outputs, fault);
        client_leave(client, at_once);
    }
    return ok || future_fail_all(outputs, desc->n_outputs ? desc->n_outputs : 1, fault);
}

static bool post_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                         fault_t *fault)
{
    client_t *client = rt->client;
    wire_shuffle_t head = {.id = client->next_id,
                           .parent = rt->task,
                           .n_inputs = desc->n_inputs,
                           .n_partitions = desc->n_partitions,
                           .args_size = (uint32_t)desc->args_size,
                           .priority = desc->priority};
    if (!desc->split || !desc->combine)
        return FAIL(fault, GDRT_ERR_INVALID, "the shuffle's `%s` kind is NULL",
                    desc->split ? "combine" : "split");
    if (!request_find_kind(client, desc->split, &head.split_kind, fault) ||
        !request_find_kind(client, desc->combine, &head.combine_kind, fault) ||
        !(desc->n_inputs || FAIL(fault, GDRT_ERR_INVALID, "a shuffle needs an input")) ||
        !request_check_args(desc->args, desc->args_size, fault) ||
        !request_check_inputs(client, desc->inputs, desc->n_inputs, fault) ||
        (desc->shared && !request_check_input(client, desc->shared, desc->n_inputs, fault)))
        return false;
    head.shared = desc->shared ? desc->shared->id : 0;
    const request_t request = {.head = {.kind = head.combine_kind,
                                        .n_outputs = head.n_partitions,
                                        .args_size = head.args_size},
                               .args = desc->args,
                               .inputs = desc->inputs,
                               .n_inputs = desc->n_inputs};
    const bool ok = request_write(rt, MSG_SHUFFLE, &head, sizeof head, &request, outputs, fault);
    client->next_id += desc->n_inputs;
    return ok;
}

bool client_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                    fault_t *fault)
{
    bool ok = false;
    if ((rt = request_enter(rt, fault))) {
        ok = post_shuffle(rt, desc, outputs, fault);
        client_leave(rt->client, true);
    }
    return ok || future_fail_all(outputs, desc->n_partitions, fault);
}

gdrt_future_t *gdrt_call(gdrt_t *rt, const char *kind, const void *args, size_t size)
{
    gdrt_future_t *future;
    fault_t fault;
    if (!client_submit(rt, &GDRT_TASK_DESC(.kind = kind, .args = args, .args_size = size), &future,
                       &fault))
        fault_publish(&fault);
    return future;
}

gdrt_status_t gdrt_submit(gdrt_t *rt, const gdrt_task_desc_t *given, gdrt_future_t **outputs)
{
    gdrt_task_desc_t desc;
    fault_t fault;
    if (!request_import(&desc, given, &fault) || !request_check_outputs(outputs, &fault))
        return request_refuse("gdrt_submit", outputs, 1, &fault);
    return client_submit(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}

gdrt_status_t gdrt_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *given, gdrt_future_t **outputs)
{
    gdrt_shuffle_desc_t desc;
    fault_t fault;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_shuffle_desc_t, priority),
                       "gdrt_shuffle_desc_t", &fault) ||
        !request_check_outputs(outputs, &fault) ||
        !request_check_count(desc.n_partitions, "n_partitions", &fault))
        return request_refuse("gdrt_shuffle", outputs, 1, &fault);
    if (!desc.n_partitions)
        return fault_report(GDRT_ERR_INVALID, "gdrt_shuffle: n_partitions must be at least 1");
    return client_shuffle(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}
