/* Workers, which follow the protocol as lib/worker does. */
#include "model.h"

enum { MOST_RETURNS = 100 }; /* a task that comes back more often is going round in circles */

static job_t *job_of(list_t *link)
{
    return CONTAINER_OF(link, job_t, link);
}

static job_t *find_job(list_t *jobs, uint64_t id)
{
    LIST_EACH (link, jobs)
        if (job_of(link)->run.id == id)
            return job_of(link);
    return NULL;
}

static job_t *find_follower(peer_t *peer, uint64_t maker)
{
    LIST_EACH (link, &peer->queue) // NOLINT(clang-analyzer-unix.Malloc): freed jobs are unlinked
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++)
            if (job_of(link)->missing[i] == maker && job_of(link)->is_chained[i])
                return job_of(link);
    return NULL;
}

static void give_back(sim_t *sim, peer_t *peer, job_t *job) // NOLINT(misc-no-recursion)
{
    const uint64_t id = job->run.id;
    message_write(sim_mail(sim, peer), MSG_RETURNED, &id, sizeof id);
    sim->totals.n_returned++;
    /* A member comes back whenever one of its gang's workers leaves, and once if it is doomed. */
    CHECK(++job->task->n_returns <
          (job->task->gang ? sim->n_presences + sim->totals.n_broken + 2 : MOST_RETURNS));
    list_remove(&job->link);
    free(job);
    while ((job = find_follower(peer, id)))
        give_back(sim, peer, job);
}

void worker_return_unwelcome(sim_t *sim, peer_t *peer)
{
    for (list_t *link = peer->queue.next; link != &peer->queue; link = link->next) {
        if (!quarantine_admits_job(peer, job_of(link))) {
            give_back(sim, peer, job_of(link));
            link = &peer->queue; /* its followers have gone too */
        }
    }
}

void worker_on_input(peer_t *peer, uint64_t id, bool is_good)
{
    LIST_EACH (link, &peer->queue) {
        job_t *job = job_of(link);
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++) {
            if (job->missing[i] == id) {
                job->missing[i] = 0;
                job->has_bad_input |= !is_good;
            }
        }
    }
}

/* False if it cannot be had here. */
static bool read_input(sim_t *sim, peer_t *peer, job_t *job, uint32_t index, reader_t *body)
{
    const uint64_t how = read_u64(body);
    const wire_object_t *source = how == INPUT_DESCRIBED ? read_object(body) : NULL;
    const uint64_t id = source ? source->id : read_u64(body);
    const sim_task_t *maker = job->task->plan.inputs[index];
    CHECK(id == maker->id && (how == INPUT_CHAINED || maker->succeeded));
    CHECK(!source || source->size == maker->plan.output_size);
    if ((source && source->home == HOME_INLINE) || objects_has(peer, id))
        return true;
    if (how != INPUT_CHAINED) {
        job->missing[index] = id;
        objects_want(sim, peer, id, source);
        return true;
    }
    sim->totals.n_chained++;
    job->is_chained[index] = true;
    if (find_job(&peer->queue, id) || find_job(&peer->stack, id))
        job->missing[index] = id;
    return job->missing[index] || peer->last_output == id;
}

static void check_place(const sim_t *sim, const peer_t *peer, const sim_task_t *task)
{
    CHECK(task->phase >= sim->totals.n_phases);
    CHECK(!task->plan.where || task->plan.where == peer->id ||
          (sim->peers[task->plan.where]->is_broken &&
           (task->plan.pin == PIN_LOOSE ||
            (task->plan.pin == PIN_NODE && sim->peers[task->plan.where]->host == peer->host))));
    CHECK(peer->has_gpu || task->plan.kind != SIM_GPU_KIND);
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        CHECK(task->shuffle->splits[i]->succeeded);
}

