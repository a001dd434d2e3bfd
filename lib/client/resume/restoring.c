/* Making futures of saved results. One that is inline is put, and any other is read by a task.
 *
 * A damaged payload must be found before the call returns, while the work can still be submitted in
 * its place. So the caller reads each one too, from the last backwards, unless or until its task
 * has ended. Workers that are free do most of that, at once; busy ones hold nothing up. */
#include "client/resume/state.h"
#include "client/task.h"

bool restoring_may_find(const gdrt_t *rt)
{
    return rt && rt->client->may_restore;
}

static gdrt_status_t fail_task(const resume_t *resume, fault_t *fault)
{
    if (fault->status == GDRT_ERR_LOST) /* which would mean an input, and be tried for ever */
        fault->status = GDRT_ERR_SYSTEM;
    fault_prefix(fault, "cannot read a saved result from %s, which every node must share",
                 resume->terms.folder);
    return fault_publish(fault);
}

gdrt_status_t restoring_task(gdrt_task_t *task)
{
    const resume_t *resume = task->rt->client->resume;
    const saved_t *saved = task->args;
    fault_t fault;
    bool ok = resume && task->args_size == task->n_outputs * sizeof *saved;
    for (uint32_t i = 0; ok && i < task->n_outputs; i++)
        ok = saved_is_sound(&saved[i]);
    if (!ok)
        return fault_report(GDRT_ERR_INVALID, "its arguments name no saved results");
    for (uint32_t i = 0; i < task->n_outputs; i++) {
        object_t *output = object_shelve(
            task->store, saved_read(resume->terms.folder, task->store, &saved[i], &fault));
        if (!output || !task_set_output(task, i, output, &fault))
            return fail_task(resume, &fault);
    }
    return GDRT_OK;
}

/* For free(). */
static char *load_payload(resume_t *resume, const finding_t *finding)
{
    const ledger_place_t *place = &finding->saved.place;
    char *payload = malloc(place->size + 1);
    fault_t fault;
    if (payload && finding->payload)
        return memcpy(payload, finding->payload, place->size);
    if (payload ? ledger_load(resume->terms.folder, place, payload, &fault) : FAIL_NO_HEAP(&fault))
        return payload;
    resume_warn(resume, WARNING_DAMAGE, fault.text);
    free(payload);
    return NULL;
}

static gdrt_future_t *put_inline(gdrt_t *rt, const finding_t *finding)
{
    char *payload = load_payload(rt->client->resume, finding);
    gdrt_future_t *future = NULL;
    fault_t ignored; /* it is computed instead, or fails to be submitted */
    if (payload && (rt = client_enter(rt, &ignored))) {
        future = client_post_object(rt, &(object_t){.size = saved_size(&finding->saved),
                                                    .data = payload + finding->saved.meta_size,
                                                    .meta_size = finding->saved.meta_size,
                                                    .meta = payload});
        client_leave(rt->client, false);
    }
    free(payload);
    return future;
}

static gdrt_future_t *submit_reader(gdrt_t *rt, const saved_t *saved, uint32_t where)
{
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = KIND_RESTORE, .args = saved, .args_size = sizeof *saved,
                       .where = where, .priority = INT32_MAX);
    gdrt_future_t *future;
    fault_t ignored; /* likewise */
    if (client_submit(rt, &desc, &future, &ignored))
        return future;
    gdrt_release(future);
    return NULL;
}

static bool is_all_there(const wish_t *wish, const finding_t *group)
{
    for (uint32_t i = 0; i < wish->per_group; i++)
        if (group[i].saved.home == SAVED_NOWHERE ||
            (wish->is_of_one_run && group[i].saved.place.run != group->saved.place.run))
            return false;
    return true;
}

static void drop_group(const wish_t *wish, gdrt_future_t **outputs)
{
    for (uint32_t i = 0; i < wish->per_group; i++) {
        gdrt_release(outputs[i]);
        outputs[i] = NULL;
    }
}

static bool start_group(gdrt_t *rt, const wish_t *wish, const finding_t *group,
                        gdrt_future_t **outputs)
{
    for (uint32_t i = 0, worker = ANY_WORKER; i < wish->per_group; i++) {
        worker = wish->is_dealt ? client_deal(rt, worker) : ANY_WORKER;
        const uint32_t where = worker == ANY_WORKER ? wish->where : GDRT_ON_WORKER(worker);
        outputs[i] = group[i].saved.home == SAVED_INLINE
                         ? put_inline(rt, &group[i])
                         : submit_reader(rt, &group[i].saved, where);
        if (!outputs[i])
            return false;
    }
    return true;
}

