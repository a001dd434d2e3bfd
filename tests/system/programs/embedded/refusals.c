/* Starts and stops that cannot be made. They need at least two ranks. */
#include "ranks.h"

#include <stdio.h>

static char not_a_runtime;

static void assert_refused(MPI_Comm comm, const gdrt_start_desc_t *desc, const char *cause)
{
    gdrt_t *refused = (gdrt_t *)&not_a_runtime;
    assert_fails(gdrt_start(comm, desc, &refused), GDRT_ERR_INVALID, cause);
    assert_null(refused);
}

static void assert_all_are_refused(int culprit, gdrt_start_desc_t bad, const char *cause)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d", culprit);
    assert_refused(MPI_COMM_WORLD, rank == culprit ? &bad : NULL, cause);
    assert_non_null(strstr(gdrt_last_error(), name));
}

static void assert_a_later_start_works(void)
{
    start("h");
    do_some_work();
    stop();
}

static void *allocate_nothing(void *state, size_t size)
{
    (void)state, (void)size;
    return NULL;
}

static void release_nothing(void *state, void *block, size_t size)
{
    (void)state, (void)block, (void)size;
}

TEST(one_ranks_bad_arguments_fail_every_rank)
{
    const gdrt_allocator_t no_release = GDRT_ALLOCATOR(.allocate = allocate_nothing),
                           no_allocate = GDRT_ALLOCATOR(.release = release_nothing),
                           no_size = {.allocate = allocate_nothing, .release = release_nothing};
    const int last = n_ranks - 1;
    assert_all_are_refused(0, GDRT_START_DESC(.role = 3), "role");
    assert_all_are_refused(last, GDRT_START_DESC(.placement = 2), "placement");
    assert_all_are_refused(last, (gdrt_start_desc_t){0}, "struct_size");
    assert_all_are_refused(0, GDRT_START_DESC(.host_allocator = &no_release), "allocator");
    assert_all_are_refused(last, GDRT_START_DESC(.device_allocator = &no_allocate), "allocator");
    assert_all_are_refused(last, GDRT_START_DESC(.host_allocator = &no_size), "struct_size");
    assert_int_equal(gdrt_start(MPI_COMM_WORLD, NULL, rank == last ? NULL : &rt), GDRT_ERR_INVALID);
    assert_a_later_start_works();
}

static void assert_setting_is_refused(int culprit, const char *name, const char *value)
{
    if (rank == culprit)
        setenv(name, value, 1);
    assert_all_are_refused(culprit, GDRT_START_DESC(), name);
    unsetenv(name);
}

TEST(one_ranks_bad_setting_fails_every_rank)
{
    assert_setting_is_refused(0, "GDRT_LOG", "loud");
    assert_setting_is_refused(n_ranks - 1, "GDRT_HOST_MEMORY", "lots");
    assert_setting_is_refused(n_ranks - 1, "GDRT_INTERFACE", "nonesuch0");
    assert_a_later_start_works();
}

TEST(a_job_needs_a_worker)
{
    assert_refused(MPI_COMM_WORLD, &GDRT_START_DESC(.role = GDRT_ROLE_CLIENT), "GDRT_ROLE_CLIENT");
}

/* Open MPI leaks a string there. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:PMPI_Intercomm_create";
}

TEST(a_null_communicator_and_an_intercommunicator_are_refused)
{
    assert_refused(MPI_COMM_NULL, NULL, "MPI_COMM_NULL");
    MPI_Comm side, between;
    MPI_Comm_split(everyone, rank == 0, rank, &side);
    MPI_Intercomm_create(side, 0, everyone, rank == 0, 0, &between);
    assert_refused(between, NULL, "intercommunicator");
    MPI_Comm_free(&between);
    MPI_Comm_free(&side);
}

TEST(a_second_runtime_is_refused_on_every_rank_and_the_first_goes_on)
{
    const bool has_one = rank == n_ranks - 1;
    if (has_one)
        assert_ok(gdrt_start(MPI_COMM_SELF, NULL, &rt));
    assert_refused(MPI_COMM_WORLD, NULL, "already");
    if (has_one) {
        assert_refused(MPI_COMM_SELF, NULL, "already");
        do_some_work();
        stop();
    }
}

static void *try_to_stop(void *unused)
{
    assert_fails(gdrt_stop(rt), GDRT_ERR_INVALID, "thread");
    return unused;
}

static void *try_to_start(void *unused)
{
    assert_refused(MPI_COMM_SELF, NULL, "thread");
    return unused;
}

TEST(only_the_thread_that_may_call_mpi_starts_and_stops)
{
    on_another_thread(try_to_start);
    start("h");
    on_another_thread(try_to_stop);
    do_some_work();
    stop();
    assert_ok(gdrt_stop(NULL));
}

static int try_phases(gdrt_t *runtime, int argc, char **argv)
{
    (void)argc, (void)argv;
    assert_fails(gdrt_phase_begin(runtime), GDRT_ERR_INVALID, "gdrt_main");
    assert_fails(gdrt_phase_end(runtime), GDRT_ERR_INVALID, "gdrt_main");
    assert_fails(gdrt_stop(runtime), GDRT_ERR_INVALID, "gdrt_main");
    assert_refused(MPI_COMM_SELF, NULL, "already");
    return !finish(submit_identify(runtime, ANY_WORKER));
}

TEST(a_driver_has_no_phases_and_cannot_stop_or_start)
{
    assert_int_equal(gdrt_main(0, NULL, try_phases), 0);
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(one_ranks_bad_arguments_fail_every_rank),
    cmocka_unit_test(one_ranks_bad_setting_fails_every_rank),
    cmocka_unit_test(a_job_needs_a_worker),
    cmocka_unit_test(a_null_communicator_and_an_intercommunicator_are_refused),
    cmocka_unit_test(a_second_runtime_is_refused_on_every_rank_and_the_first_goes_on),
    cmocka_unit_test(only_the_thread_that_may_call_mpi_starts_and_stops),
    cmocka_unit_test(a_driver_has_no_phases_and_cannot_stop_or_start),
};

const suite_t refusal_suite = {"refusals", tests, COUNT_OF(tests), NULL};
