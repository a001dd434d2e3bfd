/* Operations of which a part is run again, on rows that have come in another order. Each result is
 * complete before a worker is killed, and is then compared with a serial answer. */
#include "rereading.h"

#include <math.h>

enum { N_SOURCES = 6, ROWS = 20000, ALL_ROWS = N_SOURCES * ROWS };

static void lose_part(gdrt_t *rt, const gdrt_table_t *table, uint32_t worker)
{
    REQUIRE_OK(gdrt_table_wait(table, GDRT_FOREVER));
    kill_worker(rt, worker);
}

static void require_sorted_once_each(const gdrt_table_t *sorted, uint32_t n_keys)
{
    static bool seen[ALL_ROWS];
    memset(seen, 0, sizeof seen);
    REQUIRE(count_rows(sorted) == ALL_ROWS);
    int64_t *ids = read_column(sorted, "id"), *keys = read_column(sorted, "key");
    for (size_t row = 0; row < ALL_ROWS; row++) {
        REQUIRE(!seen[ids[row]] && keys[row] == key_of(ids[row], n_keys));
        seen[ids[row]] = true;
        REQUIRE(!row || keys[row - 1] < keys[row] ||
                (keys[row - 1] == keys[row] && ids[row - 1] / ROWS <= ids[row] / ROWS));
    }
    free(ids);
    free(keys);
}

/* The arguments are the number of keys and of partitions. Each worker is killed in turn, so that
 * one of them has made the splitters. */
int sort_ties(gdrt_t *rt)
{
    const uint32_t n_keys = number_argument(0);
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++) {
        gdrt_table_t *rows =
            make_rows(rt, (recipe_t){N_SOURCES, ROWS, n_keys, .change = CHANGE_ORDER});
        gdrt_table_t *sorted =
            after(gdrt_table_sort(rows, &GDRT_SORT_DESC(.keys = GDRT_NAMES("key"),
                                                        .n_partitions = number_argument(1))),
                  rows);
        lose_part(rt, sorted, worker);
        const uint64_t before = count_makings();
        require_sorted_once_each(sorted, n_keys);
        gdrt_batch_t first = {.struct_size = sizeof first};
        REQUIRE_OK(gdrt_table_view(sorted, 0, &first));
        printf("sorted rebuilt=%d first=%d\n", (int)(count_makings() - before), (int)first.n_rows);
        gdrt_table_release(sorted);
    }
    return 0;
}

enum { N_GROUPS = 3000 };

static gdrt_table_t *sum_by_key(gdrt_table_t *rows, const char *column)
{
    const gdrt_aggregate_t totals[] = {{GDRT_SUM, column, "total"}, {GDRT_COUNT, NULL, "count"}};
    return after(
        gdrt_table_group_by(rows, &GDRT_GROUP_BY_DESC(.keys = GDRT_NAMES("key"),
                                                      .aggregates = totals, .n_aggregates = 2)),
        rows);
}

/* Each row meets the one whose id is its key. The tables do not exist when the join is planned. */
static gdrt_table_t *join_rows(gdrt_t *rt, gdrt_join_plan_t plan)
{
    gdrt_future_t *hold = submit_hold(rt, GDRT_ON_WORKER(0), "planned");
    REQUIRE(await_holding("planned"));
    gdrt_table_t *large =
        make_rows(rt, (recipe_t){N_SOURCES, ROWS, N_GROUPS, .change = CHANGE_ORDER});
    gdrt_table_t *small = make_rows(rt, (recipe_t){3, N_GROUPS / 3, 5, .change = CHANGE_ORDER});
    gdrt_table_t *joined = gdrt_table_join(
        large, small,
        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .right_keys = GDRT_NAMES("id"), .plan = plan));
    printf("plan: %s\n", gdrt_table_plan(joined));
    flag_raise("planned");
    REQUIRE(finish(hold));
    return after(after(joined, large), small);
}

static void require_ranking(const gdrt_table_t *ranking)
{
    static int64_t totals[N_GROUPS], counts[N_GROUPS];
    for (int64_t id = 0; id < ALL_ROWS; id++) {
        totals[key_of(id, N_GROUPS)] += id;
        counts[key_of(id, N_GROUPS)]++;
    }
    REQUIRE(count_rows(ranking) == N_GROUPS);
    int64_t *key = read_column(ranking, "key"), *total = read_column(ranking, "total");
    int64_t *count = read_column(ranking, "count");
    for (size_t row = 0; row < N_GROUPS; row++) {
        REQUIRE(total[row] == totals[key[row]] && count[row] == counts[key[row]]);
        REQUIRE(!row || count[row - 1] <= count[row]);
        counts[key[row]] = -1;
    }
    free(key);
    free(total);
    free(count);
}

