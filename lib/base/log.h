/* Lines on stderr, one write each, so that the lines of many ranks do not mix. */
#ifndef GDRT_BASE_LOG_H
#define GDRT_BASE_LOG_H

#include <stdbool.h>

typedef enum log_level {
    LOG_LEVEL_ERROR, /* why the job is ending; cannot be switched off */
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
} log_level_t;

void log_set_level(log_level_t level);

/* Hears every line but those for debugging, whatever the level that is set, on the thread that logs
 * it. It returns true to keep the line off stderr. */
typedef bool (*log_listener_t)(log_level_t level, const char *text);
void log_set_listener(log_listener_t listener);

/* Hears the same lines, and cannot keep them back. */
typedef void (*log_recorder_t)(log_level_t level, const char *text);
void log_set_recorder(log_recorder_t recorder);

/* Control characters in the text are escaped. */
__attribute__((format(printf, 2, 3))) void log_line(log_level_t level, const char *format, ...);
/* The same, but only for stderr. */
__attribute__((format(printf, 2, 3))) void log_aside(log_level_t level, const char *format, ...);
/* For a terminal: shows a line that the next one replaces. "" only erases the last. */
void log_passing(const char *text);

#endif
