/* What the ranks tell each other of their interfaces, so that those which they open can meet. */
#include "runtime/startup.h"

static bool is_on_one_host(const group_t *group)
{
    return group->node_size == group->size;
}

bool networks_compare(startup_t *startup, bool moves_data)
{
    const group_t *group = startup->group;
    if (is_on_one_host(group))
        return true;
    reach_node_t *nodes = array_new(group->size, sizeof *nodes);
    link_t *links;
    size_t n_links;
    const bool ok = startup_agree(startup, links_list(&links, &n_links, &startup->fault) &&
                                               (nodes || FAIL_NO_HEAP(&startup->fault)));
    if (ok) {
        /* A node that only schedules must not take the workers off a network that it lacks. */
        const reach_node_t mine = reach_describe(links, moves_data ? n_links : 0);
        group_gather(group, WHOLE_JOB, &mine, nodes, sizeof mine);
        reach_find_avoided(&startup->reach, links, n_links, nodes, group->size);
    }
    free(links);
    free(nodes);
    return ok;
}

bool networks_share_choices(startup_t *startup)
{
    const group_t *group = startup->group;
    if (is_on_one_host(group))
        return true;
    reach_mark_t *peers = array_new(group->size, sizeof *peers);
    link_t *links;
    size_t n_links;
    const bool ok = startup_agree(startup, links_list(&links, &n_links, &startup->fault) &&
                                               (peers || FAIL_NO_HEAP(&startup->fault)));
    if (ok) {
        const reach_mark_t mine =
            reach_mark_named(links, n_links, startup->runtime->seat.interface);
        group_gather(group, WHOLE_JOB, &mine, peers, sizeof mine);
        reach_find_spares(&startup->reach, links, n_links, mine, peers, group->size);
    }
    free(links);
    free(peers);
    return ok;
}