/* Argument 0 is the join's gdrt_join_plan_t. Its result is read too, after the same loss. */
int chain_operators(gdrt_t *rt)
{
    gdrt_table_t *joined = join_rows(rt, (gdrt_join_plan_t)number_argument(0));
    gdrt_table_t *groups =
        sum_by_key(gdrt_table_select(joined, GDRT_NAMES("key", "id"), NULL), "id");
    gdrt_table_t *ranking =
        after(gdrt_table_sort(groups, &GDRT_SORT_DESC(.keys = GDRT_NAMES("count"))), groups);
    lose_part(rt, ranking, 1);
    const uint64_t before = count_makings();
    require_ranking(ranking);
    static bool seen[ALL_ROWS];
    REQUIRE(count_rows(joined) == ALL_ROWS);
    int64_t *ids = read_column(joined, "id"), *others = read_column(joined, "key_right");
    for (size_t row = 0; row < ALL_ROWS; row++) {
        REQUIRE(!seen[ids[row]] && others[row] == key_of(key_of(ids[row], N_GROUPS), 5));
        seen[ids[row]] = true;
    }
    free(ids);
    free(others);
    printf("chained rebuilt=%d\n", (int)(count_makings() - before));
    gdrt_table_release(ranking);
    gdrt_table_release(joined);
    return 0;
}

static void require_sums(const gdrt_table_t *ranking, const int64_t *keys, uint32_t n_keys)
{
    double *wanted = calloc(n_keys, sizeof *wanted), *totals = read_column(ranking, "total");
    REQUIRE(wanted);
    for (int64_t id = 0; id < ALL_ROWS; id++)
        wanted[key_of(id, n_keys)] += weight_of(id);
    for (size_t row = 0, rows = count_rows(ranking); row < rows; row++) {
        REQUIRE(fabs(totals[row] - wanted[keys[row]]) < 1e-9);
        REQUIRE(!row || totals[row - 1] <= totals[row]);
        wanted[keys[row]] = 0;
    }
    for (uint32_t key = 0; key < n_keys; key++)
        REQUIRE(wanted[key] == 0);
    free(wanted);
    free(totals);
}

gdrt_status_t forward_partition(gdrt_task_t *task)
{
    return gdrt_task_forward(task, 0, 0, 0, gdrt_task_input_size(task, 0));
}

static gdrt_table_t *by_way_of_futures(gdrt_t *rt, const gdrt_table_t *table, bool runs_tasks)
{
    const uint32_t count = gdrt_table_partition_count(table);
    gdrt_future_t **futures = allocate(2 * (size_t)count, sizeof(gdrt_future_t *));
    for (uint32_t i = 0; i < count; i++)
        futures[i] = gdrt_table_partition(table, i);
    if (runs_tasks)
        gdrt_map_futures(rt, &GDRT_TASK_DESC(.kind = "forward_partition"), futures, count,
                         futures + count);
    gdrt_table_t *remade =
        gdrt_table_from_futures(rt, NULL, runs_tasks ? futures + count : futures, count);
    gdrt_release_all(futures, 2 * (size_t)count);
    free(futures);
    return remade;
}

/* The arguments are how the rows change, the number of groups, and perhaps "futures" or "tasks". */
int sort_sums(gdrt_t *rt)
{
    const uint32_t n_keys = number_argument(1);
    gdrt_table_t *rows =
        make_rows(rt, (recipe_t){3, 2 * ROWS, n_keys, .change = change_argument(0)});
    gdrt_table_t *groups = sum_by_key(rows, "weight");
    groups = after(gdrt_table_select(groups, GDRT_NAMES("total", "count", "key"), NULL), groups);
    if (argument_is(2, "futures") || argument_is(2, "tasks"))
        groups = after(by_way_of_futures(rt, groups, argument_is(2, "tasks")), groups);
    gdrt_table_t *ranking =
        after(gdrt_table_sort(groups, &GDRT_SORT_DESC(.keys = GDRT_NAMES("total"))), groups);
    lose_part(rt, ranking, 1);
    const size_t size = count_rows(ranking) * sizeof(int64_t);
    int64_t *keys = malloc(size);
    REQUIRE(keys);
    const gdrt_status_t status = gdrt_table_read(ranking, "key", keys, size);
    if (status == GDRT_OK) {
        require_sums(ranking, keys, n_keys);
        printf("read makings=%d\n", (int)count_makings());
    } else {
        print_refusal(status);
    }
    free(keys);
    gdrt_table_release(ranking);
    return 0;
}
