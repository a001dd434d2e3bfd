/* Sizes that do not fit an int. A job needs about 7 GiB for these. */
#include "suite.h"

#include "common/exchange.h"

#define HUGE_SIZE ((UINT64_C(1) << 31) + 1)

TEST(an_object_over_2_gib_reaches_a_peer_and_the_driver)
{
    const pattern_t pattern = pattern_of(1, HUGE_SIZE);
    gdrt_future_t *made = keep(submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_HOST));
    assert_true(finish(submit_verify(rt, LAST_WORKER, made, pattern)));
    assert_pattern(made, pattern);
}

TEST(pieces_over_2_gib_are_shuffled)
{
    assert_true(exchange_run(rt, &(exchange_t){.n_inputs = 1,
                                               .n_partitions = 2,
                                               .largest_piece = HUGE_SIZE,
                                               .equal_pieces = true}));
}

static const struct CMUnitTest tests[] = {
    ENTRY(an_object_over_2_gib_reaches_a_peer_and_the_driver),
    ENTRY(pieces_over_2_gib_are_shuffled),
};

const suite_t huge_suite = {"huge", tests, COUNT_OF(tests), NULL};
