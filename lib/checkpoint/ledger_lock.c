/* A job judges every lock file that it finds, makes the one with the next number, and looks again.
 * Of two that start at once, O_EXCL stops one, or else at least one sees the other and tries again.
 *
 * An fcntl lock is believed only by the kernel that gave it: Lustre may keep locks to one node, and
 * NFS may keep those of a lost node for ever. Other nodes go by the heartbeat. */
#include "checkpoint/ledger_lock.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "checkpoint/ledger_lease.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

enum {
    BEATS_PER_LEASE = 15,
    LOOKS_PER_BEAT = 10,
    MOST_TRIES = 20,
    WORST_CLOCK_SKEW = 600, /* seconds */
};

struct ledger_lock {
    const char *folder;
    uint64_t beat_time;
    ledger_lease_t lease;
    ledger_file_t file; /* stays open for the fcntl lock */
    _Atomic bool is_taken_over;
    pthread_t heart;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_stopping;
};

typedef struct sighting {
    uint64_t number;
    ledger_lease_t lease;
    bool exists, is_on_this_kernel, is_locked;
} sighting_t;

typedef struct contest {
    ledger_lock_t *lock;
    sighting_t *dead;
    size_t n_dead, capacity;
    uint64_t highest;
    bool has_rival;
} contest_t;

static void pause_for(uint64_t time)
{
    const struct timespec span = clock_timespec(time);
    nanosleep(&span, NULL);
}

/* Opens the file afresh, or NFS would answer from its cache. */
static bool sight(const char *folder, uint64_t number, sighting_t *seen, fault_t *fault)
{
    *seen = (sighting_t){.number = number};
    ledger_file_t file;
    if (!ledger_file_open(&file, folder, ledger_lock_name(number).text, O_RDONLY, fault))
        return file.error == ENOENT || file.error == ESTALE;
    seen->exists = ledger_lease_read(&file, &seen->lease, fault);
    struct flock query = {.l_type = F_WRLCK};
    if (seen->lease.kernel && seen->lease.kernel == ledger_lease_kernel(&file))
        seen->is_on_this_kernel = fcntl(file.fd, F_OFD_GETLK, &query) == 0;
    seen->is_locked = seen->is_on_this_kernel && query.l_type != F_UNLCK;
    ledger_file_close(&file);
    return seen->exists || file.error == ESTALE;
}

static bool is_surely_dead(const ledger_lease_t *own, const sighting_t *seen)
{
    const ledger_lease_t *lease = &seen->lease;
    if (!seen->exists || (own->job && lease->job == own->job && lease->restarts < own->restarts))
        return true;
    if (seen->is_on_this_kernel)
        return !seen->is_locked;
    return lease->id && own->time > WORST_CLOCK_SKEW && lease->time < own->time - WORST_CLOCK_SKEW;
}

static bool refuse(const ledger_lock_t *lock, const char *holder, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_INVALID,
                "the checkpoint folder %.600s is in use by %s; wait until that has ended, or give "
                "each job a GDRT_CHECKPOINT_DIR of its own",
                lock->folder, holder);
}

/* Fails if the holder lives. */
static bool await_death(const ledger_lock_t *lock, uint64_t number, sighting_t *seen,
                        fault_t *fault)
{
    const uint64_t start = clock_now();
    ledger_lease_t first = {0};
    for (bool has_said = false;; pause_for(lock->beat_time / LOOKS_PER_BEAT)) {
        const uint64_t beats = (clock_now() - start) / lock->beat_time;
        if (!sight(lock->folder, number, seen, fault))
            return false;
        if (is_surely_dead(&lock->lease, seen))
            return true;
        const ledger_lease_t *lease = &seen->lease;
        first = first.id ? first : *lease;
        /* A process that was killed may need a moment to let go. One that is stopped never does. */
        if ((lease->id && (lease->id != first.id || lease->beat != first.beat)) ||
            (seen->is_locked && beats >= 2))
            return refuse(lock, lease->holder, fault);
        if (beats >= (first.id ? BEATS_PER_LEASE : 2))
            return true;
        if (beats >= 2 && !has_said)
            log_line(LOG_LEVEL_INFO, "%s was locked by %s; waiting %.0f s for a sign of life",
                     lock->folder, first.holder,
                     (double)(lock->beat_time * (BEATS_PER_LEASE - beats)) / SECOND);
        has_said = beats >= 2;
    }
}

static bool judge(void *context, const char *name, fault_t *fault)
{
    contest_t *contest = context;
    uint64_t number;
    if (!ledger_parse_lock_name(name, &number))
        return true;
    if (!ARRAY_RESERVE(contest->dead, contest->capacity, contest->n_dead + 1))
        return FAIL_NO_HEAP(fault);
    contest->highest = max_u64(contest->highest, number);
    return await_death(contest->lock, number, &contest->dead[contest->n_dead++], fault);
}

static bool look_for_rival(void *context, const char *name, fault_t *fault)
{
    contest_t *contest = context;
    uint64_t number;
    sighting_t seen;
    if (!ledger_parse_lock_name(name, &number) || number == contest->highest + 1)
        return true;
    if (!sight(contest->lock->folder, number, &seen, fault))
        return false;
    bool is_dead = !seen.exists;
    for (size_t i = 0; i < contest->n_dead; i++)
        is_dead |= contest->dead[i].number == number && contest->dead[i].lease.id == seen.lease.id;
    contest->has_rival |= !is_dead;
    return true;
}

