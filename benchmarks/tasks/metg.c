#include "tasks/metg.h"

#include <math.h>
#include <string.h>

#define THRESHOLD 0.5
#define LAST_EFFICIENCY 0.15
#define FIRST_KERNEL_SECONDS 1024e-6
#define POINT_SECONDS 0.05

enum { MAX_HALVINGS = 16, MAX_DOUBLINGS = 8, MIN_STEPS = 8, MAX_STEPS = 20000 };

_Static_assert(1 + MAX_HALVINGS + MAX_DOUBLINGS <= CURVE_POINTS_MAX, "a sweep must fit its curve");

double metg_efficiency(const curve_point_t *point)
{
    return point->kernel_seconds / point->granularity_seconds;
}

bool metg_is_reached(const curve_t *curve)
{
    for (uint32_t i = 0; i < curve->n_points; i++)
        if (metg_efficiency(&curve->points[i]) >= THRESHOLD)
            return true;
    return false;
}

/* Each point takes about the same time, as far as its neighbour predicts that. */
static bool measure_point(graph_timer_fn time_graph, void *context, double kernel_seconds,
                          const curve_point_t *neighbour, curve_point_t *point)
{
    const double overhead = fmax(neighbour->granularity_seconds - neighbour->kernel_seconds, 0);
    const uint32_t steps =
        (uint32_t)fmin(fmax(POINT_SECONDS / (kernel_seconds + overhead), MIN_STEPS), MAX_STEPS);
    double seconds;
    if (!time_graph(context, kernel_seconds, steps, &seconds))
        return false;
    *point = (curve_point_t){steps, kernel_seconds, seconds / steps};
    return true;
}

/* Two points in a row, so that one disturbed point does not end the sweep. */
static bool has_bottomed_out(const curve_t *curve)
{
    const curve_point_t *end = curve->points + curve->n_points;
    return curve->n_points >= 2 && metg_efficiency(end - 1) < LAST_EFFICIENCY &&
           metg_efficiency(end - 2) < LAST_EFFICIENCY;
}

bool metg_sweep(graph_timer_fn time_graph, void *context, curve_t *curve)
{
    curve_point_t *points = curve->points, point = {0};
    curve->n_points = 0;
    for (int i = 0; i <= MAX_HALVINGS && !has_bottomed_out(curve); i++) {
        if (!measure_point(time_graph, context, ldexp(FIRST_KERNEL_SECONDS, -i), &point, &point))
            return false;
        points[curve->n_points++] = point;
    }
    for (int i = 1; i <= MAX_DOUBLINGS && !metg_is_reached(curve); i++) {
        if (!measure_point(time_graph, context, ldexp(FIRST_KERNEL_SECONDS, i), points, &point))
            return false;
        memmove(points + 1, points, curve->n_points++ * sizeof *points);
        points[0] = point;
    }
    return true;
}

static double crossing(const curve_point_t *above, const curve_point_t *below)
{
    const double share =
        (metg_efficiency(above) - THRESHOLD) / (metg_efficiency(above) - metg_efficiency(below));
    return above->granularity_seconds +
           share * (below->granularity_seconds - above->granularity_seconds);
}

double metg_seconds(const curve_t *curve)
{
    if (!metg_is_reached(curve))
        return curve->points[0].kernel_seconds / THRESHOLD;
    double shortest = INFINITY;
    for (uint32_t i = 0; i < curve->n_points; i++) {
        const curve_point_t *point = &curve->points[i];
        if (metg_efficiency(point) < THRESHOLD)
            continue;
        shortest = fmin(shortest, point->granularity_seconds);
        if (i + 1 < curve->n_points && metg_efficiency(point + 1) < THRESHOLD)
            shortest = fmin(shortest, crossing(point, point + 1));
    }
    return shortest;
}
