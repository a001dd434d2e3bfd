/* Runs tasks, a shuffle and a join whose data never concerns the driver, and prints when it did so
 * and what the workers say that they have received. */
#include "common/exchange.h"
#include "common/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool pass_data_between_tasks(gdrt_t *rt)
{
    bool ok = true;
    const uint32_t n_workers = gdrt_worker_count(rt);
    for (uint32_t worker = 0; worker < n_workers; worker++) {
        const pattern_t pattern = pattern_of(worker, 5 * MIB);
        gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(worker), pattern, GDRT_MEMORY_DEVICE);
        ok &= finish(submit_verify(rt, GDRT_ON_WORKER((worker + 1) % n_workers), made, pattern));
        gdrt_release(made);
    }
    return ok;
}

static bool shuffle_bytes(gdrt_t *rt)
{
    return exchange_run(rt, &(exchange_t){.n_inputs = gdrt_worker_count(rt),
                                          .n_partitions = gdrt_worker_count(rt),
                                          .largest_piece = MIB,
                                          .equal_pieces = true,
                                          .memory = GDRT_MEMORY_DEVICE});
}

static bool join_tables(gdrt_t *rt)
{
    const recipe_t recipe = {.n_rows = 30000, .payloads = {GDRT_INT64}};
    gdrt_table_t *table = table_from_tasks(rt, &recipe, gdrt_worker_count(rt));
    gdrt_table_t *joined =
        gdrt_table_join(table, table, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key")));
    gdrt_batch_t shape = {.struct_size = sizeof shape};
    const bool ok = gdrt_table_describe(joined, &shape) == GDRT_OK && shape.n_rows == recipe.n_rows;
    gdrt_table_release(table);
    gdrt_table_release(joined);
    return ok;
}

static void print_links(const gdrt_stats_t *stats)
{
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        say("staged %u %" PRIu64, worker->rank, worker->staged_bytes);
        for (uint32_t j = 0; j < worker->n_links; j++)
            say("link %u %u %" PRIu64 " %s", worker->links[j]->from_rank, worker->rank,
                worker->links[j]->bytes, worker->links[j]->transport);
    }
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    const double began = seconds_now();
    gdrt_stats_t *stats;
    if (!pass_data_between_tasks(rt) || !shuffle_bytes(rt) || !join_tables(rt) ||
        gdrt_stats_collect(rt, &stats) != GDRT_OK) {
        fprintf(stderr, "traffic: %s\n", gdrt_last_error());
        return EXIT_FAILURE;
    }
    say("period %.9f %.9f", began, seconds_now());
    print_links(stats);
    gdrt_stats_free(stats);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    register_common_kinds();
    register_exchange_kinds();
    register_row_kinds();
    return gdrt_main(argc, argv, drive);
}
