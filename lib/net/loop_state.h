/* What the parts of the loop share: loop.c locks and turns it, and loop_wait.c has the threads that
 * wait on it. */
#ifndef GDRT_NET_LOOP_STATE_H
#define GDRT_NET_LOOP_STATE_H

#include "base/clock.h"
#include "net/loop.h"

#include <pthread.h>
#include <stdatomic.h>

#define BATCH_TIME (20 * MICROSECOND)

struct loop {
    pthread_mutex_t lock;
    _Atomic uint64_t lock_waits_begun, lock_waits_ended;
    net_t *net;
    loop_hooks_t hooks;
    mailbag_t mailbag;
    writer_t outgoing;
    bool halted, has_own_core;
    unsigned n_put_off;
    uint64_t last_foreground_turn, alarm;
    uint64_t n_visits; /* of threads that turn it in passing, or soon will */
    _Atomic uint64_t n_notices;

    void (*chore)(void *owner);
    pthread_t chore_thread;
    uint64_t last_chore;

    /* One sleeper polls the descriptors, and any others wait for it on `changed`. */
    int wake_fd;
    bool is_polled, wake_sent;
    pthread_cond_t changed;
    unsigned n_followers;

    pthread_t progress_thread;
    bool has_progress_thread, progress_thread_polls, progress_thread_parked;
    _Atomic bool has_awake_waiter; /* only a hint, since there may be several */
    unsigned n_waiters;
    pthread_cond_t unparked;
    _Atomic uint64_t foreground_turns;
};

activity_t loop_one_turn(loop_t *loop, uint64_t now);
/* The same, and the progress thread sees that it is not needed. */
activity_t loop_foreground_turn(loop_t *loop, uint64_t now);

#endif
