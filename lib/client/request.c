#include "client/request.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/struct_size.h"
#include "base/text.h"
#include "client/resume.h"

#define PAUSE_PATIENCE (10 * SECOND)

enum { PING_BYTES = 128 << 10, OUTPUT_BYTES = 384 }; /* roughly, at the scheduler */

bool request_check_count(uint64_t count, const char *name, fault_t *fault)
{
    return count <= WIRE_MAX_FAN || FAIL(fault, GDRT_ERR_INVALID, "%s is %zu, and the limit is %d",
                                         name, (size_t)count, WIRE_MAX_FAN);
}

bool request_import(gdrt_task_desc_t *desc, const gdrt_task_desc_t *given, fault_t *fault)
{
    return struct_import(desc, sizeof *desc, given, SIZE_THROUGH(gdrt_task_desc_t, flags),
                         "gdrt_task_desc_t", fault) &&
           request_check_count(desc->n_outputs, "n_outputs", fault);
}

bool request_check_flags(uint64_t flags, fault_t *fault)
{
    return !(flags & ~(uint64_t)GDRT_SAVE) ||
           FAIL(fault, GDRT_ERR_INVALID, "`flags` is %#llx; it may be only GDRT_SAVE or 0",
                (unsigned long long)flags);
}

bool request_check_outputs(gdrt_future_t *const *outputs, fault_t *fault)
{
    return outputs || FAIL(fault, GDRT_ERR_INVALID, "`outputs` is NULL");
}

gdrt_status_t request_refuse(const char *call, gdrt_future_t **outputs, size_t count,
                             fault_t *fault)
{
    fault_prefix(fault, "%s", call);
    if (outputs)
        future_fail_all(outputs, count, fault);
    return fault_publish(fault);
}

bool request_check_args(const void *args, size_t size, fault_t *fault)
{
    if (size > WIRE_MAX_ARGS)
        return FAIL(
            fault, GDRT_ERR_INVALID,
            "the arguments have %zu bytes, and the limit is %s; pass large data with gdrt_put",
            size, size_text(WIRE_MAX_ARGS).text);
    return args || !size ||
           FAIL(fault, GDRT_ERR_INVALID, "the arguments are NULL, but their size is %zu", size);
}

static bool is_let_go(void *arg)
{
    const gdrt_t *rt = arg;
    return !rt->paused || rt->is_retired;
}

static void outwait_pause(gdrt_t *rt)
{
    client_t *client = rt->client;
    const goal_t goal = {is_let_go, NULL, rt};
    client_await(rt, &goal, clock_now() + PAUSE_PATIENCE);
    if (!is_let_go(rt) && client->ended.status == GDRT_OK && !client->has_warned) {
        client->has_warned = true;
        log_line(LOG_LEVEL_WARN,
                 "%s has waited %g s to submit, and will until more of its pending tasks have "
                 "ended; if they cannot end before it goes on, raise GDRT_PENDING_MEMORY",
                 rt->task ? "a task" : "the application", (double)PAUSE_PATIENCE / 1e9);
    }
    client_await(rt, &goal, NEVER);
}

static bool may_ping(void *arg)
{
    const client_t *client = arg;
    return !client->awaits_pong || client->ended.status != GDRT_OK;
}

/* A pause would come too late if a client could run far ahead of the scheduler. */
static void keep_pace(client_t *client)
{
    if (client->bytes_since_ping < PING_BYTES || client->config.store->self == SCHEDULER_PEER)
        return;
    loop_wait(client->config.loop, may_ping, client, NEVER);
    if (client->ended.status != GDRT_OK || client->awaits_pong)
        return;
    message_write(client_mail(client), MSG_PING, NULL, 0);
    client->awaits_pong = true;
    client->bytes_since_ping = 0;
}

