#include "cli/plan/masks.h"

#include "base/memory.h"
#include "place/cpus.h"

#include <ctype.h>

typedef struct list_text {
    char text[160];
} list_text_t;

static list_text_t list_text(const place_cpus_t *cpus)
{
    list_text_t list;
    place_cpus_format(cpus, list.text, sizeof list.text);
    return list;
}

static bool take_mark(const char **text, char mark)
{
    while (isspace((unsigned char)**text))
        ++*text;
    const bool is_there = **text == mark;
    *text += is_there && mark;
    return is_there;
}

/* hwloc's reader would take "010" as octal, and "0x3", which is a mask to taskset, as CPU 3. */
static bool take_number(const char **text, unsigned *number)
{
    if (take_mark(text, '\0') || !isdigit((unsigned char)**text))
        return false;
    char *end;
    const unsigned long value = strtoul(*text, &end, 10);
    *text = end;
    *number = (unsigned)value;
    return value < PLACE_MAX_CPUS;
}

/* Stops at whatever cannot go on with the list. */
static bool take_list(const char **text, place_cpus_t *cpus)
{
    *cpus = (place_cpus_t){0};
    do {
        unsigned first, last;
        if (!take_number(text, &first))
            return false;
        last = first;
        if (take_mark(text, '-') && (!take_number(text, &last) || last < first))
            return false;
        for (unsigned cpu = first; cpu <= last; cpu++)
            cpus_add(cpus, cpu);
    } while (take_mark(text, ','));
    return true;
}

static bool check_present(const node_t *node, const char *flag, const place_cpus_t *cpus,
                          fault_t *fault)
{
    const place_cpus_t *present = place_topology_cpus(node->topology);
    place_cpus_t missing = *cpus;
    cpus_remove_all(&missing, present);
    cpus_remove_all(&missing, &place_topology_inventory(node->topology)->withheld);
    return cpus_count(&missing) == 0 ||
           FAIL(fault, GDRT_ERR_INVALID, "%s names CPU%s %s, which the node lacks (it has %s)",
                flag, cpus_count(&missing) == 1 ? "" : "s", list_text(&missing).text,
                list_text(present).text);
}

static bool drop_withheld(node_t *node, place_cpus_t *cpus, fault_t *fault)
{
    const place_cpus_t withheld =
        cpus_common(cpus, &place_topology_inventory(node->topology)->withheld);
    if (!cpus_count(&withheld))
        return true;
    cpus_remove_all(cpus, &withheld);
    remarks_add(&node->notes, "CPUs %s are offline or reserved on that node, so no rank gets them",
                list_text(&withheld).text);
    return cpus_count(cpus) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "--allowed-cpus names only CPUs that are offline or reserved; choose among %s",
                list_text(place_topology_cpus(node->topology)).text);
}

bool masks_allow(node_t *node, const char *list, fault_t *fault)
{
    place_request_t *worker = &node->worker;
    place_cpus_t cpus;
    const char *rest = list;
    if (!take_list(&rest, &cpus) || *rest)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "--allowed-cpus is '%.200s', but must list CPUs below %d, such as 0-15,32-47",
                    list, PLACE_MAX_CPUS);
    if (!check_present(node, "--allowed-cpus", &cpus, fault) || !drop_withheld(node, &cpus, fault))
        return false;
    if (!cpus_within(&cpus, &worker->job_cpus)) /* another job's, and so its memory is too */
        worker->numa = (place_numa_t){0};
    worker->cpus = worker->job_cpus = cpus;
    return true;
}

uint32_t masks_count(const char *lists)
{
    uint32_t count = 1;
    for (; *lists; lists++)
        count += *lists == ':';
    return count;
}

/* As the kernel does with a mask that reaches outside the cgroup. */
static bool confine(place_request_t *request, const place_cpus_t *cpus, fault_t *fault)
{
    request->cpus = cpus_common(cpus, &request->job_cpus);
    return cpus_count(&request->cpus) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "--rank-cpus binds a rank to CPUs %s, but the job is allowed only %s; change it or "
                "--allowed-cpus",
                list_text(cpus).text, list_text(&request->job_cpus).text);
}

bool masks_bind(node_t *node, const char *lists, place_request_t *requests, uint32_t n_ranks,
                fault_t *fault)
{
    const uint32_t n_lists = masks_count(lists);
    if (n_lists != n_ranks)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "--rank-cpus has %u list%s, but --ranks-per-node is %u; give one for each rank "
                    "of a node, with ':' between them",
                    n_lists, n_lists == 1 ? "" : "s", n_ranks);
    place_cpus_t cpus, outside = {0};
    const char *rest = lists;
    for (uint32_t i = 0; i < n_ranks; i++) {
        if (!take_list(&rest, &cpus) || !take_mark(&rest, i + 1 < n_ranks ? ':' : '\0'))
            return FAIL(fault, GDRT_ERR_INVALID,
                        "--rank-cpus is '%.200s', but its list %u is not one of CPUs below %d; "
                        "write them as in 0-3,8:4-7,9",
                        lists, i + 1, PLACE_MAX_CPUS);
        if (!check_present(node, "--rank-cpus", &cpus, fault) ||
            !confine(&requests[i], &cpus, fault))
            return false;
        cpus_add_all(&outside, &cpus);
    }
    cpus_remove_all(&outside, &node->worker.job_cpus);
    if (cpus_count(&outside))
        remarks_add(&node->warnings,
                    "--rank-cpus names CPUs %s, which the job is not allowed, so the ranks do not "
                    "get them; change it or --allowed-cpus",
                    list_text(&outside).text);
    return true;
}
