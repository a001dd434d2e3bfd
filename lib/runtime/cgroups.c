/* The memory limits of cgroups, of either version. /proc/self/cgroup names the process's cgroup
 * within a hierarchy, and mountinfo says which part of that hierarchy can be seen, and where. */
#include "base/memory.h"
#include "base/text.h"
#include "runtime/ceilings.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct search {
    const char *root;
    ceilings_t *ceilings;
    bool is_v1;
    const char *cgroup;
} search_t;

typedef struct mount {
    const char *top; /* the cgroup that is at `point` */
    const char *point, *type, *options;
} mount_t;

/* A line that is too long to be a cgroup's, such as an overlay's, is cut short. */
static void for_each_line(search_t *search, const char *file, void (*visit)(search_t *, char *))
{
    char line[2 * PATH_MAX] = "";
    text_append(line, sizeof line, "%s/%s", search->root, file);
    FILE *stream = fopen(line, "re");
    if (!stream)
        return;
    for (bool is_start = true; fgets(line, sizeof line, stream);) {
        char *end = strchr(line, '\n');
        if (end)
            *end = '\0';
        if (is_start)
            visit(search, line);
        is_start = end;
    }
    (void)fclose(stream);
}

static bool lists_memory(const char *list)
{
    for (; *list; list += *list == ',') {
        const size_t length = strcspn(list, ",");
        if (length == strlen("memory") && text_starts_with(list, "memory"))
            return true;
        list += length;
    }
    return false;
}

/* The kernel writes a blank as \040. */
static const char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

/* "40 36 0:36 /top /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory" */
static bool parse_mount(char *line, mount_t *mount)
{
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    mount->top = unescape(fields[3]);
    mount->point = unescape(fields[4]);
    mount->type = strsep(&tail, " ");
    strsep(&tail, " ");
    mount->options = tail;
    return tail;
}

/* What is left of a path below `top`: "" or "/a/b". NULL if it is elsewhere. */
static const char *path_below(const char *path, const char *top)
{
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    path += length;
    if (strcmp(path, "/..") == 0 || text_starts_with(path, "/../")) /* outside the namespace */
        return NULL;
    return strcmp(path, "/") == 0 ? "" : path;
}

static uint64_t read_limit(const char *folder, const char *file, const char *label)
{
    uint64_t limit;
    return ceilings_read(folder, file, label, &limit) ? limit : UINT64_MAX;
}

static void add_limit(const search_t *search, const char *folder, const char *file, uint64_t bytes,
                      ceiling_scope_t scope)
{
    enum { PATH_ROOM = CEILING_NAME_SIZE - 40 };
    struct stat status;
    if (bytes >= search->ceilings->node_bytes || stat(folder, &status) != 0)
        return;
    ceiling_t ceiling = {bytes, scope, status.st_dev, status.st_ino, ""};
    const char *shown = folder + strlen(search->root);
    const size_t excess = strlen(shown) - min_u64(strlen(shown), PATH_ROOM);
    text_append(ceiling.name, sizeof ceiling.name, "%s%s/%s", excess ? "..." : "", shown + excess,
                file);
    ceilings_add(search->ceilings, &ceiling);
}

/* Gives the limit that it has found. Above memory.high a process is not killed, but crawls. */
static uint64_t examine(const search_t *search, const char *folder)
{
    const char *file = search->is_v1 ? "memory.limit_in_bytes" : "memory.max";
    const uint64_t most = read_limit(folder, file, "");
    const uint64_t high = search->is_v1 ? UINT64_MAX : read_limit(folder, "memory.high", "");
    add_limit(search, folder, high < most ? "memory.high" : file, min_u64(high, most),
              CEILING_CGROUP);
    return min_u64(high, most);
}

/* Version 1 also tells of the ancestors that a container hides, but not who else is under them. */
static void examine_top(const search_t *search, const char *folder)
{
    const uint64_t own = examine(search, folder);
    const uint64_t inherited =
        search->is_v1 ? read_limit(folder, "memory.stat", "hierarchical_memory_limit ") : own;
    if (inherited < own)
        add_limit(search, folder, "memory.stat", inherited, CEILING_NODE);
}

static void visit_mount(search_t *search, char *line)
{
    mount_t mount;
    if (!parse_mount(line, &mount) ||
        strcmp(mount.type, search->is_v1 ? "cgroup" : "cgroup2") != 0 ||
        (search->is_v1 && !lists_memory(mount.options)))
        return;
    const char *below = path_below(search->cgroup, mount.top);
    if (!below)
        return;
    char folder[PATH_MAX] = "";
    text_append(folder, sizeof folder, "%s%s", search->root, mount.point);
    char *const top_end = folder + strlen(folder);
    text_append(folder, sizeof folder, "%s", below);
    for (char *slash; (slash = strrchr(top_end, '/')); *slash = '\0')
        examine(search, folder);
    examine_top(search, folder);
}

/* "4:cpu,memory:/path" in version 1, and "0::/path" in version 2. */
static void visit_membership(search_t *search, char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || (*controllers && !lists_memory(controllers)))
        return;
    search->is_v1 = *controllers;
    search->cgroup = line;
    for_each_line(search, "proc/self/mountinfo", visit_mount);
}

void cgroups_find_ceilings(const char *root, ceilings_t *ceilings)
{
    search_t search = {.root = root, .ceilings = ceilings};
    for_each_line(&search, "proc/self/cgroup", visit_membership);
}
