/* Works out what a rank was given, from its mask and from the traces that launchers leave. */
#include "place/chart.h"
#include "place/cpus.h"
#include "place/openmp.h"

#include <errno.h>
#include <fnmatch.h>
#include <numaif.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Mapping by node or slot only picks hosts. Mapping by any other object decides the binding too. */
static bool mapping_picks_cpus(const char *policy)
{
    return policy && strcasecmp(policy, "node") != 0 && strcasecmp(policy, "slot") != 0 &&
           fnmatch("ppr:*:node", policy, FNM_CASEFOLD) != 0;
}

/* Open MPI 4 hands each option of its command line to the ranks as a variable. */
static bool user_chose_binding(void)
{
    static const char *const options[] = {"OMPI_MCA_hwloc_base_binding_policy",
                                          "OMPI_MCA_hwloc_base_bind_to_core",
                                          "OMPI_MCA_hwloc_base_bind_to_socket",
                                          "OMPI_MCA_hwloc_base_cpu_list",
                                          "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_hwloc_base_slot_list",
                                          "OMPI_MCA_orte_rankfile",
                                          "OMPI_MCA_rmaps_rank_file_path",
                                          "OMPI_MCA_rmaps_base_cpus_per_proc",
                                          "OMPI_MCA_rmaps_base_cpus_per_rank",
                                          "OMPI_MCA_rmaps_ppr_n_persocket",
                                          "OMPI_MCA_rmaps_ppr_pattern"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (getenv(options[i]))
            return true;
    return mapping_picks_cpus(getenv("OMPI_MCA_rmaps_base_mapping_policy"));
}

/* In `mpirun numactl ... ./app` the mask is the wrapper's, whatever mpirun did before. */
static bool started_directly(void)
{
    const char *command = getenv("OMPI_COMMAND");
    return command && strcmp(command, program_invocation_short_name) == 0;
}

/* mpirun, or its daemon on this node, is our parent, and still has the mask of the whole job.
 * Open MPI 5 does not say whether a binding is its default, so its bindings are always kept. */
static void observe_mpirun(place_request_t *request)
{
    place_cpus_t parent;
    if (!getenv("OMPI_COMM_WORLD_SIZE") || !cpus_read_mask(getppid(), &parent) ||
        !cpus_within(&request->cpus, &parent))
        return;
    request->job_cpus = parent;
    request->default_binding =
        getenv("OMPI_MCA_orte_bound_at_launch") && started_directly() && !user_chose_binding();
}

static uint32_t count_in(const char *variable, uint32_t most)
{
    const char *text = getenv(variable);
    if (!text)
        return 0;
    char *end;
    const unsigned long count = strtoul(text, &end, 10);
    return *end == '\0' && count <= most ? (uint32_t)count : 0;
}

/* Slurm's tasks need not be mpirun's ranks: one task of a whole node may start several. */
static uint32_t count_cpus_granted(void)
{
    const uint32_t per_task = count_in("SLURM_CPUS_PER_TASK", PLACE_MAX_CPUS);
    const uint32_t on_node = count_in("SLURM_CPUS_ON_NODE", PLACE_MAX_CPUS);
    const uint64_t n_ranks = count_in("OMPI_COMM_WORLD_LOCAL_SIZE", UINT32_MAX);
    return on_node && n_ranks * per_task > on_node ? 0 : per_task;
}

bool place_request_observe(place_request_t *request, fault_t *fault)
{
    if (!cpus_read_mask(0, &request->cpus))
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "cannot read this thread's CPU mask (%s); at most %d CPUs are supported",
                    strerror(errno), PLACE_MAX_CPUS);
    request->default_binding = false;
    request->cpus_granted = count_cpus_granted();
    if (get_mempolicy(NULL, request->numa.words, PLACE_MAX_NUMA + 1, NULL, MPOL_F_MEMS_ALLOWED) !=
        0)
        request->numa = (place_numa_t){0};
    request->openmp_binds = openmp_undo_narrowing(&request->cpus);
    request->job_cpus = request->cpus;
    observe_mpirun(request);
    return true;
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The file names a host once for each of its ranks. */
static uint32_t count_hosts(FILE *file)
{
    void *seen = NULL;
    uint32_t count = 0;
    for (char name[256]; fscanf(file, "%255s%*[^\n]", name) == 1;) {
        char *host = *name == '#' ? NULL : strdup(name);
        char **kept = host ? tsearch(host, &seen, compare_hosts) : NULL;
        if (kept && *kept == host)
            count++;
        else
            free(host);
    }
    tdestroy(seen, free);
    return count;
}

/* A step of srun's has the nodes that were asked for. */
place_allocation_t place_allocation_observe(void)
{
    const char *path = getenv("PBS_NODEFILE");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return (place_allocation_t){
            getenv("OMPI_COMM_WORLD_SIZE") ? count_in("SLURM_JOB_NUM_NODES", UINT32_MAX) : 0,
            false};
    const place_allocation_t allocation = {count_hosts(file), true};
    (void)fclose(file);
    return allocation;
}
