/* Reading inputs by range and appending to outputs, rightly and wrongly. */
#include "pressure.h"

enum { SMALL = 5000, N_READS = 60 };

static gdrt_status_t tell_budget(gdrt_task_t *task)
{
    const uint64_t budget = gdrt_task_budget(task, *(const gdrt_memory_t *)gdrt_task_args(task));
    return gdrt_task_return(task, &budget, sizeof budget);
}

static gdrt_status_t read_at_random(gdrt_task_t *task)
{
    const pattern_t *whole = gdrt_task_args(task);
    for (EACH_MEMORY(memory)) {
        window_t window;
        TRY(window_take(task, memory, &window));
        for (uint64_t i = 0; i < N_READS; i++) {
            const uint64_t size = draw(i, 0, i % 2 ? window.size : 9);
            const uint64_t last = whole->size - size;
            const uint64_t offset = i % 7 == 0 ? last : draw(i, 1, last);
            TRY(gdrt_task_read(task, 0, offset, memory, window.data, size));
            REQUIRE(task,
                    memory_holds(task, window.data, memory, pattern_slice(*whole, offset, size)));
        }
        TRY(gdrt_task_free(task, window.data));
    }
    return GDRT_OK;
}

/* To two outputs by turns, in parts of any size, and from either memory. */
static gdrt_status_t append_at_random(gdrt_task_t *task)
{
    const pattern_t *wholes = gdrt_task_args(task);
    window_t windows[2];
    for (EACH_MEMORY(memory))
        TRY(window_take(task, memory, &windows[memory]));
    uint64_t done[2] = {0};
    for (uint64_t i = 0; done[0] < wholes[0].size || done[1] < wholes[1].size; i++) {
        const uint32_t output = i % 2;
        const window_t window = windows[draw(i, 0, 2)];
        const uint64_t wanted = draw(i, 1, draw(i, 2, 2) ? window.size : 9);
        const uint64_t left = wholes[output].size - done[output];
        const uint64_t size = wanted < left ? wanted : left;
        fill_memory(task, window.data, pattern_slice(wholes[output], done[output], size),
                    window.memory);
        TRY(gdrt_task_append(task, output, window.memory, window.data, size));
        done[output] += size;
    }
    return GDRT_OK;
}

/* In one call, from memory of its own. */
static gdrt_status_t append_at_once(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    uint8_t *bytes = allocate(pattern->size, 1);
    pattern_fill(*pattern, bytes);
    const gdrt_status_t status = gdrt_task_append(task, 0, GDRT_MEMORY_HOST, bytes, pattern->size);
    free(bytes);
    return status;
}

static gdrt_status_t read_at_once(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    const window_t window = {allocate(pattern->size, 1), pattern->size, GDRT_MEMORY_HOST};
    const gdrt_status_t status = scan_input(task, 0, *pattern, window);
    free(window.data);
    return status;
}

static gdrt_status_t append_then_fail(gdrt_task_t *task)
{
    TRY(append_at_once(task));
    return gdrt_task_attempt(task) ? GDRT_OK : gdrt_task_fail(task, "the first attempt gave up");
}

#define REFUSED(task, call, text) REQUIRE(task, failed_with(call, GDRT_ERR_INVALID, text))

static gdrt_status_t misread(gdrt_task_t *task)
{
    const gdrt_memory_t host = GDRT_MEMORY_HOST;
    uint8_t out[8];
    REQUIRE(task, gdrt_task_input_size(task, 0) == SMALL);
    REQUIRE(task, gdrt_task_input_size(task, 1) == 0 && gdrt_task_input_size(NULL, 0) == 0);
    REFUSED(task, gdrt_task_read(NULL, 0, 0, host, out, 1), "gdrt_task_read");
    REFUSED(task, gdrt_task_read(task, 1, 0, host, out, 1), "input 1");
    REFUSED(task, gdrt_task_read(task, 0, 0, (gdrt_memory_t)7, out, 1), "7");
    REFUSED(task, gdrt_task_read(task, 0, 0, host, NULL, 1), "NULL");
    REFUSED(task, gdrt_task_read(task, 0, SMALL - 7, host, out, 8), "5000");
    REFUSED(task, gdrt_task_read(task, 0, SMALL + 1, host, out, 0), "5000");
    REFUSED(task, gdrt_task_read(task, 0, SIZE_MAX, host, out, 2), "5000");
    REFUSED(task, gdrt_task_read(task, 0, 2, host, out, SIZE_MAX), "5000");
    return gdrt_task_read(task, 0, SMALL, host, NULL, 0);
}

