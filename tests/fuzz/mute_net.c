/* A network that loses all that is sent, and on which nothing arrives. It takes the place of UCX,
 * which would trust a fuzzed address. */
#include "mute_net.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

struct net {
    uint32_t self;
    list_t expected, finished;
    uint64_t last_ticket;
    bool has_lost_all;
};

net_t *net_open(const net_config_t *config, fault_t *fault)
{
    net_t *net = calloc(1, sizeof *net);
    net->self = config->self;
    list_init(&net->expected);
    list_init(&net->finished);
    return net;
}

void net_close(net_t *net)
{
    free(net);
}
uint32_t net_self(const net_t *net)
{
    return net->self;
}

const void *net_address(const net_t *net, size_t *size)
{
    *size = sizeof net->last_ticket;
    return &net->last_ticket;
}

void net_send_batch(net_t *net, uint32_t peer, writer_t *batch)
{
    batch->size = 0;
}

bool net_expect(net_t *net, bulk_t *bulk)
{
    bulk->ticket = ++net->last_ticket;
    list_push_back(&net->expected, &bulk->link);
    return true;
}

bulk_t *net_forget(net_t *net, uint32_t peer, uint64_t ticket)
{
    LIST_EACH (link, &net->expected) {
        bulk_t *bulk = CONTAINER_OF(link, bulk_t, link);
        if (bulk->peer == peer && bulk->ticket == ticket) {
            list_remove(link);
            return bulk;
        }
    }
    return NULL;
}

void net_send_bulk(net_t *net, bulk_t *bulk)
{
    bulk->error = NULL;
    list_push_back(&net->finished, &bulk->link);
}

void mute_net_lose_all(net_t *net)
{
    net->has_lost_all = true;
    for (list_t *link; (link = list_pop_front(&net->expected));) {
        CONTAINER_OF(link, bulk_t, link)->error = "the input has ended";
        list_push_back(&net->finished, link);
    }
}

bulk_t *net_next_finished(net_t *net)
{
    list_t *link = list_pop_front(&net->finished);
    return link ? CONTAINER_OF(link, bulk_t, link) : NULL;
}

void net_refuse(net_t *net, hello_t *hello, const char *reason)
{
    free(hello);
}

void net_inform(net_t *net, hello_t *hello, const char *text)
{
    free(hello);
}

bool net_welcome(net_t *net, hello_t *hello, uint32_t peer, writer_t *body, fault_t *fault)
{
    free(hello);
    return true;
}

#define GIVES(value)                                                                               \
    {                                                                                              \
        return value;                                                                              \
    }
#define DOES_NOTHING                                                                               \
    {                                                                                              \
    }

/* clang-format off */
bool net_add_peer(net_t *net, uint32_t peer, const void *address, size_t size, fault_t *fault) GIVES(true)
bool net_arm(net_t *net) GIVES(false)
bool net_bury(net_t *net, uint32_t peer) GIVES(true)
bool net_connect(net_t *net, uint32_t peer, fault_t *fault) GIVES(true)
bool net_cut_off(net_t *net, uint32_t peer) GIVES(true)
bool net_has_lost(const net_t *net, uint32_t peer) GIVES(net->has_lost_all)
bool net_knows(const net_t *net, uint32_t peer) GIVES(peer < 3)
bool net_lacks_descriptors(void) GIVES(true)
bool net_may_write(const net_t *net, uint32_t peer) GIVES(false)
bool net_moves_device_memory(const net_t *net) GIVES(false)
bool net_next_failure(net_t *net, uint32_t *peer, fault_t *fault) GIVES(false)
bool net_progress(net_t *net) GIVES(false)
bool net_survives(const net_t *net) GIVES(true)
hello_t *net_next_hello(net_t *net) GIVES(NULL)
int net_wakeup_fd(const net_t *net) GIVES(-1)
letter_t *net_knock(net_t *net, const void *address, size_t size, const writer_t *body, uint64_t deadline, fault_t *fault) GIVES(NULL)
letter_t *net_next_letter(net_t *net) GIVES(NULL)
net_abilities_t net_abilities(const net_t *net) GIVES((net_abilities_t){0})
net_tcp_use_t net_tcp_use(const net_t *net, uint32_t peer) GIVES(NET_TCP_UNUSED)
packet_t *net_next_packet(net_t *net) GIVES(NULL)
registration_t *net_borrow_region(net_t *net, const net_region_t *region) GIVES(NULL)
registration_t *net_register(net_t *net, const void *data, size_t size, bool on_device, fault_t *fault) GIVES(NULL)
uint64_t net_loss_count(const net_t *net) GIVES(0)
void net_drop_packet(net_t *net, packet_t *packet) DOES_NOTHING
void net_prune_regions(net_t *net, bool (*is_wanted)(void *owner, uint64_t number), void *owner) DOES_NOTHING
void net_receive_packet(net_t *net, packet_t *packet, bulk_t *bulk) DOES_NOTHING
void net_refuse_tcp(net_t *net, uint32_t peer) DOES_NOTHING
void net_return_region(net_t *net, const registration_t *registration) DOES_NOTHING
void net_send_packet(net_t *net, bulk_t *bulk, size_t rider_size) DOES_NOTHING
void net_set_liveness_timeout(net_t *net, uint64_t timeout) DOES_NOTHING
void net_tick(net_t *net, uint64_t now) DOES_NOTHING
void net_transport(const net_t *net, uint32_t peer, char name[NET_TRANSPORT_MAX]) DOES_NOTHING
void net_unmet_settings(char warning[FAULT_TEXT_MAX], bool user_named_devices) DOES_NOTHING
void net_unregister(net_t *net, registration_t *registration) DOES_NOTHING
    /* clang-format on */
    /* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
