/* The driver's named state. */
#include "client/resume/state.h"

#include <gdrt/checkpoint.h>

static bool check_call(const char *name, const void *data, size_t size, fault_t *fault)
{
    if (!name || !*name)
        return FAIL(fault, GDRT_ERR_INVALID, "the name is %s", name ? "empty" : "NULL");
    if (size > LARGEST_COPY)
        return FAIL(fault, GDRT_ERR_INVALID, "the size is %zu; is it negative?", size);
    return data || !size ||
           FAIL(fault, GDRT_ERR_INVALID, "the buffer is NULL, but its size is %zu", size);
}

static bool check_rank(const client_t *client, fault_t *fault)
{
    return client->config.store->self == SCHEDULER_PEER ||
           FAIL(fault, GDRT_ERR_INVALID,
                "only the job's rank 0 has named state; send it there, or keep it as the result of "
                "a task with GDRT_SAVE");
}

/* It does not start from key_begin, since it stays good whatever the library's results become. */
static ledger_key_t key_of(const char *name)
{
    return key_add_text((ledger_key_t){0, 1}, name);
}

static bool save(resume_t *resume, const char *name, const void *data, size_t size, fault_t *fault)
{
    if (ledger_save_state(resume->ledger, key_of(name), size ? data : "", size, fault))
        return true;
    resume_warn(resume, WARNING_UNSAVED, fault->text);
    return false;
}

gdrt_status_t gdrt_save_state(gdrt_t *rt, const char *name, const void *data, size_t size)
{
    fault_t fault;
    if (!check_call(name, data, size, &fault) || !client_borrow(rt, &fault))
        return fault_publish_from(__func__, &fault);
    const bool ok = check_rank(rt->client, &fault) &&
                    (!rt->client->resume || save(rt->client->resume, name, data, size, &fault));
    client_return(rt);
    return ok ? GDRT_OK : fault_publish_from(__func__, &fault);
}

static bool load(const resume_t *resume, const char *name, void *out, size_t capacity, size_t *size,
                 fault_t *fault)
{
    ledger_place_t place;
    if (!ledger_find_state(resume->ledger, key_of(name), &place) || !place.size)
        return true;
    if (place.size > capacity) {
        *size = place.size;
        return FAIL(fault, GDRT_ERR_OVERFLOW,
                    "state '%.255s' has %zu bytes, but the buffer has %zu", name, *size, capacity);
    }
    void *copy = malloc(place.size);
    const bool ok =
        copy ? ledger_load(resume->terms.folder, &place, copy, fault) : FAIL_NO_HEAP(fault);
    if (ok)
        memcpy(out, copy, *size = place.size);
    else if (fault->status == GDRT_ERR_LOST) /* the job is not */
        fault->status = GDRT_ERR_SYSTEM;
    free(copy);
    return ok;
}

gdrt_status_t gdrt_load_state(gdrt_t *rt, const char *name, void *out, size_t capacity,
                              size_t *size)
{
    if (!size)
        return fault_report(GDRT_ERR_INVALID, "gdrt_load_state: `size` is NULL");
    *size = 0;
    fault_t fault;
    if (!check_call(name, out, capacity, &fault) || !client_borrow(rt, &fault))
        return fault_publish_from(__func__, &fault);
    const bool ok =
        check_rank(rt->client, &fault) &&
        (!rt->client->resume || load(rt->client->resume, name, out, capacity, size, &fault));
    client_return(rt);
    return ok ? GDRT_OK : fault_publish_from(__func__, &fault);
}
