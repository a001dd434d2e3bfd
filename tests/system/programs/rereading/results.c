/* Plain results, and the calls that spread work. */
#include "rereading.h"

#include <unistd.h>

enum { N_RESULTS = 100, N_WORDS = 2000 }; /* more than a gather's window, and than fits inline */

static gdrt_status_t return_words(gdrt_task_t *task, uint64_t first, size_t count)
{
    void *output;
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, count * sizeof first, &output));
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)output)[i] = first + i;
    return GDRT_OK;
}

static gdrt_status_t count_up(gdrt_task_t *task)
{
    *shared_counter("maker") = (uint64_t)getpid();
    ++*shared_counter("makings");
    return return_words(task, *(const uint64_t *)gdrt_task_args(task), N_WORDS);
}

static gdrt_status_t grow_each_time(gdrt_task_t *task)
{
    return return_words(task, 0, N_WORDS + (*shared_counter("makings"))++);
}

static void require_words(const uint64_t *words, uint64_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(words[i] == first + i);
}

static void read_one(const char *call, gdrt_future_t *future, uint64_t *out)
{
    size_t size = N_WORDS * sizeof *out;
    const void *view;
    if (strcmp(call, "get") == 0) {
        REQUIRE_OK(gdrt_get(future, out, size));
    } else if (strcmp(call, "into") == 0) {
        REQUIRE_OK(gdrt_get_into(future, out, size, GDRT_MEMORY_HOST, NULL));
    } else {
        REQUIRE_OK(gdrt_view(future, &view, &size));
        REQUIRE(size == N_WORDS * sizeof *out);
        memcpy(out, view, size);
    }
}

/* Each call reads all the results after another loss. Views come last, since they are kept. */
int read_results(gdrt_t *rt)
{
    static const char *const calls[] = {"gather", "get", "into", "view"};
    static uint64_t words[N_RESULTS * N_WORDS];
    gdrt_future_t *futures[N_RESULTS];
    for (uint64_t i = 0, first = 0; i < N_RESULTS; i++, first += N_WORDS)
        futures[i] = submit_one(rt, "count_up", GDRT_ON_WORKER(i % 2), NULL, &first, sizeof first);
    REQUIRE_OK(gdrt_wait_all(futures, N_RESULTS, GDRT_FOREVER));
    for (uint32_t call = 0; call < COUNT_OF(calls); call++) {
        const uint64_t before = count_makings();
        memset(words, 0, sizeof words);
        kill_worker(rt, call % 2);
        if (!call)
            REQUIRE_OK(gdrt_gather(futures, N_RESULTS, words, sizeof words));
        for (size_t i = 0; call && i < N_RESULTS; i++)
            read_one(calls[call], futures[i], words + i * N_WORDS);
        require_words(words, 0, COUNT_OF(words));
        printf("read call=%s rebuilt=%d\n", calls[call], (int)(count_makings() - before));
    }
    for (size_t i = 0; i < N_RESULTS; i++)
        gdrt_release(futures[i]);
    return 0;
}

/* It holds its thread until the child has started, which is then on the only other worker. */
static gdrt_status_t outlive_child(gdrt_task_t *task)
{
    static uint64_t words[N_WORDS];
    const uint64_t first = 77;
    gdrt_future_t *child = gdrt_call(gdrt_task_runtime(task), "count_up", &first, sizeof first);
    for (_Atomic uint64_t *makings = shared_counter("makings"); !*makings;)
        usleep(1000);
    REQUIRE_OK(gdrt_wait(child, GDRT_FOREVER));
    kill_process(*shared_counter("maker"));
    REQUIRE_OK(gdrt_get(child, words, sizeof words));
    gdrt_release(child);
    require_words(words, first, N_WORDS);
    REQUIRE(*shared_counter("maker") == (uint64_t)getpid());
    return GDRT_OK;
}

int read_in_a_task(gdrt_t *rt)
{
    REQUIRE(finish(gdrt_call(rt, "outlive_child", NULL, 0)));
    printf("read makings=%d\n", (int)count_makings());
    return 0;
}

int read_the_irreplaceable(gdrt_t *rt)
{
    static uint64_t words[N_WORDS];
    gdrt_future_t *future = submit_one(rt, "grow_each_time", GDRT_ON_WORKER(0), NULL, NULL, 0);
    REQUIRE_OK(gdrt_get(future, words, sizeof words));
    kill_worker(rt, 0);
    for (int i = 0; i < 2; i++)
        print_refusal(gdrt_get(future, words, sizeof words));
    gdrt_release(future);
    return 0;
}

static gdrt_status_t tell_index(gdrt_task_t *task)
{
    return return_words(task, gdrt_task_index(task), 1);
}

static void require_stats_of_the_outer_two(gdrt_t *rt)
{
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    REQUIRE(stats->n_workers == 2);
    REQUIRE(stats->workers[0]->worker == 0 && stats->workers[1]->worker == 2);
    gdrt_stats_free(stats);
}

static void spread_data(gdrt_t *rt)
{
    static int64_t items[6 * N_WORDS], back[COUNT_OF(items)];
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = (int64_t)i;
    gdrt_future_t *pieces[6];
    REQUIRE_OK(gdrt_scatter(rt, items, sizeof *items, COUNT_OF(items), 6, pieces));
    REQUIRE_OK(gdrt_gather(pieces, 6, back, sizeof back));
    REQUIRE(memcmp(items, back, sizeof back) == 0);
    for (size_t i = 0; i < 6; i++)
        gdrt_release(pieces[i]);
    gdrt_table_t *table = gdrt_table_from_batch(
        rt,
        &GDRT_BATCH(.n_rows = COUNT_OF(items), .n_columns = 1, .names = GDRT_NAMES("id"),
                    .types = (gdrt_type_t[]){GDRT_INT64}, .data = (const void *[]){items}),
        0);
    gdrt_table_t *hashed =
        gdrt_table_repartition(table, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("id")));
    REQUIRE(gdrt_table_partition_count(table) == 2 && gdrt_table_partition_count(hashed) == 2);
    REQUIRE(count_rows(hashed) == COUNT_OF(items));
    gdrt_table_release(hashed);
    gdrt_table_release(table);
}

/* The middle one of three is not replaced. The first call is made before that is known. */
int do_without_a_worker(gdrt_t *rt)
{
    kill_worker(rt, 1);
    require_stats_of_the_outer_two(rt);
    require_stats_of_the_outer_two(rt);
    REQUIRE(gdrt_worker_count(rt) == 3);
    uint64_t indexes[2];
    gdrt_future_t *all = gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "tell_index"));
    REQUIRE_OK(gdrt_get(all, indexes, sizeof indexes));
    gdrt_release(all);
    REQUIRE(indexes[0] == 0 && indexes[1] == 2);
    REQUIRE(take_number(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "tell_index"))) == 0);
    spread_data(rt);
    return 0;
}

void register_results(void)
{
    gdrt_register("count_up", count_up);
    gdrt_register("grow_each_time", grow_each_time);
    gdrt_register("outlive_child", outlive_child);
    gdrt_register("tell_index", tell_index);
}
