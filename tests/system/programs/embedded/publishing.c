/* Tasks that read the caller's own buffers. One rank, hybrid or a client, runs these. */
#include "gpu.h"

enum { SIZE = 24 * KIB };

/* Around the size that travels in a control message, that nodes share, and that is staged at once.
 */
static const uint64_t sizes[] = {0, 1, KIB, KIB + 1, SIZE, MIB + 1};
static const uint64_t several_chunks = 4 * MIB + 3;

static gdrt_status_t locate(gdrt_task_t *task)
{
    const void *bytes;
    TRY(gdrt_task_input(task, 0, *(const gdrt_memory_t *)gdrt_task_args(task), &bytes, NULL));
    const uint64_t address = (uintptr_t)bytes;
    return gdrt_task_return(task, &address, sizeof address);
}

static gdrt_status_t try_to_publish(gdrt_task_t *task)
{
    static const char byte;
    gdrt_future_t *refused =
        gdrt_publish(gdrt_task_runtime(task), &byte, 1, GDRT_MEMORY_HOST, NULL);
    const gdrt_status_t status = gdrt_wait(refused, 0);
    gdrt_release(refused);
    REQUIRE(task, failed_with(status, GDRT_ERR_INVALID, "task"));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("locate", locate);
    gdrt_register("try_to_publish", try_to_publish);
}

static void take_back_and_free(gdrt_future_t *published, buffer_t buffer)
{
    assert_finishes(gdrt_withdraw(published));
    buffer_free(buffer);
}

TEST(a_task_on_the_same_rank_reads_the_buffer_itself)
{
    SKIP_IF(here() == ANY_WORKER, "a client runs no task");
    for (EACH_OWN_MEMORY(memory)) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            if (sizes[i] <= (memory == GDRT_MEMORY_HOST ? KIB : 0))
                continue; /* it travels in a control message */
            const buffer_t buffer = buffer_new(pattern_of(i, sizes[i]), memory);
            gdrt_future_t *published = publish(buffer, NULL);
            gdrt_future_t *address =
                keep(submit_one(rt, "locate", here(), published, &memory, sizeof memory));
            assert_int_equal(value_of(address), (uintptr_t)buffer.bytes);
            take_back_and_free(published, buffer);
        }
    }
}

TEST(every_worker_and_the_publisher_read_every_size)
{
    for (EACH_OWN_MEMORY(memory)) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const pattern_t pattern = pattern_of(i, sizes[i]);
            const buffer_t buffer = buffer_new(pattern, memory);
            gdrt_future_t *published = publish(buffer, NULL);
            for (EACH_WORKER(where)) {
                assert_finishes(submit_verify(rt, where, published, pattern));
                if (pattern.size <= SIZE)
                    assert_pattern(keep(submit_copy(rt, where, published, GDRT_MEMORY_DEVICE)),
                                   pattern);
            }
            assert_pattern(published, pattern);
            assert_true(buffer_holds(buffer, pattern));
            take_back_and_free(published, buffer);
        }
    }
}

TEST(a_buffer_of_several_chunks_arrives_whole)
{
    const pattern_t pattern = pattern_of(1, several_chunks);
    const buffer_t buffer = buffer_new(pattern, has_gpu());
    gdrt_future_t *published = publish(buffer, NULL);
    assert_finishes(submit_verify(rt, elsewhere(), published, pattern));
    take_back_and_free(published, buffer);
}

TEST(an_empty_buffer_needs_no_address)
{
    for (EACH_OWN_MEMORY(memory)) {
        gdrt_future_t *published = gdrt_publish(rt, NULL, 0, memory, NULL);
        assert_finishes(submit_verify(rt, elsewhere(), published, pattern_of(0, 0)));
        assert_finishes(gdrt_withdraw(published));
    }
}

