/* What groupby and sort share: the flags that shape their table, and making it. */
#ifndef GDRT_BENCH_KEYED_TABLE_H
#define GDRT_BENCH_KEYED_TABLE_H

#include "harness/table_bench.h"
#include "keyed/data.h"

#include <gdrt/kind.h>

/* Runs a benchmark that has its words, `operate` and `examine`; the rest is filled in here.
 * `defaults` has the groups, where 0 is one for each row, and the kind of keys.
 * Tasks of both kinds have the table's keyed_shape_t, and `make` calls keyed_return_chunk. */
int keyed_main(table_bench_t bench, keyed_shape_t defaults, const char *make, const char *expect,
               int argc, char **argv);

gdrt_status_t keyed_return_chunk(gdrt_task_t *task, chunk_fill_fn *fill);

#endif
