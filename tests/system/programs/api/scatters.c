/* Cutting an array into pieces for the workers, and putting results together again. */
#include "holds.h"

static gdrt_future_t **scatter(pattern_t whole, size_t item_size, uint32_t n_pieces)
{
    uint8_t *items = bytes_of(whole);
    gdrt_future_t **pieces = new_futures(n_pieces);
    assert_ok(gdrt_scatter(rt, items, item_size, whole.size / item_size, n_pieces, pieces));
    memset(items, 0, whole.size);
    return pieces;
}

static size_t size_of(gdrt_future_t *future)
{
    size_t size;
    assert_ok(gdrt_get_size(future, &size));
    return size;
}

static void assert_gathers(gdrt_future_t **pieces, size_t count, pattern_t whole)
{
    uint8_t *bytes = keep_memory(allocate(whole.size + 2, 1));
    assert_ok(gdrt_gather(pieces, count, bytes + 1, whole.size));
    assert_int_equal(pattern_match(whole, bytes + 1), whole.size);
    assert_int_equal(bytes[0] | bytes[whole.size + 1], 0);
}

static void check_cut(size_t item_size, size_t count, uint32_t n_pieces)
{
    const pattern_t whole = pattern_of(count, item_size * count);
    gdrt_future_t **pieces = scatter(whole, item_size, n_pieces);
    for (size_t i = 0, offset = 0; i < n_pieces; i++) {
        const size_t size = size_of(pieces[i]);
        assert_int_equal(size % item_size, 0);
        assert_in_range(size / item_size, count / n_pieces, (count + n_pieces - 1) / n_pieces);
        assert_ok(
            outcome(submit_verify(rt, ANY_WORKER, pieces[i], pattern_slice(whole, offset, size))));
        offset += size;
    }
    assert_gathers(pieces, n_pieces, whole);
}

TEST(pieces_are_in_order_and_differ_by_at_most_one_item)
{
    check_cut(8, 1000, 1);
    check_cut(8, 1000, 7);
    check_cut(3, 100003, 16);
    check_cut(MIB + 1, 5, 3);
}

TEST(there_may_be_fewer_items_than_pieces_or_none)
{
    check_cut(2 * KIB, 3, 8);
    check_cut(8, 0, 3);
    gdrt_future_t **pieces = new_futures(2);
    assert_ok(gdrt_scatter(rt, NULL, 8, 0, 2, pieces));
    assert_gathers(pieces, 2, pattern_of(0, 0));
}

TEST(pieces_are_dealt_to_the_workers_in_turn)
{
    const uint32_t n_workers = gdrt_worker_count(rt), n_pieces = n_workers + 1;
    const uint64_t piece_size = 256 * KIB;
    const gdrt_stats_t *before = collect_stats();
    gdrt_future_t **pieces = scatter(pattern_of(1, n_pieces * piece_size), KIB, n_pieces);
    assert_ok(gdrt_wait_all(pieces, n_pieces, PATIENCE_SECONDS));
    const gdrt_stats_t *after = collect_stats();
    for (uint32_t i = 0; i < n_workers; i++)
        assert_true(after->workers[i]->host_used_bytes - before->workers[i]->host_used_bytes >=
                    (i ? 1 : 2) * piece_size);
}

TEST(scatter_map_and_gather_keep_the_order)
{
    const pattern_t whole = pattern_of(1, 200 * KIB);
    for (EACH_MEMORY(memory)) {
        gdrt_future_t **copies = new_futures(11);
        assert_ok(gdrt_map_futures(
            rt, &GDRT_TASK_DESC(.kind = "copy", .args = &memory, .args_size = sizeof memory),
            scatter(whole, 4, 11), 11, copies));
        assert_gathers(copies, 11, whole);
    }
}