static void accept_run(sim_t *sim, peer_t *peer, reader_t *body)
{
    const wire_run_t *run = READ(body, wire_run_t);
    job_t *job = calloc(1, sizeof *job);
    CHECK(run && job);
    *job = (job_t){.run = *run, .task = sim_find(sim, run->id)};
    check_place(sim, peer, job->task);
    CHECK((run->role == ROLE_MEMBER) == (job->task->gang != NULL));
    CHECK(run->n_inputs == plan_input_count(&job->task->plan));
    CHECK(run->depth == job->task->level || (job->task->gang && run->awaited));
    const bool is_admitted = quarantine_admits_job(peer, job);
    CHECK(is_admitted || sim->now <= peer->broke_at + 2 * sim->config.latency);
    bool can_run = is_admitted;
    for (uint32_t i = 0; is_admitted && i < run->n_inputs; i++)
        can_run &= read_input(sim, peer, job, i, body);
    list_t *before = peer->queue.prev;
    while (before != &peer->queue && wire_run_rank(&job_of(before)->run) < wire_run_rank(run))
        before = before->prev;
    list_push_front(before, &job->link);
    if (!can_run)
        give_back(sim, peer, job);
}

/* A member that is ready has not started yet. */
static void abandon(sim_t *sim, peer_t *peer, uint64_t id)
{
    job_t *job = find_job(&peer->stack, id);
    if (job && job->stage == JOB_AWAITS_GO) {
        peer->height--;
        sim->totals.n_turned_back++;
    } else {
        job = find_job(&peer->queue, id);
    }
    if (job)
        give_back(sim, peer, job);
}

void worker_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    CHECK(peer->id > 0);
    if (type == MSG_RUN)
        accept_run(sim, peer, body);
    if (type == MSG_GO)
        member_on_go(sim, find_job(&peer->stack, read_u64(body)), body);
    if (type == MSG_ABANDON)
        abandon(sim, peer, read_u64(body));
    while (type == MSG_RECALL && body->left) {
        job_t *job = find_job(&peer->queue, read_u64(body));
        if (job)
            give_back(sim, peer, job);
    }
    if (type == MSG_RECALL)
        message_write(sim_mail(sim, peer), MSG_RECALLED, NULL, 0);
}

static sim_plan_t plan_child(sim_t *sim, const sim_task_t *parent, sim_task_t *sibling)
{
    sim_plan_t plan = parent->plan;
    plan.nesting--;
    plan.where = 0;
    plan.pin = PIN_WORKER;
    memset(plan.inputs, 0, sizeof plan.inputs);
    plan.inputs[0] = plan.childrens_input;
    if (plan.varies_children && plan.kind != SIM_GPU_KIND && !sim->config.members_meet_again &&
        sim_random(&sim->random, 3) == 0)
        plan.where = 1 + (uint32_t)sim_random(&sim->random, sim->n_peers - 1);
    if (plan.varies_children && sim_random(&sim->random, 3) == 0)
        plan.inputs[0] = sibling;
    return plan;
}

static void submit_children(sim_t *sim, peer_t *peer, job_t *job)
{
    const sim_plan_t *plan = &job->task->plan;
    job->awaited = array_new(plan->n_children, sizeof(sim_task_t *));
    job->n_awaited = 0;
    CHECK(job->awaited);
    sim_task_t *child = NULL;
    for (uint32_t i = 0; i < plan->n_children; i++) {
        child = client_submit(sim, peer, plan_child(sim, job->task, child), job->task);
        if (!plan->varies_children || sim_random(&sim->random, 4))
            job->awaited[job->n_awaited++] = child;
    }
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_WAITING);
    write_u64(batch, job->run.id);
    for (uint32_t i = 0; i < job->n_awaited; i++)
        write_u64(batch, job->awaited[i]->id);
    message_end(batch, begun);
    job->stage = JOB_AWAITS_CHILDREN;
}

static bool fails_at_once(const job_t *job)
{
    return job->has_bad_input ||
           (job->task->gang && job->task->plan.fails_in_setup && job->task->plan.failures);
}

static void compute(sim_t *sim, const peer_t *peer, job_t *job)
{
    job->stage = JOB_COMPUTES;
    const uint64_t duration = fails_at_once(job) ? 0 : job->task->plan.duration;
    sim_schedule(sim, (event_t){.at = sim->now + duration, .kind = TASK_ENDS, .peer = peer->id});
}

static void call_function(sim_t *sim, peer_t *peer, job_t *job)
{
    job->task->n_runs++;
    job->task->started_at = sim->now;
    if (job->task->plan.nesting && !fails_at_once(job))
        submit_children(sim, peer, job);
    else
        compute(sim, peer, job);
}

