/* Waiting for a step, and the rest of an exchange's life between steps. */
#include "base/clock.h"
#include "exchange/state.h"
#include "store/foreign.h"

/* Waking costs as much as a step of a megabyte, so a wait stays awake for this long. */
#define AWAKE_TIME (5 * MILLISECOND)

static bool check_usable(const gdrt_exchange_t *exchange, fault_t *fault)
{
    if (!exchange->hub)
        return FAIL(fault, GDRT_ERR_STOPPED, "the runtime has shut down");
    if (exchange->hub->lost.status == GDRT_OK)
        return true;
    *fault = exchange->hub->lost;
    return false;
}

/* Takes the lock on success. */
static bool enter(gdrt_exchange_t *exchange, fault_t *fault)
{
    if (!exchange)
        return FAIL(fault, GDRT_ERR_INVALID, "the exchange is NULL");
    loop_lock(exchange->loop);
    if (check_usable(exchange, fault))
        return true;
    loop_unlock(exchange->loop);
    return false;
}

static bool is_at_rest_or_lost(void *arg)
{
    const gdrt_exchange_t *exchange = arg;
    return exchange_is_at_rest(exchange) || !exchange->hub || exchange->hub->lost.status != GDRT_OK;
}

static bool await_rest(gdrt_exchange_t *exchange, uint64_t deadline, fault_t *fault)
{
    if (!exchange_is_at_rest(exchange)) {
        const hub_config_t *config = &exchange->hub->config;
        const uint64_t awake_until = min_u64(deadline, clock_now() + AWAKE_TIME);
        if (!loop_wait_awake(exchange->loop, is_at_rest_or_lost, exchange, awake_until) &&
            awake_until < deadline && exchange->hub)
            config->wait(config->owner, is_at_rest_or_lost, exchange, deadline);
    }
    return check_usable(exchange, fault) &&
           (exchange_is_at_rest(exchange) ||
            FAIL(fault, GDRT_ERR_TIMEOUT, "timed out waiting for step %zu of an exchange",
                 (size_t)exchange->number));
}

/* A step whose call was refused needs no wait, but its census must end first. */
static bool check_between_steps(gdrt_exchange_t *exchange, fault_t *fault)
{
    if (exchange->step.needs_wait)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the last step has not been waited for; call gdrt_exchange_wait first");
    return await_rest(exchange, NEVER, fault);
}

bool exchange_claim(gdrt_exchange_t *exchange, const char *call, fault_t *fault)
{
    if (!enter(exchange, fault))
        return false;
    bool ok = check_between_steps(exchange, fault);
    if (ok) {
        if (exchange->step.items)
            exchange->previous_items = exchange->step.items;
        exchange->step = (step_t){.call = call};
        exchange->fault.status = GDRT_OK;
        ok = exchange->quitter == NO_RANK || explain_quitter(exchange->quitter, &exchange->fault);
        if (!ok)
            *fault = exchange->fault;
    }
    if (ok) {
        exchange->number++;
        exchange->step.stage = STEP_PREPARING;
        memset(exchange->lanes, 0, exchange->plan.size * sizeof *exchange->lanes);
    }
    loop_unlock(exchange->loop);
    return ok;
}

static bool report(gdrt_exchange_t *exchange, uint64_t *n_received, fault_t *fault)
{
    step_t *step = &exchange->step;
    const gdrt_status_t status = exchange->fault.status;
    if (status == GDRT_OK || status == GDRT_ERR_OVERFLOW) {
        for (uint32_t rank = 0; step->recv_counts && rank < exchange->plan.size; rank++)
            step->recv_counts[rank] = exchange->lanes[rank].recv_size / step->item_size;
        if (n_received)
            *n_received = step->n_bytes / step->item_size;
    }
    step->recv_counts = NULL;
    step->needs_wait = false;
    if (status == GDRT_OK)
        return true;
    *fault = exchange->fault;
    return false;
}

gdrt_status_t gdrt_exchange_wait(gdrt_exchange_t *exchange, double timeout_seconds,
                                 uint64_t *n_received)
{
    fault_t fault;
    if (n_received)
        *n_received = 0;
    if (!enter(exchange, &fault))
        return fault_publish_from("gdrt_exchange_wait", &fault);
    const char *call = exchange->step.call;
    const bool has_ended = (call || FAIL(&fault, GDRT_ERR_INVALID, "no step has been started")) &&
                           await_rest(exchange, clock_deadline(timeout_seconds), &fault);
    const bool ok = has_ended && report(exchange, n_received, &fault);
    loop_unlock(exchange->loop);
    return ok ? GDRT_OK : fault_publish_from(has_ended ? call : "gdrt_exchange_wait", &fault);
}

