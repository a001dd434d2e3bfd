/* Full pools. Needs two workers, GDRT_SPILL=no, and GDRT_HOST_MEMORY and GDRT_DEVICE_MEMORY both
 * 16MiB. */
#include "suite.h"

#include "common/exchange.h"
#include "common/rows.h"

#define LIMIT (16 * MIB)

static gdrt_future_t *occupy(uint32_t where, uint64_t size, gdrt_memory_t memory)
{
    gdrt_future_t *future = submit_make(rt, where, pattern_of(size, size), memory);
    assert_ok(gdrt_wait(future, PATIENCE_SECONDS));
    return future;
}

static void check_overdraft(gdrt_memory_t memory, const char *setting)
{
    keep(occupy(FIRST_WORKER, 6 * MIB, memory));
    assert_fails(outcome(submit_make(rt, FIRST_WORKER, pattern_of(1, 11 * MIB), memory)),
                 GDRT_ERR_MEMORY, "11 MiB requested", "6 MiB in use", "limit 16 MiB", setting);
    assert_ok(outcome(submit_make(rt, FIRST_WORKER, pattern_of(1, 9 * MIB), memory)));
}

static gdrt_status_t take_and_free(gdrt_task_t *task)
{
    for (int round = 0; round < 40; round++) {
        for (EACH_MEMORY(memory)) {
            void *block;
            TRY(gdrt_task_alloc(task, memory, 10 * MIB, &block));
            TRY(gdrt_task_free(task, block));
        }
    }
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("take_and_free", take_and_free);
}

TEST(too_much_host_memory_fails_with_the_figures_and_the_next_task_passes)
{
    check_overdraft(GDRT_MEMORY_HOST, "GDRT_HOST_MEMORY");
}

TEST(too_much_device_memory_fails_with_the_figures_and_the_next_task_passes)
{
    const bool has_gpu = identify_worker(FIRST_WORKER).has_stream;
    check_overdraft(GDRT_MEMORY_DEVICE, has_gpu ? "GDRT_DEVICE_MEMORY" : "GDRT_HOST_MEMORY");
}

TEST(an_output_may_fill_the_whole_pool)
{
    const uint64_t for_transfers = identify_worker(LAST_WORKER).has_stream ? 0 : LIMIT / 16;
    const uint64_t size = LIMIT - for_transfers;
    assert_pattern(keep(occupy(LAST_WORKER, size, GDRT_MEMORY_DEVICE)), pattern_of(size, size));
}

TEST(released_memory_is_free_for_the_next_task)
{
    for (int round = 0; round < 5; round++)
        gdrt_release(occupy(FIRST_WORKER, 9 * MIB, GDRT_MEMORY_DEVICE));
}

TEST(freed_working_memory_serves_the_same_task_again)
{
    assert_ok(outcome(gdrt_call(rt, "take_and_free", NULL, 0)));
}

TEST(an_input_that_does_not_fit_fails_only_the_task_that_needs_it)
{
    const pattern_t pattern = pattern_of(9 * MIB, 9 * MIB);
    gdrt_future_t *input = keep(occupy(FIRST_WORKER, pattern.size, GDRT_MEMORY_HOST));
    gdrt_future_t *ballast = occupy(LAST_WORKER, 9 * MIB, GDRT_MEMORY_HOST);
    const gdrt_status_t crowded = outcome(submit_verify(rt, LAST_WORKER, input, pattern));
    gdrt_release(ballast);
    assert_fails(crowded, GDRT_ERR_MEMORY, "verify", "requested", "limit");
    assert_ok(outcome(submit_verify(rt, LAST_WORKER, input, pattern)));
}

TEST(a_shuffle_whose_pieces_do_not_fit_fails)
{
    gdrt_future_t *receipt;
    exchange_submit(rt,
                    &(exchange_t){.n_inputs = 6,
                                  .n_partitions = 1,
                                  .largest_piece = 3 * MIB,
                                  .equal_pieces = true,
                                  .memory = GDRT_MEMORY_DEVICE},
                    &receipt);
    assert_fails(outcome(receipt), GDRT_ERR_MEMORY, "requested", "limit", "at least");
}

TEST(a_join_whose_result_does_not_fit_fails)
{
    const recipe_t one_key = {.n_rows = 2000, .n_keys = 1, .payloads = {GDRT_INT64}};
    gdrt_table_t *table = keep_table(table_from_tasks(rt, &one_key, 2));
    gdrt_table_t *joined =
        keep_table(gdrt_table_join(table, table, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"))));
    assert_fails(gdrt_table_wait(joined, PATIENCE_SECONDS), GDRT_ERR_MEMORY, "requested", "limit");
}

TEST(the_gpus_copies_of_puts_make_way_for_other_data)
{
    const pattern_t pattern = pattern_of(1, MIB);
    for (int i = 0; i < 6; i++) {
        gdrt_future_t *put = keep(gdrt_put(rt, bytes_of(pattern), pattern.size));
        gdrt_future_t *copy = submit_copy(rt, LAST_WORKER, put, GDRT_MEMORY_DEVICE);
        const gdrt_status_t status = gdrt_wait(copy, PATIENCE_SECONDS);
        gdrt_release(copy);
        assert_ok(status);
    }
    keep(occupy(LAST_WORKER, 14 * MIB, GDRT_MEMORY_DEVICE));
}

TEST(no_pool_has_ever_passed_its_limit)
{
    const gdrt_stats_t *stats = collect_stats();
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        assert_in_range(stats->workers[i]->host_peak_bytes, 0, LIMIT);
        assert_in_range(stats->workers[i]->device_peak_bytes, 0, LIMIT);
    }
}

static const struct CMUnitTest tests[] = {
    ENTRY(too_much_host_memory_fails_with_the_figures_and_the_next_task_passes),
    ENTRY(too_much_device_memory_fails_with_the_figures_and_the_next_task_passes),
    ENTRY(an_output_may_fill_the_whole_pool),
    ENTRY(released_memory_is_free_for_the_next_task),
    ENTRY(freed_working_memory_serves_the_same_task_again),
    ENTRY(an_input_that_does_not_fit_fails_only_the_task_that_needs_it),
    ENTRY(a_shuffle_whose_pieces_do_not_fit_fails),
    ENTRY(a_join_whose_result_does_not_fit_fails),
    ENTRY(the_gpus_copies_of_puts_make_way_for_other_data),
    ENTRY(no_pool_has_ever_passed_its_limit),
};

const suite_t limit_suite = {"limits", tests, COUNT_OF(tests), register_kinds};
