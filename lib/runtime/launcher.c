#include "runtime/launcher.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <mpi.h>
#include <stdio.h>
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

static bool read_process(long pid, char name[16], long *parent)
{
    char path[64], line[256] = "";
    (void)snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "re");
    const char *open = file && fgets(line, sizeof line, file) ? strchr(line, '(') : NULL;
    const char *close = strrchr(line, ')');
    if (file)
        (void)fclose(file);
    if (!open || !close || strlen(close) < sizeof ") S ")
        return false;
    (void)snprintf(name, 16, "%.*s", (int)(close - open - 1), open + 1);
    *parent = strtol(close + strlen(") S "), NULL, 10);
    return true;
}

static bool leads_to(long pid, const char *prefix)
{
    char path[64], target[64] = "";
    (void)snprintf(path, sizeof path, "/proc/%ld/fd/2", pid);
    return readlink(path, target, sizeof target - 1) > 0 && text_starts_with(target, prefix);
}

bool launcher_shows_stderr(void)
{
    enum { MOST_WRAPPERS = 4 };
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", NULL};
    char name[16];
    long pid = leads_to(getpid(), "pipe:") ? getppid() : 0;
    for (long step = 0, parent; pid && step < MOST_WRAPPERS && read_process(pid, name, &parent);
         step++, pid = parent)
        if (text_starts_with_any(name, launchers))
            return leads_to(pid, "/dev/pts/") || leads_to(pid, "/dev/tty");
    return false;
}
