#include "collectives.h"

#include <stddef.h>

enum { N_BARRIERS = 16 };

/* What a shuffle reads from a lane that takes no part. */
#define UNDEFINED_LANE UINT64_C(0xcdcdcdcd)

static bool has_lane(uint32_t group, uint32_t lane)
{
    return (group >> lane) & 1;
}

/* The lanes that meet with `leader`; 0 while one has yet to arrive. Exited ones take no part. */
static uint32_t gather(const thread_t *lanes, uint32_t n_lanes, const thread_t *leader)
{
    uint32_t group = 0;
    for (uint32_t i = 0; i < n_lanes; i++) {
        if (!has_lane(leader->members, i) || lanes[i].state == THREAD_DONE)
            continue;
        if (lanes[i].state != leader->state || lanes[i].members != leader->members)
            return 0;
        group |= 1U << i;
    }
    return group;
}

/* Any lanes at the same instruction may count as converged. */
static uint32_t gather_converged(const thread_t *lanes, uint32_t n_lanes, const thread_t *leader)
{
    uint32_t group = 0;
    for (uint32_t i = 0; i < n_lanes; i++)
        if (lanes[i].state == leader->state && lanes[i].resume_at == leader->resume_at)
            group |= 1U << i;
    return group;
}

static uint32_t lanes_holding(const thread_t *lanes, uint32_t group, uint64_t value)
{
    uint32_t holders = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        if (has_lane(group, lane))
            holders |= (uint32_t)(lanes[lane].in == value) << lane;
    return holders;
}

/* Values arrive extended to 64 bits by their own type, so one comparison serves both signs. */
static int64_t combine(thread_state_t operation, int64_t a, int64_t b)
{
    switch (operation) {
    case WARP_MIN:
        return a < b ? a : b;
    case WARP_MAX:
        return a > b ? a : b;
    case WARP_AND:
        return a & b;
    case WARP_OR:
        return a | b;
    case WARP_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static uint64_t reduce(const thread_t *lanes, uint32_t group, const thread_t *first)
{
    int64_t result = (int64_t)first->in;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        if (has_lane(group, lane) && lane != first->lane)
            result = combine(first->state, result, (int64_t)lanes[lane].in);
    return (uint64_t)result;
}

/* The result of a collective that gives every lane the same. */
static uint64_t common_result(const thread_t *lanes, uint32_t group, const thread_t *leader)
{
    switch (leader->state) {
    case WARP_ACTIVE_MASK:
    case WARP_SYNC:
        return group;
    case WARP_BALLOT:
        return lanes_holding(lanes, group, 1);
    case WARP_ALL:
        return lanes_holding(lanes, group, 1) == group;
    case WARP_ANY:
        return lanes_holding(lanes, group, 1) != 0;
    case WARP_UNIFORM:
        return lanes_holding(lanes, group, leader->in) == group;
    case WARP_MATCH_ALL:
        return lanes_holding(lanes, group, leader->in) == group ? group : 0;
    default:
        return reduce(lanes, group, leader);
    }
}

static void complete(thread_t *lanes, uint32_t group, const thread_t *leader)
{
    thread_state_t operation = leader->state;
    bool is_common = operation != WARP_SHUFFLE && operation != WARP_MATCH_ANY;
    uint64_t common = is_common ? common_result(lanes, group, leader) : 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        if (!has_lane(group, lane))
            continue;
        thread_t *thread = &lanes[lane];
        if (is_common)
            thread->out = common;
        else if (operation == WARP_MATCH_ANY)
            thread->out = lanes_holding(lanes, group, thread->in);
        else
            thread->out =
                has_lane(group, thread->target) ? lanes[thread->target].in : UNDEFINED_LANE;
        thread->state = THREAD_READY;
    }
}

bool warp_complete_collectives(thread_t *lanes, uint32_t n_lanes)
{
    bool released = false;
    for (uint32_t i = 0; i < n_lanes; i++) {
        thread_t *leader = &lanes[i];
        if (leader->state < WARP_ACTIVE_MASK)
            continue;
        bool has_mask = leader->state != WARP_ACTIVE_MASK;
        if (has_mask && !has_lane(leader->members, i))
            leader->grid->fault(leader, FAULT_MASK, leader->members, leader->line);
        uint32_t group =
            has_mask ? gather(lanes, n_lanes, leader) : gather_converged(lanes, n_lanes, leader);
        if (group) {
            complete(lanes, group, leader);
            released = true;
        }
    }
    return released;
}

typedef struct barrier {
    uint32_t arrived, expected;
    uint64_t sum;
} barrier_t;

static bool release_full_barriers(thread_t *threads, uint32_t n_threads, const barrier_t *barriers,
                                  uint32_t alive)
{
    bool released = false;
    for (uint32_t i = 0; i < n_threads; i++) {
        const barrier_t *barrier = &barriers[threads[i].target % N_BARRIERS];
        if (threads[i].state != THREAD_AT_BARRIER ||
            barrier->arrived < (barrier->expected ? barrier->expected : alive))
            continue;
        threads[i].out = barrier->sum;
        threads[i].state = THREAD_READY;
        released = true;
    }
    return released;
}

bool block_complete_barriers(thread_t *threads, uint32_t n_threads)
{
    barrier_t barriers[N_BARRIERS] = {{0}};
    thread_t *last_alive = NULL;
    uint32_t alive = 0;
    bool any_ready = false;
    for (thread_t *thread = threads; thread < threads + n_threads; thread++) {
        if (thread->state == THREAD_DONE)
            continue;
        last_alive = thread;
        alive++;
        any_ready |= thread->state == THREAD_READY;
        if (thread->state == THREAD_AT_BARRIER) {
            barrier_t *barrier = &barriers[thread->target % N_BARRIERS];
            barrier->arrived++;
            barrier->expected = thread->members;
            barrier->sum += thread->in;
        }
    }
    if (!last_alive)
        return false;
    if (!release_full_barriers(threads, n_threads, barriers, alive) && !any_ready)
        last_alive->grid->fault(last_alive, FAULT_DEADLOCK, last_alive->members, last_alive->line);
    return true;
}
