/* Which GPU each worker gets, and the cores that go with it. */
#include "node.h"

/* CPUs 0-3 and 8-11 are next to GPUs 2 and 3; CPUs 4-7 and 12-15 are next to GPUs 0 and 1. */
static const machine_t crossed = {
    .sockets = 2, .cores = 4, .threads = 2, .n_gpus = 4, .gpu_node = {1, 1, 0, 0}};

static void unbound_workers_take_gpus_in_order_with_near_cores(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_workers(node, 5, "0-15", 4);
    node->requests[0].works = false;
    node_plan(node);
    static const char *const cpus[] = {"0-15", "4-5,12-13", "6-7,14-15", "0-1,8-9", "2-3,10-11"};
    assert_int_equal(node->seats[0].gpu, PLACE_NO_GPU);
    for (uint32_t rank = 0; rank < 5; rank++)
        assert_cpus(node->seats[rank].cpus, cpus[rank]);
    for (uint32_t rank = 1; rank < 5; rank++) {
        assert_int_equal(node->seats[rank].gpu, rank - 1);
        assert_int_equal(node->seats[rank].threads, 2);
        assert_int_equal(node->seats[rank].numa.words[0], rank < 3 ? 2 : 1);
    }
    assert_string_equal(node->warning, "");
}

static void bound_workers_take_the_gpu_near_their_mask(void **state)
{
    node_t *node = node_on(state, crossed);
    static const char *const masks[] = {"0-1", "2-3", "4-5", "6-7"};
    static const int32_t gpus[] = {2, 3, 0, 1};
    for (uint32_t rank = 0; rank < 4; rank++)
        node_add_worker(node, masks[rank], 4);
    node_plan(node);
    for (uint32_t rank = 0; rank < 4; rank++) {
        assert_int_equal(node->seats[rank].gpu, gpus[rank]);
        assert_cpus(node->seats[rank].cpus, masks[rank]);
    }
}

static void a_mask_across_sockets_is_kept_and_takes_the_gpu_near_most_of_it(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "1-4", 4);
    node_plan(node);
    assert_int_equal(node->seats[0].gpu, 2);
    assert_cpus(node->seats[0].cpus, "1-4");
    assert_int_equal(node->seats[0].numa.words[0], 3);
}

static void a_lone_worker_moves_next_to_its_gpu(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 4);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "4-7,12-15");
}

static void gpus_that_are_all_ordinal_zero_are_told_apart(void **state)
{
    node_t *node = node_on(state, crossed);
    for (uint32_t rank = 0; rank < 4; rank++)
        node_add_worker(node, "0-15", 1)->gpus[0] = machine_gpu(3 - rank);
    node_plan(node);
    for (uint32_t rank = 0; rank < 4; rank++)
        assert_int_equal(node->seats[rank].gpu, 0);
    assert_cpus(node->seats[0].cpus, "0-1,8-9");
    assert_cpus(node->seats[3].cpus, "6-7,14-15");
}

static void a_worker_with_a_choice_gives_way_to_one_without(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 3);
    node_add_worker(node, "0-15", 2);
    node_add_worker(node, "0-15", 1);
    node_plan(node);
    for (uint32_t rank = 0; rank < 3; rank++)
        assert_int_equal(node->seats[rank].gpu, 2 - rank);
}

static void mig_slices_of_one_card_are_different_gpus(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 1);
    node_add_worker(node, "0-15", 1)->gpus[0].uuid[15] = 7;
    node_plan(node);
    assert_string_equal(node_gpu(node, 0), node_gpu(node, 1));
}

static void without_uuids_the_bus_id_decides(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_workers(node, 2, "0-15", 2);
    for (unsigned i = 0; i < 4; i++)
        node->requests[i / 2].gpus[i % 2].uuid[0] = 0;
    node_plan(node);
    assert_string_equal(node_gpu(node, 0), "0000:a0:00.0");
    assert_string_equal(node_gpu(node, 1), "0000:a1:00.0");
}

