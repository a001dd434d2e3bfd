#include "tasks/generation.h"

#include "harness/futures.h"
#include "harness/random.h"
#include "harness/samples.h"
#include "tasks/words.h"
#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <time.h>

enum { OBSERVATIONS = 1 << 17 }; /* 1 MiB */

static double thread_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

void generation_keep_busy(void)
{
    for (const double end = thread_seconds() + GENERATION_TASK_SECONDS; thread_seconds() < end;)
        continue;
}

static gdrt_status_t evaluate(gdrt_task_t *task)
{
    const void *observed;
    const gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &observed, NULL);
    if (status != GDRT_OK)
        return status;
    generation_keep_busy();
    return word_return(task, ((const uint64_t *)observed)[gdrt_task_index(task) % OBSERVATIONS]);
}

/* That it runs at all means that the broadcast has arrived. */
static gdrt_status_t receive(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

void generation_register_tasks(void)
{
    gdrt_register("tasks.evaluate", evaluate);
    gdrt_register("tasks.receive", receive);
}

static bool broadcast_observations(gdrt_t *rt, uint64_t seed, gdrt_future_t **observed)
{
    uint64_t *values = array_new(OBSERVATIONS, sizeof *values);
    if (!values)
        return console_fail("rank 0 is out of memory for the observations");
    for (uint32_t i = 0; i < OBSERVATIONS; i++)
        values[i] = random_at(seed, i);
    *observed = gdrt_broadcast(rt, values, OBSERVATIONS * sizeof *values);
    free(values);

    gdrt_future_t *received = gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "tasks.receive", .inputs = observed, .n_inputs = 1));
    const bool ok = console_check(gdrt_wait(received, GDRT_FOREVER), "broadcasting observations");
    gdrt_release(received);
    return ok;
}

static uint64_t *run_generation(gdrt_t *rt, gdrt_future_t *observed, uint32_t count)
{
    futures_t futures;
    if (!futures_reserve(&futures, count))
        return NULL;
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "tasks.evaluate", .inputs = &observed, .n_inputs = 1),
             NULL, 0, count, futures.at);
    uint64_t *results = words_gather(futures.at, count, "running a generation");
    futures_release(&futures);
    return results;
}

bool generation_time(gdrt_t *rt, uint32_t tasks_per_worker, uint64_t seed, double *ratio)
{
    const uint32_t count = tasks_per_worker * gdrt_worker_count(rt);
    gdrt_future_t *observed = NULL;
    uint64_t *results = NULL;
    if (broadcast_observations(rt, seed, &observed)) {
        const double start = seconds_now();
        results = run_generation(rt, observed, count);
        *ratio = (seconds_now() - start) / (tasks_per_worker * GENERATION_TASK_SECONDS);
    }
    gdrt_release(observed);
    bool ok = results != NULL;
    for (uint32_t i = 0; ok && i < count; i++)
        ok =
            word_check("a result of the generation", results[i], random_at(seed, i % OBSERVATIONS));
    free(results);
    return ok;
}
