/* Objects and tasks as clients submit them, and the edges between them. */
#include "sched/state.h"

node_t *node_allocate(sched_t *sched, uint64_t id)
{
    node_t *node = records_take(&sched->records, sizeof *node);
    if (!node || !idmap_add(&sched->nodes, id, node)) {
        if (node)
            records_give(&sched->records, node, sizeof *node);
        return NULL;
    }
    *node = (node_t){.id = id};
    list_init(&node->readers);
    return node;
}

/* Held by its client. */
static node_t *node_new(sched_t *sched, uint64_t id, fault_t *fault)
{
    if (!id || idmap_get(&sched->nodes, id)) {
        reject_message(fault);
        return NULL;
    }
    node_t *node = node_allocate(sched, id);
    if (!node) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    node->refs = 1;
    node->client_holds = true;
    return node;
}

static void node_free(void *value, void *sched)
{
    node_t *node = value;
    records_t *records = &((sched_t *)sched)->records;
    cause_release(node->cause);
    copies_free(sched, node);
    wire_object_give(records, node->value);
    records_give(records, node, sizeof *node);
}

void node_end(sched_t *sched, node_t *node)
{
    if (node->value)
        copies_drop(sched, node);
    if (node->recipe)
        lineage_drop_recipe(sched, node);
    idmap_remove(&sched->nodes, node->id);
    node_free(node, sched);
}

void node_release(sched_t *sched, node_t *node)
{
    if (--node->refs)
        return;
    if (node->kept_by)
        lineage_shelve(sched, node);
    else
        node_end(sched, node);
}

bool node_set_value(sched_t *sched, node_t *node, const wire_object_t *value, uint32_t owner,
                    fault_t *fault)
{
    if (!value || value->id != node->id || value->owner != owner)
        return reject_message(fault);
    node->value = wire_object_record(&sched->records, value);
    return node->value || FAIL_NO_HEAP(fault);
}

void task_link_inputs(task_t *task)
{
    for (edge_t *input = task->inputs; input < task->inputs + task->run.n_inputs; input++) {
        if (!input->node->value && !input->node->cause && list_is_empty(&input->link)) {
            list_push_back(&input->node->readers, &input->link);
            task->missing++;
        }
    }
}

void task_unlink_inputs(task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++)
        list_remove(&task->inputs[i].link);
    task->missing = 0;
}

static bool link_task(sched_t *sched, task_t *task, const uint64_t *input_ids, fault_t *fault)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *node = idmap_get(&sched->nodes, input_ids[i]);
        if (!node || !node->refs)
            return reject_message(fault);
        node->refs++;
        task->inputs[i] = (edge_t){.node = node, .task = task};
        list_init(&task->inputs[i].link);
    }
    task_link_inputs(task);
    for (uint32_t i = 0; i < task->run.n_outputs; i++) {
        node_t *output = task_outputs(task)[i] = node_new(sched, task->run.id + i, fault);
        if (!output)
            return false;
        output->maker = task;
        output->refs++;
    }
    return true;
}

static size_t own_args_size(const wire_run_t *run)
{
    return run->role == ROLE_SPLIT || run->role == ROLE_COMBINE ? 0 : run->args_size;
}

size_t task_size(const wire_run_t *run)
{
    return sizeof(task_t) + run->n_inputs * sizeof(edge_t) + run->n_outputs * sizeof(node_t *) +
           own_args_size(run);
}

void task_free(sched_t *sched, task_t *task)
{
    cause_release(task->cause);
    records_give(&sched->records, task, task_size(&task->run));
}

task_t *task_allocate(sched_t *sched, const wire_run_t *run, const void *args)
{
    task_t *task = records_take(&sched->records, task_size(run));
    if (!task)
        return NULL;
    *task = (task_t){.run = *run, .pinned = ANY_WORKER, .worker = ANY_WORKER};
    list_init(&task->ticket.link);
    copy_bytes(task_outputs(task) + run->n_outputs, args, own_args_size(run));
    return task;
}

