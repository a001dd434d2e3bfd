#include "net/loop_state.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MOST_PUT_OFF = 1024, LOCK_ATTEMPTS = 64, MOST_ROUNDS = 64 };

loop_t *loop_new(net_t *net, const loop_hooks_t *hooks, fault_t *fault)
{
    loop_t *loop = calloc(1, sizeof *loop);
    if (!loop) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    loop->net = net;
    loop->hooks = *hooks;
    loop->alarm = NEVER;
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wake_fd < 0) {
        FAIL(fault, GDRT_ERR_SYSTEM, "eventfd: %s; check `ulimit -n`", strerror(errno));
        free(loop);
        return NULL;
    }
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&loop->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_cond_init(&loop->unparked, NULL);
    pthread_mutex_init(&loop->lock, NULL);
    return loop;
}

void loop_close(loop_t *loop)
{
    if (!loop || loop->wake_fd < 0)
        return;
    loop_lock(loop);
    loop_halt(loop);
    while (loop->n_waiters) {
        loop_unlock(loop);
        sched_yield();
        loop_lock(loop);
    }
    loop_unlock(loop);
    if (loop->has_progress_thread)
        pthread_join(loop->progress_thread, NULL);
    close(loop->wake_fd);
    loop->wake_fd = -1;
    mailbag_free(&loop->mailbag);
    writer_free(&loop->outgoing);
}

void loop_free(loop_t *loop)
{
    if (!loop)
        return;
    loop_close(loop);
    pthread_cond_destroy(&loop->changed);
    pthread_cond_destroy(&loop->unparked);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

void loop_lock(loop_t *loop)
{
    if (pthread_mutex_trylock(&loop->lock) == 0)
        return;
    loop->lock_waits_begun++;
    bool is_locked = false; /* it is mostly held for less time than a sleeper takes to wake */
    for (unsigned attempt = 0; !is_locked && attempt < LOCK_ATTEMPTS; attempt++) {
        sched_yield();
        is_locked = pthread_mutex_trylock(&loop->lock) == 0;
    }
    if (!is_locked)
        pthread_mutex_lock(&loop->lock);
    loop->lock_waits_ended++;
}

bool loop_try_lock(loop_t *loop, uint64_t patience)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline =
        clock_timespec((uint64_t)deadline.tv_sec * SECOND + (uint64_t)deadline.tv_nsec + patience);
    loop->lock_waits_begun++;
    const bool is_locked = pthread_mutex_timedlock(&loop->lock, &deadline) == 0;
    loop->lock_waits_ended++;
    return is_locked;
}

void loop_unlock(loop_t *loop)
{
    pthread_mutex_unlock(&loop->lock);
}

mailbag_t *loop_mailbag(loop_t *loop)
{
    return &loop->mailbag;
}

net_t *loop_net(loop_t *loop)
{
    return loop->net;
}

