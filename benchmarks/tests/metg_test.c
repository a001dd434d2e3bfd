/* The METG sweep, against a model of a runtime that adds a fixed time to every task. */
#include "tasks/metg.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>

static bool time_model(void *context, double kernel_seconds, uint32_t steps, double *seconds)
{
    const double *overhead = context;
    *seconds = steps * (kernel_seconds + *overhead);
    return true;
}

static bool fail_to_time(void *context, double kernel_seconds, uint32_t steps, double *seconds)
{
    (void)context, (void)kernel_seconds, (void)steps;
    *seconds = 0;
    return false;
}

static void it_is_twice_a_fixed_overhead(void **state)
{
    (void)state;
    for (int i = 0; i < 40; i++) {
        double overhead = 1e-7 * pow(1.45, i); /* up to 0.2 s */
        curve_t curve;
        assert_true(metg_sweep(time_model, &overhead, &curve));
        assert_true(metg_is_reached(&curve));
        assert_true(fabs(metg_seconds(&curve) / (2 * overhead) - 1) < 0.04);
        for (uint32_t j = 1; j < curve.n_points; j++)
            assert_true(curve.points[j].kernel_seconds < curve.points[j - 1].kernel_seconds);
    }
}

static void out_of_reach_it_is_a_lower_bound(void **state)
{
    (void)state;
    double overhead = 0.27;
    curve_t curve;
    assert_true(metg_sweep(time_model, &overhead, &curve));
    assert_false(metg_is_reached(&curve));
    assert_true(metg_seconds(&curve) > 0.5 && metg_seconds(&curve) <= 2 * overhead);
}

static void with_no_overhead_it_is_the_shortest_task_tried(void **state)
{
    (void)state;
    double overhead = 0;
    curve_t curve;
    assert_true(metg_sweep(time_model, &overhead, &curve));
    assert_true(metg_seconds(&curve) == curve.points[curve.n_points - 1].granularity_seconds);
}

static void a_disturbed_point_does_not_hide_shorter_ones(void **state)
{
    (void)state;
    const curve_t curve = {4, {{1, 24, 30}, {1, 12, 100}, {1, 6, 10}, {1, 3, 7.5}}};
    assert_true(fabs(metg_seconds(&curve) - 8.75) < 1e-9);
}

static void a_failed_graph_fails_the_sweep(void **state)
{
    (void)state;
    curve_t curve;
    assert_false(metg_sweep(fail_to_time, NULL, &curve));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_twice_a_fixed_overhead),
        cmocka_unit_test(out_of_reach_it_is_a_lower_bound),
        cmocka_unit_test(with_no_overhead_it_is_the_shortest_task_tried),
        cmocka_unit_test(a_disturbed_point_does_not_hide_shorter_ones),
        cmocka_unit_test(a_failed_graph_fails_the_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
