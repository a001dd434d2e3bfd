/* libgdrt-bench.so: the table benchmarks' kinds, for `gdrt cluster` to load. */
#include "harness/attach.h"
#include "harness/table_bench.h"
#include "keyed/keyed.h"
#include "merge/merge.h"
#include "terminal/console.h"

#include <gdrt/kind.h>

const char console_program[] = "gdrt-bench";

gdrt_status_t gdrt_library_init(void)
{
    attach_register_tasks();
    table_bench_register_tasks();
    merge_register_tasks();
    groupby_register_tasks();
    sort_register_tasks();
    return GDRT_OK;
}
