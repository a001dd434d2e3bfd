/* A multi-rank task is a gang of tasks, its members, that start together or not at all.
 *
 * Gangs are served in one order, and only by idle workers, so no two can wait for each other. A
 * member that has its inputs and its thread says that it is ready, and none calls MPI until all
 * have. Until then the gang can be taken back, as it is when a worker's thread goes away. */
#include "sched/state.h"

static gang_t *gang_new(sched_t *sched, const wire_gang_t *request)
{
    gang_t *gang = calloc(1, sizeof *gang + request->size * sizeof(task_t *));
    if (gang) {
        gang->id = request->first.id;
        gang->size = gang->n_left = (uint32_t)request->size;
        list_push_back(&sched->gangs, &gang->link);
    }
    return gang;
}

static void gang_free(gang_t *gang)
{
    list_remove(&gang->link);
    cause_release(gang->cause);
    free(gang);
}

bool gangs_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_gang_t *request = READ(body, wire_gang_t);
    submission_t read;
    if (!request || !graph_read_submission(&request->first, request->size, client, body, &read) ||
        request->size > workers_count_suited(sched, request->first.kind) || request->first.parent ||
        request->first.retries || request->first.worker != ANY_WORKER)
        return reject_message(fault);
    gang_t *gang = gang_new(sched, request);
    if (!gang)
        return FAIL_NO_HEAP(fault);
    read.run.role = ROLE_MEMBER;
    for (uint32_t i = 0; i < gang->size; i++, read.run.id += read.run.n_outputs) {
        task_t *member = task_new(sched, &read.run, read.input_ids, read.args, fault);
        if (!member || !accounts_charge(sched, member, 0, fault))
            return false;
        member->gang = gang;
        gang->members[i] = member;
        task_admit(sched, member);
    }
    return true;
}

static void tell_go(sched_t *sched, const gang_t *gang, const task_t *member)
{
    writer_t *batch = mailbag_to(sched->actions, sched->workers[member->worker]->peer);
    const size_t begun = message_begin(batch, MSG_GO);
    write_u64(batch, member->run.id);
    for (uint32_t i = 0; i < gang->size; i++)
        write_u64(batch, sched->workers[gang->members[i]->worker]->peer);
    message_end(batch, begun);
}

bool gangs_ready(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    const task_t *member = workers_find_task(sched, peer, read_u64(body));
    gang_t *gang = member ? member->gang : NULL;
    if (!gang || gang->has_started)
        return reject_message(fault);
    if (member->cause || gang->is_recalled || ++gang->n_ready < gang->size)
        return true;
    if (gang->n_sent < gang->size)
        return reject_message(fault);
    gang->has_started = true;
    for (uint32_t i = 0; i < gang->size; i++)
        tell_go(sched, gang, gang->members[i]);
    return true;
}

void gang_recall(sched_t *sched, gang_t *gang)
{
    if (gang->has_started || gang->is_recalled)
        return;
    gang->is_recalled = true;
    for (uint32_t i = 0; i < gang->size; i++)
        if (gang->members[i] && gang->members[i]->worker != ANY_WORKER)
            task_abandon(sched, gang->members[i]);
}

void gang_doom(sched_t *sched, gang_t *gang, cause_t *cause)
{
    if (gang->is_doomed)
        return;
    gang->is_doomed = true;
    for (uint32_t i = 0; i < gang->size; i++)
        if (gang->members[i])
            task_doom(sched, gang->members[i], cause);
}

void gangs_member_returned(sched_t *sched, const task_t *member)
{
    gang_t *gang = member->gang;
    gang_recall(sched, gang);
    if (gang->n_sent)
        return;
    gang->is_recalled = false;
    gang->n_ready = 0;
    dispatch_enqueue(sched, gang->members[0], true);
}

