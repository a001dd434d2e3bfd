/* Waits, reads, queues and a task's own calls, with bad arguments. */
#include "suite.h"

static gdrt_status_t misuse_folder(gdrt_task_t *task)
{
    return gdrt_task_folder(task, NULL);
}

static void register_kinds(void)
{
    gdrt_register("misuse_folder", misuse_folder);
}

TEST(waits_for_several_refuse_null)
{
    gdrt_future_t *futures[] = {keep(gdrt_put(rt, "x", 1)), NULL};
    size_t index = 0;
    assert_fails(gdrt_wait_all(NULL, 2, 0), GDRT_ERR_INVALID, "futures", "NULL");
    assert_fails(gdrt_wait_all(futures, 2, GDRT_FOREVER), GDRT_ERR_INVALID, "1", "NULL");
    assert_fails(gdrt_wait_any(NULL, 2, 0, &index), GDRT_ERR_INVALID, "futures", "NULL");
    assert_int_equal(index, 2);
    assert_fails(gdrt_wait_any(futures, 2, 0, NULL), GDRT_ERR_INVALID, "index", "NULL");
}

TEST(gather_refuses_null_and_a_wrong_size_and_writes_nothing)
{
    gdrt_future_t *futures[] = {
        keep(gdrt_put(rt, "abc", 3)),
        keep(submit_make(rt, ANY_WORKER, pattern_of(1, 5000), GDRT_MEMORY_DEVICE)), NULL};
    static const uint8_t untouched[6000];
    uint8_t bytes[sizeof untouched] = {0};
    assert_fails(gdrt_gather(futures, 2, bytes, 5002), GDRT_ERR_INVALID, "5003", "5002");
    assert_fails(gdrt_gather(futures, 2, bytes, 6000), GDRT_ERR_INVALID, "5003", "6000");
    assert_fails(gdrt_gather(futures, 0, bytes, 6000), GDRT_ERR_INVALID, "6000");
    assert_fails(gdrt_gather(futures, 2, NULL, 5003), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_gather(futures, 3, bytes, 5003), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_gather(NULL, 2, bytes, 5003), GDRT_ERR_INVALID, "NULL");
    assert_memory_equal(bytes, untouched, sizeof bytes);
}

TEST(get_size_and_cancel_refuse_null)
{
    size_t size;
    assert_fails(gdrt_get_size(NULL, &size), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_get_size(keep(gdrt_put(rt, "x", 1)), NULL), GDRT_ERR_INVALID, "size", "NULL");
    assert_fails(gdrt_cancel(NULL), GDRT_ERR_INVALID, "gdrt_cancel", "NULL");
}

/* The future that could not be added is released, or its memory would not come back. */
TEST(a_queue_refuses_null)
{
    assert_null(gdrt_queue_new(NULL));
    assert_non_null(strstr(gdrt_last_error(), "NULL"));
    gdrt_future_t *future = submit_make(rt, ANY_WORKER, pattern_of(1, 50 * KIB), GDRT_MEMORY_HOST);
    assert_ok(gdrt_wait(future, PATIENCE_SECONDS));
    assert_fails(gdrt_queue_add(NULL, future, 0), GDRT_ERR_INVALID, "queue", "NULL");
    assert_fails(gdrt_queue_next(NULL, 0, &future, NULL), GDRT_ERR_INVALID, "queue", "NULL");
    assert_null(future);
    gdrt_queue_t *queue = gdrt_queue_new(rt);
    assert_fails(gdrt_queue_add(queue, NULL, 0), GDRT_ERR_INVALID, "future", "NULL");
    assert_fails(gdrt_queue_next(queue, 0, NULL, NULL), GDRT_ERR_INVALID, "future", "NULL");
    gdrt_queue_free(queue);
    gdrt_queue_free(NULL);
}

TEST(a_null_task_is_refused_or_has_nothing)
{
    void *data;
    const char *path;
    assert_fails(gdrt_task_alloc(NULL, GDRT_MEMORY_HOST, 8, &data), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_task_free(NULL, &data), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_task_folder(NULL, &path), GDRT_ERR_INVALID, "NULL");
    assert_null(gdrt_task_state(NULL));
    assert_null(gdrt_task_runtime(NULL));
    assert_int_equal(gdrt_task_attempt(NULL), 0);
    assert_int_equal(gdrt_task_node(NULL), 0);
    assert_int_equal(gdrt_node_count(NULL), 0);
}

TEST(the_folder_needs_a_place_for_its_path)
{
    assert_fails(outcome(gdrt_call(rt, "misuse_folder", NULL, 0)), GDRT_ERR_INVALID,
                 "misuse_folder", "NULL");
}

static const struct CMUnitTest tests[] = {
    ENTRY(waits_for_several_refuse_null),
    ENTRY(gather_refuses_null_and_a_wrong_size_and_writes_nothing),
    ENTRY(get_size_and_cancel_refuse_null),
    ENTRY(a_queue_refuses_null),
    ENTRY(a_null_task_is_refused_or_has_nothing),
    ENTRY(the_folder_needs_a_place_for_its_path),
};

const suite_t future_misuse_suite = {"future-misuse", tests, COUNT_OF(tests), register_kinds};
