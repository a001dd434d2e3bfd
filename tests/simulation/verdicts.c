/* At the end of a job: every future has settled, and each error has a reason. */
#include "model.h"

static bool is_at_fault(const sim_t *sim, const sim_task_t *task)
{
    return task->was_cancelled || task->lost_an_input || task->plan.failures > task->plan.retries ||
           quarantine_excuses(sim, task);
}

static bool gang_is_at_fault(const sim_t *sim, const sim_task_t *task)
{
    for (uint32_t i = 0; task->gang && i < task->gang->size; i++)
        if (is_at_fault(sim, task->gang->members[i]))
            return true;
    return false;
}

/* Whether anything that it depends on, itself included, gives it reason to fail. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool may_fail(const sim_t *sim, const sim_task_t *task)
{
    if (task->has_result)
        return false;
    task = task->first;
    if (is_at_fault(sim, task) || gang_is_at_fault(sim, task))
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

static bool has_nowhere_to_run(const sim_t *sim, const sim_plan_t *plan)
{
    if (!sim->config.may_grow && sim->has_run_out[plan->kind == SIM_GPU_KIND])
        return true;
    return plan->where && plan->pin != PIN_LOOSE && sim->seats[plan->where - 1].is_closed;
}

static bool cannot_be_rebuilt(const sim_t *sim, const sim_task_t *task)
{
    return sim->config.lineage_limit || task->is_withdrawn || task->plan.is_fickle || task->gang;
}

static bool is_doubtful(const sim_t *sim, const sim_task_t *task)
{
    const peer_t *client = sim->peers[id_peer(task->id)];
    if (task->first->is_doubtful || is_at_fault(sim, task) || gang_is_at_fault(sim, task) ||
        has_nowhere_to_run(sim, &task->plan) ||
        (sim_may_lose_data(sim) && cannot_be_rebuilt(sim, task)) ||
        task->n_exposures + task->has_met_killer > sim->config.allowed_deaths ||
        (client->is_dead && !client->is_dismissed))
        return true;
    for (uint32_t i = 0; i < plan_input_count(&task->plan); i++)
        if (task->plan.inputs[i]->is_doubtful)
            return true;
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        if (task->shuffle->splits[i]->is_doubtful)
            return true;
    return false;
}

/* Where results can be lost, what had succeeded may yet fail its readers. */
static void spread_doubt(sim_t *sim)
{
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        MAP_EACH (slot, &sim->tasks) {
            sim_task_t *task = slot->value;
            if (!task->is_doubtful && is_doubtful(sim, task))
                has_spread = task->is_doubtful = true;
        }
    }
}

static void check_outcome(const sim_t *sim, const sim_task_t *task)
{
    const bool is_calm = sim_is_calm(sim);
    const bool is_owed = !sim->has_drained && !sim->peers[id_peer(task->id)]->is_dead;
    CHECK(!is_owed || task->released || task->has_error || (task->has_result && !task->is_wanted));
    CHECK(!is_calm || task->n_runs <= task->plan.retries + 1);
    /* The first death, with others there too, tells nothing. */
    CHECK(task->n_kills <= sim->config.allowed_deaths + 2);
    CHECK(!task->gang || !task->gang->n_started || task->gang->n_started == task->gang->size);
    /* A split is also dropped when nobody is left to read its pieces. */
    const bool has_failed = task->has_error || (is_owed && !task->succeeded && !task->is_split);
    if (has_failed && !(is_calm ? may_fail(sim, task) : task->is_doubtful)) {
        (void)fprintf(stderr, "task %u.%u: %s\n", id_peer(task->id), (uint32_t)task->id,
                      task->error ? task->error : "it was dropped");
        CHECK(!"a task fails only with reason");
    }
}

void verdicts_check(sim_t *sim)
{
    CHECK(sim->has_drained ? !sched_is_busy(sim->sched) : !sched_task_count(sim->sched));
    if (!sim_is_calm(sim))
        spread_doubt(sim);
    MAP_EACH (slot, &sim->tasks) {
        const sim_task_t *task = slot->value;
        check_outcome(sim, task);
        sim->totals.n_results += task->was_read;
        sim->totals.n_errors += task->has_error;
    }
}
