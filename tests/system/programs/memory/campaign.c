/* A seeded mix of everything that takes memory or moves data, for budgets of 1 to 4 MiB. The driver
 * holds some results whose bytes it knows, and keeps replacing them with others made from them. */
#include "hoarder.h"
#include "pressure.h"

enum { N_SLOTS = 16, N_MOVES = 120, MOST_WAYS = 7, SMALL = 60 * KIB };

typedef struct known {
    gdrt_future_t *future;
    pattern_t pattern;
} known_t;

typedef struct game {
    uint64_t seed, n_draws;
    known_t slots[N_SLOTS];
    gdrt_queue_t *scans; /* tagged with whether they may be cancelled */
    gdrt_future_t *doomed;
    /* Broadcasts and larger objects may be shared, and then cannot be spilled. So in any one game,
     * either they or the hoarders take up most of the host's memory. */
    bool shares;
    bool is_dooming; /* what the move makes is to be cancelled a little later */
} game_t;

static uint64_t below(game_t *game, uint64_t bound)
{
    return draw(game->seed, game->n_draws++, bound);
}

static uint32_t somewhere(game_t *game)
{
    return below(game, 4) ? GDRT_ON_WORKER(below(game, gdrt_worker_count(rt))) : ANY_WORKER;
}

static gdrt_memory_t some_memory(game_t *game)
{
    return below(game, 3) ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
}

static known_t *some_slot(game_t *game)
{
    return &game->slots[below(game, N_SLOTS)];
}

static pattern_t some_pattern(game_t *game)
{
    static const uint64_t bounds[] = {2 * KIB, SMALL, 500 * KIB, MIB, MIB, 3 * MIB};
    const uint64_t size = below(game, bounds[below(game, COUNT_OF(bounds) - !game->shares)]);
    return pattern_of(game->seed + game->n_draws, size);
}

static void scan_somewhere(game_t *game, known_t known)
{
    const uint32_t where = somewhere(game);
    gdrt_future_t *scan = submit_scan(rt, where, known.future, known.pattern, some_memory(game));
    assert_ok(gdrt_queue_add(game->scans, scan, game->is_dooming));
}

static void cancel_doomed(game_t *game)
{
    if (game->doomed)
        assert_ok(gdrt_cancel(game->doomed));
    gdrt_release(game->doomed);
    game->doomed = NULL;
}

/* Takes over the future. The one that it replaces may be released before it is even made. */
static void adopt(game_t *game, gdrt_future_t *future, pattern_t pattern)
{
    const known_t known = {future, pattern};
    if (game->is_dooming) {
        scan_somewhere(game, known);
        cancel_doomed(game);
        game->doomed = future;
        return;
    }
    known_t *slot = some_slot(game);
    if (below(game, 4))
        scan_somewhere(game, *slot);
    gdrt_release(slot->future);
    *slot = known;
}

static void append(game_t *game)
{
    const pattern_t pattern = some_pattern(game);
    const uint32_t where = somewhere(game);
    adopt(game, submit_append(rt, where, pattern, some_memory(game)), pattern);
}

static void chain(game_t *game)
{
    const known_t root = *some_slot(game);
    gdrt_future_t *end = gdrt_retain(root.future);
    for (uint64_t links = 1 + below(game, 3); links > 0; links--) {
        gdrt_future_t *input = end;
        const uint32_t where = somewhere(game);
        end = (root.pattern.size < SMALL ? submit_copy : submit_relay)(rt, where, input,
                                                                       some_memory(game));
        gdrt_release(input);
    }
    adopt(game, end, root.pattern);
}

static void forward(game_t *game)
{
    const known_t whole = *some_slot(game);
    const uint64_t offset = below(game, whole.pattern.size / 4 + 1);
    const uint64_t size = whole.pattern.size - offset - below(game, whole.pattern.size / 4 + 1);
    adopt(game, submit_range(rt, somewhere(game), whole.future, offset, size),
          pattern_slice(whole.pattern, offset, size));
}

static void shuffle(game_t *game)
{
    deal_t deal = {.memory = some_memory(game)};
    deal.n_inputs = 1 + (uint32_t)below(game, MOST_WAYS);
    deal.n_partitions = 1 + (uint32_t)below(game, MOST_WAYS);
    gdrt_future_t *inputs[MOST_WAYS], *results[MOST_WAYS];
    for (uint32_t i = 0; i < deal.n_inputs; i++) {
        const known_t *slot = some_slot(game);
        inputs[i] = slot->future;
        deal.inputs[i] = slot->pattern;
    }
    deal_submit(rt, &deal, inputs, results);
    for (uint32_t i = 1; i < deal.n_partitions; i++) {
        scan_somewhere(game, (known_t){results[i], deal_result(&deal, i)});
        gdrt_release(results[i]);
    }
    adopt(game, results[0], deal_result(&deal, 0));
}

