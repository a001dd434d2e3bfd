/* Shuffles of bytes. The combine tasks check the bytes, and the driver checks their receipts. */
#include "suite.h"

#include "common/exchange.h"

static gdrt_future_t **start(const exchange_t *exchange)
{
    gdrt_future_t **receipts = new_futures(exchange->n_partitions);
    exchange_submit(rt, exchange, receipts);
    return receipts;
}

static void check_receipt(const exchange_t *exchange, gdrt_future_t **receipts, uint32_t partition)
{
    uint64_t bytes = 0;
    for (uint32_t split = 0; split < exchange->n_inputs; split++)
        bytes += exchange_piece_size(exchange, split, partition);
    receipt_t receipt;
    assert_ok(gdrt_get(receipts[partition], &receipt, sizeof receipt));
    assert_int_equal(receipt.partition, partition);
    assert_int_equal(receipt.worker, partition % gdrt_worker_count(rt));
    assert_int_equal(receipt.bytes, bytes);
}

static void check_receipts(const exchange_t *exchange, gdrt_future_t **receipts)
{
    for (uint32_t partition = 0; partition < exchange->n_partitions; partition++)
        check_receipt(exchange, receipts, partition);
}

static void check(const exchange_t *exchange)
{
    check_receipts(exchange, start(exchange));
}

static exchange_t mixed(uint32_t n_inputs, uint32_t n_partitions, gdrt_memory_t memory)
{
    return (exchange_t){.seed = n_inputs + n_partitions,
                        .n_inputs = n_inputs,
                        .n_partitions = n_partitions,
                        .largest_piece = 3 * KIB,
                        .empty_percent = 30,
                        .memory = memory};
}

TEST(any_number_of_partitions_gets_its_pieces_in_order_of_source)
{
    static const uint32_t counts[] = {1, 63, 129, 257, 4000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (EACH_MEMORY(memory)) {
            const exchange_t exchange = mixed(counts[i] > 1000 ? 2 : 7, counts[i], memory);
            check(&exchange);
        }
    }
}

TEST(inputs_may_be_many_or_fewer_than_the_workers)
{
    const exchange_t many = mixed(300, 3, GDRT_MEMORY_DEVICE), one = mixed(1, 9, GDRT_MEMORY_HOST);
    check(&many);
    check(&one);
}

TEST(every_piece_may_be_empty)
{
    check(&(exchange_t){.n_inputs = 6, .n_partitions = 11, .empty_percent = 100});
}

TEST(pieces_may_be_larger_than_a_staging_chunk)
{
    for (EACH_MEMORY(memory))
        check(&(exchange_t){.n_inputs = 2,
                            .n_partitions = 2,
                            .largest_piece = 4 * MIB + 3,
                            .equal_pieces = true,
                            .memory = memory});
}

TEST(two_shuffles_at_once_keep_their_pieces_apart)
{
    exchange_t first = mixed(6, 63, GDRT_MEMORY_DEVICE), second = first;
    second.seed++;
    gdrt_future_t **first_receipts = start(&first), **second_receipts = start(&second);
    check_receipts(&second, second_receipts);
    check_receipts(&first, first_receipts);
}

TEST(a_worker_may_join_a_shuffle_late)
{
    keep(submit_hold(rt, LAST_WORKER, "late-worker"));
    assert_true(await_holding("late-worker"));
    const exchange_t exchange = mixed(1, 20, GDRT_MEMORY_DEVICE);
    gdrt_future_t **receipts = start(&exchange);
    const uint32_t last = gdrt_worker_count(rt) - 1;
    const gdrt_status_t meanwhile = gdrt_wait(receipts[last], 0.05);
    flag_raise("late-worker");
    assert_int_equal(meanwhile, GDRT_ERR_TIMEOUT);
    check_receipts(&exchange, receipts);
}

TEST(a_shuffle_runs_though_its_other_outputs_are_released)
{
    const exchange_t exchange = mixed(6, 20, GDRT_MEMORY_DEVICE);
    gdrt_future_t **receipts = new_futures(exchange.n_partitions);
    exchange_submit(rt, &exchange, receipts);
    for (uint32_t partition = 1; partition < exchange.n_partitions; partition++) {
        gdrt_release(receipts[partition]);
        receipts[partition] = NULL;
    }
    check_receipt(&exchange, receipts, 0);
}

