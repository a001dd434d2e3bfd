/* Why data between two ranks goes by TCP. */
#ifndef GDRT_RUNTIME_TRANSPORTS_H
#define GDRT_RUNTIME_TRANSPORTS_H

#include "runtime/runtime.h"

enum { TRANSPORT_SETTING_SIZE = 64 };

/* What decides a rank's transports. It holds no pointers, so ranks can exchange it as bytes. */
typedef struct transport_facts {
    net_abilities_t ucx;
    bool has_card, has_active_port;       /* for RDMA, on its node */
    bool has_verbs;                       /* UCX has loaded its module for such cards */
    char tls[TRANSPORT_SETTING_SIZE];     /* "UCX_TLS=tcp", or "" */
    char devices[TRANSPORT_SETTING_SIZE]; /* likewise, the setting that names its NICs */
} transport_facts_t;

void transports_observe(const runtime_t *runtime, transport_facts_t *facts);
bool transports_node_has_rdma(void);

/* Appends "likely cause; fix" to `text`. */
void transports_explain_tcp(const transport_facts_t *one, const transport_facts_t *other,
                            bool is_local, net_tcp_use_t use, char text[FAULT_TEXT_MAX]);

#endif
