/* The receiving side of a step, and the piece that a rank keeps. */
#include "base/journal.h"
#include "exchange/state.h"

enum {
    OWN_SLICE = 4 << 20, /* of its own piece at a time, since the copy holds the loop's lock */
    LARGEST_CACHED = 16 << 20, /* of a step; from here on, streaming stores are quicker */
};

static bool announce(gdrt_exchange_t *exchange, const wire_label_t *label)
{
    lane_t *lane = &exchange->lanes[label->source];
    if (lane->is_announced)
        return label->total == lane->recv_size;
    if (!label->total || label->total > INT64_MAX || exchange->step.target)
        return false;
    lane->is_announced = true;
    lane->recv_size = lane->recv_left = label->total;
    exchange->step.n_announced++;
    return true;
}

static bool count_off(gdrt_exchange_t *exchange, const packet_t *packet)
{
    lane_t *lane = &exchange->lanes[packet->label.source];
    if (packet->size > lane->recv_left || packet->label.offset > lane->recv_size - packet->size)
        return false;
    lane->recv_left -= packet->size;
    return true;
}

bool receive_packet(gdrt_exchange_t *exchange, packet_t *packet)
{
    const wire_label_t *label = &packet->label;
    const bool ok = announce(exchange, label) && count_off(exchange, packet);
    if (ok && label->type == PACKET_BROKEN) {
        fault_t fault;
        FAIL(&fault, GDRT_ERR_SYSTEM, "rank %u could not send its piece; its own error says why",
             label->source);
        step_fail(exchange, &fault);
    }
    if (ok && label->type == PACKET_DATA && packet->size)
        list_push_back(&exchange->held, &packet->link);
    else
        net_drop_packet(exchange->hub->net, packet);
    return ok;
}

static void end_chunk(chunk_t *chunk, const fault_t *fault)
{
    if (fault) {
        fault_t reason = *fault;
        fault_prefix(&reason, "receiving from rank %u", chunk->rank);
        step_fail(chunk->exchange, &reason);
    }
    chunk->exchange->step.bytes_missing -= chunk->size;
    chunk_free(chunk);
}

static void on_copied(gpu_copy_t *copy, const fault_t *fault)
{
    end_chunk(CONTAINER_OF(copy, chunk_t, copy), fault);
}

static void copy_to_device(chunk_t *chunk, void *to, const void *from)
{
    fault_t fault;
    chunk->copy.finished = on_copied;
    if (!staging_copy(chunk->exchange->hub->config.transfer, &chunk->copy, GPU_STREAM_UPLOAD, to,
                      from, chunk->size, &fault))
        end_chunk(chunk, &fault);
}

static void on_received(bulk_t *bulk)
{
    chunk_t *chunk = CONTAINER_OF(bulk, chunk_t, bulk);
    fault_t fault;
    if (!bulk->error)
        journal_add_arrival(chunk->exchange->plan.peers[chunk->rank], chunk->size,
                            bulk->nanoseconds);
    if (bulk->error && !FAIL(&fault, GDRT_ERR_SYSTEM, "UCX cannot receive: %s", bulk->error))
        end_chunk(chunk, &fault);
    else if (chunk->staging)
        copy_to_device(chunk, chunk->data, chunk->staging);
    else
        end_chunk(chunk, NULL);
}

static bool is_staged(const gdrt_exchange_t *exchange, const packet_t *packet)
{
    return exchange->step.on_device && (!exchange->plan.is_direct || !packet->rendezvous);
}

static void fetch(chunk_t *chunk, packet_t *packet)
{
    gdrt_exchange_t *exchange = chunk->exchange;
    bulk_t *bulk = &chunk->bulk;
    bulk->data = chunk->staging ? chunk->staging : chunk->data;
    bulk->size = chunk->size;
    bulk->on_device = exchange->step.on_device && !chunk->staging;
    bulk->registration = exchange_find_pin(exchange, bulk->data, bulk->size);
    bulk->finished = on_received;
    net_receive_packet(exchange->hub->net, packet, bulk);
}

static void deliver(gdrt_exchange_t *exchange, packet_t *packet)
{
    step_t *step = &exchange->step;
    const wire_label_t *label = &packet->label;
    char *place = step->target + exchange->lanes[label->source].recv_at + label->offset;
    chunk_t *chunk = NULL;
    fault_t fault;
    if (!packet->rendezvous)
        journal_add_arrival(packet->from, packet->size, 0);
    if (!packet->rendezvous && !step->on_device) {
        memcpy(place, packet->bytes, packet->size);
        step->bytes_missing -= packet->size;
    } else if ((chunk = chunk_new(exchange, label->source, 0))) {
        chunk->data = place;
        chunk->size = packet->size;
        if (is_staged(exchange, packet) && !chunk_stage(chunk, &step->staged_in, &fault)) {
            end_chunk(chunk, &fault);
        } else if (!packet->rendezvous) {
            copy_to_device(chunk, place, memcpy(chunk->staging, packet->bytes, packet->size));
        } else {
            fetch(chunk, packet);
            return;
        }
    }
    net_drop_packet(exchange->hub->net, packet);
}

static void keep_own(gdrt_exchange_t *exchange)
{
    step_t *step = &exchange->step;
    for (uint64_t budget = OWN_SLICE;
         budget && step->target && !list_is_empty(&exchange->to_keep);) {
        chunk_t *chunk = CONTAINER_OF(exchange->to_keep.next, chunk_t, link);
        char *place = step->target + exchange->lanes[chunk->rank].recv_at + chunk->offset;
        if (step->on_device) {
            list_pop_front(&exchange->to_keep);
            copy_to_device(chunk, place, chunk->data);
            continue;
        }
        const uint64_t size = min_u64(chunk->size, budget);
        if (step->n_bytes < LARGEST_CACHED)
            memcpy(place, chunk->data, size);
        else
            copy_past_cache(place, chunk->data, size);
        budget -= size;
        step->bytes_missing -= size;
        chunk->data += size;
        chunk->offset += size;
        if (!(chunk->size -= size)) {
            list_pop_front(&exchange->to_keep);
            chunk_free(chunk);
        }
    }
}

static void drop_all(gdrt_exchange_t *exchange)
{
    for (list_t *link; (link = list_pop_front(&exchange->held));)
        net_drop_packet(exchange->hub->net, CONTAINER_OF(link, packet_t, link));
    for (list_t *link; (link = list_pop_front(&exchange->to_keep));)
        chunk_free(CONTAINER_OF(link, chunk_t, link));
}

bool receive_may_write(const step_t *step)
{
    return step->target && !(step->is_packing && step->is_in_place && !step->items);
}

/* UCX gets a turn with the fetches before the own piece is copied, so that meanwhile a network card
 * works, or the senders hear that they are done. */
void receive_advance(gdrt_exchange_t *exchange)
{
    const step_t *step = &exchange->step;
    bool has_fetched = false;
    while (receive_may_write(step) && !list_is_empty(&exchange->held)) {
        packet_t *packet = CONTAINER_OF(exchange->held.next, packet_t, link);
        if (is_staged(exchange, packet) && step->staged_in &&
            step->staged_in + packet->size > staging_window(exchange))
            break;
        list_pop_front(&exchange->held);
        has_fetched |= packet->rendezvous != NULL;
        deliver(exchange, packet);
    }
    if (receive_may_write(step) && !has_fetched)
        keep_own(exchange);
    if (step->is_laid_out && !step->target)
        drop_all(exchange);
}
