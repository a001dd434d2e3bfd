/* Tasks whose work goes on after their functions have returned. On host workers it does not, and
 * the results must be the same. */
#include "holds.h"

#include <stdio.h>

enum { DEFAULT_STREAMS = 4, SIZE = 24 * KIB };

typedef struct stall {
    char started[32], resume[32]; /* flags */
    pattern_t pattern;
} stall_t;

/* Output 0 is filled only after the flag. Output 1 is the stream's address. */
static gdrt_status_t make_late(gdrt_task_t *task)
{
    const stall_t *stall = gdrt_task_args(task);
    void *stream = gdrt_task_stream(task), *address;
    stall_stream(task, stall->resume);
    TRY(output_pattern(task, 0, stall->pattern, GDRT_MEMORY_DEVICE));
    TRY(gdrt_task_output(task, 1, GDRT_MEMORY_HOST, sizeof(uint64_t), &address));
    *(uint64_t *)address = (uintptr_t)stream;
    flag_raise(stall->started);
    return GDRT_OK;
}

/* Passes on an input that its maker's stream may not have filled yet. */
static gdrt_status_t forward_whole(gdrt_task_t *task)
{
    return gdrt_task_forward(task, 0, 0, 0, SIZE);
}

static void register_kinds(void)
{
    gdrt_register("make_late", make_late);
    gdrt_register("forward_whole", forward_whole);
}

static stall_t new_stall(void)
{
    static unsigned serial;
    stall_t stall = {.pattern = pattern_of(++serial, SIZE)};
    snprintf(stall.started, sizeof stall.started, "stall-%u-started", serial);
    snprintf(stall.resume, sizeof stall.resume, "stall-%u", serial);
    return stall;
}

/* CUDA loads a kernel at its first launch, and may wait for a stalled stream to do so. */
static void load_kernels(void)
{
    for (uint32_t where = FIRST_WORKER; where <= LAST_WORKER; where++) {
        gdrt_future_t *made = keep(submit_make(rt, where, pattern_of(1, 8), GDRT_MEMORY_DEVICE));
        assert_ok(outcome(submit_copy(rt, where, made, GDRT_MEMORY_DEVICE)));
    }
}

static gdrt_future_t **submit_late(const stall_t *stall, uint32_t where)
{
    gdrt_future_t **outputs = new_futures(2);
    assert_ok(
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "make_late", .args = stall, .args_size = sizeof *stall,
                                    .n_outputs = 2, .where = where),
                    outputs));
    return outputs;
}

static void need_gpus(void)
{
    if (!workers_have_gpus()) {
        print_message("host workers have no streams\n");
        skip();
    }
}

TEST(several_tasks_are_in_flight_on_one_gpu_each_on_a_stream_of_its_own)
{
    need_gpus();
    load_kernels();
    stall_t stalls[DEFAULT_STREAMS];
    gdrt_future_t **outputs[DEFAULT_STREAMS];
    for (size_t i = 0; i < DEFAULT_STREAMS; i++) {
        stalls[i] = new_stall();
        outputs[i] = submit_late(&stalls[i], LAST_WORKER);
    }
    bool all_in_flight = true;
    for (size_t i = 0; i < DEFAULT_STREAMS; i++)
        all_in_flight = all_in_flight && flag_await(stalls[i].started);
    for (size_t i = 0; i < DEFAULT_STREAMS; i++) {
        all_in_flight &= gdrt_wait(outputs[i][1], 0) == GDRT_ERR_TIMEOUT;
        flag_raise(stalls[i].resume);
    }
    assert_true(all_in_flight);
    for (size_t i = 0; i < DEFAULT_STREAMS; i++) {
        assert_pattern(outputs[i][0], stalls[i].pattern);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(value_of(outputs[i][1]), value_of(outputs[j][1]));
    }
}

