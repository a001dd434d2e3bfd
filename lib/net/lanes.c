/* Which transports UCX has opened, and which it has chosen for a peer. Both are read from what it
 * prints: ucp_ep_query is too new for some systems, and does not say what each lane is for. */
#include "base/text.h"
#include "net/state.h"

#include <unistd.h>

enum { NAME_SIZE = 32 };

/* Of the peer's endpoint, or with NULL of the context. For free(); NULL when out of memory. */
static char *describe(const net_t *net, const peer_t *peer)
{
    char *info = NULL;
    size_t size;
    FILE *stream = open_memstream(&info, &size);
    if (!stream)
        return NULL;
    if (peer)
        ucp_ep_print_info(peer->endpoint, stream);
    else
        ucp_context_print_info(net->context, stream);
    if (fclose(stream) == 0)
        return info;
    free(info);
    return NULL;
}

static char *describe_lanes(const net_t *net, uint32_t id)
{
    const peer_t *peer = net_peer(net, id);
    return peer && peer->endpoint && peer->status == UCS_OK ? describe(net, peer) : NULL;
}

/* Adds the transport of each lane that has `role`, from lines such as
 * "#   lane[1]:  5:cma/memory.0 md[5]  -> md[5]/cma/sysdev[255] rma_bw#0". */
static void collect_lanes(const char *info, const char *role, char name[NET_TRANSPORT_MAX])
{
    for (const char *lane = strstr(info, "lane["); lane; lane = strstr(lane + 1, "lane[")) {
        char transport[NAME_SIZE];
        if (memmem(lane, strcspn(lane, "\n"), role, strlen(role)) &&
            sscanf(lane, "lane[%*[0-9]]: %*[0-9]:%31[^/]", transport) == 1 &&
            !strstr(name, transport) && !strstr(transport, "_copy"))
            text_append(name, NET_TRANSPORT_MAX, "%s%s", *name ? "+" : "", transport);
    }
}

void net_transport(const net_t *net, uint32_t id, char name[NET_TRANSPORT_MAX])
{
    *name = '\0';
    char *info = describe_lanes(net, id);
    if (info)
        collect_lanes(info, " rma_bw#", name);
    if (info && !*name) /* rendezvous then falls back to active messages */
        collect_lanes(info, " am", name);
    free(info);
}

static bool has_other_host_lane(char *names)
{
    for (const char *name; (name = strsep(&names, "+"));)
        if (strcmp(name, "tcp") != 0 && !strstr(name, "_ipc"))
            return true;
    return false;
}

/* Active messages count too, since they carry an exchange's small pieces. */
net_tcp_use_t net_lanes_tcp_use(const char *info, bool survives)
{
    char messages[NET_TRANSPORT_MAX] = "", bulk[NET_TRANSPORT_MAX] = "";
    collect_lanes(info, " am", messages);
    collect_lanes(info, " rma_bw#", bulk);
    if (survives && strstr(bulk, "cma") && strstr(messages, "tcp"))
        strcpy(messages, "cma"); /* they have no other way, and stay within the node */
    if (!strstr(messages, "tcp") && !strstr(bulk, "tcp"))
        return NET_TCP_UNUSED;
    return has_other_host_lane(messages) && (!*bulk || has_other_host_lane(bulk)) ? NET_TCP_RAIL
                                                                                  : NET_TCP_CARRIES;
}

net_tcp_use_t net_tcp_use(const net_t *net, uint32_t id)
{
    char *info = describe_lanes(net, id);
    const net_tcp_use_t use = info ? net_lanes_tcp_use(info, net->survives) : NET_TCP_CARRIES;
    free(info);
    return use;
}

static uint64_t digest_of(const char *text)
{
    uint64_t digest = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *text; text++)
        digest = (digest ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return digest;
}

/* From lines such as "#      resource 1  :  md 1  dev 1  flags -- tcp/lo". */
net_abilities_t net_abilities(const net_t *net)
{
    static const char *const shared[] = {"posix/", "sysv/", "xpmem/", NULL};
    static const char *const cma[] = {"cma/", NULL};
    static const char *const rdma[] = {"rc_", "dc_", "ud_", "srd/", "ugni_", NULL};
    net_abilities_t abilities = {0};
    char *info = describe(net, NULL);
    for (const char *line = info; line && (line = strstr(line, " resource ")); line++) {
        char name[2 * NAME_SIZE];
        if (sscanf(line, " resource %*s : md %*s dev %*s flags %*s %63s", name) != 1)
            continue;
        abilities.digest += digest_of(name);
        abilities.has_shared_memory |= text_starts_with_any(name, shared);
        abilities.has_cma |= text_starts_with_any(name, cma);
        abilities.has_rdma |= text_starts_with_any(name, rdma);
    }
    free(info);
    for (char **entry = environ; entry && *entry; entry++)
        if (text_starts_with(*entry, "UCX_"))
            abilities.digest += digest_of(*entry);
    return abilities;
}

const char *net_version(void)
{
    return ucp_get_version_string();
}
