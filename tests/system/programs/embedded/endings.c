/* endings SCENARIO [NUMBER]     MPI programs that end in unusual ways, one way for each launch */
#include "jobs/scenario.h"

#include <gdrt/mpi.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { DRIVERS_STATUS = 7 };

static int rank, chosen_rank;

static void start_mpi(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static gdrt_t *start_as(gdrt_role_t role)
{
    gdrt_t *rt;
    start_mpi();
    REQUIRE_OK(gdrt_start(MPI_COMM_WORLD, &GDRT_START_DESC(.role = role), &rt));
    return rt;
}

static void require_refusal(const char *text)
{
    gdrt_t *rt = (gdrt_t *)&rank;
    REQUIRE(gdrt_start(MPI_COMM_WORLD, NULL, &rt) == GDRT_ERR_INVALID && !rt);
    REQUIRE(strstr(gdrt_last_error(), text));
}

/* Also tries to start on either side of MPI's lifetime. */
static int finalize_without_a_stop(void)
{
    require_refusal("MPI_Init");
    gdrt_t *rt = start_as(own_rank() == 1 ? GDRT_ROLE_WORKER : GDRT_ROLE_HYBRID);
    gdrt_future_t *pending = NULL;
    if (rank != 1)
        REQUIRE_OK(gdrt_phase_begin(rt));
    if (rank == 0)
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "meet", .n_ranks = gdrt_worker_count(rt)),
                    &pending);
    MPI_Finalize();
    gdrt_release(pending);
    require_refusal("MPI");
    return EXIT_SUCCESS;
}

static _Noreturn void simulate_for_ever(void (*leave)(void))
{
    for (int step = 0;; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (step == 10 && rank == chosen_rank) {
            say("leaving");
            leave();
        }
    }
}

static void exit_well(void)
{
    exit(EXIT_SUCCESS);
}

static void get_killed(void)
{
    raise(SIGKILL);
}

static int exit_without_a_stop(void)
{
    start_as(GDRT_ROLE_HYBRID);
    simulate_for_ever(exit_well);
}

static int die_in_the_mpi_loop(void)
{
    start_as(GDRT_ROLE_HYBRID);
    simulate_for_ever(get_killed);
}

/* Returns 0 whatever happens: it is the runtime that must turn a loss into a failure. */
static int die_before_the_stop(void)
{
    gdrt_t *rt = start_as(GDRT_ROLE_HYBRID);
    /* Not a barrier, in which the death could catch a survivor. */
    _Atomic uint64_t *n_started = shared_counter("started");
    ++*n_started;
    while (*n_started < gdrt_worker_count(rt))
        sleep_seconds(0.001);
    if (rank == chosen_rank)
        get_killed();
    gdrt_phase_begin(rt);
    /* Counted, since srun can drop the last output of a job that it ends. */
    *shared_counter("phases-lost") += gdrt_phase_end(rt) == GDRT_ERR_LOST;
    *shared_counter("stops-lost") += gdrt_stop(rt) == GDRT_ERR_LOST;
    /* The first to exit may take the other along. */
    _Atomic uint64_t *n_stopped = shared_counter("stopped");
    for (++*n_stopped; *n_stopped < *n_started - 1;)
        sleep_seconds(0.001);
    return EXIT_SUCCESS;
}

static int meet_a_silent_rank_after_the_stop(void)
{
    gdrt_t *rt = start_as(GDRT_ROLE_HYBRID);
    if (rank == chosen_rank)
        raise(SIGSTOP);
    gdrt_stop(rt);
    return MPI_Barrier(MPI_COMM_WORLD);
}

static gdrt_status_t meet(gdrt_task_t *task)
{
    MPI_Barrier(gdrt_task_comm(task));
    say("met worker=%u", gdrt_task_worker(task));
    return GDRT_OK;
}

static gdrt_status_t desert(gdrt_task_t *task)
{
    return gdrt_task_worker(task) == 1 ? gdrt_task_fail(task, "the solver diverged") : meet(task);
}

static int drive_a_deserted_team(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    gdrt_future_t *team;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "desert", .n_ranks = gdrt_worker_count(rt)), &team);
    gdrt_release(team);
    return EXIT_SUCCESS;
}

static int desert_under_gdrt_main(void)
{
    return gdrt_main(0, NULL, drive_a_deserted_team);
}

static int desert_in_a_phase(void)
{
    gdrt_t *rt = start_as(GDRT_ROLE_HYBRID);
    REQUIRE_OK(gdrt_phase_begin(rt));
    if (rank == 0)
        drive_a_deserted_team(rt, 0, NULL);
    gdrt_phase_end(rt);
    gdrt_stop(rt);
    return MPI_Finalize();
}

