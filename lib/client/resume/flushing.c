/* Having every peer save and sync what has finished, before a job that drains exits. */
#include "client/resume/state.h"

void flushing_begin(resume_t *resume)
{
    resume->flush_round++;
}

void flushing_ask(resume_t *resume, uint32_t peer)
{
    const uint64_t key = (uint64_t)peer + 1;
    if (!map_get(&resume->flushers, key) && !map_add(&resume->flushers, key, resume))
        resume_warn(resume, WARNING_UNSAVED, "out of heap memory");
    mailbag_post_id(resume_mailbag(resume), peer, MSG_FLUSH, resume->flush_round);
}

bool flushing_is_over(const resume_t *resume)
{
    return !resume->flushers.count;
}

bool flushing_on_flush(resume_t *resume, reader_t *body, fault_t *fault)
{
    resume->flush_wanted = read_u64(body);
    return resume->flush_wanted || reject_message(fault);
}

bool flushing_on_flushed(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault)
{
    const uint64_t round = read_u64(body);
    if (!round || round > resume->flush_round)
        return reject_message(fault);
    if (round == resume->flush_round)
        map_remove(&resume->flushers, (uint64_t)from + 1);
    loop_notify(resume->client->config.loop);
    return true;
}

static void on_synced(const scribe_order_t *order, const saved_t *saved, const fault_t *fault)
{
    (void)saved;
    if (fault)
        resume_warn(order->owner, WARNING_UNSAVED, fault->text);
    mailbag_post_id(resume_mailbag(order->owner), SCHEDULER_PEER, MSG_FLUSHED, order->id);
}

/* An owner syncs before it answers, so only this peer's own log is left to sync. */
bool flushing_advance(resume_t *resume)
{
    if (!resume->flush_wanted || !resume_is_idle(resume))
        return false;
    const scribe_order_t order = {.done = on_synced, .owner = resume, .id = resume->flush_wanted};
    resume->flush_wanted = 0;
    fault_t fault;
    if (!scribe_post(resume->scribe, &order, &fault))
        on_synced(&order, NULL, &fault);
    return true;
}
