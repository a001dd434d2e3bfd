/* A plan on stdout. */
#ifndef GDRT_CLI_PLAN_SHOW_H
#define GDRT_CLI_PLAN_SHOW_H

#include "cli/plan/recipes.h"

typedef struct plan {
    place_chart_t *chart;
    const char *subject; /* "this job", "this machine" or a file */
    node_t node;         /* all zero for a job of several ranks */
    recipes_t recipes;   /* likewise */
} plan_t;

/* Both print the cause if they fail. */
bool show_text(const plan_t *plan, bool folds);
bool show_json(const plan_t *plan);

#endif
