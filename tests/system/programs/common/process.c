#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static _Noreturn void give_up(const char *what)
{
    perror(what);
    abort();
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_seconds(double seconds)
{
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int own_rank(void)
{
    const char *rank = getenv(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK");
    return rank ? (int)strtol(rank, NULL, 10) : 0;
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        give_up("calloc");
    return memory;
}

static void flag_path(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("GDRT_TEST_FLAGS");
    errno = ENOENT;
    if (!folder)
        give_up("GDRT_TEST_FLAGS must name an empty folder");
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
}

void flag_raise(const char *name)
{
    char path[PATH_MAX];
    flag_path(name, path);
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        give_up(path);
    close(file);
}

bool flag_is_up(const char *name)
{
    char path[PATH_MAX];
    flag_path(name, path);
    return access(path, F_OK) == 0;
}

bool flag_await(const char *name)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!flag_is_up(name)) {
        if (seconds_now() > deadline)
            return false;
        sleep_seconds(0.001);
    }
    return true;
}

void say(const char *format, ...)
{
    char line[PIPE_BUF];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    dprintf(STDOUT_FILENO, "%s\n", line);
}
