/* Tasks that wait for tasks of their own, without a deadlock however few the workers are. */
#include "blends.h"
#include "holds.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

typedef struct family {
    char name[24];  /* of the flags by which the parents meet */
    int child_step; /* the child is pinned this many workers on; -1 leaves it free */
    bool polls;
} family_t;

/* In this process. */
static atomic_bool parent_is_running;

/* No worker is free by the time that the children are submitted. */
static gdrt_status_t meet_other_parents(gdrt_task_t *task, const char *name)
{
    char flag[64];
    snprintf(flag, sizeof flag, "%s-%u", name, gdrt_task_worker(task));
    flag_raise(flag);
    for (uint32_t i = 0; i < gdrt_worker_count(gdrt_task_runtime(task)); i++) {
        snprintf(flag, sizeof flag, "%s-%u", name, i);
        REQUIRE(task, flag_await(flag));
    }
    return GDRT_OK;
}

static gdrt_status_t await_child(gdrt_task_t *task)
{
    const family_t *family = gdrt_task_args(task);
    gdrt_t *own = gdrt_task_runtime(task);
    const uint32_t worker = gdrt_task_worker(task);
    const uint32_t where =
        family->child_step < 0
            ? ANY_WORKER
            : GDRT_ON_WORKER((worker + family->child_step) % gdrt_worker_count(own));
    TRY(meet_other_parents(task, family->name));
    gdrt_future_t *first = submit_blend(own, where, worker, NULL);
    gdrt_future_t *second = submit_blend(own, where, 1, first);
    gdrt_release(first);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (family->polls && gdrt_wait(second, 0) == GDRT_ERR_TIMEOUT)
        REQUIRE(task, seconds_now() < deadline);
    REQUIRE(task, gives(second, blend_with(1, blend_of(worker))));
    REQUIRE(task, gdrt_task_worker(task) == worker && gdrt_task_args(task) == family);
    return GDRT_OK;
}

static gdrt_status_t fibonacci(gdrt_task_t *task)
{
    const uint64_t n = *(const uint64_t *)gdrt_task_args(task);
    uint64_t terms[] = {n, 0};
    if (n >= 2) {
        gdrt_future_t *children[2];
        gdrt_map(gdrt_task_runtime(task), &GDRT_TASK_DESC(.kind = "fibonacci"),
                 (uint64_t[]){n - 1, n - 2}, sizeof n, 2, children);
        const gdrt_status_t status = gdrt_gather(children, 2, terms, sizeof terms);
        gdrt_release(children[0]);
        gdrt_release(children[1]);
        TRY(status);
    }
    return gdrt_task_return(task, &(uint64_t){terms[0] + terms[1]}, sizeof n);
}

typedef struct descent {
    uint64_t levels;
    uint32_t step; /* each level is pinned this many workers on */
    bool fails;    /* at the bottom */
} descent_t;

/* Gives the number of levels below it. */
static gdrt_status_t descend(gdrt_task_t *task)
{
    volatile char ballast[8 * KIB]; /* so that a stack is soon full */
    ballast[0] = ballast[sizeof ballast - 1] = 0;
    descent_t descent = *(const descent_t *)gdrt_task_args(task);
    uint64_t below = 0;
    if (descent.levels-- > 0) {
        gdrt_t *own = gdrt_task_runtime(task);
        const uint32_t worker = (gdrt_task_worker(task) + descent.step) % gdrt_worker_count(own);
        gdrt_future_t *child =
            submit_one(own, "descend", GDRT_ON_WORKER(worker), NULL, &descent, sizeof descent);
        const gdrt_status_t status = gdrt_get(child, &below, sizeof below);
        gdrt_release(child);
        TRY(status);
        below += 1 + ballast[0];
    } else if (descent.fails) {
        return gdrt_task_fail(task, "rock bottom");
    }
    return gdrt_task_return(task, &below, sizeof below);
}

static gdrt_status_t expect_no_parent(gdrt_task_t *task)
{
    if (parent_is_running)
        flag_raise("ran-on-a-parent");
    flag_raise(gdrt_task_args(task));
    return GDRT_OK;
}

static gdrt_status_t forget_children(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    const uint32_t here = GDRT_ON_WORKER(gdrt_task_worker(task));
    parent_is_running = true;
    gdrt_future_t *made = submit_make(own, ANY_WORKER, pattern_of(1, 50 * KIB), GDRT_MEMORY_HOST);
    gdrt_release(submit_one(own, "expect_no_parent", here, made, "orphan", sizeof "orphan"));
    gdrt_release(submit_one(own, "expect_no_parent", here, NULL, "stray", sizeof "stray"));
    gdrt_release(made);
    bool right = true;
    for (uint64_t i = 0; i < 20; i++)
        right &= gives(submit_blend(own, i % 2 ? here : ANY_WORKER, i, NULL), blend_of(i));
    parent_is_running = false;
    REQUIRE(task, right);
    return GDRT_OK;
}

static gdrt_status_t leave_a_put_behind(gdrt_task_t *task)
{
    gdrt_t *own = gdrt_task_runtime(task);
    uint8_t bytes[4 * KIB];
    const pattern_t pattern = pattern_of(1, sizeof bytes);
    pattern_fill(pattern, bytes);
    gdrt_future_t *put = gdrt_put(own, bytes, sizeof bytes);
    gdrt_future_t *verified = submit_verify(own, FIRST_WORKER, put, pattern);
    gdrt_release(submit_raise(own, ANY_WORKER, verified, "put-was-read"));
    gdrt_release(verified);
    gdrt_release(put);
    return gdrt_task_fail(task, "the parent gave up");
}

