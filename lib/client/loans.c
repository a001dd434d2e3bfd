/* Publishing the application's buffers, and telling it when they are its own again.
 *
 * A buffer is an object like any other, so the loan ends when the last reference to that goes. One
 * that a stream has yet to fill is promised to the scheduler, and put when the stream has. */
#include "client/resume.h"
#include "store/foreign.h"

#include <gdrt/data.h>

/* It lasts until it has ended, and its future has gone. */
typedef struct loan {
    lease_t lease;
    client_t *client;
    uint64_t id;
    list_t link;      /* in `promised` */
    object_t *object; /* these two only until the scheduler has it */
    void *event;
    gdrt_future_t *withdrawal;
    bool is_recalled, has_ended;
    struct loan *next_ended;
} loan_t;

static void on_lease_ended(lease_t *lease)
{
    loan_t *loan = CONTAINER_OF(lease, loan_t, lease);
    loan_t *_Atomic *stack = &loan->client->loans.just_ended;
    loan->next_ended = *stack;
    while (!atomic_compare_exchange_weak(stack, &loan->next_ended, loan))
        continue;
}

static void let_go(loan_t *loan)
{
    device_t *device = loan->client->config.store->device;
    if (loan->event)
        device->gpu->event_release(device, loan->event);
    list_remove(&loan->link);
    object_release(loan->object);
    loan->event = loan->object = NULL;
}

static void drop_withdrawal(loan_t *loan)
{
    if (loan->withdrawal && --loan->withdrawal->refs == 0)
        future_forget(loan->withdrawal);
    loan->withdrawal = NULL;
}

static void finish_if_over(loan_t *loan)
{
    client_t *client = loan->client;
    if (!loan->is_recalled || !loan->has_ended)
        return;
    if (loan->withdrawal)
        future_settle_local(loan->withdrawal);
    drop_withdrawal(loan);
    client->loans.n_recalled--;
    free(map_remove(&client->loans.by_id, loan->id));
    loop_notify(client->config.loop);
}

void loans_recall(client_t *client, uint64_t id)
{
    loan_t *loan = map_get(&client->loans.by_id, id);
    loan->is_recalled = true;
    client->loans.n_recalled++;
    finish_if_over(loan);
}

static bool keep_promise(loan_t *loan)
{
    store_t *store = loan->client->config.store;
    fault_t fault;
    bool reached = false;
    const bool ok = store->device->gpu->event_poll(store->device, loan->event, &reached, &fault);
    if (ok && !reached)
        return false;
    writer_t *batch = client_mail(loan->client);
    const size_t begun = message_begin(batch, MSG_PUT);
    if (!ok)
        fault_prefix(&fault, "the stream of a buffer that rank %u has published", store->self);
    if (ok && (store_publish(store, loan->id, loan->object, batch) || FAIL_NO_HEAP(&fault))) {
        message_end(batch, begun);
    } else {
        batch->size = begun;
        write_failure(batch, MSG_RENEGE, &(wire_failure_t){loan->id, fault.status, fault.text});
    }
    let_go(loan);
    return true;
}

activity_t loans_poll(client_t *client)
{
    loans_t *loans = &client->loans;
    bool progress = false;
    LIST_EACH (link, &loans->promised)
        progress |= keep_promise(CONTAINER_OF(link, loan_t, link));
    loan_t *ended = loans->just_ended ? atomic_exchange(&loans->just_ended, NULL) : NULL;
    for (loan_t *loan; (loan = ended); progress = true) {
        ended = loan->next_ended;
        loan->has_ended = true;
        finish_if_over(loan);
    }
    if (progress)
        return ACTIVITY_PROGRESS;
    return list_is_empty(&loans->promised) ? ACTIVITY_NONE : ACTIVITY_PENDING;
}

bool loans_are_withdrawn(const client_t *client)
{
    MAP_EACH (slot, &client->loans.by_id)
        if (((const loan_t *)slot->value)->withdrawal)
            return true;
    return false;
}

void loans_close(client_t *client)
{
    MAP_EACH (slot, &client->loans.by_id) {
        let_go(slot->value);
        drop_withdrawal(slot->value);
    }
}

void loans_free(client_t *client)
{
    if (!client)
        return;
    MAP_EACH (slot, &client->loans.by_id)
        free(slot->value);
    map_free(&client->loans.by_id);
    client->loans.just_ended = NULL;
}

