/* The order in which ready tasks start, and where. */
#include "blends.h"
#include "holds.h"

#include <stdatomic.h>

enum { COUNT = 200 };

/* Gives how many such tasks had started in its process before it. */
static gdrt_status_t take_ticket(gdrt_task_t *task)
{
    static atomic_uint_least64_t n_taken;
    const uint64_t ticket = n_taken++;
    return gdrt_task_return(task, &ticket, sizeof ticket);
}

/* Holds its worker until that has received as many bytes as the arguments say. */
static gdrt_status_t watch_arrivals(gdrt_task_t *task)
{
    flag_raise("watcher-started");
    REQUIRE(task, flag_await("reader-queued"));
    const double deadline = seconds_now() + PATIENCE_SECONDS / 4;
    for (uint64_t bytes = 0; bytes < *(const uint64_t *)gdrt_task_args(task);
         sleep_seconds(0.001)) {
        REQUIRE(task, seconds_now() < deadline);
        gdrt_stats_t *stats;
        TRY(gdrt_stats_collect(gdrt_task_runtime(task), &stats));
        const gdrt_worker_stats_t *own = stats->workers[gdrt_task_worker(task)];
        for (uint32_t i = 0; i < own->n_links; i++)
            bytes += own->links[i]->bytes;
        gdrt_stats_free(stats);
    }
    return GDRT_OK;
}

static gdrt_status_t nap_and_take_ticket(gdrt_task_t *task)
{
    sleep_seconds(0.001);
    return take_ticket(task);
}

static void register_kinds(void)
{
    gdrt_register("nap_and_take_ticket", nap_and_take_ticket);
    gdrt_register("watch_arrivals", watch_arrivals);
    gdrt_register("take_ticket", take_ticket);
}

static int32_t priority_of(uint64_t i)
{
    static const int32_t priorities[] = {INT32_MIN, -5, -1, 0, 0, 0, 1, 2, 70000, INT32_MAX - 1};
    return priorities[draw(1, i, COUNT_OF(priorities))];
}

static gdrt_future_t *submit_ticket(uint32_t where, int32_t priority, gdrt_future_t *input)
{
    return submit_kept(GDRT_TASK_DESC(.kind = "take_ticket", .where = where, .priority = priority,
                                      .inputs = &input, .n_inputs = input != NULL));
}

/* So that the scheduler knows the kind to be short, and queues many of it ahead. */
static void warm_up(void)
{
    gdrt_future_t **tickets = new_futures(COUNT);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "take_ticket"), NULL, 0, COUNT, tickets));
    assert_ok(gdrt_wait_all(tickets, COUNT, PATIENCE_SECONDS));
}

/* They then have no room for a task that the first worker could run. */
static void give_other_workers_more_urgent_work(void)
{
    enum { PLENTY = 2000 };
    for (uint32_t where = FIRST_WORKER + 1; where <= LAST_WORKER; where++)
        assert_ok(gdrt_map(
            rt, &GDRT_TASK_DESC(.kind = "take_ticket", .where = where, .priority = INT32_MAX), NULL,
            0, PLENTY, new_futures(PLENTY)));
}

/* Only the first worker is let go, so one counter numbers all the tasks. */
static void check_order(uint32_t pinned_percent, bool gated)
{
    warm_up();
    gdrt_future_t *first = hold_every_worker(), *futures[COUNT];
    give_other_workers_more_urgent_work();
    for (uint64_t i = 0; i < COUNT; i++)
        futures[i] = submit_ticket(draw(2, i, 100) < pinned_percent ? FIRST_WORKER : ANY_WORKER,
                                   priority_of(i), gated ? first : NULL);
    settle();
    end_hold(first);
    uint64_t tickets[COUNT];
    assert_ok(gdrt_wait_all(futures, COUNT, PATIENCE_SECONDS / 2));
    assert_ok(gdrt_gather(futures, COUNT, tickets, sizeof tickets));
    for (size_t i = 0; i < COUNT; i++)
        for (size_t j = 0; j < COUNT; j++)
            if (priority_of(i) > priority_of(j) && tickets[i] > tickets[j])
                fail_msg("task %zu, of priority %d, started after task %zu, of priority %d", i,
                         priority_of(i), j, priority_of(j));
}

