#include "suite.h"

#include <inttypes.h>

enum { MOST_KEPT = 1 << 16 };

typedef struct kept {
    gdrt_future_t *future;
    gdrt_table_t *table;
    gdrt_stats_t *stats;
    void *memory;
} kept_t;

gdrt_t *rt;

static kept_t kept[MOST_KEPT];
static size_t n_kept;

static kept_t add_kept(kept_t item)
{
    assert_true(n_kept < MOST_KEPT);
    return kept[n_kept++] = item;
}

gdrt_future_t *keep(gdrt_future_t *future)
{
    assert_non_null(future);
    return add_kept((kept_t){.future = future}).future;
}

gdrt_table_t *keep_table(gdrt_table_t *table)
{
    assert_non_null(table);
    return add_kept((kept_t){.table = table}).table;
}

void *keep_memory(void *memory)
{
    return add_kept((kept_t){.memory = memory}).memory;
}

gdrt_future_t **keep_all(gdrt_future_t **futures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        keep(futures[i]);
    return futures;
}

const gdrt_stats_t *collect_stats(void)
{
    gdrt_stats_t *stats;
    assert_ok(gdrt_stats_collect(rt, &stats));
    return add_kept((kept_t){.stats = stats}).stats;
}

static uint64_t bytes_in_use(void)
{
    gdrt_stats_t *stats;
    assert_ok(gdrt_stats_collect(rt, &stats));
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < stats->n_workers; i++)
        bytes += stats->workers[i]->host_used_bytes + stats->workers[i]->device_used_bytes;
    gdrt_stats_free(stats);
    return bytes;
}

static bool memory_comes_back(void)
{
    static uint64_t leaked; /* by earlier tests, which have failed for it */
    const double deadline = seconds_now() + PATIENCE_SECONDS / 4;
    for (uint64_t bytes; (bytes = bytes_in_use()) > leaked; sleep_seconds(0.001)) {
        if (seconds_now() > deadline) {
            print_error("the workers still use %" PRIu64 " bytes\n", bytes - leaked);
            leaked = bytes;
            return false;
        }
    }
    return true;
}

int release_everything(void **state)
{
    (void)state;
    while (n_kept) {
        const kept_t item = kept[--n_kept];
        gdrt_release(item.future);
        gdrt_table_release(item.table);
        gdrt_stats_free(item.stats);
        free(item.memory);
    }
    return memory_comes_back() ? 0 : -1;
}

gdrt_status_t outcome(gdrt_future_t *future)
{
    return gdrt_wait(keep(future), PATIENCE_SECONDS);
}

identity_t identify_worker(uint32_t where)
{
    identity_t identity;
    assert_ok(gdrt_get(keep(submit_identify(rt, where)), &identity, sizeof identity));
    return identity;
}

void check_status(gdrt_status_t status, gdrt_status_t expected, const char *const *texts,
                  const char *file, int line)
{
    if (status != expected) {
        print_error("status %d, not %d: %s\n", status, expected, status ? gdrt_last_error() : "");
        _fail(file, line);
    }
    for (; texts && *texts; texts++) {
        if (!strstr(gdrt_last_error(), *texts)) {
            print_error("\"%s\" is missing from: %s\n", *texts, gdrt_last_error());
            _fail(file, line);
        }
    }
}

void check_pattern(gdrt_future_t *future, pattern_t pattern, const char *file, int line)
{
    const void *bytes;
    size_t size;
    check_status(gdrt_view(future, &bytes, &size), GDRT_OK, NULL, file, line);
    _assert_int_equal(size, pattern.size, file, line);
    _assert_int_equal(pattern_match(pattern, bytes), pattern.size, file, line);
    _assert_int_equal((uintptr_t)bytes % _Alignof(max_align_t), 0, file, line);
}
