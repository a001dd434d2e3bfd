/* A peer's life: it is heard of, added, connected, and perhaps lost. Its record stays to the end,
 * since ids are never used again and UCX may still call back about it. */
#include "base/descriptors.h"
#include "base/text.h"
#include "net/state.h"
#include "wire/messages.h"

peer_t *peers_note(net_t *net, uint32_t id)
{
    if (!ARRAY_RESERVE(net->peers, net->peers_capacity, (size_t)id + 1))
        return NULL;
    if (net->peers[id])
        return net->peers[id];
    peer_t *peer = net->peers[id] = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (peer_t){.net = net, .id = id};
    list_t *const lists[] = {&peer->early,    &peer->failure_link, &peer->expected,
                             &peer->unsealed, &peer->watch_link,   &peer->echo_link};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    return peer;
}

void peers_free(net_t *net)
{
    for (size_t id = 0; id < net->peers_capacity; id++) {
        if (net->peers[id])
            free(net->peers[id]->address);
        free(net->peers[id]);
    }
    free(net->peers);
}

bool net_knows(const net_t *net, uint32_t id)
{
    const peer_t *peer = net_peer(net, id);
    return peer && peer->is_added && !peer->is_cut_off;
}

bool net_add_peer(net_t *net, uint32_t id, const void *address, size_t size, fault_t *fault)
{
    if (id >= WIRE_MAX_PEERS || !size)
        return FAIL(fault, GDRT_ERR_INVALID, "rank %u is out of range, or has no address", id);
    peer_t *peer = peers_note(net, id);
    if (peer && peer->is_cut_off)
        return true;
    if (peer && peer->is_added)
        return FAIL(fault, GDRT_ERR_INVALID, "rank %u is known already", id);
    if (!peer || !(peer->address = duplicate_bytes(address, size)))
        return FAIL_NO_HEAP(fault);
    peer->is_added = true;
    traffic_release_letters(peer);
    if (peer->status != UCS_OK)
        list_push_back(&net->failures, &peer->failure_link);
    else if (peer->is_owed_echo)
        list_push_back(&net->owed_echo, &peer->echo_link);
    return true;
}

void peer_fail(peer_t *peer, ucs_status_t status)
{
    if (peer->status != UCS_OK)
        return;
    peer->status = status;
    if (peer->is_added)
        list_push_back(&peer->net->failures, &peer->failure_link);
}

static void on_endpoint_error(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    peer_fail(peer, status);
}

ucs_status_t endpoint_open(net_t *net, const void *address, ucp_err_handler_t on_error,
                           ucp_ep_h *endpoint)
{
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = address,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = on_error};
    ucx_set_quiet(true);
    const ucs_status_t status = ucp_ep_create(net->worker, &params, endpoint);
    ucx_set_quiet(false);
    if (status != UCS_OK)
        *endpoint = NULL;
    return status;
}

void endpoint_abort(net_t *net, ucp_ep_h endpoint)
{
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    sockets_shut_down(net->wakeup_fd, endpoint);
    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint, &force);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
}

ucp_ep_h peer_endpoint(peer_t *peer)
{
    if (!peer->endpoint && peer->status == UCS_OK && peer->is_added) {
        const ucs_status_t status =
            endpoint_open(peer->net, peer->address, (ucp_err_handler_t){on_endpoint_error, peer},
                          &peer->endpoint);
        if (status != UCS_OK)
            peer_fail(peer, status);
        else if (peer->refuses_tcp && net_tcp_use(peer->net, peer->id) != NET_TCP_UNUSED)
            peer_fail(peer, REFUSED_FOR_TCP);
    }
    return peer->status == UCS_OK ? peer->endpoint : NULL;
}