TEST(scatter_does_not_wait_for_busy_workers_and_pieces_may_be_released_at_once)
{
    const pattern_t whole = pattern_of(1, 400 * KIB);
    hold_every_worker();
    gdrt_future_t *pieces[4];
    assert_ok(gdrt_scatter(rt, bytes_of(whole), 1, whole.size, COUNT_OF(pieces), pieces));
    gdrt_future_t *verified =
        submit_verify(rt, LAST_WORKER, pieces[0], pattern_slice(whole, 0, 100 * KIB));
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        gdrt_release(pieces[i]);
    end_holds();
    assert_ok(outcome(verified));
}

TEST(gather_joins_results_of_every_size_memory_and_origin)
{
    static const uint64_t sizes[] = {0, 5, KIB, KIB + 1, 0, 70 * KIB + 1, MIB + 3};
    gdrt_future_t **pieces = new_futures(4 * COUNT_OF(sizes));
    pattern_t whole = pattern_of(1, 0);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (int origin = 0; origin < 4; origin++) {
            const pattern_t piece = pattern_slice(whole, whole.size, sizes[i]);
            if (origin <= GDRT_MEMORY_DEVICE)
                pieces[count++] = submit_make(rt, ANY_WORKER, piece, origin);
            else
                pieces[count++] =
                    (origin % 2 ? gdrt_put : gdrt_broadcast)(rt, bytes_of(piece), piece.size);
            whole.size += piece.size;
        }
    }
    assert_gathers(pieces, count, whole);
    assert_gathers(pieces, count, whole);
}

TEST(gather_takes_one_future_twice_or_none)
{
    const pattern_t pattern = pattern_of(1, 5 * KIB);
    gdrt_future_t *made = keep(submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE));
    uint8_t *bytes = keep_memory(allocate(2, pattern.size));
    assert_ok(gdrt_gather((gdrt_future_t *[]){made, made}, 2, bytes, 2 * pattern.size));
    assert_int_equal(pattern_match(pattern, bytes), pattern.size);
    assert_int_equal(pattern_match(pattern, bytes + pattern.size), pattern.size);
    assert_ok(gdrt_gather(NULL, 0, NULL, 0));
}

TEST(gather_reports_the_first_failure_and_writes_nothing)
{
    gdrt_future_t *futures[] = {keep(gdrt_put(rt, "x", 1)),
                                keep(submit_fail(rt, LAST_WORKER, "earlier")),
                                keep(submit_fail(rt, FIRST_WORKER, "later"))};
    char out = 0;
    assert_fails(gdrt_gather(futures, COUNT_OF(futures), &out, 1), GDRT_ERR_TASK, "earlier");
    assert_int_equal(out, 0);
}

TEST(get_size_tells_any_size_or_the_tasks_error)
{
    static const uint64_t sizes[] = {0, 1, KIB, KIB + 1, 100 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        for (EACH_MEMORY(memory))
            assert_int_equal(size_of(keep(submit_make(rt, ANY_WORKER, pattern, memory))), sizes[i]);
        assert_int_equal(size_of(keep(gdrt_put(rt, bytes_of(pattern), sizes[i]))), sizes[i]);
        assert_int_equal(size_of(keep(gdrt_broadcast(rt, bytes_of(pattern), sizes[i]))), sizes[i]);
    }
    size_t size;
    assert_fails(gdrt_get_size(keep(submit_fail(rt, ANY_WORKER, "no size")), &size), GDRT_ERR_TASK,
                 "no size");
}

static const struct CMUnitTest tests[] = {
    ENTRY(pieces_are_in_order_and_differ_by_at_most_one_item),
    ENTRY(there_may_be_fewer_items_than_pieces_or_none),
    ENTRY(pieces_are_dealt_to_the_workers_in_turn),
    ENTRY(scatter_map_and_gather_keep_the_order),
    ENTRY(scatter_does_not_wait_for_busy_workers_and_pieces_may_be_released_at_once),
    ENTRY(gather_joins_results_of_every_size_memory_and_origin),
    ENTRY(gather_takes_one_future_twice_or_none),
    ENTRY(gather_reports_the_first_failure_and_writes_nothing),
    ENTRY(get_size_tells_any_size_or_the_tasks_error),
};

const suite_t scatter_suite = {"scatters", tests, COUNT_OF(tests), NULL};
