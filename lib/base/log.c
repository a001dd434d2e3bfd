#include "base/log.h"

#include "base/fault.h"

#include <stdatomic.h>
#include <unistd.h>

enum { TEXT_MAX = 2 * FAULT_TEXT_MAX, ESCAPE_SIZE = 4 };

static _Atomic log_level_t threshold = LOG_LEVEL_INFO;
static _Atomic log_listener_t listening;

void log_set_level(log_level_t level)
{
    threshold = level;
}

void log_set_listener(log_listener_t listener)
{
    listening = listener;
}

void log_line(log_level_t level, const char *format, ...)
{
    const log_listener_t listener = level < LOG_LEVEL_DEBUG ? listening : NULL;
    if (level > threshold && !listener)
        return;
    char text[TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if ((listener && listener(level, text)) || level > threshold)
        return;

    char line[ESCAPE_SIZE * TEXT_MAX + 32];
    int length = sprintf(line, "gdrt: %s", level == LOG_LEVEL_WARN ? "warning: " : "");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            length += sprintf(line + length, "\\x%02x", *c);
        else
            line[length++] = (char)*c;
    }
    line[length++] = '\n';
    if (write(STDERR_FILENO, line, (size_t)length) < 0)
        return; /* there is nowhere left to say so */
}
