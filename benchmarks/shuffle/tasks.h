/* The exchange through libgdrt. Failures are printed; the caller releases the futures in any case.
 */
#ifndef GDRT_BENCH_SHUFFLE_TASKS_H
#define GDRT_BENCH_SHUFFLE_TASKS_H

#include "harness/futures.h"
#include "shuffle/pattern.h"

void shuffle_register_tasks(void);

/* Gives each worker its buffer, in its pool: on the GPU if it has one. One that is large for the
 * budget is made, and later checked, in steps. */
bool shuffle_make_buffers(gdrt_t *rt, const pattern_t *pattern, futures_t *buffers);

/* Returns when every worker has all its pieces, and has checked them as the pattern asks.
 * Pieces on a GPU are not sampled, since reading one copies all of it. */
bool shuffle_exchange(gdrt_t *rt, const pattern_t *pattern, const futures_t *buffers);

#endif
