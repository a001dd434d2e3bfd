/* Applying a seat to this thread, and putting everything back. */
#include "node.h"

#include <errno.h>
#include <numaif.h>
#include <pthread.h>
#include <sched.h>

/* The topology is not this machine's, as under HWLOC_XMLFILE, and binding must work even so. */
static node_t *any_node(void **state)
{
    return node_on(state, (machine_t){.sockets = 1, .cores = 1, .threads = 1});
}

static place_seat_t seat_here(void)
{
    unsigned cpu, numa;
    assert_int_equal(getcpu(&cpu, &numa), 0);
    place_seat_t seat = {.gpu = PLACE_NO_GPU, .threads = 1};
    cpus_add(&seat.cpus, cpu);
    seat.memory = PLACE_MEMORY_PREFERRED;
    seat.numa.words[numa / 64] = UINT64_C(1) << (numa % 64);
    return seat;
}

static place_cpus_t current_mask(void)
{
    place_cpus_t mask = {0};
    (void)cpus_read_mask(0, &mask);
    return mask;
}

static void assert_mask(place_cpus_t expected)
{
    const place_cpus_t mask = current_mask();
    assert_memory_equal(&mask, &expected, sizeof mask);
}

static int memory_policy(place_numa_t *nodes)
{
    int mode = -1;
    (void)get_mempolicy(&mode, nodes->words, PLACE_MAX_NUMA, NULL, 0);
    return mode;
}

static void start_from_default_policy(void)
{
    if (set_mempolicy(MPOL_DEFAULT, NULL, 0) != 0) {
        print_message("memory policies cannot be set here: %s\n", strerror(errno));
        skip();
    }
}

static void *report_mask(void *mask)
{
    *(place_cpus_t *)mask = current_mask();
    return NULL;
}

static void binds_the_thread_and_its_children_until_restored(void **state)
{
    node_t *node = any_node(state);
    const place_cpus_t before = current_mask();
    place_seat_t seat = seat_here();
    place_binding_t *binding = place_apply(&seat, &node->report.warnings, &node->fault);
    assert_non_null(binding);
    assert_mask(seat.cpus);

    pthread_t child;
    place_cpus_t child_mask;
    assert_int_equal(pthread_create(&child, NULL, report_mask, &child_mask), 0);
    assert_int_equal(pthread_join(child, NULL), 0);
    assert_memory_equal(&child_mask, &seat.cpus, sizeof child_mask);

    place_restore(binding);
    assert_mask(before);
}

static void prefers_the_seats_memory_until_restored(void **state)
{
    start_from_default_policy();
    node_t *node = any_node(state);
    place_seat_t seat = seat_here();
    place_binding_t *binding = place_apply(&seat, &node->report.warnings, &node->fault);
    place_numa_t nodes = {0};
    assert_int_equal(memory_policy(&nodes), MPOL_PREFERRED);
    assert_memory_equal(&nodes, &seat.numa, sizeof nodes);
    place_restore(binding);
    assert_int_equal(memory_policy(&nodes), MPOL_DEFAULT);
}

static void leaves_the_users_memory_policy_alone(void **state)
{
    start_from_default_policy();
    node_t *node = any_node(state);
    place_seat_t seat = seat_here();
    assert_int_equal(set_mempolicy(MPOL_INTERLEAVE, seat.numa.words, PLACE_MAX_NUMA), 0);
    place_binding_t *binding = place_apply(&seat, &node->report.warnings, &node->fault);
    place_numa_t nodes;
    assert_int_equal(memory_policy(&nodes), MPOL_INTERLEAVE);
    place_restore(binding);
    assert_int_equal(memory_policy(&nodes), MPOL_INTERLEAVE);
    start_from_default_policy();
}

static void a_memory_policy_that_is_refused_is_harmless(void **state)
{
    node_t *node = any_node(state);
    place_seat_t seat = seat_here();
    seat.numa = (place_numa_t){.words = {[PLACE_MAX_NUMA / 64 - 1] = 1}};
    place_binding_t *binding = place_apply(&seat, &node->report.warnings, &node->fault);
    assert_non_null(binding);
    assert_mask(seat.cpus);
    place_restore(binding);
}

static void cpus_that_are_refused_are_an_error_that_changes_nothing(void **state)
{
    node_t *node = any_node(state);
    const place_cpus_t before = current_mask();
    place_seat_t seat = {.cpus = cpus_parse("4094-4095")};
    place_binding_t *binding = place_apply(&seat, &node->report.warnings, &node->fault);
    assert_null(binding);
    assert_contains(node->fault.text, "cannot bind to CPUs 4094-4095");
    place_restore(binding);
    assert_mask(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(binds_the_thread_and_its_children_until_restored),
        NODE_TEST(prefers_the_seats_memory_until_restored),
        NODE_TEST(leaves_the_users_memory_policy_alone),
        NODE_TEST(a_memory_policy_that_is_refused_is_harmless),
        NODE_TEST(cpus_that_are_refused_are_an_error_that_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
