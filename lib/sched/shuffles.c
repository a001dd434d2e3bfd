/* A shuffle is a split task for each input and a combine task for each partition. The scheduler
 * never hears of the pieces between them, so its work grows with their sum and not their product.
 * Its tasks are parked until attempts.c opens an attempt for them. */
#include "sched/state.h"

static void shuffle_free(sched_t *sched, shuffle_t *shuffle)
{
    for (list_t *link; (link = list_pop_front(&shuffle->done_splits));) {
        task_of(link)->shuffle = NULL;
        list_push_back(&sched->forgotten, link);
    }
    list_remove(&shuffle->link);
    list_remove(&shuffle->stall_link);
    cause_release(shuffle->cause);
    free(shuffle->receivers);
    free(shuffle->wanted);
    free(shuffle->involves);
    free(shuffle->args);
    free(shuffle);
}

static shuffle_t *shuffle_new(sched_t *sched, const wire_shuffle_t *request, const void *args)
{
    shuffle_t *shuffle = malloc(sizeof *shuffle);
    if (!shuffle)
        return NULL;
    *shuffle = (shuffle_t){
        .first_split = request->id + request->n_partitions,
        .combine_kind = request->combine_kind,
        .args = duplicate_bytes(args, request->args_size),
        .splits_left = request->n_inputs,
        .open = {.n_sources = request->n_inputs, .n_partitions = request->n_partitions}};
    list_push_back(&sched->closed_shuffles, &shuffle->link);
    list_init(&shuffle->stall_link);
    list_init(&shuffle->combines);
    list_init(&shuffle->parked);
    list_init(&shuffle->later);
    list_init(&shuffle->done_splits);
    return shuffle->args ? shuffle : NULL;
}

static void stall(sched_t *sched, shuffle_t *shuffle)
{
    if (list_is_empty(&shuffle->stall_link))
        list_push_back(&sched->stalled_shuffles, &shuffle->stall_link);
}

void shuffles_park(sched_t *sched, task_t *task)
{
    shuffle_t *shuffle = task->shuffle;
    const bool is_combine = task->run.role == ROLE_COMBINE;
    dispatch_unqueue(sched, task);
    task_unlink_inputs(task);
    list_remove(&task->ticket.link);
    list_push_back(is_combine ? &shuffle->later : &shuffle->parked, &task->ticket.link);
    shuffle->combines_left -= is_combine && task->run.attempt;
    shuffle->n_later += is_combine;
    task->run.attempt = 0;
    task->pinned = ANY_WORKER;
    if (shuffle->phase != SHUFFLE_OPEN)
        stall(sched, shuffle);
    if (shuffle->cause)
        task_doom(sched, task, shuffle->cause);
    else
        quarantine_dooms(sched, task);
}

static bool add_task(sched_t *sched, shuffle_t *shuffle, const wire_run_t *run,
                     const uint64_t *input_ids, uint64_t parent, fault_t *fault)
{
    task_t *task = task_new(sched, run, input_ids, NULL, fault);
    if (!task)
        return false;
    task->shuffle = shuffle;
    if (!accounts_charge(sched, task, parent, fault))
        return false;
    shuffles_park(sched, task);
    return true;
}

static bool add_tasks(sched_t *sched, shuffle_t *shuffle, const wire_shuffle_t *request,
                      const uint64_t *input_ids, fault_t *fault)
{
    wire_run_t run = {.id = request->id,
                      .kind = request->combine_kind,
                      .role = ROLE_COMBINE,
                      .n_outputs = 1,
                      .args_size = request->args_size,
                      .priority = request->priority};
    for (run.index = 0; run.index < request->n_partitions; run.index++, run.id++)
        if (!add_task(sched, shuffle, &run, NULL, request->parent, fault))
            return false;
    run.kind = request->split_kind;
    run.role = ROLE_SPLIT;
    run.n_inputs = request->shared ? 2 : 1;
    run.n_outputs = 0;
    for (run.index = 0; run.index < request->n_inputs; run.index++, run.id++) {
        const uint64_t own_ids[] = {input_ids[run.index], request->shared};
        if (!add_task(sched, shuffle, &run, own_ids, request->parent, fault))
            return false;
    }
    return true;
}

