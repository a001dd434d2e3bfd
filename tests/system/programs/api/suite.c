#include "suite.h"

#include "holds.h"

#include <inttypes.h>

enum { MOST_KEPT = 1 << 16 };

typedef struct kept {
    gdrt_future_t *future;
    gdrt_table_t *table;
    gdrt_stats_t *stats;
    void *memory;
    size_t n_futures; /* in `memory` */
} kept_t;

gdrt_t *rt;

static kept_t kept[MOST_KEPT];
static size_t n_kept;
static uint64_t staying_bytes; /* taken by set-ups, or leaked by tests that have failed for it */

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

gdrt_future_t **new_futures(size_t count)
{
    void *futures = allocate(count, sizeof(gdrt_future_t *));
    return add_kept((kept_t){.memory = futures, .n_futures = count}).memory;
}

uint8_t *bytes_of(pattern_t pattern)
{
    uint8_t *bytes = keep_memory(allocate(pattern.size, 1));
    pattern_fill(pattern, bytes);
    return bytes;
}

const gdrt_stats_t *collect_stats(void)
{
    gdrt_stats_t *stats;
    assert_ok(gdrt_stats_collect(rt, &stats));
    return add_kept((kept_t){.stats = stats}).stats;
}

uint64_t bytes_in_use(void)
{
    gdrt_stats_t *stats;
    assert_ok(gdrt_stats_collect(rt, &stats));
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < stats->n_workers; i++)
        bytes += stats->workers[i]->host_used_bytes + stats->workers[i]->device_used_bytes +
                 stats->workers[i]->disk_used_bytes;
    gdrt_stats_free(stats);
    return bytes > staying_bytes ? bytes - staying_bytes : 0;
}

void expect_to_stay(uint64_t bytes)
{
    staying_bytes += bytes;
}

static bool memory_comes_back(void)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS / 4;
    for (uint64_t bytes; (bytes = bytes_in_use()) > 0; sleep_seconds(0.001)) {
        if (seconds_now() > deadline) {
            print_error("the workers still use %" PRIu64 " bytes\n", bytes);
            expect_to_stay(bytes);
            return false;
        }
    }
    return true;
}

int release_everything(void **state)
{
    (void)state;
    end_holds();
    while (n_kept) {
        const kept_t item = kept[--n_kept];
        gdrt_release(item.future);
        gdrt_table_release(item.table);
        gdrt_stats_free(item.stats);
        gdrt_release_all(item.memory, item.n_futures);
        free(item.memory);
    }
    return memory_comes_back() ? 0 : -1;
}

gdrt_status_t outcome(gdrt_future_t *future)
{
    return gdrt_wait(keep(future), PATIENCE_SECONDS);
}

gdrt_future_t *submit_kept(gdrt_task_desc_t desc)
{
    gdrt_future_t *output;
    assert_ok(gdrt_submit(rt, &desc, &output));
    return keep(output);
}

void check_in_tasks(const char *kind)
{
    assert_ok(outcome(gdrt_call(rt, kind, NULL, 0)));
    assert_ok(outcome(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = kind))));
}

uint64_t value_of(gdrt_future_t *future)
{
    uint64_t value;
    assert_ok(gdrt_wait(future, PATIENCE_SECONDS));
    assert_ok(gdrt_get(future, &value, sizeof value));
    return value;
}

identity_t identify_worker(uint32_t where)
{
    identity_t identity;
    assert_ok(gdrt_get(keep(submit_identify(rt, where)), &identity, sizeof identity));
    return identity;
}

bool workers_have_gpus(void)
{
    return identify_worker(FIRST_WORKER).has_stream;
}

bool failed_with(gdrt_status_t status, gdrt_status_t expected, const char *text)
{
    return status == expected && strstr(gdrt_last_error(), text);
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
