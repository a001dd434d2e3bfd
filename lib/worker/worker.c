#include "base/clock.h"
#include "store/shelf.h"
#include "worker/state.h"

static run_t *innermost(const worker_t *worker)
{
    return list_is_empty(&worker->stack) ? NULL : run_of(worker->stack.prev);
}

/* The tasks of a kind with state share one stream, which keeps them from using it at once. */
static task_stream_t *choose_stream(worker_t *worker, run_t *run)
{
    size_t chosen = 0;
    const kind_t *kind = run->task.kind;
    if (kind->setup || kind->teardown || kind->state)
        chosen = run->head.kind % worker->config.n_streams;
    else if (!kind->is_own) /* table operators would only hold more memory at once */
        for (size_t i = 1; i < worker->config.n_streams; i++)
            if (worker->streams[i].n_tasks < worker->streams[chosen].n_tasks)
                chosen = i;
    run->task.stream = (gpu_stream_t)(GPU_STREAM_TASK + chosen);
    return &worker->streams[chosen];
}

static void lend_handle(run_t *run)
{
    run->task.rt = client_lend_handle(run->worker->config.client, run->head.id);
    fault_t fault;
    if (!run->task.rt && !FAIL_NO_HEAP(&fault))
        task_set_failure(&run->task, &fault);
}

/* The results of brief tasks leave in batches. Any other leaves at once. */
static void send_results(worker_t *worker, uint64_t now)
{
    if (!list_is_empty(&worker->ready) && list_is_empty(&worker->stack) &&
        worker->kinds[run_of(worker->ready.next)->head.kind].is_brief)
        loop_turn_soon(worker->config.loop, now);
    else
        loop_turn(worker->config.loop);
}

static void run_next(void *arg)
{
    worker_t *worker = arg;
    run_t *outer = innermost(worker), *run = run_of(list_pop_front(&worker->ready));
    task_stream_t *stream = choose_stream(worker, run);
    stream->n_tasks++;
    run->has_started = true;
    lend_handle(run);
    list_push_back(&worker->stack, &run->link);
    worker_look_ahead(worker);
    if (outer)
        growth_pause(worker->growth, outer->started_at, clock_now());
    growth_begin(worker->growth, &run->growth, run->head.kind);
    activity_begin(run);

    loop_unlock(worker->config.loop);
    run_execute(run, outer);
    struct gang_comm *spoilt = run->task.comm ? gang_leave(run) : NULL;
    const uint64_t now = clock_now();
    loop_lock(worker->config.loop);

    list_remove(&run->link);
    run_t *resumed = innermost(worker);
    growth_end(worker->growth, &run->growth, resumed ? &resumed->growth : NULL, run->started_at,
               now);
    client_take_back_handle(run->task.rt);
    if (run->event) {
        list_push_back(&stream->draining, &run->link);
        worker->n_draining++;
        shelves_begin_use(worker->config.store->shelves);
    } else {
        stream->n_tasks--;
        if (run->is_turned_back)
            run_give_back(run);
        else
            run_finish(run, now);
    }
    if (outer ||
        worker->borrows_threads) /* another thread may be waiting for its turn to run one */
        loop_notify(worker->config.loop);
    send_results(worker, now);
    if (spoilt)
        gang_close_spoilt(worker, spoilt);
    loop_do_chore(worker->config.loop, now);
}

static bool has_task_for_waiter(void *arg, const gdrt_t *waiting)
{
    const worker_t *worker = arg;
    if (worker->stopping || list_is_empty(&worker->ready))
        return false;
    const run_t *top = innermost(worker);
    const wire_run_t *next = &run_of(worker->ready.next)->head;
    if (top)
        return top->task.rt == waiting && wire_run_rank(next) >= wire_run_floor(&top->head);
    return !waiting->task && worker->config.client->runs_tasks &&
           (next->role != ROLE_MEMBER || presence_may_call_mpi(worker));
}

static footprint_t read_footprint(void *owner, uint64_t *nanoseconds_taken)
{
    const worker_t *worker = owner;
    const uint64_t start = clock_now();
    const footprint_t footprint = footprint_read(worker->footprint_file, worker->config.store);
    *nanoseconds_taken = clock_now() - start;
    return footprint;
}

