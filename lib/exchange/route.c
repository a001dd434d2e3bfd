/* Routing records by their destinations.
 *
 * A GPU packs them all on the caller's stream, and the step then sends that as pieces. The host
 * announces its counts first, and packs and sends a slice at a time: peers fetch a slice while it
 * is still in the cache, its block is used again, and once the layout is known, the records that
 * stay go straight to their place. */
#include "base/struct_size.h"
#include "exchange/state.h"
#include "store/foreign.h"

enum {
    SLICE_BYTES = 2 << 20,   /* for each thread */
    LEAST_CHUNK = 128 << 10, /* on average, or the messages would cost more than their bytes */
};

static bool fill_lanes(gdrt_exchange_t *exchange, const uint64_t *counts, fault_t *fault)
{
    const uint32_t size = exchange->plan.size;
    if (counts[size] != ROUTING_ALL_VALID)
        return FAIL(fault, GDRT_ERR_INVALID, "destinations[%zu] is not a rank from 0 to %u",
                    (size_t)counts[size], size - 1);
    uint64_t at = 0;
    for (uint32_t rank = 0; rank < size; at += exchange->lanes[rank++].send_size) {
        exchange->lanes[rank].send_at = at;
        exchange->lanes[rank].send_size = counts[rank] * exchange->step.item_size;
    }
    return true;
}

bool route_read_counts(gdrt_exchange_t *exchange, fault_t *fault)
{
    return fill_lanes(exchange, exchange->step.packing.counts, fault);
}

static size_t counts_size(const gdrt_exchange_t *exchange)
{
    return ((size_t)exchange->plan.size + 1) * sizeof(uint64_t);
}

void route_release(gdrt_exchange_t *exchange)
{
    gpu_packing_t *packing = &exchange->step.packing;
    object_release(packing->packed);
    object_release(packing->scratch);
    if (packing->counts)
        pool_give(store_of(exchange)->transit, packing->counts, counts_size(exchange));
    *packing = (gpu_packing_t){0};
}

static bool queue_packing(gdrt_exchange_t *exchange, const routing_t *routing, void *stream,
                          fault_t *fault)
{
    store_t *store = store_of(exchange);
    const gpu_router_t *router = store->device->router;
    gpu_packing_t *packing = &exchange->step.packing;
    const size_t size = routing->n_records * routing->record_size;
    const size_t scratch_size = max_u64(router->scratch_size(store->device, routing), 1);
    if (!(packing->packed = buffer_new(exchange, size, true, fault)) ||
        !(packing->scratch = buffer_new(exchange, scratch_size, true, fault)) ||
        !(packing->counts = pool_take(store->transit, counts_size(exchange), fault)))
        return false;
    exchange->step.send = packing->packed->data;
    foreign_clear_error(store);
    if (router->route(store->device, stream, routing, packing->packed->data, packing->scratch->data,
                      packing->counts, fault))
        return true;
    fault_t ignored; /* some of its kernels may have been queued */
    foreign_await_stream(store, GDRT_MEMORY_DEVICE, stream, &ignored);
    return false;
}

static bool prepare_on_gpu(gdrt_exchange_t *exchange, const routing_t *routing, void *stream,
                           fault_t *fault)
{
    return (!routing->n_records || queue_packing(exchange, routing, stream, fault)) &&
           foreign_mark_stream(store_of(exchange), GDRT_MEMORY_DEVICE, stream,
                               &exchange->step.event, fault);
}

static bool prepare_on_host(gdrt_exchange_t *exchange, const routing_t *routing, void *stream,
                            fault_t *fault)
{
    hub_t *hub = exchange->hub;
    step_t *step = &exchange->step;
    if (!foreign_await_stream(store_of(exchange), GDRT_MEMORY_HOST, stream, fault))
        return false;
    pthread_mutex_lock(&hub->router_lock);
    const bool is_counted = host_router_count(hub->config.router, routing, exchange->counts);
    pthread_mutex_unlock(&hub->router_lock);
    if (!(is_counted ? fill_lanes(exchange, exchange->counts, fault) : FAIL_NO_HEAP(fault)))
        return false;
    step->is_packing = true;
    step->is_in_place =
        start_overlaps_recv(step, routing->records, routing->n_records * routing->record_size) ||
        start_overlaps_recv(step, routing->destinations, routing->n_records * sizeof(int32_t));
    return true;
}

static uint64_t slice_length(const gdrt_exchange_t *exchange)
{
    uint64_t n_receivers = 0;
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++)
        n_receivers += exchange->lanes[rank].send_size > 0;
    const uint64_t bytes = max_u64((uint64_t)SLICE_BYTES * exchange->hub->config.router_threads,
                                   n_receivers * LEAST_CHUNK);
    return bytes / exchange->step.item_size + 1;
}

/* Or a piece would overrun the place that its announced size has got it. */
static bool check_unchanged(const gdrt_exchange_t *exchange, fault_t *fault)
{
    const uint64_t *counts = exchange->counts;
    bool ok = counts[exchange->plan.size] == ROUTING_ALL_VALID;
    for (uint32_t rank = 0; ok && rank < exchange->plan.size; rank++) {
        const lane_t *lane = &exchange->lanes[rank];
        ok = counts[rank] * exchange->step.item_size <= lane->send_size - lane->packed;
    }
    return ok || FAIL(fault, GDRT_ERR_INVALID, "the destinations have changed during the call");
}

