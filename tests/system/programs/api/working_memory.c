/* Memory that a task takes from its worker's pools for its own use. */
#include "suite.h"

enum { N_BLOCKS = 12 };

static pattern_t block_pattern(uint32_t block)
{
    static const uint64_t sizes[] = {0, 1, 100, KIB + 1, 30 * KIB};
    return pattern_of(block, sizes[block % COUNT_OF(sizes)]);
}

/* Fills all the blocks before it copies any to an output, and frees only some. */
static gdrt_status_t fill_blocks(gdrt_task_t *task)
{
    const gdrt_memory_t memory = *(const gdrt_memory_t *)gdrt_task_args(task);
    void *blocks[N_BLOCKS], *output;
    for (uint32_t i = 0; i < N_BLOCKS; i++) {
        TRY(gdrt_task_alloc(task, memory, block_pattern(i).size, &blocks[i]));
        REQUIRE(task, (uintptr_t)blocks[i] % _Alignof(max_align_t) == 0);
        fill_memory(task, blocks[i], block_pattern(i), memory);
    }
    for (uint32_t i = 0; i < N_BLOCKS; i++) {
        TRY(gdrt_task_output(task, i, memory, block_pattern(i).size, &output));
        copy_memory(task, output, blocks[i], block_pattern(i).size, memory);
        if (i % 3 == 0)
            TRY(gdrt_task_free(task, blocks[i]));
    }
    return gdrt_task_free(task, NULL);
}

/* The block is freed while kernels that use it are still queued. */
static gdrt_status_t make_by_way_of_a_block(gdrt_task_t *task)
{
    const pattern_t pattern = pattern_of(gdrt_task_index(task), 8 * KIB);
    void *block, *output, *next;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, pattern.size, &block));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, pattern.size, &output));
    fill_memory(task, block, pattern, GDRT_MEMORY_DEVICE);
    copy_memory(task, output, block, pattern.size, GDRT_MEMORY_DEVICE);
    TRY(gdrt_task_free(task, block));
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, pattern.size, &next));
    fill_memory(task, next, pattern_of(UINT64_MAX, pattern.size), GDRT_MEMORY_DEVICE);
    return GDRT_OK;
}

static gdrt_status_t take_and_fail(gdrt_task_t *task)
{
    const gdrt_memory_t memory = *(const gdrt_memory_t *)gdrt_task_args(task);
    void *block;
    TRY(gdrt_task_alloc(task, memory, 50 * KIB, &block));
    fill_memory(task, block, pattern_of(1, 50 * KIB), memory);
    REQUIRE(task, gdrt_task_alloc(task, memory, SIZE_MAX, &block) == GDRT_ERR_MEMORY);
    return gdrt_task_alloc(task, memory, UINT64_C(1) << 50, &block);
}

static gdrt_status_t misuse_blocks(gdrt_task_t *task)
{
    void *block, *output;
    const void *input;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &input, NULL));
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, 2 * KIB, &output));
    pattern_fill(pattern_of(1, 2 * KIB), output);
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_HOST, 2 * KIB, &block));
    void *const foreign[] = {&block, output, (void *)input, (char *)block + 64};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        REQUIRE(task,
                failed_with(gdrt_task_free(task, foreign[i]), GDRT_ERR_INVALID, "gdrt_task_free"));
    TRY(gdrt_task_free(task, block));
    REQUIRE(task, failed_with(gdrt_task_free(task, block), GDRT_ERR_INVALID, "gdrt_task_free"));
    REQUIRE(task, failed_with(gdrt_task_alloc(task, GDRT_MEMORY_HOST, 8, NULL), GDRT_ERR_INVALID,
                              "NULL"));
    REQUIRE(task, failed_with(gdrt_task_alloc(task, (gdrt_memory_t)7, 8, &block), GDRT_ERR_INVALID,
                              "memory"));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("fill_blocks", fill_blocks);
    gdrt_register("make_by_way_of_a_block", make_by_way_of_a_block);
    gdrt_register("take_and_fail", take_and_fail);
    gdrt_register("misuse_blocks", misuse_blocks);
}

TEST(blocks_of_any_size_are_aligned_and_apart)
{
    for (EACH_MEMORY(memory)) {
        gdrt_future_t **outputs = new_futures(N_BLOCKS);
        assert_ok(gdrt_submit(rt,
                              &GDRT_TASK_DESC(.kind = "fill_blocks", .args = &memory,
                                              .args_size = sizeof memory, .n_outputs = N_BLOCKS),
                              outputs));
        for (uint32_t i = 0; i < N_BLOCKS; i++)
            assert_pattern(outputs[i], block_pattern(i));
    }
}

TEST(a_freed_block_is_not_reused_under_work_that_is_still_queued)
{
    gdrt_future_t **outputs = new_futures(40);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "make_by_way_of_a_block", .where = LAST_WORKER),
                       NULL, 0, 40, outputs));
    for (uint64_t i = 0; i < 40; i++)
        assert_pattern(outputs[i], pattern_of(i, 8 * KIB));
}

TEST(too_much_is_out_of_memory_and_a_failed_task_keeps_nothing)
{
    for (EACH_MEMORY(memory))
        assert_fails(
            outcome(submit_one(rt, "take_and_fail", ANY_WORKER, NULL, &memory, sizeof memory)),
            GDRT_ERR_MEMORY, "take_and_fail", "requested");
}

TEST(a_foreign_pointer_a_second_free_and_bad_arguments_are_refused)
{
    gdrt_future_t *input =
        keep(submit_make(rt, ANY_WORKER, pattern_of(2, 2 * KIB), GDRT_MEMORY_HOST));
    assert_pattern(keep(submit_one(rt, "misuse_blocks", ANY_WORKER, input, NULL, 0)),
                   pattern_of(1, 2 * KIB));
    assert_pattern(input, pattern_of(2, 2 * KIB));
}

static const struct CMUnitTest tests[] = {
    ENTRY(blocks_of_any_size_are_aligned_and_apart),
    ENTRY(a_freed_block_is_not_reused_under_work_that_is_still_queued),
    ENTRY(too_much_is_out_of_memory_and_a_failed_task_keeps_nothing),
    ENTRY(a_foreign_pointer_a_second_free_and_bad_arguments_are_refused),
};

const suite_t working_memory_suite = {"working-memory", tests, COUNT_OF(tests), register_kinds};
