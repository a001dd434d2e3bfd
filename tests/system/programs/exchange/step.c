#include "step.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

plan_t plan_dense(uint64_t seed, uint64_t bytes)
{
    plan_t plan = {.seed = seed, .item_size = 12};
    for (int from = 0; from < MAX_RANKS; from++)
        for (int to = 0; to < MAX_RANKS; to++)
            plan.counts[from][to] = bytes / plan.item_size + (uint64_t)(2 + 3 * from + to);
    return plan;
}

/* Every order of magnitude is as likely as any other. */
static uint64_t draw_bytes(uint64_t seed, uint64_t most_bytes)
{
    const uint64_t n_bits = 64 - (uint64_t)__builtin_clzll(most_bytes);
    return draw(seed, 1, (most_bytes >> draw(seed, 0, n_bits)) + 1);
}

plan_t plan_random(const team_t *team, uint64_t seed, uint64_t most_bytes)
{
    static const size_t item_sizes[] = {1, 1, 3, 4, 7, 8, 24, 32, 129, 4099};
    static const uint64_t percent_of_pairs[] = {0, 10, 25, 50, 100, 100, 100};
    plan_t plan = {.seed = seed, .item_size = item_sizes[draw(seed, 0, COUNT_OF(item_sizes))]};
    const uint64_t percent = percent_of_pairs[draw(seed, 1, COUNT_OF(percent_of_pairs))];
    for (int from = 0; from < team->size; from++) {
        for (int to = 0; to < team->size; to++) {
            const uint64_t pair = plan_piece(&plan, from, to).start;
            if (draw(pair, 2, 100) < percent)
                plan.counts[from][to] = 1 + draw_bytes(pair, most_bytes) / plan.item_size;
        }
    }
    return plan;
}

pattern_t plan_piece(const plan_t *plan, int from, int to)
{
    return pattern_of((plan->seed * MAX_RANKS + (uint64_t)from) * MAX_RANKS + (uint64_t)to,
                      plan->counts[from][to] * plan->item_size);
}

/* Returns how many items the pieces span. */
static uint64_t lay_out(const uint64_t *counts, int n_ranks, bool has_gaps, uint64_t *offsets)
{
    uint64_t end = 0;
    for (int i = 0; i < n_ranks; i++) {
        const int rank = has_gaps ? n_ranks - 1 - i : i;
        offsets[rank] = end + (has_gaps ? (uint64_t)(1 + rank % 3) : 0);
        end = offsets[rank] + counts[rank];
    }
    return end;
}

static void prepare_send(step_t *step, layout_t layout)
{
    const team_t *team = &step->team;
    const size_t item_size = step->plan.item_size;
    memcpy(step->send_counts, step->plan.counts[team->rank], sizeof step->send_counts);
    const uint64_t span =
        lay_out(step->send_counts, team->size, layout & SEND_GAPS, step->send_offsets);
    step->send = buffer_new(team->space, span * item_size, layout & SKEWED ? 3 : 0);
    for (int to = 0; to < team->size; to++)
        pattern_fill(plan_piece(&step->plan, team->rank, to),
                     step->send.expected + step->send_offsets[to] * item_size);
    buffer_store(&step->send);
    step->desc.send = step->send.data;
    step->desc.send_counts = step->send_counts;
    step->desc.send_offsets = layout & SEND_GAPS ? step->send_offsets : NULL;
}

static void prepare_recv(step_t *step, layout_t layout)
{
    const team_t *team = &step->team;
    for (int from = 0; from < team->size; from++) {
        step->expected_counts[from] = step->plan.counts[from][team->rank];
        step->n_due += step->expected_counts[from];
    }
    for (int from = 0; from < MAX_RANKS; from++)
        step->recv_counts[from] = UNWRITTEN;
    const bool has_gaps = layout & RECV_GAPS && !(layout & NO_RECV);
    const uint64_t span = lay_out(step->expected_counts, team->size, has_gaps, step->recv_offsets);
    const uint64_t capacity = layout & NO_RECV ? 0 : layout & ROOMY ? span + 100 : span;
    step->recv = buffer_new(team->space, capacity * step->plan.item_size, layout & SKEWED ? 5 : 0);
    step->desc.recv = layout & NO_RECV ? NULL : step->recv.data;
    step->desc.recv_capacity = capacity;
    step->desc.recv_counts = layout & NO_COUNTS ? NULL : step->recv_counts;
    step->desc.expected_counts = layout & (EXPECTING | RECV_GAPS) ? step->expected_counts : NULL;
    step->desc.recv_offsets = has_gaps ? step->recv_offsets : NULL;
}

