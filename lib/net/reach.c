#include "net/reach.h"

#include "base/text.h"

#include <string.h>

/* FNV-1a, and never zero. */
static uint32_t digest(const void *data, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 16777619U;
    return hash ? hash : 1;
}

static reach_mark_t mark_of(const link_t *link)
{
    return (reach_mark_t){digest(link->name, strlen(link->name)),
                          digest(link->network, sizeof link->network)};
}

static bool are_joined(reach_mark_t a, reach_mark_t b)
{
    return a.network == b.network || a.name == b.name;
}

static bool is_listed(const char *list, const char *name)
{
    char listed[LINK_WORD_SIZE];
    long port;
    while (links_next_name(&list, listed, &port))
        if (strcmp(listed, name) == 0)
            return true;
    return false;
}

static void add_name(char list[REACH_LIST_SIZE], const char *name)
{
    if (!is_listed(list, name) && strlen(list) + 1 + strlen(name) < REACH_LIST_SIZE)
        text_append(list, REACH_LIST_SIZE, "%s%s", *list ? "," : "", name);
}

reach_node_t reach_describe(const link_t *links, size_t n_links)
{
    reach_node_t node = {0};
    for (size_t i = 0; n_links <= REACH_MAX_LINKS && i < n_links; i++)
        node.marks[node.count++] = mark_of(&links[i]);
    return node;
}

reach_mark_t reach_mark_named(const link_t *links, size_t n_links, const char *name)
{
    for (size_t i = 0; i < n_links; i++)
        if (strcmp(links[i].name, name) == 0)
            return mark_of(&links[i]);
    return (reach_mark_t){0};
}

static bool reaches_all(reach_mark_t mark, const reach_node_t *nodes, size_t n_nodes)
{
    for (const reach_node_t *node = nodes; node < nodes + n_nodes; node++) {
        bool reaches = node->count == 0;
        for (uint32_t i = 0; i < node->count; i++)
            reaches |= are_joined(mark, node->marks[i]);
        if (!reaches)
            return false;
    }
    return true;
}

void reach_find_avoided(reach_t *reach, const link_t *links, size_t n_links,
                        const reach_node_t *nodes, size_t n_nodes)
{
    bool any_is_left = false;
    *reach->avoided = '\0';
    for (size_t i = 0; i < n_links; i++) {
        if (links[i].is_internal)
            continue;
        if (reaches_all(mark_of(&links[i]), nodes, n_nodes))
            any_is_left = true;
        else
            add_name(reach->avoided, links[i].name);
    }
    if (!any_is_left)
        *reach->avoided = '\0';
}

bool reach_avoids(const reach_t *reach, const char *name)
{
    return is_listed(reach->avoided, name);
}

/* A shared subnet is surer than a shared name. NULL if there is neither. */
static const link_t *link_to(reach_mark_t peer, const link_t *links, size_t n_links)
{
    const link_t *namesake = NULL;
    for (size_t i = 0; i < n_links; i++) {
        const reach_mark_t mark = mark_of(&links[i]);
        if (mark.network == peer.network)
            return &links[i];
        if (mark.name == peer.name)
            namesake = &links[i];
    }
    return namesake;
}

void reach_find_spares(reach_t *reach, const link_t *links, size_t n_links, reach_mark_t nearest,
                       const reach_mark_t *peers, size_t n_peers)
{
    *reach->spares = '\0';
    reach->has_strangers = false;
    for (size_t i = 0; i < n_peers; i++) {
        if (!peers[i].name || are_joined(nearest, peers[i]))
            continue;
        const link_t *link = link_to(peers[i], links, n_links);
        if (link)
            add_name(reach->spares, link->name);
        else
            reach->has_strangers = true;
    }
}
