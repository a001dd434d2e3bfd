/* Routing, on the host's router or a GPU's, against a serial reference. */
#include "check.h"
#include "route_rig.h"
#include "suite.h"

#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef enum pattern { RANDOM, MOST_STAY, RUNS, ALL_TO_LAST, N_PATTERNS } pattern_t;

typedef struct route_case {
    uint64_t n_records;
    size_t record_size;
    uint32_t n_ranks;
    pattern_t pattern;
    size_t misalignment;
} route_case_t;

typedef struct input {
    routing_t routing;
    int32_t *destinations;
    char *records;
} input_t;

static int32_t draw_destination(const route_case_t *spec, uint64_t record)
{
    const uint64_t draw = sample_mix(record + spec->n_records);
    if (spec->pattern == ALL_TO_LAST || (spec->pattern == MOST_STAY && (draw >> 32) % 100 < 95))
        return (int32_t)spec->n_ranks - 1;
    return (int32_t)((spec->pattern == RUNS ? sample_mix(record / 333) : draw) % spec->n_ranks);
}

static input_t make_input(const route_case_t *spec)
{
    const size_t n_words = spec->n_records * spec->record_size / sizeof(uint64_t) + 1;
    uint64_t *words = must_calloc(n_words, sizeof *words);
    int32_t *destinations = must_calloc(spec->n_records, sizeof *destinations);
    for (size_t i = 0; i < n_words; i++)
        words[i] = sample_mix(~i);
    for (uint64_t i = 0; i < spec->n_records; i++)
        destinations[i] = draw_destination(spec, i);
    return (input_t){{words, destinations, spec->n_records, spec->record_size, spec->n_ranks},
                     destinations,
                     (char *)words};
}

static void free_input(input_t *input)
{
    free(input->destinations);
    free(input->records);
}

static routed_t route_serially(const routing_t *routing)
{
    const size_t size = routing->record_size;
    routed_t result = routed_make(routing);
    for (uint64_t i = 0; i < routing->n_records; i++)
        result.counts[routing->destinations[i]]++;
    result.counts[routing->n_ranks] = ROUTING_ALL_VALID;
    uint64_t *next = must_calloc(routing->n_ranks, sizeof *next);
    for (uint32_t rank = 1; rank < routing->n_ranks; rank++)
        next[rank] = next[rank - 1] + result.counts[rank - 1];
    for (uint64_t i = 0; i < routing->n_records; i++)
        memcpy(result.packed + next[routing->destinations[i]]++ * size,
               (const char *)routing->records + i * size, size);
    free(next);
    return result;
}

static void check_route(route_rigs_t *rigs, route_case_t spec)
{
    input_t input = make_input(&spec);
    routed_t expected = route_serially(&input.routing);
    for (route_rig_t *rig = rigs->rigs; rig < rigs->rigs + rigs->count; rig++) {
        routed_t got = route_rig_run(rig, &input.routing, spec.misalignment);
        if (memcmp(got.counts, expected.counts, (spec.n_ranks + 1) * sizeof *got.counts) != 0 ||
            memcmp(got.packed, expected.packed, spec.n_records * spec.record_size) != 0)
            fail_msg("%s: %zu records of %zu bytes, %u ranks, pattern %d, misaligned by %zu",
                     rig->label, (size_t)spec.n_records, spec.record_size, spec.n_ranks,
                     spec.pattern, spec.misalignment);
        routed_free(&got);
    }
    routed_free(&expected);
    free_input(&input);
}

static void route_takes_any_number_of_records(void **state)
{
    static const uint64_t counts[] = {0, 1, 2, 31, 64, 65, 255, 1024, 1025, 3071, 3072, 3073, 6145};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        check_route(*state, (route_case_t){counts[i], 32, 2, RANDOM, 16});
        check_route(*state, (route_case_t){counts[i], 4, 37, MOST_STAY, 0});
    }
    check_route(*state, (route_case_t){0, 8, 5000, RANDOM, 0});
}

static void route_takes_any_record_size(void **state)
{
    const route_rigs_t *rigs = *state;
    for (size_t size = 1; size <= 136; size += size < 72 ? 1 : 8)
        check_route(*state, (route_case_t){rigs->many_records / 100, size, 2 + size % 3,
                                           size / 4 % N_PATTERNS, 0});
}

