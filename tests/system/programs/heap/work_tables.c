/* Tables, and every operator. */
#include "common/process.h"
#include "sample.h"

#include <string.h>

static void run_load(gdrt_t *rt)
{
    gdrt_table_t *table = sample_table(rt, FEW, 2);
    int64_t column[FEW];
    if (succeeds(gdrt_table_read(table, "key", column, sizeof column)))
        CHECK(memcmp(column, sample_batch(FEW).data[0], sizeof column) == 0);
    expect_table(rt, gdrt_table_select(table, GDRT_NAMES("name", "key"), GDRT_NAMES("a", "b")));
    expect_table(rt, gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "copy-partition"), NULL));
    expect_table(rt, gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "copy-in-steps"), NULL));
    gdrt_future_t *first = gdrt_table_partition(table, 0);
    const gdrt_batch_t schema = sample_batch(0);
    expect_table(rt, gdrt_table_from_futures(rt, &schema, &first, 1));
    gdrt_release(first);
    gdrt_table_release(table);
}

static void repartition(gdrt_t *rt, uint64_t n_rows)
{
    gdrt_table_t *table = sample_table(rt, n_rows, 2);
    expect_table(rt,
                 gdrt_table_repartition(
                     table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("name"), .n_partitions = 2)));
    expect_table(rt, gdrt_table_repartition(table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key"),
                                                                          .n_partitions = 2,
                                                                          .by_range = true)));
    gdrt_table_release(table);
}

static void join(gdrt_t *rt, uint64_t n_rows, const gdrt_join_desc_t *desc)
{
    gdrt_table_t *left = sample_table(rt, n_rows, 2), *right = sample_table(rt, n_rows / 2, 2);
    expect_table(rt, gdrt_table_join(left, right, desc));
    gdrt_table_release(left);
    gdrt_table_release(right);
}

static void group(gdrt_t *rt, uint64_t n_rows, const char *const *by)
{
    static const gdrt_aggregate_t aggregates[] = {{.op = GDRT_COUNT},
                                                  {.op = GDRT_SUM, .column = "value"},
                                                  {.op = GDRT_MEAN, .column = "value"},
                                                  {.op = GDRT_MIN, .column = "name"},
                                                  {.op = GDRT_MAX, .column = "value"}};
    gdrt_table_t *table = sample_table(rt, n_rows, 2);
    expect_table(
        rt, gdrt_table_group_by(table, &GDRT_GROUP_BY_DESC(.keys = by, .aggregates = aggregates,
                                                           .n_aggregates = COUNT_OF(aggregates),
                                                           .n_partitions = by ? 2 : 0)));
    gdrt_table_release(table);
}

static void sort(gdrt_t *rt, uint64_t n_rows, const char *const *by, uint32_t n_partitions)
{
    gdrt_table_t *table = sample_table(rt, n_rows, 2);
    expect_rows(rt,
                gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = by, .n_partitions = n_partitions)),
                true);
    gdrt_table_release(table);
}

static void run_repartition(gdrt_t *rt)
{
    repartition(rt, FEW);
}

static void run_join(gdrt_t *rt)
{
    join(rt, FEW, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .n_partitions = 2));
}

static void run_outer_join(gdrt_t *rt)
{
    join(rt, FEW,
         &GDRT_JOIN_DESC(.keys = GDRT_NAMES("name", "flag"), .type = GDRT_JOIN_FULL,
                         .plan = GDRT_PLAN_SHUFFLE, .n_partitions = 2));
}

static void run_broadcast_join(gdrt_t *rt)
{
    join(rt, FEW,
         &GDRT_JOIN_DESC(.keys = GDRT_NAMES("name"), .type = GDRT_JOIN_ANTI,
                         .plan = GDRT_PLAN_BROADCAST_RIGHT));
}

static void run_group(gdrt_t *rt)
{
    group(rt, FEW, GDRT_NAMES("name", "flag"));
    group(rt, FEW, NULL);
}

static void run_sort(gdrt_t *rt)
{
    sort(rt, FEW, GDRT_NAMES("name", "key"), 2);
    sort(rt, FEW, GDRT_NAMES("key"), 1);
}

/* With this many rows the operators use threads and buckets; under a small budget, the disk too. */

static void run_large_repartition(gdrt_t *rt)
{
    repartition(rt, MANY);
}

static void run_large_copy(gdrt_t *rt)
{
    gdrt_table_t *table = sample_table(rt, MANY, 2);
    expect_rows(rt, gdrt_table_map(table, &GDRT_TASK_DESC(.kind = "copy-in-steps"), NULL), true);
    gdrt_table_release(table);
}

/* Two keys, which no hash can divide. */
static void run_hot_join(gdrt_t *rt)
{
    join(rt, MANY,
         &GDRT_JOIN_DESC(.keys = GDRT_NAMES("flag"), .type = GDRT_JOIN_SEMI,
                         .plan = GDRT_PLAN_SHUFFLE));
}

static void run_large_join(gdrt_t *rt)
{
    join(rt, MANY,
         &GDRT_JOIN_DESC(.keys = GDRT_NAMES("value"), .type = GDRT_JOIN_LEFT,
                         .plan = GDRT_PLAN_SHUFFLE));
}

static void run_large_group(gdrt_t *rt)
{
    group(rt, MANY, GDRT_NAMES("value"));
}

static void run_large_sort(gdrt_t *rt)
{
    sort(rt, MANY, GDRT_NAMES("key"), 1);
}

const workload_t table_workloads[] = {
    {.name = "load", .run = run_load},
    {.name = "repartition", .run = run_repartition},
    {.name = "join", .run = run_join},
    {.name = "outer-join", .run = run_outer_join},
    {.name = "broadcast-join", .run = run_broadcast_join},
    {.name = "group", .run = run_group},
    {.name = "sort", .run = run_sort},
    {.name = "large-repartition", .run = run_large_repartition},
    {.name = "large-copy", .run = run_large_copy},
    {.name = "hot-join", .run = run_hot_join},
    {.name = "large-join", .run = run_large_join},
    {.name = "large-group", .run = run_large_group},
    {.name = "large-sort", .run = run_large_sort},
    {0},
};
