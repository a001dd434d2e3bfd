/* Chains of "make and fill 4 MiB, reduce it", of which only a few fit in memory at once.
 *
 * chains pairs MEMORY COUNT    submits chain after chain
 * chains layers MEMORY COUNT   submits every first task, and then every second one */
#include "scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

#define BLOCK_SIZE (4 * MIB)

static uint8_t filling_of(uint32_t chain)
{
    return (uint8_t)(1 + chain % 251);
}

static gdrt_status_t fill(gdrt_task_t *task)
{
    const uint8_t filling = filling_of(*(const uint32_t *)gdrt_task_args(task));
    void *block;
    TRY(gdrt_task_output(task, 0, memory_argument(0), BLOCK_SIZE, &block));
    if (memory_argument(0) == GDRT_MEMORY_HOST)
        memset(block, filling, BLOCK_SIZE);
#ifdef HAVE_CUDA
    else
        REQUIRE(cudaMemsetAsync(block, filling, BLOCK_SIZE, gdrt_task_stream(task)) == cudaSuccess);
#endif
    return GDRT_OK;
}

/* Gives a word that is full of the filling. A GPU only picks the last one, in stream order. */
static gdrt_status_t reduce(gdrt_task_t *task)
{
    const size_t n_words = BLOCK_SIZE / sizeof(uint64_t);
    const void *block;
    TRY(gdrt_task_input(task, 0, memory_argument(0), &block, NULL));
    const uint64_t *words = block;
#ifdef HAVE_CUDA
    if (memory_argument(0) == GDRT_MEMORY_DEVICE) {
        void *result;
        TRY(gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, sizeof *words, &result));
        REQUIRE(cudaMemcpyAsync(result, &words[n_words - 1], sizeof *words,
                                cudaMemcpyDeviceToDevice, gdrt_task_stream(task)) == cudaSuccess);
        return GDRT_OK;
    }
#endif
    uint64_t common_bits = UINT64_MAX;
    for (size_t i = 0; i < n_words; i++)
        common_bits &= words[i];
    return gdrt_task_return(task, &common_bits, sizeof common_bits);
}

static gdrt_future_t *submit_fill(gdrt_t *rt, uint32_t chain)
{
    return gdrt_call(rt, "fill", &chain, sizeof chain);
}

static gdrt_future_t *reduce_and_release(gdrt_t *rt, gdrt_future_t *block)
{
    gdrt_future_t *result = submit_one(rt, "reduce", ANY_WORKER, block, NULL, 0);
    gdrt_release(block);
    return result;
}

static int check_and_free(gdrt_t *rt, gdrt_future_t **results, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(take_number(results[i]) == filling_of(i) * UINT64_C(0x0101010101010101));
    free(results);
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    for (uint32_t w = 0; w < stats->n_workers; w++)
        say("peak host=%" PRIu64 " device=%" PRIu64, stats->workers[w]->host_peak_bytes,
            stats->workers[w]->device_peak_bytes);
    gdrt_stats_free(stats);
    return EXIT_SUCCESS;
}

static int submit_pairs(gdrt_t *rt)
{
    const uint32_t count = number_argument(1);
    gdrt_future_t **futures = allocate(count, sizeof(gdrt_future_t *));
    for (uint32_t i = 0; i < count; i++)
        futures[i] = reduce_and_release(rt, submit_fill(rt, i));
    return check_and_free(rt, futures, count);
}

/* The workers are held meanwhile, since no scheduler can free a block that the driver holds. */
static int submit_layers(gdrt_t *rt)
{
    const uint32_t count = number_argument(1);
    gdrt_future_t **futures = allocate(count, sizeof(gdrt_future_t *));
    hold_every_worker(rt, "submitted");
    for (uint32_t i = 0; i < count; i++)
        futures[i] = submit_fill(rt, i);
    for (uint32_t i = 0; i < count; i++)
        futures[i] = reduce_and_release(rt, futures[i]);
    flag_raise("submitted");
    return check_and_free(rt, futures, count);
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"pairs", submit_pairs}, {"layers", submit_layers}};
    gdrt_register("fill", fill);
    gdrt_register("reduce", reduce);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
