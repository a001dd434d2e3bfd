#include "runtime/scheduler_file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct contents {
    size_t size;
    char text[SCHEDULER_FILE_MAX + 1];
} contents_t;

void scheduler_file_sign(scheduler_file_t *file)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", NULL};
    memset(file->host, 0, sizeof file->host);
    gethostname(file->host, sizeof file->host - 1);
    file->pid = (uint64_t)getpid();
    file->started = (uint64_t)time(NULL);
    *file->batch_job = '\0';
    for (const char *const *variable = variables; *variable && !*file->batch_job; variable++) {
        const char *id = getenv(*variable);
        text_append(file->batch_job, sizeof file->batch_job, "%s", id ? id : "");
    }
}

scheduler_origin_t scheduler_file_origin(const scheduler_file_t *file)
{
    scheduler_origin_t origin = {""};
    text_append(origin.text, sizeof origin.text, "process %" PRIu64 " on %s", file->pid,
                *file->host ? file->host : "an unknown host");
    if (*file->batch_job)
        text_append(origin.text, sizeof origin.text, ", in batch job %s", file->batch_job);
    const time_t started = (time_t)file->started;
    struct tm parts;
    char date[64];
    if (started > 0 && gmtime_r(&started, &parts) && strftime(date, sizeof date, "%F %T", &parts))
        text_append(origin.text, sizeof origin.text, ", at %s UTC", date);
    return origin;
}

/* These return an errno. */

static int read_all(int fd, contents_t *contents)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (!S_ISREG(status.st_mode))
        return ENODEV;
    for (ssize_t n = 1; n && contents->size < sizeof contents->text;) {
        n = read(fd, contents->text + contents->size, sizeof contents->text - contents->size);
        if (n < 0 && errno != EINTR)
            return errno;
        contents->size += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

/* NFS remembers for up to a minute that a name is missing, unless its folder is opened. */
static void refresh_folder(const char *path)
{
    char folder[PATH_MAX] = "";
    const char *slash = strrchr(path, '/');
    text_append(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
}

static int load(const char *path, contents_t *contents)
{
    contents->size = 0;
    refresh_folder(path);
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    const int error = read_all(fd, contents);
    close(fd);
    return error;
}

static const char *error_text(int error)
{
    return error == ENODEV ? "it is not a regular file" : strerror(error);
}

static scheduler_file_state_t explain(int error, fault_t *reason)
{
    if (error == ENOENT || error == ESTALE) { /* stale if it was replaced during the read */
        FAIL(reason, GDRT_ERR_INVALID, "does not exist");
        return SCHEDULER_FILE_MISSING;
    }
    FAIL(reason, GDRT_ERR_SYSTEM, "cannot be read: %s%s", error_text(error),
         error == EACCES ? "; only the user who runs a job can join it" : "");
    return SCHEDULER_FILE_UNUSABLE;
}

scheduler_file_state_t scheduler_file_read(const char *path, scheduler_file_t *file, fault_t *fault)
{
    contents_t contents;
    fault_t reason;
    const int error = load(path, &contents);
    const scheduler_file_state_t state =
        error ? explain(error, &reason)
              : scheduler_file_decode(contents.text, contents.size, file, &reason);
    if (state != SCHEDULER_FILE_SOUND)
        FAIL(fault, reason.status, "the scheduler file %.600s %.300s", path, reason.text);
    return state;
}

/* Only the synced file gets its name, so that no other node sees a part of it. */
static int fill(int fd, const contents_t *contents)
{
    if (fchmod(fd, S_IRUSR | S_IWUSR) != 0)
        return errno;
    for (size_t done = 0; done < contents->size;) {
        const ssize_t n = write(fd, contents->text + done, contents->size - done);
        if (n < 0 && errno != EINTR)
            return errno;
        done += n > 0 ? (size_t)n : 0;
    }
    return fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
}

static int store(const char *path, const contents_t *contents)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return ENAMETOOLONG;
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = fill(fd, contents);
    if (close(fd) != 0 && !error)
        error = errno;
    if (!error && rename(draft, path) != 0)
        error = errno;
    if (error)
        unlink(draft);
    return error;
}

bool scheduler_file_write(const char *path, const scheduler_file_t *file, fault_t *fault)
{
    contents_t contents;
    if (!file->address_size || file->address_size > sizeof file->address)
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "a UCX address of %u bytes cannot be published; name one GDRT_INTERFACE",
                    file->address_size);
    int error = load(path, &contents);
    if (!error && !scheduler_file_has_heading(contents.text, contents.size))
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%.600s exists, and is not a scheduler file of libgdrt's; remove it, or give "
                    "the scheduler file another name",
                    path);
    if (!error || error == ENOENT || error == ESTALE) {
        contents.size = scheduler_file_encode(file, contents.text);
        error = store(path, &contents);
    }
    return !error || FAIL(fault, GDRT_ERR_SYSTEM,
                          "cannot write the scheduler file %.600s: %s; name a file in a writable "
                          "folder that the other jobs can see",
                          path, error_text(error));
}

void scheduler_file_remove(const char *path, uint64_t job_id)
{
    scheduler_file_t file;
    fault_t ignored;
    if (scheduler_file_read(path, &file, &ignored) == SCHEDULER_FILE_SOUND && file.job_id == job_id)
        unlink(path);
}
