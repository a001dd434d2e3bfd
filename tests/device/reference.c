#include "reference.h"

#include "check.h"
#include "device/hash.h"

typedef struct keyed_row {
    uint64_t key;
    uint64_t terms;
} keyed_row_t;

/* A row's hash is a mix of one term for each value, which depends on its place in the row. */
static uint64_t row_terms(const sample_t *sample, const slab_t *slab, uint64_t row,
                          uint64_t first_place, bool with_key)
{
    uint64_t terms = 0;
    uint64_t place = first_place;
    for (uint32_t column = 0; column < sample->n_columns; column++)
        if (with_key || column != sample->key)
            terms += sample_mix(sample_value(sample, slab, column, row) + sample_mix(++place));
    return terms;
}

digest_t digest_of(const sample_t *sample)
{
    digest_t digest = {.rows = sample_rows(sample)};
    for (const slab_t *slab = sample->slabs; slab < sample->slabs + sample->n_slabs; slab++)
        for (uint64_t row = 0; row < slab->rows; row++)
            digest.sum += sample_mix(row_terms(sample, slab, row, 0, true));
    return digest;
}

static int compare_keys(const void *a, const void *b)
{
    const uint64_t x = ((const keyed_row_t *)a)->key;
    const uint64_t y = ((const keyed_row_t *)b)->key;
    return (x > y) - (x < y);
}

static keyed_row_t *sorted_rows(const sample_t *sample, uint64_t first_place, bool with_key)
{
    keyed_row_t *rows = must_calloc(sample_rows(sample), sizeof *rows);
    size_t count = 0;
    for (const slab_t *slab = sample->slabs; slab < sample->slabs + sample->n_slabs; slab++)
        for (uint64_t row = 0; row < slab->rows; row++)
            rows[count++] = (keyed_row_t){sample_value(sample, slab, sample->key, row),
                                          row_terms(sample, slab, row, first_place, with_key)};
    qsort(rows, count, sizeof *rows, compare_keys);
    return rows;
}

digest_t reference_join(const sample_t *left, const sample_t *right)
{
    keyed_row_t *lefts = sorted_rows(left, 0, true);
    keyed_row_t *rights = sorted_rows(right, left->n_columns, false);
    const uint64_t n_left = sample_rows(left);
    const uint64_t n_right = sample_rows(right);
    digest_t digest = {0};
    uint64_t first = 0;
    for (uint64_t i = 0; i < n_left; i++) {
        while (first < n_right && rights[first].key < lefts[i].key)
            first++;
        for (uint64_t j = first; j < n_right && rights[j].key == lefts[i].key; j++) {
            digest.rows++;
            digest.sum += sample_mix(lefts[i].terms + rights[j].terms);
        }
    }
    free(lefts);
    free(rights);
    return digest;
}

static uint64_t misplaced_in_slab(const sample_t *partitions, uint32_t index)
{
    const slab_t *slab = &partitions->slabs[index];
    const uint32_t bits = slab->bucket_bits;
    const uint64_t whole[] = {0, slab->rows};
    const uint64_t *starts = bits ? slab->bucket_starts : whole;
    assert_int_equal(starts[0], 0);
    assert_int_equal(starts[1U << bits], slab->rows);

    uint64_t misplaced = 0;
    for (uint32_t bucket = 0; bucket < 1U << bits; bucket++) {
        assert_in_range(starts[bucket + 1], starts[bucket], slab->rows);
        for (uint64_t row = starts[bucket]; row < starts[bucket + 1]; row++) {
            const uint64_t hash = hash_key(sample_value(partitions, slab, partitions->key, row));
            misplaced += hash_range(hash, partitions->n_slabs << bits) != (index << bits) + bucket;
        }
    }
    return misplaced;
}

uint64_t reference_misplaced_rows(const sample_t *partitions)
{
    uint64_t misplaced = 0;
    for (uint32_t i = 0; i < partitions->n_slabs; i++)
        misplaced += misplaced_in_slab(partitions, i);
    return misplaced;
}
