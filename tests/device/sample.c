#include "sample.h"

#include "check.h"
#include "device/hash.h"

#include <string.h>

uint64_t sample_mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static uint64_t next_random(uint64_t *state)
{
    return sample_mix(++*state);
}

uint64_t sample_value(const sample_t *sample, const slab_t *slab, uint32_t column, uint64_t row)
{
    const void *values = slab->columns[column];
    switch (sample->widths[column]) {
    case 1:
        return ((const uint8_t *)values)[row];
    case 2:
        return ((const uint16_t *)values)[row];
    case 4:
        return ((const uint32_t *)values)[row];
    default:
        return ((const uint64_t *)values)[row];
    }
}

static void store_value(void *values, unsigned width, uint64_t row, uint64_t value)
{
    switch (width) {
    case 1:
        ((uint8_t *)values)[row] = (uint8_t)value;
        break;
    case 2:
        ((uint16_t *)values)[row] = (uint16_t)value;
        break;
    case 4:
        ((uint32_t *)values)[row] = (uint32_t)value;
        break;
    default:
        ((uint64_t *)values)[row] = value;
    }
}

static uint64_t key_with_rank(const sample_spec_t *spec, unsigned width, uint64_t rank)
{
    const uint64_t all = UINT64_MAX >> (64 - 8 * width);
    const uint64_t extremes[] = {0, 1, all, all - 1, all / 2, all / 2 + 1, all >> 4 * width};
    if (spec->extreme_keys)
        return extremes[rank % (sizeof extremes / sizeof *extremes)];
    return (spec->scrambled ? sample_mix(rank) : rank) & all;
}

static bool in_partition(const sample_spec_t *spec, uint64_t key)
{
    const uint32_t n = spec->n_partitions;
    return n < 2 || hash_range(hash_key(key), n) == n - 2;
}

static uint64_t hot_key(const sample_spec_t *spec, unsigned width)
{
    uint64_t rank = 1 + spec->hot_offset;
    while (!in_partition(spec, key_with_rank(spec, width, rank)))
        rank++;
    return key_with_rank(spec, width, rank);
}

static uint64_t *draw_keys(const sample_spec_t *spec, unsigned width, uint64_t *random)
{
    const uint64_t range = spec->key_range ? spec->key_range : spec->rows;
    const uint64_t hot = hot_key(spec, width);
    uint64_t *keys = must_calloc(spec->rows, sizeof *keys);
    for (uint64_t row = 0; row < spec->rows; row++) {
        do
            keys[row] = key_with_rank(spec, width, next_random(random) % range);
        while (!in_partition(spec, keys[row]));
        if (row < spec->hot_rows || next_random(random) % 100 < spec->hot_percent)
            keys[row] = hot;
    }
    return keys;
}

static uint32_t bucket_of(const slab_t *slab, uint32_t n_partitions, uint64_t key)
{
    const uint32_t n_buckets = 1U << slab->bucket_bits;
    return hash_range(hash_key(key), n_partitions * n_buckets) % n_buckets;
}

/* Stores the keys, grouped by bucket. */
static void fill_keys(const sample_t *sample, slab_t *slab, const uint64_t *keys,
                      uint32_t n_partitions)
{
    const uint32_t n_buckets = 1U << slab->bucket_bits;
    uint64_t *starts = must_calloc(n_buckets + 2, sizeof *starts);
    for (uint64_t row = 0; row < slab->rows; row++)
        starts[bucket_of(slab, n_partitions, keys[row]) + 2]++;
    for (uint32_t bucket = 0; bucket < n_buckets; bucket++)
        starts[bucket + 2] += starts[bucket + 1];
    for (uint64_t row = 0; row < slab->rows; row++)
        store_value(slab->columns[sample->key], sample->widths[sample->key],
                    starts[bucket_of(slab, n_partitions, keys[row]) + 1]++, keys[row]);
    if (slab->bucket_bits)
        slab->bucket_starts = starts;
    else
        free(starts);
}

static void fill_at_random(const sample_t *sample, slab_t *slab, uint64_t *random)
{
    slab->columns = must_calloc(sample->n_columns, sizeof *slab->columns);
    for (uint32_t column = 0; column < sample->n_columns; column++) {
        slab->columns[column] = must_calloc(slab->rows, sample->widths[column]);
        for (uint64_t row = 0; row < slab->rows; row++)
            store_value(slab->columns[column], sample->widths[column], row, next_random(random));
    }
}

static uint64_t draw_slab_rows(uint32_t index, uint32_t n_slabs, uint64_t rows_left,
                               uint64_t *random)
{
    if (index + 1 == n_slabs)
        return rows_left;
    if (index % 5 == 2)
        return 0;
    const uint64_t even_share = rows_left / (n_slabs - index);
    return even_share / 2 + next_random(random) % (even_share + 1);
}

static uint32_t slab_bucket_bits(const sample_spec_t *spec, uint32_t index)
{
    if (!spec->bucket_bits)
        return 0;
    const char digit[] = {spec->bucket_bits[index % strlen(spec->bucket_bits)], '\0'};
    return (uint32_t)strtoul(digit, NULL, 16);
}

sample_t sample_make(const sample_spec_t *spec, uint64_t seed)
{
    sample_t sample = {.n_slabs = spec->n_slabs ? spec->n_slabs : 1, .key = spec->key};
    for (const char *digit = spec->widths ? spec->widths : "88"; *digit; digit++)
        sample.widths[sample.n_columns++] = (uint8_t)(*digit - '0');
    if (sample.key >= sample.n_columns || sample.widths[sample.key] == 0)
        abort();
    sample.slabs = must_calloc(sample.n_slabs, sizeof *sample.slabs);

    uint64_t random = sample_mix(seed);
    uint64_t *keys = draw_keys(spec, sample.widths[sample.key], &random);
    uint64_t used = 0;
    for (uint32_t i = 0; i < sample.n_slabs; i++) {
        slab_t *slab = &sample.slabs[i];
        slab->rows = draw_slab_rows(i, sample.n_slabs, spec->rows - used, &random);
        slab->bucket_bits = slab_bucket_bits(spec, i);
        fill_at_random(&sample, slab, &random);
        fill_keys(&sample, slab, keys + used, spec->n_partitions ? spec->n_partitions : 1);
        used += slab->rows;
    }
    free(keys);
    return sample;
}

void sample_free(sample_t *sample)
{
    for (uint32_t i = 0; i < sample->n_slabs; i++) {
        slab_t *slab = &sample->slabs[i];
        for (uint32_t column = 0; slab->columns && column < sample->n_columns; column++)
            free(slab->columns[column]);
        free(slab->columns);
        free(slab->bucket_starts);
    }
    free(sample->slabs);
}

uint64_t sample_rows(const sample_t *sample)
{
    uint64_t rows = 0;
    for (uint32_t i = 0; i < sample->n_slabs; i++)
        rows += sample->slabs[i].rows;
    return rows;
}
