#include "host_memory.h"

#include "support.h"

#include <stdlib.h>

typedef struct entry {
    struct entry *next;
    host_range_t range;
} entry_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry_t *entries;

bool host_memory_add(host_range_t range)
{
    HOLD(&lock);
    for (const entry_t *entry = entries; entry; entry = entry->next)
        if (host_range_holds(&entry->range, range.begin, 1) ||
            host_range_holds(&range, entry->range.begin, 1))
            return false;
    entries = duplicate(&(entry_t){entries, range}, sizeof(entry_t));
    return true;
}

size_t host_memory_remove(const void *begin, host_kind_t kind)
{
    HOLD(&lock);
    for (entry_t **link = &entries; *link; link = &(*link)->next) {
        entry_t *entry = *link;
        if (entry->range.begin != begin || entry->range.kind != kind)
            continue;
        size_t size = entry->range.size;
        *link = entry->next;
        free(entry);
        return size;
    }
    return 0;
}

bool host_memory_find(const void *pointer, size_t size, host_range_t *found)
{
    HOLD(&lock);
    for (const entry_t *entry = entries; entry; entry = entry->next)
        if (host_range_holds(&entry->range, pointer, size)) {
            *found = entry->range;
            return true;
        }
    return false;
}
