/* What came of a task goes to the scheduler, and its output to the tasks that follow it here. */
#include "base/clock.h"
#include "base/text.h"
#include "worker/state.h"

#define BRIEF_TIME (10 * MICROSECOND)

static void move_followers(run_t *run, list_t *runs)
{
    for (list_t *link; (link = list_pop_front(&run->followers));) {
        run_t *follower = CONTAINER_OF(link, awaited_input_t, claim.link)->run;
        list_remove(&follower->link);
        list_push_back(runs, &follower->link);
    }
}

static void give_back_all(list_t *runs)
{
    for (list_t *link; (link = list_pop_front(runs));) {
        run_t *run = run_of(link);
        const worker_config_t *config = &run->worker->config;
        message_write(client_mail(config->client), MSG_RETURNED, &run->head.id,
                      sizeof run->head.id);
        if (run->head.role == ROLE_COMBINE) {
            shuffler_put_back(config->shuffler, run->head.attempt, run->head.index,
                              run->task.inputs);
            run->task.inputs = NULL;
        }
        move_followers(run, runs);
        run_free(run);
    }
}

void run_give_back(run_t *run)
{
    list_t runs;
    list_init(&runs);
    list_remove(&run->link);
    list_push_back(&runs, &run->link);
    give_back_all(&runs);
}

/* The request that failed is a small part of what a shuffle needs, if it cannot go to disk. */
static void explain_shuffle(const run_t *run, fault_t *fault)
{
    const bool is_of_shuffle = run->head.role == ROLE_SPLIT || run->head.role == ROLE_COMBINE;
    if (!is_of_shuffle || fault->status != GDRT_ERR_MEMORY || run->task.store->disk)
        return;
    const uint64_t bytes = shuffler_expected_bytes(run->worker->config.shuffler, run->head.attempt);
    if (bytes)
        text_append(fault->text, sizeof fault->text,
                    "; for its share of the whole shuffle, this worker needs about %s beside its "
                    "inputs and results",
                    size_text(bytes).text);
}

static void report_failure(run_t *run, writer_t *batch)
{
    const gdrt_task_t *task = &run->task;
    char detail[64] = "";
    if (run->head.index != NO_INDEX && !task->kind->is_own)
        text_append(detail, sizeof detail, " at index %u", task->index);
    if (task->attempt)
        text_append(detail, sizeof detail, " after %u attempts", task->attempt + 1);
    fault_t fault;
    FAIL(&fault, task->status, "task '%s' failed on %s%s: %s", task->kind->name,
         run->worker->config.label, detail, task->failure ? task->failure : "out of heap memory");
    explain_shuffle(run, &fault);
    if (!task->is_cancelled && fault.status != GDRT_ERR_LOST) /* the scheduler mends the latter */
        journal_add_remark(LOG_LEVEL_ERROR, fault.text);
    write_failure(batch, MSG_FAILED, &(wire_failure_t){run->head.id, fault.status, fault.text});
    list_t followers; /* the scheduler knows whether it is to be tried again */
    list_init(&followers);
    move_followers(run, &followers);
    give_back_all(&followers);
}

static void remember_output(worker_t *worker, const wire_object_t *output)
{
    const size_t extent = wire_object_extent(output);
    if (output->home == HOME_INLINE && extent <= sizeof(recent_output_t))
        memcpy(&worker->recent[worker->n_outputs_seen++ % RECENT_OUTPUTS], output, extent);
}

static void feed_followers(run_t *run)
{
    fault_t fault;
    object_t **output = &run->task.outputs[0];
    if (!*output) /* to its reader, NULL would be a piece that a split did not make */
        *output = object_new(run->task.store, 0, false, NULL, 0, &fault);
    for (list_t *link; (link = list_pop_front(&run->followers));) {
        claim_t *claim = CONTAINER_OF(link, claim_t, link);
        claim->settled(claim, *output, &fault);
    }
}

static bool publish_outputs(run_t *run, writer_t *batch)
{
    store_t *store = run->task.store;
    for (uint32_t i = 0; i < run->head.n_outputs; i++) {
        if (!store_publish(store, run->head.id + i, run->task.outputs[i], batch)) {
            while (i)
                store_drop(store, run->head.id + --i);
            return false;
        }
    }
    return true;
}

static void report_outputs(run_t *run, uint64_t nanoseconds, writer_t *batch)
{
    const size_t begun = message_begin(batch, MSG_DONE);
    write_bytes(batch, &(wire_done_t){run->head.id, nanoseconds}, sizeof(wire_done_t));
    const size_t first_output = batch->size;
    if (!publish_outputs(run, batch)) {
        fault_t fault;
        FAIL_NO_HEAP(&fault);
        task_set_failure(&run->task, &fault);
        batch->size = begun;
        return;
    }
    message_end(batch, begun);
    if (!list_is_empty(&run->followers))
        feed_followers(run);
    else if (run->head.n_outputs == 1 && !batch->failed)
        remember_output(run->worker, (const wire_object_t *)(batch->data + first_output));
}

bool run_send_parts(outlet_t *outlet, object_t *const *parts, fault_t *fault)
{
    const run_t *run = CONTAINER_OF(outlet, run_t, outlet);
    const worker_config_t *config = &run->worker->config;
    loop_lock(config->loop);
    const bool ok =
        shuffler_scatter(config->shuffler, run->head.attempt, run->head.index, parts, false, fault);
    loop_turn(config->loop);
    loop_unlock(config->loop);
    return ok;
}

void run_finish(run_t *run, uint64_t now)
{
    quarantine_judge(run);
    worker_t *worker = run->worker;
    const uint64_t nanoseconds = now - min_u64(now, run->started_at);
    worker->kinds[run->head.kind].is_brief = nanoseconds < BRIEF_TIME;
    activity_end(run, now);
    for (uint32_t i = 0; i < run->task.n_outputs; i++)
        run->task.outputs[i] = object_shelve(run->task.store, run->task.outputs[i]);
    fault_t fault;
    if (run->head.role == ROLE_SPLIT && run->task.status == GDRT_OK &&
        !shuffler_scatter(worker->config.shuffler, run->head.attempt, run->head.index,
                          run->task.outputs, true, &fault))
        task_set_failure(&run->task, &fault);
    writer_t *batch = client_mail(worker->config.client);
    if (run->task.status == GDRT_OK)
        report_outputs(run, nanoseconds, batch);
    if (run->task.status != GDRT_OK)
        report_failure(run, batch);
    run_free(run);
}
