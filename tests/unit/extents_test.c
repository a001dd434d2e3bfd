#include "store/extents.h"
#include "unit.h"

enum { SLOTS = 50, LARGEST = 20, ROOM = 2 * SLOTS * LARGEST };

/* The model: the lowest run of `size` free units, from `from` on. */
static uint64_t first_fit(const bool *taken, uint64_t from, uint64_t size)
{
    uint64_t start = from;
    for (uint64_t at = from; at < start + size && at < ROOM; at++)
        if (taken[at])
            start = at + 1;
    return start;
}

static void check_next_gap(const extents_t *extents, const bool *taken, uint64_t from)
{
    uint64_t start, end;
    extents_next_gap(extents, from, &start, &end);
    assert_int_equal(start, first_fit(taken, from, 1));
    const bool *next = memchr(taken + start, true, ROOM - start);
    assert_int_equal(end, next ? (uint64_t)(next - taken) : UINT64_MAX);
}

TEST(places_and_gaps_are_those_of_a_bitmap)
{
    extents_t extents = {0};
    extent_t slots[SLOTS] = {0};
    bool taken[ROOM] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        extent_t *slot = &slots[random_below(&seed, SLOTS)];
        if (slot->size) {
            extents_remove(&extents, slot);
            memset(taken + slot->start, false, slot->size);
            slot->size = 0;
        } else {
            extents_place(&extents, slot, 1 + random_below(&seed, LARGEST));
            assert_int_equal(slot->start, first_fit(taken, 0, slot->size));
            memset(taken + slot->start, true, slot->size);
        }
        check_next_gap(&extents, taken, random_below(&seed, extents.end + 3));
    }
}

static uint64_t depth(const extent_t *tree)
{
    return tree ? 1 + max_u64(depth(tree->lower), depth(tree->higher)) : 0;
}

TEST(many_extents_make_a_shallow_tree)
{
    enum { COUNT = 100000 };
    static extent_t all[COUNT];
    extents_t extents = {0};
    for (size_t i = 0; i < COUNT; i++)
        extents_place(&extents, &all[i], 1);
    for (size_t i = 0; i < COUNT; i += 2)
        extents_remove(&extents, &all[i]);
    for (size_t i = 0; i < COUNT; i += 2)
        extents_place(&extents, &all[i], 2);
    assert_int_equal(extents.end, 2 * COUNT);
    assert_in_range(depth(extents.root), 17, 60);
    for (size_t i = 0; i < COUNT; i++)
        extents_remove(&extents, &all[i]);
    assert_null(extents.root);
    assert_int_equal(extents.end, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_and_gaps_are_those_of_a_bitmap),
        cmocka_unit_test(many_extents_make_a_shallow_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
