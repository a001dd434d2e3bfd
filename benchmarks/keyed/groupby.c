#include "keyed/keyed.h"

#include "keyed/table.h"

#include <gdrt/gdrt.h>

static const char about[] =
    "Counts and sums the int64 values of each int64 key, in a table that is generated on the\n"
    "workers. By default it has 1_000_000 groups, with dense keys. The clock covers submitting,\n"
    "aggregating, the shuffle and the wait. Every run is checked.";

static gdrt_status_t make_chunk(gdrt_task_t *task)
{
    return keyed_return_chunk(task, keyed_fill_to_group);
}

static gdrt_status_t expect_chunk(gdrt_task_t *task)
{
    const digest_t digest = keyed_expected_groups(chunk_shape(task), chunk_index(task));
    return gdrt_task_return(task, &digest, sizeof digest);
}

static gdrt_table_t *group_table(const table_inputs_t *inputs)
{
    const gdrt_aggregate_t aggregates[] = {{.op = GDRT_COUNT}, {GDRT_SUM, .column = "value"}};
    return gdrt_table_group_by(inputs->tables[0],
                               &GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES("key"),
                                                   .aggregates = aggregates, .n_aggregates = 2));
}

static bool examine(gdrt_t *rt, const gdrt_table_t *result, table_findings_t *findings)
{
    return chunks_digest(rt, result, false, &findings->digest);
}

void groupby_register_tasks(void)
{
    gdrt_register("groupby.make", make_chunk);
    gdrt_register("groupby.expect", expect_chunk);
}

int groupby_main(int argc, char **argv)
{
    const table_bench_t bench = {.title = "Group-by benchmark",
                                 .about = about,
                                 .doing = "grouping the table",
                                 .checks = "row count and a checksum of whole rows",
                                 .operate = group_table,
                                 .examine = examine};
    const keyed_shape_t defaults = {.groups = 1000000};
    groupby_register_tasks();
    return keyed_main(bench, defaults, "groupby.make", "groupby.expect", argc, argv);
}
