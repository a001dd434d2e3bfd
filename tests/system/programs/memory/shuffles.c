/* Shuffles of four times the workers' budgets, with each setting of GDRT_SPILL. */
#include "pressure.h"

#include "api/holds.h"

static uint64_t total_budget(gdrt_memory_t memory)
{
    uint64_t total = 0;
    for (uint32_t where = FIRST_WORKER; where <= LAST_WORKER; where++)
        total += budget_of(where, memory);
    return total;
}

static deal_t usual_deal(void)
{
    return (deal_t){.n_inputs = 4 * gdrt_worker_count(rt),
                    .n_partitions = gdrt_worker_count(rt),
                    .memory = GDRT_MEMORY_DEVICE};
}

static void assert_dealt(const deal_t *deal, gdrt_future_t **results)
{
    for (uint32_t partition = 0; partition < deal->n_partitions; partition++)
        assert_result(results[partition], deal_result(deal, partition));
}

static uint64_t four_times_every_memory(void)
{
    return 4 * (total_budget(GDRT_MEMORY_HOST) +
                (workers_have_gpus() ? total_budget(GDRT_MEMORY_DEVICE) : 0));
}

/* The last worker runs no task until every other has combined its partition, so its pieces must
 * wait somewhere meanwhile. */
TEST(a_receiver_that_lags_holds_up_nobody_else)
{
    deal_t deal = usual_deal();
    const uint32_t n_prompt = gdrt_worker_count(rt) - 1;
    if (n_prompt == 0) {
        print_message("it needs two workers\n");
        skip();
        return;
    }
    const uint64_t bytes = four_times_every_memory();
    const uint64_t before = spilled_from(LAST_WORKER, GDRT_MEMORY_HOST);
    gdrt_future_t **inputs = new_futures(deal.n_inputs), **results = new_futures(deal.n_partitions);
    const gdrt_future_t *hold = hold_worker(LAST_WORKER);
    for (uint32_t i = 0; i < deal.n_inputs; i++) {
        deal.inputs[i] = pattern_of(i, bytes / deal.n_inputs + i);
        inputs[i] = submit_append(rt, GDRT_ON_WORKER(i % n_prompt), deal.inputs[i], deal.memory);
    }
    deal_submit(rt, &deal, inputs, results);
    assert_ok(gdrt_wait_all(results, n_prompt, PATIENCE_SECONDS));
    assert_int_equal(gdrt_wait(results[n_prompt], 0), GDRT_ERR_TIMEOUT);
    end_hold(hold);
    assert_dealt(&deal, results);
    assert_true(spilled_from(LAST_WORKER, GDRT_MEMORY_HOST) > before);
}

TEST(every_worker_sends_and_receives_four_times_its_budget)
{
    deal_t deal = usual_deal();
    assert_dealt(&deal, start_deal(&deal, four_times_every_memory()));
}

TEST(one_partition_may_get_it_all)
{
    deal_t deal = usual_deal();
    deal.n_partitions = 1;
    assert_dealt(&deal, start_deal(&deal, four_times_every_memory()));
}

static const struct CMUnitTest with_disk[] = {
    ENTRY(a_receiver_that_lags_holds_up_nobody_else),
    ENTRY(every_worker_sends_and_receives_four_times_its_budget),
    ENTRY(one_partition_may_get_it_all),
};

const suite_t big_shuffle_suite = {"shuffles", with_disk, COUNT_OF(with_disk), NULL};

static void assert_small_deal_passes(void)
{
    deal_t deal = usual_deal();
    assert_eventually(bytes_in_use() == 0);
    assert_dealt(&deal, start_deal(&deal, total_budget(GDRT_MEMORY_DEVICE) / 16));
}

enum { N_SPLITS = 64 };

/* Makes up its pieces, so that what does not fit is the shuffle, and not its inputs. */
static gdrt_status_t inflate(gdrt_task_t *task)
{
    const uint64_t *size = gdrt_task_args(task);
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++)
        TRY(output_pattern(task, i, pattern_of(i, *size), GDRT_MEMORY_DEVICE));
    return GDRT_OK;
}

static gdrt_status_t scan_inflated(gdrt_task_t *task)
{
    const pattern_t piece =
        pattern_of(gdrt_task_index(task), *(const uint64_t *)gdrt_task_args(task));
    window_t window;
    TRY(window_take(task, GDRT_MEMORY_DEVICE, &window));
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++)
        TRY(scan_input(task, i, piece, window));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("inflate", inflate);
    gdrt_register("scan_inflated", scan_inflated);
}

static gdrt_status_t shuffle_inflated(uint64_t bytes)
{
    const uint32_t n_workers = gdrt_worker_count(rt);
    const uint64_t piece_size = bytes / N_SPLITS / n_workers;
    gdrt_future_t **inputs = new_futures(N_SPLITS), **results = new_futures(n_workers);
    for (uint32_t i = 0; i < N_SPLITS; i++)
        inputs[i] =
            submit_make(rt, GDRT_ON_WORKER(i % n_workers), pattern_of(i, 0), GDRT_MEMORY_HOST);
    assert_ok(gdrt_shuffle(rt,
                           &GDRT_SHUFFLE_DESC(.split = "inflate", .combine = "scan_inflated",
                                              .args = &piece_size, .args_size = sizeof piece_size,
                                              .inputs = inputs, .n_inputs = N_SPLITS,
                                              .n_partitions = n_workers),
                           results));
    return gdrt_wait_all(results, n_workers, PATIENCE_SECONDS);
}

TEST(a_shuffle_beyond_every_memory_fails_and_a_small_one_then_passes)
{
    assert_fails(shuffle_inflated(four_times_every_memory()), GDRT_ERR_MEMORY, "requested", "limit",
                 "GDRT_SPILL");
    say("refusal: %s", gdrt_last_error());
    assert_small_deal_passes();
}

TEST(a_shuffle_beyond_the_gpus_alone_passes)
{
    assert_ok(shuffle_inflated(4 * total_budget(GDRT_MEMORY_DEVICE)));
}

static const struct CMUnitTest with_no_spill[] = {
    ENTRY(a_shuffle_beyond_every_memory_fails_and_a_small_one_then_passes),
};

const suite_t no_spill_suite = {"too-large", with_no_spill, COUNT_OF(with_no_spill),
                                register_kinds};

/* Needs GPUs, with host budgets of well over four times theirs. */
static const struct CMUnitTest with_host_spill[] = {
    ENTRY(a_shuffle_beyond_the_gpus_alone_passes),
};

const suite_t host_spill_suite = {"off-the-gpu", with_host_spill, COUNT_OF(with_host_spill), NULL};
