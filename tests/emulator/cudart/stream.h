/* Streams: queues of work, each run by a thread of its own.
 *
 * A stream is as lazy as CUDA allows. It runs nothing until someone waits for it or polls it, and
 * then only up to that point, so a missing wait always shows as stale data. */
#ifndef EMULATOR_STREAM_H
#define EMULATOR_STREAM_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

enum { ALL_DEVICES = -1 };

typedef struct CUstream_st stream_t;

/* A point in a stream. It stays valid after the stream is destroyed. Zero is always reached. */
typedef struct mark {
    stream_t *stream;
    uint64_t position;
} mark_t;

typedef struct work work_t;

/* Any of these may be NULL. */
typedef struct work_ops {
    /* Not called once the context is spoilt. An error spoils it. */
    cudaError_t (*run)(work_t *work);
    /* Passes the memory that it will touch, where that is known beforehand, to watch_check. */
    void (*check_watches)(const work_t *work);
    /* Releases what the work holds, but not the work itself. */
    void (*finish)(work_t *work);
} work_ops_t;

/* Each kind of work starts with this, and sets only `ops`. */
struct work {
    const work_ops_t *ops;
    work_t *next;
    mark_t after; /* in another stream */
    uint64_t serial;
    int device;
};

typedef struct stream_info {
    int device;
    unsigned flags;
    int priority;
} stream_info_t;

stream_t *stream_create(stream_info_t info);
/* Its queued work still runs. */
void stream_destroy(stream_t *stream);
/* Starts an API call on a stream, which may be a default one. */
cudaError_t enter_stream(cudaStream_t handle, stream_t **stream);
stream_info_t stream_info(const stream_t *stream);

/* Queues a copy of the `size` bytes at `work`, and returns the point after it. */
mark_t stream_queue(stream_t *stream, const work_t *work, size_t size);
void stream_queue_wait(stream_t *stream, mark_t mark);
mark_t stream_end(stream_t *stream);

/* Both let the stream run up to the mark, and report a spoilt context. */
cudaError_t mark_poll(mark_t mark);
cudaError_t mark_wait(mark_t mark);

void streams_drain(int device);
uint64_t streams_last_serial(void);
void streams_check_watches(void);
void streams_prune_watches(void);

#endif