/* `*ok` and `fault` are written only if it has. */
static bool has_ended(const gdrt_future_t *future, bool *ok, fault_t *fault)
{
    loop_t *loop = future->rt->client->config.loop;
    loop_lock(loop);
    loop_turn(loop);
    const bool is_settled = future_is_settled(future);
    if (is_settled)
        *ok = future->value || FAIL(fault, future->status, "%s", future->error);
    loop_unlock(loop);
    return is_settled;
}

static bool is_intact(resume_t *resume, const gdrt_future_t *future, const ledger_place_t *place,
                      fault_t *fault)
{
    bool ok;
    if (has_ended(future, &ok, fault))
        return ok;
    void *buffer = malloc(min_u64(place->size + 1, SAVED_STEP));
    ledger_reader_t *reader =
        buffer ? ledger_reader_open(resume->terms.folder, place, fault) : NULL;
    ok = buffer ? reader != NULL : FAIL_NO_HEAP(fault);
    for (uint64_t done = 0; ok && done < place->size; done += SAVED_STEP) {
        ok = ledger_read(reader, buffer, min_u64(SAVED_STEP, place->size - done), fault);
        if (ok && has_ended(future, &ok, fault))
            break;
    }
    ledger_reader_close(reader);
    free(buffer);
    return ok;
}

static bool confirm_group(resume_t *resume, const wish_t *wish, const finding_t *group,
                          gdrt_future_t *const *outputs)
{
    fault_t fault;
    for (uint32_t i = wish->per_group; i--;) {
        if (group[i].saved.home == SAVED_INLINE || group[i].payload ||
            is_intact(resume, outputs[i], &group[i].saved.place, &fault))
            continue;
        if (fault.status != GDRT_ERR_CANCELLED && fault.status != GDRT_ERR_STOPPED &&
            fault.status != GDRT_ERR_DRAINED)
            resume_warn(resume, WARNING_DAMAGE, fault.text);
        return false;
    }
    return true;
}

static size_t grant(gdrt_t *rt, const wish_t *wish, finding_t *findings, gdrt_future_t **outputs)
{
    resume_t *resume = rt->client->resume;
    seeking_find(resume, LEDGER_OUTPUT, wish->keys, wish->count, findings);
    for (size_t at = 0; at < wish->count; at += wish->per_group)
        if (is_all_there(wish, findings + at) &&
            !start_group(rt, wish, findings + at, outputs + at))
            drop_group(wish, outputs + at);
    size_t n_groups = 0;
    for (size_t at = wish->count; at;) {
        at -= wish->per_group;
        if (outputs[at] && !confirm_group(resume, wish, findings + at, outputs + at))
            drop_group(wish, outputs + at);
        n_groups += outputs[at] != NULL;
    }
    for (size_t i = 0; i < wish->count; i++)
        if (outputs[i])
            future_set_key(outputs[i], wish->keys[i]);
    return n_groups;
}

size_t restoring_grant(gdrt_t *rt, const wish_t *wish, gdrt_future_t **outputs)
{
    memset(outputs, 0, wish->count * sizeof(gdrt_future_t *));
    finding_t *findings = array_new(wish->count, sizeof *findings);
    size_t n_groups = 0;
    fault_t ignored;
    if (findings && client_borrow(rt, &ignored)) {
        n_groups = grant(rt, wish, findings, outputs);
        client_return(rt);
    }
    free(findings);
    return n_groups;
}

bool restoring_grant_outputs(gdrt_t *rt, ledger_key_t key, wish_t wish, gdrt_future_t **outputs)
{
    ledger_key_t *keys = key_exists(key) ? array_new(wish.count, sizeof *keys) : NULL;
    gdrt_future_t **futures = keys ? array_new(wish.count, sizeof(gdrt_future_t *)) : NULL;
    for (uint32_t i = 0; futures && i < wish.count; i++)
        keys[i] = output_key(key, i);
    wish.keys = keys;
    wish.per_group = (uint32_t)wish.count;
    wish.is_of_one_run = true;
    const bool ok = futures && restoring_grant(rt, &wish, futures);
    if (ok)
        memcpy(outputs, futures, wish.count * sizeof(gdrt_future_t *));
    free(futures);
    free(keys);
    return ok;
}

void *restoring_find_manifest(gdrt_t *rt, ledger_key_t key, size_t *size)
{
    fault_t ignored;
    if (!restoring_may_find(rt) || !client_borrow(rt, &ignored))
        return NULL;
    finding_t finding = {0};
    seeking_find(rt->client->resume, LEDGER_MANIFEST, &key, 1, &finding);
    *size = finding.saved.place.size;
    void *manifest = finding.saved.home ? load_payload(rt->client->resume, &finding) : NULL;
    client_return(rt);
    return manifest;
}
