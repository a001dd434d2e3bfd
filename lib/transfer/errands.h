/* A thread for work that may wait for a disk, which the loop must never do. It starts when it is
 * first needed. Everything here needs the loop's lock, unless it says otherwise. */
#ifndef GDRT_TRANSFER_ERRANDS_H
#define GDRT_TRANSFER_ERRANDS_H

#include "net/loop.h"
#include "store/store.h"

typedef struct errands errands_t;

typedef struct errand {
    list_t link;
    /* On the thread, without the lock. It must not wait for the loop. */
    void (*work)(struct errand *errand);
    /* From a later poll. Once the errands have stopped, `work` may not have run. */
    void (*done)(struct errand *errand);
} errand_t;

/* NULL when out of memory. */
errands_t *errands_new(loop_t *loop, device_t *device, const char *name);
/* Without the lock, once the loop has closed. Calls every `done` that is due. Accepts NULL. */
void errands_free(errands_t *errands);

/* They are done in order. Fails if the thread cannot start. */
bool errands_post(errands_t *errands, errand_t *errand, fault_t *fault);
activity_t errands_poll(errands_t *errands);

#endif
