/* The ranks of MPI_COMM_WORLD, which all run the same code and give up together. */
#ifndef GDRT_BENCH_EXCHANGE_TEAM_H
#define GDRT_BENCH_EXCHANGE_TEAM_H

#include <gdrt/mpi.h>
#include <stdbool.h>

typedef struct team {
    uint32_t rank, n_ranks;
    uint32_t rank_on_node, n_ranks_on_node;
    gdrt_t *rt;
    gdrt_exchange_t *exchange;
    char complaint[1024]; /* this rank's first */
} team_t;

/* These two start and finalise MPI. */
void team_gather(team_t *team, int *argc, char ***argv);
void team_disband(team_t *team);

/* Notes a failure of this rank for the next team_agree. Returns false. */
__attribute__((format(printf, 2, 3))) bool team_complain(team_t *team, const char *format, ...);

/* Collective: whether every rank is `ok`. If not, rank 0 prints the lowest rank's complaint. */
bool team_agree(team_t *team, bool ok);

/* Collective: starts the runtime and makes the exchange. */
bool team_start_runtime(team_t *team);

/* For a call that may fail on this rank alone while the others wait for it: ends the job. */
void team_require(const team_t *team, gdrt_status_t status, const char *doing);

/* Whether the node could hold so much for each of its ranks. Complains if not. */
bool team_has_memory(team_t *team, double bytes_per_rank, const char *flag_to_lower);

#endif
