#include "base/clock.h"
#include "exchange/state.h"

hub_t *hub_new(const hub_config_t *config)
{
    hub_t *hub = malloc(sizeof *hub);
    if (!hub)
        return NULL;
    *hub = (hub_t){
        .config = *config, .net = loop_net(config->loop), .router_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&hub->stepping);
    return hub;
}

static void free_arrays(gdrt_exchange_t *exchange)
{
    free((void *)exchange->plan.peers);
    free(exchange->lanes);
    free(exchange->counts);
    free(exchange->targets);
    free(exchange->census.tallies);
    free(exchange->pins);
}

gdrt_exchange_t *hub_open(hub_t *hub, const exchange_plan_t *plan, fault_t *fault)
{
    gdrt_exchange_t *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    const size_t size = plan->size;
    *exchange = (gdrt_exchange_t){.loop = hub->config.loop,
                                  .hub = hub,
                                  .plan = *plan,
                                  .lanes = array_new(size, sizeof(lane_t)),
                                  .counts = array_new(size + 1, sizeof(uint64_t)),
                                  .targets = array_new(size, sizeof(char *)),
                                  .quitter = NO_RANK,
                                  .census.tallies = array_new(size, sizeof(wire_tally_t))};
    exchange->plan.peers = duplicate_bytes(plan->peers, size * sizeof *plan->peers);
    while (size > (size_t)1 << exchange->census.n_rounds)
        exchange->census.n_rounds++;
    list_t *lists[] = {&exchange->link,    &exchange->chunks, &exchange->to_stage,
                       &exchange->to_keep, &exchange->held,   &exchange->early};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    if (exchange->lanes && exchange->counts && exchange->targets && exchange->census.tallies &&
        exchange->plan.peers && map_add(&hub->exchanges, plan->id, exchange))
        return exchange;
    free_arrays(exchange);
    free(exchange);
    FAIL_NO_HEAP(fault);
    return NULL;
}

static void drop_packets(net_t *net, list_t *packets)
{
    for (list_t *link; (link = list_pop_front(packets));)
        net_drop_packet(net, CONTAINER_OF(link, packet_t, link));
}

static void disconnect(gdrt_exchange_t *exchange)
{
    net_t *net = exchange->hub->net;
    drop_packets(net, &exchange->held);
    drop_packets(net, &exchange->early);
    for (; exchange->n_pins; exchange->n_pins--)
        if (exchange->pins[exchange->n_pins - 1].registration)
            net_unregister(net, exchange->pins[exchange->n_pins - 1].registration);
}

void exchange_detach(gdrt_exchange_t *exchange)
{
    device_t *device = store_of(exchange)->device;
    disconnect(exchange);
    for (list_t *link; (link = list_pop_front(&exchange->chunks));)
        chunk_free(CONTAINER_OF(link, chunk_t, live_link));
    if (exchange->step.event) { /* the GPU may still be packing */
        fault_t ignored;
        device->gpu->event_wait(device, exchange->step.event, &ignored);
        device->gpu->event_release(device, exchange->step.event);
    }
    route_release(exchange);
    object_release(exchange->step.items);
    object_release(exchange->previous_items);
    list_remove(&exchange->link);
    free_arrays(exchange);
    exchange->hub = NULL;
}

void hub_disconnect(hub_t *hub)
{
    if (!hub)
        return;
    MAP_EACH (slot, &hub->exchanges)
        disconnect(slot->value);
}

void hub_free(hub_t *hub)
{
    if (!hub)
        return;
    loop_lock(hub->config.loop);
    MAP_EACH (slot, &hub->exchanges)
        exchange_detach(slot->value);
    loop_unlock(hub->config.loop);
    map_free(&hub->exchanges);
    pthread_mutex_destroy(&hub->router_lock);
    free(hub);
}

void exchange_quit(gdrt_exchange_t *exchange)
{
    exchange->is_quitting = true;
    if (exchange->step.stage != STEP_ENDED)
        return;
    if (exchange->quitter == NO_RANK)
        census_quit(exchange);
    drop_packets(exchange->hub->net, &exchange->early);
}

static bool have_quit(void *arg)
{
    const hub_t *hub = arg;
    bool is_busy = false;
    MAP_EACH (slot, &hub->exchanges) {
        const gdrt_exchange_t *exchange = slot->value;
        is_busy |= exchange->is_quitting && !exchange_is_at_rest(exchange);
    }
    return !is_busy || hub->lost.status != GDRT_OK;
}

void hub_quit(hub_t *hub)
{
    if (hub->lost.status != GDRT_OK)
        return;
    MAP_EACH (slot, &hub->exchanges)
        if (!((gdrt_exchange_t *)slot->value)->plan.is_tasks)
            exchange_quit(slot->value);
    hub->config.wait(hub->config.owner, have_quit, hub, NEVER);
}

void hub_lose(hub_t *hub, const fault_t *cause)
{
    if (hub->lost.status == GDRT_OK)
        hub->lost = *cause;
}

static bool is_well_labelled(const gdrt_exchange_t *exchange, const packet_t *packet)
{
    const wire_label_t *label = &packet->label;
    return label->source < exchange->plan.size && label->type <= PACKET_CENSUS &&
           exchange->plan.peers[label->source] == packet->from;
}

bool hub_on_packet(hub_t *hub, packet_t *packet, fault_t *fault)
{
    const uint64_t id = packet->label.exchange, step = packet->label.step;
    gdrt_exchange_t *exchange = id ? map_get(&hub->exchanges, id) : NULL;
    const bool ok = !exchange || is_well_labelled(exchange, packet);
    const step_stage_t stage = exchange ? exchange->step.stage : STEP_ENDED;
    /* A step that has failed does not wait for its pieces, which may so come after its end. */
    if (!exchange || !ok || step < exchange->number + (stage == STEP_ENDED) ||
        (exchange->quitter != NO_RANK && (stage == STEP_ENDED || step > exchange->number)))
        net_drop_packet(hub->net, packet);
    else if (step > exchange->number || stage == STEP_PREPARING)
        list_push_back(&exchange->early, &packet->link);
    else
        return step_on_packet(exchange, packet) || reject_message(fault);
    return ok || reject_message(fault);
}

activity_t hub_poll(hub_t *hub)
{
    activity_t most = ACTIVITY_NONE;
    LIST_EACH (link, &hub->stepping) {
        const activity_t activity = step_poll(CONTAINER_OF(link, gdrt_exchange_t, link));
        most = activity > most ? activity : most;
    }
    return most;
}

bool hub_advance(hub_t *hub, fault_t *fault)
{
    LIST_EACH (link, &hub->stepping)
        step_advance(CONTAINER_OF(link, gdrt_exchange_t, link));
    return hub->has_bad_packet ? reject_message(fault)
                               : !hub->is_out_of_memory || FAIL_NO_HEAP(fault);
}

hub_activity_t hub_activity(const hub_t *hub)
{
    hub_activity_t activity = {0};
    MAP_EACH (slot, &hub->exchanges) {
        const gdrt_exchange_t *exchange = slot->value;
        activity.n_steps += exchange->number;
        if (!exchange_is_at_rest(exchange))
            activity.open_step = exchange->number;
    }
    return activity;
}
