/* Any answer shows that a node is up, so a refusal from the port of the `discard` service will do.
 * Nothing is sent. */
#include "cli/run/host_probe.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#define DISCARD_PORT "9"

enum { PATIENCE_SECONDS = 2 };

static bool address_answers(const struct addrinfo *address)
{
    const int link = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0)
        return false;
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    const bool answers =
        setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        (connect(link, address->ai_addr, address->ai_addrlen) == 0 || errno == ECONNREFUSED);
    close(link);
    return answers;
}

bool host_answers(const char *name)
{
    const struct addrinfo wishes = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses;
    if (!*name || getaddrinfo(name, DISCARD_PORT, &wishes, &addresses) != 0)
        return false;
    const bool answers = address_answers(addresses);
    freeaddrinfo(addresses);
    return answers;
}
