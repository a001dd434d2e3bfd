/* Data that somebody points into stays where it is, while all around it is spilled and overwritten.
 */
#include "pressure.h"

#include <gdrt/arrow.h>
#include <gdrt/arrow_abi.h>

enum { SIZE = 200 * KIB };

static const pattern_t held = {.start = 12345, .size = SIZE};

/* Writes over all the memory that can be had, several times. */
static gdrt_status_t churn(gdrt_task_t *task, uint32_t output)
{
    for (EACH_MEMORY(memory)) {
        window_t window;
        TRY(window_take(task, memory, &window));
        fill_memory(task, window.data, pattern_of(memory, window.size), memory);
        for (size_t done = 0; done < 2 * gdrt_task_budget(task, memory); done += window.size)
            TRY(gdrt_task_append(task, output + memory, memory, window.data, window.size));
        TRY(gdrt_task_free(task, window.data));
    }
    return GDRT_OK;
}

static gdrt_status_t churn_beside_pointers(gdrt_task_t *task)
{
    const gdrt_memory_t memory = *(const gdrt_memory_t *)gdrt_task_args(task);
    const void *input, *again;
    void *output, *scratch;
    TRY(gdrt_task_input(task, 0, memory, &input, NULL));
    TRY(gdrt_task_output(task, 0, memory, SIZE, &output));
    TRY(gdrt_task_alloc(task, memory, SIZE, &scratch));
    fill_memory(task, output, held, memory);
    fill_memory(task, scratch, held, memory);
    TRY(churn(task, 1));
    REQUIRE(task, memory_holds(task, input, memory, held));
    REQUIRE(task, memory_holds(task, output, memory, held));
    REQUIRE(task, memory_holds(task, scratch, memory, held));
    TRY(gdrt_task_input(task, 0, memory, &again, NULL));
    REQUIRE(task, again == input);
    return GDRT_OK;
}

static gdrt_status_t churn_beside_export(gdrt_task_t *task)
{
    const gdrt_memory_t memory = *(const gdrt_memory_t *)gdrt_task_args(task);
    struct ArrowDeviceArray exported;
    TRY(gdrt_task_input_arrow_device(task, 0, memory, NULL, &exported));
    const gdrt_status_t status = churn(task, 1);
    const bool is_whole = memory_holds(task, exported.array.children[0]->buffers[1], memory, held);
    exported.array.release(&exported.array);
    REQUIRE(task, is_whole);
    return status;
}

/* The kernel that fills its output runs only after the flag. */
static gdrt_status_t fill_late(gdrt_task_t *task)
{
    stall_stream(task, "fill");
    TRY(output_pattern(task, 0, held, GDRT_MEMORY_DEVICE));
    flag_raise("filler-returns");
    return GDRT_OK;
}

/* Nothing but the late output can make room for this. */
static gdrt_status_t claim_the_gpu(gdrt_task_t *task)
{
    void *block;
    const size_t size = gdrt_task_budget(task, GDRT_MEMORY_DEVICE);
    flag_raise("claimer-starts");
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, size, &block));
    fill_memory(task, block, pattern_of(1, size), GDRT_MEMORY_DEVICE);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("churn_beside_pointers", churn_beside_pointers);
    gdrt_register("churn_beside_export", churn_beside_export);
    gdrt_register("fill_late", fill_late);
    gdrt_register("claim_the_gpu", claim_the_gpu);
}

static gdrt_future_t *churn_beside(const char *kind, gdrt_future_t *input, gdrt_memory_t memory)
{
    const uint64_t before = spilled_from(FIRST_WORKER, memory);
    gdrt_future_t **outputs = new_futures(3);
    assert_ok(gdrt_submit(rt,
                          &GDRT_TASK_DESC(.kind = kind, .args = &memory, .args_size = sizeof memory,
                                          .inputs = &input, .n_inputs = 1, .n_outputs = 3,
                                          .where = FIRST_WORKER),
                          outputs));
    assert_ok(gdrt_wait(outputs[0], PATIENCE_SECONDS));
    assert_true(spilled_from(FIRST_WORKER, memory) > before);
    return outputs[0];
}

