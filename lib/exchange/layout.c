/* Once the census is complete: whether the step can go on, and where each piece belongs. */
#include "exchange/state.h"

/* Every rank comes to the same verdict, or has a refusal of its own. */
static bool judge_ranks(const gdrt_exchange_t *exchange, fault_t *fault)
{
    const wire_verdict_t *verdict = &exchange->census.verdict;
    if (verdict->quitter != NO_RANK)
        return explain_quitter(verdict->quitter, fault);
    if (verdict->refuser != NO_RANK)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "rank %u could not start its part of the step; its own error says why",
                    verdict->refuser);
    return verdict->least_item_size == ~verdict->inverted_most_item_size ||
           FAIL(fault, GDRT_ERR_INVALID,
                "the ranks' item sizes range from %zu to %zu bytes, and this one's is %zu; they "
                "must be the same",
                (size_t)verdict->least_item_size, (size_t)~verdict->inverted_most_item_size,
                (size_t)exchange->step.item_size);
}

static bool judge_counts(const gdrt_exchange_t *exchange, fault_t *fault)
{
    const step_t *step = &exchange->step;
    for (uint32_t rank = 0; step->has_expectations && rank < exchange->plan.size; rank++) {
        const lane_t *lane = &exchange->lanes[rank];
        if (lane->recv_size != lane->expected_size)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "rank %u sends %zu items to rank %u, whose expected_counts[%u] is %zu; "
                        "without expected_counts, the counts are found for you",
                        rank, (size_t)(lane->recv_size / step->item_size), exchange->plan.rank,
                        rank, (size_t)(lane->expected_size / step->item_size));
    }
    return census_meets_expectations(exchange) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "some rank expects another count from rank %u than that sends; its own error names "
                "both",
                exchange->plan.rank);
}

static bool add_up(gdrt_exchange_t *exchange, fault_t *fault)
{
    step_t *step = &exchange->step;
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++)
        if ((step->n_bytes += exchange->lanes[rank].recv_size) > INT64_MAX)
            return FAIL(fault, GDRT_ERR_INVALID, "the ranks send more than memory can hold");
    return true;
}

static void lay_end_to_end(gdrt_exchange_t *exchange)
{
    uint64_t at = 0;
    for (uint32_t rank = 0; rank < exchange->plan.size; at += exchange->lanes[rank++].recv_size)
        exchange->lanes[rank].recv_at = at;
}

/* What `recv` cannot hold is still received, so that the senders need not know. */
static bool find_place(gdrt_exchange_t *exchange, fault_t *fault)
{
    step_t *step = &exchange->step;
    const uint64_t needed = step->has_offsets ? step->recv_extent : step->n_bytes / step->item_size;
    const bool fits = step->recv && needed <= step->recv_capacity;
    if (!fits || !step->has_offsets)
        lay_end_to_end(exchange);
    step->bytes_missing = step->n_bytes;
    if (fits || !step->n_bytes) {
        step->target = step->recv;
        return true;
    }
    step->items = buffer_new(exchange, step->n_bytes, step->on_device, fault);
    if (!step->items) {
        fault_prefix(fault, "`recv` holds %zu items, but needs room for %zu",
                     (size_t)step->recv_capacity, (size_t)needed);
        return false;
    }
    step->target = step->items->data;
    if (step->recv)
        FAIL(&exchange->fault, GDRT_ERR_OVERFLOW,
             "rank %u needs room for %zu items, but recv_capacity is %zu; gdrt_exchange_items has "
             "them",
             exchange->plan.rank, (size_t)needed, (size_t)step->recv_capacity);
    return true;
}

void layout_settle(gdrt_exchange_t *exchange)
{
    step_t *step = &exchange->step;
    fault_t fault;
    exchange->quitter = exchange->census.verdict.quitter;
    if (!judge_ranks(exchange, &fault)) {
        step_fail(exchange, &fault);
        return;
    }
    if (step->is_laid_out || step->n_announced < exchange->census.tallies[0].n_senders)
        return;
    lane_t *own = &exchange->lanes[exchange->plan.rank];
    own->recv_size = own->send_size;
    step->is_laid_out = true;
    if (!judge_counts(exchange, &fault) || !add_up(exchange, &fault) ||
        !find_place(exchange, &fault))
        step_fail(exchange, &fault);
}
