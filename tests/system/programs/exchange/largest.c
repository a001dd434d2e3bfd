/* Counts and offsets that do not fit in an int. No copy of the data is kept, to spare memory. */
#include "step.h"

#include <stdlib.h>

#define PAST_INT_MAX ((UINT64_C(1) << 31) + 1)
#define WINDOW (16 * MIB)

static pattern_t window_of(pattern_t whole, uint64_t offset)
{
    return pattern_slice(whole, offset,
                         whole.size - offset < WINDOW ? whole.size - offset : WINDOW);
}

static void fill(space_t space, uint8_t *data, pattern_t pattern)
{
    uint8_t *bytes = allocate(WINDOW, 1);
    for (uint64_t offset = 0; offset < pattern.size; offset += WINDOW) {
        pattern_fill(window_of(pattern, offset), bytes);
        space_copy(space, data + offset, bytes, window_of(pattern, offset).size);
    }
    free(bytes);
}

static void check_holds(space_t space, const uint8_t *data, pattern_t pattern)
{
    uint8_t *bytes = allocate(WINDOW, 1);
    for (uint64_t offset = 0; offset < pattern.size; offset += WINDOW) {
        const pattern_t window = window_of(pattern, offset);
        space_copy(space, bytes, data + offset, window.size);
        CHECK(pattern_match(window, bytes) == window.size);
    }
    free(bytes);
}

/* Rank 1's piece for itself lands behind the large one, and behind both lies a guard. */
static void a_piece_of_over_2_gib(team_t *team)
{
    const space_t space = team->space;
    plan_t plan = {.seed = 1, .item_size = 1};
    plan.counts[0][1] = PAST_INT_MAX;
    plan.counts[1][1] = LARGE_PIECE;
    const pattern_t sent = plan_piece(&plan, team->rank, 1), guard = pattern_of(0, KIB);
    const uint64_t n_due = team->rank == 1 ? PAST_INT_MAX + LARGE_PIECE : 0;
    uint8_t *send = space_allocate(space, sent.size + 1);
    uint8_t *recv = space_allocate(space, n_due + guard.size);
    fill(space, send, sent);
    fill(space, recv + n_due, guard);

    uint64_t counts[MAX_RANKS], n_received;
    const gdrt_exchange_desc_t desc =
        GDRT_EXCHANGE_DESC(.item_size = 1, .memory = space.memory, .stream = space.stream,
                           .send = send, .send_counts = plan.counts[team->rank], .recv = recv,
                           .recv_capacity = n_due, .recv_counts = counts);
    CHECK_OK(gdrt_exchange_start(team->exchange, &desc));
    CHECK_OK(gdrt_exchange_wait(team->exchange, GDRT_FOREVER, &n_received));
    CHECK(n_received == n_due && counts[0] == plan.counts[0][team->rank]);
    check_holds(space, recv, plan_piece(&plan, 0, team->rank));
    check_holds(space, recv + counts[0], plan_piece(&plan, 1, team->rank));
    check_holds(space, recv + n_due, guard);
    space_free(space, send);
    space_free(space, recv);
}

const case_t largest_cases[] = {CASE(a_piece_of_over_2_gib, 2), {0}};
