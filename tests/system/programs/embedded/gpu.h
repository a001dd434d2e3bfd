/* The application's own use of CUDA. Without GPUs, only host buffers can be asked for. */
#ifndef GDRT_TESTS_SYSTEM_EMBEDDED_GPU_H
#define GDRT_TESTS_SYSTEM_EMBEDDED_GPU_H

#include "ranks.h"

#define EACH_OWN_MEMORY(memory)                                                                    \
    gdrt_memory_t memory = GDRT_MEMORY_HOST;                                                       \
    (memory) <= (has_gpu() ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST);                               \
    (memory)++

bool has_gpu(void);
/* 0 without GPUs. */
int count_gpus(void);
/* -1 without GPUs. */
int current_gpu(void);
/* Modulo the number of GPUs. */
void choose_gpu(int number);
/* In reverse order of the ranks, which libgdrt would not choose. */
void choose_usual_gpu(void);

typedef struct buffer {
    uint8_t *bytes;
    size_t size;
    gdrt_memory_t memory;
} buffer_t;

void *memory_new(size_t size, gdrt_memory_t memory);
void memory_free(void *bytes, gdrt_memory_t memory);

/* Holds the pattern. It is at an odd address, between guards that buffer_free checks. */
buffer_t buffer_new(pattern_t pattern, gdrt_memory_t memory);
void buffer_free(buffer_t buffer);
/* These two are done on return, and wait for no stream but the default one. */
void buffer_write(buffer_t buffer, pattern_t pattern);
bool buffer_holds(buffer_t buffer, pattern_t pattern);
gdrt_future_t *publish(buffer_t buffer, void *stream);

/* The rest need a GPU. A NULL stream is the default one. */
void *stream_new(void);
/* Waits for it first. */
void stream_free(void *stream);
/* Work queued after this waits for the flag. */
void stream_stall(void *stream, const char *until);
/* Queues a write, and does not wait for it. */
void stream_write(void *stream, buffer_t buffer, pattern_t pattern);

#endif
