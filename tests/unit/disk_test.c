#include "store/disk.h"
#include "unit.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20, BLOCK = DISK_SMALLEST_BLOCK };

static char folder[PATH_MAX];
static disk_t *disk;
static int fd; /* that the spill file gets */
static fault_t fault;

static int set_up(__attribute__((unused)) void **state)
{
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/gdrt-disk-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(folder));
    disk = disk_new(folder);
    fd = open("/dev/null", O_RDONLY);
    return close(fd);
}

static int tear_down(__attribute__((unused)) void **state)
{
    assert_int_equal(disk_usage(disk).used, 0);
    assert_int_equal(rmdir(folder), 0); /* empty, though the file is open */
    disk_free(disk);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
    return 0;
}

typedef struct sample {
    disk_copy_t *copy;
    char *bytes;
    size_t size;
} sample_t;

static sample_t reserve(size_t size, size_t block_size, uint64_t seed)
{
    fault_t own;
    const sample_t sample = {disk_reserve(disk, size, block_size, &own), malloc(size + 8), size};
    if (!sample.copy || !sample.bytes)
        abort();
    for (size_t at = 0; at < size; at += 8)
        memcpy(sample.bytes + at, &(uint64_t){random_below(&seed, UINT64_MAX)}, 8);
    return sample;
}

static bool write_all(sample_t sample, fault_t *why)
{
    return disk_write(sample.copy, 0, sample.bytes, sample.size, why);
}

static sample_t spill(size_t size, uint64_t seed)
{
    const sample_t sample = reserve(size, BLOCK, seed);
    assert_true(write_all(sample, &fault));
    return sample;
}

static void drop(sample_t sample)
{
    disk_release(sample.copy);
    free(sample.bytes);
}

/* Whether the read succeeds. One that succeeds with the wrong bytes ends the program. */
static bool reads(sample_t sample, size_t offset, size_t size, fault_t *why)
{
    char *out = calloc(1, max_u64(size + 1, 1));
    const bool ok = out && disk_read(sample.copy, offset, out, size, why);
    if (ok && (memcmp(out, sample.bytes + offset, size) != 0 || out[size]))
        abort();
    free(out);
    return ok;
}

static bool reads_all(sample_t sample)
{
    return reads(sample, 0, sample.size, &fault);
}

static struct stat file_status(void)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    return status;
}

TEST(the_file_is_lazy_private_and_unnamed)
{
    const sample_t sample = reserve(100, BLOCK, 1);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
    assert_true(write_all(sample, &fault));
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(file_status().st_nlink, 0);
    assert_int_equal(file_status().st_mode & 0777, 0600);
    assert_true(reads(sample, 10, 30, &fault));
    const disk_usage_t usage = disk_usage(disk), expected = {100, 100, 100, 30};
    assert_memory_equal(&usage, &expected, sizeof usage);
    drop(sample);
}

TEST(blocks_written_in_any_order_read_back_in_any_range)
{
    uint64_t seed = 2;
    for (size_t block = DISK_SMALLEST_BLOCK; block <= DISK_LARGEST_BLOCK; block *= 2) {
        const size_t sizes[] = {1, block - 1, block, block + 1, 3 * block, MIB + 77};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const sample_t sample = reserve(sizes[i], block, seed);
            for (size_t end = sample.size, start; end; end = start) {
                start = random_below(&seed, end) / block * block;
                assert_true(
                    disk_write(sample.copy, start, sample.bytes + start, end - start, &fault));
            }
            assert_true(reads_all(sample));
            for (int round = 0; round < 60; round++) {
                size_t start = random_below(&seed, sample.size + 1);
                start -= round % 2 ? start % block : 0;
                size_t end = start + random_below(&seed, sample.size - start + 1);
                end = round % 3 ? end : min_u64(round_up(end, block), sample.size);
                assert_true(reads(sample, start, end - start, &fault));
            }
            drop(sample);
        }
    }
}

