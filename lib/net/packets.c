/* An exchange's packets, which arrive unasked, and memory that is registered for them. A large
 * packet's bytes stay with its sender until its receiver knows where they belong. */
#include "base/journal.h"
#include "net/state.h"

enum { HEADER_SIZE = sizeof(net_header_t) + sizeof(wire_label_t) };

void net_send_packet(net_t *net, bulk_t *bulk, size_t rider_size)
{
    bulk->stage = BULK_PLAIN;
    const bool is_eager = bulk->header.label.type == PACKET_CENSUS ||
                          (bulk->size <= NET_EAGER_MAX && !bulk->on_device);
    bulks_send(net, bulk, AM_PACKET, HEADER_SIZE + rider_size,
               is_eager ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV);
}

/* For a rendezvous, `bytes` is UCX's descriptor. */
static bool file_packet(peer_t *peer, const wire_label_t *label, const void *bytes, size_t size,
                        bool is_rendezvous)
{
    enum { QUICKLY_ALLOCATED = 512 };
    net_t *net = peer->net;
    const size_t n_bytes = is_rendezvous ? 0 : size;
    const bool takes_spare =
        n_bytes > QUICKLY_ALLOCATED && n_bytes <= NET_EAGER_MAX && net->spare_packet;
    packet_t *packet = takes_spare ? net->spare_packet : malloc(sizeof *packet + n_bytes);
    if (!packet) {
        peer_fail(peer, UCS_ERR_NO_MEMORY);
        return false;
    }
    if (takes_spare)
        net->spare_packet = NULL;
    *packet = (packet_t){.from = peer->id,
                         .label = *label,
                         .size = size,
                         .is_roomy = takes_spare,
                         .rendezvous = is_rendezvous ? (void *)bytes : NULL};
    copy_bytes(packet->bytes, bytes, n_bytes);
    list_push_back(&net->packets, &packet->link);
    return true;
}

AM_HANDLER(packets_on_arrival)
{
    uint64_t unused;
    peer_t *peer = header_size >= HEADER_SIZE
                       ? traffic_authenticate(context, header, sizeof(net_header_t), &unused)
                       : NULL;
    if (!peer || !peer->is_added)
        return UCS_OK;
    wire_label_t label;
    memcpy(&label, (const char *)header + sizeof(net_header_t), sizeof label);
    const bool is_rendezvous = arrival->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    const bool is_held = file_packet(peer, &label, data, size, is_rendezvous) && is_rendezvous;
    if (header_size > HEADER_SIZE) {
        label.type = PACKET_CENSUS;
        label.offset = 0;
        file_packet(peer, &label, (const char *)header + HEADER_SIZE, header_size - HEADER_SIZE,
                    false);
    }
    return is_held ? UCS_INPROGRESS : UCS_OK;
}

packet_t *net_next_packet(net_t *net)
{
    list_t *link = list_pop_front(&net->packets);
    return link ? CONTAINER_OF(link, packet_t, link) : NULL;
}

void net_receive_packet(net_t *net, packet_t *packet, bulk_t *bulk)
{
    bulk->stage = BULK_PLAIN;
    bulk->nanoseconds = journal_clock();
    bulks_receive(net, bulk, packet->rendezvous);
    free(packet);
}

void net_drop_packet(net_t *net, packet_t *packet)
{
    if (packet->rendezvous)
        ucp_am_data_release(net->worker, packet->rendezvous);
    if (packet->is_roomy)
        net->spare_packet = packet;
    else
        free(packet);
}

registration_t *net_register(net_t *net, const void *data, size_t size, bool on_device,
                             fault_t *fault)
{
    const ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = (void *)data,
        .length = size,
        .memory_type = on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    ucp_mem_h handle;
    const ucs_status_t status = ucp_mem_map(net->context, &params, &handle);
    if (status == UCS_OK)
        return (registration_t *)handle;
    FAIL(fault, GDRT_ERR_SYSTEM, "UCX cannot register %zu bytes: %s; check `ulimit -l`", size,
         ucs_status_string(status));
    return NULL;
}

void net_unregister(net_t *net, registration_t *registration)
{
    ucp_mem_unmap(net->context, (ucp_mem_h)registration);
}
