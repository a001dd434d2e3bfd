/* Blame for the process's growth, with a made-up process on a made-up clock. */
#include "unit.h"

#include "base/clock.h"
#include "worker/growth.h"

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)

enum { LEAKY, BRIEF, SLOW, PARENT, N_KINDS };

typedef struct process {
    growth_t *growth;
    uint64_t now, reading_time, time_spent_reading;
    int64_t heap;
} process_t;

typedef struct call {
    growth_task_t task;
    uint64_t started_at;
    struct call *outer;
} call_t;

static process_t process;

static footprint_t read_process(void *owner, uint64_t *nanoseconds_taken)
{
    (void)owner;
    process.now += *nanoseconds_taken = process.reading_time;
    process.time_spent_reading += process.reading_time;
    return (footprint_t){.own = (uint64_t)process.heap, .in_heaps = process.heap};
}

static void start_process(uint64_t reading_time)
{
    process = (process_t){.reading_time = reading_time, .heap = 10 * MIB};
    process.growth = growth_new(N_KINDS, (growth_gauge_t){NULL, read_process});
    assert_non_null(process.growth);
}

static void begin(call_t *call, uint32_t kind, call_t *outer)
{
    if (outer)
        growth_pause(process.growth, outer->started_at, process.now);
    growth_begin(process.growth, &call->task, kind);
    call->started_at = process.now;
    call->outer = outer;
}

static void work(uint64_t nanoseconds, int64_t bytes)
{
    process.now += nanoseconds;
    process.heap += bytes;
}

static void end(call_t *call)
{
    growth_end(process.growth, &call->task, call->outer ? &call->outer->task : NULL,
               call->started_at, process.now);
}

static void run(uint32_t kind, call_t *outer, uint64_t nanoseconds, int64_t bytes)
{
    call_t call;
    begin(&call, kind, outer);
    work(nanoseconds, bytes);
    end(&call);
}

/* Ends the process. With no bytes, nobody may be blamed. */
static void assert_only_leaky_is_blamed(uint64_t bytes)
{
    growth_share_t shares[N_KINDS];
    growth_read(process.growth);
    const size_t count = growth_largest(process.growth, shares, N_KINDS);
    growth_free(process.growth);
    assert_int_equal(count, bytes > 0);
    if (!bytes)
        return;
    assert_int_equal(shares[0].kind, LEAKY);
    assert_in_range(shares[0].bytes, bytes - bytes / 10, bytes);
}

TEST(reading_takes_under_a_hundredth_of_the_time_however_slow_it_is)
{
    for (uint64_t time = 5 * MICROSECOND; time <= 50 * MILLISECOND; time *= 100) {
        start_process(time);
        for (uint32_t i = 0; process.now < 200000 * time; i++)
            run(i % N_KINDS, NULL, time / 5, 0);
        assert_in_range(process.time_spent_reading, 10 * time, process.now / 100);
        assert_only_leaky_is_blamed(0);
    }
}

TEST(a_small_leak_is_found_among_brief_and_slow_tasks)
{
    uint64_t seed = 1, leaked = 0;
    start_process(5 * MICROSECOND);
    for (uint32_t i = 0; i < 2000000; i++) {
        const uint64_t draw = random_below(&seed, 10000);
        if (draw < 500)
            run(LEAKY, NULL, 100, 100);
        else if (draw < 9999)
            run(BRIEF, NULL, 200, 0);
        else
            run(SLOW, NULL, 5 * MILLISECOND, 0);
        leaked += draw < 500 ? 100 : 0;
    }
    assert_only_leaky_is_blamed(leaked);
}

TEST(a_brief_task_that_loses_its_core_is_not_blamed_for_those_before_it)
{
    start_process(5 * MICROSECOND);
    for (uint32_t i = 1; i <= 20000; i++) {
        run(LEAKY, NULL, 100, 16 * KIB);
        for (int j = 0; j < 100; j++)
            run(BRIEF, NULL, j == 50 && i % 100 == 0 ? 4 * MILLISECOND : 100, 0);
    }
    assert_only_leaky_is_blamed(20000 * (16 * KIB));
}

TEST(a_sample_that_another_thread_has_spoilt_does_not_count)
{
    start_process(5 * MICROSECOND);
    run(BRIEF, NULL, 100, 0);
    run(BRIEF, NULL, 100, 200 * KIB);
    run(LEAKY, NULL, 100, 0);
    run(LEAKY, NULL, 100, -200 * KIB);
    for (uint32_t i = 0; i < 200000; i++) {
        run(LEAKY, NULL, 100, 100);
        run(BRIEF, NULL, 100, 0);
    }
    assert_only_leaky_is_blamed(200000 * 100);
}

/* As a driver's thread does, which submits while tasks run and frees its futures afterwards. */
TEST(what_another_thread_often_takes_and_gives_back_is_no_leak)
{
    for (uint64_t round = 1; round <= 40; round++) {
        uint64_t seed = round;
        start_process(5 * MICROSECOND);
        for (uint32_t i = 0; i < 500000; i++) {
            const uint32_t kind = i % 5 == 0 ? LEAKY : i % 5 == 1 ? SLOW : BRIEF;
            const int64_t size = kind == SLOW ? 2 * KIB : 160;
            const int64_t borrowed = random_below(&seed, 100) < 1 + round % 10 ? size : 0;
            run(kind, NULL, 100, borrowed + (kind == LEAKY ? 208 : 0));
            work(100, -borrowed);
        }
        assert_only_leaky_is_blamed(100000 * 208);
    }
}

