#ifndef MUTE_NET_H
#define MUTE_NET_H

#include "net/net.h"

/* Every peer is lost from now on, and what was expected of them fails. */
void mute_net_lose_all(net_t *net);

#endif
