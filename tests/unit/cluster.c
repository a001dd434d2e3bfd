#include "cluster.h"

#include "base/clock.h"
#include "unit.h"

#define TICK (100 * MILLISECOND)

enum { CLIENT = 0, MAX_QUEUED = 256 };

/* Its peer id is its number plus 1. It is running the head of its queue. */
typedef struct model_worker {
    uint64_t queue[MAX_QUEUED];
    size_t n_queued;
    uint64_t busy_until;
} model_worker_t;

struct cluster {
    sched_t *sched;
    mailbag_t actions;
    uint64_t now;
    model_worker_t *workers;
    size_t n_workers, workers_capacity;
    uint64_t n_tasks;
    model_task_t tasks[CLUSTER_MAX_TASKS + 1];
};

static void step(cluster_t *cluster, sched_event_t event)
{
    fault_t fault;
    event.now = cluster->now;
    if (!sched_step(cluster->sched, &event, &cluster->actions, &fault))
        fail_msg("%s", fault.text);
}

/* Frees `body`. */
static void tell(cluster_t *cluster, uint32_t from, message_type_t type, writer_t *body)
{
    step(cluster, (sched_event_t){SCHED_MESSAGE, 0, from, type, reader_of(body->data, body->size)});
    writer_free(body);
}

static uint32_t input_count(const model_task_t *task)
{
    uint32_t count = 0;
    while (count < CLUSTER_MAX_INPUTS && task->inputs[count])
        count++;
    return count;
}

static void start_next(cluster_t *cluster, model_worker_t *worker)
{
    if (worker->n_queued)
        worker->busy_until = cluster->now + cluster->tasks[worker->queue[0]].duration;
}

static void on_run(cluster_t *cluster, uint32_t peer, reader_t *body)
{
    const wire_run_t *run = READ(body, wire_run_t);
    const model_task_t *task = &cluster->tasks[run->id];
    assert_true(!task->where || task->where == peer);
    assert_int_equal(run->n_inputs, input_count(task));
    for (uint32_t i = 0; i < run->n_inputs; i++) {
        const wire_object_t *input = read_object(body);
        const model_task_t *maker = &cluster->tasks[task->inputs[i]];
        assert_true(input->id == task->inputs[i] && input->owner == maker->worker + 1);
        assert_true(maker->has_run && !maker->fails);
    }
    model_worker_t *worker = &cluster->workers[peer - 1];
    assert_true(worker->n_queued < MAX_QUEUED);
    worker->queue[worker->n_queued++] = run->id;
    if (worker->n_queued == 1)
        start_next(cluster, worker);
}

static void dequeue(model_worker_t *worker, size_t at)
{
    memmove(&worker->queue[at], &worker->queue[at + 1],
            (--worker->n_queued - at) * sizeof *worker->queue);
}

static void on_recall(cluster_t *cluster, uint32_t peer, reader_t *body)
{
    model_worker_t *worker = &cluster->workers[peer - 1];
    writer_t given_back = {0};
    while (body->left) {
        const uint64_t id = read_u64(body);
        for (size_t at = 1; at < worker->n_queued; at++) {
            if (worker->queue[at] == id) {
                write_u64(&given_back, id);
                dequeue(worker, at);
            }
        }
    }
    tell(cluster, peer, MSG_RECALLED, &given_back);
}

static void on_free(cluster_t *cluster, uint32_t peer, uint64_t id)
{
    model_task_t *task = &cluster->tasks[id];
    assert_true(task->released);
    if (peer == task->worker + 1) { /* the others hold copies */
        assert_false(task->freed);
        task->freed = true;
    }
}

static void deliver(cluster_t *cluster, uint32_t peer, uint32_t type, reader_t *body)
{
    if (type == MSG_RUN) {
        on_run(cluster, peer, body);
    } else if (type == MSG_RECALL) {
        on_recall(cluster, peer, body);
    } else if (type == MSG_FREE) {
        on_free(cluster, peer, read_u64(body));
    } else {
        assert_true(peer == CLIENT && (type == MSG_RESULT || type == MSG_ERROR));
        model_task_t *task = &cluster->tasks[read_u64(body)];
        assert_false(task->has_result || task->has_error);
        *(type == MSG_RESULT ? &task->has_result : &task->has_error) = true;
    }
}

static void settle(cluster_t *cluster)
{
    writer_t batch = {0};
    step(cluster, (sched_event_t){.kind = SCHED_DISPATCH});
    for (uint32_t peer, type; mailbag_take(&cluster->actions, &peer, &batch); batch.size = 0) {
        for (reader_t messages = reader_of(batch.data, batch.size), body;
             message_next(&messages, &type, &body);)
            deliver(cluster, peer, type, &body);
        step(cluster, (sched_event_t){.kind = SCHED_DISPATCH});
    }
    writer_free(&batch);
}

