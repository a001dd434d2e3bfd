/* How ranks without GPUs share a node's cores. */
#include "node.h"

static node_t *node_with_cores(void **state, unsigned cores, unsigned threads)
{
    return node_on(state, (machine_t){.sockets = 1, .cores = cores, .threads = threads});
}

static void mark_started_by_mpirun(node_t *node, const char *job_cpus, bool default_binding)
{
    for (uint32_t rank = 0; rank < node->n_ranks; rank++) {
        node->requests[rank].job_cpus = cpus_parse(job_cpus);
        node->requests[rank].default_binding = default_binding;
    }
}

static void the_scheduler_floats_when_the_workers_need_every_core(void **state)
{
    node_t *node = node_with_cores(state, 2, 1);
    node_add_scheduler(node, "0-1");
    node_add_workers(node, 2, "0-1", 0);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-1");
    assert_cpus(node->seats[1].cpus, "0");
    assert_cpus(node->seats[2].cpus, "1");
    assert_string_equal(node->warning, "");
}

static void the_scheduler_gets_a_core_that_does_not_divide_evenly(void **state)
{
    node_t *node = node_with_cores(state, 7, 2);
    node_add_scheduler(node, "0-13");
    node_add_workers(node, 2, "0-13", 0);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0,7");
    assert_cpus(node->seats[1].cpus, "1-3,8-10");
    assert_cpus(node->seats[2].cpus, "4-6,11-13");
    assert_int_equal(node->seats[1].threads, 3);
}

static void a_scheduler_alone_keeps_its_mask(void **state)
{
    node_t *node = node_with_cores(state, 4, 1);
    node_add_scheduler(node, "0-3");
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-3");
}

static void hundreds_of_workers_get_neighbouring_cores_and_their_memory(void **state)
{
    node_t *node = node_on(state, (machine_t){.sockets = 4, .cores = 150, .threads = 1});
    node_add_workers(node, 300, "0-599", 0);
    node_plan(node);
    for (uint32_t rank = 0; rank < 300; rank++) {
        char expected[32];
        snprintf(expected, sizeof expected, "%u-%u", 2 * rank, 2 * rank + 1);
        assert_cpus(node->seats[rank].cpus, expected);
        assert_int_equal(node->seats[rank].numa.words[0], 1U << (rank / 75));
    }
}

static void more_workers_than_cores_spread_evenly(void **state)
{
    node_t *node = node_with_cores(state, 3, 2);
    node_add_workers(node, 63, "0-5", 0);
    node_plan(node);
    unsigned load[6] = {0};
    for (uint32_t rank = 0; rank < 63; rank++) {
        assert_int_equal(node->seats[rank].threads, 1);
        for (unsigned cpu = 0; cpu < 6; cpu++)
            load[cpu] += cpus_has(&node->seats[rank].cpus, cpu);
    }
    for (unsigned cpu = 0; cpu < 6; cpu++)
        assert_int_equal(load[cpu], 21);
}

static void a_mask_of_one_cpu_confines_everyone(void **state)
{
    node_t *node = node_with_cores(state, 4, 2);
    node_add_scheduler(node, "1");
    node_add_workers(node, 2, "1", 0);
    node_plan(node);
    for (uint32_t rank = 0; rank < 3; rank++)
        assert_cpus(node->seats[rank].cpus, "1");
}

static void ranks_bound_to_threads_of_the_same_cores_keep_them(void **state)
{
    node_t *node = node_with_cores(state, 2, 2);
    node_add_worker(node, "0-1", 0);
    node_add_worker(node, "2-3", 0);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-1");
    assert_cpus(node->seats[1].cpus, "2-3");
}

static void a_wide_mask_makes_room_for_a_narrow_one(void **state)
{
    node_t *node = node_with_cores(state, 4, 1);
    node_add_worker(node, "0-3", 0);
    node_add_worker(node, "0-1", 0);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "2-3");
    assert_cpus(node->seats[1].cpus, "0-1");
}

static void the_default_binding_of_mpirun_is_widened(void **state)
{
    node_t *node = node_with_cores(state, 8, 1);
    node_add_scheduler(node, "0");
    node_add_worker(node, "1", 0);
    mark_started_by_mpirun(node, "0-5", true);
    node_plan(node);
    assert_cpus(node->seats[1].cpus, "0-5");
    assert_int_equal(node->seats[1].threads, 6);
    assert_string_equal(node->warning, "");
}

static void any_other_binding_is_kept_and_idle_cores_are_reported(void **state)
{
    node_t *node = node_with_cores(state, 8, 1);
    node_add_scheduler(node, "0");
    node_add_worker(node, "1", 0);
    mark_started_by_mpirun(node, "0-5", false);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0");
    assert_cpus(node->seats[1].cpus, "1");
    assert_contains(node->warning, "4 of this node's 6 cores");
    assert_contains(node->warning, "--bind-to none");
}

static void threads_are_at_most_those_granted(void **state)
{
    node_t *node = node_with_cores(state, 8, 2);
    node_add_worker(node, "0-15", 0)->cpus_granted = 2;
    node_add_worker(node, "0-15", 0)->cpus_granted = 8;
    node_plan(node);
    assert_int_equal(node->seats[0].threads, 2);
    assert_int_equal(node->seats[1].threads, 4);
}

