/* Chains, whose links a worker can run without asking the scheduler, and fans. */
#include "blends.h"
#include "holds.h"

enum { LINKS = 60, MIDDLE = LINKS / 2 };

/* Link i has seed i. The middle link is flaky. Gives the links' futures. */
static gdrt_future_t **submit_chain(gdrt_future_t *start, uint32_t where, uint32_t n_failures,
                                    uint32_t retries)
{
    gdrt_future_t **links = new_futures(LINKS);
    for (uint64_t i = 0; i < LINKS; i++) {
        gdrt_future_t *input = i ? links[i - 1] : start;
        links[i] = i == MIDDLE ? submit_flaky(rt, where, (flaky_t){i, n_failures}, retries, input)
                               : submit_blend(rt, where, i, input);
    }
    return links;
}

static void assert_first_links_right(gdrt_future_t **links, uint64_t count)
{
    uint64_t expected = blend_of(0);
    for (uint64_t i = 0; i < count; expected = blend_with(++i, expected))
        assert_int_equal(value_of(links[i]), expected);
}

static void assert_breaks_in_the_middle(gdrt_future_t **links, gdrt_status_t status,
                                        const char *text)
{
    for (size_t i = LINKS; i-- > MIDDLE;)
        assert_fails(gdrt_wait(links[i], PATIENCE_SECONDS), status, text);
    assert_first_links_right(links, MIDDLE);
}

/* Each link is released at once. One in `pin_every` is pinned, to any worker. */
static void check_long_chain(gdrt_future_t *start, uint64_t length, uint64_t pin_every)
{
    uint64_t expected = blend_of(0);
    gdrt_future_t *last = submit_blend(rt, ANY_WORKER, 0, start);
    for (uint64_t link = 1; link < length; link++) {
        const uint32_t where =
            link % pin_every ? ANY_WORKER : GDRT_ON_WORKER(draw(1, link, gdrt_worker_count(rt)));
        gdrt_future_t *next = submit_blend(rt, where, link, last);
        gdrt_release(last);
        last = next;
        expected = blend_with(link, expected);
    }
    end_holds();
    assert_int_equal(value_of(keep(last)), expected);
}

TEST(a_chain_of_100000_runs_while_it_is_being_built)
{
    check_long_chain(NULL, 100000, UINT64_MAX);
}

TEST(a_long_chain_may_be_whole_before_it_starts)
{
    check_long_chain(hold_worker(FIRST_WORKER), 20000, UINT64_MAX);
}

TEST(a_chain_may_hop_between_workers)
{
    check_long_chain(NULL, 3000, 25);
    check_long_chain(hold_worker(LAST_WORKER), 200, 1);
}

TEST(a_chain_of_100000_is_cancelled_from_its_head)
{
    gdrt_future_t *head = keep(submit_blend(rt, ANY_WORKER, 0, hold_worker(FIRST_WORKER)));
    gdrt_future_t *last = submit_blend(rt, ANY_WORKER, 0, head);
    for (uint64_t link = 1; link < 100000; link++) {
        gdrt_future_t *next = submit_blend(rt, ANY_WORKER, link, last);
        gdrt_release(last);
        last = next;
    }
    assert_ok(gdrt_cancel(head));
    assert_fails(outcome(last), GDRT_ERR_CANCELLED, "cancel");
}

/* Whole chains wait behind a hold, so that they reach the worker before any link has run. */
#define EACH_PLACE(where)                                                                          \
    uint32_t where = ANY_WORKER;                                                                   \
    (where) <= FIRST_WORKER;                                                                       \
    (where)++

TEST(a_link_that_fails_fails_the_rest_and_spares_those_before)
{
    for (EACH_PLACE(where)) {
        gdrt_future_t **links = submit_chain(hold_worker(FIRST_WORKER), where, 1, 0);
        settle();
        end_holds();
        assert_breaks_in_the_middle(links, GDRT_ERR_TASK, "attempt 0 went wrong");
    }
}

TEST(a_link_that_is_retried_holds_up_the_rest_until_it_succeeds)
{
    for (EACH_PLACE(where)) {
        gdrt_future_t **links = submit_chain(hold_worker(FIRST_WORKER), where, 3, 3);
        settle();
        end_holds();
        assert_first_links_right(links, LINKS);
    }
}

TEST(a_link_that_runs_out_of_retries_fails_the_rest)
{
    for (EACH_PLACE(where)) {
        gdrt_future_t **links = submit_chain(hold_worker(FIRST_WORKER), where, 3, 2);
        end_holds();
        assert_breaks_in_the_middle(links, GDRT_ERR_TASK, "attempt 2 went wrong");
    }
}

TEST(a_retried_link_finds_its_input_though_that_was_released)
{
    for (EACH_PLACE(where)) {
        const pattern_t pattern = pattern_of(1, 64 * KIB);
        uint64_t first_word;
        memcpy(&first_word, bytes_of(pattern), sizeof first_word);
        hold_worker(FIRST_WORKER);
        gdrt_future_t *made = submit_make(rt, FIRST_WORKER, pattern, GDRT_MEMORY_DEVICE);
        gdrt_future_t *flaky = submit_flaky(rt, where, (flaky_t){7, 2}, 2, made);
        gdrt_future_t *last = keep(submit_blend(rt, where, 8, flaky));
        gdrt_release(made);
        gdrt_release(flaky);
        end_holds();
        assert_int_equal(value_of(last), blend_with(8, blend_with(7, first_word)));
    }
}

