/* Clients, dedicated workers and hybrid ranks in one job. These need at least three ranks. */
#include "gpu.h"

enum { N_SNAPSHOTS = 3 };

static void check_workers_of(const char *layout)
{
    uint32_t n_workers = 0;
    for (int other = 0; other < n_ranks; other++) {
        if (role_in(layout, other) == GDRT_ROLE_CLIENT)
            continue;
        identity_t identity;
        gdrt_future_t *told = submit_identify(rt, GDRT_ON_WORKER(n_workers++));
        assert_ok(gdrt_get(told, &identity, sizeof identity));
        assert_int_equal(identity.rank, other);
        gdrt_release(told);
    }
    assert_int_equal(gdrt_worker_count(rt), n_workers);
}

static void assert_cannot_submit(void)
{
    gdrt_future_t *refused = submit_identify(rt, ANY_WORKER);
    assert_fails(gdrt_wait(refused, 0), GDRT_ERR_INVALID, "phase");
    gdrt_release(refused);
}

TEST(the_workers_are_the_ranks_that_are_not_clients_whatever_rank_0_is)
{
    const char *const layouts[] = {"hcwh", "wchc", "cwh"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        start(layouts[i]);
        if (role_in(layouts[i], rank) == GDRT_ROLE_WORKER) {
            assert_fails(gdrt_phase_begin(rt), GDRT_ERR_INVALID, "GDRT_ROLE_WORKER");
        } else {
            assert_cannot_submit();
            begin_phase();
            check_workers_of(layouts[i]);
            end_phase();
            do_some_work();
        }
        stop();
    }
}

/* No call to libgdrt is made here, so only a flag can tell that the analysis has finished. */
static void simulate_until(MPI_Comm clients, const char *analysed)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    for (int all_are_done = false; !all_are_done;) {
        assert_true(seconds_now() < deadline);
        all_are_done = flag_is_up(analysed);
        MPI_Allreduce(MPI_IN_PLACE, &all_are_done, 1, MPI_INT, MPI_LAND, clients);
    }
}

static void simulate_beside_the_analysis(MPI_Comm clients)
{
    const buffer_t field = buffer_new(pattern_of(0, 300 * KIB), has_gpu());
    for (int step = 0; step < N_SNAPSHOTS; step++) {
        const int number = step * n_ranks + rank;
        const pattern_t snapshot = pattern_of((uint64_t)number, field.size);
        buffer_write(field, snapshot);
        /* The gate opens after the last call, so the field is fetched during the loop. */
        gdrt_future_t *gate = submit_hold(rt, ANY_WORKER, flag("simulating", number));
        gdrt_future_t *inputs[] = {publish(field, NULL), gate}, *analysis;
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "verify", .args = &snapshot,
                                    .args_size = sizeof snapshot, .inputs = inputs, .n_inputs = 2),
                    &analysis);
        gdrt_release(submit_raise(rt, ANY_WORKER, analysis, flag("analysed", number)));
        gdrt_future_t *returned = gdrt_withdraw(inputs[0]);
        gdrt_release(gate);
        flag_raise(flag("simulating", number));
        simulate_until(clients, flag("analysed", number));
        assert_finishes(returned);
        assert_finishes(analysis);
    }
    buffer_free(field);
}

TEST(analysis_tasks_finish_while_the_clients_are_inside_their_own_mpi_loop)
{
    const char *const layouts[] = {"ccw", "wc"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        const bool is_client = role_in(layouts[i], rank) == GDRT_ROLE_CLIENT;
        MPI_Comm peers;
        MPI_Comm_split(everyone, is_client, rank, &peers);
        renew_flags();
        start(layouts[i]);
        if (is_client) {
            simulate_beside_the_analysis(peers);
            do_some_work(); /* they need no phase, but may have one */
        }
        stop();
        MPI_Comm_free(&peers);
    }
}

static void stop_one_rank_early(int quitter)
{
    start("h");
    do_some_work();
    if (rank != quitter) {
        begin_phase();
        assert_finishes(submit_identify(rt, GDRT_ON_WORKER(quitter)));
        assert_fails(gdrt_phase_end(rt), GDRT_ERR_INVALID, "gdrt_stop");
        /* A loop that ignores the error must not hang either. */
        gdrt_phase_begin(rt);
        assert_int_equal(gdrt_phase_end(rt), GDRT_ERR_INVALID);
    }
    stop();
}

TEST(a_phase_that_one_rank_leaves_out_fails_on_the_others)
{
    stop_one_rank_early(0);
    stop_one_rank_early(n_ranks - 1);
}

TEST(a_stop_within_a_phase_ends_it_for_the_others)
{
    start("h");
    begin_phase();
    assert_finishes(submit_identify(rt, elsewhere()));
    if (rank != 1) {
        end_phase();
        begin_phase();
        assert_fails(gdrt_phase_end(rt), GDRT_ERR_INVALID, "gdrt_stop");
    }
    stop();
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(the_workers_are_the_ranks_that_are_not_clients_whatever_rank_0_is),
    cmocka_unit_test(analysis_tasks_finish_while_the_clients_are_inside_their_own_mpi_loop),
    cmocka_unit_test(a_phase_that_one_rank_leaves_out_fails_on_the_others),
    cmocka_unit_test(a_stop_within_a_phase_ends_it_for_the_others),
};

const suite_t role_suite = {"roles", tests, COUNT_OF(tests), NULL};