static void more_workers_than_gpus_is_an_error_with_both_counts(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_scheduler(node, "0-15");
    node_add_workers(node, 5, "0-15", 4);
    assert_false(node_try_plan(node));
    assert_int_equal(node->fault.status, GDRT_ERR_INVALID);
    assert_contains(node->fault.text, "5 workers but only 4 GPUs");
    assert_contains(node->fault.text, "GDRT_DEVICE=host");
}

static void two_workers_confined_to_one_gpu_is_an_error_that_names_a_rank(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 4);
    node_add_workers(node, 2, "0-15", 1);
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "3 workers and 4 GPUs");
    assert_contains(node->fault.text, "rank 2");
    assert_contains(node->fault.text, "CUDA_VISIBLE_DEVICES");
}

static void gpus_missing_from_the_topology_work_without_locality(void **state)
{
    node_t *node = node_on(state, (machine_t){.sockets = 2, .cores = 2, .threads = 1});
    node_add_workers(node, 2, "0-3", 2);
    node_plan(node);
    assert_int_equal(node->seats[1].gpu, 1);
    assert_cpus(node->seats[0].cpus, "0-1");
    assert_cpus(node->seats[1].cpus, "2-3");
    assert_string_equal(node->warning, "");
}

static void workers_stay_in_the_job_when_their_gpus_cores_are_not_in_it(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_workers(node, 2, "0-3", 2);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-1");
    assert_cpus(node->seats[1].cpus, "2-3");
    assert_contains(node->warning, "2 of this node's 2 workers");
    assert_contains(node->warning, "0000:a0:00.0");
}

static void a_distant_core_is_better_than_a_shared_one(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_workers(node, 2, "3-4", 2);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "4");
    assert_cpus(node->seats[1].cpus, "3");
    assert_contains(node->warning, "rank 1");
}

static void the_scheduler_gets_the_socket_without_gpus(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_scheduler(node, "0-15");
    node_add_workers(node, 2, "0-15", 2);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-3,8-11");
}

static void a_host_worker_leaves_the_gpus_cores_to_their_worker(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 0);
    node_add_worker(node, "0-15", 1);
    node_plan(node);
    assert_int_equal(node->seats[0].gpu, PLACE_NO_GPU);
    assert_cpus(node->seats[0].cpus, "0-3,8-11");
    assert_cpus(node->seats[1].cpus, "4-7,12-15");
}

static void a_worker_without_its_gpus_cores_stays_in_that_socket(void **state)
{
    node_t *node = node_on(
        state,
        (machine_t){
            .sockets = 2, .cores = 4, .threads = 1, .nodes = 2, .n_gpus = 2, .gpu_node = {3, 1}});
    node_add_workers(node, 2, "0,4-5", 2);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "4-5");
    assert_cpus(node->seats[1].cpus, "0");
}

static void the_scheduler_gets_a_core_that_no_gpu_needs(void **state)
{
    node_t *node =
        node_on(state, (machine_t){.sockets = 1, .cores = 10, .threads = 2, .n_gpus = 2});
    node_add_scheduler(node, "0-19");
    node_add_workers(node, 2, "0-19", 2);
    for (uint32_t granted = 0; granted <= 6; granted += 6) {
        node->requests[1].cpus_granted = node->requests[2].cpus_granted = granted;
        node_plan(node);
        assert_cpus(node->seats[0].cpus, "0,10");
        assert_cpus(node->seats[1].cpus, "1-4,11-14");
    }
}

static void gpus_are_shared_evenly_and_only_as_far_as_asked(void **state)
{
    node_t *node = node_on(state, crossed);
    for (uint32_t n_workers = 1; n_workers <= 8; n_workers++) {
        node_add_worker(node, "0-15", 4)->wishes.workers_per_gpu = 2;
        node_plan(node);
        assert_int_equal(node->report.n_idle_gpus, n_workers < 4 ? 4 - n_workers : 0);
    }
    for (uint32_t rank = 0; rank < 8; rank++) {
        assert_int_equal(node->seats[rank].gpu, rank / 2);
        assert_int_equal(node->seats[rank].gpu_users, 2);
    }
    node_add_worker(node, "0-15", 4)->wishes.workers_per_gpu = 2;
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "9 workers but only 4 GPUs");
    assert_contains(node->fault.text, "GDRT_WORKERS_PER_GPU=3");
}

