/* What the workers exchange. Each has a buffer with one piece for every worker. The bytes depend on
 * the round, the sender, the receiver and the offset, so that stale or misplaced data shows. */
#ifndef GDRT_BENCH_SHUFFLE_PATTERN_H
#define GDRT_BENCH_SHUFFLE_PATTERN_H

#include <gdrt/types.h>
#include <stdbool.h>

typedef enum scrutiny { CHECK_SAMPLES, CHECK_EVERY_BYTE } scrutiny_t;

typedef struct pattern {
    uint64_t bytes; /* in each worker's buffer */
    uint64_t seed, round;
    uint32_t n_workers;
    scrutiny_t scrutiny;
} pattern_t;

/* Pieces start on 8-byte boundaries, and are equal but for the last, which takes what is left. */
uint64_t pattern_piece_start(const pattern_t *pattern, uint32_t receiver);
uint64_t pattern_piece_size(const pattern_t *pattern, uint32_t receiver);

/* MPI counts in int, so a wider unit reaches further. Every piece is a whole number of these. */
uint64_t pattern_unit(const pattern_t *pattern);
bool pattern_fits_int_counts(const pattern_t *pattern);

void pattern_fill(const pattern_t *pattern, uint32_t sender, void *buffer);

/* The offset of a wrong word in a piece that has arrived in host memory, or else its size. */
uint64_t pattern_find_wrong(const pattern_t *pattern, uint32_t sender, uint32_t receiver,
                            const void *piece);

/* Fails the task if a piece that has arrived in host memory is not what was sent. */
gdrt_status_t pattern_check(const pattern_t *pattern, gdrt_task_t *task, uint32_t sender,
                            uint32_t receiver, const void *piece);

#endif