void *gdrt_exchange_items(gdrt_exchange_t *exchange)
{
    fault_t ignored;
    if (!enter(exchange, &ignored))
        return NULL;
    const step_t *step = &exchange->step;
    void *items = step->stage == STEP_ENDED && step->items ? step->items->data : NULL;
    loop_unlock(exchange->loop);
    return items;
}

registration_t *exchange_find_pin(const gdrt_exchange_t *exchange, const void *data, size_t size)
{
    for (size_t i = 0; i < exchange->n_pins; i++) {
        const pin_t *pin = &exchange->pins[i];
        if (size <= pin->size && (uintptr_t)data - (uintptr_t)pin->data <= pin->size - size)
            return pin->registration;
    }
    return NULL;
}

static pin_t *pin_at(const gdrt_exchange_t *exchange, const void *data)
{
    for (size_t i = 0; i < exchange->n_pins; i++)
        if (exchange->pins[i].data == data)
            return &exchange->pins[i];
    return NULL;
}

static bool pin(gdrt_exchange_t *exchange, const void *data, size_t size, gdrt_memory_t memory,
                fault_t *fault)
{
    if (!foreign_check_memory(store_of(exchange), memory, NULL, fault) ||
        !foreign_check_buffer(store_of(exchange), "data", data, size, memory, fault))
        return false;
    if (data && pin_at(exchange, data))
        return FAIL(fault, GDRT_ERR_INVALID, "%p is pinned already; unpin it first", data);
    if (!ARRAY_RESERVE(exchange->pins, exchange->pins_capacity, exchange->n_pins + 1))
        return FAIL_NO_HEAP(fault);
    const bool on_device = memory == GDRT_MEMORY_DEVICE;
    pin_t pinned = {data, size, NULL};
    if (size && (!on_device || exchange->plan.is_direct) &&
        !(pinned.registration = net_register(exchange->hub->net, data, size, on_device, fault)))
        return false;
    exchange->pins[exchange->n_pins++] = pinned;
    return true;
}

gdrt_status_t gdrt_exchange_pin(gdrt_exchange_t *exchange, const void *data, size_t size,
                                gdrt_memory_t memory)
{
    fault_t fault;
    bool ok = enter(exchange, &fault);
    if (ok) {
        ok = check_between_steps(exchange, &fault) && pin(exchange, data, size, memory, &fault);
        loop_unlock(exchange->loop);
    }
    return ok ? GDRT_OK : fault_publish_from("gdrt_exchange_pin", &fault);
}

static bool unpin(gdrt_exchange_t *exchange, const void *data, fault_t *fault)
{
    pin_t *pinned = pin_at(exchange, data);
    if (!pinned)
        return FAIL(fault, GDRT_ERR_INVALID, "%p is not the start of a pinned buffer", data);
    if (pinned->registration)
        net_unregister(exchange->hub->net, pinned->registration);
    *pinned = exchange->pins[--exchange->n_pins];
    return true;
}

gdrt_status_t gdrt_exchange_unpin(gdrt_exchange_t *exchange, const void *data)
{
    fault_t fault;
    bool ok = enter(exchange, &fault);
    if (ok) {
        ok = check_between_steps(exchange, &fault) && unpin(exchange, data, &fault);
        loop_unlock(exchange->loop);
    }
    return ok ? GDRT_OK : fault_publish_from("gdrt_exchange_unpin", &fault);
}

void gdrt_exchange_free(gdrt_exchange_t *exchange)
{
    if (!exchange)
        return;
    loop_t *loop = exchange->loop;
    fault_t ignored;
    loop_lock(loop);
    if (check_usable(exchange, &ignored)) {
        exchange_quit(exchange);
        if (await_rest(exchange, NEVER, &ignored)) {
            map_remove(&exchange->hub->exchanges, exchange->plan.id);
            exchange_detach(exchange);
        }
    }
    if (!exchange->hub) /* that of a lost job stays, since a peer may still write to it */
        free(exchange);
    loop_unlock(loop);
}
