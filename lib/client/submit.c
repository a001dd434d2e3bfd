/* Turning calls into messages for the scheduler. Everything is checked here, where the error can
 * go to the caller. */
#include "base/struct_size.h"
#include "base/text.h"
#include "client/client.h"

/* What a task and a shuffle have in common. */
typedef struct request {
    const void *args;
    size_t args_size;
    gdrt_future_t *const *inputs;
    uint32_t n_inputs, n_outputs;
} request_t;

static bool check_request(const gdrt_t *rt, const request_t *request, fault_t *fault)
{
    if (request->args_size > WIRE_MAX_ARGS)
        return FAIL(
            fault, GDRT_ERR_INVALID,
            "the arguments have %zu bytes, and the limit is %s; pass large data with gdrt_put",
            request->args_size, size_text(WIRE_MAX_ARGS).text);
    if (!request->args && request->args_size)
        return FAIL(fault, GDRT_ERR_INVALID, "the arguments are NULL, but their size is %zu",
                    request->args_size);
    if (request->n_inputs > WIRE_MAX_FAN)
        return FAIL(fault, GDRT_ERR_INVALID, "there are %u inputs, and the limit is %d",
                    request->n_inputs, WIRE_MAX_FAN);
    for (uint32_t i = 0; i < request->n_inputs; i++) {
        const gdrt_future_t *input = request->inputs ? request->inputs[i] : NULL;
        if (!input)
            return FAIL(fault, GDRT_ERR_INVALID, "input %u is NULL", i);
        if (!input->rt)
            return FAIL(fault, input->status, "%s", input->error);
        if (input->rt != rt)
            return FAIL(fault, GDRT_ERR_INVALID, "input %u belongs to another runtime", i);
    }
    return true;
}

static bool make_outputs(gdrt_t *rt, gdrt_future_t **outputs, uint32_t count, fault_t *fault)
{
    for (uint32_t made = 0; made < count; made++) {
        outputs[made] = future_new(rt);
        if (!outputs[made]) {
            while (made)
                future_discard(outputs[--made]);
            return FAIL_NO_HEAP(fault);
        }
    }
    return true;
}

/* `head` starts with the id, which is filled in here. */
static bool post(gdrt_t *rt, message_type_t type, void *head, size_t head_size,
                 const request_t *request, gdrt_future_t **outputs, fault_t *fault)
{
    if (!check_request(rt, request, fault) || !client_enter(rt, fault))
        return false;
    memcpy(head, &rt->next_id, sizeof rt->next_id);
    /* The inputs are written first, since the caller may pass one array for both. */
    writer_t *batch = mailbag_to(loop_mailbag(rt->loop), SCHEDULER_PEER);
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, head, head_size);
    for (uint32_t i = 0; i < request->n_inputs; i++)
        write_u64(batch, request->inputs[i]->id);
    write_bytes(batch, request->args, request->args_size);
    message_end(batch, begun);
    const bool ok = make_outputs(rt, outputs, request->n_outputs, fault);
    if (!ok)
        batch->size = begun;
    if (type == MSG_SHUFFLE)
        rt->next_id += request->n_inputs;
    client_leave(rt);
    return ok;
}

static bool fail_outputs(gdrt_future_t **outputs, uint32_t count, const fault_t *fault)
{
    gdrt_future_t *failed = future_failed(fault);
    for (uint32_t i = 0; i < count; i++)
        outputs[i] = i ? future_hold(failed) : failed;
    return false;
}

static bool check_place(const gdrt_t *rt, const gdrt_task_desc_t *desc, fault_t *fault)
{
    if (desc->where > rt->n_workers)
        return FAIL(fault, GDRT_ERR_INVALID, "task '%s' is for worker %u, but the job has %u",
                    desc->kind, desc->where - 1, rt->n_workers);
    return true;
}

bool client_submit(gdrt_t *rt, const gdrt_task_desc_t *desc, gdrt_future_t **outputs,
                   fault_t *fault)
{
    const request_t request = {desc->args, desc->args_size, desc->inputs, desc->n_inputs,
                               desc->n_outputs ? desc->n_outputs : 1};
    wire_submit_t head = {.worker = desc->where ? desc->where - 1 : ANY_WORKER,
                          .n_inputs = request.n_inputs,
                          .n_outputs = request.n_outputs,
                          .args_size = request.args_size};
    return (client_check(rt, fault) && kinds_find(rt->kinds, desc->kind, &head.kind, fault) &&
            check_place(rt, desc, fault) &&
            post(rt, MSG_SUBMIT, &head, sizeof head, &request, outputs, fault)) ||
           fail_outputs(outputs, request.n_outputs, fault);
}

