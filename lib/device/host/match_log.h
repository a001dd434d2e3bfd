/* The matches of a join, kept as pairs of row references until the output's size is known.
 * Each member appends to a chain of scratch blocks of its own. */
#ifndef GDRT_DEVICE_HOST_MATCH_LOG_H
#define GDRT_DEVICE_HOST_MATCH_LOG_H

#include "device/host/host.h"

enum { LEFT, RIGHT, N_SIDES };

typedef struct match_block {
    struct match_block *next;
    size_t capacity;
    char *references[N_SIDES];
} match_block_t;

typedef struct match_log {
    const host_call_t *call;
    unsigned member;
    unsigned reference_width;
    size_t min_capacity; /* of a block, in matches */
    match_block_t *first;
    match_block_t *last;
    size_t used; /* of the last block */
    uint64_t count;
} match_log_t;

/* Consecutive matches in one log. They go on into the following blocks. */
typedef struct match_run {
    const match_block_t *block;
    size_t offset;
    uint64_t count;
} match_run_t;

/* Adds matches to the log and to `run`, which is empty or ends where the log does.
 * Call it within a task of the team, as the log's member. A side may be NULL, and is then left
 * unwritten. */
bool match_log_append(match_log_t *log, match_run_t *run, const uint64_t *const references[N_SIDES],
                      size_t count);

void match_log_free(match_log_t *log);

/* Removes the matches that are in its first block from a run, and gives them. */
match_run_t match_run_take(match_run_t *run);

#endif
