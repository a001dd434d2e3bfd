/* Batches, and whatever else travels as eager active messages. */
#include "net/state.h"
#include "wire/messages.h"

enum { LARGEST_SPARE = 1 << 20 };

typedef struct parcel {
    list_t link;
    peer_t *peer;
    net_header_t header;
    writer_t batch;
} parcel_t;

peer_t *traffic_authenticate(net_t *net, const void *bytes, size_t size, uint64_t *number)
{
    net_header_t header;
    if (size != sizeof header)
        return NULL;
    memcpy(&header, bytes, sizeof header);
    if (!is_same_token(&header.token, &net->header.token) || header.version != WIRE_VERSION)
        return NULL;
    *number = header.number;
    peer_t *peer = net_peer(net, header.source);
    if (!peer && net->survives && header.source < WIRE_MAX_PEERS && header.source != net_self(net))
        peer = peers_note(net, header.source);
    return peer && !peer->is_cut_off ? peer : NULL;
}

static void deliver(peer_t *peer)
{
    while (!list_is_empty(&peer->early) &&
           CONTAINER_OF(peer->early.next, letter_t, link)->number == peer->batches_received) {
        list_push_back(&peer->net->letters, list_pop_front(&peer->early));
        peer->batches_received++;
    }
}

/* UCX promises no order. */
static void file_letter(peer_t *peer, letter_t *letter)
{
    list_t *before = peer->early.prev;
    while (before != &peer->early && CONTAINER_OF(before, letter_t, link)->number > letter->number)
        before = before->prev;
    list_push_front(before, &letter->link);
    if (peer->is_added)
        deliver(peer);
}

static bool make_room_to_hold(peer_t *peer, size_t size)
{
    const size_t cost = sizeof(letter_t) + size;
    if (cost > MOST_HELD - peer->net->held)
        peer_fail(peer, CAME_TOO_EARLY);
    if (peer->status != UCS_OK)
        return false;
    peer->held += cost;
    peer->net->held += cost;
    return true;
}

static void stop_holding(peer_t *peer)
{
    peer->net->held -= peer->held;
    peer->held = 0;
}

void traffic_release_letters(peer_t *peer)
{
    stop_holding(peer);
    deliver(peer);
}

letter_t *letter_new(uint32_t from, uint64_t number, const void *data, size_t size)
{
    letter_t *letter = malloc(sizeof *letter + size);
    if (letter) {
        *letter = (letter_t){.from = from, .number = number, .size = size};
        copy_bytes(letter->data, data, size);
    }
    return letter;
}

AM_HANDLER(traffic_on_batch)
{
    uint64_t number;
    peer_t *peer = traffic_authenticate(context, header, header_size, &number);
    if (!peer || (!peer->is_added && !make_room_to_hold(peer, size)))
        return UCS_OK;
    if (arrival->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV || number < peer->batches_received) {
        peer_fail(peer, UCS_ERR_INVALID_PARAM);
        return UCS_OK;
    }
    letter_t *letter = letter_new(peer->id, number, data, size);
    if (letter)
        file_letter(peer, letter);
    else
        peer_fail(peer, UCS_ERR_NO_MEMORY);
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

/* NULL if the peer has failed. */
static parcel_t *parcel_new(peer_t *peer, uint64_t number, writer_t *body)
{
    net_t *net = peer->net;
    if (!peer_endpoint(peer))
        return NULL;
    parcel_t *parcel = net->spare ? net->spare : calloc(1, sizeof *parcel);
    if (!parcel) {
        peer_fail(peer, UCS_ERR_NO_MEMORY);
        return NULL;
    }
    net->spare = NULL;
    const writer_t empty = parcel->batch;
    *parcel = (parcel_t){.peer = peer, .header = net->header, .batch = body ? *body : empty};
    if (body)
        *body = empty;
    parcel->header.number = number;
    list_push_back(&net->parcels, &parcel->link);
    return parcel;
}

void traffic_post(peer_t *peer, unsigned id, uint64_t number, writer_t *body, uint32_t flags)
{
    parcel_t *parcel = parcel_new(peer, number, body);
    if (!parcel) {
        if (body)
            body->size = 0;
        return;
    }
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .flags = UCP_AM_SEND_FLAG_EAGER | flags,
        .cb.send = on_parcel_sent,
        .user_data = parcel,
        .memory_type = UCS_MEMORY_TYPE_HOST};
    ucs_status_ptr_t request =
        ucp_am_send_nbx(peer->endpoint, id, &parcel->header, sizeof parcel->header,
                        parcel->batch.data, parcel->batch.size, &param);
    if (!UCS_PTR_IS_PTR(request))
        parcel_sent(parcel, UCS_PTR_STATUS(request));
}

void net_send_batch(net_t *net, uint32_t id, writer_t *batch)
{
    peer_t *peer = net_peer(net, id);
    if (!peer || !peer->is_added) {
        batch->size = 0;
        return;
    }
    traffic_post(peer, AM_BATCH, peer->batches_sent++, batch, 0);
    if (net->survives)
        watch_begin(peer);
}

static void free_letters(list_t *letters)
{
    for (list_t *link; (link = list_pop_front(letters));)
        free(CONTAINER_OF(link, letter_t, link));
}

void traffic_drop_letters(peer_t *peer)
{
    stop_holding(peer);
    free_letters(&peer->early);
    LIST_EACH (link, &peer->net->letters) {
        letter_t *letter = CONTAINER_OF(link, letter_t, link);
        if (letter->from == peer->id) {
            list_remove(link);
            free(letter);
        }
    }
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
}
