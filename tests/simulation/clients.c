/* The driver, and tasks that submit. */
#include "model.h"

/* Each has room for a shuffle, which the first of a shuffle's tasks uses. */
static sim_task_t *task_new(sim_t *sim, peer_t *peer, sim_plan_t plan)
{
    sim_task_t *task = calloc(1, sizeof *task + sizeof(sim_shuffle_t));
    CHECK(task && map_add(&sim->tasks, peer->next_id, task));
    *task = (sim_task_t){.plan = plan, .id = peer->next_id++};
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

sim_task_t *client_submit(sim_t *sim, peer_t *peer, sim_plan_t plan, const sim_task_t *parent)
{
    sim_task_t *task = task_new(sim, peer, plan);
    task->level = parent ? parent->level + 1 : 0;
    const wire_submit_t submit = {.id = task->id,
                                  .parent = parent ? parent->id : 0,
                                  .kind = plan.kind,
                                  .worker = plan.where ? plan.where - 1 : ANY_WORKER,
                                  .n_inputs = plan_input_count(&plan),
                                  .n_outputs = 1,
                                  .priority = plan.priority,
                                  .retries = plan.retries};
    post(sim, peer, MSG_SUBMIT, &submit, sizeof submit, &plan);
    return task;
}

sim_task_t *sim_submit(sim_t *sim, sim_plan_t plan)
{
    return client_submit(sim, sim->peers[0], plan, NULL);
}

sim_task_t *sim_put(sim_t *sim, uint64_t size, bool broadcasts)
{
    peer_t *driver = sim->peers[0];
    sim_task_t *put = task_new(sim, driver, (sim_plan_t){.output_size = size});
    put->is_put = put->succeeded = put->has_result = true;
    put->worker = ANY_WORKER;
    objects_add(sim, driver, put);
    const wire_object_t object = {put->id, size, 0, driver->id,
                                  broadcasts || size >= WIRE_MIN_SHARED ? HOME_SHARED : HOME_HOST};
    message_write(sim_mail(sim, driver), MSG_PUT, &object, sizeof object);
    if (broadcasts)
        message_write(sim_mail(sim, driver), MSG_BROADCAST, &put->id, sizeof put->id);
    return put;
}

void sim_shuffle(sim_t *sim, sim_plan_t plan, uint32_t n_partitions, sim_task_t **partitions)
{
    peer_t *driver = sim->peers[0];
    const wire_shuffle_t head = {.id = driver->next_id,
                                 .split_kind = plan.kind,
                                 .combine_kind = plan.kind,
                                 .n_inputs = plan_input_count(&plan),
                                 .n_partitions = n_partitions,
                                 .priority = plan.priority};
    post(sim, driver, MSG_SHUFFLE, &head, sizeof head, &plan);
    sim_plan_t part = plan;
    part.where = part.retries = 0;
    memset(part.inputs, 0, sizeof part.inputs);
    for (uint32_t i = 0; i < n_partitions; i++) {
        partitions[i] = task_new(sim, driver, part);
        partitions[i]->shuffle = (sim_shuffle_t *)(partitions[0] + 1);
    }
    sim_shuffle_t *shuffle = partitions[0]->shuffle;
    for (; shuffle->n_splits < head.n_inputs; shuffle->n_splits++) {
        part.inputs[0] = plan.inputs[shuffle->n_splits];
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
    return sim->is_paused;
}

void client_on_message(sim_t *sim, const peer_t *peer, uint32_t type, reader_t *body)
{
    const uint64_t id = read_u64(body);
    if (type == MSG_PAUSE) {
        const bool paused = read_u64(body);
        CHECK(id || (peer->id == 0 && paused != sim->is_paused));
        sim->is_paused = id ? sim->is_paused : paused;
        return;
    }
    CHECK(type == MSG_RESULT || type == MSG_ERROR);
    sim_task_t *task = sim_find(sim, id);
    CHECK(id_peer(id) == peer->id && !task->has_result && !task->has_error);
    CHECK(type == MSG_ERROR || task->succeeded);
    *(type == MSG_RESULT ? &task->has_result : &task->has_error) = true;
}

/* Whether anything that it depends on, itself included, gives it reason to fail. */
static bool may_fail(const sim_task_t *task) // NOLINT(misc-no-recursion)
{
    if (task->has_result)
        return false;
    if (task->was_cancelled || task->lost_an_input || task->plan.failures > task->plan.retries)
        return true;
    for (uint32_t i = 0; i < plan_input_count(&task->plan); i++)
        if (task->plan.inputs[i]->has_error || !task->plan.inputs[i]->succeeded ||
            may_fail(task->plan.inputs[i]))
            return true;
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        if (may_fail(task->shuffle->splits[i]))
            return true;
    return false;
}

void client_check_outcome(const sim_task_t *task)
{
    CHECK(task->released || task->has_result || task->has_error);
    CHECK(task->n_runs <= task->plan.retries + 1);
    /* A split is also dropped when nobody is left to read its pieces. */
    if (task->has_error || (!task->succeeded && !task->is_split))
        CHECK(may_fail(task));
}
