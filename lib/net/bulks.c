/* Bulk data, which travels by rendezvous.
 *
 * A receiver reads the sender's memory by itself. One that was stopped meanwhile may do so after
 * the sender has given up on it and has reused the buffer. So in a job that survives, the sender
 * follows each transfer that has ended well with a seal, and the receiver accepts none without it.
 */
#include "base/clock.h"
#include "net/state.h"

static void bulk_finish(bulk_t *bulk, ucs_status_t status)
{
    net_t *net = bulk->net;
    bulk->error = status == UCS_OK ? NULL : ucs_status_string(status);
    peer_t *peer =
        bulk->error && (bulk->is_vital || net->survives) ? net_peer(net, bulk->peer) : NULL;
    if (peer)
        peer_fail(peer, status);
    if (bulk->nanoseconds)
        bulk->nanoseconds = clock_now() - bulk->nanoseconds;
    list_push_back(&net->finished, &bulk->link);
}

static ucp_request_param_t bulk_begin(net_t *net, bulk_t *bulk)
{
    bulk->net = net;
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .user_data = bulk,
        .memory_type = bulk->on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
#if UCP_API_VERSION >= UCP_VERSION(1, 13) /* older ones find it in their cache */
    if (bulk->registration) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        param.memh = (ucp_mem_h)bulk->registration;
    }
#endif
    return param;
}

static void on_bulk_sent(void *request, ucs_status_t status, void *bulk)
{
    bulk_finish(bulk, status);
    ucp_request_free(request);
}

void bulks_send(net_t *net, bulk_t *bulk, unsigned id, size_t header_size, uint32_t flags)
{
    bulk->header.net = net->header;
    bulk->header.net.number = bulk->ticket;
    ucp_request_param_t param = bulk_begin(net, bulk);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = flags;
    param.cb.send = on_bulk_sent;
    peer_t *peer = net_peer(net, bulk->peer);
    ucp_ep_h endpoint = peer ? peer_endpoint(peer) : NULL;
    if (!endpoint) {
        bulk_finish(bulk, UCS_ERR_UNREACHABLE);
        return;
    }
    ucs_status_ptr_t request =
        ucp_am_send_nbx(endpoint, id, &bulk->header, header_size, bulk->data, bulk->size, &param);
    if (!UCS_PTR_IS_PTR(request))
        bulk_finish(bulk, UCS_PTR_STATUS(request));
}

void net_send_bulk(net_t *net, bulk_t *bulk)
{
    peer_t *peer = net->survives ? net_peer(net, bulk->peer) : NULL;
    bulk->stage = peer ? BULK_TO_SEAL : BULK_PLAIN;
    if (peer) {
        peer->n_sending++;
        watch_begin(peer);
    }
    bulks_send(net, bulk, AM_BULK, sizeof bulk->header.net, UCP_AM_SEND_FLAG_RNDV);
}

bool net_expect(net_t *net, bulk_t *bulk)
{
    bulk->net = net;
    bulk->ticket = ++net->last_ticket;
    bulk->stage = BULK_PLAIN;
    bulk->is_exposed = false;
    peer_t *peer = net_peer(net, bulk->peer);
    if (!peer || !peer->is_added || peer->is_lost) {
        bulk_finish(bulk, UCS_ERR_UNREACHABLE);
        return true;
    }
    if (!map_add(&net->expected, bulk->ticket, bulk))
        return false;
    list_push_back(&peer->expected, &bulk->link);
    if (net->survives)
        watch_begin(peer);
    return true;
}

bulk_t *net_forget(net_t *net, uint32_t peer, uint64_t ticket)
{
    bulk_t *bulk = map_get(&net->expected, ticket);
    if (!bulk || bulk->peer != peer)
        return NULL;
    list_remove(&bulk->link);
    return map_remove(&net->expected, ticket);
}

