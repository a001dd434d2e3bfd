/* During which kinds of task the process's own memory has grown. It needs the loop's lock.
 *
 * Reading the footprint takes longer than a brief task, so each kind may spend 1/256 of its time on
 * it, and a little more while the process grows. A task whose kind can afford it is *measured*:
 * read before and after, and around whatever runs while it waits. What grows meanwhile is its
 * kind's. The rest is shared among the tasks that were not measured, by their kinds' means. */
#ifndef GDRT_WORKER_GROWTH_H
#define GDRT_WORKER_GROWTH_H

#include "worker/footprint.h"

enum { GROWTH_PARTS = 2 }; /* of a footprint; apart, since only the one in the heaps is exact */

typedef struct growth growth_t;

typedef struct growth_gauge {
    void *owner;
    footprint_t (*read)(void *owner, uint64_t *nanoseconds_taken);
} growth_gauge_t;

/* A task whose function has not returned. */
typedef struct growth_task {
    uint32_t kind;
    bool is_measured;
    uint64_t busy; /* nanoseconds, without those of other tasks */
    int64_t grown[GROWTH_PARTS];
} growth_task_t;

typedef struct growth_share {
    uint64_t kind, bytes, n_tasks;
} growth_share_t;

typedef struct growth_trend {
    uint64_t first, last; /* own bytes, at the start and as last read */
    uint32_t n_rises;     /* how often a task has left them well above all that was before */
    uint64_t between;     /* `last`, when a task last ended with none left beneath it */
    uint64_t fresh;       /* the same after the first such task; 0 until then */
} growth_trend_t;

/* NULL when out of memory. */
growth_t *growth_new(uint32_t n_kinds, growth_gauge_t gauge);
/* Accepts NULL. */
void growth_free(growth_t *growth);

/* Before another task begins on top of the running one. */
void growth_pause(growth_t *growth, uint64_t started_at, uint64_t now);
void growth_begin(growth_t *growth, growth_task_t *task, uint32_t kind);
/* `outer`, which may be NULL, goes on. */
void growth_end(growth_t *growth, growth_task_t *task, growth_task_t *outer, uint64_t started_at,
                uint64_t now);

/* Brings the figures up to date. */
footprint_t growth_read(growth_t *growth);
growth_trend_t growth_trend(const growth_t *growth);
/* The kinds that surely have a mebibyte or more, largest first. None has more than the process has
 * grown by. Returns how many there are, up to `most`. */
size_t growth_largest(const growth_t *growth, growth_share_t *shares, size_t most);

#endif
