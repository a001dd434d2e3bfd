/* GDRT_TRACE's file. Each write ends with the closing bracket, and the next one starts on top of
 * that, so the trace of a job that is killed is whole too. */
#include "observe/sinks.h"
#include "observe/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLOSING "]\n"

enum { WRITE_SIZE = 256 << 10, SUFFIX_SIZE = 16 };

typedef struct trace_file {
    char *path;
    int fd;
    off_t size;           /* but for the closing */
    trace_items_t *items; /* NULL once a write has failed */
} trace_file_t;

static bool write_at(int fd, const void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static void give_up(trace_file_t *trace)
{
    log_line(LOG_LEVEL_WARN,
             "cannot write to GDRT_TRACE=%.400s: %s; the trace ends here, and the job goes on",
             trace->path, strerror(errno));
    if (trace->size && ftruncate(trace->fd, trace->size) == 0)
        write_at(trace->fd, CLOSING, strlen(CLOSING), trace->size);
    trace_items_free(trace->items);
    trace->items = NULL;
}

static void flush(void *state, const picture_t *picture)
{
    (void)picture;
    trace_file_t *trace = state;
    writer_t *text = trace->items ? trace_items_text(trace->items) : NULL;
    if (!text || !text->size)
        return;
    const off_t end = trace->size + (off_t)text->size;
    if (write_at(trace->fd, text->data, text->size, trace->size) &&
        write_at(trace->fd, CLOSING, strlen(CLOSING), end)) {
        trace->size = end;
        text->size = 0;
    } else {
        give_up(trace);
    }
}

static void hear(void *state, const picture_t *picture, const event_t *event)
{
    trace_file_t *trace = state;
    if (!trace->items)
        return;
    trace_items_add(trace->items, picture, event);
    if (trace_items_text(trace->items)->size >= WRITE_SIZE)
        flush(trace, picture);
}

static void discard(trace_file_t *trace)
{
    if (trace->fd >= 0 && close(trace->fd) != 0 && trace->items)
        log_line(LOG_LEVEL_WARN, "cannot finish GDRT_TRACE=%.400s: %s; its end may be missing",
                 trace->path, strerror(errno));
    trace_items_free(trace->items);
    free(trace->path);
    free(trace);
}

static void finish(void *state, const picture_t *picture)
{
    flush(state, picture);
    discard(state);
}

typedef enum claim { CLAIM_GRANTED, CLAIM_TAKEN, CLAIM_FAILED } claim_t;

/* Where there are no locks, two jobs are not told apart. */
static claim_t claim(int fd, const char *path, bool replaces, fault_t *fault)
{
    struct stat status;
    char start[sizeof TRACE_HEADING - 1];
    ssize_t size = 0;
    if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
                    (size = pread(fd, start, sizeof start, 0)) < 0 ||
                    memcmp(start, TRACE_HEADING, (size_t)size) != 0)) {
        FAIL(fault, GDRT_ERR_INVALID,
             "GDRT_TRACE=%.400s exists and is not a trace, so it is left as it is; name another "
             "file",
             path);
        return CLAIM_FAILED;
    }
    if (fd >= 0 &&
        ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || (size && !replaces)))
        return CLAIM_TAKEN;
    if (fd >= 0 && ftruncate(fd, 0) == 0)
        return CLAIM_GRANTED;
    FAIL(
        fault, GDRT_ERR_INVALID,
        "cannot write to GDRT_TRACE=%.400s: %s; name a file in a folder that exists, and that rank "
        "0 may write to",
        path, strerror(errno));
    return CLAIM_FAILED;
}

/* An earlier runtime of this process, or an earlier attempt of this batch job, keeps its trace. */
static bool open_file(trace_file_t *trace, const char *path, fault_t *fault)
{
    static bool has_traced;
    const bool replaces = !has_traced && !getenv("SLURM_RESTART_COUNT");
    claim_t outcome = CLAIM_TAKEN;
    for (unsigned number = 0; outcome == CLAIM_TAKEN; number++) {
        if (trace->fd >= 0)
            close(trace->fd);
        (void)snprintf(trace->path, strlen(path) + SUFFIX_SIZE, number ? "%s.%u" : "%s", path,
                       number);
        trace->fd = open(trace->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
        outcome = claim(trace->fd, trace->path, replaces, fault);
        if (outcome == CLAIM_GRANTED && number)
            log_line(LOG_LEVEL_INFO, "GDRT_TRACE=%.400s is taken, so this trace is %.400s", path,
                     trace->path);
    }
    has_traced |= outcome == CLAIM_GRANTED;
    return outcome == CLAIM_GRANTED;
}

bool trace_follow(observer_t *observer, const char *path, fault_t *fault)
{
    trace_file_t *trace = malloc(sizeof *trace);
    if (!trace)
        return FAIL_NO_HEAP(fault);
    *trace = (trace_file_t){malloc(strlen(path) + SUFFIX_SIZE), -1, .items = trace_items_new()};
    if (!(trace->path && trace->items ? open_file(trace, path, fault) : FAIL_NO_HEAP(fault))) {
        discard(trace);
        return false;
    }
    observer_add_sink(observer, (sink_t){trace, hear, flush, finish});
    return true;
}
