/* What gdrt-bench exchange has measured, and its report. */
#ifndef GDRT_BENCH_EXCHANGE_SCORES_H
#define GDRT_BENCH_EXCHANGE_SCORES_H

#include "exchange/pieces.h"
#include "exchange/route.h"

typedef enum subject { SUBJECT_PIECES, SUBJECT_ROUTE, SUBJECT_PHASE } subject_t;

/* A sweep's sizes at least double, and have 64 bits. */
enum { MAX_ROWS = 64 * N_PEER_PATTERNS };

typedef struct row {
    pieces_case_t pieces;
    timings_t timings;
} row_t;

typedef struct scores {
    subject_t subject;
    rules_t rules;
    uint32_t n_ranks;
    buffer_kind_t buffers;
    route_case_t route;
    uint64_t n_records_moved;
    row_t rows[MAX_ROWS]; /* routing and phases have one, with only its timings */
    size_t n_rows;        /* after a failure, up to the one that failed */
    bool verified;
} scores_t;

void scores_print(const scores_t *scores);
/* Prints why it failed. */
bool scores_print_json(const scores_t *scores);

#endif