/* Packs into a block, but with an `own_place`, the records that stay go there. */
static object_t *pack_slice(gdrt_exchange_t *exchange, const routing_t *slice, char *own_place,
                            fault_t *fault)
{
    hub_t *hub = exchange->hub;
    const uint32_t self = exchange->plan.rank;
    uint64_t *counts = exchange->counts;
    object_t *block = NULL;
    pthread_mutex_lock(&hub->router_lock);
    if (!host_router_count(hub->config.router, slice, counts))
        FAIL_NO_HEAP(fault);
    else if (check_unchanged(exchange, fault))
        block = buffer_new(exchange,
                           (slice->n_records - (own_place ? counts[self] : 0)) * slice->record_size,
                           false, fault);
    if (block) {
        char *next = block->data;
        for (uint32_t rank = 0; rank < slice->n_ranks; rank++) {
            const bool is_placed = rank == self && own_place;
            exchange->targets[rank] = is_placed ? own_place : next;
            next += is_placed ? 0 : counts[rank] * slice->record_size;
        }
        host_router_pack(hub->config.router, slice, counts, exchange->targets,
                         own_place ? self : NO_RANK);
    }
    pthread_mutex_unlock(&hub->router_lock);
    return block;
}

static void send_slice(gdrt_exchange_t *exchange, object_t *block, bool is_own_placed)
{
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++) {
        lane_t *lane = &exchange->lanes[rank];
        const uint64_t size = exchange->counts[rank] * exchange->step.item_size;
        if (rank == exchange->plan.rank && is_own_placed)
            exchange->step.bytes_missing -= size;
        else
            send_range(exchange, rank, lane->packed, exchange->targets[rank], size, block);
        lane->packed += size;
    }
}

/* Of the pieces that are not all sent. */
static void tell_receivers(gdrt_exchange_t *exchange, packet_type_t type)
{
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++) {
        const lane_t *lane = &exchange->lanes[rank];
        if (rank != exchange->plan.rank && lane->packed < lane->send_size)
            send_notice(exchange, rank, type);
    }
}

/* Called with the lock, which it gives up while it packs. */
static bool route_slices(gdrt_exchange_t *exchange, const routing_t *routing, fault_t *fault)
{
    const step_t *step = &exchange->step;
    const lane_t *own = &exchange->lanes[exchange->plan.rank];
    const uint64_t length = slice_length(exchange);
    if (routing->n_records > length)
        tell_receivers(exchange, PACKET_DATA);
    for (uint64_t first = 0; first < routing->n_records; first += length) {
        loop_catch_up(exchange->loop);
        routing_t slice = *routing;
        slice.records = (const char *)routing->records + first * routing->record_size;
        slice.destinations += first;
        slice.n_records = min_u64(length, routing->n_records - first);
        char *own_place =
            receive_may_write(step) ? step->target + own->recv_at + own->packed : NULL;
        loop_unlock(exchange->loop);
        object_t *block = pack_slice(exchange, &slice, own_place, fault);
        loop_lock(exchange->loop);
        if (!block)
            return false;
        send_slice(exchange, block, own_place != NULL);
        object_release(block);
    }
    return true;
}

static gdrt_status_t pack_on_host(gdrt_exchange_t *exchange, const routing_t *routing)
{
    fault_t fault;
    loop_lock(exchange->loop);
    const bool ok = route_slices(exchange, routing, &fault);
    if (!ok) {
        step_fail(exchange, &fault);
        tell_receivers(exchange, PACKET_BROKEN);
        exchange->step.needs_wait = false; /* as for a call that was refused */
    }
    exchange->step.is_packing = false;
    const char *call = exchange->step.call;
    loop_notify(exchange->loop);
    loop_unlock(exchange->loop);
    return ok ? GDRT_OK : fault_publish_from(call, &fault);
}

static bool prepare(gdrt_exchange_t *exchange, const gdrt_route_desc_t *given, routing_t *routing,
                    fault_t *fault)
{
    gdrt_route_desc_t desc;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_route_desc_t, recv_counts),
                       "gdrt_route_desc_t", fault))
        return false;
    const step_request_t request = {desc.record_size, desc.memory,        desc.stream,
                                    desc.recv,        desc.recv_capacity, desc.recv_counts};
    *routing = (routing_t){desc.records, desc.destinations, desc.n_records, desc.record_size,
                           exchange->plan.size};
    const store_t *store = store_of(exchange);
    if (!start_accept(exchange, &request, "record_size", fault) ||
        !foreign_check_buffer(store, "records", desc.records,
                              bytes_of(desc.n_records, desc.record_size), desc.memory, fault) ||
        !foreign_check_buffer(store, "destinations", desc.destinations,
                              bytes_of(desc.n_records, sizeof(int32_t)), desc.memory, fault))
        return false;
    return exchange->step.on_device ? prepare_on_gpu(exchange, routing, desc.stream, fault)
                                    : prepare_on_host(exchange, routing, desc.stream, fault);
}

gdrt_status_t gdrt_exchange_start_route(gdrt_exchange_t *exchange, const gdrt_route_desc_t *desc)
{
    static const char call[] = "gdrt_exchange_start_route";
    fault_t fault;
    routing_t routing;
    if (!exchange_claim(exchange, call, &fault))
        return fault_publish_from(call, &fault);
    if (!prepare(exchange, desc, &routing, &fault))
        return start_hand_over(exchange, &fault);
    const bool packs_here = exchange->step.is_packing;
    start_hand_over(exchange, NULL);
    return packs_here ? pack_on_host(exchange, &routing) : GDRT_OK;
}
