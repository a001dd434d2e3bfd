/* The command line of gdrt-bench exchange. */
#ifndef GDRT_BENCH_EXCHANGE_REQUEST_H
#define GDRT_BENCH_EXCHANGE_REQUEST_H

#include "exchange/scores.h"

/* As options_read. */
bool request_read(int argc, char **argv, int *status);

/* Lays out what was asked for, with nothing measured yet. */
void request_plan(scores_t *scores, uint32_t n_ranks);

/* The flag that set the largest size, for advice. */
const char *request_size_flag(void);

#endif
