/* Submitting a task for each item or future. */
#include "client/map.h"

#include "client/resume.h"

/* What is submitted under one hold of the lock, so that workers start while the rest follows. */
enum { CHUNK_TASKS = WIRE_MAX_MAP, CHUNK_BYTES = 1 << 18 };

void map_aim(const map_call_t *map, size_t index, request_t *request)
{
    request->head.index = (uint32_t)index;
    if (map->items)
        request->args = map->items + index * map->desc.args_size;
    if (map->futures)
        request->own_input = map->futures[index];
}

static bool post_one(gdrt_t *rt, map_call_t *map, request_t *request, fault_t *fault)
{
    const size_t i = map->n_posted;
    gdrt_future_t **outputs = map->outputs + i * request->head.n_outputs;
    map_aim(map, i, request);
    if (map->futures) {
        fault_t own; /* which fails this task alone, as a later failure of the input would */
        if (!request_check_input(rt->client, request->own_input, i, &own))
            return !future_fail_all(outputs, request->head.n_outputs, &own);
    }
    return request_post(rt, request, outputs, fault);
}

static bool post_together(gdrt_t *rt, map_call_t *map, request_t *request, size_t count,
                          fault_t *fault)
{
    map_aim(map, map->n_posted, request);
    if (!request_post_map(rt, request, (uint32_t)count, map->items,
                          map->outputs + map->n_posted * request->head.n_outputs, fault))
        return false;
    map->n_posted += count;
    return true;
}

static bool post_chunk(gdrt_t *rt, map_call_t *map, size_t last_end, fault_t *fault)
{
    request_t request;
    if (!request_make(rt->client, &map->desc, &request, fault))
        return false;
    const size_t bytes_each =
        map->desc.args_size +
        ((size_t)request.n_inputs + request.head.n_outputs) * sizeof(uint64_t);
    const size_t count =
        min_u64(last_end - map->n_posted, min_u64(CHUNK_TASKS, CHUNK_BYTES / bytes_each + 1));
    if (count && !map->futures && !request.n_ranks && !rt->client->has_keys)
        return post_together(rt, map, &request, count, fault);
    for (const size_t end = map->n_posted + count; map->n_posted < end; map->n_posted++)
        if (!post_one(rt, map, &request, fault))
            return false;
    return true;
}

bool map_post(gdrt_t *given, map_call_t *map, size_t end, fault_t *fault)
{
    do {
        gdrt_t *rt = request_enter(given, fault);
        if (!rt)
            return false;
        const bool ok = post_chunk(rt, map, end, fault);
        client_leave(rt->client, true);
        if (!ok)
            return false;
    } while (map->n_posted < end);
    return true;
}

static bool post_all(gdrt_t *rt, map_call_t *map, fault_t *fault)
{
    return map->desc.flags & GDRT_SAVE && map->count && restoring_may_find(rt)
               ? map_resume(rt, map, fault)
               : map_post(rt, map, map->count, fault);
}

/* The shared inputs are copied, since the caller may have them in the array of outputs. */
static bool post_with_own_inputs(gdrt_t *rt, map_call_t *map, fault_t *fault)
{
    gdrt_task_desc_t *desc = &map->desc;
    if (!desc->inputs || !desc->n_inputs || desc->n_inputs > WIRE_MAX_FAN)
        return post_all(rt, map, fault);
    gdrt_future_t **inputs =
        duplicate_bytes(desc->inputs, desc->n_inputs * sizeof(gdrt_future_t *));
    desc->inputs = inputs;
    const bool ok = inputs ? post_all(rt, map, fault) : FAIL_NO_HEAP(fault);
    free(inputs);
    return ok;
}

static gdrt_status_t finish_map(const char *call, const map_call_t *map, bool ok, fault_t *fault)
{
    const size_t each = map->desc.n_outputs ? map->desc.n_outputs : 1;
    if (ok)
        return GDRT_OK;
    if (!map->count)
        return fault_publish_from(call, fault);
    return request_refuse(call, map->outputs + map->n_posted * each,
                          (map->count - map->n_posted) * each, fault);
}

/* On failure, it has been published, and the outputs that are sure to exist have failed. */
static bool begin_map(const char *call, map_call_t *map, const gdrt_task_desc_t *given,
                      fault_t *fault)
{
    const bool is_countable = map->count <= UINT32_MAX;
    if (!is_countable)
        FAIL(fault, GDRT_ERR_INVALID, "the count is %zu, and the limit is %u", map->count,
             UINT32_MAX);
    else if (request_import(&map->desc, given, fault) &&
             (!map->count || request_check_outputs(map->outputs, fault)))
        return true;
    request_refuse(call, map->outputs, is_countable ? map->count : 1, fault);
    return false;
}

static bool use_items(map_call_t *map, const void *items, size_t item_size, fault_t *fault)
{
    if (!items && (!item_size || !map->count))
        return true;
    if (!items)
        return FAIL(fault, GDRT_ERR_INVALID, "the items are NULL, but their size is %zu",
                    item_size);
    if (!item_size && map->count)
        return FAIL(fault, GDRT_ERR_INVALID, "there are items, but item_size is 0");
    if (map->desc.args_size)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "there are both items and arguments; give what the tasks share as an input");
    map->desc.args = map->items = items;
    map->desc.args_size = item_size;
    return true;
}

gdrt_status_t gdrt_map(gdrt_t *rt, const gdrt_task_desc_t *desc, const void *items,
                       size_t item_size, size_t count, gdrt_future_t **outputs)
{
    map_call_t map = {.count = count, .outputs = outputs};
    fault_t fault;
    if (!begin_map("gdrt_map", &map, desc, &fault))
        return fault.status;
    const bool ok =
        use_items(&map, items, item_size, &fault) && post_with_own_inputs(rt, &map, &fault);
    return finish_map("gdrt_map", &map, ok, &fault);
}

static bool check_futures(const map_call_t *map, fault_t *fault)
{
    for (size_t i = 0; i < map->count; i++)
        if (!map->futures || !map->futures[i])
            return FAIL(fault, GDRT_ERR_INVALID, "future %zu is NULL", i);
    return request_check_count((uint64_t)map->desc.n_inputs + 1, "the number of inputs", fault);
}

gdrt_status_t gdrt_map_futures(gdrt_t *rt, const gdrt_task_desc_t *desc,
                               gdrt_future_t *const *futures, size_t count, gdrt_future_t **outputs)
{
    map_call_t map = {.futures = futures, .count = count, .outputs = outputs};
    fault_t fault;
    if (!begin_map("gdrt_map_futures", &map, desc, &fault))
        return fault.status;
    gdrt_future_t **copy = NULL; /* for the same reason as the shared inputs */
    bool ok = check_futures(&map, &fault);
    if (ok && !(map.futures = copy = duplicate_bytes(futures, count * sizeof(gdrt_future_t *))))
        ok = FAIL_NO_HEAP(&fault);
    ok = ok && post_with_own_inputs(rt, &map, &fault);
    free(copy);
    return finish_map("gdrt_map_futures", &map, ok, &fault);
}
