/* Calls that come too late. Each prints its status and message.
 *
 * latecomers calls               makes every call after gdrt_main has returned
 * latecomers threads STATUS MS   returns STATUS once other threads have waited and submitted for MS
 */
#include "scenario.h"

#include <pthread.h>
#include <stdlib.h>

static gdrt_t *runtime;
static gdrt_future_t *unfetched; /* a result that never came to this process */
static gdrt_future_t *pending;   /* it cannot start before the driver has returned */
static gdrt_queue_t *queue;

static void report(const char *call, gdrt_status_t status)
{
    say("%s %d %s", call, status, gdrt_last_error());
    gdrt_wait(NULL, 0); /* replaces the message, so that the next call cannot pass on this one's */
}

static void report_future(const char *call, gdrt_future_t *future)
{
    REQUIRE(future);
    report(call, gdrt_wait(future, GDRT_FOREVER));
    gdrt_release(future);
}

static void report_both(const char *call, gdrt_status_t status, gdrt_future_t **future)
{
    report(call, status);
    report_future(call, *future);
    *future = NULL;
}

static void submit_too_late(void)
{
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "identify");
    const gdrt_shuffle_desc_t shuffle =
        GDRT_SHUFFLE_DESC(.split = "identify", .combine = "identify", .inputs = &unfetched,
                          .n_inputs = 1, .n_partitions = 1);
    gdrt_future_t *made = NULL;
    report_future("gdrt_call", gdrt_call(runtime, "identify", NULL, 0));
    report_both("gdrt_submit", gdrt_submit(runtime, &desc, &made), &made);
    report_both("gdrt_map", gdrt_map(runtime, &desc, NULL, 0, 1, &made), &made);
    report_both("gdrt_map_futures", gdrt_map_futures(runtime, &desc, &unfetched, 1, &made), &made);
    report_both("gdrt_shuffle", gdrt_shuffle(runtime, &shuffle, &made), &made);
    report_future("gdrt_run_per_worker", gdrt_run_per_worker(runtime, &desc));
    report_future("gdrt_run_per_node", gdrt_run_per_node(runtime, &desc));

    static uint8_t data[2 * MIB];
    for (size_t size = 8; size <= sizeof data; size *= 512) {
        report_future("gdrt_put", gdrt_put(runtime, data, size));
        report_future("gdrt_broadcast", gdrt_broadcast(runtime, data, size));
        report_both("gdrt_scatter", gdrt_scatter(runtime, data, 1, size, 1, &made), &made);
    }
}

static void read_too_late(void)
{
    static uint8_t out[MIB];
    const void *view;
    size_t size;
    gdrt_stats_t *stats;
    report("gdrt_get", gdrt_get(unfetched, out, sizeof out));
    report("gdrt_view", gdrt_view(unfetched, &view, &size));
    report("gdrt_gather", gdrt_gather(&unfetched, 1, out, sizeof out));
    report("gdrt_stats_collect", gdrt_stats_collect(runtime, &stats));
}

static void wait_too_late(void)
{
    size_t number;
    gdrt_future_t *next;
    report("gdrt_wait", gdrt_wait(pending, GDRT_FOREVER));
    report("gdrt_wait_all", gdrt_wait_all(&pending, 1, GDRT_FOREVER));
    report("gdrt_wait_any", gdrt_wait_any(&pending, 1, GDRT_FOREVER, &number));
    report("gdrt_get_size", gdrt_get_size(pending, &number));
    report("gdrt_cancel", gdrt_cancel(pending));

    /* A queue may refuse, or hand over a future that has failed. */
    gdrt_status_t status = gdrt_queue_next(queue, GDRT_FOREVER, &next, NULL);
    report("gdrt_queue_next", next ? gdrt_wait(next, 0) : status);
    gdrt_release(next);
    next = NULL;
    gdrt_queue_t *late = gdrt_queue_new(runtime);
    status = gdrt_queue_add(late ? late : queue, gdrt_call(runtime, "identify", NULL, 0), 0);
    if (status == GDRT_OK)
        status = gdrt_queue_next(late ? late : queue, GDRT_FOREVER, &next, NULL);
    report("gdrt_queue_add", next ? gdrt_wait(next, 0) : status);
    gdrt_release(next);
    gdrt_queue_free(late);
}