static exchange_t flawed(exchange_flaw_t flaw, gdrt_memory_t memory)
{
    exchange_t exchange = mixed(8, 12, memory);
    exchange.largest_piece = 100 * KIB;
    exchange.flaw = flaw;
    return exchange;
}

TEST(a_failed_split_fails_every_partition_and_leaves_no_memory_in_use)
{
    for (EACH_MEMORY(memory)) {
        const exchange_t exchange = flawed(LAST_SPLIT_FAILS, memory);
        gdrt_future_t **receipts = start(&exchange);
        for (uint32_t partition = 0; partition < exchange.n_partitions; partition++)
            assert_fails(gdrt_wait(receipts[partition], PATIENCE_SECONDS), GDRT_ERR_TASK,
                         "split_input", "the last split gave up");
    }
}

TEST(a_failed_combine_fails_only_its_partition_and_leaves_no_memory_in_use)
{
    for (EACH_MEMORY(memory)) {
        const exchange_t exchange = flawed(FIRST_COMBINE_FAILS, memory);
        gdrt_future_t **receipts = start(&exchange);
        assert_fails(gdrt_wait(receipts[0], PATIENCE_SECONDS), GDRT_ERR_TASK, "combine_pieces",
                     "the first combine gave up");
        for (uint32_t partition = 1; partition < exchange.n_partitions; partition++)
            check_receipt(&exchange, receipts, partition);
    }
}

/* Its pieces and results are whatever "copy" makes: the input of split 0 ends in partition 0. */
static gdrt_future_t **shuffle_by_copying(gdrt_future_t **inputs, uint32_t n_inputs)
{
    static const gdrt_memory_t memory = GDRT_MEMORY_DEVICE;
    gdrt_future_t **outputs = new_futures(n_inputs);
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "copy", .combine = "copy", .args = &memory,
                                    .args_size = sizeof memory, .inputs = inputs,
                                    .n_inputs = n_inputs, .n_partitions = n_inputs),
                 outputs);
    return outputs;
}

TEST(a_failed_input_fails_every_partition)
{
    gdrt_future_t *inputs[] = {
        keep(submit_make(rt, FIRST_WORKER, pattern_of(1, MIB), GDRT_MEMORY_DEVICE)),
        keep(submit_fail(rt, LAST_WORKER, "a bad input"))};
    /* The input fails first after the submission, and then has failed before it. */
    for (int round = 0; round < 2; round++) {
        gdrt_future_t **outputs = shuffle_by_copying(inputs, COUNT_OF(inputs));
        for (size_t i = 0; i < COUNT_OF(inputs); i++)
            assert_fails(gdrt_wait(outputs[i], PATIENCE_SECONDS), GDRT_ERR_TASK, "a bad input");
    }
}

TEST(a_shuffle_takes_puts_and_the_outputs_of_another)
{
    const pattern_t pattern = pattern_of(1, 100 * KIB);
    uint8_t *bytes = keep_memory(allocate(pattern.size, 1));
    pattern_fill(pattern, bytes);
    gdrt_future_t *put = keep(gdrt_put(rt, bytes, pattern.size));
    gdrt_future_t *inputs[] = {put, keep(gdrt_put(rt, NULL, 0)), put};
    gdrt_future_t **outputs = shuffle_by_copying(shuffle_by_copying(inputs, 3), 3);
    assert_pattern(outputs[0], pattern);
    assert_pattern(outputs[2], pattern_of(0, 0));
}

static gdrt_status_t send_shared_input(gdrt_task_t *task)
{
    const void *data;
    size_t size;
    TRY(gdrt_task_input(task, 1, GDRT_MEMORY_HOST, &data, &size));
    return gdrt_task_forward(task, gdrt_task_index(task), 1, 0, size);
}

