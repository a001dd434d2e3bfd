/* An attempt runs every split of a shuffle, and the combines that are wanted, with the partitions
 * dealt to the workers that there are then. Pieces are freed as they are fetched, so when a worker
 * that had any is lost, all the splits run again. The old attempt's tasks come back first. */
#include "sched/state.h"

static void tell_open(sched_t *sched, const shuffle_t *shuffle, uint32_t peer)
{
    writer_t *batch = mailbag_to(sched->actions, peer);
    const size_t begun = message_begin(batch, MSG_OPEN);
    write_bytes(batch, &shuffle->open, sizeof shuffle->open);
    write_bytes(batch, shuffle->receivers, shuffle->open.n_receivers * sizeof *shuffle->receivers);
    if (shuffle->wanted)
        write_bytes(batch, shuffle->wanted, wire_wanted_words(&shuffle->open) * sizeof(uint64_t));
    message_end(batch, begun);
}

static void involve(sched_t *sched, shuffle_t *shuffle, uint32_t worker)
{
    if (!sched->config.survives)
        return;
    if (ARRAY_RESERVE(shuffle->involves, shuffle->involves_capacity, (size_t)worker + 1))
        shuffle->involves[worker] = true;
    else
        sched->out_of_memory = true;
}

static bool involves(const shuffle_t *shuffle, const worker_state_t *worker)
{
    return shuffle->phase == SHUFFLE_OPEN && worker->index < shuffle->involves_capacity &&
           shuffle->involves[worker->index];
}

/* One that wishes to leave is a last resort, but its own waiting task may need the shuffle. */
static bool may_receive(const sched_t *sched, const worker_state_t *worker, uint32_t kind,
                        bool is_last_resort)
{
    if (!worker_suits(sched, worker, kind) || worker->quarantine || worker->closure == CLOSURE_FULL)
        return false;
    return sched->peers[worker->peer].departure == DEPARTURE_NONE ||
           (is_last_resort && (worker->closure == CLOSURE_NONE || worker->floor != NO_FLOOR));
}

static bool choose_receivers(sched_t *sched, shuffle_t *shuffle)
{
    wire_open_t *open = &shuffle->open;
    free(shuffle->receivers);
    shuffle->receivers = array_new(sched->n_workers, sizeof *shuffle->receivers);
    sched->out_of_memory |= !shuffle->receivers;
    open->n_receivers = 0;
    for (int pass = 0; shuffle->receivers && pass < 2 && !open->n_receivers; pass++)
        for (size_t i = 0; i < sched->n_workers && open->n_receivers < open->n_partitions; i++)
            if (may_receive(sched, sched->workers[i], shuffle->combine_kind, pass))
                shuffle->receivers[open->n_receivers++] = sched->workers[i]->peer;
    return open->n_receivers;
}

/* Each would otherwise cost an attempt of its own, when its turn came to be read. */
static void demand_other_partitions(sched_t *sched, const shuffle_t *shuffle)
{
    for (uint32_t i = 1; shuffle->n_recipes && i <= shuffle->open.n_partitions; i++) {
        node_t *node = idmap_get(&sched->nodes, shuffle->first_split - i);
        if (node && node->refs && node_is_absent(node) && node->recipe &&
            node->recipe->shuffle == shuffle)
            lineage_demand(sched, node);
    }
}

static void deal_combines(sched_t *sched, shuffle_t *shuffle)
{
    const wire_open_t *open = &shuffle->open;
    if (shuffle->n_later < open->n_partitions) {
        shuffle->wanted = array_new(wire_wanted_words(open), sizeof *shuffle->wanted);
        sched->out_of_memory |= !shuffle->wanted;
    }
    for (list_t *link; (link = list_pop_front(&shuffle->later));) {
        task_t *combine = task_of(link);
        const uint32_t partition = combine->run.index;
        list_push_back(&shuffle->combines, link);
        shuffle->n_later--;
        shuffle->combines_left++;
        combine->run.attempt = open->attempt;
        combine->pinned =
            workers_find(sched, shuffle->receivers[partition % open->n_receivers])->index;
        involve(sched, shuffle, combine->pinned);
        if (shuffle->wanted)
            shuffle->wanted[partition / 64] |= UINT64_C(1) << partition % 64;
    }
}

static void admit_splits(sched_t *sched, shuffle_t *shuffle)
{
    for (list_t *link; (link = list_pop_front(&shuffle->parked));) {
        task_t *split = task_of(link);
        split->run.attempt = shuffle->open.attempt;
        task_link_inputs(split);
        task_admit(sched, split);
    }
    memset(shuffle->awaited_depths, 0, sizeof shuffle->awaited_depths);
    LIST_EACH (link, &shuffle->combines) {
        task_t *combine = task_of(link);
        if (combine->awaited) {
            combine->awaited = false; /* or the splits would be taken to know */
            nesting_await(sched, combine, combine->depth);
        }
    }
}