/* For a counter that is written only under the lock. */
static void bump(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

void loop_notify(loop_t *loop)
{
    bump(&loop->n_notices);
    if (loop->n_followers)
        pthread_cond_broadcast(&loop->changed);
    if (loop->is_polled && !loop->wake_sent)
        loop->wake_sent = eventfd_write(loop->wake_fd, 1) == 0;
}

void loop_halt(loop_t *loop)
{
    loop->halted = true;
    loop_notify(loop);
    pthread_cond_signal(&loop->unparked);
}

static bool receive(loop_t *loop)
{
    bool progress = net_progress(loop->net);
    for (letter_t *letter; (letter = net_next_letter(loop->net)); progress = true) {
        reader_t messages = reader_of(letter->data, letter->size);
        loop->hooks.batch(loop->hooks.owner, letter->from, &messages);
        free(letter);
    }
    for (packet_t *packet; (packet = net_next_packet(loop->net)); progress = true)
        loop->hooks.packet(loop->hooks.owner, packet);
    for (hello_t *hello; (hello = net_next_hello(loop->net)); progress = true) {
        if (loop->hooks.hello)
            loop->hooks.hello(loop->hooks.owner, hello);
        else
            net_refuse(loop->net, hello, "the job takes no newcomers");
    }
    /* After the letters, which may explain why a peer has gone. */
    uint32_t peer;
    for (fault_t fault; net_next_failure(loop->net, &peer, &fault); progress = true)
        loop->hooks.failure(loop->hooks.owner, peer, &fault);
    for (bulk_t *bulk; (bulk = net_next_finished(loop->net)); progress = true)
        bulk->finished(bulk);
    return progress;
}

static void report_lost_mail(loop_t *loop)
{
    fault_t fault;
    FAIL_NO_HEAP(&fault);
    loop->mailbag.failed = false;
    writer_free(&loop->outgoing);
    loop->hooks.failure(loop->hooks.owner, net_self(loop->net), &fault);
}

static bool send_mail(loop_t *loop)
{
    bool progress = false;
    unsigned n_rounds = 0;
    loop->hooks.settle(loop->hooks.owner);
    for (uint32_t peer; mailbag_take(&loop->mailbag, &peer, &loop->outgoing); progress = true) {
        if (loop->outgoing.failed || loop->mailbag.failed) {
            report_lost_mail(loop);
        } else if (peer == net_self(loop->net)) {
            reader_t messages = reader_of(loop->outgoing.data, loop->outgoing.size);
            loop->hooks.batch(loop->hooks.owner, peer, &messages);
            loop->outgoing.size = 0;
            if (++n_rounds < MOST_ROUNDS) /* talk within a rank must not shut the network out */
                loop->hooks.settle(loop->hooks.owner);
        } else {
            net_send_batch(loop->net, peer, &loop->outgoing);
        }
    }
    if (loop->mailbag.failed)
        report_lost_mail(loop);
    return progress;
}

activity_t loop_one_turn(loop_t *loop, uint64_t now)
{
    if (loop->halted)
        return ACTIVITY_NONE;
    activity_t activity = loop->hooks.poll(loop->hooks.owner, now);
    net_tick(loop->net, now);
    if (receive(loop))
        activity = ACTIVITY_PROGRESS;
    if (send_mail(loop))
        activity = ACTIVITY_PROGRESS;
    if (activity == ACTIVITY_PROGRESS)
        loop_notify(loop);
    return activity;
}

activity_t loop_foreground_turn(loop_t *loop, uint64_t now)
{
    bump(&loop->foreground_turns);
    loop->last_foreground_turn = now;
    loop->n_put_off = 0;
    return loop_one_turn(loop, now);
}

static void turn_at(loop_t *loop, uint64_t now)
{
    loop->n_visits++;
    /* A sleeper does not know that there is now something to poll, or that it is not needed. */
    if (loop_foreground_turn(loop, now) == ACTIVITY_PENDING || loop->progress_thread_polls)
        loop_notify(loop);
}

void loop_turn(loop_t *loop)
{
    turn_at(loop, clock_now());
}

void loop_catch_up(loop_t *loop)
{
    for (unsigned round = 0; round < MOST_ROUNDS; round++)
        if (loop_foreground_turn(loop, clock_now()) != ACTIVITY_PROGRESS)
            break;
    loop_turn(loop);
}

/* One that has not been woken would leave the mail lying. */
static bool has_sleeper(const loop_t *loop)
{
    return loop->is_polled && !loop->wake_sent;
}

void loop_turn_soon(loop_t *loop, uint64_t now)
{
    loop->n_visits++;
    if (now > loop->last_foreground_turn + BATCH_TIME || has_sleeper(loop))
        turn_at(loop, max_u64(now, loop->last_foreground_turn));
}

void loop_turn_later(loop_t *loop)
{
    loop->n_visits++;
    if (++loop->n_put_off >= MOST_PUT_OFF || has_sleeper(loop))
        loop_turn(loop);
}

void loop_set_alarm(loop_t *loop, uint64_t when)
{
    if (when < loop->alarm)
        loop_notify(loop);
    loop->alarm = when;
}
