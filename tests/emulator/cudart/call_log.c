#include "call_log.h"

#include "machine.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *path; /* NULL if no log is wanted */
static char rank[32];
static const char *contexts[MAX_GPUS];
static int n_contexts;
static unsigned long sends, receives;

/* The text only grows, so it is written over the old one and the file is never seen empty. */
static void write_log(void)
{
    if (!path)
        return;
    char text[1024];
    int size = sprintf(text, "rank %s\n", rank);
    for (int i = 0; i < n_contexts; i++)
        size += sprintf(text + size, "context %s\n", contexts[i]);
    size += sprintf(text + size, "device_sends %lu\ndevice_receives %lu\n", sends, receives);

    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0 || write(file, text, (size_t)size) != size)
        die("CUDA_EMULATOR_CALL_LOG: cannot write %s: %s", path, strerror(errno));
    close(file);
}

static const char *launcher_rank(void)
{
    static const char *const names[] = {"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value)
            return value;
    }
    return "none";
}

static void start_log(void)
{
    const char *directory = getenv("CUDA_EMULATOR_CALL_LOG");
    if (!directory || !*directory)
        return;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    HOLD(&lock);
    path = format_text("%s/%s.%d", directory, host, (int)getpid());
    snprintf(rank, sizeof rank, "%s", launcher_rank());
    write_log();
}

void call_log_note_call(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_log);
}

void call_log_note_context(const char *bus_id)
{
    HOLD(&lock);
    contexts[n_contexts++] = bus_id;
    write_log();
}

void call_log_note_transfer(bool is_receive)
{
    HOLD(&lock);
    if (is_receive)
        receives++;
    else
        sends++;
    write_log();
}
