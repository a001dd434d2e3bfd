/* A driver that returns while its workers are spilling, and serving what they have spilled. */
#include "pressure.h"

enum { CHAINS = 6 };

static gdrt_status_t confirm(gdrt_task_t *task)
{
    say("confirmed worker=%u", gdrt_task_worker(task));
    return GDRT_OK;
}

void register_ending_kinds(void)
{
    gdrt_register("confirm", confirm);
}

static void confirm_after_scan(gdrt_future_t *data, pattern_t pattern)
{
    gdrt_future_t *scanned = submit_scan(rt, ANY_WORKER, data, pattern, GDRT_MEMORY_HOST);
    gdrt_release(submit_one(rt, "confirm", ANY_WORKER, scanned, NULL, 0));
    gdrt_release(scanned);
}

int leave_while_spilling(int status)
{
    const uint32_t n_workers = gdrt_worker_count(rt);
    gdrt_future_t *roots[CHAINS], *ends[CHAINS], *results[CHAINS];
    deal_t deal = {.n_inputs = CHAINS, .n_partitions = CHAINS, .memory = GDRT_MEMORY_DEVICE};
    for (uint32_t i = 0; i < CHAINS; i++) {
        deal.inputs[i] = pattern_of(i, 3 * MIB / 2);
        roots[i] = submit_append(rt, GDRT_ON_WORKER(i % n_workers), deal.inputs[i], deal.memory);
    }
    if (gdrt_wait_all(roots, CHAINS, PATIENCE_SECONDS) != GDRT_OK)
        return EXIT_FAILURE;
    for (uint32_t i = 0; i < CHAINS; i++)
        ends[i] = submit_relay(rt, GDRT_ON_WORKER((i + 1) % n_workers), roots[i], deal.memory);
    deal_submit(rt, &deal, ends, results);
    for (uint32_t i = 0; i < CHAINS; i++)
        confirm_after_scan(results[i], deal_result(&deal, i));
    size_t first;
    const bool is_under_way = gdrt_wait_any(ends, CHAINS, PATIENCE_SECONDS, &first) == GDRT_OK;
    gdrt_release_all(roots, CHAINS);
    gdrt_release_all(ends, CHAINS);
    gdrt_release_all(results, CHAINS);
    return is_under_way ? status : EXIT_FAILURE;
}
