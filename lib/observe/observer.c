#include "observe/observer.h"

#include "base/clock.h"
#include "base/thread.h"

#define TICK (200 * MILLISECOND)
#define CLOSE_PATIENCE (5 * SECOND)

enum { LIVE_MARKS = 40000, INBOX_SIZE = 32 << 20, KEPT_INBOX_SIZE = 1 << 20 };

/* In the inbox, before a peer's events. */
typedef struct envelope {
    uint64_t peer;
    int64_t lead;
    uint64_t size;
} envelope_t;

struct observer {
    uint64_t origin;
    sink_t sinks[OBSERVER_MOST_SINKS];
    size_t n_sinks;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t picture_lock;
    picture_t *picture;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    writer_t inbox;
    uint64_t n_dropped, n_worked_off;
    bool is_woken, is_closing, has_closed;
};

observer_t *observer_new(uint64_t origin, fault_t *fault)
{
    observer_t *observer = calloc(1, sizeof *observer);
    if (!observer || !(observer->picture = picture_new(LIVE_MARKS, true))) {
        free(observer);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    observer->origin = origin;
    thread_cond_init(&observer->changed);
    pthread_mutex_init(&observer->lock, NULL);
    pthread_mutex_init(&observer->picture_lock, NULL);
    return observer;
}

void observer_add_sink(observer_t *observer, sink_t sink)
{
    observer->sinks[observer->n_sinks++] = sink;
}

const picture_t *observer_hold(observer_t *observer)
{
    pthread_mutex_lock(&observer->picture_lock);
    return observer->picture;
}

void observer_let_go(observer_t *observer)
{
    pthread_mutex_unlock(&observer->picture_lock);
}

void observer_post(observer_t *observer, uint32_t peer, int64_t lead, const void *events,
                   size_t size)
{
    const envelope_t envelope = {peer, lead, size};
    const size_t needed = sizeof envelope + round_up(size, WIRE_ALIGNMENT);
    writer_t *inbox = &observer->inbox;
    pthread_mutex_lock(&observer->lock);
    if (inbox->size + needed <= INBOX_SIZE &&
        (needed <= inbox->capacity - inbox->size || writer_grow(inbox, needed))) {
        write_bytes(inbox, &envelope, sizeof envelope);
        write_bytes(inbox, events, size);
    } else {
        inbox->failed = false;
        observer->n_dropped += size / (sizeof(entry_t) + 2 * sizeof(uint64_t)) + 1;
    }
    pthread_mutex_unlock(&observer->lock);
}

void observer_tell(observer_t *observer, event_t event)
{
    writer_t writer = {0};
    event.time = clock_now();
    write_event(&writer, &event);
    if (!writer.failed)
        observer_post(observer, 0, 0, writer.data, writer.size);
    writer_free(&writer);
}

void observer_wake(observer_t *observer)
{
    pthread_mutex_lock(&observer->lock);
    observer->is_woken = true;
    pthread_cond_broadcast(&observer->changed);
    pthread_mutex_unlock(&observer->lock);
}

static void take_event(observer_t *observer, const event_t *event)
{
    pthread_mutex_lock(&observer->picture_lock);
    picture_add(observer->picture, event);
    pthread_mutex_unlock(&observer->picture_lock);
    for (const sink_t *sink = observer->sinks; sink < observer->sinks + observer->n_sinks; sink++)
        if (sink->event)
            sink->event(sink->state, observer->picture, event);
}

/* No peer's word puts anything before the start, or in the future. */
static uint64_t job_time(const observer_t *observer, uint64_t time, int64_t lead, uint64_t now)
{
    const int64_t since = (int64_t)(time - (uint64_t)lead - observer->origin);
    return since < 0 ? 0 : min_u64((uint64_t)since, now);
}

static bool is_any_peers_to_tell(event_type_t type)
{
    return type == EVENT_MEMBER || type == EVENT_DEED || type == EVENT_GAUGE ||
           type == EVENT_NOTE || type == EVENT_DROPS;
}

static void work_off(observer_t *observer, reader_t inbox, uint64_t now)
{
    while (inbox.left) {
        const envelope_t *envelope = READ(&inbox, envelope_t);
        reader_t events = reader_of(read_array(&inbox, envelope->size, 1), envelope->size);
        for (event_t event; read_event(&events, &event);) {
            event.peer = (uint32_t)envelope->peer;
            event.time = job_time(observer, event.time, envelope->lead, now);
            if (event.type == EVENT_DEED)
                event.deed.start = job_time(observer, event.deed.start, envelope->lead, now);
            if (!event.peer || is_any_peers_to_tell(event.type))
                take_event(observer, &event);
        }
        pthread_mutex_lock(&observer->lock);
        observer->n_worked_off++;
        pthread_mutex_unlock(&observer->lock);
    }
}

static void tick(observer_t *observer, uint64_t now)
{
    pthread_mutex_lock(&observer->picture_lock);
    picture_advance(observer->picture, now);
    pthread_mutex_unlock(&observer->picture_lock);
    for (const sink_t *sink = observer->sinks; sink < observer->sinks + observer->n_sinks; sink++)
        if (sink->tick)
            sink->tick(sink->state, observer->picture);
}

/* Trades `mail`, which is empty, for the inbox. False if this is the last time. */
static bool await_mail(observer_t *observer, writer_t *mail, uint64_t *n_dropped)
{
    const uint64_t until = clock_now() + TICK;
    pthread_mutex_lock(&observer->lock);
    while (!observer->is_woken && !observer->is_closing &&
           thread_cond_wait_until(&observer->changed, &observer->lock, until))
        continue;
    const writer_t empty = *mail;
    *mail = observer->inbox;
    observer->inbox = empty;
    *n_dropped = observer->n_dropped;
    observer->n_dropped = observer->is_woken = 0;
    const bool goes_on = !observer->is_closing;
    pthread_mutex_unlock(&observer->lock);
    return goes_on;
}

static void close_sinks(observer_t *observer)
{
    for (const sink_t *sink = observer->sinks; sink < observer->sinks + observer->n_sinks; sink++)
        if (sink->close)
            sink->close(sink->state, observer->picture);
    pthread_mutex_lock(&observer->lock);
    observer->has_closed = true;
    pthread_cond_broadcast(&observer->changed);
    pthread_mutex_unlock(&observer->lock);
}

static void *observe(void *arg)
{
    observer_t *observer = arg;
    writer_t mail = {0};
    for (bool goes_on = true; goes_on;) {
        uint64_t n_dropped;
        goes_on = await_mail(observer, &mail, &n_dropped);
        const uint64_t now = clock_now() - observer->origin;
        work_off(observer, reader_of(mail.data, mail.size), now);
        if (n_dropped)
            take_event(observer, &(event_t){.type = EVENT_DROPS, .time = now, .number = n_dropped});
        tick(observer, now);
        mail.size = 0;
        if (mail.capacity > KEPT_INBOX_SIZE || !goes_on)
            writer_free(&mail);
    }
    close_sinks(observer);
    return NULL;
}

bool observer_start(observer_t *observer, fault_t *fault)
{
    observer->has_thread =
        thread_start(&observer->thread, "gdrt-observer", observe, observer, fault);
    return observer->has_thread;
}

static bool await_close(observer_t *observer)
{
    pthread_mutex_lock(&observer->lock);
    observer->is_closing = true;
    pthread_cond_broadcast(&observer->changed);
    for (uint64_t seen = NEVER; !observer->has_closed && seen != observer->n_worked_off;) {
        seen = observer->n_worked_off;
        const uint64_t until = clock_now() + CLOSE_PATIENCE;
        while (!observer->has_closed &&
               thread_cond_wait_until(&observer->changed, &observer->lock, until))
            continue;
    }
    const bool has_closed = observer->has_closed;
    pthread_mutex_unlock(&observer->lock);
    return has_closed;
}

void observer_free(observer_t *observer)
{
    if (!observer)
        return;
    if (!observer->has_thread) {
        close_sinks(observer);
    } else if (await_close(observer)) {
        pthread_join(observer->thread, NULL);
    } else {
        pthread_detach(observer->thread);
        return;
    }
    picture_free(observer->picture);
    writer_free(&observer->inbox);
    pthread_cond_destroy(&observer->changed);
    pthread_mutex_destroy(&observer->lock);
    pthread_mutex_destroy(&observer->picture_lock);
    free(observer);
}
