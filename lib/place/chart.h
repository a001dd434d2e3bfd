/* The plan of a whole job: a row for each rank, and what the user should know about it. */
#ifndef GDRT_PLACE_CHART_H
#define GDRT_PLACE_CHART_H

#include "place/place.h"

typedef struct place_row {
    uint32_t node; /* from 0, in the order of the nodes' first ranks */
    bool works;
    char host[PLACE_NAME_SIZE];
    char gpu[16]; /* a bus id, or "" */
    place_seat_t seat;
} place_row_t;

/* One allocation, for free(). */
typedef struct place_chart {
    uint32_t n_ranks, n_nodes;
    place_warnings_t warnings;
    place_row_t rows[]; /* by rank */
} place_chart_t;

place_chart_t *place_chart_new(uint32_t n_ranks, fault_t *fault);

/* The nodes that a batch system gave the job, where mpirun may have missed some. */
typedef struct place_allocation {
    uint32_t n_nodes; /* 0 if not known */
    bool is_pbs;
} place_allocation_t;

place_allocation_t place_allocation_observe(void);

/* Sets the chart's `n_nodes` and `warnings`, one for each concern however many nodes share it.
 * A report of no ranks stands for no node, and adds only its warnings. */
void place_chart_review(place_chart_t *chart, const place_report_t *reports, uint32_t n_reports,
                        place_allocation_t allocation);

#endif
