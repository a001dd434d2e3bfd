/* Clients that are told of results and fetch them, as lib/client/read.c does. */
#include "model.h"

static void check_value(sim_task_t *task, uint64_t value)
{
    CHECK(value == task->value);
    task->was_read = true;
    task->is_wanted = false;
}

static void go_on_reading(sim_t *sim, sim_task_t *task)
{
    if (!task->is_wanted || !task->has_result || task->is_being_read || task->is_being_located)
        return;
    if (task->place.home == HOME_INLINE) { /* which was checked as it came */
        check_value(task, task->value);
        return;
    }
    task->is_being_read = true;
    sim_schedule(sim, (event_t){.at = sim->now + task->place.size,
                                .kind = READ_ENDS,
                                .peer = id_peer(task->id),
                                .id = task->id,
                                .other = task->place.owner,
                                .began_at = sim->now});
}

void sim_read(sim_t *sim, sim_task_t *task)
{
    task->is_wanted = !task->released && !task->has_error;
    go_on_reading(sim, task);
}

void sim_read_all(sim_t *sim)
{
    sim_run(sim);
    MAP_EACH (slot, &sim->tasks)
        sim_read(sim, slot->value);
    sim_run(sim);
}

bool reads_is_settled(const sim_task_t *task)
{
    return task->has_error || task->is_buried || (task->has_result && !task->is_being_located);
}

void reads_end(sim_t *sim, peer_t *peer, const event_t *event)
{
    sim_task_t *task = sim_find(sim, event->id);
    const peer_t *source = sim->peers[event->other];
    const link_state_t link = faults_try_link(sim, peer, event);
    if (link == LINK_HANGS)
        return;
    task->is_being_read = false;
    if (link == LINK_UP && objects_has(source, task->id)) {
        check_value(task, objects_value(source, task->id));
    } else if (!task->released && !task->has_error) {
        CHECK(!sim_is_calm(sim) && ++task->n_locates < MOST_ROUNDS);
        sim->totals.n_locates++;
        task->is_being_located = true;
        message_write(sim_mail(sim, peer), MSG_LOCATE, &task->id, sizeof task->id);
    }
}

static sim_task_t *find_unsettled(const sim_t *sim, const peer_t *peer, uint64_t id)
{
    sim_task_t *task = sim_find(sim, id);
    CHECK(id_peer(id) == peer->id);
    CHECK(!(task->has_result || task->has_error) || !sim_is_calm(sim));
    task->is_being_located = false;
    return task;
}

static void take_result(sim_t *sim, const peer_t *peer, const wire_object_t *result)
{
    CHECK(result);
    sim_task_t *task = find_unsettled(sim, peer, result->id);
    CHECK(task->succeeded && !task->has_error && result->size == task->plan.output_size);
    CHECK(result->home != HOME_INLINE || value_read_inline(result) == task->value);
    task->has_result = true;
    task->place = *result;
    go_on_reading(sim, task);
}

static void take_error(const sim_t *sim, const peer_t *peer, reader_t *body)
{
    wire_failure_t failure;
    CHECK(read_failure(body, &failure));
    sim_task_t *task = find_unsettled(sim, peer, failure.id);
    task->has_result = task->is_wanted = false;
    task->has_error = true;
    task->status = failure.status;
    free(task->error);
    CHECK((task->error = duplicate_bytes(failure.text, strlen(failure.text) + 1)));
}

void client_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    if (type == MSG_RESULT) {
        take_result(sim, peer, read_object(body));
    } else if (type == MSG_ERROR) {
        take_error(sim, peer, body);
    } else if (type == MSG_BURIED) {
        const wire_buried_t *buried = READ(body, wire_buried_t);
        CHECK(buried && sim_may_lose_data(sim));
        sim_find(sim, buried->object)->is_buried = true;
        sim_find(sim, buried->object)->is_wanted = false;
    } else if (type == MSG_MET) {
        meetings_on_met(sim, peer, read_u64(body));
    } else {
        const wire_pause_t *pause = READ(body, wire_pause_t);
        CHECK(type == MSG_PAUSE && pause && (pause->parent || pause->paused != peer->is_paused));
        peer->is_paused = pause->parent ? peer->is_paused : pause->paused;
    }
}