static void openmp_places_are_reported_only_if_they_overlap(void **state)
{
    node_t *node = node_with_cores(state, 4, 1);
    node_add_worker(node, "0-1", 0)->openmp_binds = true;
    node_add_worker(node, "2-3", 0)->openmp_binds = true;
    node_plan(node);
    assert_string_equal(node->warning, "");
    node_add_worker(node, "2-3", 0)->openmp_binds = true;
    node_plan(node);
    assert_contains(node->warning, "rank 2");
    assert_contains(node->warning, "OMP_PROC_BIND");
}

static void cpus_missing_from_the_topology_show_that_it_is_another_machines(void **state)
{
    node_t *node = node_with_cores(state, 2, 1);
    node_add_workers(node, 2, "0-1,4094-4095", 0);
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "CPUs 4094-4095, which the topology lacks");
}

static void impossible_requests_are_refused(void **state)
{
    node_t *node = node_with_cores(state, 2, 1);
    place_request_t *request = node_add_worker(node, "0-1", 0);
    request->n_gpus = PLACE_MAX_GPUS + 1;
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "65 GPUs");
    *request = (place_request_t){.rank = 9, .works = true};
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "rank 9 is allowed no CPU");
}

static void the_scheduler_gets_a_core_of_a_large_team(void **state)
{
    node_t *node = node_with_cores(state, 16, 1);
    node_add_scheduler(node, "0-15");
    node_add_workers(node, 2, "0-15", 0);
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0");
    node->requests[1].cpus_granted = node->requests[2].cpus_granted = 8;
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "0-15");
}

static void workers_keep_to_one_numa_node_unless_that_costs_many_cores(void **state)
{
    node_t *node = node_on(state, (machine_t){.sockets = 2, .cores = 20, .threads = 1});
    node_add_workers(node, 7, "0-39", 0);
    node_plan(node);
    for (uint32_t rank = 0; rank < 7; rank++) {
        assert_int_equal(node->seats[rank].memory, PLACE_MEMORY_PREFERRED);
        assert_in_range(node->seats[rank].threads, 5, 7);
    }
    node->n_ranks = 3;
    node_plan(node);
    for (uint32_t rank = 0; rank < 3; rank++)
        assert_in_range(node->seats[rank].threads, 13, 14);
    assert_int_equal(node->seats[1].memory, PLACE_MEMORY_LOCAL);
}

static void memory_is_ordinary_and_allowed(void **state)
{
    const machine_t machine = {
        .sockets = 2, .cores = 1, .threads = 1, .gap = 99, .has_bare_memory = true};
    node_t *node = node_on(state, machine);
    node_add_worker(node, "99", 0);
    numa_add(&node_add_worker(node, "199", 0)->numa, machine_numa(&machine, 0));
    node_plan(node);
    for (uint32_t rank = 0; rank < 2; rank++) {
        assert_int_equal(numa_count(&node->seats[rank].numa), 1);
        assert_true(numa_has(&node->seats[rank].numa, machine_numa(&machine, 0)));
    }
}

static void unbound_ranks_keep_their_masks_and_still_divide_the_cores(void **state)
{
    node_t *node = node_with_cores(state, 8, 1);
    for (uint32_t rank = 0; rank < 2; rank++)
        node_add_worker(node, "0-7", 0)->wishes.unbound = true;
    node_plan(node);
    assert_cpus(node->seats[1].cpus, "0-7");
    assert_int_equal(node->seats[1].threads, 4);
    assert_int_equal(node->seats[1].memory, PLACE_MEMORY_KEPT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(the_scheduler_floats_when_the_workers_need_every_core),
        NODE_TEST(the_scheduler_gets_a_core_that_does_not_divide_evenly),
        NODE_TEST(a_scheduler_alone_keeps_its_mask),
        NODE_TEST(hundreds_of_workers_get_neighbouring_cores_and_their_memory),
        NODE_TEST(more_workers_than_cores_spread_evenly),
        NODE_TEST(a_mask_of_one_cpu_confines_everyone),
        NODE_TEST(ranks_bound_to_threads_of_the_same_cores_keep_them),
        NODE_TEST(a_wide_mask_makes_room_for_a_narrow_one),
        NODE_TEST(the_default_binding_of_mpirun_is_widened),
        NODE_TEST(any_other_binding_is_kept_and_idle_cores_are_reported),
        NODE_TEST(threads_are_at_most_those_granted),
        NODE_TEST(openmp_places_are_reported_only_if_they_overlap),
        NODE_TEST(cpus_missing_from_the_topology_show_that_it_is_another_machines),
        NODE_TEST(impossible_requests_are_refused),
        NODE_TEST(the_scheduler_gets_a_core_of_a_large_team),
        NODE_TEST(workers_keep_to_one_numa_node_unless_that_costs_many_cores),
        NODE_TEST(memory_is_ordinary_and_allowed),
        NODE_TEST(unbound_ranks_keep_their_masks_and_still_divide_the_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
