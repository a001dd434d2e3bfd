#include "base/links.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <unistd.h>

bool links_next_name(const char **list, char name[LINK_WORD_SIZE], long *port)
{
    *list += strspn(*list, ", \t");
    const size_t length = strcspn(*list, ", \t");
    *name = '\0';
    text_append(name, LINK_WORD_SIZE, "%.*s", (int)length, *list);
    *list += length;
    char *colon = strchr(name, ':');
    *port = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (colon)
        *colon = '\0';
    return length > 0;
}

long links_read_number(const char *path)
{
    char text[32] = "";
    const int file = open(path, O_RDONLY | O_CLOEXEC); /* fopen would need the heap */
    if (file < 0)
        return -1;
    const ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    return size > 0 ? strtol(text, NULL, 0) : -1;
}

typedef struct entry_path {
    char text[64];
} entry_path_t;

static entry_path_t path_of(const link_t *link, const char *entry)
{
    entry_path_t path = {""};
    text_append(path.text, sizeof path.text, "/sys/class/net/%s/%s", link->name, entry);
    return path;
}

static bool has_entry(const link_t *link, const char *pattern)
{
    glob_t found;
    const bool has = glob(path_of(link, pattern).text, GLOB_NOSORT, NULL, &found) == 0;
    if (has)
        globfree(&found);
    return has;
}

static const uint8_t *bytes_of(const struct sockaddr *address, int family)
{
    return family == AF_INET ? (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr
                             : ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

/* A name with a colon is a second address of another interface. */
static bool is_usable(const struct ifaddrs *entry)
{
    const struct sockaddr *address = entry->ifa_addr;
    if (!address || !entry->ifa_netmask || !(entry->ifa_flags & IFF_UP) ||
        !(entry->ifa_flags & IFF_RUNNING) || strchr(entry->ifa_name, ':'))
        return false;
    return address->sa_family == AF_INET ||
           (address->sa_family == AF_INET6 &&
            !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr));
}

static link_t describe(const struct ifaddrs *entry)
{
    const int family = entry->ifa_addr->sa_family;
    link_t link = {.network = {(uint8_t)family}};
    text_append(link.name, sizeof link.name, "%s", entry->ifa_name);
    const uint8_t *address = bytes_of(entry->ifa_addr, family);
    const uint8_t *mask = bytes_of(entry->ifa_netmask, family);
    for (size_t i = 0; i < (family == AF_INET ? 4 : 16); i++)
        link.network[1 + i] = address[i] & mask[i];
    link.is_internal = entry->ifa_flags & IFF_LOOPBACK || has_entry(&link, "bridge");
    link.has_hardware = has_entry(&link, "device") || has_entry(&link, "lower_*");
    const long speed = links_read_number(path_of(&link, "speed").text);
    link.megabits = speed > 0 && speed < INT32_MAX ? (uint32_t)speed : 0;
    return link;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const link_t *)a)->name, ((const link_t *)b)->name);
}

bool links_list(link_t **found, size_t *count, fault_t *fault)
{
    struct ifaddrs *entries;
    link_t *links = NULL;
    size_t capacity = 0;
    *found = NULL;
    *count = 0;
    if (getifaddrs(&entries) != 0)
        return errno != ENOMEM || FAIL_NO_HEAP(fault);
    bool ok = true;
    for (const struct ifaddrs *entry = entries; ok && entry; entry = entry->ifa_next) {
        bool is_new = is_usable(entry);
        for (size_t i = 0; is_new && i < *count; i++)
            is_new = strcmp(links[i].name, entry->ifa_name) != 0;
        if (is_new && (ok = ARRAY_RESERVE(links, capacity, *count + 1)))
            links[(*count)++] = describe(entry);
    }
    freeifaddrs(entries);
    if (links)
        qsort(links, *count, sizeof *links, compare_names);
    *found = links;
    return ok || FAIL_NO_HEAP(fault);
}
