/* The API for copying and filling memory. */
#include "context.h"
#include "device_memory.h"
#include "host_memory.h"
#include "module.h"
#include "stream.h"
#include "support.h"
#include "watch.h"

#include <stdlib.h>
#include <string.h>

typedef struct copy {
    work_t work;
    void *to;
    const void *from; /* NULL to fill with `value` */
    void *staged;     /* owned; what `from` points to, if the source was pageable */
    size_t size;
    int value;
} copy_t;

static bool is_on_device(const void *pointer)
{
    return device_memory_owner(pointer) >= 0;
}

/* NULL for a range that strays from its device allocation. */
static void *bytes_of(const void *pointer, size_t size)
{
    return is_on_device(pointer) ? device_memory_alias(pointer, size) : (void *)pointer;
}

static cudaError_t run_copy(work_t *work)
{
    const copy_t *copy = (copy_t *)work;
    void *to = bytes_of(copy->to, copy->size);
    const void *from = bytes_of(copy->from, copy->size);
    if (!to || (copy->from && !from)) {
        complain("%p was freed before a queued copy ran", to ? copy->from : copy->to);
        return cudaErrorIllegalAddress;
    }
    if (from)
        memmove(to, from, copy->size);
    else
        memset(to, copy->value, copy->size);
    return cudaSuccess;
}

static void check_copy(const work_t *work)
{
    const copy_t *copy = (const copy_t *)work;
    watch_check(copy->to, copy->size, ACCESS_WRITE, work->serial,
                copy->from ? "a copy" : "a memset");
    if (copy->from)
        watch_check(copy->from, copy->size, ACCESS_READ, work->serial, "a copy");
}

static void finish_copy(work_t *work)
{
    free(((copy_t *)work)->staged);
}

static const work_ops_t copy_ops = {run_copy, check_copy, finish_copy};

static bool is_managed(const void *pointer, size_t size)
{
    host_range_t range;
    return host_memory_find(pointer, size, &range) && range.kind == HOST_MANAGED;
}

/* Whether a range is where the caller says that it is. */
static bool is_valid_side(const void *pointer, size_t size, enum cudaMemcpyKind kind,
                          bool said_on_device)
{
    if (!bytes_of(pointer, size))
        return false;
    return kind == cudaMemcpyDefault || said_on_device == is_on_device(pointer) ||
           is_managed(pointer, size);
}

static cudaError_t check_direction(void *to, const void *from, size_t size,
                                   enum cudaMemcpyKind kind)
{
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    return valid_if(is_valid_side(to, size, kind, to_device) &&
                    is_valid_side(from, size, kind, from_device));
}

static bool is_pageable(const void *pointer, size_t size)
{
    host_range_t range;
    return !is_on_device(pointer) && !host_memory_find(pointer, size, &range);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    TRY(enter_stream(stream, &stream));
    if (!count)
        return cudaSuccess;
    TRY(check_direction(dst, src, count, kind));
    copy_t copy = {{.ops = &copy_ops}, .to = dst, .from = src, .size = count};
    if (is_pageable(src, count) && is_on_device(dst))
        copy.from = copy.staged = duplicate(src, count); /* the caller may reuse it at once */
    mark_t end = stream_queue(stream, &copy.work, sizeof copy);
    bool on_host_only = !is_on_device(dst) && !is_on_device(src);
    return on_host_only ? api_result(mark_wait(end)) : cudaSuccess;
}

/* As on a GPU, a copy within device memory does not wait. */
cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    TRY(cudaMemcpyAsync(dst, src, count, kind, NULL));
    return is_on_device(dst) && is_on_device(src) ? cudaSuccess : cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    TRY(enter_context());
    if (width > dpitch || width > spitch)
        return api_result(cudaErrorInvalidPitchValue);
    for (size_t row = 0; row < height; row++)
        TRY(cudaMemcpyAsync((char *)dst + row * dpitch, (const char *)src + row * spitch, width,
                            kind, stream));
    return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind)
{
    TRY(cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, NULL));
    return is_on_device(dst) && is_on_device(src) ? cudaSuccess : cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    TRY(enter_stream(stream, &stream));
    if (!count)
        return cudaSuccess;
    TRY(valid_if(!is_pageable(devPtr, count) && bytes_of(devPtr, count)));
    copy_t fill = {{.ops = &copy_ops}, .to = devPtr, .size = count, .value = value};
    stream_queue(stream, &fill.work, sizeof fill);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    TRY(cudaMemsetAsync(devPtr, value, count, NULL));
    return is_on_device(devPtr) ? cudaSuccess : cudaStreamSynchronize(NULL);
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol)
{
    TRY(enter_context());
    return api_result(module_find_variable(symbol, current_device(), devPtr));
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *src, size_t count,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *variable = NULL;
    TRY(cudaGetSymbolAddress(&variable, symbol));
    return cudaMemcpyAsync((char *)variable + offset, src, count, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *dst, const void *symbol, size_t count, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *variable = NULL;
    TRY(cudaGetSymbolAddress(&variable, symbol));
    return cudaMemcpyAsync(dst, (char *)variable + offset, count, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *src, size_t count, size_t offset,
                               enum cudaMemcpyKind kind)
{
    TRY(cudaMemcpyToSymbolAsync(symbol, src, count, offset, kind, NULL));
    return cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemcpyFromSymbol(void *dst, const void *symbol, size_t count, size_t offset,
                                 enum cudaMemcpyKind kind)
{
    TRY(cudaMemcpyFromSymbolAsync(dst, symbol, count, offset, kind, NULL));
    return cudaStreamSynchronize(NULL);
}