static gdrt_status_t keep_own_piece(gdrt_task_t *task)
{
    const void *data;
    size_t size;
    TRY(gdrt_task_input(task, gdrt_task_index(task), GDRT_MEMORY_HOST, &data, &size));
    return gdrt_task_return(task, data, size);
}

static void register_kinds(void)
{
    gdrt_register("send_shared_input", send_shared_input);
    gdrt_register("keep_own_piece", keep_own_piece);
}

enum { SHARERS = 5 };

/* Partition i is what split i has seen of `shared`. */
static gdrt_future_t **shuffle_sharing(gdrt_future_t *input, gdrt_future_t *shared)
{
    gdrt_future_t *inputs[SHARERS], **outputs = new_futures(SHARERS);
    for (uint32_t i = 0; i < SHARERS; i++)
        inputs[i] = input ? input
                          : keep(submit_make(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)),
                                             pattern_of(i, 64 * KIB), GDRT_MEMORY_HOST));
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "send_shared_input", .combine = "keep_own_piece",
                                    .inputs = inputs, .n_inputs = SHARERS, .n_partitions = SHARERS,
                                    .shared = shared),
                 outputs);
    return outputs;
}

TEST(every_split_gets_the_shared_input_though_its_future_is_released)
{
    const pattern_t patterns[] = {pattern_of(7, 8), pattern_of(8, 40 * KIB)};
    for (size_t round = 0; round < COUNT_OF(patterns); round++) {
        gdrt_future_t *shared = submit_make(rt, LAST_WORKER, patterns[round], GDRT_MEMORY_DEVICE);
        gdrt_future_t **outputs = shuffle_sharing(NULL, shared);
        gdrt_future_t **of_itself = shuffle_sharing(shared, shared);
        gdrt_release(shared);
        for (uint32_t i = 0; i < SHARERS; i++) {
            assert_pattern(outputs[i], patterns[round]);
            assert_pattern(of_itself[i], patterns[round]);
        }
    }
}

TEST(a_failed_shared_input_fails_every_partition)
{
    keep(submit_hold(rt, LAST_WORKER, "shared-fails"));
    assert_true(await_holding("shared-fails"));
    gdrt_future_t *shared = keep(submit_fail(rt, LAST_WORKER, "no splitters"));
    /* It fails first after the submission, and then has failed before it. */
    for (int round = 0; round < 2; round++) {
        gdrt_future_t **outputs = shuffle_sharing(NULL, shared);
        flag_raise("shared-fails");
        for (uint32_t i = 0; i < SHARERS; i++)
            assert_fails(gdrt_wait(outputs[i], PATIENCE_SECONDS), GDRT_ERR_TASK, "no splitters");
    }
    gdrt_future_t **outputs =
        shuffle_sharing(NULL, keep(gdrt_call(rt, "never_registered", NULL, 0)));
    assert_int_not_equal(gdrt_wait(outputs[SHARERS - 1], 0), GDRT_OK);
    assert_non_null(strstr(gdrt_last_error(), "never_registered"));
}

static const struct CMUnitTest tests[] = {
    ENTRY(any_number_of_partitions_gets_its_pieces_in_order_of_source),
    ENTRY(inputs_may_be_many_or_fewer_than_the_workers),
    ENTRY(every_piece_may_be_empty),
    ENTRY(pieces_may_be_larger_than_a_staging_chunk),
    ENTRY(two_shuffles_at_once_keep_their_pieces_apart),
    ENTRY(a_worker_may_join_a_shuffle_late),
    ENTRY(a_shuffle_runs_though_its_other_outputs_are_released),
    ENTRY(a_failed_split_fails_every_partition_and_leaves_no_memory_in_use),
    ENTRY(a_failed_combine_fails_only_its_partition_and_leaves_no_memory_in_use),
    ENTRY(a_failed_input_fails_every_partition),
    ENTRY(a_shuffle_takes_puts_and_the_outputs_of_another),
    ENTRY(every_split_gets_the_shared_input_though_its_future_is_released),
    ENTRY(a_failed_shared_input_fails_every_partition),
};

const suite_t shuffle_suite = {"shuffles", tests, COUNT_OF(tests), register_kinds};
