#include "keyed/data.h"

enum { VALUE_BITS = 24 };

typedef enum purpose { TICKETS, VALUES } purpose_t;

uint64_t keyed_rows(const keyed_shape_t *shape)
{
    return shape->chunks * shape->chunk_rows;
}

static uint64_t ticket_at(const keyed_shape_t *shape, uint64_t position)
{
    return random_permute(random_at(shape->seed, TICKETS), keyed_rows(shape), position);
}

static uint64_t key_of(const keyed_shape_t *shape, uint64_t ticket)
{
    const uint64_t group = ticket % shape->groups;
    return shape->scramble_keys ? random_mix(group) : group;
}

/* In two's complement. */
static uint64_t value_of(const keyed_shape_t *shape, uint64_t ticket)
{
    const uint64_t bits = random_at(random_at(shape->seed, VALUES), ticket);
    return (bits >> (64 - VALUE_BITS)) - (UINT64_C(1) << (VALUE_BITS - 1));
}

void keyed_fill_to_group(const void *given, rows_t rows)
{
    const keyed_shape_t *shape = given;
    for (uint64_t i = 0; i < rows.count; i++) {
        const uint64_t ticket = ticket_at(shape, rows.chunk * shape->chunk_rows + rows.first + i);
        rows.keys[i] = key_of(shape, ticket);
        rows.values[i] = value_of(shape, ticket);
    }
}

void keyed_fill_to_sort(const void *given, rows_t rows)
{
    const keyed_shape_t *shape = given;
    for (uint64_t i = 0; i < rows.count; i++) {
        rows.values[i] = rows.chunk * shape->chunk_rows + rows.first + i;
        rows.keys[i] = key_of(shape, ticket_at(shape, rows.values[i]));
    }
}

digest_t keyed_expected_groups(const keyed_shape_t *shape, uint64_t share)
{
    digest_t digest = {0};
    for (uint64_t group = share; group < shape->groups; group += shape->chunks) {
        uint64_t count = 0, sum = 0;
        for (uint64_t ticket = group; ticket < keyed_rows(shape); ticket += shape->groups) {
            count++;
            sum += value_of(shape, ticket);
        }
        digest = digest_sum(digest, digest_of_row(key_of(shape, group), count, sum));
    }
    return digest;
}

digest_t keyed_expected_rows(const keyed_shape_t *shape, uint64_t chunk)
{
    digest_t digest = {0};
    for (uint64_t row = 0; row < shape->chunk_rows; row++) {
        const uint64_t position = chunk * shape->chunk_rows + row;
        const uint64_t key = key_of(shape, ticket_at(shape, position));
        digest = digest_sum(digest, digest_of_row(key, position, 0));
    }
    return digest;
}