void peer_explain_failure(const peer_t *peer, fault_t *fault)
{
    if (peer->status == REFUSED_FOR_TCP)
        fault_format(fault, GDRT_ERR_LOST, "only TCP leads there, and GDRT_ALLOW_TCP=no");
    else if (peer->status == FELL_SILENT)
        fault_format(fault, GDRT_ERR_LOST,
                     "it has not answered for %g s; it is stopped or cut off, or "
                     "GDRT_LIVENESS_TIMEOUT is too short",
                     (double)peer->net->liveness_timeout / 1e9);
    else if (peer->status == CAME_TOO_EARLY)
        fault_format(fault, GDRT_ERR_LOST, "over %s of mail came before rank 0 had introduced it",
                     size_text(MOST_HELD).text);
    else if (peer->endpoint || peer->is_lost)
        fault_format(fault, GDRT_ERR_LOST, "%s", ucs_status_string(peer->status));
    else
        ucx_explain(fault, "connect", peer->status);
}

bool net_connect(net_t *net, uint32_t id, fault_t *fault)
{
    peer_t *peer = net_peer(net, id);
    if (peer_endpoint(peer))
        return true;
    peer_explain_failure(peer, fault);
    return false;
}

void net_refuse_tcp(net_t *net, uint32_t id)
{
    net_peer(net, id)->refuses_tcp = true;
}

static void sever(peer_t *peer)
{
    if (peer->is_lost)
        return;
    peer->is_lost = true;
    peer->net->n_losses++;
    if (peer->status == UCS_OK)
        peer->status = UCS_ERR_CANCELED;
    list_remove(&peer->failure_link);
    list_remove(&peer->watch_link);
    list_remove(&peer->echo_link);
    if (peer->endpoint)
        endpoint_abort(peer->net, peer->endpoint);
    peer->endpoint = NULL;
    free(peer->address);
    peer->address = NULL;
    bulks_end(peer);
}

bool net_cut_off(net_t *net, uint32_t id)
{
    peer_t *peer = id < WIRE_MAX_PEERS ? peers_note(net, id) : NULL;
    if (!peer)
        return false;
    peer->is_cut_off = true;
    traffic_drop_letters(peer);
    LIST_EACH (link, &net->packets) {
        packet_t *packet = CONTAINER_OF(link, packet_t, link);
        if (packet->from == id) {
            list_remove(link);
            net_drop_packet(net, packet);
        }
    }
    sever(peer);
    return true;
}

bool net_bury(net_t *net, uint32_t id)
{
    if (!net_cut_off(net, id))
        return false;
    net_peer(net, id)->is_buried = true;
    return true;
}

bool net_has_lost(const net_t *net, uint32_t id)
{
    const peer_t *peer = net_peer(net, id);
    return peer && peer->is_lost;
}

uint64_t net_loss_count(const net_t *net)
{
    return net->n_losses;
}

/* Older versions of UCX call a reset a timeout, which proves nothing. */
bool net_may_write(const net_t *net, uint32_t id)
{
    const peer_t *peer = net_peer(net, id);
    return peer && !peer->is_buried && peer->status != UCS_ERR_CONNECTION_RESET;
}

/* A peer that cannot be reached for want of a descriptor is not to blame. UCX may have been told to
 * log nothing, so the descriptors are counted too. */
static bool has_shortage(const net_t *net)
{
    return net_lacks_descriptors() ||
           (!list_is_empty(&net->failures) && !descriptors_have_room(DESCRIPTORS_FEW));
}

bool net_next_failure(net_t *net, uint32_t *id, fault_t *fault)
{
    if (!net->has_reported_shortage && has_shortage(net)) {
        net->has_reported_shortage = true;
        *id = net_self(net);
        descriptors_explain(fault, "its connections to other ranks");
        return true;
    }
    list_t *link = list_pop_front(&net->failures);
    if (!link)
        return false;
    peer_t *peer = CONTAINER_OF(link, peer_t, failure_link);
    const bool is_own = peer->status == UCS_ERR_NO_MEMORY;
    *id = is_own ? net_self(net) : peer->id;
    if (is_own)
        FAIL(fault, GDRT_ERR_MEMORY, "out of heap memory for its link with rank %u", peer->id);
    else
        peer_explain_failure(peer, fault);
    if (net->survives)
        sever(peer);
    return true;
}
