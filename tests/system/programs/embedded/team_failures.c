/* Multi-rank tasks that fail or are refused. One rank of any role runs these. */
#include "team_kinds.h"

#include <stdio.h>

/* Until the flag in the arguments is raised. */
static gdrt_status_t fail_on_the_last_worker(gdrt_task_t *task, void **state)
{
    (void)state;
    const bool is_last = gdrt_task_worker(task) + 1 == gdrt_worker_count(gdrt_task_runtime(task));
    if (is_last && !flag_is_up(gdrt_task_args(task)))
        return gdrt_task_fail(task, "no licence here");
    return GDRT_OK;
}

static gdrt_status_t need_a_licence(gdrt_task_t *task)
{
    assert_true(flag_is_up(gdrt_task_args(task)));
    return call_the_roll(task);
}

static gdrt_status_t fail_one_member(gdrt_task_t *task)
{
    MPI_Barrier(gdrt_task_comm(task));
    TRY(output_pattern(task, 0, pattern_of(1, 8 * KIB), GDRT_MEMORY_DEVICE));
    if (member_of(task) == *(const uint32_t *)gdrt_task_args(task))
        return gdrt_task_fail(task, "member %u diverged", member_of(task));
    return GDRT_OK;
}

static gdrt_status_t try_to_submit_a_team(gdrt_task_t *task)
{
    gdrt_future_t *refused;
    const gdrt_status_t status = gdrt_submit(
        gdrt_task_runtime(task), &GDRT_TASK_DESC(.kind = "roll_call", .n_ranks = 1), &refused);
    gdrt_release(refused);
    REQUIRE(task, failed_with(status, GDRT_ERR_INVALID, "task"));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "need_a_licence", .host = need_a_licence,
                                       .setup = fail_on_the_last_worker));
    gdrt_register("fail_one_member", fail_one_member);
    gdrt_register("try_to_submit_a_team", try_to_submit_a_team);
}

TEST(a_failed_input_fails_the_team_without_running_it)
{
    const char *ran = flag("ran", 0);
    gdrt_future_t *inputs[] = {keep(submit_identify(rt, ANY_WORKER)),
                               keep(submit_fail(rt, ANY_WORKER, "no mesh"))};
    gdrt_future_t *team =
        submit_kept(GDRT_TASK_DESC(.kind = "raise_flag", .args = ran, .args_size = strlen(ran) + 1,
                                   .inputs = inputs, .n_inputs = 2, .n_ranks = widest()));
    assert_fails(gdrt_wait(team, PATIENCE_SECONDS), GDRT_ERR_TASK, "no mesh");
    assert_roll_call(keep(submit_roll_call(widest())), widest());
    assert_false(flag_is_up(ran));
}

TEST(a_set_up_that_fails_on_one_member_runs_none_and_is_tried_again)
{
    const char *licence = flag("licence", 0);
    assert_fails(gdrt_wait(submit_team("need_a_licence", widest(), licence), PATIENCE_SECONDS),
                 GDRT_ERR_TASK, "no licence here");
    assert_roll_call(keep(submit_roll_call(widest())), widest());
    flag_raise(licence);
    assert_roll_call(submit_team("need_a_licence", widest(), licence), widest());
}

TEST(any_members_failure_fails_every_output_and_dependant)
{
    for (uint32_t member = 0; member < widest(); member++) {
        char cause[32];
        snprintf(cause, sizeof cause, "member %u diverged", member);
        gdrt_future_t **futures = new_futures(3);
        assert_ok(gdrt_submit(rt,
                              &GDRT_TASK_DESC(.kind = "fail_one_member", .args = &member,
                                              .args_size = sizeof member, .n_outputs = 2,
                                              .n_ranks = widest()),
                              futures));
        futures[2] = submit_copy(rt, ANY_WORKER, futures[0], GDRT_MEMORY_HOST);
        for (size_t i = 0; i < 3; i++)
            assert_fails(gdrt_wait(futures[i], PATIENCE_SECONDS), GDRT_ERR_TASK, cause,
                         "fail_one_member");
    }
    assert_roll_call(keep(submit_roll_call(widest())), widest());
}

static void assert_refused(gdrt_task_desc_t desc, const char *text)
{
    gdrt_future_t **refused = new_futures(3);
    desc.kind = "roll_call";
    assert_fails(gdrt_submit(rt, &desc, refused), GDRT_ERR_INVALID, text);
    assert_fails(gdrt_map(rt, &desc, NULL, 0, 2, refused + 1), GDRT_ERR_INVALID, text);
    for (size_t i = 0; i < 3; i++)
        assert_fails(gdrt_wait(refused[i], 0), GDRT_ERR_INVALID, text);
}

TEST(a_team_wider_than_the_workers_is_refused)
{
    assert_refused(GDRT_TASK_DESC(.n_ranks = widest() + 1), "worker");
    assert_refused(GDRT_TASK_DESC(.n_ranks = UINT32_MAX), "worker");
}

TEST(a_team_has_no_place_or_retries_and_does_not_come_from_a_task)
{
    const gdrt_task_desc_t team = GDRT_TASK_DESC(.kind = "roll_call", .n_ranks = 1);
    assert_refused(GDRT_TASK_DESC(.where = LAST_WORKER, .n_ranks = 1), "where");
    assert_refused(GDRT_TASK_DESC(.retries = 1, .n_ranks = 1), "retries");
    assert_fails(outcome(gdrt_run_per_worker(rt, &team)), GDRT_ERR_INVALID, "n_ranks");
    assert_fails(outcome(gdrt_run_per_node(rt, &team)), GDRT_ERR_INVALID, "n_ranks");
    check_in_tasks("try_to_submit_a_team");
    assert_ok(gdrt_wait(submit_team("try_to_submit_a_team", widest(), NULL), PATIENCE_SECONDS));
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_failed_input_fails_the_team_without_running_it),
    ENTRY(a_set_up_that_fails_on_one_member_runs_none_and_is_tried_again),
    ENTRY(any_members_failure_fails_every_output_and_dependant),
    ENTRY(a_team_wider_than_the_workers_is_refused),
    ENTRY(a_team_has_no_place_or_retries_and_does_not_come_from_a_task),
};

const suite_t team_failure_suite = {"team-failures", tests, COUNT_OF(tests), register_kinds};
