#include "base/clock.h"
#include "base/descriptors.h"
#include "net/state.h"
#include "wire/messages.h"

#include <sched.h>

#define CLOSE_PATIENCE (2 * SECOND)
#define REFUSED_FOR_TCP UCS_ERR_FIRST_ENDPOINT_FAILURE /* which UCX itself never reports */

static bool create_worker(net_t *net, fault_t *fault)
{
    ucp_context_attr_t abilities = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    net->moves_device_memory = ucp_context_query(net->context, &abilities) == UCS_OK &&
                               abilities.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ucp_worker_create(net->context, &params, &net->worker);
    if (status != UCS_OK) {
        net->worker = NULL;
        return ucx_explain(fault, "open its transports", status);
    }
    status = ucp_worker_get_address(net->worker, &net->address, &net->address_size);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(net->worker, &net->wakeup_fd);
    if (status == UCS_OK)
        status = traffic_listen(net);
    return status == UCS_OK || ucx_explain(fault, "listen", status);
}

net_t *net_open(const net_config_t *config, fault_t *fault)
{
    net_t *net = calloc(1, sizeof *net);
    if (!net) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    net->header =
        (net_header_t){.token = config->token, .version = WIRE_VERSION, .source = config->self};
    net->spare_packet = malloc(sizeof(packet_t) + NET_EAGER_MAX); /* it can do without */
    list_init(&net->failures);
    list_init(&net->letters);
    list_init(&net->packets);
    list_init(&net->finished);
    list_init(&net->parcels);
    ucx_set_quiet(true);
    if (!ucx_create_context(config, &net->context, fault) || !create_worker(net, fault)) {
        net_close(net);
        return NULL;
    }
    ucx_set_quiet(false);
    return net;
}

static void await_request(net_t *net, ucs_status_ptr_t request, uint64_t deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_now() < deadline)
        if (!ucp_worker_progress(net->worker))
            sched_yield();
    ucp_request_free(request);
}

/* The job has agreed to stop, so peers are leaving too, and may never answer a polite close. */
static void disconnect(net_t *net)
{
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    const uint64_t deadline = clock_now() + CLOSE_PATIENCE;
    for (size_t id = 0; id < net->peers_capacity; id++)
        if (net->peers[id] && net->peers[id]->endpoint)
            await_request(net, ucp_ep_close_nbx(net->peers[id]->endpoint, &force), deadline);
}

static void drop_packets(net_t *net)
{
    for (packet_t *packet; (packet = net_next_packet(net));)
        net_drop_packet(net, packet);
}

void net_close(net_t *net)
{
    if (!net)
        return;
    ucx_set_quiet(true);
    if (net->worker) {
        drop_packets(net);
        disconnect(net);
        drop_packets(net);
        if (net->address)
            ucp_worker_release_address(net->worker, net->address);
        ucp_worker_destroy(net->worker);
    }
    regions_free(net);
    if (net->context)
        ucx_destroy_context(net->context);
    traffic_free(net);
    free(net->spare_packet);
    for (size_t id = 0; id < net->peers_capacity; id++) {
        if (net->peers[id])
            free(net->peers[id]->address);
        free(net->peers[id]);
    }
    free(net->peers);
    free(net);
}

uint32_t net_self(const net_t *net)
{
    return net->header.source;
}

const void *net_address(const net_t *net, size_t *size)
{
    *size = net->address_size;
    return net->address;
}

bool net_moves_device_memory(const net_t *net)
{
    return net->moves_device_memory;
}

peer_t *net_peer(const net_t *net, uint32_t id)
{
    return id < net->peers_capacity ? net->peers[id] : NULL;
}

bool net_knows(const net_t *net, uint32_t peer)
{
    return net_peer(net, peer);
}

bool net_add_peer(net_t *net, uint32_t id, const void *address, size_t size, fault_t *fault)
{
    if (!ARRAY_RESERVE(net->peers, net->peers_capacity, (size_t)id + 1))
        return FAIL_NO_HEAP(fault);
    peer_t *peer = net->peers[id] = malloc(sizeof *peer);
    if (!peer)
        return FAIL_NO_HEAP(fault);
    *peer = (peer_t){.net = net, .id = id, .address = duplicate_bytes(address, size)};
    list_init(&peer->early);
    list_init(&peer->failure_link);
    return peer->address || FAIL_NO_HEAP(fault);
}

void peer_fail(peer_t *peer, ucs_status_t status)
{
    if (peer->status != UCS_OK)
        return;
    peer->status = status;
    list_push_back(&peer->net->failures, &peer->failure_link);
}

static void on_endpoint_error(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    peer_fail(peer, status);
}

ucp_ep_h peer_endpoint(peer_t *peer)
{
    if (!peer->endpoint && peer->status == UCS_OK) {
        const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                        .address = peer->address,
                                        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                        .err_handler = {on_endpoint_error, peer}};
        ucx_set_quiet(true);
        const ucs_status_t status = ucp_ep_create(peer->net->worker, &params, &peer->endpoint);
        ucx_set_quiet(false);
        if (status != UCS_OK) {
            peer->endpoint = NULL;
            peer_fail(peer, status);
        } else if (peer->refuses_tcp && net_tcp_use(peer->net, peer->id) != NET_TCP_UNUSED) {
            peer_fail(peer, REFUSED_FOR_TCP);
        }
    }
    return peer->status == UCS_OK ? peer->endpoint : NULL;
}

static void explain_failure(const peer_t *peer, fault_t *fault)
{
    if (peer->refuses_tcp && peer->status == REFUSED_FOR_TCP)
        fault_format(fault, GDRT_ERR_LOST, "only TCP leads there, and GDRT_ALLOW_TCP=no");
    else if (peer->endpoint)
        fault_format(fault, GDRT_ERR_LOST, "%s", ucs_status_string(peer->status));
    else
        ucx_explain(fault, "connect", peer->status);
}

bool net_connect(net_t *net, uint32_t id, fault_t *fault)
{
    peer_t *peer = net_peer(net, id);
    if (peer_endpoint(peer))
        return true;
    explain_failure(peer, fault);
    return false;
}

void net_refuse_tcp(net_t *net, uint32_t id)
{
    net_peer(net, id)->refuses_tcp = true;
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
    const peer_t *peer = CONTAINER_OF(link, peer_t, failure_link);
    const bool is_own = peer->status == UCS_ERR_NO_MEMORY;
    *id = is_own ? net_self(net) : peer->id;
    if (is_own)
        FAIL(fault, GDRT_ERR_MEMORY, "out of heap memory for its link with rank %u", peer->id);
    else
        explain_failure(peer, fault);
    return true;
}

bool net_progress(net_t *net)
{
    return ucp_worker_progress(net->worker) != 0;
}

bool net_arm(net_t *net)
{
    return list_is_empty(&net->letters) && list_is_empty(&net->packets) &&
           list_is_empty(&net->finished) && list_is_empty(&net->failures) &&
           ucp_worker_arm(net->worker) == UCS_OK;
}

int net_wakeup_fd(const net_t *net)
{
    return net->wakeup_fd;
}
