/* The sending side of a step. Device memory goes to UCX as it is where every rank can do that.
 * Otherwise, and for small pieces, it passes through pinned buffers. */
#include "exchange/state.h"

static void give_up(chunk_t *chunk, const fault_t *fault)
{
    gdrt_exchange_t *exchange = chunk->exchange;
    fault_t reason = *fault;
    fault_prefix(&reason, "sending to rank %u", chunk->rank);
    step_fail(exchange, &reason);
    if (chunk->size) /* which a notice has not */
        send_notice(exchange, chunk->rank, PACKET_BROKEN);
    chunk_free(chunk);
}

static void on_sent(bulk_t *bulk)
{
    chunk_t *chunk = CONTAINER_OF(bulk, chunk_t, bulk);
    if (!bulk->error) {
        chunk_free(chunk);
        return;
    }
    fault_t fault;
    FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot send: %s", bulk->error);
    give_up(chunk, &fault);
}

void send_packet(chunk_t *chunk, packet_type_t type, uint64_t step)
{
    gdrt_exchange_t *exchange = chunk->exchange;
    chunk->bulk.header.label = (wire_label_t){.exchange = exchange->plan.id,
                                              .step = step,
                                              .source = exchange->plan.rank,
                                              .type = type,
                                              .total = exchange->lanes[chunk->rank].send_size,
                                              .offset = chunk->offset};
    chunk->bulk.finished = on_sent;
    const size_t rider_size =
        type == PACKET_DATA ? census_ride(exchange, chunk->rank, chunk->bulk.header.rider) : 0;
    /* The peer could not hear of the loss of a census or a notice, and would wait for ever. */
    chunk->bulk.is_vital = rider_size || !chunk->size;
    net_send_packet(exchange->hub->net, &chunk->bulk, rider_size);
}

void send_notice(gdrt_exchange_t *exchange, uint32_t rank, packet_type_t type)
{
    chunk_t *chunk = chunk_new(exchange, rank, 0);
    if (chunk)
        send_packet(chunk, type, exchange->number);
}

static void send_bytes(chunk_t *chunk, void *data, bool on_device)
{
    chunk->bulk.data = data;
    chunk->bulk.size = chunk->size;
    chunk->bulk.on_device = on_device;
    if (chunk->size > NET_EAGER_MAX)
        chunk->bulk.registration = exchange_find_pin(chunk->exchange, data, chunk->size);
    send_packet(chunk, PACKET_DATA, chunk->exchange->number);
}

static void on_downloaded(gpu_copy_t *copy, const fault_t *fault)
{
    chunk_t *chunk = CONTAINER_OF(copy, chunk_t, copy);
    if (fault)
        give_up(chunk, fault);
    else
        send_bytes(chunk, chunk->staging, false);
}

void send_advance(gdrt_exchange_t *exchange)
{
    while (!list_is_empty(&exchange->to_stage)) {
        chunk_t *chunk = CONTAINER_OF(exchange->to_stage.next, chunk_t, link);
        if (exchange->step.staged_out + chunk->size > staging_window(exchange))
            return;
        list_pop_front(&exchange->to_stage);
        fault_t fault;
        chunk->copy.finished = on_downloaded;
        if (!chunk_stage(chunk, &exchange->step.staged_out, &fault) ||
            !staging_copy(exchange->hub->config.transfer, &chunk->copy, GPU_STREAM_DOWNLOAD,
                          chunk->staging, chunk->data, chunk->size, &fault))
            give_up(chunk, &fault);
    }
}

static bool is_staged(const gdrt_exchange_t *exchange, uint64_t size)
{
    return exchange->step.on_device && (!exchange->plan.is_direct || size <= NET_EAGER_MAX);
}

static uint64_t chunk_size(const gdrt_exchange_t *exchange, uint64_t size)
{
    /* Two eager packets are mostly quicker than a rendezvous, and three are not. */
    if (size <= (uint64_t)2 * NET_EAGER_MAX && !exchange->step.on_device)
        return NET_EAGER_MAX;
    /* The receiver may stage it, even if this rank does not. */
    return exchange->plan.has_gpus && !exchange->plan.is_direct ? store_of(exchange)->chunk_size
                                                                : size;
}

void send_range(gdrt_exchange_t *exchange, uint32_t rank, uint64_t offset, const char *data,
                uint64_t size, object_t *block)
{
    const bool is_own = rank == exchange->plan.rank;
    const uint64_t most = is_own ? size : chunk_size(exchange, size);
    for (uint64_t done = 0; done < size; done += most) {
        chunk_t *chunk = chunk_new(exchange, rank, 0);
        if (!chunk)
            return;
        chunk->offset = offset + done;
        chunk->size = min_u64(most, size - done);
        chunk->data = (char *)data + done;
        chunk->block = block ? object_hold(block) : NULL;
        if (is_own)
            list_push_back(&exchange->to_keep, &chunk->link);
        else if (is_staged(exchange, chunk->size))
            list_push_back(&exchange->to_stage, &chunk->link);
        else
            send_bytes(chunk, chunk->data, exchange->step.on_device);
    }
}

/* Each rank starts with the one above it, so that they do not all turn to the same one. */
void send_pieces(gdrt_exchange_t *exchange)
{
    const uint32_t self = exchange->plan.rank, size = exchange->plan.size;
    uint64_t staged = 0;
    for (uint32_t distance = 1, rank = self; distance <= size; distance++) {
        rank = rank + 1 < size ? rank + 1 : 0;
        const lane_t *lane = &exchange->lanes[rank];
        if (!lane->send_size)
            continue;
        /* Nobody fetches until it has heard of all its pieces, so none may wait for a buffer. */
        if (rank != self && is_staged(exchange, lane->send_size) &&
            (staged += lane->send_size) > staging_window(exchange))
            send_notice(exchange, rank, PACKET_DATA);
        send_range(exchange, rank, 0, exchange->step.send + lane->send_at, lane->send_size, NULL);
    }
    send_advance(exchange);
}