static void route_takes_a_few_large_records(void **state)
{
    check_route(*state, (route_case_t){1, 300000, 3, RANDOM, 0});
    check_route(*state, (route_case_t){7, 40001, 2, RANDOM, 0});
    check_route(*state, (route_case_t){3200, 528, 3, MOST_STAY, 0});
    check_route(*state, (route_case_t){100, 4096, 2000, RANDOM, 8});
}

static void route_takes_any_alignment(void **state)
{
    static const size_t misalignments[] = {1, 2, 4, 8, 16, 33, 48, 63};
    const route_rigs_t *rigs = *state;
    for (size_t i = 0; i < LENGTH(misalignments); i++)
        for (size_t size = 16; size <= 32; size += 8)
            check_route(*state, (route_case_t){rigs->many_records / 40, size, 2, i % N_PATTERNS,
                                               misalignments[i]});
}

static void route_takes_any_number_of_ranks(void **state)
{
    static const uint32_t ranks[] = {1, 2, 3, 4, 5, 8, 9, 64, 256, 257, 1024, 1025, 70001};
    const route_rigs_t *rigs = *state;
    for (size_t i = 0; i < LENGTH(ranks); i++)
        for (pattern_t pattern = RANDOM; pattern <= MOST_STAY; pattern++)
            check_route(*state, (route_case_t){rigs->many_records / 10, 12, ranks[i], pattern, 4});
    check_route(*state, (route_case_t){rigs->many_records / 4, 8, 1 << 20, RANDOM, 0});
}

static void route_keeps_order_among_many_records(void **state)
{
    const route_rigs_t *rigs = *state;
    for (pattern_t pattern = RANDOM; pattern < N_PATTERNS; pattern++) {
        check_route(*state, (route_case_t){rigs->many_records, 32, 2, pattern, 16});
        check_route(*state, (route_case_t){rigs->many_records, 6, 300, pattern, 2});
    }
    for (size_t size = 16; size <= 64; size += 16)
        check_route(*state, (route_case_t){rigs->many_records / 8, size, 3, MOST_STAY, 0});
    /* Enough for an emulated GPU's blocks to take several tiles each. */
    check_route(*state, (route_case_t){rigs->many_records * 8, 4, 5, RANDOM, 0});
}

static void check_first_bad(route_rigs_t *rigs, const routing_t *routing, uint64_t expected)
{
    for (route_rig_t *rig = rigs->rigs; rig < rigs->rigs + rigs->count; rig++) {
        routed_t got = route_rig_run(rig, routing, 0);
        assert_int_equal(got.counts[routing->n_ranks], expected);
        routed_free(&got);
    }
}

static void route_finds_the_first_bad_destination(void **state)
{
    static const uint32_t ranks[] = {1, 2, 7, 1024, 3000};
    const route_rigs_t *rigs = *state;
    const uint64_t n = rigs->many_records / 4;
    for (size_t i = 0; i < LENGTH(ranks); i++) {
        const uint64_t places[] = {n - 1, n / 2, 77, 0};
        const int32_t values[] = {(int32_t)ranks[i], -1, INT32_MIN, INT32_MAX};
        input_t input = make_input(&(route_case_t){n, 8, ranks[i], i % N_PATTERNS, 0});
        for (size_t bad = 0; bad < LENGTH(places); bad++) {
            input.destinations[places[bad]] = values[(bad + i) % LENGTH(values)];
            check_first_bad(*state, &input.routing, places[bad]);
        }
        memset(input.destinations + 1, 0xff, (n - 1) * sizeof *input.destinations);
        input.destinations[0] = 0;
        check_first_bad(*state, &input.routing, 1);
        free_input(&input);
    }
}

int run_route_tests(suite_t *suite)
{
    route_rigs_t rigs = route_rigs_open(suite);
    const struct CMUnitTest route_tests[] = {
        cmocka_unit_test_prestate(route_takes_any_number_of_records, &rigs),
        cmocka_unit_test_prestate(route_takes_any_record_size, &rigs),
        cmocka_unit_test_prestate(route_takes_a_few_large_records, &rigs),
        cmocka_unit_test_prestate(route_takes_any_alignment, &rigs),
        cmocka_unit_test_prestate(route_takes_any_number_of_ranks, &rigs),
        cmocka_unit_test_prestate(route_keeps_order_among_many_records, &rigs),
        cmocka_unit_test_prestate(route_finds_the_first_bad_destination, &rigs),
    };
    const int failures = cmocka_run_group_tests(route_tests, NULL, NULL);
    route_rigs_close(&rigs);
    return failures;
}