static gdrt_status_t solve_until_cancelled(gdrt_task_t *task)
{
    for (int all_have_heard = false; !all_have_heard; flag_raise("solving")) {
        all_have_heard = gdrt_task_is_cancelled(task) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &all_have_heard, 1, MPI_INT, MPI_LAND, gdrt_task_comm(task));
    }
    say("left worker=%u", gdrt_task_worker(task));
    return GDRT_OK;
}

/* Leaves one team running, and others waiting for its workers. */
static int drive_and_give_up(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    const uint32_t n_workers = gdrt_worker_count(rt);
    gdrt_future_t *teams[3];
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "solve", .n_ranks = n_workers - 1), teams);
    REQUIRE(flag_await("solving"));
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "meet", .n_ranks = n_workers), NULL, 0, 2, teams + 1);
    REQUIRE(gdrt_wait(teams[1], 0.02) == GDRT_ERR_TIMEOUT);
    for (size_t i = 0; i < COUNT_OF(teams); i++)
        gdrt_release(teams[i]);
    return DRIVERS_STATUS;
}

static int give_up_on_teams(void)
{
    return gdrt_main(0, NULL, drive_and_give_up);
}

static int free_window(MPI_Comm comm, int key, void *window, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Win_free(window);
}

/* As a library does that keeps its resources with the communicator, whose free then waits. */
static gdrt_status_t fail_with_a_window(gdrt_task_t *task)
{
    static MPI_Win window;
    MPI_Comm comm = gdrt_task_comm(task);
    void *memory;
    int key;
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, comm, &memory, &window);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_window, &key, NULL);
    MPI_Comm_set_attr(comm, key, &window);
    MPI_Comm_free_keyval(&key);
    return gdrt_task_worker(task) == 1 ? gdrt_task_fail(task, "the solver diverged") : GDRT_OK;
}

static gdrt_status_t linger(gdrt_task_t *task)
{
    const gdrt_status_t status = solve_until_cancelled(task);
    REQUIRE(gdrt_task_worker(task) == 1 || flag_await("warned"));
    return status;
}

static int meet_again(gdrt_t *rt, gdrt_future_t *earlier)
{
    gdrt_future_t *team;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "meet", .n_ranks = 2), &team);
    const gdrt_status_t status = gdrt_wait(team, GDRT_FOREVER);
    gdrt_release(earlier);
    gdrt_release(team);
    return status == GDRT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int drive_past_a_late_failure(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    gdrt_future_t *team;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "window", .n_ranks = 2), &team);
    REQUIRE(gdrt_wait(team, GDRT_FOREVER) == GDRT_ERR_TASK);
    return meet_again(rt, team);
}

static int fail_late(void)
{
    return gdrt_main(0, NULL, drive_past_a_late_failure);
}

static int drive_past_a_lingerer(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    gdrt_future_t *team;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "linger", .n_ranks = 2), &team);
    REQUIRE(flag_await("solving"));
    gdrt_cancel(team);
    return meet_again(rt, team);
}

static int outlast_a_cancellation(void)
{
    return gdrt_main(0, NULL, drive_past_a_lingerer);
}

static int drive_an_exchange(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    gdrt_exchange_t *exchange;
    REQUIRE(gdrt_exchange_new(rt, MPI_COMM_WORLD, &exchange) == GDRT_ERR_INVALID && !exchange);
    say("%s", gdrt_last_error());
    return EXIT_SUCCESS;
}

static int exchange_from_the_driver(void)
{
    return gdrt_main(0, NULL, drive_an_exchange);
}

static const struct {
    const char *name;
    int (*run)(void);
} endings[] = {
    {"finalize", finalize_without_a_stop},
    {"exit", exit_without_a_stop},
    {"die-in-loop", die_in_the_mpi_loop},
    {"die-before-stop", die_before_the_stop},
    {"desert-main", desert_under_gdrt_main},
    {"desert-phase", desert_in_a_phase},
    {"give-up", give_up_on_teams},
    {"fail-late", fail_late},
    {"driver-exchanges", exchange_from_the_driver},
    {"linger", outlast_a_cancellation},
    {"silent", meet_a_silent_rank_after_the_stop},
};

int main(int argc, char **argv)
{
    chosen_rank = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    gdrt_register("meet", meet);
    gdrt_register("desert", desert);
    gdrt_register("window", fail_with_a_window);
    gdrt_register("linger", linger);
    gdrt_register("solve", solve_until_cancelled);
    for (size_t i = 0; argc > 1 && i < COUNT_OF(endings); i++)
        if (strcmp(argv[1], endings[i].name) == 0)
            return endings[i].run();
    return EXIT_FAILURE;
}
