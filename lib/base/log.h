/* Lines on stderr, one write each, so that the lines of many ranks do not mix. */
#ifndef GDRT_BASE_LOG_H
#define GDRT_BASE_LOG_H

typedef enum log_level {
    LOG_LEVEL_ERROR, /* why the job is ending; cannot be switched off */
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
} log_level_t;

void log_set_level(log_level_t level);

/* Control characters in the text are escaped. */
__attribute__((format(printf, 2, 3))) void log_line(log_level_t level, const char *format, ...);

#endif
