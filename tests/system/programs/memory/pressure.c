#include "pressure.h"

const gdrt_worker_stats_t *stats_of(uint32_t where)
{
    return collect_stats()->workers[where - FIRST_WORKER];
}

static bool is_gpu(const gdrt_worker_stats_t *worker, gdrt_memory_t memory)
{
    return memory == GDRT_MEMORY_DEVICE && strcmp(worker->device, "cuda") == 0;
}

uint64_t budget_of(uint32_t where, gdrt_memory_t memory)
{
    const gdrt_worker_stats_t *worker = stats_of(where);
    const uint64_t budget =
        is_gpu(worker, memory) ? worker->device_budget_bytes : worker->host_budget_bytes;
    assert_in_range(budget, MIB, 64 * MIB);
    return budget;
}

uint64_t whole_budget_of(uint32_t where)
{
    const gdrt_worker_stats_t *worker = stats_of(where);
    return budget_of(where, GDRT_MEMORY_HOST) +
           (is_gpu(worker, GDRT_MEMORY_DEVICE) ? worker->device_budget_bytes : 0);
}

uint64_t spilled_from(uint32_t where, gdrt_memory_t memory)
{
    const gdrt_worker_stats_t *worker = stats_of(where);
    return is_gpu(worker, memory) ? worker->device_spilled_bytes : worker->disk_written_bytes;
}

static void crowd_memory(uint32_t where, gdrt_memory_t memory)
{
    const uint64_t budget = budget_of(where, memory), before = spilled_from(where, memory);
    const pattern_t pattern = pattern_of(before, 2 * budget);
    gdrt_future_t *crowd = submit_append(rt, where, pattern, memory);
    gdrt_future_t *scanned = submit_scan(rt, where, crowd, pattern, GDRT_MEMORY_HOST);
    gdrt_release(crowd);
    assert_ok(outcome(scanned));
    assert_in_range(spilled_from(where, memory) - before, budget, UINT64_MAX);
}

void crowd_out(uint32_t where)
{
    if (is_gpu(stats_of(where), GDRT_MEMORY_DEVICE))
        crowd_memory(where, GDRT_MEMORY_DEVICE);
    crowd_memory(where, GDRT_MEMORY_HOST);
}

void assert_result(gdrt_future_t *future, pattern_t pattern)
{
    assert_ok(gdrt_wait(future, PATIENCE_SECONDS));
    uint8_t *bytes = allocate(pattern.size, 1);
    const gdrt_status_t status = gdrt_get(future, bytes, pattern.size);
    const uint64_t right = pattern_match(pattern, bytes);
    free(bytes);
    assert_ok(status);
    assert_int_equal(right, pattern.size);
}

gdrt_future_t **start_deal(deal_t *deal, uint64_t bytes)
{
    gdrt_future_t *inputs[MOST_SPLITS], **results = new_futures(deal->n_partitions);
    assert_in_range(deal->n_inputs, 1, MOST_SPLITS);
    for (uint32_t i = 0; i < deal->n_inputs; i++) {
        deal->inputs[i] = pattern_of(i, bytes / deal->n_inputs + i);
        inputs[i] = submit_append(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)), deal->inputs[i],
                                  deal->memory);
    }
    deal_submit(rt, deal, inputs, results);
    gdrt_release_all(inputs, deal->n_inputs);
    return results;
}
