/* Tasks, the objects between them, and what follows when a task ends. */
#include "sched/state.h"

cause_t *cause_hold(cause_t *cause)
{
    cause->refs++;
    return cause;
}

void cause_release(cause_t *cause)
{
    if (cause && --cause->refs == 0)
        free(cause);
}

/* Held by its client. */
static node_t *node_new(sched_t *sched, uint64_t id, fault_t *fault)
{
    if (!id || map_get(&sched->nodes, id)) {
        reject_message(fault);
        return NULL;
    }
    node_t *node = malloc(sizeof *node);
    if (!node || !map_add(&sched->nodes, id, node)) {
        free(node);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *node = (node_t){.id = id, .refs = 1, .client_holds = true};
    list_init(&node->readers);
    return node;
}

static void node_free(node_t *node)
{
    cause_release(node->cause);
    free(node->value);
    free(node->replicas);
    free(node);
}

static void node_release(sched_t *sched, node_t *node)
{
    if (--node->refs)
        return;
    if (node->value && node->value->home != HOME_INLINE)
        mailbag_post_id(sched->actions, node->value->owner, MSG_FREE, node->id);
    for (size_t word = 0; word < node->replica_words; word++) {
        for (uint64_t bits = node->replicas[word]; bits; bits &= bits - 1) {
            const worker_state_t *holder = sched->workers[64 * word + __builtin_ctzll(bits)];
            mailbag_post_id(sched->actions, holder->peer, MSG_FREE, node->id);
        }
    }
    map_remove(&sched->nodes, node->id);
    node_free(node);
}

static bool node_set_value(node_t *node, const wire_object_t *value, uint32_t owner, fault_t *fault)
{
    if (!value || value->id != node->id || value->owner != owner)
        return reject_message(fault);
    node->value = wire_object_copy(value);
    return node->value || FAIL_NO_HEAP(fault);
}

static bool link_task(sched_t *sched, task_t *task, const uint64_t *input_ids, fault_t *fault)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *node = map_get(&sched->nodes, input_ids[i]);
        if (!node)
            return reject_message(fault);
        node->refs++;
        task->inputs[i] = (edge_t){.node = node, .task = task};
        list_init(&task->inputs[i].link);
        if (!node->value && !node->cause) {
            list_push_back(&node->readers, &task->inputs[i].link);
            task->missing++;
        }
    }
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        task->outputs[i] = node_new(sched, task->run.id + i, fault);
        if (!task->outputs[i])
            return false;
        task->outputs[i]->refs++;
    }
    return true;
}

task_t *task_new(sched_t *sched, const wire_run_t *run, const uint64_t *input_ids,
                 const void *args_to_copy, fault_t *fault)
{
    if (!run->id || run->kind >= sched->n_kinds || map_get(&sched->tasks, run->id)) {
        reject_message(fault);
        return NULL;
    }
    const size_t args_size = args_to_copy ? run->args_size : 0;
    task_t *task = malloc(sizeof *task + run->n_inputs * sizeof(edge_t) +
                          run->n_outputs * sizeof(node_t *) + args_size);
    if (!task || !map_add(&sched->tasks, run->id, task)) {
        free(task);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *task = (task_t){.run = *run, .pinned = ANY_WORKER, .worker = ANY_WORKER};
    list_init(&task->link);
    task->outputs = (node_t **)(task->inputs + run->n_inputs);
    task->args = task->outputs + run->n_outputs;
    copy_bytes(task->outputs + run->n_outputs, args_to_copy, args_size);
    return link_task(sched, task, input_ids, fault) ? task : NULL;
}

/* Ending it is left to a loop, since recursion would overflow the stack on a long chain. */
void task_doom(sched_t *sched, task_t *task, cause_t *cause)
{
    task->cause = cause_hold(cause);
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        list_remove(&task->inputs[i].link);
    list_remove(&task->link);
    list_push_back(&sched->doomed, &task->link);
}

void task_admit(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        if (task->inputs[i].node->cause) {
            task_doom(sched, task, task->inputs[i].node->cause);
            return;
        }
    }
    if (!task->missing)
        dispatch_enqueue(sched, task, false);
}

static void announce_value(sched_t *sched, node_t *node)
{
    if (node->client_holds)
        message_write(mailbag_to(sched->actions, id_peer(node->id)), MSG_RESULT, node->value,
                      wire_object_extent(node->value));
    /* Readers go to the front, to finish chains before new ones start; last first keeps order. */
    for (list_t *link; (link = list_pop_back(&node->readers));) {
        task_t *reader = CONTAINER_OF(link, edge_t, link)->task;
        if (--reader->missing == 0)
            dispatch_enqueue(sched, reader, true);
    }
}