TEST(pinned_tasks_start_by_priority)
{
    check_order(100, false);
}

TEST(unpinned_tasks_start_by_priority)
{
    check_order(0, false);
}

TEST(pinned_and_unpinned_tasks_share_one_order)
{
    check_order(50, false);
}

TEST(pinned_dependants_of_one_gate_start_by_priority)
{
    check_order(100, true);
}

TEST(unpinned_dependants_of_one_gate_start_by_priority)
{
    check_order(0, true);
}

TEST(an_urgent_task_passes_those_already_queued_on_the_worker)
{
    warm_up();
    hold_worker(LAST_WORKER);
    gdrt_future_t *queued[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        queued[i] = submit_ticket(LAST_WORKER, 0, NULL);
    gdrt_future_t *urgent = submit_ticket(LAST_WORKER, 1, NULL);
    settle();
    end_holds();
    for (size_t i = 0; i < COUNT; i++)
        assert_true(value_of(urgent) < value_of(queued[i]));
}

TEST(a_chain_does_not_pass_a_more_urgent_task)
{
    warm_up();
    gdrt_future_t *link = submit_ticket(LAST_WORKER, 0, hold_worker(LAST_WORKER));
    gdrt_future_t *urgent = submit_ticket(LAST_WORKER, 1, NULL);
    settle();
    end_holds();
    assert_true(value_of(urgent) < value_of(link));
}

TEST(an_urgent_task_that_is_not_ready_holds_up_no_other)
{
    gdrt_future_t *input = submit_ticket(LAST_WORKER, INT32_MIN, NULL);
    gdrt_future_t *urgent = submit_ticket(LAST_WORKER, INT32_MAX, input);
    assert_true(value_of(input) < value_of(urgent));
}

static void need_a_second_worker(void)
{
    if (gdrt_worker_count(rt) < 2) {
        print_message("it takes two workers\n");
        skip();
    }
}

/* Some urgent tasks are queued on workers that stay busy. Moving them takes time, so they need only
 * start before the very last of the others. */
TEST(an_urgent_task_leaves_a_busy_worker_for_one_that_runs_lesser_tasks)
{
    need_a_second_worker();
    gdrt_future_t *first = hold_every_worker(), *urgent[20], **lesser = new_futures(COUNT);
    for (size_t i = 0; i < COUNT_OF(urgent); i++)
        urgent[i] = submit_ticket(ANY_WORKER, 1, NULL);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "nap_and_take_ticket", .where = FIRST_WORKER),
                       NULL, 0, COUNT, lesser));
    settle();
    end_hold(first);
    uint64_t last = 0;
    for (size_t i = 0; i < COUNT; i++)
        last = value_of(lesser[i]) > last ? value_of(lesser[i]) : last;
    for (size_t i = 0; i < COUNT_OF(urgent); i++)
        assert_in_range(value_of(urgent[i]), 0, last);
}

/* The slow task's kind is known to be short, so the scheduler queues others behind it. */
TEST(nothing_stays_queued_behind_one_slow_task_among_many_short_ones)
{
    enum { MANY = 2000 };
    need_a_second_worker();
    static const char open[16] = "open", shut[16] = "shut";
    char(*flags)[16] = keep_memory(allocate(MANY, sizeof *flags));
    flag_raise(open);
    for (size_t i = 0; i < MANY; i++)
        memcpy(flags[i], i == MANY / 2 ? shut : open, sizeof *flags);
    gdrt_future_t **futures = new_futures(MANY);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "hold"), flags, sizeof *flags, MANY, futures));
    gdrt_future_t *slow = keep(futures[MANY / 2]);
    futures[MANY / 2] = gdrt_put(rt, NULL, 0);
    const gdrt_status_t others = gdrt_wait_all(futures, MANY, PATIENCE_SECONDS / 2);
    flag_raise(shut);
    assert_ok(others);
    assert_ok(gdrt_wait(slow, PATIENCE_SECONDS));
}

