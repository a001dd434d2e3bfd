#include "store/disk.h"

#include "base/journal.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/extents.h"
#include "store/scratch_file.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#ifdef GDRT_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* picks the widest vectors that the CPU has */
#else
#include <xxhash.h>
#endif

enum {
    ALIGNMENT = 4 << 10,
    SLICE = 512 << 10, /* is still in the cache for the second of checksum and system call */
    ZONE = 2 << 20,    /* the unit in which free room ages */
    MOST_ZONES_AT_ONCE = 16,
};
#define LARGEST_FILE ((uint64_t)1 << 50)

/* How many more calls of disk_tidy a zone's free room lasts. */
enum { ZONE_TIDY, ZONE_IDLE, ZONE_JUST_RELEASED };

struct disk {
    pthread_mutex_t lock; /* of the next four lines; never held during I/O */
    extents_t extents;
    uint8_t *zones;
    size_t n_zones, n_untidy;
    uint64_t used, peak;
    _Atomic uint64_t written, read;
    /* Shared by writes. Whoever discards free room has it alone, since that room may be reserved
     * meanwhile. So does whoever opens the file. */
    pthread_rwlock_t gate;
    _Atomic int fd;
    char folder[];
};

struct disk_copy {
    disk_t *disk;
    extent_t extent;
    uint64_t size, seed;
    size_t block_size;
    uint64_t checksums[];
};

disk_t *disk_new(const char *folder)
{
    const size_t folder_size = strlen(folder) + 1;
    disk_t *disk = calloc(1, sizeof *disk + folder_size);
    if (!disk)
        return NULL;
    memcpy(disk->folder, folder, folder_size);
    disk->fd = -1;
    pthread_mutex_init(&disk->lock, NULL);
    pthread_rwlockattr_t fair;
    pthread_rwlockattr_init(&fair);
    pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&disk->gate, &fair);
    pthread_rwlockattr_destroy(&fair);
    return disk;
}

void disk_free(disk_t *disk)
{
    if (!disk)
        return;
    if (disk->fd >= 0)
        close(disk->fd);
    pthread_rwlock_destroy(&disk->gate);
    pthread_mutex_destroy(&disk->lock);
    free(disk->zones);
    free(disk);
}

disk_usage_t disk_usage(disk_t *disk)
{
    pthread_mutex_lock(&disk->lock);
    const disk_usage_t usage = {disk->used, disk->peak, disk->written, disk->read};
    pthread_mutex_unlock(&disk->lock);
    return usage;
}

static bool place(disk_t *disk, disk_copy_t *copy)
{
    const uint64_t room = round_up(copy->size, ALIGNMENT);
    if (!ARRAY_RESERVE(disk->zones, disk->n_zones, (disk->extents.end + room) / ZONE + 1))
        return false;
    extents_place(&disk->extents, &copy->extent, room);
    copy->seed = disk->extents.n_placed << 32;
    disk->used += copy->size;
    disk->peak = max_u64(disk->peak, disk->used);
    return true;
}

disk_copy_t *disk_reserve(disk_t *disk, uint64_t size, size_t block_size, fault_t *fault)
{
    if (size > LARGEST_FILE) {
        FAIL(fault, GDRT_ERR_MEMORY, "cannot spill %s to %.512s: no disk is that large",
             size_text(size).text, disk->folder);
        return NULL;
    }
    const size_t n_blocks = (size + block_size - 1) / block_size;
    disk_copy_t *copy = calloc(1, sizeof *copy + n_blocks * sizeof copy->checksums[0]);
    if (copy) {
        *copy = (disk_copy_t){.disk = disk, .size = size, .block_size = block_size};
        pthread_mutex_lock(&disk->lock);
        const bool placed = place(disk, copy);
        pthread_mutex_unlock(&disk->lock);
        if (placed)
            return copy;
    }
    free(copy);
    FAIL_NO_HEAP(fault);
    return NULL;
}

