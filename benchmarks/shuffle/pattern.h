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

/* Some bytes of a piece. They start on an 8-byte boundary, and end on one or with the piece. */
typedef struct pattern_part {
    uint32_t sender, receiver;
    uint64_t offset, size;
} pattern_part_t;

/* Pieces start on 8-byte boundaries, and are equal but for the last, which takes what is left. */
uint64_t pattern_piece_start(const pattern_t *pattern, uint32_t receiver);
uint64_t pattern_piece_size(const pattern_t *pattern, uint32_t receiver);

/* MPI counts in int, so a wider unit reaches further. Every piece is a whole number of these. */
uint64_t pattern_unit(const pattern_t *pattern);
bool pattern_fits_int_counts(const pattern_t *pattern);

void pattern_fill(const pattern_t *pattern, uint32_t sender, void *buffer);
void pattern_fill_part(const pattern_t *pattern, pattern_part_t part, void *bytes);

/* The distance between the words of a piece that are checked. Its last word is checked too. */
uint64_t pattern_stride(const pattern_t *pattern, uint32_t receiver);

/* The offset of a wrong word in a piece that has arrived in host memory, or else its size. */
uint64_t pattern_find_wrong(const pattern_t *pattern, uint32_t sender, uint32_t receiver,
                            const void *piece);

/* Fails the task if a piece that has arrived in host memory is not what was sent. */
gdrt_status_t pattern_check(const pattern_t *pattern, gdrt_task_t *task, uint32_t sender,
                            uint32_t receiver, const void *piece);
gdrt_status_t pattern_check_part(const pattern_t *pattern, gdrt_task_t *task, pattern_part_t part,
                                 const void *bytes);

#endif
