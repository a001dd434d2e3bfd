/* A thread that calls other libraries' destructors. An object often ends under the loop's lock,
 * where code that waits for a GPU or an interpreter, or that calls us, would stop the whole rank.
 */
#ifndef GDRT_STORE_REAPER_H
#define GDRT_STORE_REAPER_H

#include "base/list.h"

#include <stdint.h>

typedef struct reaper reaper_t;

typedef struct remains {
    list_t link;
    void (*dispose)(struct remains *remains);
} remains_t;

/* NULL when out of memory. The thread starts when it is first needed. */
reaper_t *reaper_new(void);
/* Finishes what it has been given. From then on, each caller disposes of its own. Accepts NULL. */
void reaper_stop(reaper_t *reaper);
/* After reaper_stop. Accepts NULL. */
void reaper_free(reaper_t *reaper);

/* Any thread. */
void reaper_take(reaper_t *reaper, remains_t *remains);

/* A destructor may give back memory of ours. The second tells whether one has ended since the first
 * gave `seen`. It waits for that only briefly, since the destructor may need a lock of the
 * caller's. */
uint64_t reaper_progress(const reaper_t *reaper);
bool reaper_await_progress(const reaper_t *reaper, uint64_t seen);

#endif
