/* Starting a step. Until it is handed over, the loop only sets its packets aside. */
#include "base/struct_size.h"
#include "exchange/state.h"
#include "store/foreign.h"

bool start_accept(gdrt_exchange_t *exchange, const step_request_t *request, const char *size_name,
                  fault_t *fault)
{
    const store_t *store = store_of(exchange);
    step_t *step = &exchange->step;
    if (!request->item_size || request->item_size > INT64_MAX)
        return FAIL(fault, GDRT_ERR_INVALID, "%s is %zd, and must be at least 1", size_name,
                    (ssize_t)request->item_size);
    step->item_size = request->item_size;
    step->on_device = request->memory == GDRT_MEMORY_DEVICE;
    step->recv = request->recv;
    step->recv_capacity = request->recv_capacity;
    step->recv_counts = request->recv_counts;
    return foreign_check_memory(store, request->memory, request->stream, fault) &&
           foreign_check_buffer(store, "recv", request->recv,
                                bytes_of(request->recv_capacity, request->item_size),
                                request->memory, fault);
}

bool start_overlaps_recv(const step_t *step, const void *data, uint64_t size)
{
    const uintptr_t start = (uintptr_t)data, recv = (uintptr_t)step->recv;
    const uint64_t recv_size = step->recv_capacity * step->item_size;
    return size && recv_size && start < recv + recv_size && recv < start + size;
}

gdrt_status_t start_hand_over(gdrt_exchange_t *exchange, const fault_t *refusal)
{
    step_t *step = &exchange->step;
    const char *call = step->call;
    loop_lock(exchange->loop);
    step->needs_wait = !refusal;
    list_push_back(&exchange->hub->stepping, &exchange->link);
    if (refusal)
        step_refuse(exchange, refusal);
    else if (!step->event)
        step_begin(exchange);
    loop_notify(exchange->loop);
    loop_unlock(exchange->loop);
    return refusal ? fault_publish_from(call, refusal) : GDRT_OK;
}

/* Gives the end of a range of items, in items. */
static bool check_range(const char *side, uint32_t rank, uint64_t offset, uint64_t count,
                        uint64_t item_size, uint64_t *end, fault_t *fault)
{
    return (!__builtin_add_overflow(offset, count, end) &&
            bytes_of(*end, item_size) <= INT64_MAX) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "the %s piece of rank %u, of %zu items at %zu, is too large for memory; is a count "
                "or offset negative?",
                side, rank, (size_t)count, (size_t)offset);
}

static bool plan_sends(gdrt_exchange_t *exchange, const gdrt_exchange_desc_t *desc, fault_t *fault)
{
    if (!desc->send_counts)
        return FAIL(fault, GDRT_ERR_INVALID, "`send_counts` is NULL; give a count for each rank");
    uint64_t extent = 0;
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++) {
        const uint64_t count = desc->send_counts[rank];
        const uint64_t offset = desc->send_offsets ? desc->send_offsets[rank] : extent;
        uint64_t end;
        if (!count)
            continue;
        if (!check_range("sent", rank, offset, count, desc->item_size, &end, fault))
            return false;
        exchange->lanes[rank].send_at = offset * desc->item_size;
        exchange->lanes[rank].send_size = count * desc->item_size;
        extent = max_u64(extent, end);
    }
    exchange->step.send = desc->send;
    return foreign_check_buffer(store_of(exchange), "send", desc->send, extent * desc->item_size,
                                desc->memory, fault);
}

static bool plan_receives(gdrt_exchange_t *exchange, const gdrt_exchange_desc_t *desc,
                          fault_t *fault)
{
    step_t *step = &exchange->step;
    if (desc->recv_offsets && !desc->expected_counts)
        return FAIL(fault, GDRT_ERR_INVALID, "`recv_offsets` needs `expected_counts`");
    step->has_expectations = desc->expected_counts;
    step->has_offsets = desc->recv_offsets;
    for (uint32_t rank = 0; desc->expected_counts && rank < exchange->plan.size; rank++) {
        const uint64_t count = desc->expected_counts[rank];
        const uint64_t offset = desc->recv_offsets && count ? desc->recv_offsets[rank] : 0;
        uint64_t end;
        if (!check_range("expected", rank, offset, count, desc->item_size, &end, fault))
            return false;
        exchange->lanes[rank].recv_at = offset * desc->item_size;
        exchange->lanes[rank].expected_size = count * desc->item_size;
        step->recv_extent = max_u64(step->recv_extent, end);
    }
    return true;
}

/* With offsets for both, the pieces may be interleaved, as a field's halo and its edge are. */
static bool check_apart(const gdrt_exchange_t *exchange, fault_t *fault)
{
    const step_t *step = &exchange->step;
    for (uint32_t rank = 0; !step->has_offsets && rank < exchange->plan.size; rank++) {
        const lane_t *lane = &exchange->lanes[rank];
        if (lane->send_size &&
            start_overlaps_recv(step, step->send + lane->send_at, lane->send_size))
            return FAIL(fault, GDRT_ERR_INVALID,
                        "`recv` overlaps the piece for rank %u; use two buffers, or "
                        "gdrt_exchange_start_route, which can work in place",
                        rank);
    }
    return true;
}

static bool prepare(gdrt_exchange_t *exchange, const gdrt_exchange_desc_t *given, fault_t *fault)
{
    gdrt_exchange_desc_t desc;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_exchange_desc_t, recv_offsets),
                       "gdrt_exchange_desc_t", fault))
        return false;
    const step_request_t request = {desc.item_size, desc.memory,        desc.stream,
                                    desc.recv,      desc.recv_capacity, desc.recv_counts};
    return start_accept(exchange, &request, "item_size", fault) &&
           plan_sends(exchange, &desc, fault) && plan_receives(exchange, &desc, fault) &&
           check_apart(exchange, fault) &&
           foreign_mark_stream(store_of(exchange), desc.memory, desc.stream, &exchange->step.event,
                               fault);
}

gdrt_status_t gdrt_exchange_start(gdrt_exchange_t *exchange, const gdrt_exchange_desc_t *desc)
{
    static const char call[] = "gdrt_exchange_start";
    fault_t fault;
    if (!exchange_claim(exchange, call, &fault))
        return fault_publish_from(call, &fault);
    return start_hand_over(exchange, prepare(exchange, desc, &fault) ? NULL : &fault);
}
