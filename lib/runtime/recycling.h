/* GDRT_RECYCLE_MEMORY: a supervised worker whose own memory has passed a limit hands its data over
 * and is replaced. */
#ifndef GDRT_RUNTIME_RECYCLING_H
#define GDRT_RUNTIME_RECYCLING_H

#include "runtime/runtime.h"

/* For a rank that works: why the setting is of no use there, or "". */
const char *recycling_obstacle(const runtime_t *runtime);
/* Once the rank has started. */
void recycling_arm(runtime_t *runtime);

/* In each turn of the loop, on a worker that has a limit. */
void recycling_poll(runtime_t *runtime);

#endif
