/* One task for each item of an array, or for each of several futures. */
#include "blends.h"
#include "holds.h"

enum { COUNT = 500 };

static gdrt_status_t tell_index(gdrt_task_t *task)
{
    const uint64_t index = gdrt_task_index(task);
    return gdrt_task_return(task, &index, sizeof index);
}

static gdrt_status_t echo_item(gdrt_task_t *task)
{
    REQUIRE(task, (uintptr_t)gdrt_task_args(task) % _Alignof(max_align_t) == 0);
    return gdrt_task_return(task, gdrt_task_args(task), gdrt_task_args_size(task));
}

static void register_kinds(void)
{
    gdrt_register("tell_index", tell_index);
    gdrt_register("echo_item", echo_item);
}

/* Future i gives blend_of(i). */
static gdrt_future_t **map_blends(gdrt_task_desc_t desc)
{
    uint64_t seeds[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        seeds[i] = i;
    desc.kind = "blend";
    gdrt_future_t **outputs = new_futures((size_t)COUNT * (desc.n_outputs ? desc.n_outputs : 1));
    assert_ok(gdrt_map(rt, &desc, seeds, sizeof *seeds, COUNT, outputs));
    return outputs;
}

static gdrt_task_desc_t blend_desc(const uint64_t *seed, uint32_t n_outputs)
{
    return GDRT_TASK_DESC(.kind = "blend", .args = seed, .args_size = sizeof *seed,
                          .n_outputs = n_outputs);
}

TEST(each_task_gets_an_aligned_copy_of_its_item)
{
    static const uint64_t item_sizes[] = {1, 3, 24, KIB + 1, 70 * KIB};
    for (size_t size = 0; size < COUNT_OF(item_sizes); size++) {
        const uint64_t item_size = item_sizes[size], count = 20;
        const pattern_t all = pattern_of(size, item_size * count);
        uint8_t *items = bytes_of(all);
        gdrt_future_t **echoes = new_futures(count);
        assert_ok(
            gdrt_map(rt, &GDRT_TASK_DESC(.kind = "echo_item"), items, item_size, count, echoes));
        memset(items, 0, all.size);
        for (uint64_t i = 0; i < count; i++)
            assert_pattern(echoes[i], pattern_slice(all, i * item_size, item_size));
    }
}

TEST(without_items_each_task_has_its_index_and_the_common_arguments)
{
    const pattern_t args = pattern_of(1, 40);
    gdrt_future_t **indexes = new_futures(COUNT), **echoes = new_futures(COUNT);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "tell_index"), NULL, 0, COUNT, indexes));
    assert_ok(gdrt_map(
        rt, &GDRT_TASK_DESC(.kind = "echo_item", .args = bytes_of(args), .args_size = args.size),
        NULL, 0, COUNT, echoes));
    for (uint64_t i = 0; i < COUNT; i++) {
        assert_int_equal(value_of(indexes[i]), i);
        assert_pattern(echoes[i], args);
    }
}

TEST(a_map_of_nothing_writes_nothing)
{
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "tell_index");
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), *output = NULL;
    assert_ok(gdrt_map(rt, &desc, "x", 1, 0, &output));
    assert_ok(gdrt_map_futures(rt, &desc, &input, 0, &output));
    assert_null(output);
    assert_ok(gdrt_map(rt, &desc, NULL, 8, 0, NULL));
    assert_ok(gdrt_map_futures(rt, &desc, NULL, 0, NULL));
}

TEST(several_outputs_come_task_by_task)
{
    gdrt_future_t **outputs = map_blends(GDRT_TASK_DESC(.n_outputs = 3));
    for (uint64_t i = 0; i < 3 * COUNT; i++)
        assert_int_equal(value_of(outputs[i]), blend_of(i / 3) + i % 3);
}