void disk_release(disk_copy_t *copy)
{
    if (!copy)
        return;
    disk_t *disk = copy->disk;
    const uint64_t start = copy->extent.start, end = start + copy->extent.size;
    pthread_mutex_lock(&disk->lock);
    extents_remove(&disk->extents, &copy->extent);
    disk->used -= copy->size;
    for (uint64_t zone = start / ZONE; zone * ZONE < end; zone++) {
        disk->n_untidy += disk->zones[zone] == ZONE_TIDY;
        disk->zones[zone] = ZONE_JUST_RELEASED;
    }
    pthread_mutex_unlock(&disk->lock);
    free(copy);
}

/* Gives back the free room between two offsets. */
static void discard_gaps(disk_t *disk, uint64_t from, uint64_t to)
{
    while (from < to) {
        uint64_t start, end;
        pthread_rwlock_wrlock(&disk->gate);
        pthread_mutex_lock(&disk->lock);
        extents_next_gap(&disk->extents, from, &start, &end);
        pthread_mutex_unlock(&disk->lock);
        if (start < to && disk->fd >= 0)
            scratch_file_discard(disk->fd, start, min_u64(end, to));
        pthread_rwlock_unlock(&disk->gate);
        from = end;
    }
}

/* Ages the zones from `*next` on, up to the end of a run whose time is up. Returns its length. */
static size_t age_zones(disk_t *disk, size_t *next)
{
    size_t n_due = 0;
    pthread_mutex_lock(&disk->lock);
    for (; *next < disk->n_zones && n_due < MOST_ZONES_AT_ONCE; ++*next) {
        uint8_t *zone = &disk->zones[*next];
        if (*zone == ZONE_IDLE)
            n_due++;
        else if (n_due)
            break;
        *zone -= *zone != ZONE_TIDY;
    }
    disk->n_untidy -= n_due;
    pthread_mutex_unlock(&disk->lock);
    return n_due;
}

/* Of the part of the file that is in use, or has been since the last disk_tidy. */
static uint64_t end_of_use(disk_t *disk)
{
    pthread_mutex_lock(&disk->lock);
    size_t n_kept = disk->n_zones;
    while (n_kept && disk->zones[n_kept - 1] != ZONE_JUST_RELEASED)
        n_kept--;
    const uint64_t end = max_u64(disk->extents.end, (uint64_t)n_kept * ZONE);
    pthread_mutex_unlock(&disk->lock);
    return end;
}

void disk_tidy(disk_t *disk)
{
    /* The tail first: truncating drops dirty pages, where punching a hole may write them out. */
    discard_gaps(disk, end_of_use(disk), UINT64_MAX);
    for (size_t next = 0, n_due; (n_due = age_zones(disk, &next));)
        discard_gaps(disk, (uint64_t)(next - n_due) * ZONE, (uint64_t)next * ZONE);
}

bool disk_is_untidy(disk_t *disk)
{
    pthread_mutex_lock(&disk->lock);
    const bool untidy = disk->n_untidy > 0;
    pthread_mutex_unlock(&disk->lock);
    return untidy;
}

static uint64_t checksum(const disk_copy_t *copy, uint64_t offset, const char *block)
{
    return XXH3_64bits_withSeed(block, min_u64(copy->block_size, copy->size - offset),
                                copy->seed + offset / copy->block_size);
}

static int open_once(disk_t *disk)
{
    if (disk->fd >= 0)
        return 0;
    int error = 0, fd;
    pthread_rwlock_wrlock(&disk->gate);
    if (disk->fd < 0 && (error = scratch_file_open(disk->folder, &fd)) == 0)
        disk->fd = fd;
    pthread_rwlock_unlock(&disk->gate);
    return error;
}

static int write_blocks(disk_copy_t *copy, uint64_t offset, const char *data, size_t size)
{
    disk_t *disk = copy->disk;
    int error = open_once(disk);
    for (size_t done = 0; done < size && !error; done += SLICE) {
        const size_t slice = min_u64(SLICE, size - done);
        for (size_t at = done; at < done + slice; at += copy->block_size)
            copy->checksums[(offset + at) / copy->block_size] =
                checksum(copy, offset + at, data + at);
        pthread_rwlock_rdlock(&disk->gate);
        error =
            scratch_file_write(disk->fd, copy->extent.start + offset + done, data + done, slice);
        pthread_rwlock_unlock(&disk->gate);
    }
    return error;
}

