/* GPUs that fail for good, as in lib/worker/quarantine.c, and what may fail because of it. */
#include "model.h"

static uint32_t count_sound(const sim_t *sim, bool needs_gpu)
{
    uint32_t count = 0;
    for (size_t i = 0; i < sim->n_seats; i++)
        count += !sim->seats[i].peer->is_broken && sim->seats[i].peer->has_gpu >= needs_gpu;
    return count;
}

void sim_break_gpu(sim_t *sim, uint32_t worker)
{
    peer_t *peer = sim->seats[worker].peer;
    if (!peer->has_gpu || peer->is_broken || peer->is_dead || sim->now < peer->stopped_until)
        return;
    peer->is_broken = sim->seats[worker].was_unsound = true;
    peer->broke_at = sim->last_break = sim->now;
    for (int gpu = false; gpu <= true; gpu++) {
        const uint32_t count = count_sound(sim, gpu);
        if (!sim->totals.n_broken || count < sim->fewest_sound[gpu])
            sim->fewest_sound[gpu] = count;
    }
    sim->totals.n_broken++;
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_QUARANTINE);
    write_text(batch, "its GPU has failed");
    message_end(batch, begun);
    LIST_EACH (link, &peer->stack)
        CONTAINER_OF(link, job_t, link)->task->was_on_broken_gpu = true;
    worker_return_unwelcome(sim, peer);
}

bool quarantine_admits_job(const peer_t *peer, const job_t *job)
{
    return !peer->is_broken || job->task->plan.pin == PIN_DEVICELESS;
}

bool quarantine_has_lost(const peer_t *holder, const sim_task_t *maker)
{
    return holder->is_broken && maker->plan.on_device;
}

bool quarantine_excuses(const sim_t *sim, const sim_task_t *task)
{
    const sim_plan_t *plan = &task->plan;
    if (!sim->totals.n_broken)
        return false;
    if (sim->config.survives) /* and so it may have met them on a second run, or as workers went */
        return true;
    if (task->parent && task->parent->was_on_broken_gpu)
        return true;
    if (plan->pin == PIN_DEVICELESS)
        return false;
    const bool is_bound = plan->where && plan->pin != PIN_LOOSE;
    return task->was_on_broken_gpu || (is_bound && sim->seats[plan->where - 1].was_unsound) ||
           (task->shuffle && !task->is_split &&
            task->shuffle->opened_at <= sim->last_break + sim->config.latency) ||
           sim->fewest_sound[plan->kind == SIM_GPU_KIND] < (task->gang ? task->gang->size : 1);
}
