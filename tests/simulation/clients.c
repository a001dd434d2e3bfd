/* The driver, and tasks that submit. */
#include "model.h"

typedef union group {
    sim_shuffle_t shuffle;
    sim_gang_t gang;
} group_t;

/* Each has room for a group, which the first of a shuffle's or a gang's tasks uses. */
static sim_task_t *task_new(sim_t *sim, peer_t *peer, sim_plan_t plan)
{
    sim_task_t *task = calloc(1, sizeof *task + sizeof(group_t));
    CHECK(task && map_add(&sim->tasks, peer->next_id, task));
    *task =
        (sim_task_t){.plan = plan, .id = peer->next_id++, .first = task, .phase = peer->n_arrivals};
    task->plan.n_outputs += !plan.n_outputs;
    sim->totals.n_tasks++;
    return task;
}

/* Only a scheduler that keeps them can mix them up, so other jobs do without. */
static uint32_t args_size(const sim_t *sim)
{
    return sim->config.survives ? sizeof(uint64_t) : 0;
}

/* `head` is the first task that has these arguments. */
static uint64_t foresee(const sim_t *sim, const sim_task_t *task, const sim_task_t *head,
                        uint32_t index)
{
    uint64_t inputs[SIM_MAX_INPUTS] = {0};
    for (uint32_t i = 0; i < SIM_MAX_INPUTS && task->plan.inputs[i]; i++)
        inputs[i] = task->plan.inputs[i]->value;
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        inputs[i] = value_share(task->shuffle->splits[i]->value, index, sizeof(uint64_t));
    return value_compute(&(wire_run_t){.kind = task->plan.kind, .index = index},
                         args_size(sim) ? head->id : 0, inputs);
}

static void post(sim_t *sim, const peer_t *peer, uint32_t type, const void *head, size_t head_size,
                 const sim_plan_t *plan)
{
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, head, head_size);
    for (uint32_t i = 0; i < plan_input_count(plan); i++)
        write_u64(batch, plan->inputs[i]->id);
    write_bytes(batch, head, args_size(sim)); /* the id */
    message_end(batch, begun);
}

static wire_submit_t describe(const sim_t *sim, const sim_task_t *task, const sim_task_t *parent)
{
    const sim_plan_t *plan = &task->plan;
    return (wire_submit_t){.id = task->id,
                           .parent = parent ? parent->id : 0,
                           .kind = plan->kind,
                           .worker = plan->where ? plan->where - 1 : ANY_WORKER,
                           .n_inputs = plan_input_count(plan),
                           .n_outputs = plan->n_outputs,
                           .args_size = args_size(sim),
                           .priority = plan->priority,
                           .retries = (uint16_t)plan->retries,
                           .pin = (uint16_t)plan->pin};
}

sim_task_t *client_submit(sim_t *sim, peer_t *peer, sim_plan_t plan, const sim_task_t *parent)
{
    sim_task_t *task = task_new(sim, peer, plan);
    task->parent = parent;
    task->level = parent ? parent->level + 1 : 0;
    task->phase = parent ? parent->phase : task->phase;
    const uint64_t whole = foresee(sim, task, task, 0);
    task->value = value_share(whole, 0, plan.output_size);
    for (uint32_t i = 1; i < plan.n_outputs; i++) {
        sim_task_t *output = task_new(sim, peer, plan);
        output->first = task;
        output->plan.output_size >>= 3 * i;
        output->value = value_share(whole, i, output->plan.output_size);
    }
    const wire_submit_t submit = describe(sim, task, parent);
    post(sim, peer, MSG_SUBMIT, &submit, sizeof submit, &plan);
    return task;
}

sim_task_t *sim_submit(sim_t *sim, sim_plan_t plan)
{
    return client_submit(sim, sim->peers[plan.client], plan, NULL);
}

sim_task_t *sim_output(const sim_t *sim, const sim_task_t *task, uint32_t index)
{
    return sim_find(sim, task->first->id + index);
}

void sim_gang(sim_t *sim, sim_plan_t plan, uint32_t size, sim_task_t **members)
{
    peer_t *peer = sim->peers[plan.client];
    CHECK(size > 0 && size <= SIM_MAX_GANG && plan.n_outputs <= 1);
    for (uint32_t i = 0; i < size; i++) {
        members[i] = task_new(sim, peer, plan);
        sim_gang_t *gang = members[i]->gang = (sim_gang_t *)(members[0] + 1);
        gang->members[gang->size++] = members[i];
        members[i]->value =
            value_share(foresee(sim, members[i], members[0], 0), 0, plan.output_size);
    }
    const wire_gang_t head = {describe(sim, members[0], NULL), size};
    post(sim, peer, MSG_GANG, &head, sizeof head, &plan);
}

static void post_object(sim_t *sim, sim_task_t *put, bool is_shared)
{
    peer_t *client = sim->peers[id_peer(put->id)];
    put->is_put = put->succeeded = true;
    put->worker = ANY_WORKER;
    objects_add(sim, client, put, put->value);
    put->place = (wire_object_t){.id = put->id,
                                 .size = put->plan.output_size,
                                 .owner = client->id,
                                 .home = is_shared             ? HOME_SHARED
                                         : put->plan.on_device ? HOME_DEVICE
                                                               : HOME_HOST};
    message_write(sim_mail(sim, client), MSG_PUT, &put->place, sizeof put->place);
}