static void report(cluster_t *cluster, uint32_t peer, uint64_t id)
{
    const model_task_t *task = &cluster->tasks[id];
    writer_t body = {0};
    write_u64(&body, id);
    if (task->fails) {
        write_u64(&body, GDRT_ERR_TASK);
        write_text(&body, "it was meant to fail");
    } else {
        const wire_object_t output = {id, task->output_size + 1, 0, peer, HOME_HOST};
        write_u64(&body, task->duration);
        write_bytes(&body, &output, sizeof output);
    }
    tell(cluster, peer, task->fails ? MSG_FAILED : MSG_DONE, &body);
}

static void finish_task(cluster_t *cluster, model_worker_t *worker)
{
    const uint64_t id = worker->queue[0];
    model_task_t *task = &cluster->tasks[id];
    assert_false(task->has_run);
    for (uint32_t i = 0; i < input_count(task); i++)
        assert_false(cluster->tasks[task->inputs[i]].freed);
    task->has_run = true;
    task->worker = (uint32_t)(worker - cluster->workers);
    task->ended_at = cluster->now;
    dequeue(worker, 0);
    start_next(cluster, worker);
    report(cluster, task->worker + 1, id);
}

bool cluster_step(cluster_t *cluster)
{
    settle(cluster);
    model_worker_t *first = NULL;
    for (size_t i = 0; i < cluster->n_workers; i++) {
        model_worker_t *worker = &cluster->workers[i];
        if (worker->n_queued && (!first || worker->busy_until < first->busy_until))
            first = worker;
    }
    if (!first) {
        assert_int_equal(sched_task_count(cluster->sched), 0);
        return false;
    }
    cluster->now = min_u64(first->busy_until, cluster->now + TICK);
    if (cluster->now == first->busy_until)
        finish_task(cluster, first);
    return true;
}

uint64_t cluster_run(cluster_t *cluster)
{
    while (cluster_step(cluster))
        continue;
    return cluster->now;
}

uint64_t cluster_submit(cluster_t *cluster, model_task_t task)
{
    assert_true(cluster->n_tasks < CLUSTER_MAX_TASKS);
    const wire_submit_t submit = {.id = ++cluster->n_tasks,
                                  .kind = task.kind,
                                  .worker = task.where ? task.where - 1 : ANY_WORKER,
                                  .n_inputs = input_count(&task),
                                  .n_outputs = 1};
    cluster->tasks[submit.id] = task;
    writer_t body = {0};
    write_bytes(&body, &submit, sizeof submit);
    write_bytes(&body, task.inputs, submit.n_inputs * sizeof *task.inputs);
    tell(cluster, CLIENT, MSG_SUBMIT, &body);
    return submit.id;
}

void cluster_release(cluster_t *cluster, uint64_t id)
{
    cluster->tasks[id].released = true;
    writer_t body = {0};
    write_u64(&body, id);
    tell(cluster, CLIENT, MSG_RELEASE, &body);
}

const model_task_t *cluster_task(const cluster_t *cluster, uint64_t id)
{
    return &cluster->tasks[id];
}

void cluster_add_worker(cluster_t *cluster)
{
    assert_true(ARRAY_RESERVE(cluster->workers, cluster->workers_capacity, cluster->n_workers + 1));
    step(cluster,
         (sched_event_t){.kind = SCHED_WORKER_JOINED, .peer = (uint32_t)++cluster->n_workers});
}

cluster_t *cluster_new(uint32_t n_workers)
{
    cluster_t *cluster = test_calloc(1, sizeof *cluster);
    cluster->sched = sched_new(CLUSTER_KINDS);
    while (n_workers--)
        cluster_add_worker(cluster);
    return cluster;
}

static void check_outcome(const cluster_t *cluster, const model_task_t *task)
{
    bool can_run = true;
    for (uint32_t i = 0; i < input_count(task); i++) {
        const model_task_t *maker = &cluster->tasks[task->inputs[i]];
        can_run &= maker->has_run && !maker->fails;
    }
    assert_int_equal(task->has_run, can_run);
    assert_true(task->released || (can_run && !task->fails ? task->has_result : task->has_error));
}

void cluster_free(cluster_t *cluster)
{
    cluster_run(cluster);
    for (uint64_t id = 1; id <= cluster->n_tasks; id++) {
        check_outcome(cluster, &cluster->tasks[id]);
        if (!cluster->tasks[id].released)
            cluster_release(cluster, id);
    }
    settle(cluster);
    assert_int_equal(sched_object_count(cluster->sched), 0);
    for (const model_task_t *task = cluster->tasks + 1; task <= cluster->tasks + cluster->n_tasks;
         task++)
        assert_int_equal(task->freed, task->has_run && !task->fails);
    sched_free(cluster->sched);
    mailbag_free(&cluster->actions);
    free(cluster->workers);
    test_free(cluster);
}
