/* A shuffle is a split task for each input and a combine task for each partition. The scheduler
 * never hears of the pieces between them, so its work grows with their sum and not their product.
 */
#include "sched/state.h"

static void tell_open(sched_t *sched, const shuffle_t *shuffle, uint32_t peer)
{
    writer_t *batch = mailbag_to(sched->actions, peer);
    const size_t begun = message_begin(batch, MSG_OPEN);
    write_bytes(batch, &shuffle->open, sizeof shuffle->open);
    write_bytes(batch, shuffle->receivers, shuffle->open.n_receivers * sizeof *shuffle->receivers);
    message_end(batch, begun);
}

static void shuffle_free(shuffle_t *shuffle)
{
    list_remove(&shuffle->link);
    free(shuffle->receivers);
    free(shuffle->args);
    free(shuffle);
}

/* With only workers in quarantine, the shuffle opens all the same, and its tasks then fail. */
static bool may_receive(const sched_t *sched, const worker_state_t *worker, uint32_t kind)
{
    return worker_suits(sched, worker, kind) &&
           (!worker->quarantine || !sched->n_sound[sched->kinds[kind].needs_gpu]);
}

static shuffle_t *shuffle_open(sched_t *sched, const wire_shuffle_t *request, const void *args)
{
    shuffle_t *shuffle = calloc(1, sizeof *shuffle);
    if (!shuffle)
        return NULL;
    list_push_back(&sched->shuffles, &shuffle->link);
    list_init(&shuffle->combines);
    shuffle->open = (wire_open_t){.attempt = ++sched->last_attempt,
                                  .n_sources = request->n_inputs,
                                  .n_partitions = request->n_partitions};
    shuffle->first_split = request->id + request->n_partitions;
    shuffle->splits_left = request->n_inputs;
    shuffle->combines_left = request->n_partitions;
    shuffle->args = duplicate_bytes(args, request->args_size);
    shuffle->receivers = array_new(sched->n_workers, sizeof *shuffle->receivers);
    if (!shuffle->args || !shuffle->receivers)
        return NULL;
    for (size_t i = 0; i < sched->n_workers && shuffle->open.n_receivers < request->n_partitions;
         i++)
        if (may_receive(sched, sched->workers[i], request->combine_kind))
            shuffle->receivers[shuffle->open.n_receivers++] = sched->workers[i]->peer;
    for (size_t i = 0; i < sched->n_workers; i++)
        tell_open(sched, shuffle, sched->workers[i]->peer);
    return shuffle;
}

static task_t *add_task(sched_t *sched, shuffle_t *shuffle, const wire_run_t *run,
                        const uint64_t *input_ids, fault_t *fault)
{
    task_t *task = task_new(sched, run, input_ids, NULL, fault);
    if (task)
        task->shuffle = shuffle;
    return task;
}

static bool add_tasks(sched_t *sched, shuffle_t *shuffle, const wire_shuffle_t *request,
                      const uint64_t *input_ids, fault_t *fault)
{
    wire_run_t run = {.id = request->id,
                      .attempt = shuffle->open.attempt,
                      .kind = request->combine_kind,
                      .role = ROLE_COMBINE,
                      .n_outputs = 1,
                      .args_size = request->args_size,
                      .priority = request->priority};
    for (run.index = 0; run.index < request->n_partitions; run.index++, run.id++) {
        task_t *combine = add_task(sched, shuffle, &run, NULL, fault);
        if (!combine || !accounts_charge(sched, combine, request->parent, fault))
            return false;
        const uint32_t receiver = shuffle->receivers[run.index % shuffle->open.n_receivers];
        combine->pinned = workers_find(sched, receiver)->index;
        list_push_back(&shuffle->combines, &combine->ticket.link);
        quarantine_dooms(sched, combine);
    }
    run.kind = request->split_kind;
    run.role = ROLE_SPLIT;
    run.n_inputs = request->shared ? 2 : 1;
    run.n_outputs = 0;
    for (run.index = 0; run.index < request->n_inputs; run.index++, run.id++) {
        const uint64_t own_ids[] = {input_ids[run.index], request->shared};
        task_t *split = add_task(sched, shuffle, &run, own_ids, fault);
        if (!split || !accounts_charge(sched, split, request->parent, fault))
            return false;
        task_admit(sched, split);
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
    shuffle_t *shuffle = shuffle_open(sched, request, args);
    return shuffle ? add_tasks(sched, shuffle, request, input_ids, fault) : FAIL_NO_HEAP(fault);
}

/* Nobody will read the pieces. */
static void give_up(sched_t *sched, shuffle_t *shuffle, cause_t *cause)
{
    if (shuffle->has_failed)
        return;
    shuffle->has_failed = true;
    for (list_t *link; (link = list_pop_front(&shuffle->combines));)
        task_doom(sched, task_of(link), cause);
    for (uint32_t i = 0; i < shuffle->open.n_sources; i++) {
        task_t *split = idmap_get(&sched->tasks, shuffle->first_split + i);
        if (split)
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

void shuffles_task_ended(sched_t *sched, const task_t *task)
{
    shuffle_t *shuffle = task->shuffle;
    if (task->run.role == ROLE_SPLIT)
        split_ended(sched, shuffle, task->cause);
    else if (--shuffle->combines_left == 0 && task->cause)
        give_up(sched, shuffle, task->cause);
    if (shuffle->splits_left || shuffle->combines_left)
        return;
    for (size_t i = 0; i < sched->n_workers; i++)
        mailbag_post_id(sched->actions, sched->workers[i]->peer, MSG_CLOSE, shuffle->open.attempt);
    shuffle_free(shuffle);
}

/* It receives no partitions of these, but it may be given their splits. */
void shuffles_tell_newcomer(sched_t *sched, uint32_t peer)
{
    LIST_EACH (link, &sched->shuffles)
        tell_open(sched, CONTAINER_OF(link, shuffle_t, link), peer);
}

void shuffles_free(sched_t *sched)
{
    for (list_t *link; (link = list_pop_front(&sched->shuffles));)
        shuffle_free(CONTAINER_OF(link, shuffle_t, link));
}
