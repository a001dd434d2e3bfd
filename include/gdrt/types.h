/* Handles, status codes and conventions shared by the whole API.
 *
 * Structs start with their own size and only ever gain fields at the end; zero means default.
 * In C, make one with its macro:  gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "square");
 * In C++ and Fortran, zero it and set `struct_size` to its size.
 * Pointers passed to a call are borrowed for that call only, unless it says otherwise.
 * One may be NULL only where that is said, or with a size of 0; else the call fails with
 * GDRT_ERR_INVALID. A struct that is larger than this library's is accepted if the rest is 0.
 * What a failed call has written through its pointers means nothing, unless it says so. */
#ifndef GDRT_TYPES_H
#define GDRT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define GDRT_API extern "C" __attribute__((visibility("default")))
#else
#define GDRT_API extern __attribute__((visibility("default")))
#endif

typedef struct gdrt gdrt_t;
typedef struct gdrt_future gdrt_future_t;
typedef struct gdrt_task gdrt_task_t;

typedef enum gdrt_status {
    GDRT_OK = 0,
    GDRT_ERR_INVALID = 1,   /* a bad argument or setting */
    GDRT_ERR_TASK = 2,      /* a task reported a failure of its own */
    GDRT_ERR_MEMORY = 3,    /* a pool or the heap is exhausted */
    GDRT_ERR_TIMEOUT = 4,   /* the wait ran out; the work goes on */
    GDRT_ERR_DEVICE = 5,    /* CUDA reported an error */
    GDRT_ERR_SYSTEM = 6,    /* the operating system, MPI or UCX reported an error */
    GDRT_ERR_LOST = 7,      /* the job is lost, or a lost result cannot be rebuilt */
    GDRT_ERR_STOPPED = 8,   /* the runtime has shut down */
    GDRT_ERR_CANCELLED = 9, /* by gdrt_cancel, on this task or one that it depends on */
    GDRT_ERR_OVERFLOW = 10, /* a sum does not fit its type, or data the buffer given */
    GDRT_ERR_DRAINED = 11   /* the job is ending early, to be resumed */
} gdrt_status_t;

typedef enum gdrt_memory {
    GDRT_MEMORY_HOST = 0,
    /* The rank's GPU. Without one, what libgdrt lends or allocates is in host memory, but a buffer
     * of the application's own, as in gdrt_publish, gdrt_get_into or an exchange, is refused. */
    GDRT_MEMORY_DEVICE = 1
} gdrt_memory_t;

/** A timeout that never runs out. */
#define GDRT_FOREVER (-1.0)

/** The message of the last call that failed on this thread, or "". A call that succeeds leaves it
 *  alone. Valid until this thread's next failure. */
GDRT_API const char *gdrt_last_error(void);

/** For the Fortran module: the bytes of one element, by an array's C descriptor. 0 for NULL. */
GDRT_API size_t gdrt_element_size_f(const void *descriptor);

#endif
