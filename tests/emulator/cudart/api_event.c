/* The event API. Events are plain heap blocks, so a leak checker sees those that are lost. */
#include "context.h"
#include "stream.h"
#include "support.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

struct CUevent_st {
    int device;
    bool is_timed;
    int references; /* the user's, and one for each queued stamp */
    mark_t mark;
    double milliseconds;
};

typedef struct stamp {
    work_t work;
    cudaEvent_t event;
} stamp_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release(cudaEvent_t event)
{
    HOLD(&lock);
    if (--event->references == 0)
        free(event);
}

static mark_t mark_of(cudaEvent_t event)
{
    HOLD(&lock);
    return event->mark;
}

static cudaError_t enter_event(cudaEvent_t event)
{
    TRY(enter_driver());
    return event ? context_error(event->device) : cudaErrorInvalidResourceHandle;
}

static cudaError_t run_stamp(work_t *work)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    HOLD(&lock);
    ((stamp_t *)work)->event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    return cudaSuccess;
}

static void finish_stamp(work_t *work)
{
    release(((stamp_t *)work)->event);
}

static mark_t queue_stamp(stream_t *stream, cudaEvent_t event)
{
    static const work_ops_t ops = {.run = run_stamp, .finish = finish_stamp};
    stamp_t stamp = {{.ops = &ops}, event};
    event->references++;
    return stream_queue(stream, &stamp.work, sizeof stamp);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    TRY(enter_context());
    *event = allocate_zeroed(sizeof **event);
    (*event)->device = current_device();
    (*event)->is_timed = !(flags & cudaEventDisableTiming);
    (*event)->references = 1;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    cudaError_t error = enter_event(event);
    if (event)
        release(event);
    return api_result(error);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    TRY(enter_event(event));
    TRY(enter_stream(stream, &stream));
    if (stream_info(stream).device != event->device)
        return api_result(cudaErrorInvalidResourceHandle);
    HOLD(&lock);
    event->mark = event->is_timed ? queue_stamp(stream, event) : stream_end(stream);
    return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    TRY(valid_if(flags == cudaEventRecordDefault));
    return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    TRY(enter_event(event));
    cudaError_t state = mark_poll(mark_of(event));
    if (state == cudaErrorNotReady)
        sched_yield(); /* the stream may need this very core */
    return api_result(state);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    TRY(enter_event(event));
    return api_result(mark_wait(mark_of(event)));
}

static cudaError_t time_of(cudaEvent_t event, double *milliseconds)
{
    TRY(enter_event(event));
    mark_t mark = mark_of(event);
    if (!event->is_timed || !mark.stream)
        return cudaErrorInvalidResourceHandle;
    TRY(mark_poll(mark));
    HOLD(&lock);
    *milliseconds = event->milliseconds;
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    double started = 0;
    double ended = 0;
    TRY(time_of(start, &started));
    TRY(time_of(end, &ended));
    *ms = (float)(ended - started);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    TRY(enter_event(event));
    TRY(enter_stream(stream, &stream));
    TRY(valid_if(flags == cudaEventWaitDefault));
    stream_queue_wait(stream, mark_of(event));
    return cudaSuccess;
}
