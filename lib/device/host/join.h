/* The join has two steps. The first reads only keys, and logs which rows match. The second, knowing
 * how many do, makes the output and gathers the columns into it. */
#ifndef GDRT_DEVICE_HOST_JOIN_H
#define GDRT_DEVICE_HOST_JOIN_H

#include "device/host/match_log.h"
#include "device/host/rows.h"

/* What one member does at a time, in both steps. The output has the tasks' matches in order. */
typedef struct join_task {
    row_range_t build; /* these two are valid during the first step only */
    row_range_t probe;
    unsigned probe_side;
    match_run_t matches;
    uint64_t first_output_row;
} join_task_t;

/* The second step. */
bool join_gather(const host_call_t *call, const source_t sides[N_SIDES], join_task_t *tasks,
                 size_t n_tasks);

#endif