static void the_workers_that_are_far_from_the_gpus_become_host_workers(void **state)
{
    node_t *node = node_on(state, crossed);
    static const char *const masks[] = {"0-1", "2-3", "4-5", "6-7"};
    for (uint32_t rank = 0; rank < 4; rank++)
        node_add_worker(node, masks[rank], 2)->wishes.host_workers = true;
    node_plan(node);
    for (int32_t rank = 0; rank < 4; rank++)
        assert_int_equal(node->seats[rank].gpu, rank < 2 ? PLACE_NO_GPU : rank - 2);
    assert_string_equal(node->warning, "");
}

static void a_worker_knows_if_its_neighbours_gpus_are_hidden(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "0-15", 1);
    node_add_worker(node, "0-15", 2);
    node_plan(node);
    assert_true(node->seats[0].gpu_is_apart);
    assert_false(node->seats[1].gpu_is_apart);
}

static void a_worker_avoids_the_gpu_whose_only_core_another_needs(void **state)
{
    node_t *node = node_on(state, crossed);
    node_add_worker(node, "3-4", 2)->gpus[1] = machine_gpu(3);
    node_add_worker(node, "3-4", 1)->gpus[0] = machine_gpu(1);
    node_add_worker(node, "0", 1)->gpus[0] = machine_gpu(2);
    node_plan(node);
    assert_string_equal(node_gpu(node, 0), "0000:a3:00.0");
    assert_string_equal(node->warning, "");
}

static void workers_with_rotated_lists_each_take_their_first(void **state)
{
    node_t *node = node_on(state, crossed);
    for (unsigned rank = 0; rank < 4; rank++) {
        place_request_t *request = node_add_worker(node, "0-15", 4);
        for (unsigned i = 0; i < 4; i++)
            request->gpus[i] = machine_gpu((3 * rank + i) % 4);
    }
    node_plan(node);
    for (uint32_t rank = 0; rank < 4; rank++)
        assert_int_equal(node->seats[rank].gpu, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(unbound_workers_take_gpus_in_order_with_near_cores),
        NODE_TEST(bound_workers_take_the_gpu_near_their_mask),
        NODE_TEST(a_mask_across_sockets_is_kept_and_takes_the_gpu_near_most_of_it),
        NODE_TEST(a_lone_worker_moves_next_to_its_gpu),
        NODE_TEST(gpus_that_are_all_ordinal_zero_are_told_apart),
        NODE_TEST(a_worker_with_a_choice_gives_way_to_one_without),
        NODE_TEST(mig_slices_of_one_card_are_different_gpus),
        NODE_TEST(without_uuids_the_bus_id_decides),
        NODE_TEST(more_workers_than_gpus_is_an_error_with_both_counts),
        NODE_TEST(two_workers_confined_to_one_gpu_is_an_error_that_names_a_rank),
        NODE_TEST(gpus_missing_from_the_topology_work_without_locality),
        NODE_TEST(workers_stay_in_the_job_when_their_gpus_cores_are_not_in_it),
        NODE_TEST(a_distant_core_is_better_than_a_shared_one),
        NODE_TEST(the_scheduler_gets_the_socket_without_gpus),
        NODE_TEST(a_host_worker_leaves_the_gpus_cores_to_their_worker),
        NODE_TEST(a_worker_without_its_gpus_cores_stays_in_that_socket),
        NODE_TEST(the_scheduler_gets_a_core_that_no_gpu_needs),
        NODE_TEST(gpus_are_shared_evenly_and_only_as_far_as_asked),
        NODE_TEST(the_workers_that_are_far_from_the_gpus_become_host_workers),
        NODE_TEST(a_worker_knows_if_its_neighbours_gpus_are_hidden),
        NODE_TEST(a_worker_avoids_the_gpu_whose_only_core_another_needs),
        NODE_TEST(workers_with_rotated_lists_each_take_their_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
