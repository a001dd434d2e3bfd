/* Batches travel as eager active messages, and bulk data as rendezvous ones. */
#include "base/clock.h"
#include "net/state.h"
#include "wire/messages.h"

enum { LARGEST_SPARE = 1 << 20 };

typedef struct parcel {
    list_t link;
    peer_t *peer;
    net_header_t header;
    writer_t batch;
} parcel_t;

peer_t *traffic_authenticate(const net_t *net, const void *bytes, uint64_t *number)
{
    net_header_t header;
    memcpy(&header, bytes, sizeof header);
    const net_token_t *token = &net->header.token;
    if (((header.token.words[0] ^ token->words[0]) | (header.token.words[1] ^ token->words[1])) ||
        header.version != WIRE_VERSION)
        return NULL;
    *number = header.number;
    return net_peer(net, header.source);
}

/* UCX promises no order. */
static void file_letter(peer_t *peer, letter_t *letter)
{
    list_t *before = peer->early.prev;
    while (before != &peer->early && CONTAINER_OF(before, letter_t, link)->number > letter->number)
        before = before->prev;
    list_push_front(before, &letter->link);
    while (!list_is_empty(&peer->early) &&
           CONTAINER_OF(peer->early.next, letter_t, link)->number == peer->batches_received) {
        list_push_back(&peer->net->letters, list_pop_front(&peer->early));
        peer->batches_received++;
    }
}

static ucs_status_t on_batch(void *net, const void *header, size_t header_size, void *data,
                             size_t size, const ucp_am_recv_param_t *param)
{
    uint64_t number;
    peer_t *peer =
        header_size == sizeof(net_header_t) ? traffic_authenticate(net, header, &number) : NULL;
    if (!peer)
        return UCS_OK;
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV || number < peer->batches_received) {
        peer_fail(peer, UCS_ERR_INVALID_PARAM);
        return UCS_OK;
    }
    letter_t *letter = malloc(sizeof *letter + size);
    if (!letter) {
        peer_fail(peer, UCS_ERR_NO_MEMORY);
        return UCS_OK;
    }
    *letter = (letter_t){.from = peer->id, .number = number, .size = size};
    copy_bytes(letter->data, data, size);
    file_letter(peer, letter);
    return UCS_OK;
}

letter_t *net_next_letter(net_t *net)
{
    list_t *link = list_pop_front(&net->letters);
    return link ? CONTAINER_OF(link, letter_t, link) : NULL;
}

static void parcel_free(parcel_t *parcel)
{
    if (parcel)
        writer_free(&parcel->batch);
    free(parcel);
}

static void parcel_sent(parcel_t *parcel, ucs_status_t status)
{
    net_t *net = parcel->peer->net;
    list_remove(&parcel->link);
    if (status != UCS_OK)
        peer_fail(parcel->peer, status);
    if (net->spare || parcel->batch.capacity > LARGEST_SPARE) {
        parcel_free(parcel);
    } else {
        parcel->batch.size = 0;
        net->spare = parcel;
    }
}

static void on_parcel_sent(void *request, ucs_status_t status, void *parcel)
{
    parcel_sent(parcel, status);
    ucp_request_free(request);
}

void net_send_batch(net_t *net, uint32_t id, writer_t *batch)
{
    peer_t *peer = net_peer(net, id);
    ucp_ep_h endpoint = peer ? peer_endpoint(peer) : NULL;
    parcel_t *parcel = !endpoint ? NULL : net->spare ? net->spare : calloc(1, sizeof *parcel);
    if (!parcel) {
        if (endpoint)
            peer_fail(peer, UCS_ERR_NO_MEMORY);
        batch->size = 0;
        return;
    }
    net->spare = NULL;
    const writer_t empty = parcel->batch;
    *parcel = (parcel_t){.peer = peer, .header = net->header, .batch = *batch};
    *batch = empty;
    parcel->header.number = peer->batches_sent++;
    list_push_back(&net->parcels, &parcel->link);
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .cb.send = on_parcel_sent,
        .user_data = parcel,
        .memory_type = UCS_MEMORY_TYPE_HOST};
    ucs_status_ptr_t request =
        ucp_am_send_nbx(endpoint, AM_BATCH, &parcel->header, sizeof parcel->header,
                        parcel->batch.data, parcel->batch.size, &param);
    if (!UCS_PTR_IS_PTR(request))
        parcel_sent(parcel, UCS_PTR_STATUS(request));
}

