/* Workers that run their tasks and report on them, as lib/worker does. */
#include "model.h"

static sim_plan_t plan_child(sim_t *sim, const sim_task_t *parent, sim_task_t *sibling)
{
    sim_plan_t plan = parent->plan;
    plan.nesting--;
    plan.where = plan.n_outputs = 0;
    plan.pin = PIN_WORKER;
    memset(plan.inputs, 0, sizeof plan.inputs);
    plan.inputs[0] = plan.childrens_input;
    if (plan.varies_children && plan.kind != SIM_GPU_KIND && !sim->config.members_meet_again &&
        sim_random(&sim->random, 3) == 0)
        plan.where = 1 + (uint32_t)sim_random(&sim->random, sim->n_seats);
    if (plan.varies_children && sim_random(&sim->random, 3) == 0) {
        plan.inputs[0] = sibling;
        plan.childrens_input = NULL;
    }
    return plan;
}

static void await_children(sim_t *sim, const peer_t *peer, job_t *job)
{
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_WAITING);
    write_u64(batch, job->run.id);
    for (uint32_t i = 0; i < job->n_awaited; i++)
        if (job->awaited[i] && !reads_is_settled(job->awaited[i]))
            write_u64(batch, job->awaited[i]->id);
    message_end(batch, begun);
    job->stage = JOB_AWAITS_CHILDREN;
}

static void submit_children(sim_t *sim, peer_t *peer, job_t *job)
{
    const sim_plan_t *plan = &job->task->plan;
    job->awaited = array_new(plan->n_children, sizeof(sim_task_t *));
    CHECK(job->awaited);
    sim_task_t *child = NULL;
    for (uint32_t i = 0; i < plan->n_children; i++) {
        child = client_submit(sim, peer, plan_child(sim, job->task, child), job->task);
        if (!plan->varies_children || sim_random(&sim->random, 4))
            job->awaited[job->n_awaited++] = child;
    }
    await_children(sim, peer, job);
}

static bool fails_at_once(const job_t *job)
{
    return job->input_status != GDRT_OK ||
           (job->run.role == ROLE_MEMBER && job->task->plan.fails_in_setup &&
            job->task->plan.failures);
}

static void compute(sim_t *sim, const peer_t *peer, job_t *job)
{
    job->stage = JOB_COMPUTES;
    const uint64_t duration = fails_at_once(job) ? 0 : job->task->plan.duration;
    sim_schedule(sim, (event_t){.at = sim->now + duration, .kind = TASK_ENDS, .peer = peer->id});
}

static void call_function(sim_t *sim, peer_t *peer, job_t *job)
{
    job->task->n_runs += job->input_status != GDRT_ERR_LOST;
    job->task->started_at = sim->now;
    job->was_called = true;
    if (job->task->plan.nesting && job->run.kind != SIM_RESTORE_KIND && !fails_at_once(job))
        submit_children(sim, peer, job);
    else
        compute(sim, peer, job);
}

/* A worker that leaves costs no work, except that a shuffle may have to start again. */
static void check_start(const sim_t *sim, const peer_t *peer, const job_t *job)
{
    const sim_task_t *task = job->task;
    CHECK(!task->succeeded || sim_may_lose_data(sim) || (task->shuffle && !sim_is_calm(sim)));
    CHECK(job->run.failures == task->n_runs || !sim_is_calm(sim));
    for (uint32_t i = 0; job->input_status == GDRT_OK && i < job->run.n_inputs; i++) {
        const sim_task_t *maker = task->plan.inputs[i];
        CHECK(maker->succeeded);
        CHECK(maker->plan.output_size <= WIRE_MAX_INLINE || objects_has(peer, maker->id) ||
              maker->was_cancelled || job->is_chained[i] || !sim_is_calm(sim));
    }
    CHECK(peer->height <= (sim_is_calm(sim) ? task->level : job->run.depth));
}

static void start(sim_t *sim, peer_t *peer, job_t *job)
{
    sim_task_t *task = job->task;
    check_start(sim, peer, job);
    sim->totals.highest_stack = max_u64(sim->totals.highest_stack, ++peer->height);
    list_remove(&job->link);
    list_push_back(&peer->stack, &job->link);
    task->worker = peer->worker;
    task->was_on_broken_gpu |= peer->is_broken;
    if (job->run.role == ROLE_MEMBER && !fails_at_once(job))
        member_get_ready(sim, peer, job);
    else
        call_function(sim, peer, job);
}

static void try_to_resume(sim_t *sim, const peer_t *peer, job_t *job)
{
    for (uint32_t i = 0; i < job->n_awaited; i++)
        if (!reads_is_settled(job->awaited[i]))
            return;
    message_write(sim_mail(sim, peer), MSG_RESUMED, &job->run.id, sizeof job->run.id);
    job->stage = JOB_READS_CHILDREN;
}

/* It keeps the thread while it fetches, but waits again for a result that was not there. */
static void read_children(sim_t *sim, const peer_t *peer, job_t *job)
{
    for (uint32_t i = 0; job->task->plan.reads_children && i < job->n_awaited; i++) {
        sim_task_t *child = job->awaited[i];
        if (!child->was_read && !child->is_buried)
            sim_read(sim, child);
        if (!reads_is_settled(child))
            await_children(sim, peer, job);
        if (child->is_wanted)
            return;
    }
    for (uint32_t i = 0; i < job->n_awaited; i++)
        sim_release(sim, job->awaited[i]);
    if (job->task->gang && sim->config.members_meet_again)
        member_call_mpi(sim, job);
    else
        compute(sim, peer, job);
}

