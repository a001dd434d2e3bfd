/* Each rank sends a piece of one buffer to each of its peers, and learns how much it got. */
#ifndef GDRT_BENCH_EXCHANGE_PIECES_H
#define GDRT_BENCH_EXCHANGE_PIECES_H

#include "exchange/buffer.h"
#include "exchange/contest.h"

typedef enum peers {
    PEERS_DENSE,      /* every rank, itself included */
    PEERS_NEIGHBOURS, /* the two beside it on a ring; fewer if they are the same rank */
    N_PEER_PATTERNS
} peers_t;

typedef struct pieces_case {
    peers_t peers;
    uint64_t bytes; /* that each rank sends */
    buffer_kind_t buffers;
} pieces_case_t;

const char *peers_name(peers_t peers);
uint32_t peers_count(peers_t peers, uint32_t n_ranks);

/* Whether MPI's counts and the node's memory are enough. Complains if not. */
bool pieces_are_possible(const pieces_case_t *wanted, const rules_t *rules, team_t *team,
                         const char *size_flag);

bool pieces_measure(const pieces_case_t *wanted, const rules_t *rules, team_t *team,
                    timings_t *timings);

#endif
