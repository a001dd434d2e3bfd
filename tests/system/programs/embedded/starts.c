/* Starting and stopping on the caller's communicators. */
#include "gpu.h"
#include "team_kinds.h"

#include "common/process_state.h"

enum { N_TAGS = 16 };

static int n_set_ups, n_tear_downs;

static gdrt_status_t count_set_up(gdrt_task_t *task, void **state)
{
    (void)task;
    *state = &n_tear_downs;
    n_set_ups++;
    return GDRT_OK;
}

static void count_tear_down(void *state)
{
    ++*(int *)state;
}

static void register_kinds(void)
{
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "counted", .host = do_nothing, .setup = count_set_up,
                                       .teardown = count_tear_down));
}

static void check_workers_are_the_ranks_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    int *members = allocate((size_t)size, sizeof *members);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    assert_int_equal(gdrt_worker_count(rt), size);
    begin_phase();
    for (int worker = 0; worker < size; worker++)
        assert_int_equal(identify_worker(GDRT_ON_WORKER(worker)).rank, members[worker]);
    assert_roll_call(keep(submit_roll_call((uint32_t)size)), (uint32_t)size);
    assert_int_equal(release_everything(NULL), 0);
    end_phase();
    free(members);
}

static void run_a_job_on(MPI_Comm comm)
{
    assert_ok(gdrt_start(comm, NULL, &rt));
    check_workers_are_the_ranks_of(comm);
    do_some_work();
    stop();
}

static MPI_Comm split(int colour, int key)
{
    MPI_Comm part;
    MPI_Comm_split(everyone, colour, key, &part);
    return part;
}

static void run_two_jobs(void *comm)
{
    run_a_job_on(*(MPI_Comm *)comm);
    run_a_job_on(*(MPI_Comm *)comm);
}

/* The world has a receive pending too, throughout every suite. */
TEST(two_runtimes_on_halves_of_the_world_twice_in_a_row)
{
    MPI_Comm half = split(rank < n_ranks / 2, rank);
    beside_a_receive(half, run_two_jobs, &half);
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert_int_equal(count, n_ranks);
    MPI_Comm_free(&half);
}

TEST(each_rank_can_have_a_runtime_to_itself)
{
    run_a_job_on(MPI_COMM_SELF);
}

TEST(a_reordered_communicator_numbers_the_workers_and_loses_no_message)
{
    MPI_Comm reversed = split(0, -rank);
    const int own = n_ranks - 1 - rank;
    int sent[N_TAGS], received;
    MPI_Request requests[N_TAGS];
    for (int tag = 0; tag < N_TAGS; tag++) {
        sent[tag] = tag;
        MPI_Isend(&sent[tag], 1, MPI_INT, (own + 1) % n_ranks, tag, reversed, &requests[tag]);
    }
    run_a_job_on(reversed);
    for (int tag = 0; tag < N_TAGS; tag++) {
        MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE);
        assert_int_equal(received, tag);
    }
    MPI_Waitall(N_TAGS, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&reversed);
}

TEST(the_communicator_may_be_freed_once_the_runtime_has_started)
{
    MPI_Comm copy = split(0, rank);
    assert_ok(gdrt_start(copy, NULL, &rt));
    MPI_Comm_free(&copy);
    check_workers_are_the_ranks_of(everyone);
    stop();
}

TEST(starts_and_stops_leave_no_thread_or_descriptor_behind)
{
    run_a_job_on(MPI_COMM_WORLD);
    const process_state_t first = process_observe();
    for (uint32_t round = 0; round < rounds(3); round++) {
        run_a_job_on(MPI_COMM_WORLD);
        assert_in_range(process_observe().n_descriptors, 0, first.n_descriptors);
        /* A thread is listed for a moment after it has been joined. */
        assert_eventually(process_observe().n_threads <= first.n_threads);
    }
}

TEST(a_stop_ends_the_open_phase_runs_what_is_left_and_tears_down)
{
    for (int round = 0; round < 2; round++) {
        n_set_ups = n_tear_downs = 0;
        start("h");
        begin_phase();
        gdrt_future_t *first = submit_one(rt, "counted", elsewhere(), NULL, NULL, 0);
        gdrt_future_t *last = submit_raise(rt, here(), first, flag("ran", round * n_ranks + rank));
        gdrt_release(first);
        stop();
        for (int other = 0; other < n_ranks; other++)
            assert_true(flag_is_up(flag("ran", round * n_ranks + other)));
        assert_true(n_set_ups == 1 && n_tear_downs == 1);
        gdrt_release(last);
    }
}

TEST(a_stop_gives_published_buffers_back_and_its_futures_stay_out_of_the_next_runtime)
{
    const pattern_t pattern = pattern_of((uint64_t)rank, 64 * KIB);
    const buffer_t buffer = buffer_new(pattern, has_gpu());
    start("h");
    begin_phase();
    gdrt_future_t *published = publish(buffer, NULL);
    gdrt_release(submit_verify(rt, elsewhere(), published, pattern));
    stop();
    buffer_free(buffer);

    start("h");
    begin_phase();
    gdrt_future_t *reader = submit_verify(rt, ANY_WORKER, published, pattern);
    assert_fails(gdrt_wait(reader, PATIENCE_SECONDS), GDRT_ERR_INVALID, "input");
    gdrt_release(reader);
    gdrt_release(published);
    stop();
}

/* Or a program would first fail when it is given a checkpoint folder. */
TEST(only_rank_0_has_named_state_even_with_nothing_to_save_to)
{
    size_t size;
    int step = 1;
    assert_ok(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    const gdrt_status_t expected = rank == 0 ? GDRT_OK : GDRT_ERR_INVALID;
    assert_int_equal(gdrt_save_state(rt, "step", &step, sizeof step), expected);
    assert_int_equal(gdrt_load_state(rt, "step", &step, sizeof step, &size), expected);
    stop();
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(two_runtimes_on_halves_of_the_world_twice_in_a_row),
    cmocka_unit_test(only_rank_0_has_named_state_even_with_nothing_to_save_to),
    cmocka_unit_test(each_rank_can_have_a_runtime_to_itself),
    cmocka_unit_test(a_reordered_communicator_numbers_the_workers_and_loses_no_message),
    cmocka_unit_test(the_communicator_may_be_freed_once_the_runtime_has_started),
    cmocka_unit_test(starts_and_stops_leave_no_thread_or_descriptor_behind),
    cmocka_unit_test(a_stop_ends_the_open_phase_runs_what_is_left_and_tears_down),
    cmocka_unit_test(
        a_stop_gives_published_buffers_back_and_its_futures_stay_out_of_the_next_runtime),
};

const suite_t start_suite = {"starts", tests, COUNT_OF(tests), register_kinds};
