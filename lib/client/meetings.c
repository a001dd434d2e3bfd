/* Waiting for the other ranks, at the end of a phase or of the runtime. */
#include "base/clock.h"
#include "client/client.h"

/* Ranks that have submitted nothing meet within this, and need not offer to run tasks. */
#define BRIEF_MEETING (20 * MICROSECOND)

static bool has_met(void *arg)
{
    const client_t *client = arg;
    return !client->awaits_meeting && !client->loans.n_recalled;
}

bool client_meet(client_t *client, meeting_t meeting, fault_t *fault)
{
    if (client_has_drained(client))
        return client_explain_wait(client, fault);
    mailbag_post_id(loop_mailbag(client->config.loop), SCHEDULER_PEER, MSG_ARRIVE, meeting);
    client->awaits_meeting = client->runs_tasks = true;
    loop_wait_awake(client->config.loop, has_met, client, clock_now() + BRIEF_MEETING);
    client_await(&client->own, &(goal_t){has_met, NULL, client}, NEVER);
    if (!has_met(client))
        return client_explain_wait(client, fault);
    return client->deserter == NO_INDEX ||
           FAIL(fault, GDRT_ERR_INVALID,
                "rank %u has called gdrt_stop without ending this phase; every rank that is not "
                "GDRT_ROLE_WORKER must open and end the same phases",
                client->deserter);
}

bool client_on_met(client_t *client, reader_t *body, fault_t *fault)
{
    if (client_has_drained(client)) /* so that every rank's phase fails, and not just some */
        return true;
    client->deserter = (uint32_t)read_u64(body);
    if (body->failed || !client->awaits_meeting)
        return reject_message(fault);
    client->awaits_meeting = client->runs_tasks = false;
    client->n_meetings++;
    return true;
}