TEST(every_task_waits_for_the_common_inputs)
{
    gdrt_future_t *inputs[] = {submit_blend(rt, ANY_WORKER, 1, hold_worker(FIRST_WORKER)),
                               submit_blend(rt, ANY_WORKER, 2, NULL)};
    const uint64_t values[] = {blend_of(1), blend_of(2)};
    gdrt_future_t **outputs = map_blends(GDRT_TASK_DESC(.inputs = inputs, .n_inputs = 2));
    gdrt_release(inputs[0]);
    gdrt_release(inputs[1]);
    size_t first;
    assert_int_equal(gdrt_wait_any(outputs, COUNT, 0, &first), GDRT_ERR_TIMEOUT);
    end_holds();
    for (uint64_t i = 0; i < COUNT; i++)
        assert_int_equal(value_of(outputs[i]), blend_all(i, values, 2));
}

TEST(a_pinned_map_stays_on_its_worker)
{
    gdrt_future_t **outputs = new_futures(COUNT);
    identity_t *identities = keep_memory(allocate(COUNT, sizeof *identities));
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "identify", .where = LAST_WORKER), NULL, 0,
                       COUNT, outputs));
    assert_ok(gdrt_gather(outputs, COUNT, identities, COUNT * sizeof *identities));
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(GDRT_ON_WORKER(identities[i].worker), LAST_WORKER);
}

TEST(each_task_of_a_map_fails_and_is_retried_on_its_own)
{
    flaky_t items[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        items[i] = (flaky_t){i, i % 3};
    gdrt_future_t **outputs = new_futures(COUNT);
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "flaky_blend", .retries = 1), items,
                       sizeof *items, COUNT, outputs));
    for (uint64_t i = 0; i < COUNT; i++) {
        if (i % 3 < 2)
            assert_int_equal(value_of(outputs[i]), blend_of(i));
        else
            assert_fails(gdrt_wait(outputs[i], PATIENCE_SECONDS), GDRT_ERR_TASK, "attempt 1");
    }
}

TEST(a_failure_names_the_tasks_index)
{
    gdrt_future_t **failed = new_futures(3);
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "fail_on_request"), "a\0b\0c", 2, 3, failed);
    assert_fails(gdrt_wait(failed[0], PATIENCE_SECONDS), GDRT_ERR_TASK, "at index 0: a");
    assert_fails(gdrt_wait(failed[2], PATIENCE_SECONDS), GDRT_ERR_TASK, "at index 2: c");
}

TEST(a_mapped_future_comes_before_the_common_inputs)
{
    const uint64_t seed = 9;
    gdrt_future_t *common = keep(submit_blend(rt, ANY_WORKER, seed, NULL));
    gdrt_future_t **inputs = map_blends(GDRT_TASK_DESC());
    gdrt_future_t **outputs = new_futures(2 * COUNT), **indexes = new_futures(COUNT);
    gdrt_task_desc_t desc = blend_desc(&seed, 2);
    desc.inputs = &common;
    desc.n_inputs = 1;
    assert_ok(gdrt_map_futures(rt, &desc, inputs, COUNT, outputs));
    assert_ok(gdrt_map_futures(rt, &GDRT_TASK_DESC(.kind = "tell_index"), inputs, COUNT, indexes));
    for (uint64_t i = 0; i < 2 * COUNT; i++) {
        const uint64_t values[] = {blend_of(i / 2), blend_of(seed)};
        assert_int_equal(value_of(outputs[i]), blend_all(seed, values, 2) + i % 2);
        assert_int_equal(value_of(indexes[i / 2]), i / 2);
    }
}

TEST(the_outputs_may_overwrite_the_mapped_futures)
{
    const uint64_t seed = 9;
    for (uint32_t n_outputs = 1; n_outputs <= 2; n_outputs++) {
        const gdrt_task_desc_t desc = blend_desc(&seed, n_outputs);
        gdrt_future_t **inputs = map_blends(GDRT_TASK_DESC()), *both[2 * COUNT];
        memcpy(both, inputs, COUNT * sizeof(gdrt_future_t *));
        assert_ok(gdrt_map_futures(rt, &desc, both, COUNT, both));
        keep_all(both, (size_t)n_outputs * COUNT);
        for (uint64_t i = 0; i < (size_t)n_outputs * COUNT; i++)
            assert_int_equal(value_of(both[i]),
                             blend_with(seed, blend_of(i / n_outputs)) + i % n_outputs);
    }
}