static void bulk_finish(bulk_t *bulk, ucs_status_t status)
{
    bulk->error = status == UCS_OK ? NULL : ucs_status_string(status);
    peer_t *peer = bulk->error && bulk->is_vital ? net_peer(bulk->net, bulk->peer) : NULL;
    if (peer)
        peer_fail(peer, status);
    if (bulk->nanoseconds)
        bulk->nanoseconds = clock_now() - bulk->nanoseconds;
    list_push_back(&bulk->net->finished, &bulk->link);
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

void traffic_send(net_t *net, bulk_t *bulk, unsigned id, size_t header_size, uint32_t flags)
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
    traffic_send(net, bulk, AM_BULK, sizeof bulk->header.net, UCP_AM_SEND_FLAG_RNDV);
}

bool net_expect(net_t *net, bulk_t *bulk)
{
    bulk->net = net;
    bulk->ticket = ++net->last_ticket;
    return map_add(&net->expected, bulk->ticket, bulk);
}

bulk_t *net_forget(net_t *net, uint32_t peer, uint64_t ticket)
{
    const bulk_t *bulk = map_get(&net->expected, ticket);
    return bulk && bulk->peer == peer ? map_remove(&net->expected, ticket) : NULL;
}

static void on_bulk_received(void *request, ucs_status_t status, size_t size, void *bulk)
{
    (void)size;
    bulk_finish(bulk, status);
    ucp_request_free(request);
}

void traffic_receive(net_t *net, bulk_t *bulk, void *descriptor)
{
    ucp_request_param_t param = bulk_begin(net, bulk);
    param.cb.recv_am = on_bulk_received;
    ucs_status_ptr_t request =
        ucp_am_recv_data_nbx(net->worker, descriptor, bulk->data, bulk->size, &param);
    if (!UCS_PTR_IS_PTR(request))
        bulk_finish(bulk, UCS_PTR_STATUS(request));
}

static ucs_status_t on_bulk(void *context, const void *header, size_t header_size, void *descriptor,
                            size_t size, const ucp_am_recv_param_t *arrival)
{
    net_t *net = context;
    uint64_t ticket;
    const peer_t *peer =
        header_size == sizeof(net_header_t) ? traffic_authenticate(net, header, &ticket) : NULL;
    bulk_t *bulk = peer ? net_forget(net, peer->id, ticket) : NULL;
    if (!bulk)
        return UCS_OK;
    bulk->nanoseconds = clock_now();
    /* UCX would abort on a buffer that is too small. */
    if (size != bulk->size || !(arrival->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        bulk_finish(bulk, UCS_ERR_MESSAGE_TRUNCATED);
    else
        traffic_receive(net, bulk, descriptor);
    return UCS_OK;
}

bulk_t *net_next_finished(net_t *net)
{
    list_t *link = list_pop_front(&net->finished);
    return link ? CONTAINER_OF(link, bulk_t, link) : NULL;
}

static ucs_status_t listen_for(net_t *net, unsigned id, ucp_am_recv_callback_t callback)
{
    const ucp_am_handler_param_t param = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = id,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = callback,
        .arg = net};
    return ucp_worker_set_am_recv_handler(net->worker, &param);
}

ucs_status_t traffic_listen(net_t *net)
{
    ucs_status_t status = listen_for(net, AM_BATCH, on_batch);
    if (status == UCS_OK)
        status = listen_for(net, AM_BULK, on_bulk);
    return status == UCS_OK ? listen_for(net, AM_PACKET, packets_on_arrival) : status;
}

static void free_letters(list_t *letters)
{
    for (list_t *link; (link = list_pop_front(letters));)
        free(CONTAINER_OF(link, letter_t, link));
}

void traffic_free(net_t *net)
{
    free_letters(&net->letters);
    for (size_t id = 0; id < net->peers_capacity; id++)
        if (net->peers[id])
            free_letters(&net->peers[id]->early);
    for (list_t *link; (link = list_pop_front(&net->parcels));)
        parcel_free(CONTAINER_OF(link, parcel_t, link));
    parcel_free(net->spare);
    map_free(&net->expected);
}
