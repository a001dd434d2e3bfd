#include "store/reaper.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

struct reaper {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    list_t waiting;
    _Atomic uint64_t n_taken, n_disposed;
    pthread_t thread;
    bool has_thread, is_stopped;
};

reaper_t *reaper_new(void)
{
    reaper_t *reaper = calloc(1, sizeof *reaper);
    if (!reaper)
        return NULL;
    pthread_mutex_init(&reaper->lock, NULL);
    pthread_cond_init(&reaper->changed, NULL);
    list_init(&reaper->waiting);
    return reaper;
}

/* NULL once it is stopped and nothing is left. */
static remains_t *await_remains(reaper_t *reaper)
{
    pthread_mutex_lock(&reaper->lock);
    while (list_is_empty(&reaper->waiting) && !reaper->is_stopped)
        pthread_cond_wait(&reaper->changed, &reaper->lock);
    list_t *link = list_pop_front(&reaper->waiting);
    pthread_mutex_unlock(&reaper->lock);
    return link ? CONTAINER_OF(link, remains_t, link) : NULL;
}

static void *reap(void *reaper)
{
    for (remains_t *remains; (remains = await_remains(reaper));) {
        remains->dispose(remains);
        ((reaper_t *)reaper)->n_disposed++;
    }
    return NULL;
}

void reaper_take(reaper_t *reaper, remains_t *remains)
{
    fault_t ignored; /* with no thread to be had, the caller's must do */
    pthread_mutex_lock(&reaper->lock);
    if (!reaper->has_thread && !reaper->is_stopped)
        reaper->has_thread = thread_start(&reaper->thread, "gdrt-release", reap, reaper, &ignored);
    const bool is_taken = reaper->has_thread && !reaper->is_stopped;
    if (is_taken) {
        reaper->n_taken++;
        list_push_back(&reaper->waiting, &remains->link);
        pthread_cond_signal(&reaper->changed);
    }
    pthread_mutex_unlock(&reaper->lock);
    if (!is_taken)
        remains->dispose(remains);
}

uint64_t reaper_progress(const reaper_t *reaper)
{
    return reaper->n_disposed;
}

bool reaper_await_progress(const reaper_t *reaper, uint64_t seen)
{
    const uint64_t deadline = clock_now() + 2 * SECOND;
    const struct timespec pause = clock_timespec(100 * MICROSECOND);
    while (reaper->n_disposed == seen && reaper->n_taken > seen && clock_now() < deadline)
        nanosleep(&pause, NULL);
    return reaper->n_disposed != seen;
}

void reaper_stop(reaper_t *reaper)
{
    if (!reaper)
        return;
    pthread_mutex_lock(&reaper->lock);
    reaper->is_stopped = true;
    pthread_cond_signal(&reaper->changed);
    pthread_mutex_unlock(&reaper->lock);
    if (reaper->has_thread)
        pthread_join(reaper->thread, NULL);
}

void reaper_free(reaper_t *reaper)
{
    if (!reaper)
        return;
    pthread_cond_destroy(&reaper->changed);
    pthread_mutex_destroy(&reaper->lock);
    free(reaper);
}