step_t *step_new(const team_t *team, const plan_t *plan, layout_t layout)
{
    now_doing("the step of seed %" PRIu64 ", in layout %#x", plan->seed, layout);
    step_t *step = allocate(1, sizeof *step);
    step->team = *team;
    step->plan = *plan;
    step->desc = GDRT_EXCHANGE_DESC(.item_size = plan->item_size, .memory = team->space.memory,
                                    .stream = team->space.stream);
    prepare_send(step, layout);
    prepare_recv(step, layout);
    return step;
}

step_t *step_dense(const team_t *team, uint64_t seed, uint64_t bytes, layout_t layout)
{
    const plan_t plan = plan_dense(seed, bytes);
    return step_new(team, &plan, layout);
}

void step_free(step_t *step)
{
    buffer_free(&step->send);
    buffer_free(&step->recv);
    free(step);
}

gdrt_status_t step_start(step_t *step)
{
    gdrt_exchange_desc_t desc = step->desc;
    const uint64_t **arrays[] = {&desc.send_counts, &desc.send_offsets, &desc.expected_counts,
                                 &desc.recv_offsets};
    const size_t size = (size_t)step->team.size * sizeof(uint64_t);
    uint64_t *copies[COUNT_OF(arrays)];
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        copies[i] = allocate(size, 1);
        if (*arrays[i])
            *arrays[i] = memcpy(copies[i], *arrays[i], size);
    }
    const gdrt_status_t status = gdrt_exchange_start(step->team.exchange, &desc);
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        explicit_bzero(copies[i], size);
        free(copies[i]);
    }
    return status;
}

void step_check_items(const step_t *step, const void *items)
{
    CHECK((items != NULL) == (step->n_due > 0));
    uint8_t *expected = allocate(step->n_due, step->plan.item_size);
    size_t size = 0;
    for (int from = 0; from < step->team.size; from++) {
        const pattern_t piece = plan_piece(&step->plan, from, step->team.rank);
        pattern_fill(piece, expected + size);
        size += piece.size;
    }
    CHECK(space_match(step->team.space, items, expected, size) == size);
    free(expected);
}

void step_expect_pieces(step_t *step)
{
    for (int from = 0; from < step->team.size; from++)
        pattern_fill(plan_piece(&step->plan, from, step->team.rank),
                     step->recv.expected + step->recv_offsets[from] * step->plan.item_size);
}

static void check_counts(const step_t *step, uint64_t n_received)
{
    CHECK(n_received == step->n_due);
    for (int from = 0; from < MAX_RANKS; from++) {
        const bool is_written = step->desc.recv_counts && from < step->team.size;
        CHECK(step->recv_counts[from] ==
              (is_written ? step->plan.counts[from][step->team.rank] : UNWRITTEN));
    }
}

void step_check(step_t *step, gdrt_status_t status, uint64_t n_received)
{
    const bool has_arrived = status == GDRT_OK || status == GDRT_ERR_OVERFLOW;
    const bool is_in_recv = status == GDRT_OK && step->desc.recv;
    const void *items = gdrt_exchange_items(step->team.exchange);
    if (has_arrived)
        check_counts(step, n_received);
    if (has_arrived && !is_in_recv)
        step_check_items(step, items);
    else
        CHECK(items == NULL);
    if (is_in_recv)
        step_expect_pieces(step);
    CHECK(buffer_is_right(&step->recv));
    CHECK(buffer_is_right(&step->send));
}

void step_await(step_t *step, gdrt_status_t expected)
{
    uint64_t n_received = UNWRITTEN;
    CHECK_STATUS(gdrt_exchange_wait(step->team.exchange, PATIENCE_SECONDS, &n_received), expected);
    step_check(step, expected, n_received);
}

void step_check_held_up(step_t *step, double timeout)
{
    CHECK_STATUS(gdrt_exchange_wait(step->team.exchange, timeout, NULL), GDRT_ERR_TIMEOUT);
    for (int from = 0; from < step->team.size; from++)
        CHECK(step->recv_counts[from] == UNWRITTEN);
}

void step_run(step_t *step, gdrt_status_t expected)
{
    CHECK_OK(step_start(step));
    step_await(step, expected);
    step_free(step);
}

void check_still_works(const team_t *team)
{
    plan_t plan = plan_dense(999, SMALL_PIECE);
    for (int from = 0; from < team->size; from++)
        plan.counts[from][(from + 1) % team->size] = 3 * EAGER_LIMIT / plan.item_size;
    step_run(step_new(team, &plan, PLAIN), GDRT_OK);
}
