/* Futures in the order in which they end. */
#include "base/clock.h"
#include "client/client.h"

typedef struct watcher {
    list_t link;
    struct watcher *next; /* of the same future */
    gdrt_queue_t *queue;
    gdrt_future_t *future;
    uint64_t tag;
    uint64_t declared_by; /* a task */
} watcher_t;

/* Guarded by the loop's lock. */
struct gdrt_queue {
    gdrt_t *rt;
    list_t pending, settled;
    uint64_t n_added;
};

static watcher_t *watcher_of(list_t *link)
{
    return CONTAINER_OF(link, watcher_t, link);
}

void queue_notice_settled(gdrt_future_t *future)
{
    for (watcher_t *watcher = future->watchers; watcher; watcher = watcher->next) {
        list_remove(&watcher->link);
        list_push_back(&watcher->queue->settled, &watcher->link);
    }
    future->watchers = NULL;
}

gdrt_queue_t *gdrt_queue_new(gdrt_t *rt)
{
    fault_t fault;
    gdrt_queue_t *queue = NULL;
    if (client_check(rt, &fault) && ((queue = malloc(sizeof *queue)) || FAIL_NO_HEAP(&fault))) {
        *queue = (gdrt_queue_t){.rt = rt};
        list_init(&queue->pending);
        list_init(&queue->settled);
    } else {
        fault_publish_from("gdrt_queue_new", &fault);
    }
    return queue;
}

static bool add(gdrt_queue_t *queue, gdrt_future_t *future, uint64_t tag, fault_t *fault)
{
    if (!queue || !future)
        return FAIL(fault, GDRT_ERR_INVALID, "the %s is NULL", queue ? "future" : "queue");
    client_t *client = queue->rt->client;
    if (future->rt && future->rt->client != client)
        return FAIL(fault, GDRT_ERR_INVALID, "the future belongs to another runtime");
    watcher_t *watcher = malloc(sizeof *watcher);
    if (!(watcher ? client_enter(queue->rt, fault) != NULL : FAIL_NO_HEAP(fault))) {
        free(watcher);
        return false;
    }
    *watcher = (watcher_t){.queue = queue, .future = future, .tag = tag};
    if (future_is_settled(future)) {
        list_push_back(&queue->settled, &watcher->link);
    } else {
        list_push_back(&queue->pending, &watcher->link);
        watcher->next = future->watchers;
        future->watchers = watcher;
    }
    queue->n_added++;
    loop_notify(client->config.loop);
    loop_unlock(client->config.loop);
    return true;
}

gdrt_status_t gdrt_queue_add(gdrt_queue_t *queue, gdrt_future_t *future, uint64_t tag)
{
    fault_t fault;
    if (add(queue, future, tag, &fault))
        return GDRT_OK;
    gdrt_release(future);
    return fault_publish_from("gdrt_queue_add", &fault);
}

typedef struct taker {
    gdrt_queue_t *queue;
    uint64_t n_added;
} taker_t;

static bool can_answer(const gdrt_queue_t *queue)
{
    return !list_is_empty(&queue->settled) || list_is_empty(&queue->pending);
}

/* A task must declare what another of its threads has added meanwhile. */
static bool has_changed(void *arg)
{
    const taker_t *taker = arg;
    return can_answer(taker->queue) || taker->n_added != taker->queue->n_added;
}

static void declare_new(void *arg, const declaration_t *declaration)
{
    list_t *pending = &((taker_t *)arg)->queue->pending, *link = pending;
    if (!declaration->task) {
        if (!list_is_empty(pending))
            future_declare(watcher_of(pending->next)->future, declaration);
        return;
    }
    while (link->prev != pending && watcher_of(link->prev)->declared_by != declaration->task)
        link = link->prev;
    for (; link != pending; link = link->next) {
        watcher_of(link)->declared_by = declaration->task;
        future_declare(watcher_of(link)->future, declaration);
    }
}

static bool await_answer(gdrt_queue_t *queue, uint64_t deadline, fault_t *fault)
{
    const client_t *client = queue->rt->client;
    while (!can_answer(queue)) {
        taker_t taker = {queue, queue->n_added};
        client_await(queue->rt, &(goal_t){has_changed, declare_new, &taker}, deadline);
        if (!can_answer(queue) && (!has_changed(&taker) || clock_now() >= deadline))
            return client_explain_wait(client, fault);
    }
    return true;
}

gdrt_status_t gdrt_queue_next(gdrt_queue_t *queue, double timeout_seconds, gdrt_future_t **future,
                              uint64_t *tag)
{
    if (future)
        *future = NULL;
    if (!queue || !future)
        return fault_report(GDRT_ERR_INVALID, "gdrt_queue_next: %s is NULL",
                            queue ? "`future`" : "the queue");
    fault_t fault;
    if (!client_check(queue->rt, &fault))
        return fault_publish_from("gdrt_queue_next", &fault);
    loop_t *loop = queue->rt->client->config.loop;
    loop_lock(loop);
    const bool ok = await_answer(queue, clock_deadline(timeout_seconds), &fault);
    list_t *link = list_pop_front(&queue->settled);
    loop_unlock(loop);
    if (link) {
        *future = watcher_of(link)->future;
        if (tag)
            *tag = watcher_of(link)->tag;
        free(watcher_of(link));
    }
    return ok ? GDRT_OK : fault_publish(&fault);
}

void gdrt_queue_free(gdrt_queue_t *queue)
{
    if (!queue)
        return;
    loop_t *loop = queue->rt->client->config.loop;
    loop_lock(loop);
    for (list_t *link; (link = list_pop_front(&queue->pending));) {
        watcher_t *watcher = watcher_of(link), **place = &watcher->future->watchers;
        while (*place != watcher)
            place = &(*place)->next;
        *place = watcher->next;
        list_push_back(&queue->settled, link);
    }
    loop_unlock(loop);
    for (list_t *link; (link = list_pop_front(&queue->settled));) {
        gdrt_release(watcher_of(link)->future);
        free(watcher_of(link));
    }
    free(queue);
}
