#include "reference.h"

#include "check.h"
#include "device/salt.h"

#include <inttypes.h>
#include <math.h>

#define NULL_HASH UINT64_C(0x1234567)

/* A row's hash is a mix of one term for each value, which depends on its place in the row. */
typedef struct keyed_row {
    uint64_t key; /* a hash, long enough to stand for the keys themselves */
    bool has_null_key;
    bool matched;
    uint64_t terms;         /* in a pair */
    uint64_t lone_terms;    /* without the other side */
    struct keyed_row *next; /* with the same key */
} keyed_row_t;

static uint64_t hash_bits(cell_t cell)
{
    if (cell.is_null)
        return NULL_HASH;
    uint64_t hash = (cell.size + 1) * UINT64_C(0xd1342543de82ef95);
    uint64_t done = 0;
    for (; done + 8 <= cell.size; done += 8)
        hash = sample_mix(hash ^ load_unaligned(cell.bytes + done, 8)) + 1;
    uint64_t rest = 0;
    for (; done < cell.size; done++)
        rest = rest << 8 | cell.bytes[done];
    return hash + rest;
}

static uint64_t hash_value(value_type_t type, cell_t cell)
{
    if (cell.is_null || type.kind != VALUE_FLOAT)
        return hash_bits(cell);
    double value = reference_float(cell);
    value = isnan(value) ? NAN : value == 0 ? 0 : value;
    return hash_bits((cell_t){(const uint8_t *)&value, sizeof value, false});
}

static uint64_t term(uint64_t hash, uint64_t place)
{
    return sample_mix(hash + (place + 1) * UINT64_C(0x2545f4914f6cdd1d));
}

static bool has_null_key(const sample_t *sample, const slab_t *slab, uint64_t row)
{
    for (uint32_t key = 0; key < sample->n_keys; key++)
        if (value_is_null(&slab->columns[sample->keys[key]], row))
            return true;
    return false;
}

static uint64_t row_terms(const sample_t *sample, const slab_t *slab, uint64_t row, bool by_value)
{
    uint64_t terms = 0;
    for (uint32_t column = 0; column < sample->n_columns; column++) {
        const cell_t cell = sample_cell(sample, slab, column, row);
        terms += term(by_value ? hash_value(sample->types[column], cell) : hash_bits(cell), column);
    }
    return terms;
}

static void digest_add(digest_t *digest, uint64_t terms)
{
    digest->rows++;
    digest->sum += sample_mix(terms);
}

static digest_t digest_rows(const sample_t *sample, bool by_value, bool with_null_keys)
{
    digest_t digest = {0};
    for (uint32_t i = 0; i < sample->n_slabs; i++)
        for (uint64_t row = 0; row < sample->slabs[i].rows; row++)
            if (with_null_keys || !has_null_key(sample, &sample->slabs[i], row))
                digest_add(&digest, row_terms(sample, &sample->slabs[i], row, by_value));
    return digest;
}

digest_t digest_of(const sample_t *sample)
{
    return digest_rows(sample, false, true);
}

digest_t digest_of_values(const sample_t *sample)
{
    return digest_rows(sample, true, true);
}

digest_t digest_without_null_keys(const sample_t *sample)
{
    return digest_rows(sample, false, false);
}

void assert_same_digest(const char *label, digest_t found, digest_t expected)
{
    if (found.rows != expected.rows || found.sum != expected.sum)
        fail_msg("%s: %" PRIu64 " rows for %" PRIu64 ", with %s values", label, found.rows,
                 expected.rows, found.sum == expected.sum ? "the right" : "wrong");
}

