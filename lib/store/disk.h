/* A worker's spill file. It has no name, so it goes with its process, even after SIGKILL, and no
 * other job can meet it. Each block has a checksum, which is kept in memory. Thread-safe. */
#ifndef GDRT_STORE_DISK_H
#define GDRT_STORE_DISK_H

#include "base/fault.h"

enum { DISK_SMALLEST_BLOCK = 4 << 10, DISK_LARGEST_BLOCK = 64 << 10 };

typedef struct disk disk_t;
/* One object's bytes in the file. */
typedef struct disk_copy disk_copy_t;

typedef struct disk_usage {
    uint64_t used, peak;
    uint64_t written, read; /* since the start */
} disk_usage_t;

/* Touches nothing until the first write. `folder` is copied. NULL when out of memory. */
disk_t *disk_new(const char *folder);
/* Every copy must have been released. Accepts NULL. */
void disk_free(disk_t *disk);

/* These two do no I/O and never wait for any, so the loop's lock may be held.
 * `size` is above 0, and `block_size` is a power of two within the limits above. */
disk_copy_t *disk_reserve(disk_t *disk, uint64_t size, size_t block_size, fault_t *fault);
/* Accepts NULL. */
void disk_release(disk_copy_t *copy);

/* Whole blocks, of which the copy's last may be short; each once, in any order.
 * I/O fails with GDRT_ERR_SYSTEM, and names the folder. */
bool disk_write(disk_copy_t *copy, uint64_t offset, const void *data, size_t size, fault_t *fault);
/* Any range that has been written. Fails unless every byte is as it was. */
bool disk_read(const disk_copy_t *copy, uint64_t offset, void *out, size_t size, fault_t *fault);

/* Released room is kept, since the page cache rewrites a page sooner than it makes one. This gives
 * the file system back what has stayed unused since the last call. It may wait for I/O. */
void disk_tidy(disk_t *disk);
/* Whether that is worth calling. No I/O. */
bool disk_is_untidy(disk_t *disk);

disk_usage_t disk_usage(disk_t *disk);

#endif
