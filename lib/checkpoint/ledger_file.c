#include "checkpoint/ledger_file.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *advice(int error)
{
    switch (error) {
    case ENOSPC:
    case EDQUOT:
        return "make room there, or set GDRT_CHECKPOINT_DIR to a folder with more";
    case EFBIG:
        return "raise `ulimit -f`, or set GDRT_CHECKPOINT_DIR to a folder that takes larger files";
    case EMFILE:
        return "raise `ulimit -n`";
    case EIO:
        return "check the disk, or move that file away to have its results computed again";
    default:
        return "set GDRT_CHECKPOINT_DIR to a folder that every node can read and write";
    }
}

bool ledger_explain(fault_t *fault, const char *verb, const char *folder, const char *name,
                    int error)
{
    return FAIL(fault, error == ENOMEM ? GDRT_ERR_MEMORY : GDRT_ERR_SYSTEM,
                "cannot %s %.700s%s%s: %s; %s", verb, folder, *name ? "/" : "", name,
                strerror(error), advice(error));
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

static int open_plain(ledger_file_t *file, int flags)
{
    char path[PATH_MAX];
    if (!join(path, file->folder, file->name.text))
        return errno;
    do /* without O_NONBLOCK, a FIFO of that name would hang the job */
        file->fd = open(path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    while (file->fd < 0 && errno == EINTR);
    struct stat about;
    if (file->fd < 0 || fstat(file->fd, &about) != 0)
        return errno;
    file->size = (uint64_t)about.st_size;
    if (!S_ISREG(about.st_mode))
        return ENOENT;
    return fcntl(file->fd, F_SETFL, 0) == 0 ? 0 : errno;
}

bool ledger_file_open(ledger_file_t *file, const char *folder, const char *name, int flags,
                      fault_t *fault)
{
    *file = (ledger_file_t){.folder = folder, .fd = -1};
    snprintf(file->name.text, sizeof file->name.text, "%s", name);
    file->error = open_plain(file, flags);
    if (!file->error)
        return true;
    ledger_file_close(file);
    return ledger_explain(fault, flags & O_CREAT ? "create" : "open", folder, name, file->error);
}

void ledger_file_close(ledger_file_t *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

void ledger_file_remove(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (join(path, folder, name))
        unlink(path);
}

bool ledger_file_read(ledger_file_t *file, uint64_t at, void *out, size_t size, size_t *got,
                      fault_t *fault)
{
    for (*got = 0; *got < size;) {
        const ssize_t n = pread(file->fd, (char *)out + *got, size - *got, (off_t)(at + *got));
        if (n == 0)
            break;
        if (n > 0) {
            *got += (size_t)n;
        } else if (errno != EINTR) {
            file->error = errno;
            return ledger_explain(fault, "read", file->folder, file->name.text, file->error);
        }
    }
    return true;
}

static int write_parts(int fd, uint64_t at, struct iovec *parts, int n_parts)
{
    uint64_t end = at;
    for (int i = 0; i < n_parts; i++)
        end += parts[i].iov_len;
    struct rlimit limit; /* the kernel would answer with SIGXFSZ, which kills */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur)
        return EFBIG;
    while (at < end) {
        const ssize_t n = pwritev(fd, parts, n_parts, (off_t)at);
        if (n < 0 && errno == EINTR)
            continue;
        if (n <= 0)
            return n ? errno : ENOSPC;
        at += (size_t)n;
        size_t done = (size_t)n;
        for (; n_parts > 1 && done >= parts->iov_len; parts++, n_parts--)
            done -= parts->iov_len;
        parts->iov_base = (char *)parts->iov_base + done;
        parts->iov_len -= done;
    }
    return 0;
}

bool ledger_file_write_parts(const ledger_file_t *file, uint64_t at, struct iovec *parts,
                             int n_parts, fault_t *fault)
{
    const int error = write_parts(file->fd, at, parts, n_parts);
    return !error || ledger_explain(fault, "write", file->folder, file->name.text, error);
}

bool ledger_file_write(const ledger_file_t *file, uint64_t at, const void *data, size_t size,
                       fault_t *fault)
{
    return ledger_file_write_parts(file, at, &(struct iovec){(void *)data, size}, 1, fault);
}

bool ledger_file_sync(const ledger_file_t *file, fault_t *fault)
{
    while (fdatasync(file->fd) != 0 && errno != EINVAL) /* which means that it is not offered */
        if (errno != EINTR)
            return ledger_explain(fault, "sync", file->folder, file->name.text, errno);
    return true;
}

void ledger_sync_folder(const char *folder)
{
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

bool ledger_list_folder(const char *folder, ledger_name_fn visit, void *context, fault_t *fault)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return ledger_explain(fault, "list", folder, "", errno);
    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            ok = !errno || ledger_explain(fault, "list", folder, "", errno);
            break;
        }
        ok = visit(context, entry->d_name, fault);
    }
    closedir(listing);
    return ok;
}

uint64_t ledger_random_id(void)
{
    static _Atomic uint64_t count;
    /* The rest keeps ids apart where a sandbox refuses getrandom. */
    uint64_t parts[] = {0, clock_now(), (uint64_t)time(NULL), (uint64_t)getpid(), count++};
    if (getrandom(parts, sizeof parts[0], GRND_NONBLOCK) < 0)
        parts[0] = (uintptr_t)&count;
    const uint64_t id = XXH3_64bits(parts, sizeof parts);
    return id ? id : 1;
}
