#include "device/host/survey.h"

#include "device/host/rows.h"

enum { MAX_SAMPLES = 8192, ROWS_PER_SAMPLE = 32 };

typedef struct sighting {
    uint64_t word;
    uint64_t times;
} sighting_t;

/* Gives how often the word has now been seen. */
static uint64_t sight(sighting_t *table, uint32_t size, uint64_t word)
{
    uint32_t slot = simd_hash_one(word, SIMD_TABLE_MULTIPLIER, size);
    while (table[slot].times && table[slot].word != word)
        slot = slot + 1 < size ? slot + 1 : 0;
    table[slot].word = word;
    return ++table[slot].times;
}

static void sample_words(const relation_t *input, uint64_t rows, uint64_t *words, uint64_t count)
{
    const source_t source = source_without_buckets(input);
    const slab_t *slab = input->slabs;
    for (uint64_t i = 0, slab_start = 0; i < count; i++) {
        const uint64_t row = survey_row(rows, count, i);
        for (; row - slab_start >= slab->rows; slab++)
            slab_start += slab->rows;
        const batch_t one = {&source, (uint32_t)(slab - input->slabs), row - slab_start, 1};
        batch_copy(&one, WORD_COLUMN, &words[i]);
    }
}

bool survey_distinct_keys(const host_call_t *call, const relation_t *input, uint64_t *guess)
{
    const uint64_t rows = relation_rows(input);
    const uint64_t n_samples = min_u64(MAX_SAMPLES, rows / ROWS_PER_SAMPLE);
    const uint32_t size = 2 * n_samples + 1;
    sighting_t *table = host_scratch(call, size * sizeof *table + n_samples * sizeof(uint64_t));
    if (!table)
        return false;
    memset(table, 0, size * sizeof *table);
    uint64_t *words = (uint64_t *)(table + size);
    sample_words(input, rows, words, n_samples);
    uint64_t at_least[4] = {0}; /* keys that were seen so many times */
    for (uint64_t i = 0; i < n_samples; i++) {
        const uint64_t times = sight(table, size, words[i]);
        at_least[times < 4 ? times : 0]++;
    }
    host_scratch_free(call, table);

    /* Chao's estimator, from the keys seen once and twice. With no repeat at all, nothing bounds
     * their number. */
    const uint64_t once = at_least[1] - at_least[2], twice = at_least[2] - at_least[3];
    *guess = once == n_samples ? rows : min_u64(rows, at_least[1] + once * once / (2 * twice + 2));
    return true;
}