TEST(a_failed_future_fails_only_its_own_task)
{
    const uint64_t seed = 9;
    const gdrt_task_desc_t desc = blend_desc(&seed, 1);
    gdrt_future_t *inputs[] = {keep(submit_blend(rt, ANY_WORKER, 0, NULL)),
                               keep(submit_fail(rt, ANY_WORKER, "the second")),
                               keep(gdrt_call(rt, "no_such_kind", NULL, 0)),
                               keep(submit_blend(rt, ANY_WORKER, 3, NULL))};
    gdrt_future_t **outputs = new_futures(COUNT_OF(inputs));
    gdrt_map_futures(rt, &desc, inputs, COUNT_OF(inputs), outputs);
    assert_fails(gdrt_wait(outputs[1], PATIENCE_SECONDS), GDRT_ERR_TASK, "the second");
    assert_fails(gdrt_wait(outputs[2], PATIENCE_SECONDS), GDRT_ERR_INVALID, "no_such_kind");
    assert_int_equal(value_of(outputs[0]), blend_with(seed, blend_of(0)));
    assert_int_equal(value_of(outputs[3]), blend_with(seed, blend_of(3)));
}

TEST(a_map_may_have_50000_tasks)
{
    enum { MANY = 50000 };
    gdrt_future_t **outputs = new_futures(MANY);
    uint64_t *indexes = keep_memory(allocate(MANY, sizeof *indexes));
    assert_ok(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "tell_index"), NULL, 0, MANY, outputs));
    assert_ok(gdrt_gather(outputs, MANY, indexes, MANY * sizeof *indexes));
    for (uint64_t i = 0; i < MANY; i++)
        assert_int_equal(indexes[i], i);
}

TEST(an_array_of_any_futures_is_released_at_once)
{
    const pattern_t pattern = pattern_of(1, 2 * KIB);
    gdrt_future_t *futures[3 * COUNT] = {0};
    assert_ok(gdrt_map(
        rt,
        &GDRT_TASK_DESC(.kind = "echo_item", .args = bytes_of(pattern), .args_size = pattern.size),
        NULL, 0, COUNT, futures));
    assert_ok(gdrt_wait_all(futures, COUNT, PATIENCE_SECONDS));
    gdrt_future_t *retained = keep(gdrt_retain(futures[7]));
    futures[COUNT + 1] = gdrt_retain(futures[8]);
    futures[COUNT + 2] = gdrt_call(rt, "no_such_kind", NULL, 0);
    futures[COUNT + 3] = submit_fail(rt, ANY_WORKER, "unheard");
    futures[COUNT + 4] = gdrt_publish(rt, bytes_of(pattern), pattern.size, GDRT_MEMORY_HOST, NULL);
    futures[COUNT + 5] = gdrt_withdraw(gdrt_retain(futures[COUNT + 4]));
    gdrt_future_t *withdrawn = gdrt_withdraw(gdrt_retain(futures[COUNT + 4]));
    assert_ok(
        gdrt_map(rt, &GDRT_TASK_DESC(.kind = "tell_index"), NULL, 0, COUNT, futures + 2 * COUNT));
    gdrt_release_all(futures, COUNT_OF(futures));
    gdrt_release_all(NULL, COUNT);
    assert_ok(outcome(withdrawn));
    assert_pattern(retained, pattern);
}

static const struct CMUnitTest tests[] = {
    ENTRY(each_task_gets_an_aligned_copy_of_its_item),
    ENTRY(without_items_each_task_has_its_index_and_the_common_arguments),
    ENTRY(a_map_of_nothing_writes_nothing),
    ENTRY(several_outputs_come_task_by_task),
    ENTRY(every_task_waits_for_the_common_inputs),
    ENTRY(a_pinned_map_stays_on_its_worker),
    ENTRY(each_task_of_a_map_fails_and_is_retried_on_its_own),
    ENTRY(a_failure_names_the_tasks_index),
    ENTRY(a_mapped_future_comes_before_the_common_inputs),
    ENTRY(the_outputs_may_overwrite_the_mapped_futures),
    ENTRY(a_failed_future_fails_only_its_own_task),
    ENTRY(a_map_may_have_50000_tasks),
    ENTRY(an_array_of_any_futures_is_released_at_once),
};

const suite_t map_suite = {"maps", tests, COUNT_OF(tests), register_kinds};
