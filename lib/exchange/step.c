#include "exchange/state.h"

void step_fail(gdrt_exchange_t *exchange, const fault_t *reason)
{
    step_t *step = &exchange->step;
    if (step->stage == STEP_ENDED) /* as when a quitter's peer has gone */
        return;
    if (exchange->fault.status == GDRT_OK || exchange->fault.status == GDRT_ERR_OVERFLOW)
        exchange->fault = *reason;
    step->is_laid_out = true;
    step->target = NULL;
}

bool step_on_packet(gdrt_exchange_t *exchange, packet_t *packet)
{
    if (packet->label.type != PACKET_CENSUS)
        return receive_packet(exchange, packet);
    const bool ok = census_on_packet(exchange, packet);
    net_drop_packet(exchange->hub->net, packet);
    return ok;
}

void step_begin(gdrt_exchange_t *exchange)
{
    exchange->step.stage = STEP_RUNNING;
    census_begin(exchange);
    if (!exchange->step.is_packing)
        send_pieces(exchange);
    census_advance(exchange);
    LIST_EACH (link, &exchange->early) {
        packet_t *packet = CONTAINER_OF(link, packet_t, link);
        if (packet->label.step == exchange->number) {
            list_remove(link);
            exchange->hub->has_bad_packet |= !step_on_packet(exchange, packet);
        }
    }
}

void step_refuse(gdrt_exchange_t *exchange, const fault_t *reason)
{
    memset(exchange->lanes, 0, exchange->plan.size * sizeof *exchange->lanes);
    exchange->step.is_refused = true;
    step_fail(exchange, reason);
    step_begin(exchange);
}

static activity_t follow_stream(gdrt_exchange_t *exchange)
{
    step_t *step = &exchange->step;
    device_t *device = store_of(exchange)->device;
    fault_t fault;
    bool reached = false;
    const bool ok = device->gpu->event_poll(device, step->event, &reached, &fault);
    if (ok && !reached)
        return ACTIVITY_PENDING;
    device->gpu->event_release(device, step->event);
    step->event = NULL;
    if (ok && (!step->packing.counts || route_read_counts(exchange, &fault)))
        step_begin(exchange);
    else
        step_refuse(exchange, &fault);
    return ACTIVITY_PROGRESS;
}

activity_t step_poll(gdrt_exchange_t *exchange)
{
    const step_t *step = &exchange->step;
    if (step->stage == STEP_PREPARING)
        return follow_stream(exchange);
    return receive_may_write(step) && !list_is_empty(&exchange->to_keep) ? ACTIVITY_PROGRESS
                                                                         : ACTIVITY_NONE;
}

/* The last step's items stay if this one has put its own in them, or may be tried again. */
static void settle_items(gdrt_exchange_t *exchange)
{
    step_t *step = &exchange->step;
    object_t *previous = exchange->previous_items;
    if (!step->target && exchange->fault.status != GDRT_OK) {
        object_release(step->items);
        step->items = NULL;
    } else if (previous &&
               (step->items || !start_overlaps_recv(step, previous->data, previous->size))) {
        object_release(previous);
        exchange->previous_items = NULL;
    }
}

static void end_step(gdrt_exchange_t *exchange)
{
    step_t *step = &exchange->step;
    step->stage = STEP_ENDED;
    list_remove(&exchange->link);
    route_release(exchange);
    settle_items(exchange);
    if (exchange->is_quitting)
        exchange_quit(exchange);
    loop_notify(exchange->loop);
}

/* Even a step that has failed completes its census, which passes through it to other ranks. */
void step_advance(gdrt_exchange_t *exchange)
{
    const step_t *step = &exchange->step;
    if (step->stage != STEP_RUNNING)
        return;
    const bool is_counted = census_advance(exchange);
    if (is_counted)
        layout_settle(exchange);
    send_advance(exchange);
    receive_advance(exchange);
    if (is_counted && step->is_laid_out && !step->is_packing &&
        (!step->target || !step->bytes_missing) && list_is_empty(&exchange->chunks))
        end_step(exchange);
}
