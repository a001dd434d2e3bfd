#include "net/loop.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SPIN_TIME (50 * MICROSECOND)
#define BATCH_TIME (20 * MICROSECOND)
#define POLL_NAP (50 * MICROSECOND)
#define TAKE_OVER_TIME MILLISECOND
#define LONGEST_SLEEP (100 * MILLISECOND)

enum { MOST_PUT_OFF = 256, LOCK_ATTEMPTS = 64, MOST_ROUNDS = 64 };

struct loop {
    pthread_mutex_t lock;
    _Atomic uint64_t lock_waits_begun, lock_waits_ended;
    net_t *net;
    loop_hooks_t hooks;
    mailbag_t mailbag;
    writer_t outgoing;
    bool halted;
    uint64_t last_foreground_turn, alarm;
    unsigned n_put_off;
    uint64_t n_visits; /* of threads that turn it in passing, or soon will */
    _Atomic uint64_t n_notices;

    /* One sleeper polls the descriptors, and any others wait for it on `changed`. */
    int wake_fd;
    bool is_polled, wake_sent;
    pthread_cond_t changed;
    unsigned n_followers;

    pthread_t progress_thread;
    bool has_progress_thread, progress_thread_polls, progress_thread_parked;
    pthread_cond_t unparked;
    unsigned n_waiters;
    _Atomic uint64_t foreground_turns;
};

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

