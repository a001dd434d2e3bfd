/* Tasks that wait for futures which other tasks of their process have submitted. */
#include "blends.h"
#include "holds.h"

#include <pthread.h>

static gdrt_future_t *borrowed; /* in this process */

static gdrt_future_t *submit_here(gdrt_task_t *task, const char *kind)
{
    return submit_one(gdrt_task_runtime(task), kind, GDRT_ON_WORKER(gdrt_task_worker(task)), NULL,
                      NULL, 0);
}

static gdrt_status_t await_borrowed(gdrt_task_t *task)
{
    (void)task;
    return gdrt_wait(borrowed, PATIENCE_SECONDS);
}

/* The first child starts first, and needs what its parent is waiting for too. */
static gdrt_status_t await_child_and_what_it_awaits(gdrt_task_t *task)
{
    gdrt_future_t *children[2];
    children[0] = submit_here(task, "await_borrowed");
    children[1] = borrowed =
        submit_blend(gdrt_task_runtime(task), GDRT_ON_WORKER(gdrt_task_worker(task)), 1, NULL);
    const gdrt_status_t status = gdrt_wait_all(children, 2, PATIENCE_SECONDS);
    gdrt_release_all(children, 2);
    return status;
}

static gdrt_status_t leave_a_future(gdrt_task_t *task)
{
    borrowed =
        submit_blend(gdrt_task_runtime(task), GDRT_ON_WORKER(gdrt_task_worker(task)), 1, NULL);
    return GDRT_OK;
}

static void *await_on_this_thread(void *status)
{
    *(gdrt_status_t *)status = gdrt_wait(borrowed, PATIENCE_SECONDS);
    return NULL;
}

static gdrt_status_t await_a_left_future_on_a_thread(gdrt_task_t *task)
{
    gdrt_future_t *child = submit_here(task, "leave_a_future");
    gdrt_status_t status = gdrt_wait(child, PATIENCE_SECONDS);
    gdrt_release(child);
    TRY(status);
    pthread_t thread;
    REQUIRE(task, pthread_create(&thread, NULL, await_on_this_thread, &status) == 0);
    pthread_join(thread, NULL);
    gdrt_release(borrowed);
    REQUIRE(task, status == GDRT_OK);
    return GDRT_OK;
}

static gdrt_status_t await_child_here(gdrt_task_t *task)
{
    gdrt_future_t *child = submit_here(task, "await_borrowed");
    const gdrt_status_t status = gdrt_wait(child, PATIENCE_SECONDS);
    gdrt_release(child);
    return status;
}

/* The grandchild waits for the child, which is beneath it. */
static gdrt_status_t make_a_circle(gdrt_task_t *task)
{
    borrowed = submit_here(task, "await_child_here");
    const gdrt_status_t status = gdrt_wait(borrowed, PATIENCE_SECONDS);
    gdrt_release(borrowed);
    return status;
}

static gdrt_status_t submit_in_set_up(gdrt_task_t *task, void **state)
{
    (void)state;
    gdrt_future_t *child = submit_blend(gdrt_task_runtime(task), ANY_WORKER, 1, NULL);
    const gdrt_status_t status = gdrt_wait(child, PATIENCE_SECONDS);
    gdrt_release(child);
    return status;
}

static void register_kinds(void)
{
    gdrt_register("await_borrowed", await_borrowed);
    gdrt_register("await_child_and_what_it_awaits", await_child_and_what_it_awaits);
    gdrt_register("leave_a_future", leave_a_future);
    gdrt_register("await_a_left_future_on_a_thread", await_a_left_future_on_a_thread);
    gdrt_register("await_child_here", await_child_here);
    gdrt_register("make_a_circle", make_a_circle);
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "submits_in_set_up", .host = leave_a_future,
                                       .setup = submit_in_set_up));
}

TEST(a_child_may_wait_for_what_its_parent_waits_for)
{
    check_in_tasks("await_child_and_what_it_awaits");
}

TEST(a_tasks_thread_may_wait_for_what_an_ended_task_has_left)
{
    check_in_tasks("await_a_left_future_on_a_thread");
}

TEST(a_wait_for_a_task_beneath_is_an_error_and_no_hang)
{
    assert_fails(outcome(gdrt_call(rt, "make_a_circle", NULL, 0)), GDRT_ERR_INVALID,
                 "await_borrowed", "would never end");
}

TEST(a_set_up_cannot_submit)
{
    assert_fails(outcome(gdrt_call(rt, "submits_in_set_up", NULL, 0)), GDRT_ERR_INVALID,
                 "a set-up cannot submit");
}

TEST(a_retained_future_outlives_its_first_release)
{
    gdrt_future_t *future = submit_blend(rt, ANY_WORKER, 5, NULL);
    assert_ptr_equal(keep(gdrt_retain(future)), future);
    gdrt_release(future);
    assert_int_equal(value_of(future), blend_of(5));
    assert_null(gdrt_retain(NULL));
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_child_may_wait_for_what_its_parent_waits_for),
    ENTRY(a_tasks_thread_may_wait_for_what_an_ended_task_has_left),
    ENTRY(a_wait_for_a_task_beneath_is_an_error_and_no_hang),
    ENTRY(a_set_up_cannot_submit),
    ENTRY(a_retained_future_outlives_its_first_release),
};

const suite_t borrowed_suite = {"borrowed", tests, COUNT_OF(tests), register_kinds};