static void start(sim_t *sim, peer_t *peer, job_t *job)
{
    sim_task_t *task = job->task;
    CHECK(!task->succeeded && job->run.failures == task->n_runs);
    for (uint32_t i = 0; !job->has_bad_input && i < job->run.n_inputs; i++) {
        const sim_task_t *maker = task->plan.inputs[i];
        CHECK(maker->succeeded);
        CHECK(maker->plan.output_size <= WIRE_MAX_INLINE || objects_has(peer, maker->id) ||
              maker->was_cancelled || job->is_chained[i]);
    }
    const uint64_t height = ++peer->height;
    CHECK(height <= task->level + 1);
    sim->totals.highest_stack = max_u64(sim->totals.highest_stack, height);
    list_remove(&job->link);
    list_push_back(&peer->stack, &job->link);
    task->worker = peer->id - 1;
    task->was_on_broken_gpu |= peer->is_broken;
    if (task->gang && !fails_at_once(job))
        member_get_ready(sim, peer, job);
    else
        call_function(sim, peer, job);
}

static bool try_to_resume(sim_t *sim, const peer_t *peer, job_t *job)
{
    for (uint32_t i = 0; i < job->n_awaited; i++)
        if (!job->awaited[i]->has_result && !job->awaited[i]->has_error)
            return false;
    message_write(sim_mail(sim, peer), MSG_RESUMED, &job->run.id, sizeof job->run.id);
    for (uint32_t i = 0; i < job->n_awaited; i++)
        sim_release(sim, job->awaited[i]);
    free(job->awaited);
    if (job->task->gang && sim->config.members_meet_again)
        member_call_mpi(sim, job);
    else
        compute(sim, peer, job);
    return true;
}

/* False if it keeps the worker's thread. */
static bool goes_on_waiting(sim_t *sim, peer_t *peer, job_t *job)
{
    if (job->stage == JOB_IN_MPI && !member_is_blocked(job)) {
        if (job->task->n_runs)
            compute(sim, peer, job);
        else
            call_function(sim, peer, job);
    }
    return job->stage == JOB_AWAITS_CHILDREN && !try_to_resume(sim, peer, job);
}

static job_t *first_ready(peer_t *peer)
{
    LIST_EACH (link, &peer->queue) {
        const uint64_t *missing = job_of(link)->missing;
        if (!(missing[0] | missing[1] | missing[2]))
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

static void report_done(sim_t *sim, peer_t *peer, sim_task_t *task)
{
    static const char bytes[WIRE_MAX_INLINE];
    const uint64_t size = task->plan.output_size;
    const object_home_t home = size <= WIRE_MAX_INLINE ? HOME_INLINE
                               : task->plan.on_device  ? HOME_DEVICE
                                                       : HOME_HOST;
    task->succeeded = true;
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_DONE);
    write_bytes(batch, &(wire_done_t){task->id, task->plan.duration}, sizeof(wire_done_t));
    if (!task->is_split) {
        write_bytes(batch,
                    &(wire_object_t){.id = task->id, .size = size, .owner = peer->id, .home = home},
                    sizeof(wire_object_t));
        write_bytes(batch, bytes, home == HOME_INLINE ? size : 0);
        if (home == HOME_INLINE)
            peer->last_output = task->id;
        else
            objects_add(sim, peer, task);
    }
    message_end(batch, begun);
    worker_on_input(peer, task->id, true);
}

void worker_end_task(sim_t *sim, peer_t *peer)
{
    job_t *job = job_of(list_pop_back(&peer->stack));
    peer->height--;
    sim_task_t *task = job->task;
    task->ended_at = sim->last_end = sim->now;
    task->lost_an_input |= job->has_bad_input;
    if (!job->has_bad_input && quarantine_admits_job(peer, job) &&
        task->n_runs > task->plan.failures) {
        report_done(sim, peer, task);
    } else {
        write_failure(sim_mail(sim, peer), MSG_FAILED,
                      &(wire_failure_t){task->id, GDRT_ERR_TASK, "it was meant to fail"});
        for (job_t *follower; (follower = find_follower(peer, task->id));)
            give_back(sim, peer, follower);
    }
    free(job);
}
