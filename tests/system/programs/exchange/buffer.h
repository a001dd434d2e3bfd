/* Host or device memory between guard bytes, with a copy on the host of what it should hold. */
#ifndef GDRT_TESTS_SYSTEM_EXCHANGE_BUFFER_H
#define GDRT_TESTS_SYSTEM_EXCHANGE_BUFFER_H

#include <gdrt/types.h>
#include <stdbool.h>

/* Where a rank keeps its data, and the stream that works on it. */
typedef struct space {
    gdrt_memory_t memory;
    void *stream;
} space_t;

#define HOST_SPACE ((space_t){GDRT_MEMORY_HOST, NULL})

/* Whether the job runs with GDRT_DEVICE=cuda. */
bool has_gpu(void);
/* Makes this rank's GPU current on the calling thread, if it has one. */
void gpu_choose(void);
/* One that the default stream does not wait for. NULL without a GPU. */
void *stream_new(void);
void stream_free(void *stream);

void *space_allocate(space_t space, size_t size);
void space_free(space_t space, void *block);
/* Between the space and the host, either way. It has ended on return. */
void space_copy(space_t space, void *to, const void *from, size_t size);
/* Within the space, behind the work on its stream. These two need a GPU. */
void space_queue_copy(space_t space, void *to, const void *from, size_t size);
void space_queue_call(space_t space, void (*function)(void *), void *argument);
/* How many leading bytes at `data` equal those at `expected`, which is on the host. */
size_t space_match(space_t space, const void *data, const uint8_t *expected, size_t size);

enum { BLANK = 0xa5 };

typedef struct buffer {
    space_t space;
    size_t size, front_guard;
    uint8_t *data;
    uint8_t *expected;
} buffer_t;

/* Blank, and `skew` bytes past an aligned address. */
buffer_t buffer_new(space_t space, size_t size, size_t skew);
void buffer_free(buffer_t *buffer);
/* Makes it hold what is expected. */
void buffer_store(const buffer_t *buffer);
/* Whether it does, with its guards whole. If not, says where on stderr. */
bool buffer_is_right(const buffer_t *buffer);

#endif