static void announce_cause(sched_t *sched, node_t *node, cause_t *cause)
{
    node->cause = cause_hold(cause);
    if (node->client_holds)
        write_failure(mailbag_to(sched->actions, id_peer(node->id)), MSG_ERROR,
                      &(wire_failure_t){node->id, cause->status, cause->text});
    for (list_t *link; (link = list_pop_front(&node->readers));)
        task_doom(sched, CONTAINER_OF(link, edge_t, link)->task, cause);
}

/* The task has a cause, or each of its outputs has a value. */
static void task_end(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        node_release(sched, task->inputs[i].node);
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        if (task->cause)
            announce_cause(sched, task->outputs[i], task->cause);
        else
            announce_value(sched, task->outputs[i]);
        node_release(sched, task->outputs[i]);
    }
    if (task->shuffle)
        shuffles_task_ended(sched, task);
    map_remove(&sched->tasks, task->run.id);
    cause_release(task->cause); // NOLINT(clang-analyzer-unix.Malloc): the task's reference kept it
    free(task);
}

void graph_end_doomed(sched_t *sched)
{
    for (list_t *link; (link = list_pop_front(&sched->doomed));)
        task_end(sched, CONTAINER_OF(link, task_t, link));
}

bool graph_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_submit_t *submit = READ(body, wire_submit_t);
    if (!submit)
        return reject_message(fault);
    const uint64_t *input_ids = read_array(body, submit->n_inputs, sizeof *input_ids);
    const void *args = read_array(body, submit->args_size, 1);
    if (body->failed || submit->args_size > WIRE_MAX_ARGS || submit->n_inputs > WIRE_MAX_FAN ||
        !submit->n_outputs || submit->n_outputs > WIRE_MAX_FAN || id_peer(submit->id) != client ||
        id_peer(submit->id + submit->n_outputs) != client ||
        (submit->worker != ANY_WORKER && submit->worker >= sched->n_workers))
        return reject_message(fault);
    const wire_run_t run = {.id = submit->id,
                            .kind = submit->kind,
                            .n_inputs = submit->n_inputs,
                            .n_outputs = submit->n_outputs,
                            .args_size = (uint32_t)submit->args_size};
    task_t *task = task_new(sched, &run, input_ids, args, fault);
    if (!task)
        return false;
    task->pinned = submit->worker;
    task_admit(sched, task);
    return true;
}

bool graph_put(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_object_t *value = read_object(body);
    if (!value || id_peer(value->id) != client)
        return reject_message(fault);
    node_t *node = node_new(sched, value->id, fault);
    return node && node_set_value(node, value, client, fault);
}

bool graph_release(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    node_t *node = map_get(&sched->nodes, read_u64(body));
    if (!node || !node->client_holds || id_peer(node->id) != client)
        return reject_message(fault);
    node->client_holds = false;
    node_release(sched, node);
    return true;
}

bool graph_done(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    const wire_done_t *done = READ(body, wire_done_t);
    task_t *task = done ? dispatch_take_back(sched, peer, done->id) : NULL;
    if (!task)
        return reject_message(fault);
    for (uint32_t i = 0; i < task->run.n_outputs; i++)
        if (!node_set_value(task->outputs[i], read_object(body), peer, fault))
            return false;
    dispatch_learn(sched, task->run.kind, done->nanoseconds);
    task_end(sched, task);
    return true;
}

bool graph_failed(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    wire_failure_t failure;
    task_t *task =
        read_failure(body, &failure) ? dispatch_take_back(sched, peer, failure.id) : NULL;
    if (!task)
        return reject_message(fault);
    const size_t text_size = strlen(failure.text) + 1;
    cause_t *cause = malloc(sizeof *cause + text_size);
    if (!cause)
        return FAIL_NO_HEAP(fault);
    cause->refs = 0;
    cause->status = failure.status;
    memcpy(cause->text, failure.text, text_size);
    task_doom(sched, task, cause);
    return true;
}

void graph_free(sched_t *sched)
{
    MAP_EACH (slot, &sched->tasks) {
        task_t *task = slot->value;
        cause_release(task->cause);
        free(task);
    }
    MAP_EACH (slot, &sched->nodes)
        node_free(slot->value);
    map_free(&sched->tasks);
    map_free(&sched->nodes);
}