TEST(a_task_leaves_its_input_on_a_busy_worker_for_an_idle_one)
{
    need_a_second_worker();
    const pattern_t pattern = pattern_of(1, 200 * KIB);
    gdrt_future_t *input = keep(submit_make(rt, LAST_WORKER, pattern, GDRT_MEMORY_HOST));
    assert_ok(gdrt_wait(input, PATIENCE_SECONDS));
    hold_worker(LAST_WORKER);
    gdrt_future_t **readers = new_futures(20);
    for (size_t i = 0; i < 20; i++)
        readers[i] = submit_verify(rt, ANY_WORKER, input, pattern);
    assert_ok(gdrt_wait_all(readers, 20, PATIENCE_SECONDS / 2));
}

TEST(a_chain_queued_on_a_busy_worker_moves_to_one_that_falls_idle)
{
    need_a_second_worker();
    gdrt_future_t *first = hold_every_worker(), **links = new_futures(COUNT);
    for (uint64_t i = 0; i < COUNT; i++)
        links[i] = submit_blend(rt, ANY_WORKER, i, i % 10 ? links[i - 1] : NULL);
    settle();
    end_hold(first);
    assert_ok(gdrt_wait_all(links, COUNT, PATIENCE_SECONDS / 2));
    for (uint64_t i = 0; i < COUNT; i++)
        assert_int_equal(value_of(links[i]),
                         i % 10 ? blend_with(i, value_of(links[i - 1])) : blend_of(i));
}

TEST(a_task_runs_where_its_large_input_is_if_that_worker_is_idle)
{
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++) {
        gdrt_future_t *input =
            submit_make(rt, GDRT_ON_WORKER(worker), pattern_of(1, 900 * KIB), GDRT_MEMORY_HOST);
        assert_ok(outcome(input));
        identity_t identity;
        assert_ok(gdrt_get(keep(submit_one(rt, "identify", ANY_WORKER, input, NULL, 0)), &identity,
                           sizeof identity));
        assert_int_equal(identity.worker, worker);
    }
}

TEST(an_input_is_fetched_while_another_task_holds_the_worker)
{
    need_a_second_worker();
    const pattern_t pattern = pattern_of(1, 500 * KIB), ping = pattern_of(2, 2 * KIB);
    gdrt_future_t *made[] = {keep(submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_HOST)),
                             keep(submit_make(rt, LAST_WORKER, ping, GDRT_MEMORY_HOST))};
    assert_ok(gdrt_wait_all(made, 2, PATIENCE_SECONDS));
    collect_stats();
    gdrt_future_t *watcher = keep(
        submit_one(rt, "watch_arrivals", LAST_WORKER, NULL, &pattern.size, sizeof pattern.size));
    assert_true(flag_await("watcher-started"));
    gdrt_future_t *reader = keep(submit_verify(rt, LAST_WORKER, made[0], pattern));
    identify_worker(FIRST_WORKER); /* so the scheduler has sent the reader, */
    assert_pattern(made[1], ping); /* and the worker has it */
    flag_raise("reader-queued");
    assert_ok(gdrt_wait(watcher, PATIENCE_SECONDS));
    assert_ok(gdrt_wait(reader, PATIENCE_SECONDS));
}

static const struct CMUnitTest tests[] = {
    ENTRY(pinned_tasks_start_by_priority),
    ENTRY(unpinned_tasks_start_by_priority),
    ENTRY(pinned_and_unpinned_tasks_share_one_order),
    ENTRY(pinned_dependants_of_one_gate_start_by_priority),
    ENTRY(unpinned_dependants_of_one_gate_start_by_priority),
    ENTRY(an_urgent_task_passes_those_already_queued_on_the_worker),
    ENTRY(a_chain_does_not_pass_a_more_urgent_task),
    ENTRY(an_urgent_task_that_is_not_ready_holds_up_no_other),
    ENTRY(an_urgent_task_leaves_a_busy_worker_for_one_that_runs_lesser_tasks),
    ENTRY(nothing_stays_queued_behind_one_slow_task_among_many_short_ones),
    ENTRY(a_task_leaves_its_input_on_a_busy_worker_for_an_idle_one),
    ENTRY(a_chain_queued_on_a_busy_worker_moves_to_one_that_falls_idle),
    ENTRY(a_task_runs_where_its_large_input_is_if_that_worker_is_idle),
    ENTRY(an_input_is_fetched_while_another_task_holds_the_worker),
};

const suite_t scheduling_suite = {"scheduling", tests, COUNT_OF(tests), register_kinds};
