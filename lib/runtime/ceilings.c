#include "runtime/ceilings.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

void ceilings_add(ceilings_t *ceilings, const ceiling_t *ceiling)
{
    if (ceilings->count < CEILINGS_MAX) {
        ceilings->items[ceilings->count++] = *ceiling;
        return;
    }
    ceiling_t *highest = ceilings->items;
    for (uint32_t i = 1; i < CEILINGS_MAX; i++)
        if (ceilings->items[i].bytes > highest->bytes)
            highest = &ceilings->items[i];
    if (ceiling->bytes < highest->bytes)
        *highest = *ceiling;
}

static void add(ceilings_t *ceilings, uint64_t bytes, ceiling_scope_t scope, const char *name)
{
    ceiling_t ceiling = {.bytes = bytes, .scope = scope};
    text_append(ceiling.name, sizeof ceiling.name, "%s", name);
    if (bytes)
        ceilings_add(ceilings, &ceiling);
}

static bool read_leading_number(const char *text, uint64_t *number)
{
    text += strspn(text, " \t");
    if (!isdigit((unsigned char)*text))
        return false;
    *number = strtoull(text, NULL, 10);
    return true;
}

bool ceilings_read(const char *folder, const char *file, const char *label, uint64_t *number)
{
    char path[PATH_MAX] = "", line[256];
    text_append(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    bool has_line = false;
    while (!has_line && fgets(line, sizeof line, stream))
        has_line = text_starts_with(line, label);
    (void)fclose(stream);
    return has_line && read_leading_number(line + strlen(label), number);
}

/* Of a line such as "VmSize:  1024 kB"; 0 if there is none. */
static uint64_t read_kibibytes(const char *root, const char *file, const char *label)
{
    uint64_t number;
    return ceilings_read(root, file, label, &number) ? number * KIB : 0;
}

static const char *variable(char *const *environment, const char *name)
{
    const size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return "";
}

/* 0 if it is not set. */
static uint32_t count_in(char *const *environment, const char *name)
{
    uint64_t count;
    return read_leading_number(variable(environment, name), &count) && count <= INT32_MAX
               ? (uint32_t)count
               : 0;
}

static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* To a batch system "4G" and "4gb" are both binary. 0, which is no limit, if it is not a size. */
static uint64_t size_in(char *const *environment, const char *name, uint64_t unit)
{
    static const char prefixes[] = "bkmgt";
    const char *text = variable(environment, name);
    uint64_t number;
    if (!isdigit((unsigned char)*text) || !read_leading_number(text, &number))
        return 0;
    text += strspn(text, "0123456789");
    if (text_is_word(text, ""))
        return times(number, unit);
    const char *prefix = strchr(prefixes, tolower((unsigned char)*text++));
    if (!prefix || !(text_is_word(text, "") || text_is_word(text, "b") || text_is_word(text, "ib")))
        return 0;
    return times(number, UINT64_C(1) << 10 * (prefix - prefixes));
}

/* Memory that Slurm grants with each CPU or GPU. Where it does not say how many the node has, a
 * rank counts on its own. */
static void add_granted(ceilings_t *ceilings, char *const *environment, const char *name,
                        const char *on_node, const char *per_task)
{
    const uint64_t each = size_in(environment, name, MIB);
    const uint32_t count = count_in(environment, on_node);
    if (count)
        add(ceilings, times(each, count), CEILING_NODE, name);
    else
        add(ceilings, times(each, max_u64(count_in(environment, per_task), 1)), CEILING_PROCESS,
            name);
}

static void find_batch_ceilings(char *const *environment, ceilings_t *ceilings)
{
    add(ceilings, size_in(environment, "SLURM_MEM_PER_NODE", MIB), CEILING_NODE,
        "SLURM_MEM_PER_NODE");
    add_granted(ceilings, environment, "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE",
                "SLURM_CPUS_PER_TASK");
    add_granted(ceilings, environment, "SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE",
                "SLURM_GPUS_PER_TASK");
    /* PBS itself has no such variable, but the hooks of some sites set this one. */
    add(ceilings, size_in(environment, "PBS_RESC_MEM", 1), CEILING_NODE, "PBS_RESC_MEM");
}

/* Stacks, heaps and segments map far more than they touch, so half of what is left is theirs. */
static void add_mapping_limit(ceilings_t *ceilings, const char *root, const char *limit_label,
                              const char *used_label, const char *name)
{
    uint64_t limit;
    if (!ceilings_read(root, "proc/self/limits", limit_label, &limit))
        return;
    const uint64_t used = read_kibibytes(root, "proc/self/status", used_label);
    add(ceilings, max_u64((limit - min_u64(used, limit)) / 2, 1), CEILING_PROCESS, name);
}

static void find_process_ceilings(const char *root, ceilings_t *ceilings)
{
    /* Linux ignores this one, but PBS and LSF put a job's request there, and then watch the job. */
    uint64_t resident;
    if (ceilings_read(root, "proc/self/limits", "Max resident set", &resident))
        add(ceilings, resident, CEILING_NODE, "`ulimit -m`");
    add_mapping_limit(ceilings, root, "Max address space",
                      "VmSize:", "half of what `ulimit -v` leaves");
    add_mapping_limit(ceilings, root, "Max data size",
                      "VmData:", "half of what `ulimit -d` leaves");
}

/* From a list such as "2(x3),1". */
static uint32_t count_slurm_tasks(char *const *environment)
{
    uint64_t node = count_in(environment, "SLURM_NODEID"), tasks;
    for (const char *list = variable(environment, "SLURM_STEP_TASKS_PER_NODE");
         read_leading_number(list, &tasks);) {
        uint64_t repeats = 1;
        list += strcspn(list, "(,");
        if (text_starts_with(list, "(x"))
            read_leading_number(list + 2, &repeats);
        if (node < repeats)
            return (uint32_t)min_u64(tasks, INT32_MAX);
        node -= repeats;
        list += strcspn(list, ",");
        list += *list == ',';
    }
    return 0;
}

/* mpirun inside an allocation passes on the layout of the step that started its daemons. */
static uint32_t count_launched(char *const *environment)
{
    const uint32_t by_mpirun =
        (uint32_t)max_u64(count_in(environment, "OMPI_COMM_WORLD_LOCAL_SIZE"),
                          count_in(environment, "MPI_LOCALNRANKS"));
    return by_mpirun ? by_mpirun : count_slurm_tasks(environment);
}

void ceilings_find(const char *root, char *const *environment, ceilings_t *ceilings)
{
    memset(ceilings, 0, sizeof *ceilings);
    ceilings->node_bytes = read_kibibytes(root, "proc/meminfo", "MemTotal:");
    if (!ceilings->node_bytes)
        ceilings->node_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    ceilings->own_bytes = read_kibibytes(root, "proc/self/status", "RssAnon:");
    ceilings->n_launched = count_launched(environment);
    add(ceilings, ceilings->node_bytes, CEILING_NODE, "the node's memory");
    find_batch_ceilings(environment, ceilings);
    cgroups_find_ceilings(root, ceilings);
    find_process_ceilings(root, ceilings);
}

static bool is_under(const ceilings_t *ceilings, const ceiling_t *cgroup)
{
    for (const ceiling_t *each = ceilings->items; each < ceilings->items + ceilings->count; each++)
        if (each->scope == CEILING_CGROUP && each->device == cgroup->device &&
            each->inode == cgroup->inode)
            return true;
    return false;
}

/* A runtime may have only some of the launcher's processes. The others are taken to be under every
 * limit, but for a cgroup that is seen to be a single rank's. */
static uint32_t count_sharers(const ceilings_t *node, uint32_t count, uint32_t rank,
                              const ceiling_t *ceiling)
{
    if (ceiling->scope == CEILING_PROCESS)
        return 1;
    uint32_t n_sharers = 1;
    for (uint32_t i = 0; i < count; i++)
        n_sharers += i != rank && (ceiling->scope == CEILING_NODE || is_under(&node[i], ceiling));
    const uint32_t n_launched = node[rank].n_launched;
    const bool is_private = n_sharers == 1 && count > 1;
    return n_sharers + (is_private || n_launched < count ? 0 : n_launched - count);
}

share_t ceilings_share(const ceilings_t *node, uint32_t count, uint32_t rank)
{
    const ceilings_t *mine = &node[rank];
    share_t share = {.bytes = UINT64_MAX};
    for (const ceiling_t *each = mine->items; each < mine->items + mine->count; each++) {
        const uint32_t n_sharers = count_sharers(node, count, rank, each);
        if (each->bytes / n_sharers >= share.bytes)
            continue;
        share = (share_t){.bytes = each->bytes / n_sharers};
        text_append(share.origin, sizeof share.origin, "%s by %s, for %u rank%s",
                    size_text(each->bytes).text, each->name, n_sharers, n_sharers == 1 ? "" : "s");
    }
    return share;
}
