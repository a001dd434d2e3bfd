/* A loop that always has something to do, as it does during a long transfer. */
#include "base/clock.h"
#include "net/loop.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define PATIENCE (30 * SECOND)

static struct {
    net_t *net;
    loop_t *loop;
    uint64_t busy_until;
    atomic_bool has_turned;
    bool may_stop;
} rig;

static activity_t stay_busy(void *owner, uint64_t now)
{
    (void)owner;
    rig.has_turned = true;
    return now < rig.busy_until ? ACTIVITY_PROGRESS : ACTIVITY_NONE;
}

static void do_nothing(void *owner)
{
    (void)owner;
}

static int open_loop(void **state)
{
    (void)state;
    fault_t fault;
    const loop_hooks_t hooks = {.poll = stay_busy, .settle = do_nothing};
    rig.net = net_open(&(net_config_t){.devices = "lo"}, &fault);
    rig.loop = rig.net ? loop_new(rig.net, &hooks, &fault) : NULL;
    rig.busy_until = clock_now() + PATIENCE;
    rig.has_turned = rig.may_stop = false;
    return rig.loop ? 0 : -1;
}

static int close_loop(void **state)
{
    (void)state;
    loop_free(rig.loop);
    net_close(rig.net);
    return 0;
}

static void await_first_turn(void)
{
    while (!rig.has_turned && clock_now() < rig.busy_until)
        sched_yield();
}

/* Whether the lock could be had while the other thread was still busy. */
static bool interrupt(void)
{
    await_first_turn();
    loop_lock(rig.loop);
    const bool was_busy = clock_now() < rig.busy_until;
    rig.may_stop = true;
    loop_unlock(rig.loop);
    return was_busy;
}

static bool may_stop(void *unused)
{
    (void)unused;
    return rig.may_stop;
}

static void *wait_on_loop(void *unused)
{
    loop_lock(rig.loop);
    loop_wait(rig.loop, may_stop, NULL, NEVER);
    loop_unlock(rig.loop);
    return unused;
}

TEST(the_progress_thread_lets_another_have_the_lock)
{
    fault_t fault;
    assert_true(loop_start_progress_thread(rig.loop, &fault));
    assert_true(interrupt());
}

TEST(a_thread_with_a_deadline_gets_the_lock_too)
{
    fault_t fault;
    assert_true(loop_start_progress_thread(rig.loop, &fault));
    await_first_turn();
    assert_true(loop_try_lock(rig.loop, PATIENCE / 2));
    loop_unlock(rig.loop);
}

TEST(a_waiter_lets_another_have_the_lock)
{
    pthread_t waiter;
    assert_int_equal(pthread_create(&waiter, NULL, wait_on_loop, NULL), 0);
    const bool got_in = interrupt();
    pthread_join(waiter, NULL);
    assert_true(got_in);
}

#define ENTRY(name) cmocka_unit_test_setup_teardown(name, open_loop, close_loop)

int main(void)
{
    setenv("UCX_NET_DEVICES", "lo", 1);
    const struct CMUnitTest tests[] = {ENTRY(the_progress_thread_lets_another_have_the_lock),
                                       ENTRY(a_thread_with_a_deadline_gets_the_lock_too),
                                       ENTRY(a_waiter_lets_another_have_the_lock)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
