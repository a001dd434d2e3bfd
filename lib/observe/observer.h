/* Rank 0's thread for looking inside the job. The loop only leaves events in its inbox, which is
 * bounded, so no disk, terminal or browser can hold up the scheduler. */
#ifndef GDRT_OBSERVE_OBSERVER_H
#define GDRT_OBSERVE_OBSERVER_H

#include "base/fault.h"
#include "observe/picture.h"

typedef struct observer observer_t;

/* Something that follows the stream. It runs on the observer's thread, which alone changes the
 * picture, so it may read that freely. Any of the functions may be NULL. */
typedef struct sink {
    void *state;
    void (*event)(void *state, const picture_t *picture, const event_t *event); /* just added */
    void (*tick)(void *state, const picture_t *picture);  /* about five times a second */
    void (*close)(void *state, const picture_t *picture); /* the last call; frees `state` */
} sink_t;

enum { OBSERVER_MOST_SINKS = 8 };

/* `origin` is when the job began, on this process's clock. */
observer_t *observer_new(uint64_t origin, fault_t *fault);
/* Before the start. */
void observer_add_sink(observer_t *observer, sink_t sink);
bool observer_start(observer_t *observer, fault_t *fault);
/* Works off the inbox, and closes the sinks. Gives up on a sink that is stuck for some seconds,
 * and then keeps its memory. Accepts NULL. */
void observer_free(observer_t *observer);

/* These three may be called on any thread, and never wait for long. */

/* Leaves a peer's events, as write_event has written them. `lead` is how far its clock is ahead. */
void observer_post(observer_t *observer, uint32_t peer, int64_t lead, const void *events,
                   size_t size);
/* The same for one of rank 0's own, whose time is now. */
void observer_tell(observer_t *observer, event_t event);
/* Has it look at the inbox, and tick, at once. */
void observer_wake(observer_t *observer);

/* For other threads: keeps the picture as it is, until observer_let_go. */
const picture_t *observer_hold(observer_t *observer);
void observer_let_go(observer_t *observer);

#endif
