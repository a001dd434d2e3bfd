/* Maps, chains and broadcasts. */
#include "blend.h"
#include "sabotage.h"
#include "workloads.h"

#include <stdlib.h>
#include <string.h>

/* Layers of tasks. Each reads the one before it in its column, and perhaps one from another. */
typedef struct grid {
    uint64_t seed;
    uint32_t width, depth;
    uint64_t n_words;      /* of each output */
    uint32_t stride;       /* to that other column, or 0 */
    uint64_t shared_words; /* that every task reads too */
    bool task_makes_shared;
} grid_t;

static blend_t blend_at(const grid_t *grid, uint64_t layer, uint64_t column)
{
    return (blend_t){scramble(grid->seed) + layer * grid->width + column, grid->n_words};
}

static blend_t shared_blend(const grid_t *grid)
{
    return (blend_t){grid->seed, grid->shared_words};
}

static uint64_t *solve_grid(const grid_t *grid)
{
    const uint64_t n = grid->n_words;
    uint64_t *shared = blend_of_nothing(shared_blend(grid)), *before = NULL;
    for (uint32_t layer = 0; layer < grid->depth; layer++) {
        uint64_t *now = allocate(grid->width * n, sizeof *now);
        for (uint32_t column = 0; column < grid->width; column++) {
            words_t inputs[MOST_INPUTS];
            uint32_t n_inputs = 0;
            if (layer)
                inputs[n_inputs++] = (words_t){before + column * n, n};
            if (layer && grid->stride)
                inputs[n_inputs++] =
                    (words_t){before + (column + grid->stride) % grid->width * n, n};
            if (grid->shared_words)
                inputs[n_inputs++] = (words_t){shared, grid->shared_words};
            blend_words(blend_at(grid, layer, column), inputs, n_inputs, now + column * n);
        }
        free(before);
        before = now;
    }
    free(shared);
    return before;
}

static gdrt_future_t *submit_shared(gdrt_t *rt, const grid_t *grid)
{
    if (!grid->shared_words)
        return NULL;
    if (grid->task_makes_shared)
        return submit_blend(rt, shared_blend(grid), NULL, 0);
    uint64_t *words = blend_of_nothing(shared_blend(grid));
    gdrt_future_t *shared = gdrt_broadcast(rt, words, grid->shared_words * sizeof *words);
    free(words);
    return shared;
}

static gdrt_future_t **submit_first_layer(gdrt_t *rt, const grid_t *grid, gdrt_future_t *shared)
{
    gdrt_future_t **outputs = allocate(grid->width, sizeof(gdrt_future_t *));
    blend_t *items = allocate(grid->width, sizeof *items);
    for (uint32_t column = 0; column < grid->width; column++)
        items[column] = blend_at(grid, 0, column);
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "blend", .inputs = &shared, .n_inputs = shared != NULL),
             items, sizeof *items, grid->width, outputs);
    free(items);
    return outputs;
}

/* Only the last layer is kept, so a loss has to be made good from far back. */
static gdrt_future_t **submit_grid(gdrt_t *rt, const grid_t *grid)
{
    gdrt_future_t *shared = submit_shared(rt, grid);
    gdrt_future_t **before = submit_first_layer(rt, grid, shared);
    for (uint32_t layer = 1; layer < grid->depth; layer++) {
        gdrt_future_t **now = allocate(grid->width, sizeof(gdrt_future_t *));
        for (uint32_t column = 0; column < grid->width; column++) {
            gdrt_future_t *inputs[MOST_INPUTS] = {before[column]};
            uint32_t n_inputs = 1;
            if (grid->stride)
                inputs[n_inputs++] = before[(column + grid->stride) % grid->width];
            if (shared)
                inputs[n_inputs++] = shared;
            now[column] = submit_blend(rt, blend_at(grid, layer, column), inputs, n_inputs);
        }
        gdrt_release_all(before, grid->width);
        free(before);
        before = now;
    }
    gdrt_release(shared);
    return before;
}

/* In each of the ways that there are to read, by turns. */
static void read_all(gdrt_future_t **futures, size_t count, size_t each, char *out, uint64_t turn)
{
    if (turn % 4 == 0) {
        REQUIRE_OK(gdrt_gather(futures, count, out, count * each));
        return;
    }
    for (size_t i = 0; i < count; i++, out += each) {
        if (turn % 4 == 1) {
            REQUIRE_OK(gdrt_get(futures[i], out, each));
        } else if (turn % 4 == 2) {
            REQUIRE_OK(gdrt_get_into(futures[i], out, each, GDRT_MEMORY_HOST, NULL));
        } else {
            const void *data;
            size_t size;
            REQUIRE_OK(gdrt_view(futures[i], &data, &size));
            REQUIRE(size == each);
            memcpy(out, data, size);
        }
    }
}

static void run_grid(gdrt_t *rt, round_t round, grid_t grid)
{
    const size_t each = grid.n_words * sizeof(uint64_t);
    char *answer = allocate(grid.width, each);
    grid.seed = round.seed;
    sabotage_begin_round(round.number);
    gdrt_future_t **futures = submit_grid(rt, &grid);
    read_all(futures, grid.width, each, answer, draw(round.seed, 0, 4));
    sabotage_end_round();
    gdrt_release_all(futures, grid.width);
    uint64_t *expected = solve_grid(&grid);
    REQUIRE(memcmp(answer, expected, grid.width * each) == 0);
    free(expected);
    free(futures);
    free(answer);
}

void run_small_map(gdrt_t *rt, round_t round)
{
    run_grid(rt, round, (grid_t){.width = 5000, .depth = 1 + draw(round.seed, 1, 2), .n_words = 1});
}

void run_large_map(gdrt_t *rt, round_t round)
{
    const uint64_t n_words = 4 * KIB + draw(round.seed, 1, 100 * KIB);
    run_grid(rt, round, (grid_t){.width = 24, .depth = 2, .n_words = n_words, .stride = 7});
}

void run_chains(gdrt_t *rt, round_t round)
{
    const uint32_t stride = draw(round.seed, 1, 3);
    run_grid(rt, round, (grid_t){.width = 8, .depth = 30, .n_words = 4 * KIB, .stride = stride});
}

void run_broadcast(gdrt_t *rt, round_t round)
{
    run_grid(rt, round,
             (grid_t){.width = 16,
                      .depth = 2,
                      .n_words = KIB,
                      .shared_words = 128 * KIB + draw(round.seed, 1, 384 * KIB),
                      .task_makes_shared = draw(round.seed, 2, 3) == 0});
}
