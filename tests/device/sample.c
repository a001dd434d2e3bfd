#include "sample.h"

#include "check.h"
#include "sample_values.h"

enum { DEFAULT_NULL_PERCENT = 15, MAX_DRAWS = 100000 };

typedef struct maker {
    sample_spec_t spec; /* with its defaults filled in */
    sample_t sample;
    bool nullable[SAMPLE_MAX_COLUMNS];
    bool is_key[SAMPLE_MAX_COLUMNS];
    bool slab_has_nulls;
    uint64_t random;
    uint64_t rows_made;
    uint64_t hot_rank;
} maker_t;

/* A row's keys. */
typedef struct draw {
    uint64_t rank;
    uint32_t nulls; /* a bit for each key */
} draw_t;

static uint64_t next_random(maker_t *maker)
{
    return sample_mix(++maker->random);
}

static void parse_types(maker_t *maker)
{
    static const char letters[] = "iufbos"; /* in the order of value_kind_t */
    sample_t *sample = &maker->sample;
    for (const char *at = maker->spec.types; *at; at += strspn(at, "? ")) {
        const char *letter = strchr(letters, *at++);
        if (!letter || sample->n_columns == SAMPLE_MAX_COLUMNS)
            abort();
        const size_t digits = strspn(at, "0123456789");
        const uint32_t width = digits ? (uint32_t)strtoul(at, NULL, 10) : 0;
        at += digits;
        maker->nullable[sample->n_columns] = *at == '?';
        sample->types[sample->n_columns++] = (value_type_t){(uint32_t)(letter - letters), width};
    }
}

static void parse_keys(maker_t *maker)
{
    sample_t *sample = &maker->sample;
    char *end = NULL;
    for (const char *at = maker->spec.keys; *at; at = end) {
        const uint32_t column = (uint32_t)strtoul(at, &end, 10);
        if (end == at || column >= sample->n_columns || sample->n_keys == KERNEL_MAX_KEYS)
            abort();
        maker->is_key[column] = true;
        sample->keys[sample->n_keys++] = column;
    }
}

static bool draw_null(maker_t *maker, uint32_t column)
{
    return maker->nullable[column] && maker->slab_has_nulls &&
           next_random(maker) % 100 < maker->spec.null_percent;
}

static cell_t key_cell(maker_t *maker, draw_t draw, uint32_t key, uint8_t *buffer)
{
    const value_type_t type = maker->sample.types[maker->sample.keys[key]];
    const uint64_t noise = next_random(maker);
    const bool is_null = draw.nulls >> key & 1;
    if (is_null && noise % 2) /* the others hold what could be mistaken for a key */
        return (cell_t){buffer, sample_random_value(type, sample_mix(noise), buffer), true};
    const uint64_t rank = draw.rank >> 2 * key & (key + 1 < maker->sample.n_keys ? 3 : UINT64_MAX);
    return (cell_t){buffer, sample_key_value(&maker->spec, type, rank, noise, buffer), is_null};
}

static cell_t other_cell(maker_t *maker, uint32_t column, uint8_t *buffer)
{
    const value_type_t type = maker->sample.types[column];
    const bool is_null = draw_null(maker, column);
    const uint64_t noise = next_random(maker);
    if (is_null || maker->spec.value_range == 0)
        return (cell_t){buffer, sample_random_value(type, noise, buffer), is_null};
    return (cell_t){buffer, sample_small_value(type, noise % maker->spec.value_range, buffer),
                    false};
}

static bool in_partition(maker_t *maker, draw_t draw)
{
    const uint32_t n = maker->spec.n_partitions;
    uint64_t word = 0;
    for (uint32_t key = 0; n > 1 && key < maker->sample.n_keys; key++) {
        _Alignas(uint64_t) uint8_t buffer[SAMPLE_MAX_VALUE_SIZE];
        const value_type_t type = maker->sample.types[maker->sample.keys[key]];
        const cell_t cell = key_cell(maker, draw, key, buffer);
        uint64_t offsets[] = {0, cell.size};
        uint8_t validity = !cell.is_null;
        const array_t array = {type.kind == VALUE_BYTES ? (void *)offsets : buffer, &validity,
                               buffer, cell.size};
        word = word_fold(word, value_word(type, &array, 0));
    }
    return n < 2 || hash_range(hash_key(word), n) == n - 2;
}

static draw_t draw_keys(maker_t *maker)
{
    const sample_spec_t *spec = &maker->spec;
    const uint64_t row = maker->rows_made++;
    if (row < spec->hot_rows || (spec->hot_percent && next_random(maker) % 100 < spec->hot_percent))
        return (draw_t){maker->hot_rank, 0};
    for (uint64_t i = 0; i < MAX_DRAWS; i++) {
        draw_t draw = {(spec->consecutive ? row + i : next_random(maker)) % spec->key_range, 0};
        for (uint32_t key = 0; key < maker->sample.n_keys; key++)
            draw.nulls |= (uint32_t)draw_null(maker, maker->sample.keys[key]) << key;
        if (in_partition(maker, draw))
            return draw;
    }
    abort(); /* no key in the range belongs to the partition */
}