static gdrt_table_t *held_as_table(void)
{
    const gdrt_type_t type = GDRT_UINT8;
    const void *data = bytes_of(held);
    return keep_table(gdrt_table_from_batch(rt,
                                            &GDRT_BATCH(.n_rows = SIZE, .n_columns = 1,
                                                        .names = GDRT_NAMES("byte"), .types = &type,
                                                        .data = &data),
                                            1));
}

TEST(a_tasks_input_output_and_working_memory_stay)
{
    for (EACH_MEMORY(memory)) {
        gdrt_future_t *input = keep(submit_make(rt, FIRST_WORKER, held, memory));
        assert_result(churn_beside("churn_beside_pointers", input, memory), held);
        crowd_out(FIRST_WORKER); /* so that the input now comes back from disk */
        assert_result(churn_beside("churn_beside_pointers", input, memory), held);
    }
}

TEST(a_tasks_arrow_export_stays)
{
    gdrt_future_t *partition = keep(gdrt_table_partition(held_as_table(), 0));
    for (EACH_MEMORY(memory))
        churn_beside("churn_beside_export", partition, memory);
}

/* The driver's memory is the first worker's in a job of one rank. Puts fill it in any job. */
static void crowd_the_driver(void)
{
    const pattern_t pattern = pattern_of(1, budget_of(FIRST_WORKER, GDRT_MEMORY_HOST) / 4);
    const uint8_t *bytes = bytes_of(pattern);
    for (int i = 0; i < 8; i++)
        assert_ok(outcome(gdrt_put(rt, bytes, pattern.size)));
    crowd_out(FIRST_WORKER);
}

TEST(the_drivers_views_and_exports_stay)
{
    gdrt_future_t *made = keep(submit_make(rt, FIRST_WORKER, held, GDRT_MEMORY_HOST));
    const void *view, *again;
    size_t size;
    gdrt_batch_t batch = GDRT_BATCH();
    struct ArrowArray exported;
    assert_ok(gdrt_view(made, &view, &size));
    assert_ok(gdrt_table_view(held_as_table(), 0, &batch));
    assert_ok(gdrt_table_to_arrow(held_as_table(), 0, NULL, &exported));
    crowd_the_driver();
    const uint64_t right = pattern_match(held, exported.children[0]->buffers[1]);
    exported.release(&exported);
    assert_int_equal(right, SIZE);
    assert_int_equal(pattern_match(held, batch.data[0]), SIZE);
    assert_int_equal(pattern_match(held, view), SIZE);
    assert_ok(gdrt_view(made, &again, &size));
    assert_ptr_equal(again, view);
}

TEST(an_output_that_a_stream_fills_late_is_spilled_with_its_final_bytes)
{
    if (!workers_have_gpus()) {
        print_message("host workers have no streams\n");
        skip();
    }
    /* CUDA loads a kernel at its first launch, and may wait for a stalled stream to do so. */
    assert_ok(outcome(submit_make(rt, FIRST_WORKER, pattern_of(1, 8), GDRT_MEMORY_DEVICE)));
    const uint64_t before = spilled_from(FIRST_WORKER, GDRT_MEMORY_DEVICE);
    gdrt_future_t *late = keep(submit_one(rt, "fill_late", FIRST_WORKER, NULL, NULL, 0));
    assert_true(flag_await("filler-returns"));
    gdrt_future_t *claim = keep(submit_one(rt, "claim_the_gpu", FIRST_WORKER, NULL, NULL, 0));
    assert_true(flag_await("claimer-starts"));
    const gdrt_status_t too_early = gdrt_wait(claim, 0.05);
    flag_raise("fill");
    assert_int_equal(too_early, GDRT_ERR_TIMEOUT);
    assert_ok(gdrt_wait(claim, PATIENCE_SECONDS));
    assert_in_range(spilled_from(FIRST_WORKER, GDRT_MEMORY_DEVICE) - before, SIZE, UINT64_MAX);
    assert_result(late, held);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_tasks_input_output_and_working_memory_stay),
    ENTRY(a_tasks_arrow_export_stays),
    ENTRY(the_drivers_views_and_exports_stay),
    ENTRY(an_output_that_a_stream_fills_late_is_spilled_with_its_final_bytes),
};

const suite_t pin_suite = {"pins", tests, COUNT_OF(tests), register_kinds};
