#include "base/clock.h"
#include "worker/state.h"

worker_t *worker_new(const worker_config_t *config)
{
    worker_t *worker = malloc(sizeof *worker);
    if (!worker)
        return NULL;
    *worker = (worker_t){.config = *config};
    list_init(&worker->waiting);
    list_init(&worker->ready);
    list_init(&worker->draining);
    return worker;
}

void worker_free(worker_t *worker)
{
    if (!worker)
        return;
    for (list_t *link;
         (link = list_pop_front(&worker->waiting)) || (link = list_pop_front(&worker->ready));)
        run_free(CONTAINER_OF(link, run_t, link));
    map_free(&worker->arrivals);
    free(worker);
}

static void report_failure(const run_t *run, writer_t *batch)
{
    const gdrt_task_t *task = &run->task;
    fault_t fault;
    FAIL(&fault, task->status, "task '%s' failed on %s: %s", task->kind->name,
         run->worker->config.label, task->failure ? task->failure : "out of heap memory");
    write_failure(batch, MSG_FAILED, &(wire_failure_t){run->head.id, fault.status, fault.text});
}

static void report_outputs(const run_t *run, writer_t *batch)
{
    const size_t begun = message_begin(batch, MSG_DONE);
    const wire_done_t done = {.id = run->head.id, .nanoseconds = clock_now() - run->started};
    write_bytes(batch, &done, sizeof done);
    for (uint32_t i = 0; run->head.role != ROLE_SPLIT && i < run->task.n_outputs; i++)
        store_publish(run->task.store, run->head.id + i, run->task.outputs[i], batch);
    message_end(batch, begun);
}

static void finish(run_t *run)
{
    const worker_config_t *config = &run->worker->config;
    fault_t fault;
    if (run->head.role == ROLE_SPLIT && run->task.status == GDRT_OK &&
        !exchange_scatter(config->exchange, run->head.attempt, run->head.index, run->task.outputs,
                          &fault))
        task_set_failure(&run->task, &fault);
    writer_t *batch = mailbag_to(loop_mailbag(config->loop), SCHEDULER_PEER);
    if (run->task.status == GDRT_OK)
        report_outputs(run, batch);
    else
        report_failure(run, batch);
    run_free(run);
}

static void call_function(gdrt_task_t *task)
{
    const uint64_t earlier_faults = fault_count();
    task_is_running = true;
    const gdrt_status_t status = task->kind->function(task);
    task_is_running = false;
    if (status == GDRT_OK)
        return;
    /* A task that passes on "lost" or "timed out" must not be taken for the waiter's own. */
    const bool passes_on = status == GDRT_ERR_INVALID || status == GDRT_ERR_MEMORY ||
                           status == GDRT_ERR_DEVICE || status == GDRT_ERR_SYSTEM;
    fault_t fault;
    if (fault_count() != earlier_faults)
        FAIL(&fault, passes_on ? status : GDRT_ERR_TASK, "%s", gdrt_last_error());
    else
        FAIL(&fault, passes_on ? status : GDRT_ERR_TASK,
             "it returned status %d; gdrt_task_fail can give a reason", (int)status);
    task_set_failure(task, &fault);
}

/* Even a task that has failed keeps its memory until its stream has drained. */
static void mark_end_of_stream(run_t *run, device_t *device)
{
    fault_t fault;
    if (!device->gpu->check_launches(device, &fault))
        task_set_failure(&run->task, &fault);
    if (!run->task.uses_stream)
        return;
    run->event = device->gpu->event_record(device, GPU_STREAM_TASK, &fault);
    if (!run->event) {
        task_set_failure(&run->task, &fault);
        task_synchronize(&run->task, &fault);
    }
}

static void execute(run_t *run)
{
    device_t *device = run->task.store->device;
    fault_t fault;
    run->started = clock_now();
    if (device->gpu && !device->gpu->make_current(device, &fault))
        task_set_failure(&run->task, &fault);
    if (run->task.status != GDRT_OK)
        return;
    call_function(&run->task);
    if (device->gpu)
        mark_end_of_stream(run, device);
}

static bool has_news(void *arg)
{
    const worker_t *worker = arg;
    return worker->stopping || !list_is_empty(&worker->ready);
}

void worker_run(worker_t *worker)
{
    loop_t *loop = worker->config.loop;
    while (loop_wait(loop, has_news, worker, NEVER) && !worker->stopping) {
        run_t *run = CONTAINER_OF(list_pop_front(&worker->ready), run_t, link);
        worker->running = run;
        loop_unlock(loop);
        execute(run);
        loop_lock(loop);
        worker->running = NULL;
        if (run->event)
            list_push_back(&worker->draining, &run->link);
        else
            finish(run);
        loop_turn(loop);
    }
}

activity_t worker_poll(worker_t *worker)
{
    device_t *device = worker->config.store->device;
    activity_t activity = ACTIVITY_NONE;
    while (!list_is_empty(&worker->draining)) {
        run_t *run = CONTAINER_OF(worker->draining.next, run_t, link);
        fault_t fault;
        bool reached = false;
        if (!device->gpu->event_poll(device, run->event, &reached, &fault))
            task_set_failure(&run->task, &fault);
        else if (!reached)
            return activity == ACTIVITY_NONE ? ACTIVITY_PENDING : activity;
        list_pop_front(&worker->draining);
        device->gpu->event_release(device, run->event);
        finish(run);
        activity = ACTIVITY_PROGRESS;
    }
    return activity;
}

void worker_stop(worker_t *worker)
{
    worker->stopping = true;
    loop_notify(worker->config.loop);
}

bool worker_is_quiet(const worker_t *worker)
{
    return !worker->running && list_is_empty(&worker->draining);
}

const char *worker_current_kind(const worker_t *worker)
{
    return worker->running ? worker->running->task.kind->name : NULL;
}
