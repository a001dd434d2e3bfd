/* Even when it is forced, UCX closes a TCP lane by writing a farewell, and spins until the socket
 * has room for that. A peer that is stopped or cut off never makes room. UCX then keeps the socket
 * too, and writes to memory whatever still comes through it. So the socket is shut down first.
 *
 * No call names it. But UCX files each socket in an epoll set under the address of its lane, and an
 * endpoint holds those addresses. They are only compared, so another layout would just find none.
 */
#include "base/text.h"
#include "net/state.h"

#include <sys/socket.h>

enum { ENDPOINT_WORDS = 64 / sizeof(uintptr_t) }; /* UCX keeps an endpoint to one cache line */

static bool is_lane(const uintptr_t words[ENDPOINT_WORDS], uintptr_t tag)
{
    for (size_t i = 0; tag && i < ENDPOINT_WORDS; i++)
        if (words[i] == tag)
            return true;
    return false;
}

/* From lines such as "tfd:       12 events:       19 data:     55d0c0a01230  pos:0 ...". */
static bool next_member(FILE *info, int *fd, uintptr_t *tag)
{
    for (char line[256]; fgets(line, sizeof line, info);) {
        const char *data = strstr(line, " data:");
        if (data && text_starts_with(line, "tfd:")) {
            *fd = (int)strtol(line + strlen("tfd:"), NULL, 10);
            *tag = strtoull(data + strlen(" data:"), NULL, 16);
            return true;
        }
    }
    return false;
}

/* The worker's set has a set for each interface. */
// NOLINTNEXTLINE(misc-no-recursion): two levels
static void search(int set, bool is_outer, const uintptr_t words[ENDPOINT_WORDS])
{
    char path[64] = "";
    text_append(path, sizeof path, "/proc/thread-self/fdinfo/%d", set);
    FILE *info = fopen(path, "re");
    if (!info)
        return;
    int fd;
    for (uintptr_t tag; next_member(info, &fd, &tag);) {
        if (is_outer)
            search(fd, false, words);
        else if (is_lane(words, tag))
            shutdown(fd, SHUT_RDWR);
    }
    (void)fclose(info);
}

void sockets_shut_down(int wakeup_fd, ucp_ep_h endpoint)
{
    uintptr_t words[ENDPOINT_WORDS];
    memcpy(words, endpoint, sizeof words);
    search(wakeup_fd, true, words);
}
