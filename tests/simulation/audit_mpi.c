/* What must hold of the scheduler's records of gangs, absent workers and meetings. */
#include "model.h"
#include "sched/state.h"

#define TIME_TO_STEAL (3 * SECOND) /* enough for a large input, a retry, and many victims */

static void audit_gang(const sched_t *sched, const gang_t *gang)
{
    uint32_t n_left = 0, n_sent = 0;
    for (uint32_t i = 0; i < gang->size; i++) {
        const task_t *member = gang->members[i];
        if (!member)
            continue;
        n_left++;
        n_sent += member->worker != ANY_WORKER;
        CHECK(member->gang == gang && member->run.id == gang->id + i && !member->movable);
        CHECK((member->cause != NULL) == gang->is_doomed);
        CHECK(member->worker == ANY_WORKER ||
              (sched->workers[member->worker]->gang == gang && !member->missing));
    }
    CHECK(n_left && n_left == gang->n_left && n_sent == gang->n_sent);
    if (gang->has_started)
        CHECK(n_sent == n_left && gang->n_ready == gang->size && !gang->is_recalled);
    else if (!gang->is_doomed)
        CHECK(n_left == gang->size && gang->n_ready < gang->size &&
              (gang->is_recalled ? n_sent > 0 : n_sent == gang->size || !(n_sent | gang->n_ready)));
}

/* Returns the number of their members. */
static size_t audit_gangs(const sched_t *sched, const list_t *gangs)
{
    size_t n_members = 0;
    LIST_EACH (link, gangs) {
        const gang_t *gang = CONTAINER_OF(link, gang_t, link);
        audit_gang(sched, gang);
        CHECK((gang->cause != NULL) == (gangs == &sched->broken_gangs));
        CHECK(!gang->cause || (gang->has_started && gang->is_doomed && gang->n_left < gang->size));
        n_members += gang->n_left;
    }
    return n_members;
}

static size_t count_free(const sched_t *sched, bool needs_gpu, bool only_idle)
{
    size_t count = 0;
    for (size_t i = 0; i < sched->n_workers; i++) {
        const worker_state_t *worker = sched->workers[i];
        count += worker->presence == PRESENCE_FULL && !worker->gang && !worker->quarantine &&
                 worker->closure == CLOSURE_NONE && worker->has_gpu >= needs_gpu &&
                 (!only_idle || (!worker->n_sent && worker->floor == NO_FLOOR));
    }
    return count;
}

/* The next gang lacks idle workers, and holds others back only if that will give it enough. */
static void audit_next_gang(const sched_t *sched)
{
    const task_t *first = task_of_ticket(queue_first(&sched->ready_gangs));
    const bool needs_gpu = first && sched->kinds[first->run.kind].needs_gpu;
    CHECK(!first || count_free(sched, needs_gpu, true) < first->gang->size);
    if (first && count_free(sched, needs_gpu, false) >= first->gang->size)
        CHECK(sched->bar > first->run.priority && sched->bars_only_gpus == needs_gpu);
    else
        CHECK(sched->bar == NO_BAR);
}

static void audit_meetings(const sched_t *sched, bool has_dispatched)
{
    size_t n_peers = 0, n_at[MEETING_STOP + 1] = {0}, n_in_phases = 0;
    for (size_t i = 0; i < sched->peers_capacity; i++) {
        const peer_state_t *peer = &sched->peers[i];
        n_peers += peer->has_joined && !peer->is_lost;
        n_at[peer->meeting]++;
        n_in_phases += peer->joins_phases && peer->meeting != MEETING_STOP;
    }
    CHECK(n_peers == sched->n_peers && n_at[MEETING_STOP] == sched->n_stopping);
    CHECK(n_at[MEETING_PHASE_END] == sched->n_ending_phase);
    const bool has_stopped = sched->deserter != NO_INDEX && !sched->n_stopping;
    CHECK(sched->n_in_phases == (has_stopped ? 0 : n_in_phases));
    if (has_dispatched && !sched->tasks.count)
        CHECK(sched->n_stopping < n_peers &&
              (!sched->n_ending_phase || sched->n_ending_phase < n_in_phases));
}

void audit_mpi(const sched_t *sched, size_t n_members, bool has_dispatched)
{
    CHECK(n_members ==
          audit_gangs(sched, &sched->gangs) + audit_gangs(sched, &sched->broken_gangs));
    for (int needs_gpu = false; needs_gpu <= true; needs_gpu++)
        CHECK(sched->n_free_for_gangs[needs_gpu] == count_free(sched, needs_gpu, false));
    if (has_dispatched)
        audit_next_gang(sched);
    audit_meetings(sched, has_dispatched);
}

static void audit_stranded(void *value, void *arg)
{
    const task_t *task = value;
    const sched_t *sched = arg;
    const worker_state_t *holder = task->worker != ANY_WORKER ? sched->workers[task->worker]
                                   : task->ticket.queue       ? task->ticket.queue->owner
                                                              : NULL;
    if (!holder || holder->presence != PRESENCE_AWAY || task->missing || task->pinned != ANY_WORKER)
        return;
    for (size_t i = 0; i < sched->n_workers; i++)
        CHECK(sched->workers[i]->n_sent || !worker_may_run(sched, sched->workers[i], task));
}

/* After a long silence, no absent worker has a task that an idle one could run. */
void audit_absences(const sched_t *sched, uint64_t silence)
{
    if (silence > TIME_TO_STEAL)
        idmap_each(&sched->tasks, audit_stranded, (void *)sched);
}
