#include "device_memory.h"

#include "machine.h"
#include "support.h"
#include "watch.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_SIZE ((uint64_t)MAX_MEMORY_MB << 21)
#define GRANULE_SIZE (UINT64_C(1) << GRANULE_BITS)
#define N_GRANULES (ARENA_SIZE >> GRANULE_BITS)

enum { POISON_FILE_SIZE = 2 << 20 };

typedef struct memory {
    arena_t arena;
    uint8_t *_Atomic base; /* NULL until the device has a context */
    uint64_t next_granule; /* where the search for room goes on */
    size_t used;
} memory_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static memory_t memories[MAX_GPUS];

void device_memory_open(int ordinal)
{
    uint8_t *base = reserve_pages(NULL, ARENA_SIZE, PROT_NONE);
    memories[ordinal].arena = (arena_t){
        .base = (uintptr_t)base,
        .size = ARENA_SIZE,
        .alias = reserve_pages(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE),
        .granules = reserve_pages(NULL, N_GRANULES * sizeof(granule_t), PROT_READ | PROT_WRITE),
    };
    memories[ordinal].base = base;
}

const arena_t *device_memory_arena(int ordinal)
{
    return &memories[ordinal].arena;
}

size_t device_memory_available(int ordinal)
{
    HOLD(&lock);
    return machine()->memory_bytes - memories[ordinal].used;
}

static int poison_file(void)
{
    static int file = -1;
    if (file >= 0)
        return file;
    uint8_t page[4096];
    memset(page, POISON, sizeof page);
    file = memfd_create("cuda-emulator-poison", MFD_CLOEXEC);
    for (size_t done = 0; done < POISON_FILE_SIZE; done += sizeof page)
        if (write(file, page, sizeof page) != (ssize_t)sizeof page)
            die("cannot make a file in memory: %s", strerror(errno));
    return file;
}

/* Copy-on-write mappings of one small file poison a large block without touching it. */
static void poison(uint8_t *bytes, size_t size)
{
    for (; size >= POISON_FILE_SIZE; bytes += POISON_FILE_SIZE, size -= POISON_FILE_SIZE)
        if (mmap(bytes, POISON_FILE_SIZE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, poison_file(), 0) == MAP_FAILED)
            die("cannot map device memory: %s", strerror(errno));
    memset(bytes, POISON, size);
}

/* The first of `count` free granules with a free one on each side; 0 if there is no such run. */
static uint64_t find_room(memory_t *memory, uint64_t count)
{
    uint64_t run = 0;
    for (uint64_t step = 0; step < N_GRANULES + count + 2; step++) {
        uint64_t at = (memory->next_granule + step) % N_GRANULES;
        if (at == 0)
            run = 0;
        run = memory->arena.granules[at].end ? 0 : run + 1;
        if (run == count + 2) {
            memory->next_granule = at;
            return at - count;
        }
    }
    return 0;
}

static void set_granules(const arena_t *arena, uint64_t begin, uint64_t end, bool allocated)
{
    for (uint64_t at = begin; at < end; at += GRANULE_SIZE) {
        arena->granules[at >> GRANULE_BITS].begin = allocated ? begin : 0;
        arena->granules[at >> GRANULE_BITS].end = allocated ? end : 0;
    }
}

void *device_memory_allocate(int ordinal, size_t size)
{
    memory_t *memory = &memories[ordinal];
    HOLD(&lock);
    if (size > machine()->memory_bytes - memory->used)
        return NULL;
    uint64_t begin = find_room(memory, round_up(size, GRANULE_SIZE) >> GRANULE_BITS)
                     << GRANULE_BITS;
    if (!begin)
        return NULL;
    poison(memory->arena.alias + begin, size);
    set_granules(&memory->arena, begin, begin + size, true);
    memory->used += size;
    return memory->base + begin;
}

int device_memory_owner(const void *pointer)
{
    for (int ordinal = 0; ordinal < MAX_GPUS; ordinal++) {
        uintptr_t base = (uintptr_t)memories[ordinal].base;
        if (base && (uintptr_t)pointer - base < ARENA_SIZE)
            return ordinal;
    }
    return -1;
}

typedef struct location {
    memory_t *memory;
    uint64_t offset;
    uint64_t begin, end; /* of the allocation */
} location_t;

/* False unless a live allocation holds the byte at `pointer`. */
static bool locate(const void *pointer, location_t *location)
{
    int ordinal = device_memory_owner(pointer);
    if (ordinal < 0)
        return false;
    memory_t *memory = &memories[ordinal];
    uint64_t offset = (uintptr_t)pointer - memory->arena.base;
    const granule_t *granule = &memory->arena.granules[offset >> GRANULE_BITS];
    *location = (location_t){memory, offset, granule->begin, granule->end};
    return offset < granule->end;
}

bool device_memory_is_allocation(const void *pointer)
{
    location_t at;
    HOLD(&lock);
    return locate(pointer, &at) && at.offset == at.begin;
}

bool device_memory_free(void *pointer)
{
    location_t at;
    HOLD(&lock);
    if (!locate(pointer, &at) || at.offset != at.begin)
        return false;
    size_t size = at.end - at.begin;
    watch_check_free(pointer, size);
    set_granules(&at.memory->arena, at.begin, at.end, false);
    reserve_pages(at.memory->arena.alias + at.begin, round_up(size, GRANULE_SIZE),
                  PROT_READ | PROT_WRITE);
    at.memory->used -= size;
    return true;
}

void *device_memory_alias(const void *pointer, size_t size)
{
    location_t at;
    HOLD(&lock);
    if (!locate(pointer, &at) || size > at.end - at.offset)
        return NULL;
    return at.memory->arena.alias + at.offset;
}

void device_memory_count_watchers(const void *pointer, size_t size, access_t access, int change)
{
    const arena_t *arena = device_memory_arena(device_memory_owner(pointer));
    uint64_t offset = (uintptr_t)pointer - arena->base;
    for (uint64_t at = offset >> GRANULE_BITS; at <= (offset + size - 1) >> GRANULE_BITS; at++)
        __atomic_fetch_add(&arena->granules[at].watchers[access], change, __ATOMIC_SEQ_CST);
}
