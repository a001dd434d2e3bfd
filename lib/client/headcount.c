/* gdrt_wait_for_workers. */
#include "base/clock.h"
#include "client/client.h"

#include <gdrt/runtime.h>

typedef struct headcount {
    const client_t *client;
    uint32_t wanted;
} headcount_t;

static bool is_hopeless(const headcount_t *count)
{
    return !count->client->config.may_grow && count->client->n_open < count->wanted;
}

static bool is_decided(void *arg)
{
    const headcount_t *count = arg;
    return count->client->n_present >= count->wanted || is_hopeless(count);
}

static bool judge(const headcount_t *count, fault_t *fault)
{
    const client_t *client = count->client;
    if (client->n_present >= count->wanted)
        return true;
    if (client->ended.status != GDRT_OK)
        return client_explain_wait(client, fault);
    if (is_hopeless(count))
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the job has %u of the %u workers, and no more can join; launch more ranks, or "
                    "publish it with GDRT_SCHEDULER_FILE under gdrt_main",
                    client->n_open, count->wanted);
    return FAIL(fault, GDRT_ERR_TIMEOUT, "timed out with %u of the %u workers", client->n_present,
                count->wanted);
}

gdrt_status_t gdrt_wait_for_workers(gdrt_t *rt, uint32_t count, double timeout)
{
    fault_t fault;
    const uint64_t deadline = clock_deadline(timeout);
    bool ok = client_enter(rt, &fault);
    if (ok) {
        headcount_t headcount = {rt->client, count};
        client_await(rt, &(goal_t){is_decided, NULL, &headcount}, deadline);
        ok = judge(&headcount, &fault);
        loop_unlock(rt->client->config.loop);
    }
    return ok ? GDRT_OK : fault_publish_from("gdrt_wait_for_workers", &fault);
}
