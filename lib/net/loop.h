/* A rank's event loop, and the one lock that guards the network and every component on it.
 *
 * A thread that is waiting anyway turns the loop itself, so a message costs no hand-over between
 * threads. A progress thread takes over when nobody has turned it for a millisecond, so a long task
 * stalls nothing. An idle waiter yields for 50 microseconds, then sleeps on UCX's descriptor. */
#ifndef GDRT_NET_LOOP_H
#define GDRT_NET_LOOP_H

#include "net/net.h"
#include "wire/mailbag.h"

typedef struct loop loop_t;

/* In rising order of urgency. */
typedef enum activity {
    ACTIVITY_NONE,
    ACTIVITY_PENDING, /* something that cannot wake the loop needs polling again soon */
    ACTIVITY_PROGRESS,
} activity_t;

/* All run under the lock, on whichever thread turns the loop. */
typedef struct loop_hooks {
    void *owner;
    /* First in each turn, and at least ten times a second. */
    activity_t (*poll)(void *owner, uint64_t now);
    void (*batch)(void *owner, uint32_t from, reader_t *messages);
    /* After a run of batches, before the answers leave. */
    void (*settle)(void *owner);
    /* `peer` is this one's own id when the loop has run out of memory. */
    void (*failure)(void *owner, uint32_t peer, const fault_t *fault);
    /* Takes it over. */
    void (*packet)(void *owner, packet_t *packet);
    /* As the progress thread starts, without the lock. May be NULL. */
    void (*thread_start)(void *owner);
    /* Takes it over. With NULL, all are refused. */
    void (*hello)(void *owner, hello_t *hello);
} loop_hooks_t;

/* `net` is borrowed. */
loop_t *loop_new(net_t *net, const loop_hooks_t *hooks, fault_t *fault);
bool loop_start_progress_thread(loop_t *loop, fault_t *fault);
/* Halts it, sees every waiter out, and stops the progress thread. The lock can still be taken
 * afterwards. Without the lock; these accept NULL. */
void loop_close(loop_t *loop);
void loop_free(loop_t *loop);

void loop_lock(loop_t *loop);
/* For a thread that may hold the lock already. */
bool loop_try_lock(loop_t *loop, uint64_t patience);
void loop_unlock(loop_t *loop);

/* The rest need the lock. */

/* Messages put here, also those to this peer itself, leave in the next turn. */
mailbag_t *loop_mailbag(loop_t *loop);
net_t *loop_net(loop_t *loop);

/* Handles what has arrived and sends what is waiting, without blocking. */
void loop_turn(loop_t *loop);

/* The same, again and again until nothing more happens. */
void loop_catch_up(loop_t *loop);

/* As loop_turn, unless a turn began a few microseconds before `now`. Mail then gathers into larger
 * batches, and leaves with a later turn: at worst the progress thread's. */
void loop_turn_soon(loop_t *loop, uint64_t now);

/* The same for mail that is in no hurry: only every so many calls turn it. */
void loop_turn_later(loop_t *loop);

/* No sleep lasts beyond this time, which may be NEVER. */
void loop_set_alarm(loop_t *loop, uint64_t when);

/* Turns the loop until `is_done`, or until the deadline, when it is false. Releases the lock while
 * it is idle. */
bool loop_wait(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline);

/* The same, but it never sleeps, for a wait that is expected to be brief. */
bool loop_wait_awake(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline);

/* Such a wait need not even yield at first, since no other rank shares this one's core. */
void loop_allow_spinning(loop_t *loop);

/* The calling thread is to do this now and then, without the lock: within a wait that has lasted,
 * and in loop_do_chore. */
void loop_set_chore(loop_t *loop, void (*chore)(void *owner));
/* For a thread that is too busy to wait. */
void loop_do_chore(loop_t *loop, uint64_t now);

/* Makes waiters look again after a change that no message brought. */
void loop_notify(loop_t *loop);

/* From now on no thread touches the network, and waits end at once. */
void loop_halt(loop_t *loop);

#endif
