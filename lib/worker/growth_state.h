/* What growth.c gathers, and growth_shares.c reads. */
#ifndef GDRT_WORKER_GROWTH_STATE_H
#define GDRT_WORKER_GROWTH_STATE_H

#include "worker/growth.h"
#include "worker/tally.h"

#define MIB INT64_C(1048576)

typedef struct kind_growth {
    int64_t credit;
    uint64_t n_tasks, n_unmeasured, busy;
    int64_t known[GROWTH_PARTS];
    tally_t tallies[GROWTH_PARTS]; /* of ordinary tasks; they include other threads' doings */
} kind_growth_t;

struct growth {
    growth_gauge_t gauge;
    uint64_t cost; /* of a reading */
    int64_t parts[GROWTH_PARTS];
    int64_t unsorted[GROWTH_PARTS];
    growth_trend_t trend;
    uint64_t paid_up_to, risen_to; /* own bytes */

    growth_task_t *running;
    growth_task_t *holder; /* an unfinished task that has taken much */
    uint64_t switched_at;
    uint64_t n_unseen; /* times that a task has run unmeasured since the last reading */

    uint32_t n_kinds;
    kind_growth_t kinds[];
};

static inline int64_t total(const int64_t parts[GROWTH_PARTS])
{
    return parts[0] + parts[1];
}

#endif
