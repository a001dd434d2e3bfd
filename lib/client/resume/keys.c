/* The keys of futures. One follows each future's record, so a job without them pays nothing. */
#include "base/log.h"
#include "base/text.h"
#include "client/resume/state.h"

ledger_key_t future_key(const gdrt_future_t *future)
{
    return resume_is_on(future->rt) ? *(const ledger_key_t *)(future + 1) : NO_KEY;
}

void future_set_key(gdrt_future_t *future, ledger_key_t key)
{
    if (resume_is_on(future->rt))
        *(ledger_key_t *)(future + 1) = key;
}

void future_key_by_content(gdrt_future_t *future, const void *data, size_t size)
{
    if (resume_is_on(future->rt))
        future_set_key(future, key_add_bytes(key_begin("data"), data, size));
}

ledger_key_t future_unique_key(const gdrt_future_t *future)
{
    const uint64_t nonce = future->rt->client->resume->terms.nonce;
    return key_add_number(key_add_number(key_begin("unique"), nonce), future->id);
}

/* What the library's own tasks give can depend on the workers and on timing. Whoever submits one
 * that does not, gives its future a key. */
static ledger_key_t add_kind(ledger_key_t key, const client_t *client, uint32_t number)
{
    const kind_t *kind = &client->config.kinds->items[number];
    return kind->is_own ? NO_KEY : key_add_number(key_add_text(key, kind->name), kind->version);
}

static ledger_key_t add_inputs(ledger_key_t key, gdrt_future_t *const *inputs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        key = key_add_key(key, future_key(inputs[i]));
    return key;
}

ledger_key_t request_key(const client_t *client, const request_t *request)
{
    const wire_submit_t *head = &request->head;
    /* A task is pinned because its worker matters, and then often as one of so many. */
    const bool is_pinned = head->worker != ANY_WORKER;
    const uint32_t shape[] = {head->index == NO_INDEX ? 0 : head->index,
                              head->n_outputs,
                              request->n_inputs + (request->own_input != NULL),
                              request->n_ranks,
                              head->worker,
                              is_pinned ? client->n_workers : 0};
    ledger_key_t key = add_kind(key_begin("task"), client, head->kind);
    key = key_add_bytes(key, shape, sizeof shape);
    if (request->own_input)
        key = key_add_key(key, future_key(request->own_input));
    key = add_inputs(key, request->inputs, request->n_inputs);
    return key_add_bytes(key, request->args, head->args_size);
}

ledger_key_t task_desc_key(gdrt_t *rt, const gdrt_task_desc_t *desc)
{
    fault_t ignored; /* the submission says why */
    if (!(rt = request_enter(rt, &ignored)))
        return NO_KEY;
    request_t request;
    const ledger_key_t key = request_make(rt->client, desc, &request, &ignored)
                                 ? request_key(rt->client, &request)
                                 : NO_KEY;
    loop_unlock(rt->client->config.loop);
    return key;
}

void outputs_set_keys(gdrt_future_t *const *outputs, uint32_t count, ledger_key_t key)
{
    for (uint32_t i = 0; i < count; i++)
        future_set_key(outputs[i], output_key(key, i));
}

ledger_key_t shuffle_key(const client_t *client, const wire_shuffle_t *head,
                         const gdrt_shuffle_desc_t *desc)
{
    const uint32_t shape[] = {desc->n_inputs, desc->n_partitions, desc->shared != NULL};
    ledger_key_t key = add_kind(key_begin("shuffle"), client, head->split_kind);
    key = key_add_bytes(add_kind(key, client, head->combine_kind), shape, sizeof shape);
    key = add_inputs(key, desc->inputs, desc->n_inputs);
    key = add_inputs(key, &desc->shared, desc->shared != NULL);
    return key_add_bytes(key, desc->args, desc->args_size);
}

void resume_warn_no_key(const client_t *client, const char *what, const char *kind)
{
    if (atomic_exchange(&client->resume->has_warned_of_key, true))
        return;
    char subject[320] = "";
    text_append(subject, sizeof subject, kind ? "%s '%s'" : "a table", what, kind);
    log_line(LOG_LEVEL_WARN,
             "%s has GDRT_SAVE but is not saved, nor are others like it, since a rerun could not "
             "recognise what it is made from: a partition of a table operation without GDRT_SAVE "
             "(mark that), a result of gdrt_run_per_worker or gdrt_run_per_node (wait for it "
             "instead), or a buffer that was published on a GPU or a stream (use gdrt_put)",
             subject);
}