task_t *task_new(sched_t *sched, const wire_run_t *run, const uint64_t *input_ids, const void *args,
                 fault_t *fault)
{
    if (!run->id || !workers_count_suited(sched, run->kind) || idmap_get(&sched->tasks, run->id)) {
        reject_message(fault);
        return NULL;
    }
    task_t *task = task_allocate(sched, run, args);
    if (!task || !idmap_add(&sched->tasks, run->id, task)) {
        if (task)
            task_free(sched, task);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    sched->has_ranks |= run->priority != 0;
    sched->kinds[run->kind].tally.n_submitted++;
    return link_task(sched, task, input_ids, fault) ? task : NULL;
}

/* A reader that was sent ahead, while it was the only one, must not beat a more urgent one. */
static void outrank_follower(sched_t *sched, const task_t *task, const node_t *input)
{
    const task_t *first = CONTAINER_OF(input->readers.next, edge_t, link)->task;
    if (first->worker != ANY_WORKER && task_rank(first) < task_rank(task))
        balance_displace(sched, sched->workers[first->worker], task_rank(task));
}

void task_admit(sched_t *sched, task_t *task)
{
    for (uint32_t i = 0; i < task->run.n_inputs; i++) {
        node_t *input = task->inputs[i].node;
        if (node_is_absent(input))
            lineage_demand(sched, input);
        if (input->cause) {
            task_doom(sched, task, input->cause);
            return;
        }
        if (input->maker && task->awaited)
            nesting_await(sched, input->maker, task->depth);
        if (input->maker && !list_is_empty(&input->readers))
            outrank_follower(sched, task, input);
    }
    if (task->cause || quarantine_dooms(sched, task))
        return;
    if (task->missing)
        dispatch_offer_follower(sched, task);
    else
        dispatch_enqueue(sched, task, task->is_rerun);
}

static bool may_pin(const sched_t *sched, const wire_submit_t *submit)
{
    return submit->worker == ANY_WORKER ||
           (submit->worker < sched->n_workers && submit->kind < sched->n_kinds &&
            worker_suits(sched, sched->workers[submit->worker], submit->kind));
}

bool graph_read_submission(const wire_submit_t *submit, uint64_t copies, uint32_t client,
                           reader_t *body, submission_t *submission)
{
    submission->input_ids = read_array(body, submit->n_inputs, sizeof(uint64_t));
    submission->args = read_array(body, submit->args_size, 1);
    submission->run = (wire_run_t){.id = submit->id,
                                   .kind = submit->kind,
                                   .index = submit->index,
                                   .n_inputs = submit->n_inputs,
                                   .n_outputs = submit->n_outputs,
                                   .args_size = submit->args_size,
                                   .priority = submit->priority};
    const uint64_t n_ids = copies * submit->n_outputs;
    return !body->failed && submit->args_size <= WIRE_MAX_ARGS &&
           submit->n_inputs <= WIRE_MAX_FAN && copies <= WIRE_MAX_FAN && n_ids &&
           n_ids <= WIRE_MAX_FAN && id_peer(submit->id) == client &&
           id_peer(submit->id + n_ids) == client && submit->pin <= PIN_DEVICELESS;
}

static bool add_task(sched_t *sched, const wire_submit_t *submit, const submission_t *read,
                     fault_t *fault)
{
    task_t *task = task_new(sched, &read->run, read->input_ids, read->args, fault);
    if (!task || !accounts_charge(sched, task, submit->parent, fault))
        return false;
    task->pinned = submit->worker;
    task->retries = submit->retries;
    task->pin = submit->pin;
    task_admit(sched, task);
    return true;
}

bool graph_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_submit_t *submit = READ(body, wire_submit_t);
    submission_t read;
    if (!submit || !graph_read_submission(submit, 1, client, body, &read) ||
        !may_pin(sched, submit))
        return reject_message(fault);
    return add_task(sched, submit, &read, fault);
}

bool graph_map(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_map_t *map = READ(body, wire_map_t);
    const reader_t rest = *body;
    submission_t read;
    if (!map || map->count > WIRE_MAX_MAP ||
        !graph_read_submission(&map->first, map->count, client, body, &read) ||
        !may_pin(sched, &map->first) || map->first.index > NO_INDEX - map->count)
        return reject_message(fault);
    const size_t stride = map->has_items ? map->first.args_size : 0;
    if (stride * map->count > rest.left - map->first.n_inputs * sizeof(uint64_t))
        return reject_message(fault);
    const char *items = read.args;
    for (uint32_t i = 0; i < map->count; i++) {
        read.args = items + i * stride;
        if (!add_task(sched, &map->first, &read, fault))
            return false;
        read.run.id += read.run.n_outputs;
        read.run.index++;
    }
    return true;
}

bool graph_put(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_object_t *value = read_object(body);
    if (!value || id_peer(value->id) != client)
        return reject_message(fault);
    node_t *node = idmap_get(&sched->nodes, value->id);
    if (node)
        return outcomes_fulfil(sched, node, value, fault);
    if ((node = node_new(sched, value->id, fault)))
        node->origin = ORIGIN_PUT;
    return node && node_set_value(sched, node, value, client, fault);
}

bool graph_promise(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const uint64_t id = read_u64(body);
    if (id_peer(id) != client)
        return reject_message(fault);
    node_t *node = node_new(sched, id, fault);
    if (!node)
        return false;
    node->refs++; /* as a maker would */
    node->is_promised = true;
    node->origin = ORIGIN_LENT;
    return true;
}

bool graph_release(sched_t *sched, uint32_t client, reader_t *body, bool was_lent, fault_t *fault)
{
    enum { AHEAD = 8 }; /* the nodes of a large map have long left the cache */
    const size_t count = body->left / sizeof(uint64_t);
    const uint64_t *ids = read_array(body, count, sizeof *ids);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(idmap_get(&sched->nodes, ids[i + AHEAD]));
        node_t *node = idmap_get(&sched->nodes, ids[i]);
        if (!node || !node->client_holds || id_peer(node->id) != client)
            return reject_message(fault);
        node->client_holds = false;
        if (was_lent)
            node->origin = ORIGIN_LENT;
        node_release(sched, node);
    }
    return count || reject_message(fault);
}

static void visit_to_free(void *task, void *sched)
{
    task_free(sched, task);
}

void graph_free(sched_t *sched)
{
    idmap_each(&sched->tasks, visit_to_free, sched);
    idmap_each(&sched->nodes, node_free, sched);
    idmap_free(&sched->tasks);
    idmap_free(&sched->nodes);
}
