/* Results go down the tiers and come back, and a request that no spilling can meet fails alone. */
#include "loads.h"
#include "pressure.h"

#include <inttypes.h>
#include <stdio.h>

static gdrt_status_t overdraw(gdrt_task_t *task)
{
    const gdrt_memory_t *memory = gdrt_task_args(task);
    void *held, *refused;
    TRY(gdrt_task_alloc(task, *memory, 256 * KIB, &held));
    return gdrt_task_alloc(task, *memory, 70 * MIB, &refused);
}

static gdrt_status_t take_whole_budget(gdrt_task_t *task)
{
    for (EACH_MEMORY(memory)) {
        void *block;
        TRY(gdrt_task_alloc(task, memory, gdrt_task_budget(task, memory), &block));
        TRY(gdrt_task_free(task, block));
    }
    return GDRT_OK;
}

static gdrt_status_t hold_whole_budget(gdrt_task_t *task)
{
    void *block;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_HOST, gdrt_task_budget(task, GDRT_MEMORY_HOST), &block));
    flag_raise("budget-is-held");
    REQUIRE(task, flag_await("all-is-put"));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("hold_whole_budget", hold_whole_budget);
    gdrt_register("overdraw", overdraw);
    gdrt_register("take_whole_budget", take_whole_budget);
}

static const char *setting_of(gdrt_memory_t memory)
{
    return memory == GDRT_MEMORY_DEVICE && workers_have_gpus() ? "GDRT_DEVICE_MEMORY"
                                                               : "GDRT_HOST_MEMORY";
}

TEST(a_task_that_asks_for_more_than_the_pool_fails_with_the_figures_and_the_next_passes)
{
    for (EACH_MEMORY(memory)) {
        const uint64_t budget = budget_of(FIRST_WORKER, memory);
        const pattern_t pattern = pattern_of(memory, budget / 2);
        gdrt_future_t *earlier = keep(submit_make(rt, FIRST_WORKER, pattern, memory));
        assert_ok(gdrt_wait(earlier, PATIENCE_SECONDS));
        char limit[32];
        snprintf(limit, sizeof limit, "limit %" PRIu64 " MiB", budget / MIB);
        const char *setting = setting_of(memory);
        assert_fails(
            outcome(submit_one(rt, "overdraw", FIRST_WORKER, NULL, &memory, sizeof memory)),
            GDRT_ERR_MEMORY, "overdraw", "70 MiB requested", "in use", limit, setting);
        assert_ok(outcome(submit_copy(rt, FIRST_WORKER,
                                      keep(submit_range(rt, FIRST_WORKER, earlier, 0, budget / 4)),
                                      memory)));
        assert_result(earlier, pattern);
    }
}

TEST(an_input_beyond_the_budget_cannot_be_borrowed_but_can_be_read)
{
    const pattern_t pattern = pattern_of(1, 2 * budget_of(LAST_WORKER, GDRT_MEMORY_HOST));
    gdrt_future_t *large = keep(submit_append(rt, FIRST_WORKER, pattern, GDRT_MEMORY_HOST));
    assert_fails(outcome(submit_verify(rt, LAST_WORKER, large, pattern)), GDRT_ERR_MEMORY, "verify",
                 "requested", "limit", "gdrt_task_read");
    assert_ok(outcome(submit_scan(rt, LAST_WORKER, large, pattern, GDRT_MEMORY_HOST)));
}

TEST(a_task_can_have_its_whole_budget_however_much_is_stored)
{
    const pattern_t pattern = pattern_of(2, whole_budget_of(FIRST_WORKER));
    gdrt_future_t *stored = keep(submit_append(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE));
    assert_ok(gdrt_wait(stored, PATIENCE_SECONDS));
    assert_ok(outcome(submit_one(rt, "take_whole_budget", FIRST_WORKER, NULL, NULL, 0)));
    assert_result(stored, pattern);
}

TEST(spilled_results_of_any_size_come_back_to_tasks_and_to_the_driver)
{
    const uint64_t sizes[] = {0, 1, 1024, 1025, 4095, 4097, 64 * KIB, 64 * KIB + 1, 300 * KIB + 7};
    for (EACH_MEMORY(memory)) {
        gdrt_future_t **made = new_futures(COUNT_OF(sizes));
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            made[i] = submit_make(rt, FIRST_WORKER, pattern_of(i, sizes[i]), memory);
        assert_ok(gdrt_wait_all(made, COUNT_OF(sizes), PATIENCE_SECONDS));
        crowd_out(FIRST_WORKER);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const pattern_t pattern = pattern_of(i, sizes[i]);
            assert_result(made[i], pattern);
            assert_ok(outcome(submit_verify(rt, LAST_WORKER, made[i], pattern)));
            assert_result(keep(submit_copy(rt, FIRST_WORKER, made[i], memory)), pattern);
        }
    }
}

/* On a GPU, even those of a size that the host would send inside messages. */
TEST(many_small_results_may_pass_the_budget_together)
{
    const size_t size = workers_have_gpus() ? 1000 : 3000;
    const size_t count = 5 * whole_budget_of(FIRST_WORKER) / 4 / size;
    const pattern_t whole = pattern_of(3, count * size);
    gdrt_future_t **made = new_futures(count);
    for (size_t i = 0; i < count; i++)
        made[i] =
            submit_make(rt, FIRST_WORKER, pattern_slice(whole, i * size, size), GDRT_MEMORY_DEVICE);
    assert_ok(gdrt_wait_all(made, count, PATIENCE_SECONDS));
    uint8_t *bytes = keep_memory(allocate(whole.size, 1));
    assert_ok(gdrt_gather(made, count, bytes, whole.size));
    assert_int_equal(pattern_match(whole, bytes), whole.size);
}

