/* What an MPI program does without libgdrt. Nothing is allocated during a step. */
#ifndef GDRT_BENCH_EXCHANGE_PLAIN_H
#define GDRT_BENCH_EXCHANGE_PLAIN_H

#include "exchange/team.h"

/* Counts and starts are in items, with an entry for each rank. */
typedef struct plain {
    uint32_t n_ranks;
    size_t item_size;
    MPI_Datatype item;
    int *send_counts, *send_starts, *recv_counts, *recv_starts, *cursors;
} plain_t;

/* `plain` starts zeroed; call plain_free in any case. Complains if it fails. */
bool plain_make(plain_t *plain, team_t *team, size_t item_size);
void plain_free(plain_t *plain);

/* From `send_counts`: MPI_Alltoall of the counts, the displacements, and MPI_Alltoallv. */
void plain_exchange(plain_t *plain, const void *send, void *recv);

/* Sets `send_counts`. */
void plain_count(plain_t *plain, const int32_t *destinations, size_t n_records);

/* Counts the records, packs them by destination into `packed`, and exchanges them. */
void plain_route(plain_t *plain, const void *records, const int32_t *destinations, size_t n_records,
                 void *packed, void *recv);

#endif
