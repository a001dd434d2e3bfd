#include "stream.h"

#include "context.h"
#include "machine.h"
#include "support.h"
#include "watch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Never freed, only reused, and its counters never go back: that keeps old marks valid. */
struct CUstream_st {
    stream_t *next;
    stream_info_t info;
    bool is_destroyed, has_thread;
    work_t *head, *tail; /* the head stays queued while it runs */
    uint64_t queued, wanted, done;
    pthread_cond_t more_wanted, more_done;

    /* For the order between the legacy stream and the blocking ones. */
    uint64_t last_own; /* the end of the work that the user queued */
    uint64_t legacy_seen, seen_by_legacy;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static stream_t *streams;
static stream_t *legacy_streams[MAX_GPUS];
static _Thread_local stream_t *thread_streams[MAX_GPUS];
static uint64_t last_serial;

static const work_ops_t only_waits = {0};

static void *serve(void *argument);

static bool is_reached(mark_t mark)
{
    return !mark.stream || mark.stream->done >= mark.position;
}

/* The thread takes no signals: they are the application's. */
static void start_thread(stream_t *stream)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve, stream);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        die("cannot start a stream's thread: %s", strerror(error));
    pthread_detach(thread);
    stream->has_thread = true;
}

static void want(mark_t mark)
{
    if (is_reached(mark) || mark.stream->wanted >= mark.position)
        return;
    mark.stream->wanted = mark.position;
    if (!mark.stream->has_thread)
        start_thread(mark.stream);
    pthread_cond_signal(&mark.stream->more_wanted);
}

static void await(mark_t mark)
{
    want(mark);
    while (!is_reached(mark))
        pthread_cond_wait(&mark.stream->more_done, &lock);
}

static void prune_watches(void)
{
    uint64_t oldest = last_serial + 1;
    for (const stream_t *stream = streams; stream; stream = stream->next)
        if (stream->head && stream->head->serial < oldest)
            oldest = stream->head->serial;
    watch_prune(oldest);
}

static void execute(work_t *work)
{
    if (work->ops->check_watches)
        work->ops->check_watches(work);
    if (work->ops->run && context_error(work->device) == cudaSuccess)
        context_spoil(work->device, work->ops->run(work));
    if (work->ops->finish)
        work->ops->finish(work);
}

static void run_head(stream_t *stream)
{
    work_t *work = stream->head;
    await(work->after);
    pthread_mutex_unlock(&lock);
    execute(work);
    pthread_mutex_lock(&lock);
    stream->head = work->next;
    free(work);
    stream->done++;
    prune_watches();
    pthread_cond_broadcast(&stream->more_done);
}

static void *serve(void *argument)
{
    stream_t *stream = argument;
    pthread_setname_np(pthread_self(), "cuda-stream");
    HOLD(&lock);
    while (stream->head || !stream->is_destroyed) {
        if (stream->head && stream->done < stream->wanted)
            run_head(stream);
        else
            pthread_cond_wait(&stream->more_wanted, &lock);
    }
    stream->has_thread = false;
    return NULL;
}

static stream_t *create(stream_info_t info)
{
    stream_t *stream = streams;
    while (stream && !(stream->is_destroyed && !stream->head && stream->info.device == info.device))
        stream = stream->next;
    if (!stream) {
        stream = allocate_zeroed(sizeof *stream);
        pthread_cond_init(&stream->more_wanted, NULL);
        pthread_cond_init(&stream->more_done, NULL);
        stream->next = streams;
        streams = stream;
    }
    stream->info = info;
    stream->is_destroyed = false;
    return stream;
}

stream_t *stream_create(stream_info_t info)
{
    HOLD(&lock);
    return create(info);
}

void stream_destroy(stream_t *stream)
{
    HOLD(&lock);
    stream->is_destroyed = true;
    want((mark_t){stream, stream->queued});
    pthread_cond_signal(&stream->more_wanted);
}

static stream_t *find(cudaStream_t handle)
{
    if (!handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
        stream_t **defaults = handle == cudaStreamPerThread ? thread_streams : legacy_streams;
        int device = current_device();
        if (!defaults[device])
            defaults[device] = create((stream_info_t){.device = device});
        return defaults[device];
    }
    for (stream_t *stream = streams; stream; stream = stream->next)
        if (stream == handle && !stream->is_destroyed)
            return stream;
    return NULL;
}

cudaError_t enter_stream(cudaStream_t handle, stream_t **stream)
{
    TRY(enter_context());
    HOLD(&lock);
    *stream = find(handle);
    return *stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

stream_info_t stream_info(const stream_t *stream)
{
    return stream->info;
}

static void append(stream_t *stream, const work_t *model, size_t size)
{
    work_t *work = duplicate(model, size);
    work->serial = ++last_serial;
    work->device = stream->info.device;
    if (stream->head)
        stream->tail->next = work;
    else
        stream->head = work;
    stream->tail = work;
    stream->queued++;
}

/* `seen` is how much of `other` the stream already waits for. */
static void follow(stream_t *stream, stream_t *other, uint64_t *seen)
{
    mark_t mark = {other, other->last_own};
    if (*seen < mark.position && !is_reached(mark))
        append(stream, &(work_t){.ops = &only_waits, .after = mark}, sizeof(work_t));
    *seen = mark.position;
}

static bool is_ordered_with(const stream_t *stream, const stream_t *legacy)
{
    return stream != legacy && stream->info.device == legacy->info.device &&
           !(stream->info.flags & cudaStreamNonBlocking);
}

static void order_with_legacy(stream_t *stream)
{
    stream_t *legacy = legacy_streams[stream->info.device];
    if (legacy && is_ordered_with(stream, legacy))
        follow(stream, legacy, &stream->legacy_seen);
    if (stream != legacy)
        return;
    for (stream_t *other = streams; other; other = other->next)
        if (is_ordered_with(other, legacy))
            follow(legacy, other, &other->seen_by_legacy);
}

mark_t stream_queue(stream_t *stream, const work_t *work, size_t size)
{
    HOLD(&lock);
    order_with_legacy(stream);
    append(stream, work, size);
    stream->last_own = stream->queued;
    return (mark_t){stream, stream->queued};
}

void stream_queue_wait(stream_t *stream, mark_t mark)
{
    stream_queue(stream, &(work_t){.ops = &only_waits, .after = mark}, sizeof(work_t));
}

mark_t stream_end(stream_t *stream)
{
    HOLD(&lock);
    order_with_legacy(stream);
    return (mark_t){stream, stream->queued};
}

static cudaError_t state_of(mark_t mark)
{
    if (!is_reached(mark))
        return cudaErrorNotReady;
    return mark.stream ? context_error(mark.stream->info.device) : cudaSuccess;
}

cudaError_t mark_poll(mark_t mark)
{
    HOLD(&lock);
    want(mark);
    return state_of(mark);
}

cudaError_t mark_wait(mark_t mark)
{
    HOLD(&lock);
    await(mark);
    return state_of(mark);
}

void streams_drain(int device)
{
    HOLD(&lock);
    for (stream_t *stream = streams; stream; stream = stream->next)
        if (device == ALL_DEVICES || stream->info.device == device)
            await((mark_t){stream, stream->queued});
}

uint64_t streams_last_serial(void)
{
    HOLD(&lock);
    return last_serial;
}

void streams_check_watches(void)
{
    HOLD(&lock);
    for (const stream_t *stream = streams; stream; stream = stream->next)
        for (const work_t *work = stream->head; work; work = work->next)
            if (work->ops->check_watches)
                work->ops->check_watches(work);
}

void streams_prune_watches(void)
{
    HOLD(&lock);
    prune_watches();
}