static slab_t draw_slab(maker_t *maker, uint64_t rows)
{
    const sample_t *sample = &maker->sample;
    slab_t slab = sample_new_slab(sample, rows);
    uint8_t buffer[SAMPLE_MAX_VALUE_SIZE];
    for (uint64_t row = 0; row < rows; row++) {
        const draw_t draw = draw_keys(maker);
        for (uint32_t key = 0; key < sample->n_keys; key++)
            sample_append(sample, &slab, sample->keys[key], row,
                          key_cell(maker, draw, key, buffer));
        for (uint32_t column = 0; column < sample->n_columns; column++)
            if (!maker->is_key[column])
                sample_append(sample, &slab, column, row, other_cell(maker, column, buffer));
    }
    return slab;
}

static void group_by_bucket(const maker_t *maker, slab_t *slab, uint32_t bits)
{
    sample_t view = maker->sample;
    view.slabs = slab;
    view.n_slabs = 1;
    const uint32_t n_buckets = 1U << bits;
    uint32_t *buckets = must_calloc(slab->rows, sizeof *buckets);
    uint64_t *starts = must_calloc(n_buckets + 2, sizeof *starts);
    uint64_t *order = must_calloc(slab->rows, sizeof *order);
    for (uint64_t row = 0; row < slab->rows; row++) {
        const uint64_t word = row_word(view.types, slab->columns, view.keys, view.n_keys, row);
        buckets[row] = hash_range(hash_key(word), maker->spec.n_partitions << bits) % n_buckets;
        starts[buckets[row] + 2]++;
    }
    for (uint32_t bucket = 0; bucket < n_buckets; bucket++)
        starts[bucket + 2] += starts[bucket + 1];
    for (uint64_t row = 0; row < slab->rows; row++)
        order[starts[buckets[row] + 1]++] = row;

    const sample_t grouped = sample_take(&view, order, slab->rows);
    sample_free_slab(&view, slab);
    *slab = (slab_t){slab->rows, grouped.slabs->columns, bits, starts};
    free(grouped.slabs);
    free(order);
    free(buckets);
}

static uint64_t draw_slab_rows(maker_t *maker, uint32_t index)
{
    const uint64_t rows_left = maker->spec.rows - maker->rows_made;
    if (index + 1 == maker->sample.n_slabs)
        return rows_left;
    if (index % 5 == 2)
        return 0;
    const uint64_t even_share = rows_left / (maker->sample.n_slabs - index);
    return even_share / 2 + next_random(maker) % (even_share + 1);
}

static uint32_t slab_bucket_bits(const sample_spec_t *spec, uint32_t index)
{
    if (!spec->bucket_bits)
        return 0;
    const char digit[] = {spec->bucket_bits[index % strlen(spec->bucket_bits)], '\0'};
    return (uint32_t)strtoul(digit, NULL, 16);
}

static sample_spec_t with_defaults(sample_spec_t spec)
{
    spec.types = spec.types ? spec.types : "i8 i8";
    spec.keys = spec.keys ? spec.keys : "0";
    spec.null_percent = spec.null_percent ? spec.null_percent : DEFAULT_NULL_PERCENT;
    spec.key_range = spec.key_range ? spec.key_range : spec.rows;
    spec.n_slabs = spec.n_slabs ? spec.n_slabs : 1;
    spec.n_partitions = spec.n_partitions ? spec.n_partitions : 1;
    return spec;
}

sample_t sample_make(const sample_spec_t *spec, uint64_t seed)
{
    maker_t maker = {.spec = with_defaults(*spec), .random = sample_mix(seed)};
    parse_types(&maker);
    parse_keys(&maker);
    maker.hot_rank = 1 + spec->hot_offset;
    while ((spec->hot_rows || spec->hot_percent) &&
           !in_partition(&maker, (draw_t){maker.hot_rank, 0}))
        maker.hot_rank++;

    maker.sample.n_slabs = maker.spec.n_slabs;
    maker.sample.slabs = must_calloc(maker.sample.n_slabs, sizeof(slab_t));
    for (uint32_t i = 0; i < maker.sample.n_slabs; i++) {
        maker.slab_has_nulls = i % 3 != 1;
        maker.sample.slabs[i] = draw_slab(&maker, draw_slab_rows(&maker, i));
        if (slab_bucket_bits(spec, i) > 0)
            group_by_bucket(&maker, &maker.sample.slabs[i], slab_bucket_bits(spec, i));
    }
    return maker.sample;
}
