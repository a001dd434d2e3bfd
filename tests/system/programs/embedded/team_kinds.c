#include "team_kinds.h"

typedef struct answer {
    uint64_t member, width, worker;
    uint64_t workers_heard; /* a bit for each */
} answer_t;

uint32_t widest(void)
{
    return is_under_gdrt_main ? (uint32_t)n_ranks - 1 : gdrt_worker_count(rt);
}

uint32_t member_of(const gdrt_task_t *task)
{
    int member;
    MPI_Comm_rank(gdrt_task_comm(task), &member);
    return (uint32_t)member;
}

uint32_t width_of(const gdrt_task_t *task)
{
    int width;
    MPI_Comm_size(gdrt_task_comm(task), &width);
    return (uint32_t)width;
}

gdrt_status_t do_nothing(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

gdrt_status_t call_the_roll(gdrt_task_t *task)
{
    int may_call_mpi;
    MPI_Is_thread_main(&may_call_mpi);
    REQUIRE(task, may_call_mpi && gdrt_task_comm(task) != MPI_COMM_NULL);
    answer_t answer = {member_of(task), width_of(task), gdrt_task_worker(task),
                       UINT64_C(1) << gdrt_task_worker(task)};
    MPI_Allreduce(MPI_IN_PLACE, &answer.workers_heard, 1, MPI_UINT64_T, MPI_BOR,
                  gdrt_task_comm(task));
    return gdrt_task_return(task, &answer, sizeof answer);
}

gdrt_future_t *submit_roll_call(uint32_t width)
{
    gdrt_future_t *answers;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "roll_call", .n_ranks = width), &answers);
    return answers;
}

void assert_roll_call(gdrt_future_t *future, uint32_t width)
{
    answer_t *answers = allocate(width, sizeof *answers);
    assert_ok(gdrt_wait(future, PATIENCE_SECONDS));
    assert_ok(gdrt_get(future, answers, width * sizeof *answers));
    uint64_t workers = 0;
    for (uint32_t member = 0; member < width; member++)
        workers |= UINT64_C(1) << answers[member].worker;
    assert_int_equal(__builtin_popcountll(workers), width);
    for (uint32_t member = 0; member < width; member++) {
        assert_int_equal(answers[member].member, member);
        assert_int_equal(answers[member].width, width);
        assert_int_equal(answers[member].workers_heard, workers);
    }
    free(answers);
}

gdrt_future_t *submit_team(const char *kind, uint32_t width, const char *text)
{
    return submit_kept(GDRT_TASK_DESC(.kind = kind, .args = text,
                                      .args_size = text ? strlen(text) + 1 : 0, .n_ranks = width));
}

static gdrt_status_t grow_tree(gdrt_task_t *task)
{
    const uint32_t depth = *(const uint32_t *)gdrt_task_args(task);
    REQUIRE(task, gdrt_task_comm(task) == MPI_COMM_NULL);
    uint64_t leaves[2] = {1, 0};
    if (depth > 0) {
        gdrt_future_t *halves[] = {submit_tree(gdrt_task_runtime(task), depth - 1),
                                   submit_tree(gdrt_task_runtime(task), depth - 1)};
        const gdrt_status_t status = gdrt_gather(halves, 2, leaves, sizeof leaves);
        gdrt_release_all(halves, 2);
        TRY(status);
    }
    leaves[0] += leaves[1];
    return gdrt_task_return(task, leaves, sizeof leaves[0]);
}

gdrt_future_t *submit_tree(gdrt_t *handle, uint32_t depth)
{
    return gdrt_call(handle, "grow_tree", &depth, sizeof depth);
}

void register_team_kinds(void)
{
    gdrt_register("roll_call", call_the_roll);
    gdrt_register("grow_tree", grow_tree);
}
