/* What the parts of net share: net.c holds the worker and peers.c its connections, traffic.c,
 * bulks.c and packets.c move data over them, watch.c notices silence, knock.c admits newcomers,
 * lanes.c and sockets.c tell what connections are made of, and ucx_setup.c configures UCX. */
#ifndef GDRT_NET_STATE_H
#define GDRT_NET_STATE_H

#include "base/map.h"
#include "net/net.h"

#include <ucp/api/ucp.h>

/* The first two keep their numbers and layouts in every version of the protocol. */
enum {
    AM_HELLO, /* the header's number is the size of an address; that follows, padded, and a body */
    AM_REFUSAL, /* the header has the hello's token; the reason follows, as text */
    AM_WELCOME,
    AM_BATCH,
    AM_BULK,
    AM_SEAL,
    AM_PACKET,
    AM_PROBE,
    AM_ECHO,
    AM_COUNT,
};

/* Reasons of our own for a peer's failure, which UCX itself never reports. */
#define REFUSED_FOR_TCP UCS_ERR_FIRST_ENDPOINT_FAILURE
#define FELL_SILENT ((ucs_status_t)(UCS_ERR_FIRST_ENDPOINT_FAILURE - 1))
#define CAME_TOO_EARLY ((ucs_status_t)(UCS_ERR_FIRST_ENDPOINT_FAILURE - 2))

enum { MOST_HELD = 64 << 20 }; /* bytes of letters from all the peers that have not been added */

typedef struct peer {
    net_t *net;
    uint32_t id;
    bool is_added, is_lost, is_cut_off, is_buried;
    bool refuses_tcp;
    void *address;
    ucp_ep_h endpoint;
    uint64_t batches_sent, batches_received;
    list_t early;        /* letters that overtook an earlier one, or wait for it to be added */
    size_t held;         /* bytes of the latter */
    ucs_status_t status; /* why it cannot be reached, or UCS_OK */
    list_t failure_link;
    list_t expected, unsealed; /* bulks from it that have not begun, and that have */
    size_t n_sending;

    list_t watch_link, echo_link;
    uint64_t batches_confirmed;
    uint64_t quiet_since; /* in waking time */
    bool is_probed, is_owed_echo;
} peer_t;

struct net {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_size;
    int wakeup_fd;
    bool moves_device_memory, survives;
    net_header_t header; /* all but its number */

    peer_t **peers;
    size_t peers_capacity;
    list_t failures; /* peers whose failure has not been reported */
    bool has_reported_shortage;
    uint64_t n_losses;
    size_t held;

    uint64_t liveness_timeout, last_tick;
    uint64_t awake; /* time, without the stretches in which this process was stopped */
    list_t watched, owed_echo;

    list_t hellos, refusals;
    size_t n_hellos, n_refusals;
    struct knock *knock; /* while it waits for the answer */

    list_t letters, packets, finished;
    list_t parcels;         /* batches that UCX is still reading */
    struct parcel *spare;   /* saves an allocation on each send */
    packet_t *spare_packet; /* a roomy one, since malloc is slow for its size */
    map_t expected;         /* bulk_t by ticket */
    uint64_t last_ticket;
    struct kept_region *regions;
    size_t n_regions, regions_capacity;
};

/* NULL for a peer that has never been heard of. */
static inline peer_t *net_peer(const net_t *net, uint32_t id)
{
    return id < net->peers_capacity ? net->peers[id] : NULL;
}

/* Makes one that is not added yet, if need be. NULL when out of memory. */
peer_t *peers_note(net_t *net, uint32_t id);
ucs_status_t endpoint_open(net_t *net, const void *address, ucp_err_handler_t on_error,
                           ucp_ep_h *endpoint);
/* Never waits for the other end. Not from inside UCX. */
void endpoint_abort(net_t *net, ucp_ep_h endpoint);
/* NULL if the peer has failed, now or earlier, or has not been added. */
ucp_ep_h peer_endpoint(peer_t *peer);
void peer_fail(peer_t *peer, ucs_status_t status);
void peer_explain_failure(const peer_t *peer, fault_t *fault);
void peers_free(net_t *net);

/* Shuts down the TCP sockets that an endpoint has. */
void sockets_shut_down(int wakeup_fd, ucp_ep_h endpoint);

#define AM_HANDLER(name)                                                                           \
    ucs_status_t name(void *context, const void *header, size_t header_size, void *data,           \
                      size_t size, const ucp_am_recv_param_t *arrival)

static inline bool is_same_token(const net_token_t *one, const net_token_t *other)
{
    return !((one->words[0] ^ other->words[0]) | (one->words[1] ^ other->words[1]));
}

/* The sender, if it has proved that it belongs to this job and has not been cut off. It may not
 * have been added yet. `header` need not be aligned. */
peer_t *traffic_authenticate(net_t *net, const void *header, size_t size, uint64_t *number);
/* An eager message. Leaves `body` empty, which may be NULL. */
void traffic_post(peer_t *peer, unsigned id, uint64_t number, writer_t *body, uint32_t flags);
/* For free(); NULL when out of memory. */
letter_t *letter_new(uint32_t from, uint64_t number, const void *data, size_t size);
/* For a peer that has just been added. */
void traffic_release_letters(peer_t *peer);
void traffic_drop_letters(peer_t *peer);
AM_HANDLER(traffic_on_batch);
void traffic_free(net_t *net);

/* These end with the bulk in `finished`. */
void bulks_send(net_t *net, bulk_t *bulk, unsigned id, size_t header_size, uint32_t flags);
void bulks_receive(net_t *net, bulk_t *bulk, void *descriptor);
/* Ends those from a lost peer that UCX will not. */
void bulks_end(peer_t *peer);
AM_HANDLER(bulks_on_arrival);
AM_HANDLER(bulks_on_seal);

AM_HANDLER(packets_on_arrival);

/* Something now waits for the peer. */
void watch_begin(peer_t *peer);
/* Not from inside UCX. */
void watch_send_echoes(net_t *net);
AM_HANDLER(watch_on_probe);
AM_HANDLER(watch_on_echo);

AM_HANDLER(knock_on_hello);
AM_HANDLER(knock_on_welcome);
AM_HANDLER(knock_on_refusal);
/* Closes the links of those that were refused, once they have gone or have had time to. */
void knock_tidy(net_t *net);
void knock_free(net_t *net);

void regions_free(net_t *net);

bool ucx_create_context(const net_config_t *config, ucp_context_h *context, fault_t *fault);
void ucx_destroy_context(ucp_context_h context);
/* For the lines that are logged. */
void ucx_set_rank(uint32_t rank);
/* While quiet, UCX's complaints are kept for ucx_explain and not logged. */
void ucx_set_quiet(bool quiet);
/* Sets a fault from a status and the first thing that UCX has logged since it became quiet. */
bool ucx_explain(fault_t *fault, const char *action, ucs_status_t status);

#endif
