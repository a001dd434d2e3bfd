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
    *task = (sim_task_t){.plan = plan, .id = peer->next_id++, .phase = peer->n_arrivals};
    sim->totals.n_tasks++;
    return task;
}

static void post(sim_t *sim, const peer_t *peer, uint32_t type, const void *head, size_t head_size,
                 const sim_plan_t *plan)
{
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, head, head_size);
    for (uint32_t i = 0; i < plan_input_count(plan); i++)
        write_u64(batch, plan->inputs[i]->id);
    message_end(batch, begun);
}

static wire_submit_t describe(const sim_task_t *task, const sim_task_t *parent)
{
    const sim_plan_t *plan = &task->plan;
    return (wire_submit_t){.id = task->id,
                           .parent = parent ? parent->id : 0,
                           .kind = plan->kind,
                           .worker = plan->where ? plan->where - 1 : ANY_WORKER,
                           .n_inputs = plan_input_count(plan),
                           .n_outputs = 1,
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
    const wire_submit_t submit = describe(task, parent);
    post(sim, peer, MSG_SUBMIT, &submit, sizeof submit, &plan);
    return task;
}

sim_task_t *sim_submit(sim_t *sim, sim_plan_t plan)
{
    return client_submit(sim, sim->peers[plan.client], plan, NULL);
}

void sim_gang(sim_t *sim, sim_plan_t plan, uint32_t size, sim_task_t **members)
{
    peer_t *peer = sim->peers[plan.client];
    CHECK(size > 0 && size <= SIM_MAX_GANG);
    for (uint32_t i = 0; i < size; i++) {
        members[i] = task_new(sim, peer, plan);
        sim_gang_t *gang = members[i]->gang = (sim_gang_t *)(members[0] + 1);
        gang->members[gang->size++] = members[i];
    }
    const wire_gang_t head = {describe(members[0], NULL), size};
    post(sim, peer, MSG_GANG, &head, sizeof head, &plan);
}

static void post_object(sim_t *sim, sim_task_t *put, bool is_shared)
{
    peer_t *driver = sim->peers[0];
    put->is_put = put->succeeded = true;
    put->worker = ANY_WORKER;
    objects_add(sim, driver, put);
    const wire_object_t object = {.id = put->id,
                                  .size = put->plan.output_size,
                                  .owner = driver->id,
                                  .home = is_shared             ? HOME_SHARED
                                          : put->plan.on_device ? HOME_DEVICE
                                                                : HOME_HOST};
    message_write(sim_mail(sim, driver), MSG_PUT, &object, sizeof object);
}

sim_task_t *sim_put(sim_t *sim, uint64_t size, bool broadcasts)
{
    peer_t *driver = sim->peers[0];
    sim_task_t *put = task_new(sim, driver, (sim_plan_t){.output_size = size});
    put->has_result = true;
    post_object(sim, put, broadcasts || size >= WIRE_MIN_SHARED);
    if (broadcasts)
        message_write(sim_mail(sim, driver), MSG_BROADCAST, &put->id, sizeof put->id);
    return put;
}

sim_task_t *sim_promise(sim_t *sim, sim_plan_t plan)
{
    sim_task_t *promise = task_new(sim, sim->peers[0], plan);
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
    peer_t *driver = sim->peers[0];
    const wire_shuffle_t head = {.id = driver->next_id,
                                 .shared = plan.shared ? plan.shared->id : 0,
                                 .split_kind = plan.kind,
                                 .combine_kind = plan.kind,
                                 .n_inputs = plan_input_count(&plan),
                                 .n_partitions = n_partitions,
                                 .priority = plan.priority};
    post(sim, driver, MSG_SHUFFLE, &head, sizeof head, &plan);
    sim_plan_t part = plan;
    part.where = part.retries = 0;
    part.pin = PIN_WORKER;
    memset(part.inputs, 0, sizeof part.inputs);
    for (uint32_t i = 0; i < n_partitions; i++) {
        partitions[i] = task_new(sim, driver, part);
        partitions[i]->shuffle = (sim_shuffle_t *)(partitions[0] + 1);
    }
    sim_shuffle_t *shuffle = partitions[0]->shuffle;
    shuffle->opened_at = sim->now;
    for (; shuffle->n_splits < head.n_inputs; shuffle->n_splits++) {
        part.inputs[0] = plan.inputs[shuffle->n_splits];
        part.inputs[1] = plan.shared;
        sim_task_t *split = shuffle->splits[shuffle->n_splits] = task_new(sim, driver, part);
        split->shuffle = shuffle;
        split->is_split = split->released = true;
    }
}

void sim_cancel(sim_t *sim, sim_task_t *task)
{
    task->was_cancelled = true;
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
}

bool sim_is_paused(const sim_t *sim)
{
    return sim->peers[0]->is_paused;
}

void client_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    const uint64_t id = read_u64(body);
    if (type == MSG_PAUSE) {
        const bool paused = read_u64(body);
        CHECK(id || paused != peer->is_paused);
        peer->is_paused = id ? peer->is_paused : paused;
        return;
    }
    if (type == MSG_MET) {
        meetings_on_met(sim, peer, id);
        return;
    }
    CHECK(type == MSG_RESULT || type == MSG_ERROR);
    sim_task_t *task = sim_find(sim, id);
    CHECK(id_peer(id) == peer->id && !task->has_result && !task->has_error);
    CHECK(type == MSG_ERROR || task->succeeded);
    *(type == MSG_RESULT ? &task->has_result : &task->has_error) = true;
}

static bool is_at_fault(const sim_t *sim, const sim_task_t *task)
{
    return task->was_cancelled || task->lost_an_input || task->plan.failures > task->plan.retries ||
           quarantine_excuses(sim, task);
}

/* Whether anything that it depends on, itself included, gives it reason to fail. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool may_fail(const sim_t *sim, const sim_task_t *task)
{
    if (task->has_result)
        return false;
    if (is_at_fault(sim, task))
        return true;
    for (uint32_t i = 0; task->gang && i < task->gang->size; i++)
        if (is_at_fault(sim, task->gang->members[i]))
            return true;
    for (uint32_t i = 0; i < plan_input_count(&task->plan); i++)
        if (task->plan.inputs[i]->has_error || !task->plan.inputs[i]->succeeded ||
            may_fail(sim, task->plan.inputs[i]))
            return true;
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        if (may_fail(sim, task->shuffle->splits[i]))
            return true;
    return false;
}

void client_check_outcome(const sim_t *sim, const sim_task_t *task)
{
    CHECK(task->released || task->has_result || task->has_error);
    CHECK(task->n_runs <= task->plan.retries + 1);
    CHECK(!task->gang || !task->gang->n_started || task->gang->n_started == task->gang->size);
    /* A split is also dropped when nobody is left to read its pieces. */
    if (task->has_error || (!task->succeeded && !task->is_split))
        CHECK(may_fail(sim, task));
}
