#include "runtime/group.h"

#include "base/memory.h"
#include "base/text.h"

#include <limits.h>
#include <mpi.h>
#include <unistd.h>

struct communicators {
    MPI_Comm job, node;
    bool started_here;
};

rank_label_t rank_label(uint32_t rank, const char *host)
{
    rank_label_t label = {""};
    text_append(label.text, sizeof label.text, "rank %u (%s)", rank, host);
    return label;
}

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

static void explain_unconnected_ranks(void)
{
    if (number_from("SLURM_PROCID") == 0)
        log_line(LOG_LEVEL_ERROR,
                 "srun started %ld tasks, but MPI has not connected them, so each would run as a "
                 "job of its own; launch with `srun --mpi=pmix`",
                 tasks_started_by_srun());
}

static bool start_mpi(group_t *group, bool is_started)
{
    struct communicators *mpi = group->mpi = calloc(1, sizeof *mpi);
    int provided, rank, size, node_rank, node_size;
    if (!mpi || (!is_started &&
                 MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)) {
        log_line(LOG_LEVEL_ERROR, "MPI cannot start on %s", group->host);
        free(mpi);
        return false;
    }
    mpi->started_here = !is_started;
    /* A copy keeps our messages apart from the application's. Any MPI error on it ends the job. */
    MPI_Comm_dup(MPI_COMM_WORLD, &mpi->job);
    MPI_Comm_set_errhandler(mpi->job, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_split_type(mpi->job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mpi->node);
    MPI_Comm_rank(mpi->job, &rank);
    MPI_Comm_size(mpi->job, &size);
    MPI_Comm_rank(mpi->node, &node_rank);
    MPI_Comm_size(mpi->node, &node_size);
    group->rank = (uint32_t)rank;
    group->size = (uint32_t)size;
    group->node_rank = (uint32_t)node_rank;
    group->node_size = (uint32_t)node_size;
    return true;
}

bool group_open(group_t *group)
{
    *group = (group_t){.size = 1, .node_size = 1, .host = "unknown"};
    gethostname(group->host, sizeof group->host - 1);
    int is_started, is_finalised;
    MPI_Initialized(&is_started);
    MPI_Finalized(&is_finalised);
    if (is_finalised && has_launcher()) {
        log_line(LOG_LEVEL_ERROR, "MPI has been finalised; to call gdrt_main more than once, call "
                                  "MPI_Init before it and MPI_Finalize after the last");
        return false;
    }
    if (!is_finalised && (is_started || has_launcher()) && !start_mpi(group, is_started))
        return false;
    group->label = rank_label(group->rank, group->host);
    if (group->size == 1 && tasks_started_by_srun() > 1) {
        explain_unconnected_ranks();
        group_close(group);
        return false;
    }
    return true;
}

void group_close(group_t *group)
{
    struct communicators *mpi = group->mpi;
    if (!mpi)
        return;
    int is_finalised;
    MPI_Finalized(&is_finalised);
    if (!is_finalised) {
        MPI_Comm_free(&mpi->node);
        MPI_Comm_free(&mpi->job);
        if (mpi->started_here)
            MPI_Finalize();
    }
    free(mpi);
    group->mpi = NULL;
}

/* Returns how many ranks have something to say. */
static int speak_once(const group_t *group, bool has_text, log_level_t level, const char *text)
{
    int count = has_text, first = has_text ? (int)group->rank : INT_MAX;
    if (group->mpi)
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, group->mpi->job);
    if (!count)
        return 0;
    if (group->mpi)
        MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, group->mpi->job);
    if (first == (int)group->rank && count == 1)
        log_line(level, "%s: %s", group->label.text, text);
    else if (first == (int)group->rank)
        log_line(level, "%s: %s [first of %d ranks]", group->label.text, text, count);
    return count;
}

bool group_agree(const group_t *group, bool ok, const fault_t *fault)
{
    if (!speak_once(group, !ok, LOG_LEVEL_ERROR, ok ? "" : fault->text))
        return true;
    /* A launcher kills every rank as soon as one exits, so none may until the line is out. */
    if (group->mpi)
        MPI_Barrier(group->mpi->job);
    if (ok)
        fault_report(GDRT_ERR_SYSTEM, "another rank could not start; it has logged why");
    else
        fault_publish(fault);
    return false;
}

void group_notice(const group_t *group, log_level_t level, const char *text)
{
    speak_once(group, *text, level, text);
}

void group_gather(const group_t *group, group_scope_t scope, const void *mine, void *all,
                  size_t size_each)
{
    if (!group->mpi)
        memcpy(all, mine, size_each);
    else
        MPI_Allgather(mine, (int)size_each, MPI_BYTE, all, (int)size_each, MPI_BYTE,
                      scope == WHOLE_JOB ? group->mpi->job : group->mpi->node);
}

void group_broadcast(const group_t *group, void *data, size_t size)
{
    if (group->mpi)
        MPI_Bcast(data, (int)size, MPI_BYTE, 0, group->mpi->job);
}
