/* The frame of a program that benchmarks/compare runs beside gdrt-bench tasks. */
#ifndef GDRT_BENCH_PEER_H
#define GDRT_BENCH_PEER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct peer_request {
    uint64_t runs, tasks, chain_length;
} peer_request_t;

/* A list of these ends with one that has no key. */
typedef struct peer_figure {
    const char *key; /* as gdrt-bench names it */
    double (*measure)(const peer_request_t *request);
} peer_figure_t;

/* Reads the command line, RUNS TASKS CHAIN_LENGTH, or exits. */
peer_request_t peer_read_request(int argc, char **argv);

/* Unless the condition holds, exits with the complaint. */
void peer_require(bool condition, const char *complaint);

/* The median time of as many round trips as gdrt-bench makes, in microseconds. */
double peer_round_trip_us(void (*round_trip)(uint64_t index));

/* Measures each figure in turn, in a warm-up and then in each run, and prints one JSON object. */
void peer_run(const peer_request_t *request, unsigned n_workers, const peer_figure_t *figures);

#endif