static void hoard(game_t *game)
{
    const known_t input = *some_slot(game);
    const hoard_t order = {input.pattern.start + game->seed, input.pattern, some_memory(game),
                           game->shares};
    adopt(game, submit_hoarder(rt, somewhere(game), input.future, order), input.pattern);
}

static void doom(game_t *game)
{
    static void (*const moves[])(game_t *) = {append, chain, forward, shuffle, shuffle, hoard};
    game->is_dooming = true;
    moves[below(game, COUNT_OF(moves))](game);
    game->is_dooming = false;
}

static void put_or_broadcast(game_t *game)
{
    const pattern_t pattern = some_pattern(game);
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    const bool to_all = game->shares && below(game, 3);
    const known_t known = {(to_all ? gdrt_broadcast : gdrt_put)(rt, bytes, pattern.size), pattern};
    free(bytes);
    for (uint64_t readers = below(game, 4); readers > 0; readers--)
        scan_somewhere(game, known);
    adopt(game, known.future, pattern);
}

static void scatter(game_t *game)
{
    const uint32_t count = 1 + (uint32_t)below(game, 3);
    pattern_t whole = some_pattern(game);
    const uint64_t size = whole.size;
    whole.size *= count;
    uint8_t *bytes = allocate(whole.size, 1);
    pattern_fill(whole, bytes);
    gdrt_future_t *pieces[3];
    const gdrt_status_t status = gdrt_scatter(rt, bytes, 1, whole.size, count, pieces);
    free(bytes);
    assert_ok(status);
    for (uint32_t i = 0; i < count; i++)
        adopt(game, pieces[i], pattern_slice(whole, i * size, size));
}

static void get(game_t *game)
{
    const known_t *slot = some_slot(game);
    assert_result(slot->future, slot->pattern);
}

static void gather(game_t *game)
{
    const known_t first = *some_slot(game), second = *some_slot(game);
    gdrt_future_t *const futures[] = {first.future, second.future};
    const size_t size = first.pattern.size + second.pattern.size;
    assert_ok(gdrt_wait_all(futures, 2, PATIENCE_SECONDS));
    uint8_t *bytes = allocate(size, 1);
    const gdrt_status_t status = gdrt_gather(futures, 2, bytes, size);
    const uint64_t right = pattern_match(first.pattern, bytes) +
                           pattern_match(second.pattern, bytes + first.pattern.size);
    free(bytes);
    assert_ok(status);
    assert_int_equal(right, size);
}

/* Of a small range, since a view stays in memory. */
static void view(game_t *game)
{
    const known_t whole = *some_slot(game);
    const uint64_t size = whole.pattern.size % SMALL, offset = whole.pattern.size - size;
    gdrt_future_t *range = submit_range(rt, somewhere(game), whole.future, offset, size);
    assert_ok(gdrt_wait(range, PATIENCE_SECONDS));
    assert_pattern(range, pattern_slice(whole.pattern, offset, size));
    gdrt_release(range);
}

static void await_scans(gdrt_queue_t *scans)
{
    for (;;) {
        gdrt_future_t *scan;
        uint64_t may_be_cancelled;
        assert_ok(gdrt_queue_next(scans, PATIENCE_SECONDS, &scan, &may_be_cancelled));
        if (!scan)
            return;
        const gdrt_status_t status = outcome(scan);
        if (!may_be_cancelled || status != GDRT_ERR_CANCELLED)
            assert_ok(status);
    }
}

static void play(game_t *game)
{
    static void (*const moves[])(game_t *) = {
        append,           append,           chain,   chain, forward, shuffle,      shuffle, hoard,
        put_or_broadcast, put_or_broadcast, scatter, doom,  doom,    cancel_doomed};
    static void (*const waits[])(game_t *) = {get, gather, view};
    for (int i = 0; i < N_MOVES; i++) {
        moves[below(game, COUNT_OF(moves))](game);
        if (below(game, 6) == 0)
            waits[below(game, COUNT_OF(waits))](game);
    }
    cancel_doomed(game);
}

TEST(everything_ends_with_the_right_bytes_and_gives_its_memory_back)
{
    const char *seed = getenv("GDRT_TEST_SEED");
    game_t game = {.seed = scramble(seed ? strtoull(seed, NULL, 10) : 0),
                   .scans = gdrt_queue_new(rt)};
    game.shares = below(&game, 2);
    for (known_t *slot = game.slots; slot < game.slots + N_SLOTS; slot++) {
        slot->pattern = some_pattern(&game);
        slot->future = submit_append(rt, somewhere(&game), slot->pattern, GDRT_MEMORY_DEVICE);
    }
    play(&game);
    for (known_t *slot = game.slots; slot < game.slots + N_SLOTS; slot++)
        assert_result(keep(slot->future), slot->pattern);
    await_scans(game.scans);
    gdrt_queue_free(game.scans);
}

static const struct CMUnitTest tests[] = {
    ENTRY(everything_ends_with_the_right_bytes_and_gives_its_memory_back),
};

const suite_t campaign_suite = {"campaign", tests, COUNT_OF(tests), NULL};
