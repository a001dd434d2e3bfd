/* Workers that accept tasks and give them back, as lib/worker/intake.c does. */
#include "model.h"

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
    CHECK(++job->task->n_returns < (job->task->gang && sim_is_calm(sim)
                                        ? sim->n_presences + sim->totals.n_broken + 2
                                        : MOST_ROUNDS));
    list_remove(&job->link);
    free(job);
    worker_return_followers(sim, peer, id);
}

void worker_return_followers(sim_t *sim, peer_t *peer, uint64_t id) // NOLINT(misc-no-recursion)
{
    for (job_t *follower; (follower = find_follower(peer, id));)
        give_back(sim, peer, follower);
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

static void settle_inputs(peer_t *peer, uint64_t id, bool is_chained, uint64_t value,
                          gdrt_status_t status)
{
    LIST_EACH (link, &peer->queue) {
        job_t *job = job_of(link);
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++) {
            if (job->missing[i] == id && job->is_chained[i] == is_chained) {
                job->missing[i] = 0;
                job->values[i] = value;
                job->input_status = job->input_status ? job->input_status : status;
            }
        }
    }
}

void worker_on_fetched(peer_t *peer, uint64_t id, uint64_t value, gdrt_status_t status)
{
    settle_inputs(peer, id, false, value, status);
}

void worker_feed_followers(peer_t *peer, uint64_t id, uint64_t value)
{
    settle_inputs(peer, id, true, value, GDRT_OK);
}

/* False if its maker has failed or gone back, or its output is no longer at hand. */
static bool follow_maker(sim_t *sim, peer_t *peer, job_t *job, uint32_t index, uint64_t id)
{
    sim->totals.n_chained++;
    job->is_chained[index] = true;
    if (find_job(&peer->queue, id) || find_job(&peer->stack, id))
        job->missing[index] = id;
    job->values[index] = peer->last_output == id ? peer->last_value : objects_value(peer, id);
    return job->missing[index] || peer->last_output == id || objects_has(peer, id);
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
    if (how == INPUT_CHAINED)
        return follow_maker(sim, peer, job, index, id);
    if (source && source->home == HOME_INLINE) {
        job->values[index] = value_read_inline(source);
    } else if (objects_has(peer, id)) {
        job->values[index] = objects_value(peer, id);
    } else {
        job->missing[index] = id;
        objects_want(sim, peer, id, source);
    }
    return true;
}

static bool keeps_its_pin(const sim_t *sim, const peer_t *peer, const sim_plan_t *plan)
{
    if (!plan->where || plan->where - 1 == peer->worker)
        return true;
    const seat_t *seat = &sim->seats[plan->where - 1];
    return seat->was_unsound &&
           (plan->pin == PIN_LOOSE || (plan->pin == PIN_NODE && seat->peer->host == peer->host));
}

static void check_run(const sim_t *sim, const peer_t *peer, const job_t *job)
{
    const sim_task_t *task = job->task;
    const wire_run_t *run = &job->run;
    CHECK(task->phase >= sim->totals.n_phases);
    CHECK(run->n_outputs == (task->is_split ? 0 : max_u64(task->plan.n_outputs, 1)));
    CHECK(!sim->has_drained ||
          sim->now <= max_u64(peer->stopped_until, sim->drained_at + sim->config.latency));
    if (run->kind == SIM_RESTORE_KIND) {
        CHECK(task->is_saved && job->args == ~task->id && !run->n_inputs);
        return;
    }
    CHECK(keeps_its_pin(sim, peer, &task->plan));
    CHECK(peer->has_gpu || task->plan.kind != SIM_GPU_KIND);
    for (uint32_t i = 0; task->shuffle && !task->is_split && i < task->shuffle->n_splits; i++)
        CHECK(task->shuffle->splits[i]->succeeded);
    CHECK((run->role == ROLE_MEMBER) == (task->gang != NULL));
    CHECK(run->n_inputs == plan_input_count(&task->plan));
    CHECK(run->depth == task->level ||
          (run->depth > task->level && ((task->gang && run->awaited) || !sim_is_calm(sim))));
    if (task->shuffle)
        pieces_expect(peer, job);
}

static void accept_run(sim_t *sim, peer_t *peer, reader_t *body)
{
    const wire_run_t *run = READ(body, wire_run_t);
    job_t *job = calloc(1, sizeof *job);
    CHECK(run && job && !find_job(&peer->queue, run->id) && !find_job(&peer->stack, run->id));
    *job = (job_t){.run = *run, .task = sim_find(sim, run->id)};
    job->args = run->args_size ? read_u64(body) : 0;
    check_run(sim, peer, job);
    const bool is_admitted = quarantine_admits_job(peer, job);
    CHECK(is_admitted || !sim_is_calm(sim) ||
          sim->now <= max_u64(peer->stopped_until, peer->broke_at + 2 * sim->config.latency));
    bool can_run = is_admitted;
    for (uint32_t i = 0; is_admitted && i < run->n_inputs; i++)
        can_run &= read_input(sim, peer, job, i, body);
    if (run->role == ROLE_COMBINE)
        pieces_collect(peer, job);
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

static void recall(sim_t *sim, peer_t *peer, reader_t *ids)
{
    while (ids->left) {
        job_t *job = find_job(&peer->queue, read_u64(ids));
        if (job)
            give_back(sim, peer, job);
    }
    message_write(sim_mail(sim, peer), MSG_RECALLED, NULL, 0);
}

void worker_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    CHECK(peer->worker != NO_INDEX);
    if (type == MSG_RUN)
        accept_run(sim, peer, body);
    else if (type == MSG_GO)
        member_on_go(sim, find_job(&peer->stack, read_u64(body)), body);
    else if (type == MSG_ABANDON)
        abandon(sim, peer, read_u64(body));
    else if (type == MSG_RECALL)
        recall(sim, peer, body);
    else if (type == MSG_OPEN)
        pieces_on_open(sim, peer, body);
    else if (type == MSG_CLOSE)
        pieces_on_close(peer, read_u64(body));
}

void worker_free(peer_t *peer)
{
    for (list_t *link;
         (link = list_pop_front(&peer->queue)) || (link = list_pop_front(&peer->stack));) {
        free(job_of(link)->awaited);
        free(job_of(link));
    }
}