bool shuffles_submit(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    const wire_shuffle_t *request = READ(body, wire_shuffle_t);
    if (!request)
        return reject_message(fault);
    const uint64_t *input_ids = read_array(body, request->n_inputs, sizeof *input_ids);
    const void *args = read_array(body, request->args_size, 1);
    if (body->failed || request->combine_kind >= sched->n_kinds ||
        request->args_size > WIRE_MAX_ARGS || !request->n_inputs ||
        request->n_inputs > WIRE_MAX_FAN || !request->n_partitions ||
        request->n_partitions > WIRE_MAX_FAN || id_peer(request->id) != client ||
        id_peer(request->id + request->n_inputs + request->n_partitions) != client)
        return reject_message(fault);
    /* An input that the shuffle itself is about to make would never be ready. */
    for (uint32_t i = 0; i < request->n_inputs; i++)
        if (!idmap_get(&sched->nodes, input_ids[i]))
            return reject_message(fault);
    if (request->shared && !idmap_get(&sched->nodes, request->shared))
        return reject_message(fault);
    shuffle_t *shuffle = shuffle_new(sched, request, args);
    if (!(shuffle ? add_tasks(sched, shuffle, request, input_ids, fault) : FAIL_NO_HEAP(fault)))
        return false;
    attempts_open(sched, shuffle);
    return true;
}

/* Nobody will read the pieces. */
static void give_up(sched_t *sched, shuffle_t *shuffle, cause_t *cause)
{
    if (shuffle->cause)
        return;
    shuffle->cause = cause_hold(cause);
    for (list_t *link;
         (link = list_pop_front(&shuffle->combines)) || (link = list_pop_front(&shuffle->later));)
        task_doom(sched, task_of(link), cause);
    for (uint32_t i = 0; i < shuffle->open.n_sources; i++) {
        task_t *split = idmap_get(&sched->tasks, shuffle->first_split + i);
        if (split && split->shuffle == shuffle)
            task_doom(sched, split, cause);
    }
}

static void split_ended(sched_t *sched, shuffle_t *shuffle, cause_t *cause)
{
    if (cause)
        give_up(sched, shuffle, cause);
    if (--shuffle->splits_left == 0)
        for (list_t *link; (link = list_pop_back(&shuffle->combines));)
            dispatch_enqueue(sched, task_of(link), true);
}

static void combine_ended(sched_t *sched, shuffle_t *shuffle, const task_t *combine)
{
    (*(combine->run.attempt ? &shuffle->combines_left : &shuffle->n_later))--;
    if (combine->cause && shuffle->splits_left && !shuffle->combines_left && !shuffle->n_later)
        give_up(sched, shuffle, combine->cause);
}

void shuffles_review(sched_t *sched, shuffle_t *shuffle)
{
    if (shuffle->splits_left || shuffle->combines_left)
        return;
    if (shuffle->phase != SHUFFLE_CLOSED)
        attempts_close(sched, shuffle);
    list_remove(&shuffle->stall_link);
    if (shuffle->n_later)
        stall(sched, shuffle);
    else if (!shuffle->n_recipes)
        shuffle_free(sched, shuffle);
}

void shuffles_task_ended(sched_t *sched, const task_t *task)
{
    shuffle_t *shuffle = task->shuffle;
    if (task->run.role == ROLE_SPLIT)
        split_ended(sched, shuffle, task->cause);
    else
        combine_ended(sched, shuffle, task);
    shuffles_review(sched, shuffle);
}

void shuffles_free(sched_t *sched)
{
    for (list_t *link; (link = list_pop_front(&sched->shuffles)) ||
                       (link = list_pop_front(&sched->closed_shuffles));)
        shuffle_free(sched, CONTAINER_OF(link, shuffle_t, link));
}
