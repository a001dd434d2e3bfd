/* Generating and checking the merge's tables on the workers. Failures are printed. */
#ifndef GDRT_BENCH_MERGE_TASKS_H
#define GDRT_BENCH_MERGE_TASKS_H

#include "merge/data.h"

#include <gdrt/table.h>

void merge_register_tasks(void);

/* These wait for the table, whose chunk i is on worker i modulo the worker count. */
bool merge_make_build(gdrt_t *rt, const merge_shape_t *shape, gdrt_table_t **table);
bool merge_make_other(gdrt_t *rt, const merge_shape_t *shape, gdrt_table_t **table);

/* What the join must give, worked out from the shape alone. */
bool merge_digest_shape(gdrt_t *rt, const merge_shape_t *shape, digest_t *digest);
/* What it gave. Only the digests leave the workers. */
bool merge_digest_result(gdrt_t *rt, const gdrt_table_t *result, digest_t *digest);

#endif
