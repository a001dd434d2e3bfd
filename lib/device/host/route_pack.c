#include "device/host/route.h"

#include <string.h>

static inline __attribute__((always_inline)) void pack(routing_t share, char **cursors, size_t size)
{
    const char *from = share.records;
    for (uint64_t i = 0; i < share.n_records; i++, from += size) {
        char **cursor = &cursors[share.destinations[i]];
        char *to = *cursor;
        *cursor = to + size;
        memcpy(to, from, size);
    }
}

void route_pack(const routing_t *share, char **cursors, uint32_t far)
{
    (void)far;
    if (share->record_size == 32)
        pack(*share, cursors, 32);
    else
        pack(*share, cursors, share->record_size);
}
