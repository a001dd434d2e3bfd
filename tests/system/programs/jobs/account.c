/* Jobs that leak, that only look as if they did, and that spill. Each prints its account.
 *
 * account leak HOW BYTES COUNT   "leaky" tasks, by malloc or mmap, each among innocent ones
 * account nested BYTES COUNT     the same, as children of tasks that hold memory while they wait
 * account parent BYTES COUNT     tasks that leak around waiting for innocent children
 * account innocent               large amounts of memory that are no task's leak
 * account driver MIB             the driver leaks, between tasks
 * account endless MIB            one task leaks that much, and lasts until the flag "seen"
 * account spill MEMORY COUNT     keeps blocks of 1 MiB on each worker, and reads them back */
#include "scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CHILDREN = 200, BRIEF_PER_LEAK = 3, CHURN_SIZE = 96 << 10, HELD_SIZE = 8 << 20 };

static void *volatile latest; /* heads a list, so that neither compiler nor leak checker objects */

static void *take(size_t size)
{
    volatile char *block = malloc(size);
    REQUIRE(block);
    for (size_t i = 0; i < size; i += 4 * KIB) /* a memset would be left out, before a free */
        block[i] = 1;
    return (void *)block;
}

static void leak(size_t size)
{
    void **block = argument_is(0, "mmap") ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                          : malloc(size);
    REQUIRE(block && block != MAP_FAILED);
    memset(block, 1, size);
    *block = latest;
    latest = block;
}

static uint32_t size_of(gdrt_task_t *task)
{
    return *(const uint32_t *)gdrt_task_args(task);
}

static gdrt_future_t *call(gdrt_t *rt, const char *kind, uint32_t size)
{
    return gdrt_call(rt, kind, &size, sizeof size);
}

static gdrt_status_t leaky(gdrt_task_t *task)
{
    leak(size_of(task));
    return GDRT_OK;
}

static gdrt_status_t brief(gdrt_task_t *task)
{
    return gdrt_task_return(task, gdrt_task_args(task), sizeof(uint32_t));
}

static gdrt_status_t slow(gdrt_task_t *task)
{
    (void)task;
    sleep_seconds(0.003);
    return GDRT_OK;
}

/* It is the first to touch the top of the heap, which the next leak then takes. */
static gdrt_status_t churn(gdrt_task_t *task)
{
    free(take(size_of(task)));
    return GDRT_OK;
}

static gdrt_status_t reserve(gdrt_task_t *task)
{
    void *untouched;
    return gdrt_task_output(task, 0, GDRT_MEMORY_HOST, size_of(task), &untouched);
}

static gdrt_status_t fill(gdrt_task_t *task)
{
    return output_pattern(task, 0, (pattern_t){.start = 1, .size = size_of(task)},
                          GDRT_MEMORY_HOST);
}

/* In order and in batches, so that the driver's own records stay small. */
static void run_mixture(gdrt_t *rt, uint32_t leak_size, uint32_t count)
{
    gdrt_future_t *futures[CHILDREN + BRIEF_PER_LEAK + 4];
    size_t n = 0;
    for (uint32_t i = 0; i < count; i++) {
        futures[n++] = call(rt, "churn", CHURN_SIZE);
        if (leak_size)
            futures[n++] = call(rt, "leaky", leak_size);
        if (i % (count / 8 + 1) == 0) {
            futures[n++] = call(rt, "slow", 0);
            futures[n++] = call(rt, "fill", 2 * MIB);
        }
        for (int j = 0; j < BRIEF_PER_LEAK; j++)
            futures[n++] = call(rt, "brief", 0);
        if (n < CHILDREN && i + 1 < count)
            continue;
        for (size_t j = 0; j < n; j++)
            REQUIRE(finish(futures[j]));
        n = 0;
    }
}

static gdrt_status_t holder(gdrt_task_t *task)
{
    void *block = take(HELD_SIZE);
    run_mixture(gdrt_task_runtime(task), size_of(task), CHILDREN);
    free(block);
    return GDRT_OK;
}

static gdrt_status_t leaky_parent(gdrt_task_t *task)
{
    leak(size_of(task) / 2);
    REQUIRE(finish(call(gdrt_task_runtime(task), "churn", CHURN_SIZE)));
    REQUIRE(finish(call(gdrt_task_runtime(task), "brief", 0)));
    leak(size_of(task) / 2);
    return GDRT_OK;
}

static gdrt_status_t endless(gdrt_task_t *task)
{
    leak(size_of(task));
    REQUIRE(flag_await("seen"));
    return GDRT_OK;
}