sim_task_t *sim_put_from(sim_t *sim, uint32_t client, uint64_t size, bool broadcasts)
{
    peer_t *peer = sim->peers[client];
    sim_task_t *put = task_new(sim, peer, (sim_plan_t){.client = client, .output_size = size});
    put->value = value_share(put->id, 0, size);
    put->has_result = true;
    post_object(sim, put, broadcasts || size >= WIRE_MIN_SHARED);
    if (broadcasts)
        message_write(sim_mail(sim, peer), MSG_BROADCAST, &put->id, sizeof put->id);
    return put;
}

sim_task_t *sim_put(sim_t *sim, uint64_t size, bool broadcasts)
{
    return sim_put_from(sim, 0, size, broadcasts);
}

sim_task_t *sim_promise(sim_t *sim, sim_plan_t plan)
{
    sim_task_t *promise = task_new(sim, sim->peers[0], plan);
    promise->is_lent = true;
    promise->value = value_share(promise->id, 0, plan.output_size);
    message_write(sim_mail(sim, sim->peers[0]), MSG_PROMISE, &promise->id, sizeof promise->id);
    sim_schedule(
        sim, (event_t){.at = sim->now + plan.duration, .kind = PROMISE_IS_DUE, .id = promise->id});
    return promise;
}

void client_settle_promise(sim_t *sim, uint64_t id)
{
    sim_task_t *promise = sim_find(sim, id);
    if (promise->plan.failures)
        write_failure(sim_mail(sim, sim->peers[0]), MSG_RENEGE,
                      &(wire_failure_t){id, GDRT_ERR_SYSTEM, "its stream has failed"});
    else
        post_object(sim, promise, false);
}

void sim_shuffle(sim_t *sim, sim_plan_t plan, uint32_t n_partitions, sim_task_t **partitions)
{
    peer_t *client = sim->peers[plan.client];
    const wire_shuffle_t head = {.id = client->next_id,
                                 .shared = plan.shared ? plan.shared->id : 0,
                                 .split_kind = plan.kind,
                                 .combine_kind = plan.kind,
                                 .n_inputs = plan_input_count(&plan),
                                 .n_partitions = n_partitions,
                                 .args_size = args_size(sim),
                                 .priority = plan.priority};
    post(sim, client, MSG_SHUFFLE, &head, sizeof head, &plan);
    sim_plan_t part = plan;
    part.where = part.retries = part.n_outputs = 0;
    part.pin = PIN_WORKER;
    memset(part.inputs, 0, sizeof part.inputs);
    for (uint32_t i = 0; i < n_partitions; i++) {
        partitions[i] = task_new(sim, client, part);
        partitions[i]->shuffle = (sim_shuffle_t *)(partitions[0] + 1);
    }
    sim_shuffle_t *shuffle = partitions[0]->shuffle;
    shuffle->opened_at = sim->now;
    for (; shuffle->n_splits < head.n_inputs; shuffle->n_splits++) {
        part.inputs[0] = plan.inputs[shuffle->n_splits];
        part.inputs[1] = plan.shared;
        sim_task_t *split = shuffle->splits[shuffle->n_splits] = task_new(sim, client, part);
        split->shuffle = shuffle;
        split->is_split = split->released = true;
        split->value = foresee(sim, split, partitions[0], shuffle->n_splits);
    }
    for (uint32_t i = 0; i < n_partitions; i++)
        partitions[i]->value =
            value_share(foresee(sim, partitions[i], partitions[0], i), 0, plan.output_size);
}

void sim_cancel(sim_t *sim, sim_task_t *task)
{
    task->first->was_cancelled = true;
    writer_t *batch = sim_mail(sim, sim->peers[id_peer(task->id)]);
    const size_t begun = message_begin(batch, MSG_CANCEL);
    write_text(batch, "cancelled");
    write_u64(batch, task->id);
    message_end(batch, begun);
}

void sim_release(sim_t *sim, sim_task_t *task)
{
    if (!task->released)
        message_write(sim_mail(sim, sim->peers[id_peer(task->id)]), MSG_RELEASE, &task->id,
                      sizeof task->id);
    task->released = true;
    task->is_withdrawn |= task->is_lent;
}

void sim_withdraw(sim_t *sim, sim_task_t *put)
{
    if (put->released)
        return;
    message_write(sim_mail(sim, sim->peers[id_peer(put->id)]), MSG_WITHDRAW, &put->id,
                  sizeof put->id);
    put->released = put->is_withdrawn = true;
}

void sim_save(sim_t *sim, sim_task_t *task)
{
    task = task->first;
    if (task->is_put || task->is_saved || task->plan.is_fickle)
        return;
    for (uint32_t i = 0; i < task->plan.n_outputs; i++)
        if (!sim_output(sim, task, i)->has_result || sim_output(sim, task, i)->released)
            return;
    task->is_saved = true;
    const wire_saved_t saved = {task->id, SIM_RESTORE_KIND, task->plan.n_outputs, sizeof task->id};
    writer_t *batch = sim_mail(sim, sim->peers[id_peer(task->id)]);
    const size_t begun = message_begin(batch, MSG_SAVED);
    write_bytes(batch, &saved, sizeof saved);
    write_u64(batch, ~task->id);
    message_end(batch, begun);
}

bool sim_is_paused(const sim_t *sim)
{
    return sim->peers[0]->is_paused;
}