TEST(a_link_that_is_cancelled_takes_the_rest_and_spares_those_before)
{
    for (EACH_PLACE(where)) {
        gdrt_future_t **links = submit_chain(hold_worker(FIRST_WORKER), where, 0, 0);
        assert_ok(gdrt_cancel(links[MIDDLE]));
        settle();
        end_holds();
        assert_breaks_in_the_middle(links, GDRT_ERR_CANCELLED, "cancel");
    }
}

TEST(a_cancel_may_race_with_a_running_chain)
{
    for (int round = 0; round < 30; round++) {
        gdrt_future_t **links = submit_chain(NULL, ANY_WORKER, 0, 0);
        assert_ok(gdrt_wait(links[round], PATIENCE_SECONDS));
        assert_ok(gdrt_cancel(links[MIDDLE]));
        if (gdrt_wait(links[MIDDLE], PATIENCE_SECONDS) == GDRT_OK)
            assert_first_links_right(links, LINKS);
        else
            assert_breaks_in_the_middle(links, GDRT_ERR_CANCELLED, "cancel");
    }
}

TEST(chains_of_large_results_run_side_by_side)
{
    gdrt_future_t **ends = new_futures(8);
    for (uint64_t i = 0; i < 8; i++)
        ends[i] = submit_make(rt, ANY_WORKER, pattern_of(i, 16 * KIB), i % 2);
    for (uint64_t link = 0; link < 8 * 12; link++) {
        gdrt_future_t *input = ends[link % 8];
        ends[link % 8] = submit_copy(rt, ANY_WORKER, input, draw(2, link, 2));
        gdrt_release(input);
    }
    for (uint64_t i = 0; i < 8; i++)
        assert_pattern(ends[i], pattern_of(i, 16 * KIB));
}

TEST(a_wide_fan_reaches_its_last_task_in_order)
{
    enum { WIDTH = 10000 };
    const uint64_t seed = 5;
    gdrt_future_t *root = keep(submit_blend(rt, ANY_WORKER, seed, hold_worker(FIRST_WORKER)));
    gdrt_future_t **branches = new_futures(WIDTH);
    uint64_t *values = keep_memory(allocate(WIDTH, sizeof *values));
    for (uint32_t i = 0; i < WIDTH; i++) {
        if (i == WIDTH / 2)
            end_holds();
        branches[i] = submit_blend(rt, ANY_WORKER, i, root);
        values[i] = blend_with(i, blend_of(seed));
    }
    gdrt_future_t *sum =
        submit_kept(GDRT_TASK_DESC(.kind = "blend", .args = &seed, .args_size = sizeof seed,
                                   .inputs = branches, .n_inputs = WIDTH));
    assert_int_equal(value_of(sum), blend_all(seed, values, WIDTH));
}

TEST(a_fan_in_fetches_large_inputs_from_every_worker)
{
    enum { WIDTH = 300 };
    const uint64_t seed = 6;
    gdrt_future_t **inputs = new_futures(WIDTH);
    uint64_t first_words[WIDTH];
    for (uint32_t i = 0; i < WIDTH; i++) {
        inputs[i] =
            submit_make(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)), pattern_of(i, 2 * KIB),
                        i % 7 ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE);
        pattern_fill(pattern_of(i, sizeof *first_words), (uint8_t *)&first_words[i]);
    }
    gdrt_future_t *sum =
        submit_kept(GDRT_TASK_DESC(.kind = "blend", .args = &seed, .args_size = sizeof seed,
                                   .inputs = inputs, .n_inputs = WIDTH));
    assert_int_equal(value_of(sum), blend_all(seed, first_words, WIDTH));
}

TEST(a_tree_of_pairs_reduces_many_leaves)
{
    enum { LEAVES = 1024 };
    gdrt_future_t **nodes = new_futures(2 * LEAVES);
    uint64_t values[2 * LEAVES];
    for (uint64_t i = 2 * LEAVES - 1; i > 0; i--) {
        const uint32_t n_inputs = i < LEAVES ? 2 : 0;
        const uint64_t left = n_inputs * i;
        assert_ok(gdrt_submit(rt,
                              &GDRT_TASK_DESC(.kind = "blend", .args = &i, .args_size = sizeof i,
                                              .inputs = nodes + left, .n_inputs = n_inputs),
                              &nodes[i]));
        values[i] = blend_all(i, values + left, n_inputs);
    }
    assert_int_equal(value_of(nodes[1]), values[1]);
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_chain_of_100000_runs_while_it_is_being_built),
    ENTRY(a_long_chain_may_be_whole_before_it_starts),
    ENTRY(a_chain_may_hop_between_workers),
    ENTRY(a_chain_of_100000_is_cancelled_from_its_head),
    ENTRY(a_link_that_fails_fails_the_rest_and_spares_those_before),
    ENTRY(a_link_that_is_retried_holds_up_the_rest_until_it_succeeds),
    ENTRY(a_link_that_runs_out_of_retries_fails_the_rest),
    ENTRY(a_retried_link_finds_its_input_though_that_was_released),
    ENTRY(a_link_that_is_cancelled_takes_the_rest_and_spares_those_before),
    ENTRY(a_cancel_may_race_with_a_running_chain),
    ENTRY(chains_of_large_results_run_side_by_side),
    ENTRY(a_wide_fan_reaches_its_last_task_in_order),
    ENTRY(a_fan_in_fetches_large_inputs_from_every_worker),
    ENTRY(a_tree_of_pairs_reduces_many_leaves),
};

const suite_t chain_suite = {"chains", tests, COUNT_OF(tests), NULL};