worker_t *worker_new(const worker_config_t *config)
{
    worker_t *worker = calloc(1, sizeof *worker + config->n_peers * sizeof *worker->gang_peers);
    if (!worker || !(worker->kinds = array_new(config->kinds->count, sizeof *worker->kinds))) {
        free(worker);
        return NULL;
    }
    worker->config = *config;
    list_init(&worker->accepted);
    list_init(&worker->ready);
    list_init(&worker->stack);
    for (size_t i = 0; i < GPU_MAX_TASK_STREAMS; i++)
        list_init(&worker->streams[i].draining);
    worker->footprint_file = footprint_open();
    worker->growth = growth_new(config->kinds->count, (growth_gauge_t){worker, read_footprint});
    if (!worker->growth) {
        worker_free(worker);
        return NULL;
    }
    config->client->deputy =
        (deputy_t){.worker = worker, .has_task = has_task_for_waiter, .run_task = run_next};
    return worker;
}

void worker_free(worker_t *worker)
{
    if (!worker)
        return;
    for (list_t *link; (link = list_pop_front(&worker->accepted));)
        run_free(CONTAINER_OF(link, run_t, accepted_link));
    for (uint32_t i = 0; i < worker->config.kinds->count; i++)
        blocks_release(&worker->kinds[i].memory);
    growth_free(worker->growth);
    footprint_close(worker->footprint_file);
    free(worker->kinds);
    records_free(&worker->records);
    free(worker);
}

static bool has_news(void *arg)
{
    const worker_t *worker = arg;
    return worker->stopping || (!list_is_empty(&worker->ready) && list_is_empty(&worker->stack));
}

static bool is_quiet(void *arg)
{
    const worker_t *worker = arg;
    return worker->is_lost || (list_is_empty(&worker->stack) && !worker->n_draining);
}

void worker_set_team(worker_t *worker, worker_team_t team)
{
    worker->team = team;
}

void worker_run(worker_t *worker)
{
    loop_t *loop = worker->config.loop;
    while (loop_wait(loop, has_news, worker, NEVER) && !worker->stopping)
        run_next(worker);
    if (loop_wait(loop, is_quiet, worker, NEVER) && !worker->is_lost) {
        loop_unlock(loop);
        kinds_tear_down(worker);
        loop_lock(loop);
    }
    worker->has_retired = true;
    loop_notify(loop);
}

static bool poll_stream(worker_t *worker, task_stream_t *stream)
{
    device_t *device = worker->config.store->device;
    bool has_finished = false;
    while (!list_is_empty(&stream->draining)) {
        run_t *run = run_of(stream->draining.next);
        fault_t fault;
        bool reached = false;
        if (!device->gpu->event_poll(device, run->event, &reached, &fault))
            task_set_failure(&run->task, &fault);
        else if (!reached)
            break;
        list_pop_front(&stream->draining);
        stream->n_tasks--;
        worker->n_draining--;
        device->gpu->event_release(device, run->event);
        run_finish(run, clock_now());
        shelves_end_use(worker->config.store->shelves);
        has_finished = true;
    }
    return has_finished;
}

activity_t worker_poll(worker_t *worker)
{
    quarantine_check(worker, GPU_AS_SEEN);
    bool has_finished = false;
    for (size_t i = 0; worker->n_draining && i < worker->config.n_streams; i++)
        has_finished |= poll_stream(worker, &worker->streams[i]);
    return has_finished ? ACTIVITY_PROGRESS : worker->n_draining ? ACTIVITY_PENDING : ACTIVITY_NONE;
}

void worker_cancel_running(worker_t *worker)
{
    LIST_EACH (link, &worker->stack)
        run_of(link)->task.is_cancelled = true;
}

void worker_stop(worker_t *worker, bool is_lost)
{
    worker->stopping = true;
    worker->is_lost |= is_lost;
    shelves_abandon(worker->config.store->shelves);
    worker_cancel_running(worker);
    loop_notify(worker->config.loop);
}

bool worker_has_retired(const worker_t *worker)
{
    return worker->has_retired;
}

const char *worker_current_kind(const worker_t *worker)
{
    const run_t *run = innermost(worker);
    return run ? run->task.kind->name : NULL;
}

growth_t *worker_growth(const worker_t *worker)
{
    return worker->growth;
}

int worker_footprint_file(const worker_t *worker)
{
    return worker->footprint_file;
}