static void flip_bit(size_t at)
{
    unsigned char byte;
    assert_int_equal(pread(fd, &byte, 1, (off_t)at), 1);
    byte ^= 1U << at % 8;
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)at), 1);
}

TEST(a_flipped_bit_fails_just_the_reads_that_touch_its_block)
{
    const sample_t sample = spill(600 * KIB + 5, 3);
    const size_t places[] = {0,         1,         BLOCK - 1,     BLOCK,     BLOCK + 100,
                             511 * KIB, 512 * KIB, 600 * KIB - 1, 600 * KIB, sample.size - 1};
    for (size_t p = 0; p < COUNT_OF(places); p++) {
        flip_bit(places[p]);
        const size_t bad = places[p] / BLOCK;
        for (size_t first = 0; first < COUNT_OF(places); first++)
            for (size_t last = first; last < COUNT_OF(places); last++)
                assert_int_equal(
                    reads(sample, places[first], places[last] + 1 - places[first], &fault),
                    bad < places[first] / BLOCK || bad > places[last] / BLOCK);
        assert_int_equal(fault.status, GDRT_ERR_SYSTEM);
        assert_contains(fault.text, "corrupt");
        assert_contains(fault.text, folder);
        flip_bit(places[p]);
    }
    assert_true(reads_all(sample));
    drop(sample);
}

TEST(misplaced_stale_and_unwritten_blocks_fail)
{
    const sample_t old = spill(2 * BLOCK, 4);
    assert_int_equal(pwrite(fd, old.bytes, BLOCK, BLOCK), BLOCK);
    assert_false(reads(old, BLOCK, 1, &fault));
    disk_release(old.copy);
    const sample_t new = reserve(2 * BLOCK, BLOCK, 5);
    assert_false(reads(new, 0, 1, &fault));
    assert_true(write_all(new, &fault));
    assert_int_equal(pwrite(fd, old.bytes, BLOCK, 0), BLOCK);
    assert_false(reads(new, 0, 1, &fault));
    free(old.bytes);
    drop(new);
}

TEST(a_truncated_file_fails_even_after_it_has_grown_again)
{
    const sample_t sample = spill(5 * BLOCK + 9, 6);
    const off_t lengths[] = {5 * BLOCK + 8, 5 * BLOCK, 100, 0};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        assert_int_equal(ftruncate(fd, lengths[i]), 0);
        assert_false(reads_all(sample));
        assert_contains(fault.text, "cut short");
    }
    const sample_t later = spill(BLOCK, 7);
    assert_true(reads_all(later));
    assert_false(reads_all(sample));
    drop(later);
    drop(sample);
}

TEST(ranges_that_do_not_fit_are_refused)
{
    const sample_t sample = spill(2 * BLOCK + 1, 8);
    assert_false(disk_write(sample.copy, 1, sample.bytes, BLOCK - 1, &fault));
    assert_false(disk_write(sample.copy, 0, sample.bytes, BLOCK + 1, &fault));
    assert_false(disk_write(sample.copy, 2 * BLOCK, sample.bytes, BLOCK, &fault));
    assert_false(reads(sample, sample.size, 1, &fault));
    assert_false(reads(sample, SIZE_MAX, 2, &fault));
    assert_null(disk_reserve(disk, UINT64_MAX, BLOCK, &fault));
    assert_true(reads_all(sample));
    drop(sample);
}

static bool write_under_limit(sample_t sample, int resource, rlim_t value)
{
    struct rlimit before;
    assert_int_equal(getrlimit(resource, &before), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){value, before.rlim_max}), 0);
    const bool ok = write_all(sample, &fault);
    assert_int_equal(setrlimit(resource, &before), 0);
    return ok;
}

