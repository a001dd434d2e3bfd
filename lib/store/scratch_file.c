#include "store/scratch_file.h"

#include "base/log.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* By statfs's f_type. <linux/magic.h> lacks those from outside the kernel's tree. */
static const struct file_system {
    const char *name;
    uint32_t magic;
    bool in_memory; /* or else across a network */
} poor_file_systems[] = {
    {"NFS", 0x6969, false},          {"Lustre", 0x0bd00bd0, false}, {"GPFS", 0x47504653, false},
    {"BeeGFS", 0x19830326, false},   {"CIFS", 0xff534d42, false},   {"SMB", 0xfe534d42, false},
    {"Ceph", 0x00c36400, false},     {"PanFS", 0xaad7aaea, false},  {"AFS", 0x5346414f, false},
    {"AFS", 0x6b414653, false},      {"9P", 0x01021997, false},     {"WekaFS", 0x18031977, false},
    {"OrangeFS", 0x20030528, false}, {"tmpfs", 0x01021994, true},   {"ramfs", 0x858458f6, true},
};

static void warn_of_file_system(const char *folder, int fd)
{
    struct statfs about;
    if (fstatfs(fd, &about) != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(poor_file_systems); i++) {
        const struct file_system *poor = &poor_file_systems[i];
        if (poor->magic == (uint32_t)about.f_type)
            log_line(LOG_LEVEL_WARN,
                     "spilling to %.512s, which is on %s, %s; set GDRT_SCRATCH_DIR to a folder on "
                     "a local disk",
                     folder, poor->name,
                     poor->in_memory ? "so spilled data still counts against the job's memory"
                                     : "a network file system, so spilling will be slow");
    }
}

/* For file systems that lack O_TMPFILE. */
static int open_and_unlink(const char *folder, int *fd)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/gdrt-spill-XXXXXX", folder) >= (int)sizeof path)
        return ENAMETOOLONG;
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return errno;
    if (unlink(path) == 0)
        return 0;
    const int error = errno;
    close(*fd);
    return error;
}

int scratch_file_open(const char *folder, int *fd)
{
    do
        *fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    while (*fd < 0 && errno == EINTR);
    const int error = *fd < 0 ? open_and_unlink(folder, fd) : 0;
    if (!error)
        warn_of_file_system(folder, *fd);
    return error;
}

int scratch_file_write(int fd, uint64_t at, const void *data, size_t size)
{
    struct rlimit limit; /* the kernel would answer with SIGXFSZ, which kills */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && at + size > limit.rlim_cur)
        return EFBIG;
    for (size_t done = 0; done < size;) {
        const ssize_t n = pwrite(fd, (const char *)data + done, size - done, (off_t)(at + done));
        if (n > 0)
            done += (size_t)n;
        else if (n == 0)
            return ENOSPC;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int scratch_file_read(int fd, uint64_t at, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = pread(fd, (char *)out + done, size - done, (off_t)(at + done));
        if (n > 0)
            done += (size_t)n;
        else if (n == 0)
            return ENODATA;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

void scratch_file_discard(int fd, uint64_t start, uint64_t end)
{
    /* ext4 flushes a file as it is closed, if it was ever truncated to nothing. */
    if (end == UINT64_MAX)
        start = max_u64(start, 1);
    struct stat about;
    if (fstat(fd, &about) != 0 || start >= (uint64_t)about.st_size)
        return;
    const int failed = end == UINT64_MAX ? ftruncate(fd, (off_t)start)
                                         : fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                                     (off_t)start, (off_t)(end - start));
    if (failed)
        log_line(LOG_LEVEL_DEBUG, "the spill file keeps its unused room: %s", strerror(errno));
}

const char *scratch_file_advice(int error)
{
    switch (error) {
    case ENOSPC:
    case EDQUOT:
        return "set GDRT_SCRATCH_DIR to a folder with more room";
    case EFBIG:
        return "raise `ulimit -f`, set GDRT_SCRATCH_DIR to a folder that takes larger files";
    case EMFILE:
        return "raise `ulimit -n`";
    default:
        return "set GDRT_SCRATCH_DIR to a writable folder on a sound local disk";
    }
}
