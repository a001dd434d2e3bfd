/* Keeping every peer's roster, links and client in step with rank 0's roster. One message tells of
 * an arrival, a departure, or a worker that is leaving or will get no heir. Batches arrive in
 * order, so a peer has heard of a newcomer before the scheduler first names it. */
#include "base/descriptors.h"
#include "runtime/runtime.h"

rank_label_t runtime_label(const runtime_t *runtime, uint32_t peer)
{
    const member_t *member = runtime_member(runtime, peer);
    rank_label_t label = {""};
    if (member)
        return member_label(member);
    text_append(label.text, sizeof label.text, "peer %u", peer);
    return label;
}

/* Under gdrt_main, a worker on rank 0 has a thread of its own, which may not call MPI. */
static bool joins_gangs(const runtime_t *runtime, uint32_t peer)
{
    const member_t *member = runtime_member(runtime, peer);
    return runtime->embedding.is_on ||
           (peer != SCHEDULER_PEER && member->standing == STANDING_FOUNDER &&
            !member->is_supervised);
}

bool members_show_client(runtime_t *runtime, uint32_t peer)
{
    const member_t *member = runtime_member(runtime, peer);
    const client_worker_t worker = {member->node, member->gpu_streams > 0,
                                    joins_gangs(runtime, peer), member->attendance};
    return !member->holds_number || client_set_worker(runtime->client, member->worker, worker);
}

bool members_show_scheduler(runtime_t *runtime, uint32_t peer, bool inherits, fault_t *fault)
{
    const member_t *member = runtime_member(runtime, peer);
    const presence_t presence = runtime->embedding.is_on     ? PRESENCE_AWAY
                                : joins_gangs(runtime, peer) ? PRESENCE_FULL
                                                             : PRESENCE_NO_MPI;
    const sched_peer_t joined = {.host = member->host_number,
                                 .works = member->works,
                                 .gpu_streams = member->gpu_streams,
                                 .presence = presence,
                                 .joins_phases = member->joins_phases,
                                 .is_heir = inherits,
                                 .worker = member->worker};
    const sched_event_t event = {SCHED_PEER_JOINED, runtime->now, peer, .joined = &joined};
    return sched_step(runtime->sched, &event, loop_mailbag(runtime->loop), fault);
}

void members_write(writer_t *writer, uint32_t peer, const member_t *member, const void *address)
{
    write_u64(writer, peer);
    write_bytes(writer, member, sizeof *member);
    write_u64(writer, address ? member->address_size : 0);
    write_bytes(writer, address, address ? member->address_size : 0);
}

bool members_read(reader_t *reader, member_news_t *news)
{
    const uint64_t peer = read_u64(reader);
    news->peer = (uint32_t)peer;
    news->member = read_member(reader);
    news->address_size = read_u64(reader);
    news->address = read_array(reader, news->address_size, 1);
    return !reader->failed && peer < WIRE_MAX_PEERS;
}

static bool link_up(runtime_t *runtime, const member_news_t *news, fault_t *fault)
{
    if (news->peer == runtime->self || news->peer == SCHEDULER_PEER || runtime_schedules(runtime))
        return true; /* the knock has made that link */
    if (!news->address_size)
        return reject_message(fault);
    if (!net_add_peer(runtime->net, news->peer, news->address, news->address_size, fault))
        return false;
    if (runtime->charter.forbids_tcp && news->member->works && runtime_me(runtime)->works)
        net_refuse_tcp(runtime->net, news->peer);
    return true;
}

static bool unlink_from(runtime_t *runtime, const member_news_t *news, bool was_present)
{
    if (!(news->member->has_ended ? net_bury : net_cut_off)(runtime->net, news->peer))
        return false;
    if (was_present) {
        replicas_on_gone(runtime->replicas, news->peer);
        resume_on_peer_gone(runtime->client->resume, news->peer);
    }
    return true;
}

bool members_learn(runtime_t *runtime, const member_news_t *news, fault_t *fault)
{
    const member_t *known = runtime_member(runtime, news->peer);
    const bool is_new = !known, was_present = known && known->is_present;
    const bool is_present = news->member->is_present;
    if (is_present ? !is_new && !was_present
                   : news->peer == runtime->self || news->peer == SCHEDULER_PEER)
        return reject_message(fault);
    if (!roster_put(&runtime->roster, news->peer, news->member) ||
        (!is_present && !unlink_from(runtime, news, was_present)) ||
        (runtime->client && !members_show_client(runtime, news->peer)))
        return FAIL_NO_HEAP(fault);
    return !is_new || !is_present || link_up(runtime, news, fault);
}

static bool hear(runtime_t *runtime, const member_news_t *news, fault_t *fault)
{
    if (!runtime_member(runtime, news->peer))
        descriptors_make_room(runtime->roster.n_present + 1);
    loop_notify(runtime->loop);
    return members_learn(runtime, news, fault);
}

bool members_on_news(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    member_news_t news;
    if (from != SCHEDULER_PEER || !runtime->survives || !members_read(body, &news))
        return reject_message(fault);
    return hear(runtime, &news, fault);
}

bool members_announce(runtime_t *runtime, uint32_t peer, member_t member, const void *address)
{
    const bool is_new = !runtime_member(runtime, peer);
    fault_t fault;
    if (!hear(runtime, &(member_news_t){peer, .member = &member}, &fault)) {
        job_lose(runtime, "%s: %s", runtime->group.label.text, fault.text);
        return false;
    }
    for (uint32_t i = 0; i < runtime->roster.n_present; i++) {
        const uint32_t other = runtime->roster.present[i];
        if (other == runtime->self || (is_new && other == peer))
            continue;
        writer_t *batch = mailbag_to(loop_mailbag(runtime->loop), other);
        const size_t begun = message_begin(batch, MSG_MEMBER);
        members_write(batch, peer, &member, address);
        message_end(batch, begun);
    }
    return true;
}