gdrt_t *request_enter(gdrt_t *rt, fault_t *fault)
{
    rt = client_enter(rt, fault);
    if (!rt)
        return NULL;
    client_t *client = rt->client;
    keep_pace(client);
    if (client->has_keys && client->ended.status == GDRT_OK)
        saving_keep_pace(client->resume);
    if (rt->paused)
        outwait_pause(rt);
    if (client->ended.status != GDRT_OK)
        *fault = client->ended;
    else if (rt->is_retired)
        FAIL(fault, GDRT_ERR_STOPPED,
             "the runtime is shutting down; submit only until the driver returns, or gdrt_stop is "
             "called");
    else if (rt->is_setting_up)
        FAIL(fault, GDRT_ERR_INVALID,
             "a set-up cannot submit tasks; give what it needs to the kind's tasks as an input");
    else if (!rt->task && client->needs_phase && !client->is_in_phase)
        FAIL(fault, GDRT_ERR_INVALID,
             "no phase is open, and hybrid ranks run tasks only in one; submit between "
             "gdrt_phase_begin and gdrt_phase_end");
    else
        return rt->task ? rt : &client->own;
    loop_unlock(rt->client->config.loop);
    return NULL;
}

bool request_find_kind(const client_t *client, const char *name, uint32_t *kind, fault_t *fault)
{
    const kinds_t *kinds = client->config.kinds;
    return kinds_find(kinds, name, kind, fault) &&
           (kinds->items[*kind].host || client->n_gpu_workers || client->config.may_grow ||
            FAIL(fault, GDRT_ERR_INVALID,
                 "kind '%s' has only a CUDA function, and no worker has a GPU; give it a host "
                 "function, or give the job GPUs",
                 name));
}

bool request_check_input(const client_t *client, const gdrt_future_t *input, size_t index,
                         fault_t *fault)
{
    if (!input)
        return FAIL(fault, GDRT_ERR_INVALID, "input %zu is NULL", index);
    if (!input->rt)
        return FAIL(fault, input->status, "%s", input->error);
    if (input->is_local)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "input %zu comes from gdrt_withdraw, and can only be waited for", index);
    return input->rt->client == client ||
           FAIL(fault, GDRT_ERR_INVALID, "input %zu belongs to another runtime", index);
}

bool request_check_inputs(const client_t *client, gdrt_future_t *const *inputs, uint32_t count,
                          fault_t *fault)
{
    if (count > WIRE_MAX_FAN)
        return FAIL(fault, GDRT_ERR_INVALID, "there are %u inputs, and the limit is %d", count,
                    WIRE_MAX_FAN);
    for (uint32_t i = 0; i < count; i++)
        if (!request_check_input(client, inputs ? inputs[i] : NULL, i, fault))
            return false;
    return true;
}

bool request_check_worker(const client_t *client, const request_t *request, fault_t *fault)
{
    const kind_t *kind = &client->config.kinds->items[request->head.kind];
    const uint32_t worker = request->head.worker;
    if (worker == ANY_WORKER)
        return true;
    if (worker >= client->n_workers)
        return FAIL(fault, GDRT_ERR_INVALID, "task '%s' is for worker %u, but the job has %u",
                    kind->name, worker, client->n_workers);
    return kind->host || client->workers[worker].has_gpu ||
           FAIL(fault, GDRT_ERR_INVALID,
                "task '%s' is for worker %u, which has no GPU, but has only a CUDA function",
                kind->name, worker);
}

bool request_make(const client_t *client, const gdrt_task_desc_t *desc, request_t *request,
                  fault_t *fault)
{
    *request = (request_t){.head = {.worker = desc->where ? desc->where - 1 : ANY_WORKER,
                                    .n_outputs = desc->n_outputs ? desc->n_outputs : 1,
                                    .args_size = (uint32_t)desc->args_size,
                                    .index = NO_INDEX,
                                    .priority = desc->priority,
                                    .retries = (uint16_t)desc->retries},
                           .args = desc->args,
                           .inputs = desc->inputs,
                           .n_inputs = desc->n_inputs,
                           .n_ranks = desc->n_ranks,
                           .is_marked = desc->flags & GDRT_SAVE};
    if (desc->where == GDRT_ON_WORKER(-1))
        return FAIL(fault, GDRT_ERR_INVALID, "`where` is GDRT_ON_WORKER of a negative number");
    if (!request_check_flags(desc->flags, fault) ||
        !request_find_kind(client, desc->kind, &request->head.kind, fault))
        return false;
    request->head.pin = (uint16_t)client->config.kinds->items[request->head.kind].pin;
    return (!desc->n_ranks || gang_check(client, request, fault)) &&
           request_check_worker(client, request, fault) &&
           request_check_args(desc->args, desc->args_size, fault) &&
           (desc->retries <= WIRE_MAX_RETRIES ||
            FAIL(fault, GDRT_ERR_INVALID, "retries is %u, and the limit is %d", desc->retries,
                 WIRE_MAX_RETRIES)) &&
           request_check_inputs(client, desc->inputs, desc->n_inputs, fault);
}

