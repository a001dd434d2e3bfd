#include "watch.h"

#include "device_memory.h"
#include "support.h"

#include <stdlib.h>

struct watch {
    watch_t *next;
    const void *pointer;
    size_t size;
    bool is_receive, has_ended;
    uint64_t serial;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static watch_t *watches;

static void count_watchers(const watch_t *watch, int change)
{
    device_memory_count_watchers(watch->pointer, watch->size, ACCESS_WRITE, change);
    if (watch->is_receive)
        device_memory_count_watchers(watch->pointer, watch->size, ACCESS_READ, change);
}

watch_t *watch_begin(const void *pointer, size_t size, bool is_receive, uint64_t serial)
{
    HOLD(&lock);
    watch_t watch = {watches, pointer, size, is_receive, .serial = serial};
    count_watchers(&watch, 1);
    watches = duplicate(&watch, sizeof watch);
    return watches;
}

void watch_end(watch_t *watch)
{
    HOLD(&lock);
    watch->has_ended = true;
}

void watch_prune(uint64_t oldest_unfinished)
{
    HOLD(&lock);
    for (watch_t **link = &watches; *link;) {
        watch_t *watch = *link;
        if (watch->has_ended && watch->serial < oldest_unfinished) {
            *link = watch->next;
            count_watchers(watch, -1);
            free(watch);
        } else {
            link = &watch->next;
        }
    }
}

static bool overlaps(const watch_t *watch, const void *pointer, size_t size)
{
    uintptr_t watched = (uintptr_t)watch->pointer;
    return (uintptr_t)pointer < watched + watch->size && watched < (uintptr_t)pointer + size;
}

static const char *direction(const watch_t *watch)
{
    return watch->is_receive ? "receive" : "send";
}

void watch_check(const void *pointer, size_t size, access_t access, uint64_t serial,
                 const char *who)
{
    const char *verb = access == ACCESS_WRITE ? "writes" : "reads";
    HOLD(&lock);
    for (const watch_t *watch = watches; watch; watch = watch->next) {
        if (!overlaps(watch, pointer, size) || (access == ACCESS_READ && !watch->is_receive))
            continue;
        if (serial <= watch->serial)
            die("the %zu bytes at %p were not ready for their %s: %.200s, queued earlier and not "
                "waited for, %s them",
                watch->size, watch->pointer, direction(watch), who, verb);
        if (!watch->has_ended)
            die("%.200s %s the %zu bytes at %p during their %s", who, verb, watch->size,
                watch->pointer, direction(watch));
    }
}

void watch_check_free(const void *pointer, size_t size)
{
    HOLD(&lock);
    for (const watch_t *watch = watches; watch; watch = watch->next)
        if (!watch->has_ended && overlaps(watch, pointer, size))
            die("the %zu bytes at %p were freed during their %s", watch->size, watch->pointer,
                direction(watch));
}
