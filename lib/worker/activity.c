/* What a worker is doing and has done, for its gauge and the journal. */
#include "worker/state.h"

static uint64_t total_size(object_t *const *objects, uint32_t count)
{
    uint64_t size = 0;
    for (uint32_t i = 0; objects && i < count; i++)
        size += objects[i] ? objects[i]->size : 0;
    return size;
}

void activity_begin(run_t *run)
{
    if (journal_wants())
        run->input_bytes = total_size(run->task.inputs, run->task.n_inputs);
    run->started_at = clock_now();
}

static bool is_waiting(const run_t *run)
{
    return run->task.rt && run->task.rt->n_waiters;
}

/* Time in which tasks overlap, on streams or by nesting, counts once. A task's waiting is left out
 * as far as the gauges have seen it. */
static void count_busy_time(worker_t *worker, uint64_t since, uint64_t now)
{
    if (!list_is_empty(&worker->stack) && !is_waiting(run_of(worker->stack.next)))
        since = min_u64(since, run_of(worker->stack.next)->started_at);
    worker->busy_time += now - min_u64(now, max_u64(since, worker->busy_until));
    worker->busy_until = max_u64(worker->busy_until, now);
}

void activity_end(run_t *run, uint64_t now)
{
    if (!run->has_started)
        return;
    run->worker->n_tasks++;
    count_busy_time(run->worker, run->started_at, now);
    if (journal_wants())
        journal_add(&(entry_t){DEED_TASK, run->head.kind, run->started_at,
                               now - min_u64(now, run->started_at), .bytes = run->input_bytes,
                               .made_bytes = total_size(run->task.outputs, run->task.n_outputs),
                               .id = run->head.id, .index = run->head.index,
                               .failed = run->task.status != GDRT_OK});
}

/* The innermost function, or else the oldest task whose stream has yet to drain. */
static const run_t *current_run(const worker_t *worker)
{
    if (!list_is_empty(&worker->stack))
        return run_of(worker->stack.prev);
    const run_t *oldest = NULL;
    for (size_t i = 0; i < worker->config.n_streams; i++) {
        const list_t *draining = &worker->streams[i].draining;
        if (!list_is_empty(draining) &&
            (!oldest || run_of(draining->next)->started_at < oldest->started_at))
            oldest = run_of(draining->next);
    }
    return oldest;
}

void worker_read_gauge(worker_t *worker, event_gauge_t *gauge)
{
    const run_t *run = current_run(worker);
    if (run) {
        const uint64_t now = clock_now();
        gauge->is_waiting = !list_is_empty(&worker->stack) && is_waiting(run);
        count_busy_time(worker, gauge->is_waiting ? now : run->started_at, now);
        gauge->kind = run->head.kind;
        gauge->index = run->head.index;
        gauge->running_time = now - run->started_at;
    }
    LIST_EACH (link, &worker->accepted)
        gauge->n_queued += !CONTAINER_OF(link, run_t, accepted_link)->has_started;
    gauge->n_tasks = worker->n_tasks;
    gauge->busy_time = worker->busy_time;
}