void attempts_open(sched_t *sched, shuffle_t *shuffle)
{
    if (list_is_empty(&shuffle->later) || !choose_receivers(sched, shuffle))
        return;
    demand_other_partitions(sched, shuffle);
    while (!list_is_empty(&shuffle->done_splits))
        if (!lineage_wake(sched, task_of(shuffle->done_splits.next)))
            return;
    shuffle->phase = SHUFFLE_OPEN;
    shuffle->open.attempt = ++sched->last_attempt;
    list_remove(&shuffle->stall_link);
    list_remove(&shuffle->link);
    list_push_back(&sched->shuffles, &shuffle->link);
    deal_combines(sched, shuffle);
    for (size_t i = 0; i < sched->n_workers; i++)
        if (!sched->workers[i]->is_gone)
            tell_open(sched, shuffle, sched->workers[i]->peer);
    admit_splits(sched, shuffle);
}

void attempts_close(sched_t *sched, shuffle_t *shuffle)
{
    for (size_t i = 0; i < sched->n_workers; i++)
        if (!sched->workers[i]->is_gone)
            mailbag_post_id(sched->actions, sched->workers[i]->peer, MSG_CLOSE,
                            shuffle->open.attempt);
    shuffle->phase = SHUFFLE_CLOSED;
    shuffle->has_begun = false;
    list_remove(&shuffle->link);
    list_push_back(&sched->closed_shuffles, &shuffle->link);
    free(shuffle->wanted);
    free(shuffle->involves);
    shuffle->wanted = NULL;
    shuffle->involves = NULL;
    shuffle->involves_capacity = 0;
}

void attempts_note_sent(sched_t *sched, shuffle_t *shuffle, const worker_state_t *worker)
{
    shuffle->n_sent++;
    shuffle->has_begun = true;
    involve(sched, shuffle, worker->index);
}

void attempts_restart(sched_t *sched, shuffle_t *shuffle)
{
    if (shuffle->phase != SHUFFLE_OPEN)
        return;
    shuffle->phase = SHUFFLE_RECALLED;
    const uint64_t end = shuffle->first_split + shuffle->open.n_sources;
    for (uint64_t id = shuffle->first_split - shuffle->open.n_partitions; id < end; id++) {
        task_t *task = idmap_get(&sched->tasks, id);
        if (task && task->shuffle == shuffle && task->run.attempt && !task->cause &&
            task->worker == ANY_WORKER)
            shuffles_park(sched, task);
    }
    for (size_t i = 0; shuffle->n_sent && i < sched->n_workers; i++)
        if (!sched->workers[i]->is_gone)
            balance_recall(sched, sched->workers[i], shuffle);
}

void attempts_do_without(sched_t *sched, const worker_state_t *worker)
{
    LIST_EACH (link, &sched->shuffles)
        if (involves(CONTAINER_OF(link, shuffle_t, link), worker))
            attempts_restart(sched, CONTAINER_OF(link, shuffle_t, link));
}

bool attempts_need(const sched_t *sched, const worker_state_t *worker)
{
    LIST_EACH (link, &sched->shuffles) {
        const shuffle_t *shuffle = CONTAINER_OF(link, shuffle_t, link);
        if (shuffle->has_begun && involves(shuffle, worker))
            return true;
    }
    return false;
}

/* It receives no partitions of these, but it may be given their splits. */
void attempts_tell_newcomer(sched_t *sched, uint32_t peer)
{
    LIST_EACH (link, &sched->shuffles)
        tell_open(sched, CONTAINER_OF(link, shuffle_t, link), peer);
}

/* Opening one can stall others, whose partitions are its inputs; they join the end of the list. */
void attempts_advance(sched_t *sched)
{
    list_t waiting;
    list_init(&waiting);
    for (list_t *link; (link = list_pop_front(&sched->stalled_shuffles));) {
        shuffle_t *shuffle = CONTAINER_OF(link, shuffle_t, stall_link);
        list_push_back(&waiting, link);
        if (shuffle->phase == SHUFFLE_RECALLED && !shuffle->n_sent)
            attempts_close(sched, shuffle);
        if (shuffle->phase == SHUFFLE_CLOSED)
            attempts_open(sched, shuffle);
        losses_settle(sched);
    }
    for (list_t *link; (link = list_pop_front(&waiting));)
        list_push_back(&sched->stalled_shuffles, link);
}
