/* The launch lines that leave nothing on a node idle. */
#ifndef GDRT_CLI_PLAN_RECIPES_H
#define GDRT_CLI_PLAN_RECIPES_H

#include "cli/plan/forecast.h"

/* A worker for each place on a GPU. With no GPU, `wanted` ranks, or with 0 one for each core. */
shape_t recipes_shape(const node_t *node, uint32_t n_nodes, uint32_t wanted);

typedef enum recipe {
    RECIPE_SRUN,
    RECIPE_MPIRUN,
    RECIPE_PBS_DIRECTIVE,
    RECIPE_PBS_MPIRUN,
    RECIPE_COUNT
} recipe_t;

/* Lines for a shell, which carry the settings in force. */
typedef struct recipes {
    shape_t shape;
    char *lines[RECIPE_COUNT];
} recipes_t;

/* `recipes` is all zero, and is freed even on failure. */
bool recipes_write(recipes_t *recipes, node_t *node, shape_t shape, fault_t *fault);
void recipes_free(recipes_t *recipes);

#endif
