#include "net/interfaces.h"

#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 80 };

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

/* -1 if it cannot be read. */
static long read_attribute(const char *sysfs, const char *interface, const char *attribute)
{
    char text[32];
    FILE *file = fopen(path_of(sysfs, "net", interface, attribute).text, "re");
    if (!file)
        return -1;
    const bool got = fgets(text, sizeof text, file);
    (void)fclose(file);
    return got ? strtol(text, NULL, 0) : -1;
}

static bool is_up(const char *sysfs, const char *interface)
{
    const long flags = read_attribute(sysfs, interface, "/flags");
    return flags >= 0 && flags & IFF_UP;
}

static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Appends a folder's entries. With `sysfs`, they are interfaces, and only those that are up count.
 */
static void append_entries(const char *folder, const char *sysfs, char text[INTERFACES_TEXT_MAX])
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_listed, alphasort);
    for (int i = 0; i < count; i++) {
        if (!sysfs || is_up(sysfs, entries[i]->d_name))
            text_append(text, INTERFACES_TEXT_MAX, "%s%s", *text ? ", " : "", entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static bool fail_with_choices(const char *sysfs, const char *setting, const char *value,
                              const char *problem, fault_t *fault)
{
    char choices[INTERFACES_TEXT_MAX] = "";
    append_entries(path_of(sysfs, "net", "", "").text, sysfs, choices);
    append_entries(path_of(sysfs, "infiniband", "", "").text, NULL, choices);
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s, but %s (it has %s)", setting, value, problem,
                *choices ? choices : "none");
}

/* Takes the next name off a list such as "ib0, mlx5_1:1", and its port if it has one. */
static bool next_name(const char **list, char name[NAME_SIZE], long *port)
{
    *list += strspn(*list, ", \t");
    const size_t length = strcspn(*list, ", \t");
    *name = '\0';
    text_append(name, NAME_SIZE, "%.*s", (int)length, *list);
    *list += length;
    char *colon = strchr(name, ':');
    *port = colon ? strtol(colon + 1, NULL, 10) : 1;
    if (colon)
        *colon = '\0';
    return length > 0;
}

static void append_interface(const char *sysfs, const char *name, char devices[INTERFACES_TEXT_MAX])
{
    char cards[INTERFACES_TEXT_MAX] = "";
    append_entries(path_of(sysfs, "net", name, "/device/infiniband").text, NULL, cards);
    if (*cards) {
        const long port = read_attribute(sysfs, name, "/dev_port");
        text_append(devices, INTERFACES_TEXT_MAX, "%.*s:%ld,", (int)strcspn(cards, ","), cards,
                    port < 0 ? 1 : port + 1);
    }
    text_append(devices, INTERFACES_TEXT_MAX, "%s", name);
}

bool interfaces_resolve(const char *sysfs, const char *names, char devices[INTERFACES_TEXT_MAX],
                        fault_t *fault)
{
    static const char setting[] = "GDRT_INTERFACE";
    static const char missing[] = "this node has no such interface";
    char name[NAME_SIZE];
    long port;
    *devices = '\0';
    for (const char *rest = names; next_name(&rest, name, &port);) {
        text_append(devices, INTERFACES_TEXT_MAX, "%s", *devices ? "," : "");
        if (exists(sysfs, "infiniband", name))
            text_append(devices, INTERFACES_TEXT_MAX, "%s:%ld", name, port);
        else if (!exists(sysfs, "net", name))
            return fail_with_choices(sysfs, setting, names, missing, fault);
        else if (!is_up(sysfs, name))
            return fail_with_choices(sysfs, setting, names, "on this node it is down", fault);
        else
            append_interface(sysfs, name, devices);
    }
    return *devices || fail_with_choices(sysfs, setting, names, missing, fault);
}

bool interfaces_check_ucx_list(const char *sysfs, const char *list, fault_t *fault)
{
    if (!*list || *list == '^' || text_is_word(list, "all") || !exists(sysfs, "net", "lo"))
        return true;
    char name[NAME_SIZE];
    long port;
    for (const char *rest = list; next_name(&rest, name, &port);)
        if (exists(sysfs, "infiniband", name) || is_up(sysfs, name))
            return true;
    return fail_with_choices(sysfs, "UCX_NET_DEVICES", list, "this node has no such device", fault);
}