static void end_receipt(bulk_t *bulk, ucs_status_t status)
{
    if (bulk->stage == BULK_UNSEALED && status == UCS_OK) {
        bulk->stage = BULK_RECEIVED;
        if (!net_peer(bulk->net, bulk->peer)->is_lost)
            return;
        status = UCS_ERR_CANCELED;
    }
    if (bulk->stage != BULK_PLAIN)
        list_remove(&bulk->link);
    bulk_finish(bulk, status);
}

static void on_bulk_received(void *request, ucs_status_t status, size_t size, void *bulk)
{
    (void)size;
    end_receipt(bulk, status);
    ucp_request_free(request);
}

void bulks_receive(net_t *net, bulk_t *bulk, void *descriptor)
{
    ucp_request_param_t param = bulk_begin(net, bulk);
    param.cb.recv_am = on_bulk_received;
    bulk->is_exposed = true;
    ucs_status_ptr_t request =
        ucp_am_recv_data_nbx(net->worker, descriptor, bulk->data, bulk->size, &param);
    if (!UCS_PTR_IS_PTR(request))
        end_receipt(bulk, UCS_PTR_STATUS(request));
}

AM_HANDLER(bulks_on_arrival)
{
    net_t *net = context;
    uint64_t ticket;
    peer_t *peer = traffic_authenticate(net, header, header_size, &ticket);
    bulk_t *bulk = peer ? net_forget(net, peer->id, ticket) : NULL;
    if (!bulk)
        return UCS_OK;
    bulk->nanoseconds = clock_now();
    /* UCX would abort on a buffer that is too small. */
    if (size != bulk->size || !(arrival->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) {
        bulk_finish(bulk, UCS_ERR_MESSAGE_TRUNCATED);
        return UCS_OK;
    }
    if (net->survives) {
        bulk->stage = BULK_UNSEALED;
        list_push_back(&peer->unsealed, &bulk->link);
    }
    bulks_receive(net, bulk, data);
    return UCS_OK;
}

AM_HANDLER(bulks_on_seal)
{
    (void)data, (void)size, (void)arrival;
    uint64_t ticket;
    peer_t *peer = traffic_authenticate(context, header, header_size, &ticket);
    if (!peer)
        return UCS_OK;
    LIST_EACH (link, &peer->unsealed) {
        bulk_t *bulk = CONTAINER_OF(link, bulk_t, link);
        if (bulk->ticket != ticket)
            continue;
        const bool is_received = bulk->stage == BULK_RECEIVED;
        bulk->stage = BULK_SEALED;
        peer->quiet_since = peer->net->awake;
        if (is_received)
            end_receipt(bulk, UCS_OK);
        break;
    }
    return UCS_OK;
}

void bulks_end(peer_t *peer)
{
    LIST_EACH (link, &peer->expected)
        bulk_finish(net_forget(peer->net, peer->id, CONTAINER_OF(link, bulk_t, link)->ticket),
                    UCS_ERR_CANCELED);
    LIST_EACH (link, &peer->unsealed) {
        bulk_t *bulk = CONTAINER_OF(link, bulk_t, link);
        if (bulk->stage == BULK_RECEIVED)
            end_receipt(bulk, UCS_ERR_CANCELED);
    }
}

static void seal(net_t *net, const bulk_t *bulk)
{
    peer_t *peer = net_peer(net, bulk->peer);
    peer->n_sending--;
    if (bulk->error)
        return;
    peer->quiet_since = net->awake;
    traffic_post(peer, AM_SEAL, bulk->ticket, NULL, 0);
}

bulk_t *net_next_finished(net_t *net)
{
    if (list_is_empty(&net->finished) || (net->survives && !list_is_empty(&net->failures)))
        return NULL;
    bulk_t *bulk = CONTAINER_OF(list_pop_front(&net->finished), bulk_t, link);
    if (bulk->stage == BULK_TO_SEAL)
        seal(net, bulk);
    return bulk;
}
