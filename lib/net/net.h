/* Messages and bulk data between peers, over UCX active messages.
 *
 * Not thread-safe: loop.h supplies the lock. Nothing here calls back from inside UCX; letters and
 * finished transfers wait in queues until they are asked for. */
#ifndef GDRT_NET_NET_H
#define GDRT_NET_NET_H

#include "base/fault.h"
#include "base/list.h"
#include "wire/codec.h"
#include "wire/packets.h"

typedef struct net net_t;

/* A job's secret. Whatever arrives without it is dropped. */
typedef struct net_token {
    uint64_t words[2];
} net_token_t;

#define NET_NO_ID UINT32_MAX

typedef struct net_config {
    uint32_t self; /* NET_NO_ID for a process that is going to knock */
    net_token_t token;
    const char *devices; /* from interfaces_choose */
    uint32_t expected_peers;
    bool avoids_tcp; /* as a second rail beside an RDMA card */
    /* The job outlives its peers. Local messages then avoid UCX's shared-memory queue, which a
     * dying sender can wedge, and a peer fails with any of its transfers. */
    bool survives;
} net_config_t;

/* Starts every active message, and is the same in every version of the protocol. */
typedef struct net_header {
    net_token_t token;
    uint32_t version;
    uint32_t source;
    uint64_t number; /* a batch's place in its sender's sequence, or a transfer's ticket */
} net_header_t;

/* A batch of messages that has arrived. Free it with free(). */
typedef struct letter {
    list_t link;
    uint32_t from;
    uint64_t number;
    size_t size;
    uint64_t data[];
} letter_t;

/* A message of an exchange that has arrived. Receive it or drop it. */
typedef struct packet {
    list_t link;
    uint32_t from;
    wire_label_t label;
    size_t size;
    bool is_roomy;    /* enough for any eager piece */
    void *rendezvous; /* if its bytes are still with the sender */
    uint64_t bytes[]; /* otherwise */
} packet_t;

typedef struct registration registration_t;

/* One transfer. The caller fills in the first group, and keeps the struct and the
 * buffer alive until net_next_finished returns it or net_forget takes it back. */
typedef struct bulk {
    uint32_t peer;
    uint64_t ticket; /* chosen by net_expect, and given to net_send_bulk */
    void *data;
    size_t size;
    bool on_device;
    bool is_vital;                /* if it fails, its peer counts as failed */
    registration_t *registration; /* that covers the data, or NULL */
    void (*finished)(struct bulk *bulk);

    const char *error;    /* NULL on success */
    uint64_t nanoseconds; /* that an expected transfer took; zero it first */
    bool is_exposed;      /* its peer has been free to write to the buffer */

    list_t link;
    net_t *net;
    enum bulk_stage { BULK_PLAIN, BULK_TO_SEAL, BULK_UNSEALED, BULK_RECEIVED, BULK_SEALED } stage;
    struct {
        net_header_t net;
        wire_label_t label; /* these two only of a packet */
        uint64_t rider[WIRE_MAX_RIDER / sizeof(uint64_t)];
    } header;
} bulk_t;

net_t *net_open(const net_config_t *config, fault_t *fault);
/* After net_open: the devices and transports that were asked for and are missing, or "". */
void net_unmet_settings(char warning[FAULT_TEXT_MAX], bool user_named_devices);
/* Drops whatever is still in transit. Accepts NULL. */
void net_close(net_t *net);

uint32_t net_self(const net_t *net);
const void *net_address(const net_t *net, size_t *size);
/* Whether UCX can be given CUDA pointers. */
bool net_moves_device_memory(const net_t *net);

bool net_survives(const net_t *net);

/* At any time, and once for each id. The address is copied. A connection is made by net_connect, or
 * by the first send. In a job that survives, letters that have come before this are now delivered.
 */
bool net_add_peer(net_t *net, uint32_t peer, const void *address, size_t size, fault_t *fault);
bool net_connect(net_t *net, uint32_t peer, fault_t *fault);
/* It has been added, and has not been cut off. */
bool net_knows(const net_t *net, uint32_t peer);

/* For good: closes the link, drops the peer's letters and those to it, now and later, and makes its
 * transfers finish with an error. Its failure is not reported any more. It need not have been
 * added, and may have been cut off already. False when out of memory, for one that was not added.
 */
bool net_cut_off(net_t *net, uint32_t peer);
/* The same, for a peer whose process is known to have ended. */
bool net_bury(net_t *net, uint32_t peer);
/* It has been cut off or, in a job that survives, its failure has been reported. */
bool net_has_lost(const net_t *net, uint32_t peer);
/* Changes whenever a peer is lost. */
uint64_t net_loss_count(const net_t *net);
/* Whether a lost peer could still write to a buffer that was exposed to it. It cannot once it has
 * been buried, or has closed the link from its end. */
bool net_may_write(const net_t *net, uint32_t peer);

/* In a job that survives, a peer fails if mail or a transfer is waiting for it and it stays silent
 * for so long; 0 for never. Links with rank 0 are left to the heartbeats. */
void net_set_liveness_timeout(net_t *net, uint64_t timeout);
/* The loop calls it in each turn. */
void net_tick(net_t *net, uint64_t now);

/* What a process without an id sends to rank 0. It has the job's token and protocol version: net
 * refuses any other by itself. Answer it with net_welcome or net_refuse, which free it. */
