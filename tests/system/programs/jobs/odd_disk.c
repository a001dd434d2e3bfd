/* Preloaded into a rank, it changes how unnamed files in GDRT_SCRATCH_DIR behave.
 *
 * With GDRT_TEST_DISK=nfs they are on NFS, which has no O_TMPFILE and no holes, and whose reads and
 * writes are often short or interrupted. Otherwise a write waits for as long as the flag
 * "stall-write" is up, and raises "stall-write.waiting"; and likewise a read. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_nfs(void)
{
    const char *sort = getenv("GDRT_TEST_DISK");
    return sort && strcmp(sort, "nfs") == 0;
}

static bool is_spill_file(int fd)
{
    const char *scratch = getenv("GDRT_SCRATCH_DIR");
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return scratch && readlink(link, path, sizeof path - 1) > 0 &&
           strncmp(path, scratch, strlen(scratch)) == 0 && strstr(path, " (deleted)");
}

static int fail_with(int error)
{
    errno = error;
    return -1;
}

static void stall(const char *flag)
{
    char path[PATH_MAX], waiting[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/%s", getenv("GDRT_TEST_FLAGS"), flag);
    if (access(path, F_OK) != 0)
        return;
    snprintf(waiting, sizeof waiting, "%s.waiting", path);
    close(creat(waiting, 0600));
    while (access(path, F_OK) == 0)
        usleep(1000);
}

static ssize_t move_bytes(long call, const char *flag, int fd, const void *bytes, size_t size,
                          off_t at)
{
    static _Thread_local unsigned n_calls;
    if (is_spill_file(fd)) {
        stall(flag);
        if (is_nfs() && ++n_calls % 3 == 0)
            return fail_with(EINTR);
        if (is_nfs() && size > 1000)
            size = size * 2 / 3;
    }
    return syscall(call, fd, bytes, size, at);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t at)
{
    return move_bytes(SYS_pwrite64, "stall-write", fd, data, size, at);
}

ssize_t pread(int fd, void *out, size_t size, off_t at)
{
    return move_bytes(SYS_pread64, "stall-read", fd, out, size, at);
}

int open(const char *path, int flags, ...)
{
    const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return is_unnamed && is_nfs() ? fail_with(EOPNOTSUPP) : openat(AT_FDCWD, path, flags, mode);
}

int fallocate(int fd, int mode, off_t at, off_t size)
{
    return is_nfs() && is_spill_file(fd) ? fail_with(EOPNOTSUPP)
                                         : (int)syscall(SYS_fallocate, fd, mode, at, size);
}

int fstatfs(int fd, struct statfs *about)
{
    const int result = (int)syscall(SYS_fstatfs, fd, about);
    if (result == 0 && is_nfs() && is_spill_file(fd))
        about->f_type = NFS_SUPER_MAGIC;
    return result;
}