/* A mutex is not fair, and a long transfer would keep it from a task that has just finished. */
static void give_way(loop_t *loop)
{
    const uint64_t begun = loop->lock_waits_begun;
    if (begun == loop->lock_waits_ended)
        return;
    loop_unlock(loop);
    while (loop->lock_waits_ended < begun)
        sched_yield();
    loop_lock(loop);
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

static activity_t turn(loop_t *loop, uint64_t now)
{
    if (loop->halted)
        return ACTIVITY_NONE;
    activity_t activity = loop->hooks.poll(loop->hooks.owner, now);
    if (receive(loop))
        activity = ACTIVITY_PROGRESS;
    if (send_mail(loop))
        activity = ACTIVITY_PROGRESS;
    if (activity == ACTIVITY_PROGRESS)
        loop_notify(loop);
    return activity;
}

static uint64_t foreground_turns(const loop_t *loop)
{
    return atomic_load_explicit(&loop->foreground_turns, memory_order_relaxed);
}

static activity_t foreground_turn(loop_t *loop, uint64_t now)
{
    bump(&loop->foreground_turns);
    loop->last_foreground_turn = now;
    loop->n_put_off = 0;
    return turn(loop, now);
}

static void turn_at(loop_t *loop, uint64_t now)
{
    loop->n_visits++;
    /* A sleeper does not know that there is now something to poll, or that it is not needed. */
    if (foreground_turn(loop, now) == ACTIVITY_PENDING || loop->progress_thread_polls)
        loop_notify(loop);
}

void loop_turn(loop_t *loop)
{
    turn_at(loop, clock_now());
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

static void follow(loop_t *loop, uint64_t duration)
{
    const struct timespec until = clock_timespec(clock_now() + duration);
    loop->n_followers++;
    pthread_cond_timedwait(&loop->changed, &loop->lock, &until);
    loop->n_followers--;
}

static void poll_descriptors(loop_t *loop, uint64_t duration)
{
    struct pollfd descriptors[] = {{.fd = loop->wake_fd, .events = POLLIN},
                                   {.fd = net_wakeup_fd(loop->net), .events = POLLIN}};
    nfds_t count = COUNT_OF(descriptors);
    if (!net_arm(loop->net)) {
        if (turn(loop, clock_now()) == ACTIVITY_PROGRESS)
            return;
        if (!net_arm(loop->net)) { /* sends are queued behind a peer that is not reading */
            duration = min_u64(duration, POLL_NAP);
            count = 1;
        }
    }
    const struct timespec timeout = clock_timespec(duration);
    loop->is_polled = true;
    loop_unlock(loop);
    ppoll(descriptors, count, &timeout, NULL);
    loop_lock(loop);
    loop->is_polled = false;
    eventfd_t wakes;
    if (loop->wake_sent)
        loop->wake_sent = eventfd_read(loop->wake_fd, &wakes) != 0;
    loop_notify(loop); /* this thread may leave, and then a follower must poll */
}

static void sleep_until_event(loop_t *loop, activity_t activity, uint64_t at_most)
{
    const uint64_t to_alarm = loop->alarm - min_u64(loop->alarm, clock_now());
    const uint64_t duration = min_u64(min_u64(at_most, to_alarm),
                                      activity == ACTIVITY_PENDING ? POLL_NAP : LONGEST_SLEEP);
    if (loop->is_polled)
        follow(loop, duration);
    else
        poll_descriptors(loop, duration);
}

/* A waiter that turned the loop beside a busy thread would only take the lock from it, and cut its
 * batches short. */
static void stand_back(loop_t *loop, uint64_t now)
{
    const uint64_t seen = loop->n_notices;
    loop_unlock(loop);
    do
        sched_yield();
    while (loop->n_notices == seen && clock_now() < now + BATCH_TIME);
    loop_lock(loop);
}

bool loop_wait(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline)
{
    if (is_done(arg))
        return true;
    loop->n_waiters++;
    if (loop->progress_thread_polls)
        loop_notify(loop);
    bool done = false;
    uint64_t seen_visits = loop->n_visits;
    for (uint64_t now = clock_now(), last_progress = now; !loop->halted; now = clock_now()) {
        if (seen_visits != loop->n_visits && now < deadline && now < last_progress + SPIN_TIME) {
            seen_visits = loop->n_visits;
            last_progress = max_u64(last_progress, loop->last_foreground_turn);
            if ((done = is_done(arg)))
                break;
            stand_back(loop, now);
            continue;
        }
        const activity_t activity = foreground_turn(loop, now);
        if ((done = is_done(arg)) || now >= deadline)
            break;
        if (activity == ACTIVITY_PROGRESS) {
            last_progress = now;
            give_way(loop);
        } else if (now - last_progress < SPIN_TIME) {
            loop_unlock(loop);
            sched_yield();
            loop_lock(loop);
        } else {
            sleep_until_event(loop, activity, deadline - now);
        }
    }
    if (--loop->n_waiters == 0 && loop->progress_thread_parked)
        pthread_cond_signal(&loop->unparked);
    return done;
}

/* Turns the loop until another thread does. It never spins, since a task may need the core. */
static void stand_in(loop_t *loop, uint64_t seen_turns)
{
    while (!loop->halted && foreground_turns(loop) == seen_turns) {
        const activity_t activity = turn(loop, clock_now());
        if (activity == ACTIVITY_PROGRESS) {
            give_way(loop);
        } else {
            loop->progress_thread_polls = true;
            sleep_until_event(loop, activity, LONGEST_SLEEP);
            loop->progress_thread_polls = false;
        }
    }
}

static void park(loop_t *loop)
{
    loop->progress_thread_parked = true;
    if (!loop->halted)
        pthread_cond_wait(&loop->unparked, &loop->lock);
    loop->progress_thread_parked = false;
}

static void *run_progress_thread(void *arg)
{
    loop_t *loop = arg;
    const struct timespec nap = clock_timespec(TAKE_OVER_TIME);
    for (bool halted = false; !halted;) {
        const uint64_t seen_turns = foreground_turns(loop);
        nanosleep(&nap, NULL);
        if (foreground_turns(loop) != seen_turns)
            continue;
        loop_lock(loop);
        if (loop->n_waiters) /* asleep, and will wake for itself */
            park(loop);
        else
            stand_in(loop, seen_turns);
        halted = loop->halted;
        loop_unlock(loop);
    }
    return NULL;
}

bool loop_start_progress_thread(loop_t *loop, fault_t *fault)
{
    loop->has_progress_thread =
        thread_start(&loop->progress_thread, "gdrt-progress", run_progress_thread, loop, fault);
    return loop->has_progress_thread;
}