/* Leaves "ab" in output 0. */
static gdrt_status_t misappend(gdrt_task_t *task)
{
    const gdrt_memory_t host = GDRT_MEMORY_HOST;
    void *made;
    TRY(gdrt_task_append(task, 0, host, "a", 1));
    TRY(gdrt_task_output(task, 1, host, 1, &made));
    *(char *)made = 'x';
    REFUSED(task, gdrt_task_append(NULL, 0, host, "x", 1), "gdrt_task_append");
    REFUSED(task, gdrt_task_append(task, 2, host, "x", 1), "output 2");
    REFUSED(task, gdrt_task_append(task, 0, (gdrt_memory_t)7, "x", 1), "7");
    REFUSED(task, gdrt_task_append(task, 0, host, NULL, 1), "NULL");
    REFUSED(task, gdrt_task_append(task, 1, host, "x", 1), "output 1");
    REFUSED(task, gdrt_task_output(task, 0, host, 1, &made), "output 0");
    REFUSED(task, gdrt_task_return(task, "x", 1), "output 0");
    REFUSED(task, gdrt_task_forward(task, 0, 0, 0, 1), "output 0");
    TRY(gdrt_task_append(task, 0, host, NULL, 0));
    return gdrt_task_append(task, 0, host, "b", 1);
}

static void register_kinds(void)
{
    gdrt_register("tell_budget", tell_budget);
    gdrt_register("read_at_random", read_at_random);
    gdrt_register("append_at_random", append_at_random);
    gdrt_register("append_at_once", append_at_once);
    gdrt_register("read_at_once", read_at_once);
    gdrt_register("append_then_fail", append_then_fail);
    gdrt_register("misread", misread);
    gdrt_register("misappend", misappend);
}

static pattern_t beyond_memory(uint64_t seed)
{
    return pattern_of(seed, 3 * whole_budget_of(FIRST_WORKER) / 2 + seed);
}

static gdrt_future_t *with_pattern(const char *kind, uint32_t where, gdrt_future_t *input,
                                   pattern_t pattern)
{
    return submit_one(rt, kind, where, input, &pattern, sizeof pattern);
}

TEST(a_task_is_told_most_of_its_workers_budget)
{
    for (EACH_MEMORY(memory)) {
        const uint64_t budget = budget_of(LAST_WORKER, memory);
        gdrt_future_t *told =
            keep(submit_one(rt, "tell_budget", LAST_WORKER, NULL, &memory, sizeof memory));
        assert_in_range(value_of(told), budget - budget / 16, budget);
    }
}

TEST(any_range_can_be_read_wherever_it_is)
{
    for (EACH_MEMORY(memory)) {
        const pattern_t pattern = beyond_memory(memory);
        gdrt_future_t *large = keep(submit_append(rt, FIRST_WORKER, pattern, memory));
        assert_ok(outcome(with_pattern("read_at_random", FIRST_WORKER, large, pattern)));
        assert_ok(outcome(with_pattern("read_at_random", LAST_WORKER, large, pattern)));
    }
}

