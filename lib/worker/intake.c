/* Accepting tasks, and fetching their inputs while earlier tasks run. A fetched input is kept for
 * later tasks until the scheduler frees it. */
#include "worker/state.h"

typedef struct arrival {
    fetch_t fetch;
    worker_t *worker;
    list_t claims;
    bool freed;
    uint64_t description[];
} arrival_t;

void run_free(run_t *run)
{
    for (uint32_t i = 0; run->claims && i < run->head.n_inputs; i++)
        if (run->claims[i].run)
            list_remove(&run->claims[i].link);
    list_remove(&run->link);
    task_clear(&run->task);
    free(run->claims);
    free(run);
}

static void count_off_input(run_t *run)
{
    if (--run->missing)
        return;
    list_remove(&run->link);
    list_push_back(&run->worker->ready, &run->link);
}

static void on_arrival(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    arrival_t *arrival = CONTAINER_OF(fetch, arrival_t, fetch);
    map_remove(&arrival->worker->arrivals, fetch->source->id);
    if (object && !arrival->freed) /* if there is no memory to keep it, it is fetched again */
        store_add(arrival->worker->config.store, fetch->source->id, object);
    for (list_t *link; (link = list_pop_front(&arrival->claims));) {
        const claim_t *claim = CONTAINER_OF(link, claim_t, link);
        run_t *run = claim->run;
        if (object)
            run->task.inputs[claim - run->claims] = object_hold(object);
        else
            task_set_failure(&run->task, fault);
        count_off_input(run);
    }
    object_release(object);
    free(arrival);
}

static arrival_t *start_arrival(worker_t *worker, const wire_object_t *input)
{
    arrival_t *arrival = malloc(sizeof *arrival + wire_object_extent(input));
    if (!arrival || !map_add(&worker->arrivals, input->id, arrival)) {
        free(arrival);
        return NULL;
    }
    *arrival = (arrival_t){.fetch = {.source = (const wire_object_t *)arrival->description,
                                     .size = input->size,
                                     .finished = on_arrival},
                           .worker = worker};
    memcpy(arrival->description, input, wire_object_extent(input));
    list_init(&arrival->claims);
    transfer_fetch(worker->config.transfer, &arrival->fetch);
    return arrival;
}

static bool claim_input(run_t *run, uint32_t index, const wire_object_t *input, fault_t *fault)
{
    store_t *store = run->worker->config.store;
    if (input->home == HOME_INLINE) {
        run->task.inputs[index] = object_from_wire(store, input, false, fault);
        return run->task.inputs[index];
    }
    object_t *held = store_find(store, input->id);
    if (held) {
        run->task.inputs[index] = object_hold(held);
        return true;
    }
    if (!run->claims && !(run->claims = array_new(run->head.n_inputs, sizeof(claim_t))))
        return FAIL_NO_HEAP(fault);
    arrival_t *arrival = map_get(&run->worker->arrivals, input->id);
    if (!arrival && !(arrival = start_arrival(run->worker, input)))
        return FAIL_NO_HEAP(fault);
    run->claims[index].run = run;
    list_push_back(&arrival->claims, &run->claims[index].link);
    run->missing++;
    return true;
}

static bool gather_inputs(run_t *run, reader_t *body, fault_t *fault)
{
    if (!run->head.n_inputs)
        return true;
    run->task.inputs = array_new(run->head.n_inputs, sizeof(object_t *));
    if (!run->task.inputs)
        return FAIL_NO_HEAP(fault);
    run->task.n_inputs = run->head.n_inputs;
    for (uint32_t i = 0; i < run->head.n_inputs; i++) {
        const wire_object_t *input = read_object(body);
        if (!input)
            return reject_message(fault);
        if (!claim_input(run, i, input, fault))
            task_set_failure(&run->task, fault);
    }
    return true;
}

static void on_pieces(collector_t *collector, object_t **pieces, uint32_t n_sources,
                      const fault_t *fault)
{
    run_t *run = CONTAINER_OF(collector, run_t, collector);
    run->task.inputs = pieces;
    run->task.n_inputs = n_sources;
    if (fault)
        task_set_failure(&run->task, fault);
    count_off_input(run);
}

static bool gather_pieces(run_t *run, fault_t *fault)
{
    run->missing++;
    run->collector.ready = on_pieces;
    return exchange_collect(run->worker->config.exchange, run->head.attempt, run->head.index,
                            &run->collector) ||
           reject_message(fault);
}

static run_t *run_new(worker_t *worker, const wire_run_t *head, const void *args,
                      uint32_t n_outputs)
{
    run_t *run = malloc(sizeof *run + head->args_size);
    object_t **outputs = array_new(n_outputs, sizeof(object_t *));
    if (!run || !outputs) {
        free(run);
        free(outputs);
        return NULL;
    }
    *run = (run_t){.worker = worker,
                   .head = *head,
                   .missing = 1, /* until its inputs have all been asked for */
                   .task = {.store = worker->config.store,
                            .kind = &worker->config.kinds->items[head->kind],
                            .args = run->args,
                            .args_size = head->args_size,
                            .worker = worker->config.index,
                            .index = head->index,
                            .n_outputs = n_outputs,
                            .outputs = outputs}};
    copy_bytes(run->args, args, head->args_size);
    list_push_back(&worker->waiting, &run->link);
    return run;
}

bool worker_on_run(worker_t *worker, reader_t *body, fault_t *fault)
{
    const wire_run_t *head = READ(body, wire_run_t);
    const void *args = head ? read_array(body, head->args_size, 1) : NULL;
    if (!args || head->kind >= worker->config.kinds->count || head->role > ROLE_COMBINE ||
        head->n_inputs > WIRE_MAX_FAN || head->n_outputs > WIRE_MAX_FAN)
        return reject_message(fault);
    const uint32_t n_outputs =
        head->role == ROLE_SPLIT
            ? exchange_partition_count(worker->config.exchange, head->attempt, head->index)
            : head->n_outputs;
    if (!n_outputs)
        return reject_message(fault);
    run_t *run = run_new(worker, head, args, n_outputs);
    if (!run)
        return FAIL_NO_HEAP(fault);
    if (!(head->role == ROLE_COMBINE ? gather_pieces(run, fault) : gather_inputs(run, body, fault)))
        return false;
    count_off_input(run);
    return true;
}

/* The scheduler asks for the newest first. */
static run_t *find_from_back(list_t *runs, uint64_t id)
{
    for (list_t *link = runs->prev; link != runs; link = link->prev)
        if (CONTAINER_OF(link, run_t, link)->head.id == id)
            return CONTAINER_OF(link, run_t, link);
    return NULL;
}

bool worker_on_recall(worker_t *worker, reader_t *body, fault_t *fault)
{
    writer_t *batch = mailbag_to(loop_mailbag(worker->config.loop), SCHEDULER_PEER);
    const size_t begun = message_begin(batch, MSG_RECALLED);
    while (body->left && !body->failed) {
        const uint64_t id = read_u64(body);
        run_t *run = find_from_back(&worker->ready, id);
        if (!run)
            run = find_from_back(&worker->waiting, id);
        if (run && run->head.role != ROLE_COMBINE) {
            write_u64(batch, id);
            run_free(run);
        }
    }
    message_end(batch, begun);
    return !body->failed || reject_message(fault);
}

void worker_on_free(worker_t *worker, uint64_t id)
{
    arrival_t *arrival = map_get(&worker->arrivals, id);
    if (arrival)
        arrival->freed = true;
}
