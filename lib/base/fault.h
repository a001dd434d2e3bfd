/* Errors inside the library. A function that can fail takes a fault_t and returns false or NULL.
 * Only public entry points publish a fault, so that a call that succeeds leaves
 * gdrt_last_error() alone whatever went wrong in the background. */
#ifndef GDRT_BASE_FAULT_H
#define GDRT_BASE_FAULT_H

#include <gdrt/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

enum { FAULT_TEXT_MAX = 1024 };

typedef struct fault {
    gdrt_status_t status;
    char text[FAULT_TEXT_MAX]; /* one line: what happened, where, and what to do */
} fault_t;

/* Defined here so that plug-ins, which cannot see the library's symbols, can use it. */
__attribute__((format(printf, 3, 4), cold)) static inline void
fault_format(fault_t *fault, gdrt_status_t status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fault->status = status;
    (void)vsnprintf(fault->text, sizeof fault->text, format, args);
    va_end(args);
}

/* Fills `fault`, and is false. A macro, so that compilers and analysers see the value. */
#define FAIL(fault, status, ...) fault_false((fault_format(fault, status, __VA_ARGS__), 0))
#define FAIL_NO_HEAP(fault) FAIL(fault, GDRT_ERR_MEMORY, "out of heap memory")

static inline bool fault_false(int unused)
{
    (void)unused;
    return false;
}

/* Puts "<context>: " before the text. */
__attribute__((format(printf, 2, 3))) void fault_prefix(fault_t *fault, const char *format, ...);

/* Makes a fault this thread's gdrt_last_error(), and returns its status. */
gdrt_status_t fault_publish(const fault_t *fault);

/* The same, after the name of the call that failed. */
gdrt_status_t fault_publish_from(const char *call, const fault_t *fault);

/* The same, from a status and a message. */
__attribute__((format(printf, 2, 3))) gdrt_status_t fault_report(gdrt_status_t status,
                                                                 const char *format, ...);

/* How many faults this thread has published. */
uint64_t fault_count(void);
gdrt_status_t fault_last_status(void);

/* Keeps this thread's last error across other people's code, which runs inside one of its calls. */
typedef struct fault_memo {
    uint64_t count;
    gdrt_status_t status;
    char text[FAULT_TEXT_MAX];
} fault_memo_t;

void fault_remember(fault_memo_t *memo);
void fault_restore(const fault_memo_t *memo);

#endif