TEST(parts_of_any_size_and_memory_follow_each_other)
{
    const pattern_t wholes[] = {beyond_memory(1), pattern_of(2, 200 * KIB)};
    gdrt_future_t **outputs = new_futures(2);
    assert_ok(gdrt_submit(rt,
                          &GDRT_TASK_DESC(.kind = "append_at_random", .args = wholes,
                                          .args_size = sizeof wholes, .n_outputs = 2,
                                          .where = FIRST_WORKER),
                          outputs));
    assert_result(outputs[0], wholes[0]);
    assert_ok(outcome(submit_scan(rt, LAST_WORKER, outputs[0], wholes[0], GDRT_MEMORY_DEVICE)));
    assert_ok(outcome(submit_verify(rt, FIRST_WORKER, outputs[1], wholes[1])));
    assert_pattern(keep(submit_copy(rt, FIRST_WORKER, outputs[1], GDRT_MEMORY_DEVICE)), wholes[1]);
}

TEST(one_call_may_append_or_read_more_than_the_budget)
{
    const pattern_t pattern = beyond_memory(3);
    gdrt_future_t *large = keep(with_pattern("append_at_once", FIRST_WORKER, NULL, pattern));
    assert_ok(outcome(with_pattern("read_at_once", LAST_WORKER, large, pattern)));
}

TEST(ranges_of_ranges_outlive_their_whole)
{
    pattern_t pattern = beyond_memory(4);
    gdrt_future_t *range = submit_append(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE);
    for (uint32_t i = 0; i < 6; i++) {
        const uint64_t offset = pattern.size / 9 + i, size = pattern.size / 4 * 3;
        gdrt_future_t *whole = range;
        range = submit_range(rt, i < 4 ? FIRST_WORKER : LAST_WORKER, whole, offset, size);
        pattern = pattern_slice(pattern, offset, size);
        gdrt_release(whole);
    }
    assert_ok(outcome(range));
    crowd_out(LAST_WORKER);
    assert_result(range, pattern);
}

TEST(a_retry_starts_with_empty_outputs)
{
    const pattern_t pattern = beyond_memory(5);
    assert_result(submit_kept(GDRT_TASK_DESC(.kind = "append_then_fail", .args = &pattern,
                                             .args_size = sizeof pattern, .retries = 1)),
                  pattern);
}

TEST(results_of_every_worker_follow_each_other)
{
    const pattern_t pattern = beyond_memory(6);
    const size_t size = pattern.size * gdrt_worker_count(rt);
    gdrt_future_t *all =
        gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "append_at_once", .args = &pattern,
                                                .args_size = sizeof pattern));
    assert_ok(outcome(all));
    uint8_t *bytes = keep_memory(allocate(size, 1));
    assert_ok(gdrt_get(all, bytes, size));
    for (size_t offset = 0; offset < size; offset += pattern.size)
        assert_int_equal(pattern_match(pattern, bytes + offset), pattern.size);
}

TEST(bad_calls_are_refused_and_change_nothing)
{
    gdrt_future_t *input =
        keep(submit_append(rt, ANY_WORKER, pattern_of(7, SMALL), GDRT_MEMORY_HOST));
    assert_ok(outcome(submit_one(rt, "misread", ANY_WORKER, input, NULL, 0)));
    gdrt_future_t **outputs = new_futures(2);
    assert_ok(gdrt_submit(
        rt, &GDRT_TASK_DESC(.kind = "misappend", .inputs = &input, .n_inputs = 1, .n_outputs = 2),
        outputs));
    char made[3];
    assert_ok(gdrt_gather(outputs, 2, made, sizeof made));
    assert_memory_equal(made, "abx", sizeof made);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_is_told_most_of_its_workers_budget),
    ENTRY(any_range_can_be_read_wherever_it_is),
    ENTRY(parts_of_any_size_and_memory_follow_each_other),
    ENTRY(one_call_may_append_or_read_more_than_the_budget),
    ENTRY(ranges_of_ranges_outlive_their_whole),
    ENTRY(a_retry_starts_with_empty_outputs),
    ENTRY(results_of_every_worker_follow_each_other),
    ENTRY(bad_calls_are_refused_and_change_nothing),
};

const suite_t range_suite = {"ranges", tests, COUNT_OF(tests), register_kinds};
