#include "base/records.h"
#include "unit.h"

#include <stdalign.h>

enum { COUNT = 20000, LARGEST = RECORD_STEP * RECORD_CLASSES + 100 };

static struct {
    unsigned char *bytes;
    size_t size;
} held[COUNT];

static void take(records_t *records, size_t i, size_t size)
{
    held[i].size = size;
    held[i].bytes = records_take(records, size);
    assert_true(held[i].bytes && (uintptr_t)held[i].bytes % alignof(max_align_t) == 0);
    memset(held[i].bytes, (int)(i % 251), size);
}

static void give(records_t *records, size_t i)
{
    if (!held[i].bytes)
        return;
    assert_int_equal(held[i].bytes[0], i % 251);
    assert_memory_equal(held[i].bytes, held[i].bytes + 1, held[i].size - 1);
    records_give(records, held[i].bytes, held[i].size);
    held[i].bytes = NULL;
}

TEST(records_of_any_size_never_overlap)
{
    records_t records = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 10 * COUNT; step++) {
        const size_t i = random_below(&seed, COUNT);
        give(&records, i);
        if (random_below(&seed, 4))
            take(&records, i, 1 + random_below(&seed, LARGEST));
    }
    for (size_t i = 0; i < COUNT; i++)
        give(&records, i);
    records_free(&records);
}

TEST(memory_that_held_one_size_serves_another)
{
    records_t records = {0};
    size_t after_first_wave = 0;
    for (size_t size = 400; size >= 100; size -= 50) {
        for (size_t i = 0; i < COUNT; i++)
            take(&records, i, size);
        for (size_t i = 0; i < COUNT; i++)
            give(&records, i);
        after_first_wave = size == 400 ? records.n_blocks : after_first_wave;
        assert_int_equal(records.n_blocks, after_first_wave);
    }
    records_free(&records);
}

TEST(memory_goes_back_to_the_system_after_a_burst)
{
    enum { BURST = 400000, SIZE = 256 };
    records_t records = {0};
    for (int burst = 0; burst < 2; burst++) {
        void **newest = NULL;
        for (int i = 0; i < BURST; i++) {
            void **record = records_take(&records, SIZE);
            *record = newest;
            newest = record;
        }
        for (void **next; newest; newest = next) {
            next = *newest;
            records_give(&records, newest, SIZE);
        }
        const size_t at_peak = records.n_blocks;
        records_trim(&records);
        assert_int_equal(records.n_blocks, at_peak); /* it has been needed since the last trim */
        records_trim(&records);
        assert_in_range(records.n_blocks, 0, 1);
    }
    records_free(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_any_size_never_overlap),
        cmocka_unit_test(memory_goes_back_to_the_system_after_a_burst),
        cmocka_unit_test(memory_that_held_one_size_serves_another)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
