/* METG(50%), Task Bench's minimum effective task granularity: the shortest task that still gives
 * 50% efficiency. As there, a task's granularity is the wall time x workers / tasks. It includes
 * the runtime's share, so at 50% it is twice the time spent in the kernel. */
#ifndef GDRT_BENCH_TASKS_METG_H
#define GDRT_BENCH_TASKS_METG_H

#include <stdbool.h>
#include <stdint.h>

enum { CURVE_POINTS_MAX = 32 };

typedef struct curve_point {
    uint32_t steps;
    double kernel_seconds, granularity_seconds;
} curve_point_t;

typedef struct curve {
    uint32_t n_points;
    curve_point_t points[CURVE_POINTS_MAX]; /* from the longest kernel down */
} curve_t;

/* Times a graph of `steps` tasks for each worker. Returns false once it has printed why. */
typedef bool (*graph_timer_fn)(void *context, double kernel_seconds, uint32_t steps,
                               double *seconds);

/* Halves the kernel from about 1 ms until efficiency is far below 50%. If no kernel gave 50%, it
 * then doubles it from there until one does, up to about 0.25 s. */
bool metg_sweep(graph_timer_fn time_graph, void *context, curve_t *curve);

double metg_efficiency(const curve_point_t *point);
bool metg_is_reached(const curve_t *curve);

/* Interpolated between the points on either side of 50%. If that was never reached, a lower bound:
 * twice the longest kernel, which is the least granularity at which a longer one could give 50%. */
double metg_seconds(const curve_t *curve);

#endif
