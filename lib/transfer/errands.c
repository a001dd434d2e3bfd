#include "transfer/errands.h"

#include "base/thread.h"

struct errands {
    loop_t *loop;
    device_t *device;
    const char *name;
    pthread_t thread;
    bool has_thread;
    list_t finished; /* guarded by the loop's lock */

    pthread_mutex_t lock;
    pthread_cond_t posted;
    list_t waiting;
    bool is_stopping;
};

errands_t *errands_new(loop_t *loop, device_t *device, const char *name)
{
    errands_t *errands = malloc(sizeof *errands);
    if (!errands)
        return NULL;
    *errands = (errands_t){.loop = loop, .device = device, .name = name};
    pthread_mutex_init(&errands->lock, NULL);
    pthread_cond_init(&errands->posted, NULL);
    list_init(&errands->finished);
    list_init(&errands->waiting);
    return errands;
}

static errand_t *await_errand(errands_t *errands)
{
    pthread_mutex_lock(&errands->lock);
    while (list_is_empty(&errands->waiting) && !errands->is_stopping)
        pthread_cond_wait(&errands->posted, &errands->lock);
    list_t *link = errands->is_stopping ? NULL : list_pop_front(&errands->waiting);
    pthread_mutex_unlock(&errands->lock);
    return link ? CONTAINER_OF(link, errand_t, link) : NULL;
}

static void *run_errands(void *arg)
{
    errands_t *errands = arg;
    if (errands->device && errands->device->gpu)
        errands->device->gpu->own_thread();
    for (errand_t *errand; (errand = await_errand(errands));) {
        errand->work(errand);
        loop_lock(errands->loop);
        list_push_back(&errands->finished, &errand->link);
        loop_notify(errands->loop);
        loop_unlock(errands->loop);
    }
    return NULL;
}

bool errands_post(errands_t *errands, errand_t *errand, fault_t *fault)
{
    if (!errands->has_thread &&
        !thread_start(&errands->thread, errands->name, run_errands, errands, fault))
        return false;
    errands->has_thread = true;
    pthread_mutex_lock(&errands->lock);
    list_push_back(&errands->waiting, &errand->link);
    pthread_cond_signal(&errands->posted);
    pthread_mutex_unlock(&errands->lock);
    return true;
}

static activity_t finish_all(list_t *list)
{
    activity_t activity = ACTIVITY_NONE;
    for (list_t *link; (link = list_pop_front(list)); activity = ACTIVITY_PROGRESS) {
        errand_t *errand = CONTAINER_OF(link, errand_t, link);
        errand->done(errand);
    }
    return activity;
}

activity_t errands_poll(errands_t *errands)
{
    return finish_all(&errands->finished);
}

void errands_free(errands_t *errands)
{
    if (!errands)
        return;
    pthread_mutex_lock(&errands->lock);
    errands->is_stopping = true;
    pthread_cond_signal(&errands->posted);
    pthread_mutex_unlock(&errands->lock);
    if (errands->has_thread)
        pthread_join(errands->thread, NULL);
    finish_all(&errands->finished);
    finish_all(&errands->waiting);
    pthread_cond_destroy(&errands->posted);
    pthread_mutex_destroy(&errands->lock);
    free(errands);
}
