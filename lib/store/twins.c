#include "store/twins.h"

#include <pthread.h>

enum { MOST_TWINS = 8 };

typedef struct pair {
    const object_t *original;
    object_t *twin;
} pair_t;

struct twins {
    pthread_mutex_t lock;
    pair_t pairs[MOST_TWINS]; /* the most recent last */
    size_t count;
};

twins_t *twins_new(void)
{
    twins_t *twins = calloc(1, sizeof *twins);
    if (twins)
        pthread_mutex_init(&twins->lock, NULL);
    return twins;
}

void twins_free(twins_t *twins)
{
    if (twins)
        pthread_mutex_destroy(&twins->lock);
    free(twins);
}

/* With the lock. A NULL `original` matches the oldest. */
static object_t *remove_pair(twins_t *twins, const object_t *original)
{
    for (size_t i = 0; i < twins->count; i++) {
        const pair_t pair = twins->pairs[i];
        if (!original || pair.original == original) {
            memmove(&twins->pairs[i], &twins->pairs[i + 1], (--twins->count - i) * sizeof pair);
            return pair.twin;
        }
    }
    return NULL;
}

object_t *twins_find(twins_t *twins, const object_t *original)
{
    pthread_mutex_lock(&twins->lock);
    object_t *twin = remove_pair(twins, original);
    if (twin)
        twins->pairs[twins->count++] = (pair_t){original, object_hold(twin)};
    pthread_mutex_unlock(&twins->lock);
    return twin;
}

void twins_add(twins_t *twins, const object_t *original, object_t *twin)
{
    pthread_mutex_lock(&twins->lock);
    object_t *dropped = remove_pair(twins, original);
    if (twins->count == MOST_TWINS)
        dropped = remove_pair(twins, NULL);
    twins->pairs[twins->count++] = (pair_t){original, object_hold(twin)};
    pthread_mutex_unlock(&twins->lock);
    object_release(dropped);
}

object_t *twins_take(twins_t *twins, const object_t *original)
{
    pthread_mutex_lock(&twins->lock);
    object_t *twin = remove_pair(twins, original);
    pthread_mutex_unlock(&twins->lock);
    return twin;
}

bool twins_evict(twins_t *twins)
{
    object_t *twin = twins_take(twins, NULL);
    object_release(twin);
    return twin != NULL;
}
