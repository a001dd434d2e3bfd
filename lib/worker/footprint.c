#include "worker/footprint.h"

#include "base/text.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

enum { ATTEMPTS = 3 };

typedef struct pages {
    uint64_t resident, anonymous; /* in bytes */
} pages_t;

typedef struct heaps {
    uint64_t used, free;
} heaps_t;

int footprint_open(void)
{
    return open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

void footprint_close(int file)
{
    if (file >= 0)
        close(file);
}

static pages_t read_pages(int file)
{
    char text[160] = "";
    char *next = pread(file, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (!next)
        return (pages_t){0};
    const uint64_t page_size = (uint64_t)getpagesize(), resident = strtoull(next, &next, 10);
    const uint64_t shared = strtoull(next, NULL, 10);
    return (pages_t){resident * page_size, (resident - shared) * page_size};
}

/* Under another allocator these stay still, and all that is resident counts as outside them. */
static heaps_t read_heaps(void)
{
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 33
    const struct mallinfo2 info = mallinfo2();
    return (heaps_t){info.uordblks, info.fordblks};
#elif defined __GLIBC__
    const struct mallinfo info = mallinfo();
    return (heaps_t){(unsigned)info.uordblks, (unsigned)info.fordblks};
#else
    return (heaps_t){0};
#endif
}

/* Shared segments and pinned buffers are not anonymous memory. */
static pool_residence_t read_pools(const store_t *store)
{
    pool_residence_t pools = pool_residence(store->host);
    const pool_residence_t transit = pool_residence(store->transit);
    pools.in_arenas += transit.in_arenas;
    pools.in_heaps += transit.in_heaps;
    pools.elsewhere += transit.elsewhere;
    pools.elsewhere -= min_u64(pools.elsewhere, store->shared_bytes);
    return pools;
}

footprint_t footprint_read(int file, const store_t *store)
{
    pages_t pages;
    pool_residence_t pools = read_pools(store);
    for (int i = 0; i < ATTEMPTS; i++) { /* another thread may be filling a block */
        const uint64_t before = pools.in_arenas;
        pages = read_pages(file);
        pools = read_pools(store);
        if (pools.in_arenas == before)
            break;
    }
    if (!pages.resident)
        return (footprint_t){0};
    const heaps_t heaps = read_heaps();
    const uint64_t apart = pools.in_arenas + pools.elsewhere;
    const uint64_t pooled = apart + pools.in_heaps + min_u64(pools.left_in_heaps, heaps.free);
    const uint64_t pooled_in_heaps = heaps.used ? pools.in_heaps : 0;
    return (footprint_t){.resident = pages.resident,
                         .own = pages.anonymous - min_u64(pages.anonymous, pooled),
                         .in_heaps = (int64_t)(heaps.used - pooled_in_heaps),
                         .outside_heaps =
                             (int64_t)(pages.anonymous - apart - heaps.used - heaps.free -
                                       (pools.in_heaps - pooled_in_heaps))};
}

uint64_t footprint_resident(int file)
{
    return read_pages(file).resident;
}

/* getrusage would also count what the launcher held when it forked this process. */
uint64_t footprint_peak(void)
{
    static const char label[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    uint64_t kibibytes = 0;
    for (char line[256]; !kibibytes && fgets(line, sizeof line, status);)
        if (text_starts_with(line, label))
            kibibytes = strtoull(line + strlen(label), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}
