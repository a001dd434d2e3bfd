/* One rank's part in a step, and a model of its outcome. Every rank can work out every piece from
 * the plan, so checking needs no MPI and does not keep the ranks together. */
#ifndef GDRT_TESTS_SYSTEM_EXCHANGE_STEP_H
#define GDRT_TESTS_SYSTEM_EXCHANGE_STEP_H

#include "team.h"

/* Bytes in a piece, to either side of where the way of sending it changes. */
#define SMALL_PIECE UINT64_C(600)
#define LARGE_PIECE (100 * KIB)
#define EAGER_LIMIT (8 * KIB)
#define STAGING_CHUNK (4 * MIB)
#define STAGING_WINDOW (24 * MIB)

/* In a count that the library has not written. */
#define UNWRITTEN UINT64_C(0x5555555555555555)

/* The same on every rank. */
typedef struct plan {
    uint64_t seed;
    size_t item_size;
    uint64_t counts[MAX_RANKS][MAX_RANKS]; /* from, to */
} plan_t;

/* Between all pairs, about `bytes` each but no two alike. */
plan_t plan_dense(uint64_t seed, uint64_t bytes);
/* Dense, sparse or empty, with any item size, and pieces of up to `most_bytes`. */
plan_t plan_random(const team_t *team, uint64_t seed, uint64_t most_bytes);
pattern_t plan_piece(const plan_t *plan, int from, int to);

/* How a rank lays out its buffers; each chooses for itself. */
typedef enum layout {
    PLAIN = 0,
    SEND_GAPS = 1 << 0, /* `send_offsets`, with gaps and against rank order */
    EXPECTING = 1 << 1,
    RECV_GAPS = 1 << 2, /* the same for `recv_offsets`; implies EXPECTING */
    NO_RECV = 1 << 3,   /* overrides RECV_GAPS */
    NO_COUNTS = 1 << 4,
    ROOMY = 1 << 5, /* otherwise `recv` is just large enough */
    SKEWED = 1 << 6,
    N_LAYOUTS = 1 << 7
} layout_t;

typedef struct step {
    team_t team;
    plan_t plan;
    buffer_t send, recv;
    uint64_t send_counts[MAX_RANKS], send_offsets[MAX_RANKS];
    uint64_t expected_counts[MAX_RANKS], recv_offsets[MAX_RANKS];
    uint64_t recv_counts[MAX_RANKS];
    uint64_t n_due;
    gdrt_exchange_desc_t desc; /* a case may change it before the start */
} step_t;

step_t *step_new(const team_t *team, const plan_t *plan, layout_t layout);
step_t *step_dense(const team_t *team, uint64_t seed, uint64_t bytes, layout_t layout);
void step_free(step_t *step);

/* The library gets copies of the arrays, which are spoilt as soon as the call returns. */
gdrt_status_t step_start(step_t *step);
/* Waits, and checks the status and all that goes with it. */
void step_await(step_t *step, gdrt_status_t expected);
/* That check, after a wait that was made elsewhere. */
void step_check(step_t *step, gdrt_status_t status, uint64_t n_received);
/* Checks that the step times out, having written no count. */
void step_check_held_up(step_t *step, double timeout);
/* Checks that the pieces due to this rank lie end to end at `items`. */
void step_check_items(const step_t *step, const void *items);
/* Writes the pieces due into what `recv` is expected to hold. */
void step_expect_pieces(step_t *step);

/* Starts, awaits and frees. The start itself must succeed. */
void step_run(step_t *step, gdrt_status_t expected);
/* Small and large pieces still arrive. */
void check_still_works(const team_t *team);

#endif
