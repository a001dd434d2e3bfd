/* Waiting for one future, for all of several, or for any. */
#include "base/clock.h"
#include "client/client.h"

typedef struct future_set {
    gdrt_future_t *const *futures;
    size_t count;
    size_t found; /* the first that is pending, or in a wait for any, the first that is not */
    gdrt_t *rt;   /* of some future that was submitted, if any was */
    uint64_t n_settled_seen;
    uint64_t task;      /* that waits, or 0 */
    size_t n_succeeded; /* from the start, as far as is known */
} future_set_t;

static const gdrt_future_t *visit(const future_set_t *set, size_t index)
{
    return futures_visit(set->futures, set->count, index);
}

static bool check_set(future_set_t *set, bool allows_null, fault_t *fault)
{
    if (!set->futures && set->count)
        return FAIL(fault, GDRT_ERR_INVALID, "the array of futures is NULL");
    for (size_t i = 0; i < set->count; i++) {
        const gdrt_future_t *future = visit(set, i);
        if (!future && !allows_null)
            return FAIL(fault, GDRT_ERR_INVALID, "future %zu is NULL", i);
        if (!future || !future->rt)
            continue;
        if (set->rt && set->rt->client != future->rt->client)
            return FAIL(fault, GDRT_ERR_INVALID, "future %zu belongs to another runtime", i);
        set->rt = future->rt;
    }
    return !set->rt || client_check(set->rt, fault);
}

static void declare_set(void *arg, const declaration_t *declaration)
{
    const future_set_t *set = arg;
    const size_t n_settled = set->found < set->count ? set->found : 0;
    for (size_t i = declaration->task ? 0 : n_settled;
         i < set->count && !declaration_is_full(declaration); i++)
        future_declare(set->futures[i], declaration);
}

static bool is_hopeless(const future_set_t *set)
{
    const gdrt_future_t *future = set->found < set->count ? set->futures[set->found] : NULL;
    return future && future->is_buried && future->declared_by == set->task &&
           !future_is_settled(future);
}

static bool are_all_settled(void *arg)
{
    future_set_t *set = arg;
    while (set->n_succeeded == set->found && set->found < set->count &&
           visit(set, set->found)->value)
        set->n_succeeded = ++set->found;
    while (set->found < set->count && future_is_settled(visit(set, set->found)))
        set->found++;
    return set->found == set->count || is_hopeless(set);
}

static bool find_settled(future_set_t *set)
{
    for (set->found = 0; set->found < set->count; set->found++)
        if (set->futures[set->found] && future_is_settled(set->futures[set->found]))
            return true;
    return false;
}

static bool is_any_settled(void *arg)
{
    future_set_t *set = arg;
    if (set->n_settled_seen == set->rt->client->n_settled)
        return set->found < set->count;
    set->n_settled_seen = set->rt->client->n_settled;
    return find_settled(set);
}

static bool await_set(future_set_t *set, bool (*is_reached)(void *), uint64_t deadline,
                      fault_t *fault)
{
    client_t *client = set->rt->client;
    loop_lock(client->config.loop);
    set->n_settled_seen = client->n_settled - 1;
    set->task = client_acting_handle(set->rt)->task;
    if (!is_reached(set))
        client_await(set->rt, &(goal_t){is_reached, declare_set, set}, deadline);
    const bool ok =
        (is_reached(set) || client_explain_wait(client, fault)) &&
        (!is_hopeless(set) ||
         FAIL(fault, GDRT_ERR_INVALID,
              "this wait would never end, since the future needs a task that waits "
              "beneath this one on its worker; wait only for what this task has submitted"));
    loop_unlock(client->config.loop);
    return ok;
}

/* For one that has settled. */
static bool judge(const gdrt_future_t *future, fault_t *fault)
{
    return future->value || FAIL(fault, future->status, "%s", future->error);
}

bool future_wait_all(gdrt_future_t *const *futures, size_t count, uint64_t deadline, fault_t *fault)
{
    future_set_t set = {.futures = futures, .count = count};
    if (!check_set(&set, false, fault) ||
        (set.rt && !await_set(&set, are_all_settled, deadline, fault)))
        return false;
    return set.n_succeeded >= count || judge(futures[set.n_succeeded], fault);
}

bool future_wait(gdrt_future_t *future, uint64_t deadline, fault_t *fault)
{
    return future ? future_wait_all(&future, 1, deadline, fault)
                  : FAIL(fault, GDRT_ERR_INVALID, "the future is NULL");
}

gdrt_status_t gdrt_wait(gdrt_future_t *future, double timeout_seconds)
{
    fault_t fault;
    return future_wait(future, clock_deadline(timeout_seconds), &fault) ? GDRT_OK
                                                                        : fault_publish(&fault);
}

gdrt_status_t gdrt_wait_all(gdrt_future_t *const *futures, size_t count, double timeout_seconds)
{
    fault_t fault;
    if (!futures && count)
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_all: the array of futures is NULL");
    return future_wait_all(futures, count, clock_deadline(timeout_seconds), &fault)
               ? GDRT_OK
               : fault_publish(&fault);
}

gdrt_status_t gdrt_wait_any(gdrt_future_t *const *futures, size_t count, double timeout_seconds,
                            size_t *index)
{
    if (!index)
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_any: `index` is NULL");
    *index = count;
    future_set_t set = {.futures = futures, .count = count};
    fault_t fault;
    if (!check_set(&set, true, &fault))
        return fault_publish_from("gdrt_wait_any", &fault);
    if (!set.rt && !find_settled(&set))
        return fault_report(GDRT_ERR_INVALID, "gdrt_wait_any: there is no future to wait for");
    if (set.rt && !await_set(&set, is_any_settled, clock_deadline(timeout_seconds), &fault))
        return fault_publish(&fault);
    *index = set.found;
    return judge(futures[set.found], &fault) ? GDRT_OK : fault_publish(&fault);
}
