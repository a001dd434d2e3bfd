#include "holds.h"

#include <stdio.h>

/* A recall, its answer and the new assignment each take one trip. */
enum { MOST_HOLDS = 256, SETTLING_TRIPS = 3 };

typedef struct hold {
    char flag[32];
    gdrt_future_t *future;
    gdrt_future_t *pings[SETTLING_TRIPS]; /* results that only the held worker can send */
} hold_t;

static hold_t holds[MOST_HOLDS];
static size_t n_holds;

gdrt_future_t *hold_worker(uint32_t where)
{
    static unsigned serial;
    assert_true(n_holds < MOST_HOLDS);
    hold_t *hold = &holds[n_holds++];
    snprintf(hold->flag, sizeof hold->flag, "hold-%u", serial++);
    for (size_t i = 0; i < SETTLING_TRIPS; i++)
        hold->pings[i] = keep(submit_make(rt, where, pattern_of(i, 2 * KIB), GDRT_MEMORY_HOST));
    assert_ok(gdrt_wait_all(hold->pings, SETTLING_TRIPS, PATIENCE_SECONDS));
    hold->future = keep(submit_hold(rt, where, hold->flag));
    assert_true(await_holding(hold->flag));
    return hold->future;
}

gdrt_future_t *hold_every_worker(void)
{
    gdrt_future_t *first = hold_worker(FIRST_WORKER);
    for (uint32_t worker = 1; worker < gdrt_worker_count(rt); worker++)
        hold_worker(GDRT_ON_WORKER(worker));
    return first;
}

/* Only the scheduler can say that a task was cancelled in time. */
static void visit_scheduler(void)
{
    gdrt_future_t *stuck = submit_one(rt, "identify", ANY_WORKER, holds[0].future, NULL, 0);
    assert_ok(gdrt_cancel(stuck));
    assert_int_equal(outcome(stuck), GDRT_ERR_CANCELLED);
}

void settle(void)
{
    assert_true(n_holds > 0);
    for (size_t trip = 0; trip < SETTLING_TRIPS; trip++) {
        visit_scheduler();
        for (size_t i = 0; i < n_holds; i++)
            assert_pattern(holds[i].pings[trip], pattern_of(trip, 2 * KIB));
    }
}

void end_hold(const gdrt_future_t *hold)
{
    for (size_t i = 0; i < n_holds; i++) {
        if (holds[i].future == hold) {
            flag_raise(holds[i].flag);
            holds[i] = holds[--n_holds];
            return;
        }
    }
    fail_msg("there is no such hold");
}

void end_holds(void)
{
    while (n_holds)
        flag_raise(holds[--n_holds].flag);
}
