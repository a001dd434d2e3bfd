#include "base/log.h"

#include "base/fault.h"
#include "base/text.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { TEXT_MAX = 2 * FAULT_TEXT_MAX };

static _Atomic log_level_t threshold = LOG_LEVEL_INFO;
static _Atomic log_listener_t listening;
static _Atomic log_recorder_t recording;
static atomic_bool has_passing_line;

void log_set_level(log_level_t level)
{
    threshold = level;
}

void log_set_listener(log_listener_t listener)
{
    listening = listener;
}

void log_set_recorder(log_recorder_t recorder)
{
    recording = recorder;
}

static void write_line(const char *prefix, const char *text, bool is_passing)
{
    char line[TEXT_ESCAPE_SIZE * TEXT_MAX + 32];
    const bool erases = atomic_exchange(&has_passing_line, is_passing && *text);
    char *end = text_escape(stpcpy(stpcpy(line, erases ? ERASE_LINE : ""), prefix), text);
    if (!is_passing)
        *end++ = '\n';
    if (end > line && write(STDERR_FILENO, line, (size_t)(end - line)) < 0)
        return; /* there is nowhere left to say so */
}

static void print(log_level_t level, const char *text)
{
    if (level <= threshold)
        write_line(level == LOG_LEVEL_WARN ? "gdrt: warning: " : "gdrt: ", text, false);
}

void log_line(log_level_t level, const char *format, ...)
{
    const log_listener_t listener = level < LOG_LEVEL_DEBUG ? listening : NULL;
    const log_recorder_t recorder = level < LOG_LEVEL_DEBUG ? recording : NULL;
    if (level > threshold && !listener && !recorder)
        return;
    char text[TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (recorder)
        recorder(level, text);
    if (!listener || !listener(level, text))
        print(level, text);
}

void log_aside(log_level_t level, const char *format, ...)
{
    char text[TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    print(level, text);
}

void log_passing(const char *text)
{
    char cut[TEXT_MAX] = "";
    if (threshold >= LOG_LEVEL_INFO)
        text_append(cut, sizeof cut, "%s", text);
    write_line("", cut, true);
}