static bool same_bits(cell_t a, cell_t b)
{
    if (a.is_null || b.is_null)
        return a.is_null == b.is_null;
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

void assert_same_rows(const char *label, const sample_t *found, const sample_t *expected)
{
    const uint64_t rows = sample_rows(expected);
    if (sample_rows(found) != rows || found->n_columns != expected->n_columns)
        fail_msg("%s: %" PRIu64 " rows of %u columns, for %" PRIu64 " of %u", label,
                 sample_rows(found), found->n_columns, rows, expected->n_columns);
    const slab_t *a = found->slabs, *b = expected->slabs;
    for (uint64_t row = 0, a_row = 0, b_row = 0; row < rows; row++, a_row++, b_row++) {
        for (; a_row == a->rows; a_row = 0)
            a++;
        for (; b_row == b->rows; b_row = 0)
            b++;
        for (uint32_t column = 0; column < found->n_columns; column++)
            if (!same_bits(sample_cell(found, a, column, a_row),
                           sample_cell(expected, b, column, b_row)))
                fail_msg("%s: row %" PRIu64 " of %" PRIu64 " is wrong in column %u", label, row,
                         rows, column);
    }
}

/* Which of its keys a column is, or n_keys. */
static uint32_t key_index(const sample_t *sample, uint32_t column)
{
    uint32_t key = 0;
    while (key < sample->n_keys && sample->keys[key] != column)
        key++;
    return key;
}

static void add_left_terms(keyed_row_t *keyed, const sample_t *left, const sample_t *right,
                           const slab_t *slab, uint64_t row)
{
    keyed->terms = keyed->lone_terms = row_terms(left, slab, row, false);
    for (uint32_t i = 0; i < right->n_columns - right->n_keys; i++)
        keyed->lone_terms += term(NULL_HASH, left->n_columns + i);
}

static void add_right_terms(keyed_row_t *keyed, const sample_t *left, const sample_t *right,
                            const slab_t *slab, uint64_t row)
{
    uint32_t place = left->n_columns;
    for (uint32_t column = 0; column < right->n_columns; column++)
        if (key_index(right, column) == right->n_keys)
            keyed->terms += term(hash_bits(sample_cell(right, slab, column, row)), place++);
    keyed->lone_terms = keyed->terms;
    for (uint32_t column = 0; column < left->n_columns; column++) {
        const uint32_t key = key_index(left, column);
        const uint64_t hash = key < left->n_keys
                                  ? hash_bits(sample_cell(right, slab, right->keys[key], row))
                                  : NULL_HASH;
        keyed->lone_terms += term(hash, column);
    }
}

static keyed_row_t *keyed_rows(const sample_t *left, const sample_t *right, bool of_left)
{
    const sample_t *side = of_left ? left : right;
    keyed_row_t *rows = must_calloc(sample_rows(side), sizeof *rows);
    keyed_row_t *keyed = rows;
    for (uint32_t i = 0; i < side->n_slabs; i++)
        for (uint64_t row = 0; row < side->slabs[i].rows; row++, keyed++) {
            const slab_t *slab = &side->slabs[i];
            for (uint32_t key = 0; key < side->n_keys; key++) {
                const cell_t cell = sample_cell(side, slab, side->keys[key], row);
                keyed->key += term(hash_value(side->types[side->keys[key]], cell), key);
            }
            keyed->has_null_key = has_null_key(side, slab, row);
            (of_left ? add_left_terms : add_right_terms)(keyed, left, right, slab, row);
        }
    return rows;
}

typedef struct key_list {
    keyed_row_t *first;
} key_list_t;

/* Finds a key's list, or an empty one for it. */
static key_list_t *find_list(key_list_t *lists, uint64_t n_lists, uint64_t key)
{
    uint64_t i = key % n_lists;
    while (lists[i].first && lists[i].first->key != key)
        i = (i + 1) % n_lists;
    return &lists[i];
}

static void add_left_row(digest_t *digest, const keyed_row_t *row, keyed_row_t *match,
                         join_type_t type)
{
    if (type == (match ? JOIN_SEMI : JOIN_ANTI))
        digest_add(digest, row->terms);
    if (!match && (type == JOIN_LEFT || type == JOIN_FULL))
        digest_add(digest, row->lone_terms);
    for (; match && type != JOIN_SEMI && type != JOIN_ANTI; match = match->next) {
        digest_add(digest, row->terms + match->terms);
        match->matched = true;
    }
}

digest_t reference_join(const sample_t *left, const sample_t *right, join_type_t type)
{
    keyed_row_t *lefts = keyed_rows(left, right, true);
    keyed_row_t *rights = keyed_rows(left, right, false);
    const uint64_t n_left = sample_rows(left), n_right = sample_rows(right);
    const uint64_t n_lists = 4 * n_right | 1;
    key_list_t *lists = must_calloc(n_lists, sizeof *lists);
    for (keyed_row_t *row = rights; row < rights + n_right; row++) {
        key_list_t *list = find_list(lists, n_lists, row->key);
        row->next = list->first;
        list->first = row;
    }
    digest_t digest = {0};
    for (const keyed_row_t *row = lefts; row < lefts + n_left; row++)
        add_left_row(&digest, row,
                     row->has_null_key ? NULL : find_list(lists, n_lists, row->key)->first, type);
    for (const keyed_row_t *row = rights; row < rights + n_right; row++)
        if (!row->matched && (type == JOIN_RIGHT || type == JOIN_FULL))
            digest_add(&digest, row->lone_terms);
    free(lists);
    free(lefts);
    free(rights);
    return digest;
}

static uint64_t misplaced_in_slab(const sample_t *partitions, uint32_t index, uint32_t salt)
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
            const uint64_t word = row_word(partitions->types, slab->columns, partitions->keys,
                                           partitions->n_keys, row);
            const uint64_t hash = salt ? hash_key_by(word, salt_multiplier(salt)) : hash_key(word);
            misplaced += hash_range(hash, partitions->n_slabs << bits) != (index << bits) + bucket;
        }
    }
    return misplaced;
}

uint64_t reference_misplaced_rows(const sample_t *partitions, uint32_t salt)
{
    uint64_t misplaced = 0;
    for (uint32_t i = 0; i < partitions->n_slabs; i++)
        misplaced += misplaced_in_slab(partitions, i, salt);
    return misplaced;
}
