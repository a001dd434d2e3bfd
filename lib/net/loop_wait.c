#include "base/thread.h"
#include "net/loop_state.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#define SPIN_TIME (50 * MICROSECOND)
#define TIGHT_SPIN_TIME (20 * MICROSECOND) /* a yield takes as long as a small message */
#define POLL_NAP (50 * MICROSECOND)
#define TAKE_OVER_TIME MILLISECOND
#define SLOWEST_TAKE_OVER (8 * MILLISECOND)
#define FIRST_CHORE (200 * MICROSECOND) /* into a wait; the next come less and less often */
#define CHORE_PERIOD (10 * MILLISECOND)
#define LONGEST_SLEEP (100 * MILLISECOND)

static uint64_t foreground_turns(const loop_t *loop)
{
    return atomic_load_explicit(&loop->foreground_turns, memory_order_relaxed);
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
        if (loop_one_turn(loop, clock_now()) == ACTIVITY_PROGRESS)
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

void loop_set_chore(loop_t *loop, void (*chore)(void *owner))
{
    loop->chore = chore;
    loop->chore_thread = pthread_self();
}

/* For a thread that has waited since `began`. */
static uint64_t next_chore(const loop_t *loop, uint64_t began)
{
    if (!loop->chore || !pthread_equal(loop->chore_thread, pthread_self()))
        return NEVER;
    const uint64_t last = max_u64(loop->last_chore, began);
    return min_u64(last + max_u64((last - began) / 2, FIRST_CHORE),
                   loop->last_chore + CHORE_PERIOD);
}

static void do_chore(loop_t *loop, uint64_t now)
{
    loop->last_chore = now;
    loop_unlock(loop);
    loop->chore(loop->hooks.owner);
    loop_lock(loop);
}

void loop_do_chore(loop_t *loop, uint64_t now)
{
    if (now >= next_chore(loop, now))
        do_chore(loop, now);
}

static bool wait_until(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline,
                       bool stays_awake)
{
    if (is_done(arg))
        return true;
    loop->n_waiters++;
    if (loop->progress_thread_polls)
        loop_notify(loop);
    bool done = false;
    uint64_t seen_visits = loop->n_visits;
    const uint64_t began = clock_now();
    uint64_t chore_at = next_chore(loop, began);
    for (uint64_t now = began, last_progress = now; !loop->halted; now = clock_now()) {
        if (now >= chore_at) {
            do_chore(loop, now);
            chore_at = next_chore(loop, began);
        }
        if (seen_visits != loop->n_visits && now < deadline && now < last_progress + SPIN_TIME) {
            seen_visits = loop->n_visits;
            last_progress = max_u64(last_progress, loop->last_foreground_turn);
            if ((done = is_done(arg)))
                break;
            stand_back(loop, now);
            continue;
        }
        const activity_t activity = loop_foreground_turn(loop, now);
        if ((done = is_done(arg)) || now >= deadline)
            break;
        if (activity == ACTIVITY_PROGRESS) {
            last_progress = now;
            give_way(loop);
        } else if (stays_awake && loop->has_own_core && now - last_progress < TIGHT_SPIN_TIME) {
            give_way(loop);
        } else if (stays_awake || now - last_progress < SPIN_TIME) {
            loop_unlock(loop);
            sched_yield();
            loop_lock(loop);
        } else {
            sleep_until_event(loop, activity, min_u64(deadline, chore_at) - now);
        }
    }
    if (--loop->n_waiters == 0 && loop->progress_thread_parked)
        pthread_cond_signal(&loop->unparked);
    return done;
}

bool loop_wait(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline)
{
    return wait_until(loop, is_done, arg, deadline, false);
}

void loop_allow_spinning(loop_t *loop)
{
    loop->has_own_core = true;
}

bool loop_wait_awake(loop_t *loop, bool (*is_done)(void *), void *arg, uint64_t deadline)
{
    atomic_store_explicit(&loop->has_awake_waiter, true, memory_order_relaxed);
    const bool done = wait_until(loop, is_done, arg, deadline, true);
    atomic_store_explicit(&loop->has_awake_waiter, false, memory_order_relaxed);
    return done;
}

/* Turns the loop until another thread does. It never spins, since a task may need the core. */
static void stand_in(loop_t *loop, uint64_t seen_turns)
{
    while (!loop->halted && foreground_turns(loop) == seen_turns) {
        const activity_t activity = loop_one_turn(loop, clock_now());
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
    if (loop->hooks.thread_start)
        loop->hooks.thread_start(loop->hooks.owner);
    uint64_t nap_time = TAKE_OVER_TIME;
    for (bool halted = false; !halted;) {
        const uint64_t seen_turns = foreground_turns(loop);
        const struct timespec nap = clock_timespec(nap_time);
        nanosleep(&nap, NULL);
        /* Each look costs a few percent of a millisecond, which shows in back-to-back exchanges. */
        nap_time =
            loop->has_awake_waiter ? min_u64(2 * nap_time, SLOWEST_TAKE_OVER) : TAKE_OVER_TIME;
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
