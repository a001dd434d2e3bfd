#include "check.h"
#include "reference.h"
#include "suite.h"

#define EVERY_KIND "i8 s? b? i1? o3 i16? f4 s b i2 o41?"

static void check_pick_of(suite_t *suite, const sample_t *input, const uint64_t *rows,
                          uint64_t n_rows)
{
    sample_t expected = sample_take(input, rows, n_rows);
    const relation_t relation = sample_relation(input);
    for (rig_t *rig = suite->rigs; rig < suite->rigs + suite->n_rigs; rig++) {
        sample_t output = {0};
        if (!rig_pick(rig, input, rows, n_rows, &output))
            fail_msg("%s: %s", rig->label, rig->fault.text);
        assert_non_null(output.slabs->columns);
        assert_same_rows(rig->label, &output, &expected);
        for (uint32_t column = 0; column < input->n_columns; column++)
            assert_true(!output.slabs->columns[column].validity ||
                        relation_has_validity(&relation, column));
        sample_free(&output);
    }
    sample_free(&expected);
}

/* Picks all the rows, and then some at random. */
static void check_pick(suite_t *suite, sample_spec_t spec, uint64_t n_rows)
{
    sample_t input = sample_make(&spec, n_rows);
    uint64_t *rows = must_calloc(n_rows, sizeof *rows);
    for (uint64_t i = 0; i < n_rows; i++)
        rows[i] = i == 1 ? spec.rows - 1 : sample_mix(i) % spec.rows;
    check_pick_of(suite, &input, NULL, 0);
    check_pick_of(suite, &input, rows, n_rows);
    free(rows);
    sample_free(&input);
}

static void pick_nothing(void **state)
{
    check_pick(*state, (sample_spec_t){.rows = 0, .types = EVERY_KIND}, 0);
    check_pick(*state, (sample_spec_t){.rows = 9, .types = EVERY_KIND}, 0);
    sample_t none = sample_make(&(sample_spec_t){.types = EVERY_KIND}, 1);
    none.n_slabs = 0;
    check_pick_of(*state, &none, NULL, 0);
    none.n_slabs = 1;
    sample_free(&none);
}

static void pick_few_rows(void **state)
{
    static const uint64_t counts[] = {1, 7, 63, 64, 65, 257, 1025};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        const sample_spec_t spec = {.rows = counts[i], .types = EVERY_KIND, .n_slabs = 1 + i};
        check_pick(*state, spec, counts[i]);
    }
}

static void pick_every_type(void **state)
{
    for (const char *const *type = sample_every_type; *type; type++) {
        char types[32];
        (void)snprintf(types, sizeof types, "%s? %s", *type, *type);
        check_pick(*state, (sample_spec_t){.rows = 501, .types = types, .keys = "", .n_slabs = 4},
                   700);
    }
}

static void pick_many_rows(void **state)
{
    suite_t few = suite_extremes(*state);
    const sample_spec_t spec = {.rows = few.many_rows / 2, .types = "i4? s? b", .n_slabs = 5};
    check_pick(&few, spec, few.many_rows / 2 + 13);
}

static void pick_from_thousands_of_slabs(void **state)
{
    suite_t few = suite_extremes(*state);
    check_pick(&few, (sample_spec_t){.rows = 5000, .types = "s? b", .n_slabs = 2000}, 3000);
}

static void pick_fails_cleanly_without_memory(void **state)
{
    suite_t *suite = *state;
    static const uint64_t some[] = {5, 0, 99, 5};
    sample_t input = sample_make(&(sample_spec_t){.rows = 100, .types = "s? i4", .n_slabs = 2}, 1);
    for (int all = 0; all < 2; all++) {
        const uint64_t *rows = all ? NULL : some;
        const uint64_t n_rows = all ? 0 : sizeof some / sizeof *some;
        sample_t expected = sample_take(&input, rows, n_rows);
        sample_t output = {0};
        RIG_REFUSE_EACH_REQUEST(suite->rigs, rig_pick(suite->rigs, &input, rows, n_rows, &output));
        assert_same_rows(suite->rigs->label, &output, &expected);
        sample_free(&output);
        sample_free(&expected);
    }
    sample_free(&input);
}

int run_pick_tests(suite_t *suite)
{
    const struct CMUnitTest pick_tests[] = {
        cmocka_unit_test_prestate(pick_nothing, suite),
        cmocka_unit_test_prestate(pick_few_rows, suite),
        cmocka_unit_test_prestate(pick_every_type, suite),
        cmocka_unit_test_prestate(pick_many_rows, suite),
        cmocka_unit_test_prestate(pick_from_thousands_of_slabs, suite),
        cmocka_unit_test_prestate(pick_fails_cleanly_without_memory, suite),
    };
    return cmocka_run_group_tests(pick_tests, NULL, NULL);
}
