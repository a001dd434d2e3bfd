/* Taking nothing away from the application: its CPUs, threads, signals, GPU and last error. */
#include "gpu.h"

#include "common/process_state.h"

#include <signal.h>
#ifdef _OPENMP
#include <omp.h>
#endif

enum { OWN_THREADS = 3 };

/* What a thread has to compute with. */
typedef struct seat {
    cpu_set_t cpus;
    int gpu, threads;
} seat_t;

static void set_threads(int count)
{
    (void)count;
#ifdef _OPENMP
    omp_set_num_threads(count);
#endif
}

static seat_t own_seat(void)
{
    seat_t seat = {.cpus = process_observe().cpus, .gpu = current_gpu()};
#ifdef _OPENMP
    seat.threads = omp_get_max_threads();
#endif
    return seat;
}

#define assert_same_seat(actual, expected)                                                         \
    do {                                                                                           \
        const seat_t got = (actual), wanted = (expected);                                          \
        assert_true(CPU_EQUAL(&got.cpus, &wanted.cpus));                                           \
        assert_int_equal(got.gpu, wanted.gpu);                                                     \
        assert_int_equal(got.threads, wanted.threads);                                             \
    } while (0)

static gdrt_status_t tell_seat(gdrt_task_t *task)
{
    const seat_t seat = own_seat();
    REQUIRE(task, !seat.threads || gdrt_task_threads(task) == (uint32_t)seat.threads);
    REQUIRE(task, has_gpu() == (gdrt_task_stream(task) != NULL));
    return gdrt_task_return(task, &seat, sizeof seat);
}

static gdrt_status_t meddle(gdrt_task_t *task)
{
    set_threads(OWN_THREADS + 2);
    choose_gpu(current_gpu() + 1);
    return gdrt_task_fail(task, "meddled");
}

static void register_kinds(void)
{
    gdrt_register("tell_seat", tell_seat);
    gdrt_register("meddle", meddle);
}

static seat_t seat_of_tasks(uint32_t where)
{
    seat_t seat;
    gdrt_future_t *told = submit_one(rt, "tell_seat", where, NULL, NULL, 0);
    assert_ok(gdrt_get(told, &seat, sizeof seat));
    gdrt_release(told);
    return seat;
}

static void keep_to_one_cpu(const cpu_set_t *allowed)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0, skipped = 0; CPU_COUNT(&one) == 0; cpu++)
        if (CPU_ISSET(cpu, allowed) && skipped++ == rank % CPU_COUNT(allowed))
            CPU_SET(cpu, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

static void ignore_signal(int number)
{
    (void)number;
}

static void assert_unchanged(const process_state_t *before, seat_t seat)
{
    const process_state_t now = process_observe();
    const char *change = process_change(before, &now);
    if (change)
        fail_msg("%s", change);
    assert_same_seat(own_seat(), seat);
    assert_non_null(strstr(gdrt_last_error(), "GDRT_MY_OWN_MISTAKE"));
}

static void check_adoption(void)
{
    assert_int_equal(gdrt_configure("GDRT_MY_OWN_MISTAKE", "1"), GDRT_ERR_INVALID);
    const process_state_t before = process_observe();
    const seat_t seat = own_seat();
    start("h");
    assert_unchanged(&before, seat);
    begin_phase();
    assert_same_seat(seat_of_tasks(here()), seat);
    gdrt_release(submit_one(rt, "meddle", here(), NULL, NULL, 0));
    end_phase();
    assert_unchanged(&before, seat);
    do_some_work();
    assert_unchanged(&before, seat);
    stop();
    assert_unchanged(&before, seat);
}

TEST(a_rank_and_its_tasks_keep_what_it_had)
{
    const seat_t usual = own_seat();
    void (*const usual_handler)(int) = signal(SIGHUP, ignore_signal);
    keep_to_one_cpu(&usual.cpus);
    set_threads(OWN_THREADS);
    check_adoption();
    set_threads(usual.threads);
    sched_setaffinity(0, sizeof usual.cpus, &usual.cpus);
    signal(SIGHUP, usual_handler);
}

TEST(ranks_may_share_their_cpus_and_a_gpu)
{
    choose_gpu(1);
    check_adoption();
    choose_usual_gpu();
}

static int collect_seats(gdrt_t *runtime, int argc, char **argv)
{
    (void)argc;
    rt = runtime;
    for (int worker = 0; worker < n_ranks; worker++)
        ((seat_t *)argv[0])[worker] = seat_of_tasks(GDRT_ON_WORKER(worker));
    return 0;
}

static seat_t seat_under_gdrt_main(void)
{
    seat_t own, *seats = allocate((size_t)n_ranks, sizeof *seats);
    assert_ok(gdrt_configure("GDRT_SCHEDULER_WORKS", "yes"));
    assert_int_equal(gdrt_main(1, (char *[]){(char *)seats, NULL}, collect_seats), 0);
    assert_ok(gdrt_configure("GDRT_SCHEDULER_WORKS", NULL));
    MPI_Scatter(seats, sizeof own, MPI_BYTE, &own, sizeof own, MPI_BYTE, 0, everyone);
    free(seats);
    return own;
}

TEST(a_planned_rank_is_placed_as_under_gdrt_main_until_the_stop)
{
    const seat_t planned = seat_under_gdrt_main();
    choose_gpu(1);
    assert_int_equal(gdrt_configure("GDRT_MY_OWN_MISTAKE", "1"), GDRT_ERR_INVALID);
    const process_state_t before = process_observe();
    const seat_t seat = own_seat();
    start_with(&GDRT_START_DESC(.placement = GDRT_PLACEMENT_PLAN));
    const seat_t bound = own_seat();
    assert_true(CPU_EQUAL(&bound.cpus, &planned.cpus));
    begin_phase();
    assert_same_seat(seat_of_tasks(here()), planned);
    end_phase();
    stop();
    assert_unchanged(&before, seat);
    choose_usual_gpu();
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(a_rank_and_its_tasks_keep_what_it_had),
    cmocka_unit_test(ranks_may_share_their_cpus_and_a_gpu),
    cmocka_unit_test(a_planned_rank_is_placed_as_under_gdrt_main_until_the_stop),
};

const suite_t adoption_suite = {"adoption", tests, COUNT_OF(tests), register_kinds};
