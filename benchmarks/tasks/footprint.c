/* Pending tasks wait behind a gate: a task on the last worker that runs until it is cancelled.
 * That worker can run nothing else meanwhile, so the gate notes its size, for a later task to tell.
 */
#include "tasks/footprint.h"

#include "harness/futures.h"
#include "harness/resident.h"
#include "harness/samples.h"
#include "tasks/overhead.h"
#include "tasks/words.h"
#include "terminal/console.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>
#include <time.h>

static uint64_t bytes_at_gate; /* on the gate's worker, until it is told */

/* It gives up in the end, or a driver that back-pressure has stopped would wait for ever. */
static gdrt_status_t hold_gate(gdrt_task_t *task)
{
    const double deadline = seconds_now() + (double)word_argument(task);
    while (!gdrt_task_is_cancelled(task)) {
        bytes_at_gate = resident_bytes();
        if (seconds_now() > deadline)
            return gdrt_task_fail(task, "the tasks behind this one were not all submitted in time; "
                                        "raise GDRT_PENDING_MEMORY or lower --tasks");
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return GDRT_OK;
}

static gdrt_status_t tell_size(gdrt_task_t *task)
{
    const uint64_t bytes = bytes_at_gate ? bytes_at_gate : resident_bytes();
    bytes_at_gate = 0;
    return word_return(task, bytes);
}

void footprint_register_tasks(void)
{
    gdrt_register("tasks.gate", hold_gate);
    gdrt_register("tasks.size", tell_size);
}

/* Adds the sizes of the workers from `first` up to `end`. */
static bool add_workers(gdrt_t *rt, const gdrt_stats_t *workers, uint32_t first, uint32_t end,
                        resident_t *resident)
{
    for (uint32_t i = first; i < end; i++) {
        gdrt_future_t *size;
        uint64_t bytes = 0;
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "tasks.size", .where = GDRT_ON_WORKER(i)), &size);
        const gdrt_status_t status = gdrt_get(size, &bytes, sizeof bytes);
        gdrt_release(size);
        if (!console_check(status, "asking a worker for its size"))
            return false;
        if (workers->workers[i]->rank != 0)
            resident->worker_bytes += bytes;
    }
    return true;
}

/* Rank 0, and the first `n_workers` workers. */
static bool measure_ranks(gdrt_t *rt, const gdrt_stats_t *workers, uint32_t n_workers,
                          resident_t *resident)
{
    *resident = (resident_t){0};
    if (!add_workers(rt, workers, 0, n_workers, resident))
        return false;
    resident->rank_0_bytes = resident_bytes();
    return resident->rank_0_bytes || console_fail("--scaling cannot read /proc/self/status");
}

static double total_bytes(const resident_t *resident)
{
    return (double)(resident->rank_0_bytes + resident->worker_bytes);
}

static gdrt_future_t *submit_gate(gdrt_t *rt, uint32_t worker, uint32_t n_tasks)
{
    enum { SLOWEST_TASKS_PER_SECOND = 20000 };
    const uint64_t patience_seconds = 15 + n_tasks / SLOWEST_TASKS_PER_SECOND;
    gdrt_future_t *gate;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "tasks.gate", .args = &patience_seconds,
                                .args_size = sizeof patience_seconds,
                                .where = GDRT_ON_WORKER(worker)),
                &gate);
    return gate;
}

static bool expect(gdrt_future_t *future, double timeout_seconds, gdrt_status_t expected)
{
    static const char doing[] = "measuring pending tasks";
    const gdrt_status_t status = gdrt_wait(future, timeout_seconds);
    return status == expected ||
           (console_check(status, doing) && console_fail("%s: one ended too early", doing));
}

static bool submit_behind(gdrt_t *rt, gdrt_future_t *gate, futures_t *pending)
{
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "tasks.empty", .inputs = &gate, .n_inputs = 1);
    for (uint32_t i = 0; i < pending->count; i++)
        gdrt_submit(rt, &desc, &pending->at[i]);
    /* Once the scheduler has cancelled one more, it has taken in all those before. */
    gdrt_future_t *marker;
    gdrt_submit(rt, &desc, &marker);
    gdrt_cancel(marker);
    const bool ok = expect(marker, GDRT_FOREVER, GDRT_ERR_CANCELLED);
    gdrt_release(marker);
    return ok;
}

bool footprint_now(gdrt_t *rt, const gdrt_stats_t *workers, resident_t *resident)
{
    return measure_ranks(rt, workers, workers->n_workers, resident);
}

bool footprint_of_pending(gdrt_t *rt, const gdrt_stats_t *workers, const resident_t *start,
                          uint32_t count, double *bytes)
{
    const uint32_t n_workers = workers->n_workers, gatekeeper = n_workers - 1;
    resident_t during = {0};
    futures_t pending;
    if (!futures_reserve(&pending, count))
        return false;

    gdrt_future_t *gate = submit_gate(rt, gatekeeper, count);
    bool ok = submit_behind(rt, gate, &pending) &&
              measure_ranks(rt, workers, gatekeeper, &during) && expect(gate, 0, GDRT_ERR_TIMEOUT);
    gdrt_cancel(gate);
    gdrt_release(gate);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = expect(pending.at[i], GDRT_FOREVER, GDRT_ERR_CANCELLED);
    futures_release(&pending);

    ok = ok && add_workers(rt, workers, gatekeeper, n_workers, &during) &&
         overhead_check_empty(rt, 0);
    *bytes = (total_bytes(&during) - total_bytes(start)) / count;
    return ok;
}

bool footprint_of_waves(gdrt_t *rt, const gdrt_stats_t *workers, uint32_t count, waves_t *waves)
{
    for (uint32_t wave = 0; wave < WAVES; wave++)
        if (!overhead_run_empty(rt, count, ONE_BY_ONE) || !overhead_check_empty(rt, count) ||
            (wave == 0 && !footprint_now(rt, workers, &waves->after_first)))
            return false;
    return footprint_now(rt, workers, &waves->after_last);
}
