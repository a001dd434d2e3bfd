#include "base/idmap.h"
#include "unit.h"

enum { N_KEYS = 500 };

/* Ids differ in their low bits within a peer, and only in their high bits between peers. */
static uint64_t key_of(size_t index)
{
    return (uint64_t)(index % 7) << 44 | (index / 7 + 1);
}

TEST(an_empty_map_holds_nothing)
{
    map_t map = {0};
    assert_null(map_get(&map, 1));
    assert_null(map_remove(&map, 1));
    assert_null(map_next(&map, NULL));
    map_free(&map);
}

TEST(zero_is_never_found)
{
    map_t map = {0};
    assert_true(map_add(&map, 1, &map));
    assert_null(map_get(&map, 0));
    assert_null(map_remove(&map, 0));
    assert_int_equal(map.count, 1);
    map_free(&map);
}

TEST(random_changes_agree_with_an_array)
{
    map_t map = {0};
    bool present[N_KEYS] = {false};
    uint64_t seed = 1;
    for (int step = 0; step < 200000; step++) {
        const size_t i = random_below(&seed, N_KEYS);
        assert_ptr_equal(map_get(&map, key_of(i)), present[i] ? &present[i] : NULL);
        if (present[i])
            assert_ptr_equal(map_remove(&map, key_of(i)), &present[i]);
        else
            assert_true(map_add(&map, key_of(i), &present[i]));
        present[i] = !present[i];
    }
    MAP_EACH (slot, &map) {
        bool *flag = slot->value;
        assert_true(*flag && slot->key == key_of((size_t)(flag - present)));
        *flag = false;
    }
    assert_null(memchr(present, true, sizeof present));
    map_free(&map);
}

static void clear_flag(void *flag, void *n_visited)
{
    assert_true(*(bool *)flag);
    *(bool *)flag = false;
    ++*(size_t *)n_visited;
}

TEST(random_changes_to_an_id_map_agree_with_an_array)
{
    idmap_t map = {0};
    bool present[N_KEYS] = {false};
    uint64_t seed = 1;
    for (int step = 0; step < 200000; step++) {
        const size_t i = random_below(&seed, N_KEYS);
        assert_ptr_equal(idmap_get(&map, key_of(i)), present[i] ? &present[i] : NULL);
        if (present[i]) {
            idmap_remove(&map, key_of(i));
            present[i] = false;
        } else if (random_below(&seed, 20) == 0) { /* so that pages often fall empty */
            present[i] = idmap_add(&map, key_of(i), &present[i]);
        }
    }
    size_t n_visited = 0;
    idmap_each(&map, clear_flag, &n_visited);
    assert_true(n_visited > 0 && n_visited == map.count);
    assert_null(memchr(present, true, sizeof present));
    idmap_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_map_holds_nothing), cmocka_unit_test(zero_is_never_found),
        cmocka_unit_test(random_changes_agree_with_an_array),
        cmocka_unit_test(random_changes_to_an_id_map_agree_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
