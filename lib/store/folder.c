#include "store/folder.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JOB_DIGITS = 16, OPEN_ATTEMPTS = 8 };

struct folder {
    pthread_mutex_t lock;
    int fd; /* negative until it is used */
    char scratch[PATH_MAX];
    char prefix[NAME_MAX - JOB_DIGITS]; /* has the host's name, since a lock may not reach others */
    char path[PATH_MAX + NAME_MAX + 2];
};

static const char *default_scratch(void)
{
    const char *temporary = getenv("TMPDIR");
    return temporary && *temporary ? temporary : "/tmp";
}

folder_t *folder_new(const char *scratch, const char *host, uint64_t job)
{
    folder_t *folder = calloc(1, sizeof *folder);
    if (!folder)
        return NULL;
    pthread_mutex_init(&folder->lock, NULL);
    folder->fd = -1;
    if (!*scratch)
        scratch = default_scratch();
    if (!realpath(scratch, folder->scratch)) /* absolute, since a task may change folder */
        (void)snprintf(folder->scratch, sizeof folder->scratch, "%s", scratch);
    text_append(folder->prefix, sizeof folder->prefix, "gdrt-job-%s-", host);
    for (char *slash; (slash = strchr(folder->prefix, '/'));)
        *slash = '_';
    text_append(folder->path, sizeof folder->path, "%s/%s%0*" PRIx64, folder->scratch,
                folder->prefix, JOB_DIGITS, job);
    return folder;
}

const char *folder_scratch(const folder_t *folder)
{
    return folder->scratch;
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_named(int fd, const char *path, struct stat *status)
{
    struct stat named;
    return fstat(fd, status) == 0 && lstat(path, &named) == 0 && status->st_ino == named.st_ino;
}

/* A bind mount has the device of what is around it. */
static bool is_mount_point(int parent, const char *name)
{
#ifdef STATX_ATTR_MOUNT_ROOT
    struct statx status;
    return statx(parent, name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
#else
    (void)parent, (void)name;
    return false;
#endif
}

static void remove_contents(int fd, dev_t device);

/* Follows no link, and enters no other file system. */
static void remove_entry(int parent, const char *name, dev_t device) // NOLINT(misc-no-recursion)
{
    struct stat status;
    if (unlinkat(parent, name, 0) == 0 ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_dev != device || is_mount_point(parent, name))
        return;
    (void)!fchmodat(parent, name, S_IRWXU, 0); /* data sets are often copied read-only */
    const int fd = open_directory(parent, name);
    if (fd >= 0) {
        remove_contents(fd, device);
        close(fd);
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_contents(int fd, dev_t device) // NOLINT(misc-no-recursion)
{
    const int own = open_directory(fd, ".");
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing) {
        if (own >= 0)
            close(own);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_entry(fd, entry->d_name, device);
    closedir(listing);
}

/* `is_ours` goes on where the file system has no locks. */
static void remove_if_unused(const char *path, bool is_ours)
{
    struct stat status;
    const int fd = open_directory(AT_FDCWD, path);
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        (flock(fd, LOCK_EX | LOCK_NB) == 0 || (is_ours && errno != EWOULDBLOCK)) &&
        is_named(fd, path, &status)) {
        fchmod(fd, S_IRWXU);
        remove_contents(fd, status.st_dev);
        if (rmdir(path) != 0 && errno != ENOENT)
            log_line(LOG_LEVEL_WARN, "cannot remove the job folder %s: %s", path, strerror(errno));
    }
    close(fd);
}

static bool is_job_folder(const folder_t *folder, const char *name)
{
    const size_t length = strlen(folder->prefix);
    return strncmp(name, folder->prefix, length) == 0 && strlen(name) == length + JOB_DIGITS &&
           strspn(name + length, "0123456789abcdef") == JOB_DIGITS;
}

void folder_sweep(const folder_t *folder)
{
    DIR *listing = opendir(folder->scratch);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!is_job_folder(folder, entry->d_name))
            continue;
        char path[sizeof folder->path] = "";
        text_append(path, sizeof path, "%s/%s", folder->scratch, entry->d_name);
        remove_if_unused(path, false);
    }
    closedir(listing);
}

/* Sets errno on failure: ENOENT too if a sweep has come between making it and locking it. */
static int make_and_lock(const char *path)
{
    const int fd =
        mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? open_directory(AT_FDCWD, path) : -1;
    if (fd < 0)
        return -1;
    while (flock(fd, LOCK_SH) != 0 && errno == EINTR)
        continue;
    struct stat held;
    const bool is_there = is_named(fd, path, &held);
    if (is_there && held.st_uid == geteuid())
        return fd;
    close(fd);
    errno = is_there ? EPERM : ENOENT;
    return -1;
}

const char *folder_open(folder_t *folder, fault_t *fault)
{
    pthread_mutex_lock(&folder->lock);
    for (unsigned i = 0; folder->fd < 0 && i < OPEN_ATTEMPTS && (!i || errno == ENOENT); i++)
        folder->fd = make_and_lock(folder->path);
    const bool ok = folder->fd >= 0 ||
                    FAIL(fault, GDRT_ERR_SYSTEM,
                         "cannot make the job folder %.600s: %s; set GDRT_SCRATCH_DIR to a folder "
                         "that is writable on every node",
                         folder->path, strerror(errno));
    pthread_mutex_unlock(&folder->lock);
    return ok ? folder->path : NULL;
}

static void let_go(folder_t *folder, bool removes)
{
    if (!folder)
        return;
    if (folder->fd >= 0) {
        flock(folder->fd, LOCK_UN); /* a child of fork may still have the descriptor */
        close(folder->fd);
        if (removes)
            remove_if_unused(folder->path, true);
    }
    pthread_mutex_destroy(&folder->lock);
    free(folder);
}

void folder_free(folder_t *folder)
{
    let_go(folder, true);
}

void folder_leave(folder_t *folder)
{
    let_go(folder, false);
}
