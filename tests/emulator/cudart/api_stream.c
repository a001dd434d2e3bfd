/* The stream API. */
#include "context.h"
#include "machine.h"
#include "stream.h"

#include <sched.h>

typedef struct host_call {
    work_t work;
    cudaHostFn_t function;
    void *argument;
} host_call_t;

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    TRY(enter_context());
    if (leastPriority)
        *leastPriority = 0;
    if (greatestPriority)
        *greatestPriority = GREATEST_PRIORITY;
    return cudaSuccess;
}

/* Nothing is ever captured, so the mode is only kept. */
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    static _Thread_local enum cudaStreamCaptureMode present = cudaStreamCaptureModeGlobal;
    TRY(valid_if(mode != NULL));
    const enum cudaStreamCaptureMode previous = present;
    present = *mode;
    *mode = previous;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    TRY(enter_context());
    TRY(valid_if((flags & ~(unsigned)cudaStreamNonBlocking) == 0));
    if (priority > 0)
        priority = 0;
    if (priority < GREATEST_PRIORITY)
        priority = GREATEST_PRIORITY;
    *pStream = stream_create((stream_info_t){current_device(), flags, priority});
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    return cudaStreamCreateWithPriority(pStream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    return cudaStreamCreateWithFlags(pStream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    stream_t *found = NULL;
    TRY(enter_stream(stream, &found));
    if (found != stream)
        return api_result(cudaErrorInvalidResourceHandle);
    stream_destroy(found);
    return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned *flags)
{
    TRY(enter_stream(hStream, &hStream));
    *flags = stream_info(hStream).flags;
    return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int *priority)
{
    TRY(enter_stream(hStream, &hStream));
    *priority = stream_info(hStream).priority;
    return cudaSuccess;
}

#if CUDART_VERSION >= 12080
cudaError_t cudaStreamGetDevice(cudaStream_t hStream, int *device)
{
    TRY(enter_stream(hStream, &hStream));
    *device = stream_info(hStream).device;
    return cudaSuccess;
}
#endif

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus)
{
    TRY(enter_stream(stream, &stream));
    *pCaptureStatus = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    TRY(enter_stream(stream, &stream));
    return api_result(mark_wait(stream_end(stream)));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    TRY(enter_stream(stream, &stream));
    cudaError_t state = mark_poll(stream_end(stream));
    if (state == cudaErrorNotReady)
        sched_yield(); /* the stream may need this very core */
    return api_result(state);
}

cudaError_t cudaDeviceSynchronize(void)
{
    TRY(enter_context());
    streams_drain(current_device());
    return api_result(context_error(current_device()));
}

static cudaError_t run_host_call(work_t *work)
{
    host_call_t *call = (host_call_t *)work;
    call->function(call->argument);
    return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    static const work_ops_t ops = {.run = run_host_call};
    TRY(enter_stream(stream, &stream));
    host_call_t call = {{.ops = &ops}, fn, userData};
    /* The call may be all that the program waits for, so the stream starts now. */
    mark_poll(stream_queue(stream, &call.work, sizeof call));
    return cudaSuccess;
}