static void register_kinds(void)
{
    gdrt_register("await_child", await_child);
    gdrt_register("fibonacci", fibonacci);
    gdrt_register("descend", descend);
    gdrt_register("expect_no_parent", expect_no_parent);
    gdrt_register("forget_children", forget_children);
    gdrt_register("leave_a_put_behind", leave_a_put_behind);
}

static void check_family(family_t family)
{
    assert_ok(outcome(gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "await_child", .args = &family, .args_size = sizeof family))));
}

static gdrt_future_t *submit_descent(descent_t descent)
{
    return keep(submit_one(rt, "descend", FIRST_WORKER, NULL, &descent, sizeof descent));
}

TEST(every_worker_waits_for_a_task_that_it_submitted)
{
    check_family((family_t){"free", -1, false});
}

TEST(children_may_be_pinned_to_their_parents_worker)
{
    check_family((family_t){"at-home", 0, false});
}

TEST(children_may_be_pinned_to_each_others_waiting_workers)
{
    check_family((family_t){"crosswise", 1, false});
}

TEST(parents_that_only_poll_see_their_children_finish)
{
    check_family((family_t){"polling-free", -1, true});
    check_family((family_t){"polling-crosswise", 1, true});
}

TEST(recursion_gives_the_serial_result)
{
    uint64_t terms[14] = {0, 1};
    gdrt_future_t **futures = new_futures(COUNT_OF(terms));
    for (uint64_t n = 0; n < COUNT_OF(terms); n++)
        futures[n] = gdrt_call(rt, "fibonacci", &n, sizeof n);
    for (size_t n = 0; n < COUNT_OF(terms); n++) {
        if (n >= 2)
            terms[n] = terms[n - 1] + terms[n - 2];
        assert_int_equal(value_of(futures[n]), terms[n]);
    }
}

TEST(parents_may_far_outnumber_what_a_stack_could_hold)
{
    enum { COUNT = 1500 };
    const descent_t descent = {.levels = 1};
    gdrt_future_t **parents = new_futures(COUNT);
    assert_ok(gdrt_map(
        rt, &GDRT_TASK_DESC(.kind = "descend", .args = &descent, .args_size = sizeof descent), NULL,
        0, COUNT, parents));
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(value_of(parents[i]), 1);
}

TEST(tasks_nest_100_deep_on_one_worker_or_round_all)
{
    gdrt_future_t *descents[] = {submit_descent((descent_t){.levels = 100}),
                                 submit_descent((descent_t){.levels = 100, .step = 1}),
                                 submit_descent((descent_t){.levels = 100, .step = 2})};
    for (size_t i = 0; i < COUNT_OF(descents); i++)
        assert_int_equal(value_of(descents[i]), 100);
}

TEST(a_failure_deep_down_reaches_the_driver_with_its_cause)
{
    for (uint64_t levels = 1; levels <= 100; levels *= 10)
        assert_fails(gdrt_wait(submit_descent((descent_t){levels, 1, true}), PATIENCE_SECONDS),
                     GDRT_ERR_TASK, "descend", "rock bottom");
}

TEST(nesting_without_end_is_an_error_that_names_the_stack_limit)
{
    struct rlimit stack;
    assert_int_equal(getrlimit(RLIMIT_STACK, &stack), 0);
    if (stack.rlim_cur > 64 * MIB) {
        print_message("the stack is too large to fill\n");
        skip();
    }
    assert_fails(gdrt_wait(submit_descent((descent_t){.levels = UINT64_MAX}), PATIENCE_SECONDS),
                 GDRT_ERR_MEMORY, "ulimit -s");
    assert_int_equal(value_of(submit_descent((descent_t){.levels = 3})), 3);
}

TEST(tasks_that_no_task_waits_for_run_but_never_on_top_of_one_that_waits)
{
    hold_worker(LAST_WORKER);
    gdrt_future_t *parent = keep(submit_one(rt, "forget_children", LAST_WORKER, NULL, NULL, 0));
    gdrt_future_t *stranger =
        keep(submit_one(rt, "expect_no_parent", LAST_WORKER, NULL, "stranger", sizeof "stranger"));
    end_holds();
    assert_ok(gdrt_wait_all((gdrt_future_t *[]){parent, stranger}, 2, PATIENCE_SECONDS));
    assert_true(flag_await("orphan") && flag_await("stray"));
    assert_false(flag_is_up("ran-on-a-parent"));
}

TEST(children_and_their_inputs_outlive_a_failed_parent)
{
    assert_fails(outcome(submit_one(rt, "leave_a_put_behind", LAST_WORKER, NULL, NULL, 0)),
                 GDRT_ERR_TASK, "the parent gave up");
    assert_true(flag_await("put-was-read"));
}

static const struct CMUnitTest tests[] = {
    ENTRY(every_worker_waits_for_a_task_that_it_submitted),
    ENTRY(children_may_be_pinned_to_their_parents_worker),
    ENTRY(children_may_be_pinned_to_each_others_waiting_workers),
    ENTRY(parents_that_only_poll_see_their_children_finish),
    ENTRY(recursion_gives_the_serial_result),
    ENTRY(parents_may_far_outnumber_what_a_stack_could_hold),
    ENTRY(tasks_nest_100_deep_on_one_worker_or_round_all),
    ENTRY(a_failure_deep_down_reaches_the_driver_with_its_cause),
    ENTRY(nesting_without_end_is_an_error_that_names_the_stack_limit),
    ENTRY(tasks_that_no_task_waits_for_run_but_never_on_top_of_one_that_waits),
    ENTRY(children_and_their_inputs_outlive_a_failed_parent),
};

const suite_t nesting_suite = {"nesting", tests, COUNT_OF(tests), register_kinds};