void gangs_member_ended(sched_t *sched, const task_t *member)
{
    gang_t *gang = member->gang;
    gang->members[(member->run.id - gang->id) / member->run.n_outputs] = NULL;
    if (--gang->n_left == 0) {
        gang_free(gang);
    } else if (gang->has_started && member->cause && !gang->cause) {
        gang->cause = cause_hold(member->cause);
        list_remove(&gang->link);
        list_push_back(&sched->broken_gangs, &gang->link);
    }
}

const char *sched_broken_gang(const sched_t *sched, bool has_failed, uint64_t *id)
{
    LIST_EACH (link, &sched->broken_gangs) {
        const gang_t *gang = CONTAINER_OF(link, gang_t, link);
        if (gang->has_failed == has_failed) {
            *id = gang->id;
            return gang->cause->text;
        }
    }
    return NULL;
}

static bool needs_gpu(const sched_t *sched, const gang_t *gang)
{
    return sched->kinds[gang->members[0]->run.kind].needs_gpu;
}

static bool can_enlist(const sched_t *sched, const gang_t *gang, const worker_state_t *worker)
{
    return worker_is_free_for_gang(worker, needs_gpu(sched, gang)) && !worker->n_sent &&
           worker->floor == NO_FLOOR;
}

/* The host with the fewest idle workers that are enough, or else the first. False if all the hosts
 * together have too few. */
static bool choose_host(const sched_t *sched, const gang_t *gang, size_t *chosen)
{
    size_t total = 0, fewest = SIZE_MAX;
    *chosen = 0;
    for (size_t host = 0; host < sched->n_hosts; host++) {
        size_t count = 0;
        for (const worker_state_t *at = sched->first_on_host[host]; at; at = at->next_on_host)
            count += can_enlist(sched, gang, at);
        total += count;
        if (count >= gang->size && count < fewest) {
            fewest = count;
            *chosen = host;
        }
    }
    return total >= gang->size;
}

/* Neighbouring ranks of its communicator share a host where they can. */
static bool launch(sched_t *sched, gang_t *gang)
{
    size_t host;
    if (!choose_host(sched, gang, &host))
        return false;
    for (; gang->n_sent < gang->size; host++) {
        worker_state_t *worker = sched->first_on_host[host];
        for (; worker && gang->n_sent < gang->size; worker = worker->next_on_host) {
            if (can_enlist(sched, gang, worker)) {
                worker_set_gang(sched, worker, gang);
                dispatch_send(sched, gang->members[gang->n_sent++], worker);
            }
        }
    }
    return true;
}

/* While other gangs or the application have the workers that it needs, the rest need not idle. */
static gang_t *next_gang(const sched_t *sched)
{
    const task_t *first = task_of_ticket(queue_first(&sched->ready_gangs));
    return first && first->gang->size <= sched->n_free_for_gangs[needs_gpu(sched, first->gang)]
               ? first->gang
               : NULL;
}

/* Never for awaited tasks, even if the gang is one: their waiters may have the workers it needs. */
static void bar_for(sched_t *sched, const gang_t *gang)
{
    const int64_t bar = gang ? (int64_t)gang->members[0]->run.priority + 1 : NO_BAR;
    const bool only_gpus = gang && needs_gpu(sched, gang);
    if (bar == sched->bar && only_gpus == sched->bars_only_gpus)
        return;
    sched->bar = bar;
    sched->bars_only_gpus = only_gpus;
    for (size_t i = 0; i < sched->n_workers; i++)
        worker_refile(sched, sched->workers[i]);
}

void gangs_dispatch(sched_t *sched)
{
    gang_t *gang;
    do {
        bar_for(sched, gang = next_gang(sched));
        if (gang) /* for what outranks it */
            dispatch_run(sched);
    } while (gang && launch(sched, gang));
}

void gangs_free(sched_t *sched)
{
    for (list_t *link;
         (link = list_pop_front(&sched->gangs)) || (link = list_pop_front(&sched->broken_gangs));)
        gang_free(CONTAINER_OF(link, gang_t, link));
    queue_free(&sched->ready_gangs);
}
