#include "runtime/launcher.h"

#include "base/log.h"
#include "base/memory.h"

#include <mpi.h>
#include <unistd.h>

/* Every launcher tells its ranks how to reach it through one of these. */
static bool has_launcher(void)
{
    static const char *const prefixes[] = {
        "PMIX_RANK=",          "PMI_RANK=",         "PMI_FD=",         "PMI_PORT=",
        "PMI_SIZE=",           "PMI_ID=",           "OMPI_COMM_WORLD", "PALS_RANKID=",
        "ALPS_APP_PE=",        "MPIRUN_RANK=",      "MV2_COMM_WORLD",  "FLUX_TASK_RANK=",
        "JSM_NAMESPACE_RANK=", "PMI_SHARED_SECRET="};
    for (char **entry = environ; entry && *entry; entry++)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (strncmp(*entry, prefixes[i], strlen(prefixes[i])) == 0)
                return true;
    return false;
}

static long number_from(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* mpirun inside an allocation passes on the size of the step that started its daemons. */
static long tasks_started_by_srun(void)
{
    const bool is_under_mpirun = getenv("OMPI_COMM_WORLD_SIZE") || getenv("MPI_LOCALNRANKS");
    return is_under_mpirun ? 0 : number_from("SLURM_STEP_NUM_TASKS");
}

/* Open MPI 4 aborts under `srun --mpi=pmi2`, unless it was built with a component for that. */
static bool speaks_older_pmi(void)
{
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
    static const char *const marks[] = {"pmix_s1_major_version", "pmix_s2_major_version",
                                        "pmix_cray_major_version"};
    int provided, index;
    if (getenv("FLUX_JOB_ID") || MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS)
        return true;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        found |= MPI_T_cvar_get_index(marks[i], &index) == MPI_SUCCESS;
    if (!found) /* closing it is not safe before an MPI_Init */
        MPI_T_finalize();
    return found;
#else
    return true;
#endif
}

bool launcher_is_usable(void)
{
    return has_launcher() &&
           (getenv("PMIX_RANK") || !tasks_started_by_srun() || speaks_older_pmi());
}

bool launcher_meant_one_rank(void)
{
    if (tasks_started_by_srun() <= 1)
        return true;
    if (number_from("SLURM_PROCID") == 0)
        log_line(LOG_LEVEL_ERROR,
                 "srun started %ld tasks, but MPI has not connected them, so each would run as a "
                 "job of its own; launch with `srun --mpi=pmix`",
                 tasks_started_by_srun());
    return false;
}

long launcher_process_count(bool *is_srun)
{
    *is_srun = tasks_started_by_srun() > 0;
    if (*is_srun)
        return tasks_started_by_srun();
    return number_from(getenv("OMPI_COMM_WORLD_SIZE") ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE");
}