static gdrt_future_t *promise(gdrt_t *rt, loan_t *loan)
{
    gdrt_future_t *future = future_new(rt);
    if (future) {
        message_write(client_mail(rt->client), MSG_PROMISE, &future->id, sizeof future->id);
        list_push_back(&rt->client->loans.promised, &loan->link);
    }
    return future;
}

/* Takes over the loan on success. */
static gdrt_future_t *post_loan(gdrt_t *rt, loan_t *loan, fault_t *fault)
{
    client_t *client = rt->client;
    if (rt->task) {
        FAIL(fault, GDRT_ERR_INVALID,
             "a task cannot lend its memory, which may go when it returns; use gdrt_put");
        return NULL;
    }
    loan->id = client->next_id;
    gdrt_future_t *future = NULL;
    if (map_add(&client->loans.by_id, loan->id, loan))
        future = loan->event ? promise(rt, loan) : client_post_object(rt, loan->object);
    if (!future) {
        map_remove(&client->loans.by_id, loan->id);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    future->is_published = true;
    loan->has_ended = !loan->object;
    if (!loan->event)
        let_go(loan);
    return future;
}

static gdrt_future_t *lend(gdrt_t *rt, const void *data, size_t size, gdrt_memory_t memory,
                           void *stream, fault_t *fault)
{
    loan_t *loan = malloc(sizeof *loan);
    if (!loan) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *loan = (loan_t){.lease.ended = on_lease_ended, .client = rt->client};
    list_init(&loan->link);
    const bool on_device = memory == GDRT_MEMORY_DEVICE;
    const bool is_prepared =
        !size ||
        ((loan->object = object_wrap(data, size, on_device, &loan->lease, fault)) &&
         foreign_mark_stream(rt->client->config.store, memory, stream, &loan->event, fault));
    gdrt_future_t *future = NULL;
    if (is_prepared && (rt = client_enter(rt, fault))) {
        future = post_loan(rt, loan, fault);
        client_leave(rt->client, true);
    }
    if (!future) {
        if (loan->object)
            loan->object->lease = NULL;
        let_go(loan);
        free(loan);
    }
    return future;
}

gdrt_future_t *gdrt_publish(gdrt_t *rt, const void *data, size_t size, gdrt_memory_t memory,
                            void *stream)
{
    fault_t fault;
    gdrt_future_t *future = NULL;
    if (client_borrow(rt, &fault)) {
        const store_t *store = rt->client->config.store;
        if (foreign_check_memory(store, memory, stream, &fault) &&
            foreign_check_buffer(store, "data", data, size, memory, &fault))
            future = lend(rt, data, size, memory, stream, &fault);
        if (future && memory == GDRT_MEMORY_HOST && !stream) /* others cannot be read yet */
            future_key_by_content(future, data, size);
        client_return(rt);
    }
    if (!future)
        request_refuse("gdrt_publish", &future, 1, &fault);
    return future;
}

static gdrt_future_t *withdraw(const gdrt_future_t *published, fault_t *fault)
{
    if (!published || !published->is_published) {
        FAIL(fault, GDRT_ERR_INVALID, "the future %s",
             published ? "has not come from gdrt_publish" : "is NULL");
        return NULL;
    }
    gdrt_t *rt = client_enter(published->rt, fault);
    if (!rt)
        return NULL;
    loan_t *loan = map_get(&rt->client->loans.by_id, published->id);
    if (!loan->withdrawal && (loan->withdrawal = future_new(&rt->client->own)))
        loan->withdrawal->is_local = true;
    gdrt_future_t *withdrawal = loan->withdrawal ? future_hold(loan->withdrawal) : NULL;
    if (!withdrawal)
        FAIL_NO_HEAP(fault);
    client_leave(rt->client, false);
    return withdrawal;
}

gdrt_future_t *gdrt_withdraw(gdrt_future_t *published)
{
    if (published && !published->rt) /* it failed, and lent nothing */
        return published;
    fault_t fault;
    gdrt_future_t *withdrawal = withdraw(published, &fault);
    if (!withdrawal)
        request_refuse("gdrt_withdraw", &withdrawal, 1, &fault);
    gdrt_release(published);
    return withdrawal;
}
