/* What the parts of net share: net.c holds connections, traffic.c and packets.c move data over
 * them, lanes.c tells what they are made of, and ucx_setup.c configures UCX. */
#ifndef GDRT_NET_STATE_H
#define GDRT_NET_STATE_H

#include "base/map.h"
#include "net/net.h"

#include <ucp/api/ucp.h>

enum { AM_BATCH, AM_BULK, AM_PACKET };

typedef struct peer {
    net_t *net;
    uint32_t id;
    void *address;
    ucp_ep_h endpoint;
    bool refuses_tcp;
    uint64_t batches_sent, batches_received;
    list_t early;        /* letters that overtook an earlier one, in order */
    ucs_status_t status; /* why it cannot be reached, or UCS_OK */
    list_t failure_link;
} peer_t;

struct net {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_size;
    int wakeup_fd;
    bool moves_device_memory;
    net_header_t header; /* all but its number */

    peer_t **peers;
    size_t peers_capacity;
    list_t failures; /* peers whose failure has not been reported */
    bool has_reported_shortage;

    list_t letters, packets, finished;
    list_t parcels;         /* batches that UCX is still reading */
    struct parcel *spare;   /* saves an allocation on each send */
    packet_t *spare_packet; /* a roomy one, since malloc is slow for its size */
    map_t expected;         /* bulk_t by ticket */
    uint64_t last_ticket;
    struct kept_region *regions;
    size_t n_regions, regions_capacity;
};

/* NULL for a peer that was never added. */
peer_t *net_peer(const net_t *net, uint32_t id);
/* NULL if the peer has failed, now or earlier. */
ucp_ep_h peer_endpoint(peer_t *peer);
void peer_fail(peer_t *peer, ucs_status_t status);

/* The sender, if it has proved that it belongs to this job. `header` need not be aligned. */
peer_t *traffic_authenticate(const net_t *net, const void *header, uint64_t *number);
/* These end with the bulk in `finished`. */
void traffic_send(net_t *net, bulk_t *bulk, unsigned id, size_t header_size, uint32_t flags);
void traffic_receive(net_t *net, bulk_t *bulk, void *descriptor);
ucs_status_t packets_on_arrival(void *net, const void *header, size_t header_size, void *data,
                                size_t size, const ucp_am_recv_param_t *arrival);
ucs_status_t traffic_listen(net_t *net);
void traffic_free(net_t *net);
void regions_free(net_t *net);

bool ucx_create_context(const net_config_t *config, ucp_context_h *context, fault_t *fault);
void ucx_destroy_context(ucp_context_h context);
/* While quiet, UCX's complaints are kept for ucx_explain and not logged. */
void ucx_set_quiet(bool quiet);
/* Sets a fault from a status and the first thing that UCX has logged since it became quiet. */
bool ucx_explain(fault_t *fault, const char *action, ucs_status_t status);

#endif