bool client_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *desc, gdrt_future_t **outputs,
                    fault_t *fault)
{
    const request_t request = {desc->args, desc->args_size, desc->inputs, desc->n_inputs,
                               desc->n_partitions};
    wire_shuffle_t head = {.n_inputs = request.n_inputs,
                           .n_partitions = request.n_outputs,
                           .args_size = request.args_size};
    return (client_check(rt, fault) &&
            kinds_find(rt->kinds, desc->split, &head.split_kind, fault) &&
            kinds_find(rt->kinds, desc->combine, &head.combine_kind, fault) &&
            (request.n_inputs || FAIL(fault, GDRT_ERR_INVALID, "a shuffle needs an input")) &&
            post(rt, MSG_SHUFFLE, &head, sizeof head, &request, outputs, fault)) ||
           fail_outputs(outputs, request.n_outputs, fault);
}

static gdrt_future_t *post_object(gdrt_t *rt, object_t *object)
{
    gdrt_future_t *future = future_new(rt);
    if (!future)
        return NULL;
    writer_t description = {0};
    store_publish(rt->store, future->id, object, &description);
    future->value = (wire_object_t *)description.data;
    if (description.failed) {
        store_drop(rt->store, future->id);
        future_discard(future);
        return NULL;
    }
    message_write(mailbag_to(loop_mailbag(rt->loop), SCHEDULER_PEER), MSG_PUT, description.data,
                  description.size);
    return future;
}

gdrt_future_t *client_put(gdrt_t *rt, object_t *object, fault_t *fault)
{
    if (!client_enter(rt, fault))
        return NULL;
    gdrt_future_t *future = post_object(rt, object);
    if (!future)
        FAIL_NO_HEAP(fault);
    client_leave(rt);
    return future;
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

/* When the count cannot be trusted, only the first output is known to exist. */
static gdrt_status_t refuse_call(const char *call, gdrt_future_t **outputs, fault_t *fault)
{
    fault_prefix(fault, "%s", call);
    if (outputs)
        fail_outputs(outputs, 1, fault);
    return fault_publish(fault);
}

static bool check_outputs(gdrt_future_t **outputs, uint32_t count, const char *field,
                          fault_t *fault)
{
    if (!outputs)
        return FAIL(fault, GDRT_ERR_INVALID, "`outputs` is NULL");
    if (count > WIRE_MAX_FAN)
        return FAIL(fault, GDRT_ERR_INVALID, "%s is %u, and the limit is %d", field, count,
                    WIRE_MAX_FAN);
    return true;
}

gdrt_status_t gdrt_submit(gdrt_t *rt, const gdrt_task_desc_t *given, gdrt_future_t **outputs)
{
    gdrt_task_desc_t desc;
    fault_t fault;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_task_desc_t, where),
                       "gdrt_task_desc_t", &fault) ||
        !check_outputs(outputs, desc.n_outputs, "n_outputs", &fault))
        return refuse_call("gdrt_submit", outputs, &fault);
    return client_submit(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}

gdrt_status_t gdrt_shuffle(gdrt_t *rt, const gdrt_shuffle_desc_t *given, gdrt_future_t **outputs)
{
    gdrt_shuffle_desc_t desc;
    fault_t fault;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_shuffle_desc_t, n_partitions),
                       "gdrt_shuffle_desc_t", &fault) ||
        !check_outputs(outputs, desc.n_partitions, "n_partitions", &fault))
        return refuse_call("gdrt_shuffle", outputs, &fault);
    if (!desc.n_partitions)
        return fault_report(GDRT_ERR_INVALID, "gdrt_shuffle: n_partitions must be at least 1");
    return client_shuffle(rt, &desc, outputs, &fault) ? GDRT_OK : fault_publish(&fault);
}

gdrt_future_t *gdrt_put(gdrt_t *rt, const void *data, size_t size)
{
    fault_t fault;
    object_t *object = NULL;
    if (!data && size)
        FAIL(&fault, GDRT_ERR_INVALID, "the data is NULL, but its size is %zu", size);
    else if (client_check(rt, &fault))
        object = object_new(rt->store, size, false, NULL, 0, &fault);
    gdrt_future_t *future = NULL;
    if (object) {
        copy_bytes(object->data, data, size);
        future = client_put(rt, object, &fault);
        object_release(object);
    }
    if (future)
        return future;
    fault_prefix(&fault, "gdrt_put");
    fault_publish(&fault);
    return future_failed(&fault);
}
