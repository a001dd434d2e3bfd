#include "device/host/equal_keys.h"

#include "device/host/short_runs.h"

/* One key of some rows. Each is read in a loop of its own, so that its cache misses overlap. */
typedef struct key_rows {
    const source_t *source;
    uint32_t column;
    const uint64_t *references;
} key_rows_t;

static void find_runs(key_rows_t key, size_t count, byte_run_t *restrict runs)
{
    const source_t source = *key.source;
    const value_type_t type = source.relation.types[key.column];
    for (size_t i = 0; i < count; i++) {
        const uint64_t reference = key.references[i];
        runs[i] = value_run(type, source_array(&source, key.column, reference),
                            source_row(&source, reference));
        __builtin_prefetch(runs[i].start);
    }
}

static void compare_runs(key_rows_t a, key_rows_t b, size_t count, bool *restrict equal)
{
    byte_run_t runs[2][BATCH_ROWS];
    find_runs(a, count, runs[0]);
    find_runs(b, count, runs[1]);
    for (size_t i = 0; i < count; i++)
        equal[i] &= runs_equal(runs[0][i], runs[1][i]);
}

static void find_words(key_rows_t key, size_t count, uint64_t *restrict words)
{
    const source_t source = *key.source;
    const value_type_t type = source.relation.types[key.column];
    for (size_t i = 0; i < count; i++) {
        const uint64_t reference = key.references[i];
        words[i] = value_bits(type, source_array(&source, key.column, reference),
                              source_row(&source, reference));
    }
    for (size_t i = 0; type.kind == VALUE_FLOAT && i < count; i++)
        words[i] = float_canonical(words[i], type.width);
}

static void compare_words(key_rows_t a, key_rows_t b, size_t count, bool *restrict equal)
{
    uint64_t words[2][BATCH_ROWS];
    find_words(a, count, words[0]);
    find_words(b, count, words[1]);
    for (size_t i = 0; i < count; i++)
        equal[i] &= words[0][i] == words[1][i];
}

/* word_fold is a bijection of either argument. So if all other keys are equal, as the rows' words
 * are, then so is one key whose type is a word, and that one is not read. */
void equal_keys(const source_t *a, const uint64_t *a_rows, const source_t *b,
                const uint64_t *b_rows, size_t count, bool *equal)
{
    memset(equal, true, count);
    bool may_skip = true;
    for (uint32_t key = 0; key < a->relation.n_keys; key++) {
        const bool is_word = type_is_word(a->relation.types[a->relation.keys[key]]);
        if (is_word && may_skip) {
            may_skip = false;
            continue;
        }
        for (size_t done = 0; done < count; done += BATCH_ROWS) {
            const key_rows_t a_key = {a, a->relation.keys[key], a_rows + done};
            const key_rows_t b_key = {b, b->relation.keys[key], b_rows + done};
            const size_t step = min_u64(count - done, BATCH_ROWS);
            (is_word ? compare_words : compare_runs)(a_key, b_key, step, equal + done);
        }
    }
}