/* False if it keeps the worker's thread. */
static bool goes_on_waiting(sim_t *sim, peer_t *peer, job_t *job)
{
    if (job->stage == JOB_IN_MPI && !member_is_blocked(job)) {
        if (job->was_called)
            compute(sim, peer, job);
        else
            call_function(sim, peer, job);
    }
    if (job->stage == JOB_AWAITS_CHILDREN)
        try_to_resume(sim, peer, job);
    if (job->stage == JOB_READS_CHILDREN)
        read_children(sim, peer, job);
    return job->stage == JOB_AWAITS_CHILDREN;
}

static job_t *first_ready(peer_t *peer)
{
    LIST_EACH (link, &peer->queue) {
        const uint64_t *missing = job_of(link)->missing;
        if (!(missing[0] | missing[1] | missing[2]) && !job_of(link)->lacks_pieces)
            return job_of(link);
    }
    return NULL;
}

void worker_advance(sim_t *sim, peer_t *peer)
{
    presence_update(sim, peer);
    for (;;) {
        job_t *top = job_of(peer->stack.prev);
        if (peer->height && !goes_on_waiting(sim, peer, top))
            return;
        job_t *next = first_ready(peer);
        if (!next || (peer->height ? wire_run_rank(&next->run) < wire_run_floor(&top->run)
                                   : !presence_allows(peer, next)))
            return;
        start(sim, peer, next);
    }
}

static void publish(sim_t *sim, peer_t *peer, sim_task_t *output, uint64_t value, writer_t *batch)
{
    const uint64_t size = output->plan.output_size;
    const object_home_t home = size <= WIRE_MAX_INLINE  ? HOME_INLINE
                               : output->plan.on_device ? HOME_DEVICE
                                                        : HOME_HOST;
    output->succeeded = true;
    value_describe(batch,
                   (wire_object_t){.id = output->id, .size = size, .owner = peer->id, .home = home},
                   value, output->plan.is_fickle ? output->first->n_successes : 0);
    if (home == HOME_INLINE) {
        peer->last_output = output->id;
        peer->last_value = value;
    } else {
        objects_add(sim, peer, output, value);
    }
    worker_feed_followers(peer, output->id, value);
}

static void report_done(sim_t *sim, peer_t *peer, const job_t *job)
{
    sim_task_t *task = job->task;
    const bool restores = job->run.kind == SIM_RESTORE_KIND;
    const uint64_t whole = value_compute(&job->run, job->args, job->values);
    sim->totals.n_reruns += task->succeeded && !restores;
    sim->totals.n_restores += restores;
    (*(restores ? &task->n_restores : &task->n_successes))++;
    task->succeeded = true;
    if (task->is_split)
        pieces_scatter(sim, peer, job, whole);
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_DONE);
    write_bytes(batch, &(wire_done_t){task->id, task->plan.duration}, sizeof(wire_done_t));
    for (uint32_t i = 0; i < job->run.n_outputs; i++) {
        sim_task_t *output = sim_output(sim, task, i);
        const uint64_t value =
            restores ? output->value : value_share(whole, i, output->plan.output_size);
        CHECK(value == output->value);
        publish(sim, peer, output, value, batch);
    }
    message_end(batch, begun);
}

static gdrt_status_t judge(sim_t *sim, const peer_t *peer, const job_t *job)
{
    sim_task_t *task = job->task;
    if (!quarantine_admits_job(peer, job))
        return GDRT_ERR_DEVICE;
    if (job->input_status == GDRT_ERR_LOST) {
        CHECK(!sim_is_calm(sim) && ++task->n_bounces < MOST_ROUNDS);
        sim->totals.n_bounces++;
        return GDRT_ERR_LOST;
    }
    task->lost_an_input |= job->input_status != GDRT_OK;
    if (job->input_status != GDRT_OK || task->n_failures == task->plan.failures)
        return job->input_status;
    task->n_failures++;
    return GDRT_ERR_TASK;
}

static bool kills_its_worker(const sim_t *sim, const peer_t *peer, const job_t *job)
{
    const sim_task_t *task = job->task;
    return task->n_kills < task->plan.kills && !task->plan.nesting &&
           job->input_status == GDRT_OK && faults_may_strike(sim, peer);
}

void worker_end_task(sim_t *sim, peer_t *peer)
{
    job_t *job = job_of(peer->stack.prev);
    sim_task_t *task = job->task;
    if (kills_its_worker(sim, peer, job)) {
        task->n_kills++;
        peer->killer = task;
        faults_end_process(sim, peer);
        return;
    }
    list_remove(&job->link);
    peer->height--;
    task->ended_at = sim->last_end = sim->now;
    const gdrt_status_t status = judge(sim, peer, job);
    if (status == GDRT_OK) {
        report_done(sim, peer, job);
    } else {
        write_failure(sim_mail(sim, peer), MSG_FAILED,
                      &(wire_failure_t){task->id, status, "it has failed on its worker"});
        worker_return_followers(sim, peer, task->id);
    }
    free(job->awaited);
    free(job);
}
