/* Accepting tasks, and gathering their inputs while earlier tasks run. */
#include "store/shelf.h"
#include "worker/state.h"

void run_free(run_t *run)
{
    for (uint32_t i = 0; i < run->head.n_inputs; i++)
        if (run->awaited[i].run)
            list_remove(&run->awaited[i].claim.link);
    list_remove(&run->followers);
    list_remove(&run->link);
    list_remove(&run->accepted_link);
    task_clear(&run->task);
    if (run->head.role == ROLE_COMBINE)
        free(run->task.inputs);
    records_give(&run->worker->records, run, run->size);
}

/* `room` is by memory. */
static void anticipate(const worker_t *worker, object_t *object, uint64_t *room)
{
    if (!object->shelf || object->size > room[object->on_device])
        return;
    room[object->on_device] -= object->size;
    if (!shelf_keep_near(object->shelf))
        transfer_restore(worker->config.transfer, object);
}

void worker_look_ahead(worker_t *worker)
{
    const store_t *store = worker->config.store;
    if (list_is_empty(&worker->ready) || list_is_empty(&worker->stack))
        return;
    run_t *next = run_of(worker->ready.next);
    /* More would push out what the running task needs, or each other. */
    uint64_t room[] = {2 * store_step_size(store, false), 2 * store_step_size(store, true)};
    for (uint32_t i = 0; !next->is_anticipated && i < next->task.n_inputs; i++) {
        object_t *input = next->task.inputs[i];
        if (!input)
            continue;
        anticipate(worker, input, room);
        /* A larger one will be read in steps, over too long a time. */
        const size_t n_links = input->size <= room[input->on_device] ? input->n_links : 0;
        for (size_t k = 0; k < n_links; k++)
            anticipate(worker, input->links[k].object, room);
    }
    next->is_anticipated = true;
}

/* One whose inputs were late is older than the others of its rank, or continues a chain. */
static void count_off_input(run_t *run, bool was_late)
{
    if (--run->missing)
        return;
    const int64_t rank = wire_run_rank(&run->head);
    list_t *ready = &run->worker->ready, *before = was_late ? ready : ready->prev;
    while (was_late && before->next != ready && wire_run_rank(&run_of(before->next)->head) > rank)
        before = before->next;
    while (!was_late && before != ready && wire_run_rank(&run_of(before)->head) < rank)
        before = before->prev;
    list_push_front(before, &run->link);
    worker_look_ahead(run->worker);
}

static void on_input(claim_t *claim, object_t *object, const fault_t *fault)
{
    const awaited_input_t *input = CONTAINER_OF(claim, awaited_input_t, claim);
    run_t *run = input->run;
    if (object)
        run->task.inputs[input - run->awaited] = object_hold(object);
    else
        task_set_failure(&run->task, fault);
    count_off_input(run, true);
}

static claim_t *await_input(run_t *run, uint32_t index)
{
    awaited_input_t *input = &run->awaited[index];
    *input = (awaited_input_t){.claim.settled = on_input, .run = run};
    list_init(&input->claim.link);
    run->missing++;
    return &input->claim;
}

/* The scheduler names recent ones. */
run_t *run_find(const worker_t *worker, uint64_t id)
{
    for (list_t *link = worker->accepted.prev; link != &worker->accepted; link = link->prev)
        if (CONTAINER_OF(link, run_t, accepted_link)->head.id == id)
            return CONTAINER_OF(link, run_t, accepted_link);
    return NULL;
}

static void take_inline(run_t *run, uint32_t index, const wire_object_t *input)
{
    fault_t fault;
    if (!(run->task.inputs[index] = object_from_wire(run->task.store, input, &fault)))
        task_set_failure(&run->task, &fault);
}

static bool take_stored(run_t *run, uint32_t index, uint64_t id)
{
    object_t *stored = store_find(run->task.store, id);
    run->task.inputs[index] = stored ? object_hold(stored) : NULL;
    return stored;
}

/* False if the maker has failed or gone back, or its output is no longer at hand. */
static bool follow_maker(run_t *run, uint32_t index, uint64_t id)
{
    run_t *maker = run_find(run->worker, id);
    if (maker && maker != run && maker->task.n_outputs == 1) {
        list_push_back(&maker->followers, &await_input(run, index)->link);
        return true;
    }
    for (size_t i = 0; id && i < RECENT_OUTPUTS; i++) {
        if (run->worker->recent[i].description.id == id) {
            take_inline(run, index, &run->worker->recent[i].description);
            return true;
        }
    }
    return take_stored(run, index, id);
}

typedef struct input {
    uint64_t how, id;
    const wire_object_t *description; /* may be NULL */
} input_t;

static bool read_input(reader_t *body, input_t *input)
{
    input->how = read_u64(body);
    input->description = input->how == INPUT_DESCRIBED ? read_object(body) : NULL;
    input->id = input->description ? input->description->id : read_u64(body);
    return !body->failed && input->id && input->how <= INPUT_PROMISED;
}

static void claim_input(run_t *run, uint32_t index, const input_t *input)
{
    fault_t fault;
    claim_t *claim = await_input(run, index);
    if (!replicas_claim(run->worker->config.replicas, input->id, input->description, claim)) {
        FAIL_NO_HEAP(&fault);
        on_input(claim, NULL, &fault);
    }
}

