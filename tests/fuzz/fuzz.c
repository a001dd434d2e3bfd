#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: false: %s\n", file, line, condition);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    enum { OPEN_FOLDERS = 8 };
    (void)nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        (void)snprintf(folder, sizeof folder, "%s/gdrt-fuzz-XXXXXX", parent ? parent : "/tmp");
        FUZZ_CHECK(mkdtemp(folder));
        FUZZ_CHECK(atexit(remove_folder) == 0);
    }
    return folder;
}

const char *fuzz_write_file(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    FUZZ_CHECK(snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name) < (int)sizeof path);
    /* Truncating to nothing before writing would make ext4 flush the file on every close. */
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FUZZ_CHECK(file >= 0);
    FUZZ_CHECK(!size || write(file, data, size) == (ssize_t)size);
    FUZZ_CHECK(ftruncate(file, (off_t)size) == 0);
    FUZZ_CHECK(close(file) == 0);
    return path;
}

void fuzz_read_file(const char *path, fuzz_add_seed_fn *add)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        perror(path);
    FUZZ_CHECK(file >= 0 && fstat(file, &status) == 0);
    size_t size = (size_t)status.st_size;
    void *data = malloc(size ? size : 1);
    FUZZ_CHECK(data && read(file, data, size) == (ssize_t)size);
    FUZZ_CHECK(close(file) == 0);
    add(data, size);
    free(data);
}
