#include "net/interfaces.h"

#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { NAMES_TEXT_MAX = 512 };

typedef struct path {
    char text[PATH_MAX];
} path_t;

static path_t path_of(const char *sysfs, const char *class, const char *name, const char *rest)
{
    path_t path = {""};
    text_append(path.text, sizeof path.text, "%s/%s/%s%s", sysfs, class, name, rest);
    return path;
}

static bool exists(const char *sysfs, const char *class, const char *name)
{
    return *name && *name != '.' && !strchr(name, '/') &&
           access(path_of(sysfs, class, name, "").text, F_OK) == 0;
}

static bool is_up(const char *sysfs, const char *interface)
{
    const long flags = links_read_number(path_of(sysfs, "net", interface, "/flags").text);
    return flags >= 0 && flags & IFF_UP;
}

static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Appends a folder's entries. With `sysfs`, they are interfaces, and only those that are up count.
 */
static void append_entries(const char *folder, const char *sysfs, char text[NAMES_TEXT_MAX])
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_listed, alphasort);
    for (int i = 0; i < count; i++) {
        if (!sysfs || is_up(sysfs, entries[i]->d_name))
            text_append(text, NAMES_TEXT_MAX, "%s%s", *text ? ", " : "", entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static bool fail_with_choices(const char *sysfs, const char *setting, const char *value,
                              const char *problem, fault_t *fault)
{
    char choices[NAMES_TEXT_MAX] = "";
    append_entries(path_of(sysfs, "net", "", "").text, sysfs, choices);
    append_entries(path_of(sysfs, "infiniband", "", "").text, NULL, choices);
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s, but %s (it has %s)", setting, value, problem,
                *choices ? choices : "none");
}

static bool is_usable(const char *sysfs, const char *name)
{
    return exists(sysfs, "infiniband", name) || (exists(sysfs, "net", name) && is_up(sysfs, name));
}

static bool check_names(const char *sysfs, const char *setting, const char *names, fault_t *fault)
{
    char name[LINK_WORD_SIZE];
    long port;
    const char *rest = names;
    links_next_name(&rest, name, &port);
    while (is_usable(sysfs, name))
        if (!links_next_name(&rest, name, &port))
            return true;
    return !*names ||
           fail_with_choices(sysfs, setting, names,
                             exists(sysfs, "net", name) ? "on this node it is down"
                                                        : "this node has no such interface",
                             fault);
}

/* UCX itself would only warn of a list that names nothing that exists. */
static bool check_ucx_list(const char *sysfs, const char *list, fault_t *fault)
{
    if (!*list || *list == '^' || text_is_word(list, "all") || !exists(sysfs, "net", "lo"))
        return true;
    char name[LINK_WORD_SIZE];
    long port;
    for (const char *rest = list; links_next_name(&rest, name, &port);)
        if (is_usable(sysfs, name))
            return true;
    return fail_with_choices(sysfs, "UCX_NET_DEVICES", list, "this node has no such device", fault);
}

/* `port` is 0 for an interface. */
static void add_device(interface_list_t *devices, const char *name, long port)
{
    char listed[LINK_WORD_SIZE];
    long listed_port;
    for (const char *rest = devices->text; links_next_name(&rest, listed, &listed_port);)
        if (strcmp(listed, name) == 0 && listed_port == port)
            return;
    text_append(devices->text, sizeof devices->text, "%s%s", *devices->text ? "," : "", name);
    if (port)
        text_append(devices->text, sizeof devices->text, ":%ld", port);
}

static void add_interface(const char *sysfs, const char *name, interface_list_t *devices)
{
    char cards[NAMES_TEXT_MAX] = "";
    append_entries(path_of(sysfs, "net", name, "/device/infiniband").text, NULL, cards);
    cards[strcspn(cards, ",")] = '\0';
    const long port = links_read_number(path_of(sysfs, "net", name, "/dev_port").text);
    if (*cards)
        add_device(devices, cards, port < 0 ? 1 : port + 1);
    add_device(devices, name, 0);
}

/* Passes over those that this node lacks. */
static void add_named(const char *sysfs, const char *names, interface_list_t *devices)
{
    char name[LINK_WORD_SIZE];
    long port;
    while (links_next_name(&names, name, &port)) {
        if (exists(sysfs, "infiniband", name))
            add_device(devices, name, port ? port : 1);
        else if (is_usable(sysfs, name))
            add_interface(sysfs, name, devices);
    }
}

static bool has_only_cards(const interface_list_t *devices)
{
    char name[LINK_WORD_SIZE];
    long port;
    for (const char *rest = devices->text; links_next_name(&rest, name, &port);)
        if (!port)
            return false;
    return true;
}

static void add_every_network(const interface_node_t *node, const reach_t *reach,
                              interface_list_t *devices)
{
    for (size_t i = 0; i < node->n_links; i++)
        if (!node->links[i].is_internal && !reach_avoids(reach, node->links[i].name))
            add_device(devices, node->links[i].name, 0);
}

/* UCX sends data by the fastest interface that it has, or by any one of equals, so it gets a second
 * only to reach more peers. One that reads no routes never needs it: the kernel finds the way. A
 * card always does, since UCX may have no driver for it, and a peer no card. */
static void add_spares(const interface_node_t *node, const interface_wishes_t *wishes,
                       interface_list_t *devices)
{
    const bool is_card = has_only_cards(devices);
    if (!is_card && !node->ucx_reads_routes && !wishes->single_host)
        return;
    if (!*wishes->workers && (is_card || wishes->reach.has_strangers))
        add_every_network(node, &wishes->reach, devices);
    add_named(node->sysfs, wishes->reach.spares, devices);
    add_named(node->sysfs, wishes->scheduler, devices);
}

bool interfaces_choose_on(const interface_node_t *node, const interface_wishes_t *wishes,
                          interface_list_t *devices, fault_t *fault)
{
    const bool is_apart = wishes->schedules && !wishes->works && *wishes->scheduler;
    *devices->text = '\0';
    if ((!is_apart && !check_names(node->sysfs, "GDRT_INTERFACE", wishes->workers, fault)) ||
        (wishes->schedules &&
         !check_names(node->sysfs, "GDRT_SCHEDULER_INTERFACE", wishes->scheduler, fault)))
        return false;
    if (wishes->ucx)
        return check_ucx_list(node->sysfs, wishes->ucx, fault);
    const char *named = is_apart ? wishes->scheduler : wishes->workers;
    if (wishes->single_host && !*named)
        add_device(devices, "lo", 0);
    else
        add_named(node->sysfs, *wishes->nearest ? wishes->nearest : named, devices);
    if (*devices->text && !is_apart)
        add_spares(node, wishes, devices);
    return true;
}

bool interfaces_choose(const interface_wishes_t *wishes, interface_list_t *devices, fault_t *fault)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    interface_node_t node = {.sysfs = "/sys/class", .ucx_reads_routes = major > 1 || minor >= 20};
    link_t *links = NULL;
    bool ok = !*wishes->nearest || wishes->single_host || links_list(&links, &node.n_links, fault);
    node.links = links;
    ok = ok && interfaces_choose_on(&node, wishes, devices, fault);
    free(links);
    return ok;
}

bool interfaces_check(const char *workers, const char *scheduler, const char *ucx, fault_t *fault)
{
    const interface_wishes_t wishes = {.workers = workers,
                                       .scheduler = scheduler,
                                       .ucx = ucx,
                                       .nearest = "",
                                       .works = true,
                                       .schedules = true};
    interface_list_t devices;
    return interfaces_choose(&wishes, &devices, fault);
}