static bool may_drift(const request_t *request)
{
    for (uint32_t i = 0; i < request->n_inputs; i++)
        if (request->inputs[i]->may_drift)
            return true;
    return request->may_drift || (request->own_input && request->own_input->may_drift);
}

static bool make_outputs(gdrt_t *rt, const request_t *request, gdrt_future_t **outputs)
{
    const wire_submit_t *head = &request->head;
    const bool drifts = rt->client->config.survives && may_drift(request);
    for (uint32_t made = 0; made < head->n_outputs; made++) {
        outputs[made] = future_new(rt);
        if (!outputs[made]) {
            while (made)
                future_discard(outputs[--made]);
            return false;
        }
        outputs[made]->kind = head->kind;
        if (drifts)
            outputs[made]->may_drift = true;
    }
    return true;
}

bool request_write(gdrt_t *rt, message_type_t type, const void *head, size_t head_size,
                   const request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    const size_t most = sizeof(message_header_t) + round_up(head_size, WIRE_ALIGNMENT) +
                        ((size_t)request->n_inputs + 1) * sizeof(uint64_t) +
                        round_up(request->head.args_size, WIRE_ALIGNMENT);
    if (!mailbag_reserve(loop_mailbag(rt->client->config.loop), SCHEDULER_PEER, most))
        return FAIL_NO_HEAP(fault);
    writer_t *batch = client_mail(rt->client);
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, head, head_size);
    if (request->own_input)
        write_u64(batch, request->own_input->id);
    for (uint32_t i = 0; i < request->n_inputs; i++)
        write_u64(batch, request->inputs[i]->id);
    write_bytes(batch, request->args, request->head.args_size);
    message_end(batch, begun);
    rt->client->bytes_since_ping +=
        batch->size - begun + (uint64_t)request->head.n_outputs * OUTPUT_BYTES;
    if (make_outputs(rt, request, outputs))
        return true;
    batch->size = begun;
    return FAIL_NO_HEAP(fault);
}

static void complete_head(const gdrt_t *rt, request_t *request)
{
    wire_submit_t *head = &request->head;
    head->id = rt->client->next_id;
    head->parent = rt->task;
    head->n_inputs = request->n_inputs + (request->own_input != NULL);
}

bool request_post_one(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    complete_head(rt, request);
    return request_write(rt, MSG_SUBMIT, &request->head, sizeof request->head, request, outputs,
                         fault);
}

bool request_post_map(gdrt_t *rt, request_t *request, uint32_t count, bool has_items,
                      gdrt_future_t **outputs, fault_t *fault)
{
    complete_head(rt, request);
    const wire_map_t head = {request->head, count, has_items};
    request_t all = *request;
    all.head.n_outputs *= count;
    all.head.args_size *= has_items ? count : 1;
    /* What they share is sent once, but the scheduler has it for each. */
    rt->client->bytes_since_ping += (count - 1) * (request->n_inputs * sizeof(uint64_t) +
                                                   (has_items ? 0 : request->head.args_size));
    return request_write(rt, MSG_MAP, &head, sizeof head, &all, outputs, fault);
}

static bool post(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    if (!request->n_ranks)
        return request_post_one(rt, request, outputs, fault);
    complete_head(rt, request);
    return gang_post(rt, request, outputs, fault);
}

static bool post_with_keys(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    const uint32_t count = request->head.n_outputs;
    const ledger_key_t key = request_key(rt->client, request); /* outputs may replace inputs */
    if (!post(rt, request, outputs, fault))
        return false;
    outputs_set_keys(outputs, count, key);
    if (request->is_marked && key_exists(key))
        saving_watch(rt->client->resume, outputs, count, request->n_ranks ? 1 : count);
    else if (request->is_marked)
        resume_warn_no_key(rt->client, "task",
                           rt->client->config.kinds->items[request->head.kind].name);
    return true;
}

bool request_post(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    return rt->client->has_keys ? post_with_keys(rt, request, outputs, fault)
                                : post(rt, request, outputs, fault);
}
