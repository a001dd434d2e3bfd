/* The call stack of an allocation. */
#ifndef GDRT_TESTS_HEAP_STACKS_H
#define GDRT_TESTS_HEAP_STACKS_H

#include <stdint.h>

enum { STACK_FRAMES = 32 };

typedef struct call_stack {
    int depth;
    void *frames[STACK_FRAMES];
} call_stack_t;

/* From the function to which `caller` returns, outwards. */
call_stack_t stack_from(const void *caller);

/* Of the innermost `depth` frames. Never 0, and the same in every process of this program. */
uint64_t stack_hash(const call_stack_t *stack, int depth);

/* Prints "<label> call=<call> stack=<file>+<offset>,...", for addr2line. */
void stack_say(const char *label, const char *call, const call_stack_t *stack);

#endif