static bool gather_inputs(run_t *run, reader_t *body, bool *can_run, fault_t *fault)
{
    for (uint32_t i = 0; i < run->head.n_inputs; i++) {
        input_t input;
        if (!read_input(body, &input))
            return reject_message(fault);
        if (input.how == INPUT_CHAINED)
            *can_run &= follow_maker(run, i, input.id);
        else if (input.description && input.description->home == HOME_INLINE)
            take_inline(run, i, input.description);
        else if (!take_stored(run, i, input.id))
            claim_input(run, i, &input);
    }
    return true;
}

/* For want of memory. One that was sent behind its maker may not end before that, and goes back. */
static bool turn_down(worker_t *worker, const wire_run_t *head, reader_t *body, fault_t *fault)
{
    bool is_chained = false;
    for (uint32_t i = 0; i < head->n_inputs; i++) {
        input_t input;
        if (!read_input(body, &input))
            return reject_message(fault);
        is_chained |= input.how == INPUT_CHAINED;
    }
    writer_t *batch = client_mail(worker->config.client);
    FAIL(fault, GDRT_ERR_MEMORY, "task '%s' failed on %s: out of heap memory",
         worker->config.kinds->items[head->kind].name, worker->config.label);
    if (is_chained)
        message_write(batch, MSG_RETURNED, &head->id, sizeof head->id);
    else
        write_failure(batch, MSG_FAILED, &(wire_failure_t){head->id, fault->status, fault->text});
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
    count_off_input(run, false);
}

static bool gather_pieces(run_t *run, fault_t *fault)
{
    run->missing++;
    run->collector.ready = on_pieces;
    return shuffler_collect(run->worker->config.shuffler, run->head.attempt, run->head.index,
                            &run->collector) ||
           reject_message(fault);
}

static run_t *run_new(worker_t *worker, const wire_run_t *head, const void *args,
                      uint32_t n_outputs)
{
    const size_t args_room = round_up(head->args_size, WIRE_ALIGNMENT);
    const size_t arrays_size = ((size_t)head->n_inputs + n_outputs) * sizeof(object_t *) +
                               head->n_inputs * sizeof(awaited_input_t);
    const size_t size = sizeof(run_t) + args_room + arrays_size;
    run_t *run = records_take(&worker->records, size);
    if (!run)
        return NULL;
    object_t **outputs = memset((char *)run->args + args_room, 0, arrays_size);
    *run = (run_t){.worker = worker,
                   .size = size,
                   .head = *head,
                   .missing = 1, /* until its inputs have all been asked for */
                   .awaited = (awaited_input_t *)(outputs + n_outputs + head->n_inputs),
                   .task = {.store = worker->config.store,
                            .place = &worker->config.place,
                            .kind = &worker->config.kinds->items[head->kind],
                            .args = run->args,
                            .args_size = head->args_size,
                            .index = head->index == NO_INDEX ? 0 : head->index,
                            .attempt = head->failures,
                            .n_inputs = head->n_inputs,
                            .n_outputs = n_outputs,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .inputs = head->n_inputs ? outputs + n_outputs : NULL,
                            .outputs = outputs}};
    run->outlet.send = run_send_parts;
    run->task.outlet = head->role == ROLE_SPLIT ? &run->outlet : NULL;
    copy_bytes(run->args, args, head->args_size);
    list_init(&run->link);
    list_init(&run->followers);
    list_push_back(&worker->accepted, &run->accepted_link);
    return run;
}

bool worker_on_run(worker_t *worker, reader_t *body, fault_t *fault)
{
    const wire_run_t *head = READ(body, wire_run_t);
    const void *args = head ? read_array(body, head->args_size, 1) : NULL;
    if (!args || head->kind >= worker->config.kinds->count || head->role > ROLE_COMBINE ||
        head->n_inputs > (head->role == ROLE_COMBINE ? 0 : WIRE_MAX_FAN) ||
        head->n_outputs > WIRE_MAX_FAN || head->depth > WIRE_MAX_DEPTH)
        return reject_message(fault);
    const uint32_t n_outputs =
        head->role == ROLE_SPLIT
            ? shuffler_partition_count(worker->config.shuffler, head->attempt, head->index)
            : head->n_outputs;
    if (!n_outputs)
        return reject_message(fault);
    run_t *run = run_new(worker, head, args, n_outputs);
    if (!run)
        return turn_down(worker, head, body, fault);
    bool can_run = quarantine_admits(run);
    if (can_run && !(head->role == ROLE_COMBINE ? gather_pieces(run, fault)
                                                : gather_inputs(run, body, &can_run, fault)))
        return false;
    if (can_run)
        count_off_input(run, false);
    else
        run_give_back(run);
    return true;
}

bool worker_on_recall(worker_t *worker, reader_t *body, fault_t *fault)
{
    while (body->left && !body->failed) {
        run_t *run = run_find(worker, read_u64(body));
        if (run && !run->has_started)
            run_give_back(run);
    }
    message_write(client_mail(worker->config.client), MSG_RECALLED, NULL, 0);
    return !body->failed || reject_message(fault);
}

bool worker_on_abandon(worker_t *worker, reader_t *body, fault_t *fault)
{
    run_t *run = run_find(worker, read_u64(body));
    if (run && run->has_started)
        run->task.is_cancelled = true;
    else if (run)
        run_give_back(run);
    return !body->failed || reject_message(fault);
}
