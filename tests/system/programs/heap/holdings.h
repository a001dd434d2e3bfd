/* What the library holds. The plug-in's wrappers call these too. */
#ifndef GDRT_TESTS_HEAP_HOLDINGS_H
#define GDRT_TESTS_HEAP_HOLDINGS_H

#include "stacks.h"

#include <stdbool.h>
#include <stddef.h>

/* Two may have a block at the same address. */
typedef enum space { SPACE_SYSTEM, SPACE_RECORDS, SPACE_FILES } space_t;

typedef struct attempt {
    const char *call;
    call_stack_t stack;
    bool is_refused;
} attempt_t;

/* In a wrapper. A refusal sets errno. */
#define ATTEMPT(call) holdings_attempt(call, __builtin_return_address(0))
attempt_t holdings_attempt(const char *call, const void *caller);

/* Returns the block, which may be NULL. */
void *holdings_add(const attempt_t *attempt, space_t space, void *block);
/* Accepts one that it does not know, such as what libc has made for the library. */
void holdings_remove(space_t space, const void *block);
/* Mappings are given back in parts, so only their bytes are counted. */
void holdings_count_mapped(ptrdiff_t bytes);

/* Nothing is refused or noted but between these two. The second prints and counts what is left. */
void holdings_watch(void);
size_t holdings_report_leaks(void);

/* On this thread's stack: calls in which a failure mostly loses the job. */
extern _Thread_local unsigned n_vital_calls;

#endif