static void withdraw(ledger_lock_t *lock)
{
    ledger_file_close(&lock->file);
    ledger_file_remove(lock->folder, lock->file.name.text);
}

static bool claim(contest_t *contest, fault_t *fault)
{
    ledger_lock_t *lock = contest->lock;
    if (!ledger_file_open(&lock->file, lock->folder, ledger_lock_name(contest->highest + 1).text,
                          O_RDWR | O_CREAT | O_EXCL, fault))
        return lock->file.error == EEXIST;
    const bool is_locked =
        fcntl(lock->file.fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    lock->lease.kernel = is_locked ? ledger_lease_kernel(&lock->file) : 0;
    const bool ok = ledger_lease_write(&lock->file, &lock->lease, fault) &&
                    ledger_file_sync(&lock->file, fault) &&
                    ledger_list_folder(lock->folder, look_for_rival, contest, fault);
    if (!ok || contest->has_rival)
        withdraw(lock);
    return ok;
}

/* Leaves the file closed if another job got in the way. */
static bool contend(ledger_lock_t *lock, fault_t *fault)
{
    contest_t contest = {.lock = lock};
    const bool ok =
        ledger_list_folder(lock->folder, judge, &contest, fault) && claim(&contest, fault);
    for (size_t i = 0; lock->file.fd >= 0 && i < contest.n_dead; i++)
        if (contest.dead[i].exists)
            ledger_file_remove(lock->folder, ledger_lock_name(contest.dead[i].number).text);
    free(contest.dead);
    return ok;
}

static bool acquire(ledger_lock_t *lock, fault_t *fault)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (!contend(lock, fault))
            return false;
        if (lock->file.fd >= 0)
            return true;
        pause_for(ledger_random_id() % (lock->beat_time / LOOKS_PER_BEAT));
    }
    return refuse(lock, "other jobs that are starting", fault);
}

/* By name, to notice if the file has gone, and since closing it makes NFS send the beat. Other
 * errors may pass, and are left to the next beat. */
static void beat(ledger_lock_t *lock)
{
    ledger_file_t file;
    ledger_lease_t found;
    fault_t ignored;
    lock->lease.beat++;
    lock->lease.time = (uint64_t)time(NULL);
    if (!ledger_file_open(&file, lock->folder, lock->file.name.text, O_RDWR, &ignored)) {
        lock->is_taken_over = file.error == ENOENT;
    } else if (ledger_lease_read(&file, &found, &ignored)) {
        lock->is_taken_over = found.id && found.id != lock->lease.id;
        if (!lock->is_taken_over)
            ledger_lease_write(&file, &lock->lease, &ignored);
    }
    ledger_file_close(&file);
}

/* False when the lock is being released. */
static bool await_beat(ledger_lock_t *lock)
{
    const uint64_t due = clock_now() + lock->beat_time;
    pthread_mutex_lock(&lock->mutex);
    while (!lock->is_stopping && thread_cond_wait_until(&lock->changed, &lock->mutex, due))
        ;
    const bool goes_on = !lock->is_stopping;
    pthread_mutex_unlock(&lock->mutex);
    return goes_on;
}

static void *keep_beating(void *context)
{
    ledger_lock_t *lock = context;
    for (bool goes_on = true; goes_on && !lock->is_taken_over;) {
        goes_on = await_beat(lock);
        beat(lock); /* the last tells whether the file is still this job's to remove */
    }
    return NULL;
}

static void free_lock(ledger_lock_t *lock)
{
    ledger_file_close(&lock->file);
    pthread_cond_destroy(&lock->changed);
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

ledger_lock_t *ledger_lock_take(const char *folder, uint64_t lease_time, fault_t *fault)
{
    ledger_lock_t *lock = calloc(1, sizeof *lock);
    if (!lock) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    lock->folder = folder;
    lock->beat_time = lease_time / BEATS_PER_LEASE;
    lock->lease = ledger_lease_new();
    lock->file.fd = -1;
    pthread_mutex_init(&lock->mutex, NULL);
    thread_cond_init(&lock->changed);
    if (acquire(lock, fault)) {
        if (thread_start(&lock->heart, "gdrt-lease", keep_beating, lock, fault))
            return lock;
        withdraw(lock);
    }
    free_lock(lock);
    return NULL;
}

bool ledger_lock_check(ledger_lock_t *lock, fault_t *fault)
{
    return !lock->is_taken_over ||
           FAIL(fault, GDRT_ERR_INVALID,
                "this job's lock in %.700s is gone: it was removed, or another job took the folder "
                "over while this one was silent; give each job a GDRT_CHECKPOINT_DIR of its own",
                lock->folder);
}

void ledger_lock_release(ledger_lock_t *lock)
{
    if (!lock)
        return;
    pthread_mutex_lock(&lock->mutex);
    lock->is_stopping = true;
    pthread_cond_signal(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
    pthread_join(lock->heart, NULL);
    if (!lock->is_taken_over)
        withdraw(lock);
    free_lock(lock);
}
