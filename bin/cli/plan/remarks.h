/* What the command has to say about a plan, beside the planner's own warnings. */
#ifndef GDRT_CLI_PLAN_REMARKS_H
#define GDRT_CLI_PLAN_REMARKS_H

#include "base/fault.h"

enum { REMARKS_MAX = 16 };

typedef struct remarks {
    unsigned count;
    char lines[REMARKS_MAX][FAULT_TEXT_MAX];
} remarks_t;

__attribute__((format(printf, 2, 3))) static inline void remarks_add(remarks_t *remarks,
                                                                     const char *format, ...)
{
    if (remarks->count == REMARKS_MAX)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(remarks->lines[remarks->count++], FAULT_TEXT_MAX, format, args);
    va_end(args);
}

#endif