static bool check_range(const disk_copy_t *copy, uint64_t offset, size_t size, bool whole_blocks,
                        fault_t *fault)
{
    const uint64_t end = offset + size;
    const bool cuts_block =
        offset % copy->block_size || (end % copy->block_size && end != copy->size);
    if (offset <= copy->size && size <= copy->size - offset && !(whole_blocks && cuts_block))
        return true;
    return FAIL(fault, GDRT_ERR_INVALID,
                "%zu bytes at %" PRIu64 " do not fit the blocks of a spilled object of %" PRIu64
                " bytes; this is a bug in libgdrt",
                size, offset, copy->size);
}

bool disk_write(disk_copy_t *copy, uint64_t offset, const void *data, size_t size, fault_t *fault)
{
    disk_t *disk = copy->disk;
    if (!check_range(copy, offset, size, true, fault))
        return false;
    const uint64_t start = journal_clock();
    int error = write_blocks(copy, offset, data, size);
    if ((error == ENOSPC || error == EDQUOT) && disk_is_untidy(disk)) {
        discard_gaps(disk, 0, UINT64_MAX);
        error = write_blocks(copy, offset, data, size);
    }
    if (error)
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "cannot spill %s to %.512s, where this worker has %s already: %s; %s, or give "
                    "workers a larger memory budget",
                    size_text(copy->size).text, disk->folder,
                    size_text(disk_usage(disk).used - copy->size).text, strerror(error),
                    scratch_file_advice(error));
    disk->written += size;
    journal_add_move(DEED_SPILL, TIER_OF_DISK, start, size);
    return true;
}

static bool fail_to_read(const disk_copy_t *copy, const char *reason, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_SYSTEM,
                "cannot read back %s from the spill file in %.512s: %s; check that disk, or set "
                "GDRT_SCRATCH_DIR to a folder on another",
                size_text(copy->size).text, copy->disk->folder, reason);
}

static bool read_blocks(const disk_copy_t *copy, uint64_t offset, char *out, size_t size,
                        fault_t *fault)
{
    const int error = scratch_file_read(copy->disk->fd, copy->extent.start + offset, out, size);
    if (error)
        return fail_to_read(copy, error == ENODATA ? "it has been cut short" : strerror(error),
                            fault);
    for (size_t at = 0; at < size; at += copy->block_size)
        if (copy->checksums[(offset + at) / copy->block_size] !=
            checksum(copy, offset + at, out + at))
            return fail_to_read(copy, "it is corrupt (a checksum differs)", fault);
    return true;
}

static bool read_part_of_block(const disk_copy_t *copy, uint64_t offset, char *out, size_t size,
                               fault_t *fault)
{
    char block[DISK_LARGEST_BLOCK];
    const uint64_t start = offset - offset % copy->block_size;
    if (!read_blocks(copy, start, block, min_u64(copy->block_size, copy->size - start), fault))
        return false;
    memcpy(out, block + (offset - start), size);
    return true;
}

bool disk_read(const disk_copy_t *copy, uint64_t offset, void *out, size_t size, fault_t *fault)
{
    if (!check_range(copy, offset, size, false, fault))
        return false;
    const uint64_t start = journal_clock(), end = offset + size;
    const uint64_t end_of_blocks = end == copy->size ? end : end - end % copy->block_size;
    for (uint64_t at = offset, step; at < end; at += step) {
        const uint64_t skipped = at % copy->block_size;
        const bool whole = !skipped && at < end_of_blocks;
        step = whole ? min_u64(SLICE, end_of_blocks - at)
                     : min_u64(copy->block_size - skipped, end - at);
        if (!(whole ? read_blocks : read_part_of_block)(copy, at, (char *)out + (at - offset), step,
                                                        fault))
            return false;
    }
    copy->disk->read += size;
    journal_add_move(DEED_READ_BACK, TIER_OF_DISK, start, size);
    return true;
}
