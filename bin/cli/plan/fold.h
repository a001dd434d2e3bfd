/* Folds a chart into few lines: nodes with the same seats become one, and on a crowded node so do
 * neighbouring workers that differ only in their CPUs. */
#ifndef GDRT_CLI_PLAN_FOLD_H
#define GDRT_CLI_PLAN_FOLD_H

#include "place/chart.h"

enum { FOLD_TEXT_SIZE = 256 };

typedef struct fold_line {
    const place_row_t *row; /* of its first rank */
    uint32_t ranks_per_node;
    place_cpus_t cpus; /* of all those */
    char ranks[FOLD_TEXT_SIZE], nodes[FOLD_TEXT_SIZE];
} fold_line_t;

/* For free(); NULL if memory runs out. Without `folds`, each rank has a line. */
fold_line_t *fold_chart(const place_chart_t *chart, bool folds, size_t *n_lines);

#endif
