/* Kinds of task that several programs use, and calls that submit them.
 * `where` is GDRT_ON_WORKER(i) or ANY_WORKER. */
#ifndef GDRT_TESTS_SYSTEM_KINDS_H
#define GDRT_TESTS_SYSTEM_KINDS_H

#include "pattern.h"
#include "process.h"

#include <gdrt/gdrt.h>

enum { ANY_WORKER = 0 };

/* Returns the status of a call that has failed. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const gdrt_status_t tried = (call);                                                        \
        if (tried != GDRT_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

typedef struct identity {
    uint32_t worker;
    int rank;
    bool has_stream;
    char host[256];
} identity_t;

void register_common_kinds(void);

/* A task with one output and at most one input; `input` may be NULL. */
gdrt_future_t *submit_one(gdrt_t *rt, const char *kind, uint32_t where, gdrt_future_t *input,
                          const void *args, size_t args_size);

/* The pattern's bytes. In GPU memory a kernel writes them, after the function has returned. */
gdrt_future_t *submit_make(gdrt_t *rt, uint32_t where, pattern_t pattern, gdrt_memory_t memory);
/* A copy of the input, read and written in `memory`; on a GPU, by a kernel. */
gdrt_future_t *submit_copy(gdrt_t *rt, uint32_t where, gdrt_future_t *input, gdrt_memory_t memory);
/* Fails unless its input, read in host memory, is the pattern. */
gdrt_future_t *submit_verify(gdrt_t *rt, uint32_t where, gdrt_future_t *input, pattern_t pattern);
/* Gives an identity_t. */
gdrt_future_t *submit_identify(gdrt_t *rt, uint32_t where);
gdrt_future_t *submit_fail(gdrt_t *rt, uint32_t where, const char *message);
gdrt_future_t *submit_raise(gdrt_t *rt, uint32_t where, gdrt_future_t *after, const char *flag);
/* Holds its worker until the flag is raised. It raises "<flag>.waiting" when it starts. */
gdrt_future_t *submit_hold(gdrt_t *rt, uint32_t where, const char *flag);
bool await_holding(const char *flag);

/* For other kinds to build on. */
void fill_memory(gdrt_task_t *task, void *bytes, pattern_t pattern, gdrt_memory_t memory);
void copy_memory(gdrt_task_t *task, void *to, const void *from, size_t size, gdrt_memory_t memory);
/* On a GPU, work queued after this waits for the flag, whose name must last that long. */
void stall_stream(gdrt_task_t *task, const char *flag);
gdrt_status_t output_pattern(gdrt_task_t *task, uint32_t index, pattern_t pattern,
                             gdrt_memory_t memory);
gdrt_status_t verify_input(gdrt_task_t *task, uint32_t index, pattern_t pattern);

/* Waits for a future and releases it. A failure is printed on stderr. */
bool finish(gdrt_future_t *future);

#endif