TEST(a_kind_that_leaks_in_few_of_its_tasks_is_found)
{
    for (uint64_t round = 1; round <= 10; round++) {
        uint64_t seed = round, leaked = 0;
        start_process(5 * MICROSECOND);
        for (uint32_t i = 0; i < 200000; i++) {
            const int64_t bytes = random_below(&seed, 10) ? 0 : 2 * KIB;
            run(LEAKY, NULL, 100, bytes);
            run(BRIEF, NULL, 100, 0);
            leaked += (uint64_t)bytes;
        }
        assert_only_leaky_is_blamed(leaked);
    }
}

TEST(kinds_that_hand_memory_on_do_not_hide_a_leak)
{
    uint64_t seed = 1;
    start_process(5 * MICROSECOND);
    for (uint32_t i = 0; i < 1000000; i++) {
        run(BRIEF, NULL, 100, KIB);
        run(LEAKY, NULL, 100, random_below(&seed, 10) ? 0 : 2 * KIB);
        run(SLOW, NULL, 100, -KIB);
    }
    growth_share_t shares[N_KINDS];
    growth_read(process.growth);
    assert_int_equal(growth_largest(process.growth, shares, N_KINDS), 2);
    assert_int_equal(shares[1].kind, LEAKY);
    assert_true(shares[1].bytes > 16 * MIB);
    growth_free(process.growth);
}

TEST(a_rare_large_leak_of_a_brief_kind_is_its_own)
{
    start_process(5 * MICROSECOND);
    for (uint32_t i = 1; i <= 100000; i++) {
        const bool leaks = i % 10000 == 0;
        run(LEAKY, NULL, leaks ? 2 * MILLISECOND : 100, leaks ? 8 * MIB : 0);
        run(BRIEF, NULL, 100, 0);
    }
    assert_only_leaky_is_blamed(80 * MIB);
}

TEST(what_a_task_holds_while_it_waits_is_no_leak)
{
    static const struct {
        int64_t held;
        uint32_t n_children;
    } shapes[] = {{512 * KIB, 2}, {512 * KIB, 2000}, {64 * MIB, 2}, {64 * MIB, 2000}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        start_process(5 * MICROSECOND);
        for (uint32_t n = 0; n < 200000; n += shapes[i].n_children) {
            call_t parent;
            begin(&parent, PARENT, NULL);
            work((uint64_t)shapes[i].held / 8, shapes[i].held);
            for (uint32_t child = 0; child < shapes[i].n_children; child++)
                run(LEAKY, &parent, 100, 100);
            work(MICROSECOND, -shapes[i].held);
            end(&parent);
        }
        assert_only_leaky_is_blamed(200000 * 100);
    }
}

TEST(growth_between_tasks_is_no_kinds)
{
    start_process(5 * MICROSECOND);
    for (uint32_t i = 0; i < 100000; i++) {
        run(i % 1000 ? BRIEF : SLOW, NULL, i % 1000 ? 100 : 5 * MILLISECOND, 0);
        work(MICROSECOND, KIB);
    }
    assert_only_leaky_is_blamed(0);
}

TEST(what_another_kind_frees_is_no_leak)
{
    start_process(5 * MICROSECOND);
    for (uint32_t i = 0; i < 100; i++) {
        run(SLOW, NULL, 5 * MILLISECOND, 8 * MIB);
        run(BRIEF, NULL, MICROSECOND, -8 * MIB);
    }
    assert_only_leaky_is_blamed(0);
}

TEST(the_largest_come_first)
{
    static const int64_t mibs[N_KINDS] = {20, 40, 17, 30};
    start_process(5 * MICROSECOND);
    for (uint32_t kind = 0; kind < N_KINDS; kind++)
        run(kind, NULL, MILLISECOND, mibs[kind] * MIB);
    growth_share_t shares[3];
    const growth_share_t expected[] = {{1, 40 * MIB, 1}, {3, 30 * MIB, 1}, {0, 20 * MIB, 1}};
    assert_int_equal(growth_largest(process.growth, shares, COUNT_OF(shares)), 3);
    assert_memory_equal(shares, expected, sizeof expected);
    assert_int_equal(growth_trend(process.growth).n_rises, N_KINDS);
    growth_free(process.growth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_takes_under_a_hundredth_of_the_time_however_slow_it_is),
        cmocka_unit_test(a_small_leak_is_found_among_brief_and_slow_tasks),
        cmocka_unit_test(a_brief_task_that_loses_its_core_is_not_blamed_for_those_before_it),
        cmocka_unit_test(a_sample_that_another_thread_has_spoilt_does_not_count),
        cmocka_unit_test(what_another_thread_often_takes_and_gives_back_is_no_leak),
        cmocka_unit_test(a_kind_that_leaks_in_few_of_its_tasks_is_found),
        cmocka_unit_test(kinds_that_hand_memory_on_do_not_hide_a_leak),
        cmocka_unit_test(a_rare_large_leak_of_a_brief_kind_is_its_own),
        cmocka_unit_test(what_a_task_holds_while_it_waits_is_no_leak),
        cmocka_unit_test(growth_between_tasks_is_no_kinds),
        cmocka_unit_test(what_another_kind_frees_is_no_leak),
        cmocka_unit_test(the_largest_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