/* It ends when the job does, or, if the job waits for it, when a submitter has been turned away. */
static gdrt_status_t block(gdrt_task_t *task)
{
    flag_raise("blocking");
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!gdrt_task_is_cancelled(task) && !(number_argument(0) == 0 && flag_is_up("refused"))) {
        REQUIRE(seconds_now() < deadline);
        sleep_seconds(1e-3);
    }
    return GDRT_OK;
}

static gdrt_status_t do_nothing(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

static void leave_futures(gdrt_t *rt)
{
    runtime = rt;
    unfetched = submit_make(rt, ANY_WORKER, pattern_of(0, MIB), GDRT_MEMORY_HOST);
    REQUIRE_OK(gdrt_wait(unfetched, GDRT_FOREVER));
    gdrt_future_t *blocker = gdrt_call(rt, "block", NULL, 0);
    pending = submit_one(rt, "do_nothing", ANY_WORKER, blocker, NULL, 0);
    queue = gdrt_queue_new(rt);
    REQUIRE_OK(gdrt_queue_add(queue, submit_one(rt, "do_nothing", ANY_WORKER, blocker, "", 1), 0));
    gdrt_release(blocker);
    REQUIRE(flag_await("blocking"));
}

static void *keep_waiting(void *unused)
{
    report("waiter", gdrt_wait(pending, GDRT_FOREVER));
    return unused;
}

static void *keep_taking(void *unused)
{
    gdrt_future_t *next;
    const gdrt_status_t status = gdrt_queue_next(queue, GDRT_FOREVER, &next, NULL);
    report("taker", next ? gdrt_wait(next, 0) : status);
    gdrt_release(next);
    return unused;
}

/* Its tasks cannot run, so under a small GDRT_PENDING_MEMORY it soon waits for room. */
static void *keep_submitting(void *unused)
{
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "do_nothing", .inputs = &pending, .n_inputs = 1);
    gdrt_status_t status = GDRT_OK;
    for (gdrt_future_t *future; status == GDRT_OK; gdrt_release(future))
        status = gdrt_submit(runtime, &desc, &future);
    report("submitter", status);
    flag_raise("refused");
    return unused;
}

static void *keep_putting(void *unused)
{
    static const uint8_t data[MIB];
    gdrt_status_t status = GDRT_OK;
    for (gdrt_future_t *future; status == GDRT_OK; gdrt_release(future)) {
        future = gdrt_put(runtime, data, sizeof data);
        status = gdrt_wait(future, GDRT_FOREVER);
    }
    report("putter", status);
    return unused;
}

static void *(*const activities[])(void *) = {keep_waiting, keep_taking, keep_submitting,
                                              keep_submitting, keep_putting};
static pthread_t threads[COUNT_OF(activities)];
static size_t n_threads;

static int leave_threads_behind(gdrt_t *rt)
{
    leave_futures(rt);
    for (; n_threads < COUNT_OF(activities); n_threads++)
        REQUIRE(pthread_create(&threads[n_threads], NULL, activities[n_threads], NULL) == 0);
    sleep_seconds(1e-3 * number_argument(1)); /* any moment must do; the test tries several */
    return (int)number_argument(0);
}

static int fail_with_futures_left(gdrt_t *rt)
{
    leave_futures(rt);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"calls", fail_with_futures_left},
                                           {"threads", leave_threads_behind}};
    gdrt_register("block", block);
    gdrt_register("do_nothing", do_nothing);
    const int status = scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
    if (!runtime)
        return status;
    say("gdrt_main %d", status);
    for (size_t i = 0; i < n_threads; i++)
        pthread_join(threads[i], NULL);
    if (!n_threads) {
        submit_too_late();
        read_too_late();
        wait_too_late();
    }
    gdrt_release(unfetched);
    gdrt_release(pending);
    gdrt_queue_free(queue);
    return EXIT_SUCCESS;
}
