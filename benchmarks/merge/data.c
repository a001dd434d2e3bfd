#include "merge/data.h"

#include "harness/key_text.h"

#include "base/memory.h"

/* What each independent permutation decides. */
typedef enum purpose { BUILD_ORDER, BUILD_PAYLOAD, OTHER_ORDER, OTHER_PAYLOAD, MATCHES } purpose_t;

/* A chunk of the other table. Before its rows are put in random order, each has a slot: first
 * `matches` slots for each build chunk in turn, then those of the consecutive keys. */
typedef struct other_chunk {
    const merge_shape_t *shape;
    uint64_t index;
    uint64_t window;  /* s */
    uint64_t matches; /* u */
} other_chunk_t;

static uint64_t seed_for(const merge_shape_t *shape, purpose_t purpose, uint64_t chunk)
{
    return random_at(random_at(shape->seed, purpose), chunk);
}

static uint64_t stored_key(const merge_shape_t *shape, uint64_t key)
{
    return shape->scramble_keys ? random_mix(key) : key;
}

static uint64_t build_payload(const merge_shape_t *shape, uint64_t key)
{
    const uint64_t rows = shape->chunk_rows;
    return random_permute(seed_for(shape, BUILD_PAYLOAD, key / rows), rows, key % rows);
}

void merge_fill_build(const void *given, rows_t rows)
{
    const merge_shape_t *shape = given;
    const uint64_t n_keys = shape->build_chunks * shape->chunk_rows;
    const uint64_t order = seed_for(shape, BUILD_ORDER, 0);
    for (uint64_t i = 0; i < rows.count; i++) {
        const uint64_t position = rows.chunk * shape->chunk_rows + rows.first + i;
        const uint64_t key =
            shape->redistribute ? random_permute(order, n_keys, position) : position;
        rows.keys[i] = stored_key(shape, key);
        rows.values[i] = build_payload(shape, key);
    }
}

static other_chunk_t describe_other(const merge_shape_t *shape, uint64_t index)
{
    other_chunk_t chunk = {shape, index, .window = shape->chunk_rows / shape->other_chunks};
    if (shape->match_fraction > 0)
        chunk.matches = max_u64((uint64_t)((double)chunk.window * shape->match_fraction), 1);
    return chunk;
}

static uint64_t other_key(const other_chunk_t *chunk, uint64_t slot)
{
    const merge_shape_t *shape = chunk->shape;
    const uint64_t drawn_slots = shape->other_chunks * chunk->matches;
    if (!chunk->matches || slot >= drawn_slots)
        return (shape->other_chunks + chunk->index) * shape->chunk_rows + (slot - drawn_slots);
    const uint64_t build_chunk = slot / chunk->matches;
    const uint64_t draw = random_at(seed_for(shape, MATCHES, chunk->index), build_chunk);
    return build_chunk * shape->chunk_rows + chunk->index * chunk->window +
           random_permute(draw, chunk->window, slot % chunk->matches);
}

static uint64_t other_payload(const other_chunk_t *chunk, uint64_t slot)
{
    return random_permute(seed_for(chunk->shape, OTHER_PAYLOAD, chunk->index),
                          chunk->shape->chunk_rows, slot);
}

void merge_fill_other(const void *given, rows_t rows)
{
    const merge_shape_t *shape = given;
    const other_chunk_t other = describe_other(shape, rows.chunk);
    const uint64_t order = seed_for(shape, OTHER_ORDER, rows.chunk);
    for (uint64_t i = 0; i < rows.count; i++) {
        const uint64_t slot = random_permute(order, shape->chunk_rows, rows.first + i);
        rows.keys[i] = stored_key(shape, other_key(&other, slot));
        rows.values[i] = other_payload(&other, slot);
    }
}

uint64_t merge_input_bytes(const merge_shape_t *shape)
{
    /* A string has an offset, where a number has its value. */
    const uint64_t row_bytes = 2 * sizeof(int64_t) + (shape->string_keys ? KEY_TEXT_MEAN : 0);
    return row_bytes * shape->chunk_rows * (shape->build_chunks + shape->other_chunks);
}

uint64_t merge_result_rows(const merge_shape_t *shape)
{
    const uint64_t drawn_per_chunk = shape->other_chunks * describe_other(shape, 0).matches;
    const uint64_t shared_chunks = min_u64(shape->build_chunks, shape->other_chunks);
    /* Build chunks beyond the other table's count hold the consecutive keys, too. */
    const uint64_t extra_chunks = min_u64(shape->build_chunks - shared_chunks, shape->other_chunks);
    return shared_chunks * drawn_per_chunk + extra_chunks * (shape->chunk_rows - drawn_per_chunk);
}

digest_t merge_expected_digest(const merge_shape_t *shape, uint64_t other_chunk)
{
    const other_chunk_t other = describe_other(shape, other_chunk);
    digest_t digest = {0};
    for (uint64_t slot = 0; slot < shape->chunk_rows; slot++) {
        const uint64_t key = other_key(&other, slot);
        if (key < shape->build_chunks * shape->chunk_rows)
            digest =
                digest_sum(digest, digest_of_row(stored_key(shape, key), build_payload(shape, key),
                                                 other_payload(&other, slot)));
    }
    return digest;
}
