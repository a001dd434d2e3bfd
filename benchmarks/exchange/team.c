#include "exchange/team.h"

#include "terminal/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void find_place(MPI_Comm comm, uint32_t *rank, uint32_t *n_ranks)
{
    int own, count;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &count);
    *rank = (uint32_t)own;
    *n_ranks = (uint32_t)count;
}

void team_gather(team_t *team, int *argc, char ***argv)
{
    int provided;
    MPI_Comm node;
    *team = (team_t){0};
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    find_place(MPI_COMM_WORLD, &team->rank, &team->n_ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    find_place(node, &team->rank_on_node, &team->n_ranks_on_node);
    MPI_Comm_free(&node);
}

void team_disband(team_t *team)
{
    gdrt_exchange_free(team->exchange);
    team_require(team, gdrt_stop(team->rt), "stopping the runtime");
    MPI_Finalize();
}

bool team_complain(team_t *team, const char *format, ...)
{
    if (*team->complaint)
        return false;
    va_list args;
    va_start(args, format);
    vsnprintf(team->complaint, sizeof team->complaint, format, args);
    va_end(args);
    return false;
}

bool team_agree(team_t *team, bool ok)
{
    int first = (int)(ok ? team->n_ranks : team->rank);
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first == (int)team->n_ranks)
        return true;
    MPI_Bcast(team->complaint, sizeof team->complaint, MPI_CHAR, first, MPI_COMM_WORLD);
    if (team->rank == 0 && *team->complaint)
        console_fail("%s", team->complaint);
    *team->complaint = '\0';
    return false;
}

static bool agree_on_call(team_t *team, gdrt_status_t status, const char *doing)
{
    if (status == GDRT_ERR_LOST)
        team_require(team, status, doing);
    return team_agree(team,
                      status == GDRT_OK || team_complain(team, "%s: %s", doing, gdrt_last_error()));
}

bool team_start_runtime(team_t *team)
{
    return agree_on_call(team, gdrt_start(MPI_COMM_WORLD, NULL, &team->rt),
                         "starting the runtime") &&
           agree_on_call(team, gdrt_exchange_new(team->rt, MPI_COMM_WORLD, &team->exchange),
                         "making the exchange");
}

void team_require(const team_t *team, gdrt_status_t status, const char *doing)
{
    if (status == GDRT_OK)
        return;
    console_fail("rank %u, %s: %s", team->rank, doing, gdrt_last_error());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* Linux would grant the memory, and then kill a rank without a word as it is touched. */
bool team_has_memory(team_t *team, double bytes_per_rank, const char *flag_to_lower)
{
    const double gib = 1 << 30, needed = bytes_per_rank * team->n_ranks_on_node;
    const double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return needed <= present ||
           team_complain(team,
                         "the buffers on rank %u's node need %.1f GiB, but it has %.1f GiB; "
                         "lower %s",
                         team->rank, needed / gib, present / gib, flag_to_lower);
}