static void check_stream_order(void *stream, gdrt_memory_t memory, pattern_t pattern)
{
    static int serial;
    const char *resume = flag("resume", serial++);
    const buffer_t buffer = buffer_new(pattern_of(0, pattern.size), memory);
    gdrt_future_t **readers = new_futures(2);
    stream_stall(stream, resume);
    stream_write(stream, buffer, pattern);
    gdrt_future_t *published = publish(buffer, stream);
    readers[0] = submit_verify(rt, elsewhere(), published, pattern);
    readers[1] = submit_copy(rt, here(), published, GDRT_MEMORY_DEVICE);
    gdrt_future_t *returned = gdrt_withdraw(published);
    size_t index;
    assert_int_equal(gdrt_wait_any(readers, 2, A_MOMENT, &index), GDRT_ERR_TIMEOUT);
    flag_raise(resume);
    assert_ok(gdrt_wait_all(readers, 2, PATIENCE_SECONDS));
    assert_pattern(readers[1], pattern);
    assert_finishes(returned);
    buffer_free(buffer);
}

TEST(a_buffer_is_read_after_its_stream_and_the_call_waits_for_neither)
{
    SKIP_IF(!has_gpu(), "there are no streams");
    void *stream = stream_new();
    for (EACH_MEMORY(memory)) {
        check_stream_order(stream, memory, pattern_of(1, 8));
        check_stream_order(stream, memory, pattern_of(2, SIZE));
    }
    check_stream_order(NULL, GDRT_MEMORY_DEVICE, pattern_of(3, SIZE));
    stream_free(stream);
}

static void assert_refused(const void *data, size_t size, gdrt_memory_t memory, const char *text)
{
    gdrt_future_t *refused = keep(gdrt_publish(rt, data, size, memory, NULL));
    assert_fails(gdrt_wait(refused, 0), GDRT_ERR_INVALID, text);
    assert_fails(outcome(submit_copy(rt, ANY_WORKER, refused, memory == GDRT_MEMORY_DEVICE)),
                 GDRT_ERR_INVALID, text);
}

TEST(bad_arguments_and_mislabelled_memory_are_refused)
{
    const uint8_t *on_host = bytes_of(pattern_of(1, SIZE));
    assert_refused(NULL, SIZE, GDRT_MEMORY_HOST, "NULL");
    assert_refused(on_host, SIZE, GDRT_MEMORY_DEVICE + 1, "memory");
    assert_refused(on_host, SIZE, GDRT_MEMORY_DEVICE, "GDRT_MEMORY_DEVICE");
    assert_int_equal(outcome(gdrt_publish(NULL, on_host, SIZE, GDRT_MEMORY_HOST, NULL)),
                     GDRT_ERR_INVALID);
    check_in_tasks("try_to_publish");
    if (!has_gpu())
        return;
    void *on_gpu = memory_new(SIZE, GDRT_MEMORY_DEVICE);
    assert_refused(on_gpu, SIZE, GDRT_MEMORY_HOST, "GDRT_MEMORY_HOST");
    memory_free(on_gpu, GDRT_MEMORY_DEVICE);
}

TEST(memory_of_another_gpu_is_refused)
{
    SKIP_IF(count_gpus() < 2, "there is no other GPU");
    choose_gpu(current_gpu() + 1);
    void *foreign = memory_new(SIZE, GDRT_MEMORY_DEVICE);
    choose_usual_gpu();
    assert_refused(foreign, SIZE, GDRT_MEMORY_DEVICE, "GPU");
    memory_free(foreign, GDRT_MEMORY_DEVICE);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_task_on_the_same_rank_reads_the_buffer_itself),
    ENTRY(every_worker_and_the_publisher_read_every_size),
    ENTRY(a_buffer_of_several_chunks_arrives_whole),
    ENTRY(an_empty_buffer_needs_no_address),
    ENTRY(a_buffer_is_read_after_its_stream_and_the_call_waits_for_neither),
    ENTRY(bad_arguments_and_mislabelled_memory_are_refused),
    ENTRY(memory_of_another_gpu_is_refused),
};

const suite_t publishing_suite = {"publishing", tests, COUNT_OF(tests), register_kinds};
