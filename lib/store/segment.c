#include "store/segment.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>

enum {
    PADDING = 4096,
    MOST_POPULATED = 256 << 20, /* the caller may hold the loop's lock */
};

/* Half of the node's segments are left to UCX, MPI and other users' jobs. */
static bool has_room_for_one(void)
{
    struct shminfo limits;
    struct shm_info use;
    return shmctl(0, IPC_INFO, (struct shmid_ds *)&limits) < 0 ||
           shmctl(0, SHM_INFO, (struct shmid_ds *)&use) < 0 ||
           (unsigned long)use.used_ids < limits.shmmni / 2;
}

/* The stamp follows the data, since the same id is another segment in another IPC namespace. */
static size_t stamp_offset(size_t size)
{
    return round_up(size, PADDING);
}

static char *attach(int id, int flags)
{
    void *data = shmat(id, NULL, flags);
    return (intptr_t)data == -1 ? NULL : data;
}

void *segment_create(size_t size, wire_segment_t *name)
{
    uint64_t stamp;
    if (!has_room_for_one() || size > INT64_MAX || getentropy(&stamp, sizeof stamp) != 0)
        return NULL;
    const size_t whole = stamp_offset(size) + sizeof stamp;
    const int id = shmget(IPC_PRIVATE, whole, IPC_CREAT | 0600);
    if (id < 0)
        return NULL;
    char *data = attach(id, 0);
    shmctl(id, IPC_RMID, NULL); /* Linux lets others attach until the last has left */
    if (!data)
        return NULL;
    madvise(data, whole, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    madvise(data, min_u64(whole, MOST_POPULATED),
            MADV_POPULATE_WRITE); /* much quicker than a fault for each page */
#endif
    *name = (wire_segment_t){id, stamp | 1};
    memcpy(data + stamp_offset(size), &name->stamp, sizeof stamp);
    return data;
}

void *segment_attach(const wire_segment_t *name, size_t size)
{
    if (!name->stamp || name->id < 0 || name->id > INT_MAX)
        return NULL;
    char *data = attach((int)name->id, SHM_RDONLY);
    struct shmid_ds status;
    if (data && (shmctl((int)name->id, IPC_STAT, &status) != 0 ||
                 status.shm_segsz != stamp_offset(size) + sizeof name->stamp ||
                 memcmp(data + stamp_offset(size), &name->stamp, sizeof name->stamp) != 0)) {
        segment_detach(data);
        return NULL;
    }
    return data;
}

void segment_drop_pages(void *data, size_t size)
{
    madvise(data, size, MADV_REMOVE);
}

void segment_detach(void *data)
{
    shmdt(data);
}