TEST(the_driver_puts_broadcasts_and_scatters_more_than_any_budget)
{
    const pattern_t pattern = pattern_of(4, 2 * whole_budget_of(LAST_WORKER) + 2);
    const uint8_t *bytes = bytes_of(pattern);
    gdrt_future_t *put = keep(gdrt_put(rt, bytes, pattern.size));
    gdrt_future_t *broadcast = keep(gdrt_broadcast(rt, bytes, pattern.size));
    gdrt_future_t **halves = new_futures(2);
    assert_ok(gdrt_scatter(rt, bytes, 1, pattern.size, 2, halves));
    for (uint32_t where = FIRST_WORKER; where <= LAST_WORKER; where++) {
        const uint64_t half = pattern.size / 2;
        assert_ok(outcome(submit_scan(rt, where, put, pattern, GDRT_MEMORY_HOST)));
        assert_ok(outcome(submit_scan(rt, where, broadcast, pattern, GDRT_MEMORY_DEVICE)));
        assert_ok(outcome(submit_scan(rt, where, halves[1], pattern_slice(pattern, half, half),
                                      GDRT_MEMORY_HOST)));
    }
}

/* It matters where the first worker is in the driver's process. */
TEST(the_driver_puts_and_loads_while_a_task_holds_the_budget)
{
    const uint64_t budget = budget_of(FIRST_WORKER, GDRT_MEMORY_HOST);
    const uint64_t sizes[] = {256, KIB, KIB + 1, budget / 9, budget / 3, 2 * budget + 1};
    enum { N_WAYS = 3 };
    gdrt_future_t *holder = submit_one(rt, "hold_whole_budget", FIRST_WORKER, NULL, NULL, 0);
    gdrt_future_t **puts = new_futures(N_WAYS * COUNT_OF(sizes));
    gdrt_table_t *tables[2 * COUNT_OF(sizes)];
    assert_true(flag_await("budget-is-held"));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const uint8_t *bytes = bytes_of(pattern_of(i, sizes[i]));
        puts[N_WAYS * i] = gdrt_put(rt, bytes, sizes[i]);
        puts[N_WAYS * i + 1] = gdrt_broadcast(rt, bytes, sizes[i]);
        gdrt_scatter(rt, bytes, 1, sizes[i], 1, &puts[N_WAYS * i + 2]);
        tables[2 * i] = load_numbers(pattern_of(i, sizes[i]));
        tables[2 * i + 1] = stream_numbers(pattern_of(i, sizes[i]));
    }
    flag_raise("all-is-put");
    assert_ok(outcome(holder));
    for (size_t i = 0; i < N_WAYS * COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i / N_WAYS, sizes[i / N_WAYS]);
        assert_result(puts[i], pattern);
        assert_ok(outcome(submit_scan(rt, LAST_WORKER, puts[i], pattern, GDRT_MEMORY_DEVICE)));
    }
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const pattern_t pattern = pattern_of(i / 2, sizes[i / 2] & ~(sizeof(int64_t) - 1));
        uint8_t *numbers = keep_memory(allocate(pattern.size, 1));
        assert_ok(gdrt_table_read(tables[i], "number", numbers, pattern.size));
        assert_int_equal(pattern_match(pattern, numbers), pattern.size);
        if (i % 2 == 0 && pattern.size < budget / 8) /* a view must fit */
            assert_texts(tables[i], pattern);
    }
}

TEST(the_room_of_released_data_on_disk_is_used_again)
{
    crowd_out(LAST_WORKER);
    const uint64_t peak = stats_of(LAST_WORKER)->disk_peak_bytes;
    assert_true(peak > 0);
    const uint64_t enough = spilled_from(LAST_WORKER, GDRT_MEMORY_HOST) + 3 * peak;
    while (spilled_from(LAST_WORKER, GDRT_MEMORY_HOST) < enough)
        crowd_out(LAST_WORKER);
    assert_in_range(stats_of(LAST_WORKER)->disk_peak_bytes, peak, 2 * peak);
}

static const struct CMUnitTest tests[] = {
    ENTRY(the_room_of_released_data_on_disk_is_used_again),
    ENTRY(a_task_that_asks_for_more_than_the_pool_fails_with_the_figures_and_the_next_passes),
    ENTRY(an_input_beyond_the_budget_cannot_be_borrowed_but_can_be_read),
    ENTRY(a_task_can_have_its_whole_budget_however_much_is_stored),
    ENTRY(spilled_results_of_any_size_come_back_to_tasks_and_to_the_driver),
    ENTRY(many_small_results_may_pass_the_budget_together),
    ENTRY(the_driver_puts_broadcasts_and_scatters_more_than_any_budget),
    ENTRY(the_driver_puts_and_loads_while_a_task_holds_the_budget),
};

const suite_t tier_suite = {"tiers", tests, COUNT_OF(tests), register_kinds};
