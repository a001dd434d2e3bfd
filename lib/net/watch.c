/* Noticing a link that has gone silent between two peers that rank 0 still hears.
 *
 * A peer is watched only while a transfer or unconfirmed mail waits for it. It is then probed about
 * once a second, one probe at a time, and its echo says how many batches it has. A transfer that
 * ends counts as an answer too, since a probe may be queued behind many. */
#include "base/clock.h"
#include "net/state.h"
#include "wire/messages.h"

#define TICK (100 * MILLISECOND)
#define LONGEST_STEP (3 * TICK) /* a longer gap means that this process was stopped */
#define PROBE_PERIOD SECOND

void net_set_liveness_timeout(net_t *net, uint64_t timeout)
{
    /* A healthy peer could need this many ticks to answer. */
    net->liveness_timeout = timeout ? max_u64(timeout, LONGEST_STEP + 2 * TICK) : 0;
}

void watch_begin(peer_t *peer)
{
    net_t *net = peer->net;
    if (!list_is_empty(&peer->watch_link) || peer->status != UCS_OK || peer->id == SCHEDULER_PEER ||
        net_self(net) == SCHEDULER_PEER)
        return;
    peer->quiet_since = net->awake;
    list_push_back(&net->watched, &peer->watch_link);
}

static bool is_awaited(const peer_t *peer)
{
    return peer->batches_confirmed < peer->batches_sent || peer->n_sending ||
           !list_is_empty(&peer->expected) || !list_is_empty(&peer->unsealed);
}

static void check(peer_t *peer)
{
    const net_t *net = peer->net;
    const uint64_t silence = net->awake - peer->quiet_since;
    if (!is_awaited(peer)) {
        list_remove(&peer->watch_link);
    } else if (peer->is_probed) {
        if (silence > net->liveness_timeout)
            peer_fail(peer, FELL_SILENT);
    } else if (silence >= min_u64(PROBE_PERIOD, net->liveness_timeout / 5)) {
        peer->is_probed = true;
        peer->quiet_since = net->awake;
        traffic_post(peer, AM_PROBE, 0, NULL, 0);
    }
}

void net_tick(net_t *net, uint64_t now)
{
    if (now < net->last_tick + TICK)
        return;
    net->awake += min_u64(now - net->last_tick, LONGEST_STEP);
    net->last_tick = now;
    knock_tidy(net);
    if (net->liveness_timeout)
        LIST_EACH (link, &net->watched)
            check(CONTAINER_OF(link, peer_t, watch_link));
}

AM_HANDLER(watch_on_probe)
{
    (void)data, (void)size, (void)arrival;
    uint64_t unused;
    peer_t *peer = traffic_authenticate(context, header, header_size, &unused);
    if (!peer || peer->is_owed_echo || peer->is_lost)
        return UCS_OK;
    peer->is_owed_echo = true;
    if (peer->is_added)
        list_push_back(&peer->net->owed_echo, &peer->echo_link);
    return UCS_OK;
}

void watch_send_echoes(net_t *net)
{
    for (list_t *link; (link = list_pop_front(&net->owed_echo));) {
        peer_t *peer = CONTAINER_OF(link, peer_t, echo_link);
        peer->is_owed_echo = false;
        traffic_post(peer, AM_ECHO, peer->batches_received, NULL, 0);
    }
}

AM_HANDLER(watch_on_echo)
{
    (void)data, (void)size, (void)arrival;
    uint64_t n_received;
    peer_t *peer = traffic_authenticate(context, header, header_size, &n_received);
    if (peer) {
        peer->is_probed = false;
        peer->batches_confirmed = min_u64(n_received, peer->batches_sent);
        peer->quiet_since = peer->net->awake;
    }
    return UCS_OK;
}
