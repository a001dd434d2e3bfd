/* Making futures, cancelling them and giving them up. */
#include "base/text.h"
#include "checkpoint/ledger.h"
#include "client/results.h"

enum { RELEASE_BATCH = 256 }; /* under one hold of the lock, and in one message */

static char no_heap[] = "out of heap memory";
/* Stands in for a failed future that there is no memory for. */
static gdrt_future_t no_memory = {.status = GDRT_ERR_MEMORY, .error = no_heap};

/* Its key follows it, if it has one. */
static size_t future_size(const client_t *client)
{
    return sizeof(gdrt_future_t) + (client->has_keys ? sizeof(ledger_key_t) : 0);
}

gdrt_future_t *future_new(gdrt_t *rt)
{
    client_t *client = rt->client;
    gdrt_future_t *future = records_take(&client->records, future_size(client));
    if (!future || !idmap_add(&client->futures, client->next_id, future)) {
        if (future)
            records_give(&client->records, future, future_size(client));
        return NULL;
    }
    *future = (gdrt_future_t){.rt = rt, .id = client->next_id++, .refs = 1};
    if (client->has_keys)
        memset(future + 1, 0, sizeof(ledger_key_t));
    return future;
}

gdrt_future_t *future_failed(const fault_t *fault)
{
    gdrt_future_t *future = malloc(sizeof *future);
    char *error = strdup(fault->text);
    if (!future || !error) {
        free(future);
        free(error);
        return &no_memory;
    }
    *future = (gdrt_future_t){.refs = 1, .status = fault->status, .error = error};
    return future;
}

void future_set_no_heap(gdrt_future_t *future)
{
    future->status = GDRT_ERR_MEMORY;
    future->error = no_heap;
}

bool future_fail_all(gdrt_future_t **futures, size_t count, const fault_t *fault)
{
    for (size_t i = 0; i < count; i++)
        futures[i] = i ? future_hold(futures[0]) : future_failed(fault);
    return false;
}

gdrt_future_t *future_hold(gdrt_future_t *future)
{
    future->refs++;
    return future;
}

gdrt_future_t *gdrt_retain(gdrt_future_t *future)
{
    return future ? future_hold(future) : NULL;
}

void future_note_settled(gdrt_future_t *future)
{
    future->rt->client->n_settled++;
    if (future->watchers)
        queue_notice_settled(future);
}

void future_settle_local(gdrt_future_t *future)
{
    static wire_object_t nothing = {.home = HOME_INLINE};
    future->value = &nothing;
    future_note_settled(future);
}

void future_discard(gdrt_future_t *future)
{
    client_t *client = future->rt->client;
    idmap_remove(&client->futures, future->id);
    object_release(future->view);
    if (future->has_trail)
        future_forget_places(future);
    if (future->error != no_heap)
        free(future->error);
    if (!future->is_local)
        wire_object_give(&client->records, future->value);
    records_give(&client->records, future, future_size(client));
}

void future_forget(gdrt_future_t *future)
{
    client_t *client = future->rt->client;
    if (client->ended.status == GDRT_OK && !future->is_local) {
        message_write(client_mail(client),
                      future->is_published && client->config.survives ? MSG_WITHDRAW : MSG_RELEASE,
                      &future->id, sizeof future->id);
        if (future->is_published)
            loans_recall(client, future->id);
    }
    future_discard(future);
}

void gdrt_release(gdrt_future_t *future)
{
    if (!future || future == &no_memory || --future->refs)
        return;
    if (!future->rt) {
        free(future->error);
        free(future);
        return;
    }
    client_t *client = future->rt->client;
    loop_lock(client->config.loop);
    future_forget(future);
    client_free_if_unused(client);
    loop_turn_later(client->config.loop);
    loop_unlock(client->config.loop);
}

/* They are of one client, and neither local nor published. */
static void forget_together(gdrt_future_t *const *futures, size_t count)
{
    client_t *client = futures[0]->rt->client;
    loop_lock(client->config.loop);
    if (client->ended.status == GDRT_OK) {
        writer_t *batch = client_mail(client);
        const size_t begun = message_begin(batch, MSG_RELEASE);
        for (size_t i = 0; i < count; i++)
            write_u64(batch, futures[i]->id);
        message_end(batch, begun);
    }
    for (size_t i = 0; i < count; i++)
        future_discard(futures[i]);
    client_free_if_unused(client);
    if (count == RELEASE_BATCH)
        loop_turn(client->config.loop);
    else
        loop_turn_later(client->config.loop);
    loop_unlock(client->config.loop);
}

void gdrt_release_all(gdrt_future_t *const *futures, size_t count)
{
    gdrt_future_t *unheld[RELEASE_BATCH];
    size_t n_unheld = 0;
    for (size_t i = 0; futures && i < count; i++) {
        gdrt_future_t *future = futures_visit(futures, count, i);
        if (!future || !future->rt || future->is_local || future->is_published ||
            (n_unheld && future->rt->client != unheld[0]->rt->client))
            gdrt_release(future);
        else if (!--future->refs)
            unheld[n_unheld++] = future;
        if (n_unheld == RELEASE_BATCH || (n_unheld && i + 1 == count)) {
            forget_together(unheld, n_unheld);
            n_unheld = 0;
        }
    }
}

static void post_cancel(const client_t *client, const gdrt_future_t *future)
{
    char reason[FAULT_TEXT_MAX] = "";
    text_append(reason, sizeof reason, "task '%s' was cancelled",
                client->config.kinds->items[future->kind].name);
    writer_t *batch = client_mail(client);
    const size_t begun = message_begin(batch, MSG_CANCEL);
    write_text(batch, reason);
    for (uint64_t id = future->id - future->n_parts; id <= future->id; id++)
        write_u64(batch, id);
    message_end(batch, begun);
}

gdrt_status_t gdrt_cancel(gdrt_future_t *future)
{
    if (!future)
        return fault_report(GDRT_ERR_INVALID, "gdrt_cancel: the future is NULL");
    if (!future->rt || future->is_local)
        return GDRT_OK;
    fault_t fault;
    if (!client_enter(future->rt, &fault))
        return fault_publish_from("gdrt_cancel", &fault);
    if (!future_is_settled(future) || future->n_parts) /* one failed part settles it */
        post_cancel(future->rt->client, future);
    client_leave(future->rt->client, true);
    return GDRT_OK;
}