TEST(limits_give_errors_that_name_them)
{
    const sample_t first = reserve(MIB, BLOCK, 9), second = reserve(2 * MIB, BLOCK, 10);
    assert_false(write_under_limit(first, RLIMIT_NOFILE, (rlim_t)fd));
    assert_contains(fault.text, "ulimit -n");
    assert_true(write_under_limit(first, RLIMIT_FSIZE, MIB));
    assert_false(write_under_limit(second, RLIMIT_FSIZE, MIB + 1));
    assert_int_equal(fault.status, GDRT_ERR_SYSTEM);
    const char *parts[] = {"spill 2 MiB", "1 MiB already", folder, "ulimit -f", "GDRT_SCRATCH_DIR"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(fault.text, parts[i]);
    assert_true(write_all(second, &fault));
    assert_true(reads_all(first) && reads_all(second));
    drop(first);
    drop(second);
}

TEST(a_missing_folder_is_named_and_tried_again)
{
    const sample_t sample = reserve(10, BLOCK, 11);
    assert_int_equal(rmdir(folder), 0);
    assert_false(write_all(sample, &fault));
    assert_contains(fault.text, folder);
    assert_contains(fault.text, "No such file");
    assert_int_equal(mkdir(folder, 0700), 0);
    assert_true(write_all(sample, &fault));
    drop(sample);
}

TEST(room_is_reused_and_goes_back_once_it_has_stayed_unused)
{
    sample_t low = spill(8 * MIB, 12);
    const sample_t high = spill(100, 13);
    assert_false(disk_is_untidy(disk));
    drop(low);
    disk_tidy(disk);
    low = spill(8 * MIB - 1, 14);
    disk_tidy(disk);
    assert_true(reads_all(low));
    assert_int_equal(file_status().st_size, 8 * MIB + 100);
    drop(low);
    disk_tidy(disk);
    assert_true(disk_is_untidy(disk));
    assert_int_equal(lseek(fd, 0, SEEK_DATA), 0);
    disk_tidy(disk);
    assert_false(disk_is_untidy(disk));
    assert_in_range(file_status().st_blocks * 512, 0, 2 * MIB);
    assert_true(reads_all(high));
    drop(high);
    disk_tidy(disk);
    disk_tidy(disk);
    assert_int_equal(file_status().st_size, 1);
    assert_int_equal(disk_usage(disk).peak, 8 * MIB + 100);
}

/* Returns NULL if all went well. */
static void *churn(void *first_seed)
{
    uint64_t seed = *(uint64_t *)first_seed;
    sample_t held[4] = {0};
    fault_t why;
    bool ok = true;
    for (int round = 0; round < 300 && ok; round++) {
        sample_t *sample = &held[random_below(&seed, COUNT_OF(held))];
        ok = !sample->copy || reads(*sample, 0, sample->size, &why);
        drop(*sample);
        for (uint64_t n = random_below(&seed, 3); n; n--)
            disk_tidy(disk);
        *sample = reserve(1 + random_below(&seed, round % 8 ? 20 * KIB : MIB), BLOCK, seed);
        ok = ok && write_all(*sample, &why);
    }
    for (size_t i = 0; i < COUNT_OF(held); i++)
        drop(held[i]);
    return ok ? NULL : first_seed;
}

TEST(threads_write_read_and_tidy_at_once)
{
    uint64_t seeds[] = {15, 16, 17, 18};
    pthread_t threads[COUNT_OF(seeds)];
    void *failed[COUNT_OF(seeds)];
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &seeds[i]), 0);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        pthread_join(threads[i], &failed[i]);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        assert_null(failed[i]);
}

int main(void)
{
#define WITH_DISK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_DISK(the_file_is_lazy_private_and_unnamed),
        WITH_DISK(blocks_written_in_any_order_read_back_in_any_range),
        WITH_DISK(a_flipped_bit_fails_just_the_reads_that_touch_its_block),
        WITH_DISK(misplaced_stale_and_unwritten_blocks_fail),
        WITH_DISK(a_truncated_file_fails_even_after_it_has_grown_again),
        WITH_DISK(ranges_that_do_not_fit_are_refused),
        WITH_DISK(limits_give_errors_that_name_them),
        WITH_DISK(a_missing_folder_is_named_and_tried_again),
        WITH_DISK(room_is_reused_and_goes_back_once_it_has_stayed_unused),
        WITH_DISK(threads_write_read_and_tidy_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