static void print_worker(const char *when, const gdrt_worker_stats_t *w)
{
    say("pools when=%s rank=%u host_budget=%" PRIu64 " host_peak=%" PRIu64 " host_used=%" PRIu64
        " host_held=%" PRIu64 " device_budget=%" PRIu64 " device_peak=%" PRIu64
        " device_held=%" PRIu64,
        when, w->rank, w->host_budget_bytes, w->host_peak_bytes, w->host_used_bytes,
        w->host_held_bytes, w->device_budget_bytes, w->device_peak_bytes, w->device_held_bytes);
    say("spills when=%s rank=%u device=%" PRIu64 " written=%" PRIu64 " read=%" PRIu64
        " peak=%" PRIu64 " used=%" PRIu64,
        when, w->rank, w->device_spilled_bytes, w->disk_written_bytes, w->disk_read_bytes,
        w->disk_peak_bytes, w->disk_used_bytes);
    say("process when=%s rank=%u share=%" PRIu64 " resident=%" PRIu64 " peak=%" PRIu64
        " own=%" PRIu64 " own_start=%" PRIu64,
        when, w->rank, w->process_share_bytes, w->process_bytes, w->process_peak_bytes,
        w->own_bytes, w->own_start_bytes);
    for (uint32_t i = 0; i < w->n_growths; i++)
        say("growth when=%s rank=%u kind=%s bytes=%" PRIu64 " tasks=%" PRIu64, when, w->rank,
            w->growths[i]->kind, w->growths[i]->bytes, w->growths[i]->tasks);
}

static int print_account(gdrt_t *rt, const char *when)
{
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    for (uint32_t i = 0; i < stats->n_workers; i++)
        print_worker(when, stats->workers[i]);
    gdrt_stats_free(stats);
    return EXIT_SUCCESS;
}

static int leak_among_others(gdrt_t *rt)
{
    run_mixture(rt, number_argument(1), number_argument(2));
    return print_account(rt, "end");
}

static int leak_in_children(gdrt_t *rt)
{
    for (uint32_t i = 0; i < number_argument(1) / CHILDREN; i++)
        REQUIRE(finish(call(rt, "holder", number_argument(0))));
    return print_account(rt, "end");
}

static int leak_in_parents(gdrt_t *rt)
{
    for (uint32_t i = 0; i < number_argument(1); i++)
        REQUIRE(finish(call(rt, "leaky_parent", number_argument(0))));
    return print_account(rt, "end");
}

/* One kind is handed the pool's pages, and another is the first to touch them. */
static int look_guilty(gdrt_t *rt)
{
    REQUIRE(finish(call(rt, "reserve", 64 * MIB)));
    print_account(rt, "reserved");
    REQUIRE(finish(call(rt, "fill", 64 * MIB)));
    REQUIRE(finish(call(rt, "churn", 64 * MIB)));
    REQUIRE(finish(call(rt, "holder", 0)));
    gdrt_future_t *small[500];
    for (size_t i = 0; i < COUNT_OF(small); i++)
        small[i] = call(rt, "fill", 64 << 10);
    REQUIRE_OK(gdrt_wait_all(small, COUNT_OF(small), GDRT_FOREVER));
    print_account(rt, "end");
    for (size_t i = 0; i < COUNT_OF(small); i++)
        gdrt_release(small[i]);
    return EXIT_SUCCESS;
}

static int leak_in_driver(gdrt_t *rt)
{
    for (uint32_t i = 0; i < number_argument(0); i++) {
        leak(MIB);
        REQUIRE(finish(call(rt, "churn", CHURN_SIZE)));
        REQUIRE(finish(call(rt, "brief", 0)));
    }
    return print_account(rt, "end");
}

static int leak_without_end(gdrt_t *rt)
{
    REQUIRE(finish(call(rt, "endless", number_argument(0) * MIB)));
    return print_account(rt, "end");
}

static int keep_and_read(gdrt_t *rt)
{
    const uint32_t n_workers = gdrt_worker_count(rt), count = number_argument(1) * n_workers;
    gdrt_future_t **blocks = allocate(count, sizeof(gdrt_future_t *));
    for (uint32_t i = 0; i < count; i++)
        blocks[i] = submit_make(rt, GDRT_ON_WORKER(i % n_workers),
                                (pattern_t){.start = i, .size = MIB}, memory_argument(0));
    REQUIRE_OK(gdrt_wait_all(blocks, count, GDRT_FOREVER));
    print_account(rt, "made");
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(finish(submit_verify(rt, GDRT_ON_WORKER(i % n_workers), blocks[i],
                                     (pattern_t){.start = i, .size = MIB})));
    for (uint32_t i = 0; i < count; i++)
        gdrt_release(blocks[i]);
    free(blocks);
    return print_account(rt, "end");
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"leak", leak_among_others}, {"nested", leak_in_children}, {"parent", leak_in_parents},
        {"innocent", look_guilty},   {"driver", leak_in_driver},   {"endless", leak_without_end},
        {"spill", keep_and_read}};
    gdrt_register("leaky", leaky);
    gdrt_register("brief", brief);
    gdrt_register("slow", slow);
    gdrt_register("churn", churn);
    gdrt_register("reserve", reserve);
    gdrt_register("fill", fill);
    gdrt_register("holder", holder);
    gdrt_register("leaky_parent", leaky_parent);
    gdrt_register("endless", endless);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
