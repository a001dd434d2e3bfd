/* A marked map, of which an earlier run may have saved any of the tasks. */
#include "client/map.h"

#include "client/resume.h"

enum { BATCH_OUTPUTS = 4096 }; /* that are sought and restored together */

typedef struct batch {
    size_t first, end; /* tasks */
    uint32_t per_task;
    ledger_key_t *keys;
    gdrt_future_t **found;
} batch_t;

/* Gives the lock up after each task, since arguments can be large. */
static bool find_keys(gdrt_t *given, const map_call_t *map, const batch_t *batch, fault_t *fault)
{
    gdrt_t *rt = request_enter(given, fault);
    if (!rt)
        return false;
    loop_t *loop = rt->client->config.loop;
    request_t request;
    const bool ok = request_make(rt->client, &map->desc, &request, fault);
    ledger_key_t *keys = batch->keys;
    for (size_t i = batch->first; ok && i < batch->end; i++) {
        map_aim(map, i, &request);
        fault_t ignored; /* it fails that task when it is submitted */
        const bool is_sound =
            !request.own_input || request_check_input(rt->client, request.own_input, i, &ignored);
        const ledger_key_t key = is_sound ? request_key(rt->client, &request) : NO_KEY;
        loop_unlock(loop);
        for (uint32_t output = 0; output < batch->per_task; output++)
            *keys++ = output_key(key, output);
        loop_lock(loop);
    }
    loop_unlock(loop);
    return ok;
}

static gdrt_future_t **found_for(const batch_t *batch, size_t task)
{
    return batch->found + (task - batch->first) * batch->per_task;
}

static bool post_the_rest(gdrt_t *rt, map_call_t *map, const batch_t *batch, fault_t *fault)
{
    const uint32_t per_task = batch->per_task;
    while (map->n_posted < batch->end) {
        size_t end = map->n_posted;
        while (end < batch->end && !*found_for(batch, end))
            end++;
        if (end > map->n_posted && !map_post(rt, map, end, fault))
            return false;
        if (end < batch->end)
            memcpy(map->outputs + map->n_posted++ * per_task, found_for(batch, end),
                   per_task * sizeof(gdrt_future_t *));
    }
    return true;
}

static bool resume_batch(gdrt_t *rt, map_call_t *map, const batch_t *batch, fault_t *fault)
{
    if (!find_keys(rt, map, batch, fault))
        return false;
    const wish_t wish = {batch->keys, (batch->end - batch->first) * batch->per_task,
                         batch->per_task, .is_of_one_run = true, .where = map->desc.where};
    restoring_grant(rt, &wish, batch->found);
    const bool ok = post_the_rest(rt, map, batch, fault);
    for (gdrt_future_t **unused = found_for(batch, map->n_posted);
         unused < found_for(batch, batch->end); unused++)
        gdrt_release(*unused);
    return ok;
}

bool map_resume(gdrt_t *rt, map_call_t *map, fault_t *fault)
{
    batch_t batch = {.per_task = map->desc.n_outputs ? map->desc.n_outputs : 1};
    const size_t n_tasks = min_u64(map->count, BATCH_OUTPUTS / batch.per_task + 1);
    batch.keys = array_new(n_tasks * batch.per_task, sizeof *batch.keys);
    batch.found = array_new(n_tasks * batch.per_task, sizeof(gdrt_future_t *));
    bool ok = (batch.keys && batch.found) || FAIL_NO_HEAP(fault);
    for (; ok && batch.first < map->count; batch.first = batch.end) {
        batch.end = min_u64(map->count, batch.first + n_tasks);
        ok = resume_batch(rt, map, &batch, fault);
    }
    free(batch.keys);
    free(batch.found);
    return ok;
}