typedef struct hello {
    list_t link;
    const void *address;
    size_t address_size;
    reader_t body;
    uint64_t data[];
} hello_t;

enum { NET_HELLO_MAX = 1 << 20 }; /* bytes of address and body */

/* Sends a hello to rank 0's address and waits for the answer, without a loop. With a welcome, whose
 * body is returned, this peer has taken its id and has added rank 0. Otherwise the net is only fit
 * to be closed, and the status is GDRT_ERR_INVALID for a refusal, GDRT_ERR_LOST if nobody is at
 * that address, or GDRT_ERR_TIMEOUT. */
letter_t *net_knock(net_t *net, const void *address, size_t size, const writer_t *body,
                    uint64_t deadline, fault_t *fault);
hello_t *net_next_hello(net_t *net);
/* Adds its sender as `peer`, and leaves `body` empty. If the sender has gone, that peer fails as
 * any other does. False when out of memory, and then it has been refused. */
bool net_welcome(net_t *net, hello_t *hello, uint32_t peer, writer_t *body, fault_t *fault);
void net_refuse(net_t *net, hello_t *hello, const char *reason);
/* Answers without admitting. The knocker gets the text as a welcome whose number is NET_NO_ID. */
void net_inform(net_t *net, hello_t *hello, const char *text);

/* Sends a batch, and leaves `batch` empty. A peer gets its batches in order. */
void net_send_batch(net_t *net, uint32_t peer, writer_t *batch);
letter_t *net_next_letter(net_t *net);

/* Makes a buffer ready for a transfer, under a new ticket. False when out of memory. In a job that
 * survives it succeeds only if its sender says afterwards that it had kept the bytes to the end. */
bool net_expect(net_t *net, bulk_t *bulk);
/* Takes back a transfer that `peer` will not send. NULL if none waits under that ticket. */
bulk_t *net_forget(net_t *net, uint32_t peer, uint64_t ticket);
void net_send_bulk(net_t *net, bulk_t *bulk);
/* In a job that survives, none comes before the failure of its peer. */
bulk_t *net_next_finished(net_t *net);

/* A small packet in host memory is sent eagerly, and any other by rendezvous. */
enum { NET_EAGER_MAX = 8000 }; /* with its header, one of UCX's segments */
/* The caller has filled in the label, and so much of the rider, which arrives as a packet too. */
void net_send_packet(net_t *net, bulk_t *bulk, size_t rider_size);
packet_t *net_next_packet(net_t *net);
/* Fetches a packet that has a rendezvous, into a bulk of its size, and frees it. */
void net_receive_packet(net_t *net, packet_t *packet, bulk_t *bulk);
/* Frees it, and lets its sender go on. */
void net_drop_packet(net_t *net, packet_t *packet);

/* The memory must outlive its registration, and that must not outlive the network. */
registration_t *net_register(net_t *net, const void *data, size_t size, bool on_device,
                             fault_t *fault);
void net_unregister(net_t *net, registration_t *registration);

/* Part of a pool, which is registered once and then kept. */
typedef struct net_region {
    uint64_t number; /* that no other has had */
    const void *start;
    size_t size;
    bool on_device;
} net_region_t;

/* NULL if it cannot be registered, and then UCX sees to each buffer itself. */
registration_t *net_borrow_region(net_t *net, const net_region_t *region);
/* Accepts NULL. */
void net_return_region(net_t *net, const registration_t *registration);
/* Unregisters those that are not borrowed, and are not wanted any more. */
void net_prune_regions(net_t *net, bool (*is_wanted)(void *owner, uint64_t number), void *owner);

/* Reports, once each, the peers that can no longer be reached; and before those this one, if it has
 * run out of descriptors. A link that fails for want of heap is reported as this one too. */
bool net_next_failure(net_t *net, uint32_t *peer, fault_t *fault);

/* Whether UCX has failed to open a file or a socket, for want of a descriptor. */
bool net_lacks_descriptors(void);

/* True if anything happened. */
bool net_progress(net_t *net);
/* Asks for net_wakeup_fd to become readable at the next event. False if there is work to do first.
 */
bool net_arm(net_t *net);
int net_wakeup_fd(const net_t *net);

enum { NET_TRANSPORT_MAX = 64 };

/* Names the lanes that carry bulk data to a peer, such as "cma"; "" if it is not connected. */
void net_transport(const net_t *net, uint32_t peer, char name[NET_TRANSPORT_MAX]);

typedef enum net_tcp_use {
    NET_TCP_UNUSED, /* but for keepalive and wire-up */
    NET_TCP_RAIL,   /* beside a faster lane; UCX gives it a share unless it is far slower */
    NET_TCP_CARRIES,
} net_tcp_use_t;

/* Of a peer that is connected. In a job that survives, messages beside CMA do not count. */
net_tcp_use_t net_tcp_use(const net_t *net, uint32_t peer);
/* The same, from what ucp_ep_print_info says. */
net_tcp_use_t net_lanes_tcp_use(const char *info, bool survives);
/* A later connection to this peer fails if it would use TCP for data. */
void net_refuse_tcp(net_t *net, uint32_t peer);

/* What UCX has opened here. */
typedef struct net_abilities {
    uint64_t digest; /* of its transports, devices and UCX_* settings */
    bool has_shared_memory, has_cma, has_rdma;
} net_abilities_t;

net_abilities_t net_abilities(const net_t *net);
/* Of the UCX that is loaded. */
const char *net_version(void);

#endif
