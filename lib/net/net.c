#include "base/clock.h"
#include "net/state.h"
#include "wire/messages.h"

#include <sched.h>

#define CLOSE_PATIENCE (2 * SECOND)

static ucs_status_t listen_to_all(net_t *net)
{
    static const ucp_am_recv_callback_t handlers[AM_COUNT] = {
        [AM_HELLO] = knock_on_hello,      [AM_REFUSAL] = knock_on_refusal,
        [AM_WELCOME] = knock_on_welcome,  [AM_BATCH] = traffic_on_batch,
        [AM_BULK] = bulks_on_arrival,     [AM_SEAL] = bulks_on_seal,
        [AM_PACKET] = packets_on_arrival, [AM_PROBE] = watch_on_probe,
        [AM_ECHO] = watch_on_echo};
    ucs_status_t status = UCS_OK;
    for (unsigned id = 0; id < AM_COUNT && status == UCS_OK; id++) {
        const ucp_am_handler_param_t param = {
            .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                          UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            .id = id,
            .flags = UCP_AM_FLAG_WHOLE_MSG,
            .cb = handlers[id],
            .arg = net};
        status = ucp_worker_set_am_recv_handler(net->worker, &param);
    }
    return status;
}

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
        status = listen_to_all(net);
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
    net->survives = config->survives;
    list_t *const lists[] = {&net->failures,  &net->letters, &net->packets,
                             &net->finished,  &net->parcels, &net->watched,
                             &net->owed_echo, &net->hellos,  &net->refusals};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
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
    /* CMA cancels nothing, and UCX aborts if it is closed in the middle of a copy. */
    enum { IDLE_TURNS = 32 }; /* a turn that moves a part of a copy may report no progress */
    const uint64_t copies_deadline = clock_now() + CLOSE_PATIENCE;
    for (unsigned idle = 0; net->survives && idle < IDLE_TURNS && clock_now() < copies_deadline;)
        idle = ucp_worker_progress(net->worker) ? 0 : idle + 1;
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
    map_free(&net->expected);
    free(net->spare_packet);
    knock_free(net);
    peers_free(net);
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

bool net_survives(const net_t *net)
{
    return net->survives;
}

bool net_progress(net_t *net)
{
    const bool progress = ucp_worker_progress(net->worker) != 0;
    if (!list_is_empty(&net->owed_echo))
        watch_send_echoes(net);
    return progress;
}

bool net_arm(net_t *net)
{
    return list_is_empty(&net->letters) && list_is_empty(&net->packets) &&
           list_is_empty(&net->finished) && list_is_empty(&net->failures) &&
           list_is_empty(&net->hellos) && list_is_empty(&net->owed_echo) &&
           ucp_worker_arm(net->worker) == UCS_OK;
}

int net_wakeup_fd(const net_t *net)
{
    return net->wakeup_fd;
}