TEST(every_reader_of_a_late_output_sees_its_final_bytes)
{
    load_kernels();
    const stall_t stall = new_stall();
    gdrt_future_t *late = submit_late(&stall, FIRST_WORKER)[0];
    const uint32_t places[] = {FIRST_WORKER, ANY_WORKER, LAST_WORKER};
    gdrt_future_t **readers = new_futures(3 * COUNT_OF(places));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        for (EACH_MEMORY(memory))
            readers[3 * i + memory] = submit_copy(rt, places[i], late, memory);
        readers[3 * i + 2] = submit_one(rt, "forward_whole", places[i], late, NULL, 0);
    }
    assert_true(flag_await(stall.started));
    flag_raise(stall.resume);
    for (size_t i = 0; i < 3 * COUNT_OF(places); i++)
        assert_pattern(readers[i], stall.pattern);
    assert_pattern(late, stall.pattern);
}

TEST(a_chain_of_kernels_that_waited_on_its_worker_keeps_its_order)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    hold_worker(FIRST_WORKER);
    gdrt_future_t *last = submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE);
    for (uint64_t link = 0; link < 30; link++) {
        gdrt_future_t *next = link % 7 == 3
                                  ? submit_one(rt, "forward_whole", FIRST_WORKER, last, NULL, 0)
                                  : submit_copy(rt, FIRST_WORKER, last, link % 10 != 9);
        gdrt_release(last);
        last = next;
    }
    settle();
    end_holds();
    assert_pattern(keep(last), pattern);
}

TEST(tasks_on_different_streams_share_the_upload_of_one_input)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    gdrt_future_t *input = keep(gdrt_put(rt, bytes_of(pattern), SIZE)), **copies = new_futures(12);
    hold_worker(LAST_WORKER);
    for (size_t i = 0; i < 12; i++)
        copies[i] = submit_copy(rt, LAST_WORKER, input, GDRT_MEMORY_DEVICE);
    end_holds();
    for (size_t i = 12; i-- > 0;)
        assert_pattern(copies[i], pattern);
}

TEST(an_output_is_ready_while_the_next_task_holds_the_thread)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    gdrt_future_t *first = hold_worker(LAST_WORKER);
    gdrt_future_t *made = keep(submit_make(rt, LAST_WORKER, pattern, GDRT_MEMORY_DEVICE));
    submit_kept(GDRT_TASK_DESC(.kind = "hold", .args = "thread-held",
                               .args_size = sizeof "thread-held", .where = LAST_WORKER,
                               .priority = -1));
    settle();
    end_hold(first);
    assert_true(await_holding("thread-held"));
    const gdrt_status_t status = gdrt_wait(made, PATIENCE_SECONDS / 2);
    flag_raise("thread-held");
    assert_ok(status);
    assert_pattern(made, pattern);
}

TEST(a_task_cancelled_in_flight_spoils_no_memory_of_later_ones)
{
    load_kernels();
    const stall_t stall = new_stall();
    gdrt_future_t *late = submit_late(&stall, LAST_WORKER)[0], **others = new_futures(8);
    assert_true(flag_await(stall.started));
    assert_ok(gdrt_cancel(late));
    for (uint64_t i = 0; i < 8; i++)
        others[i] = submit_make(rt, LAST_WORKER, pattern_of(~i, SIZE), GDRT_MEMORY_DEVICE);
    const gdrt_status_t status = gdrt_wait(late, 0.01);
    flag_raise(stall.resume);
    assert_true(status == GDRT_ERR_CANCELLED || status == GDRT_ERR_TIMEOUT || !workers_have_gpus());
    for (uint64_t i = 0; i < 8; i++)
        assert_pattern(others[i], pattern_of(~i, SIZE));
}

static const struct CMUnitTest tests[] = {
    ENTRY(several_tasks_are_in_flight_on_one_gpu_each_on_a_stream_of_its_own),
    ENTRY(every_reader_of_a_late_output_sees_its_final_bytes),
    ENTRY(a_chain_of_kernels_that_waited_on_its_worker_keeps_its_order),
    ENTRY(tasks_on_different_streams_share_the_upload_of_one_input),
    ENTRY(an_output_is_ready_while_the_next_task_holds_the_thread),
    ENTRY(a_task_cancelled_in_flight_spoils_no_memory_of_later_ones),
};

const suite_t stream_suite = {"streams", tests, COUNT_OF(tests), register_kinds};
