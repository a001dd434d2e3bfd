/* Submitting one task, or one shuffle. */
#include "base/struct_size.h"
#include "client/resume.h"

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

static bool make_shuffle(const gdrt_t *rt, const gdrt_shuffle_desc_t *desc, wire_shuffle_t *head,
                         fault_t *fault)
{
    const client_t *client = rt->client;
    *head = (wire_shuffle_t){.id = client->next_id,
                             .parent = rt->task,
                             .n_inputs = desc->n_inputs,
                             .n_partitions = desc->n_partitions,
                             .args_size = (uint32_t)desc->args_size,
                             .priority = desc->priority};
    if (!desc->split || !desc->combine)
        return FAIL(fault, GDRT_ERR_INVALID, "the shuffle's `%s` kind is NULL",
                    desc->split ? "combine" : "split");
    if (!request_find_kind(client, desc->split, &head->split_kind, fault) ||
        !request_find_kind(client, desc->combine, &head->combine_kind, fault) ||
        !(desc->n_inputs || FAIL(fault, GDRT_ERR_INVALID, "a shuffle needs an input")) ||
        !request_check_args(desc->args, desc->args_size, fault) ||
        !request_check_inputs(client, desc->inputs, desc->n_inputs, fault) ||
        (desc->shared && !request_check_input(client, desc->shared, desc->n_inputs, fault)))
        return false;
    head->shared = desc->shared ? desc->shared->id : 0;
    return true;
}

static void note_shuffle(const client_t *client, const gdrt_shuffle_desc_t *desc, ledger_key_t key,
                         gdrt_future_t *const *outputs)
{
    outputs_set_keys(outputs, desc->n_partitions, key);
    if (desc->flags & GDRT_SAVE && key_exists(key))
        saving_watch(client->resume, outputs, desc->n_partitions, 1);
    else if (desc->flags & GDRT_SAVE)
        resume_warn_no_key(client, "shuffle", desc->combine);
}

static bool post_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                         fault_t *fault)
{
    client_t *client = rt->client;
    wire_shuffle_t head;
    if (!make_shuffle(rt, desc, &head, fault))
        return false;
    const ledger_key_t key = client->has_keys ? shuffle_key(client, &head, desc) : NO_KEY;
    const request_t request = {.head = {.kind = head.combine_kind,
                                        .n_outputs = head.n_partitions,
                                        .args_size = head.args_size},
                               .args = desc->args,
                               .inputs = desc->inputs,
                               .n_inputs = desc->n_inputs,
                               .may_drift = desc->shared && desc->shared->may_drift};
    const bool ok = request_write(rt, MSG_SHUFFLE, &head, sizeof head, &request, outputs, fault);
    client->next_id += desc->n_inputs;
    if (ok && client->has_keys)
        note_shuffle(client, desc, key, outputs);
    return ok;
}

static bool restore_shuffle(gdrt_t *given, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs)
{
    fault_t ignored; /* the submission says why */
    gdrt_t *rt = request_enter(given, &ignored);
    if (!rt)
        return false;
    wire_shuffle_t head;
    const ledger_key_t key =
        make_shuffle(rt, desc, &head, &ignored) ? shuffle_key(rt->client, &head, desc) : NO_KEY;
    loop_unlock(rt->client->config.loop);
    return restoring_grant_outputs(
        given, key, (wish_t){.count = desc->n_partitions, .is_dealt = true}, outputs);
}

static bool restore_task(gdrt_t *rt, const gdrt_task_desc_t *desc, gdrt_future_t **outputs)
{
    const wish_t wish = {.count = desc->n_outputs ? desc->n_outputs : 1, .where = desc->where};
    return restoring_grant_outputs(rt, task_desc_key(rt, desc), wish, outputs);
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
    if (desc.flags & GDRT_SAVE && restoring_may_find(rt) && restore_task(rt, &desc, outputs))
        return GDRT_OK;
    return client_submit(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}

gdrt_status_t gdrt_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *given, gdrt_future_t **outputs)
{
    gdrt_shuffle_desc_t desc;
    fault_t fault;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_shuffle_desc_t, flags),
                       "gdrt_shuffle_desc_t", &fault) ||
        !request_check_outputs(outputs, &fault) ||
        !request_check_count(desc.n_partitions, "n_partitions", &fault))
        return request_refuse("gdrt_shuffle", outputs, 1, &fault);
    if (!desc.n_partitions)
        return fault_report(GDRT_ERR_INVALID, "gdrt_shuffle: n_partitions must be at least 1");
    if (!request_check_flags(desc.flags, &fault))
        return request_refuse("gdrt_shuffle", outputs, desc.n_partitions, &fault);
    if (desc.flags & GDRT_SAVE && restoring_may_find(rt) && restore_shuffle(rt, &desc, outputs))
        return GDRT_OK;
    return client_shuffle(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}
