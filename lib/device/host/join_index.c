#include "device/host/join_index.h"

#include "device/host/equal_keys.h"
#include "device/host/scatter.h"

enum { WORDS, REFERENCES, RECENT_SLOTS = 4096 };

static slab_t *allocate_index(void *owner, uint32_t output, const slab_shape_t *shape,
                              fault_t *fault)
{
    (void)output;
    (void)fault; /* it is the call's */
    index_t *index = owner;
    const size_t words_size = host_padded(shape->rows * index->types[WORDS].width);
    const size_t references_size = host_padded(shape->rows * index->types[REFERENCES].width);
    const size_t starts_size = (((size_t)1 << shape->bucket_bits) + 1) * sizeof(uint64_t);
    char *memory = host_scratch(index->call, words_size + references_size + starts_size);
    if (!memory)
        return NULL;
    index->columns[WORDS].values = memory;
    index->columns[REFERENCES].values = memory + words_size;
    index->slab = (slab_t){shape->rows, index->columns, shape->bucket_bits,
                           (uint64_t *)(memory + words_size + references_size)};
    return &index->slab;
}

bool index_make(index_t *index, const host_call_t *call, row_range_t rows, uint32_t bits)
{
    static const uint32_t key = WORDS;
    *index = (index_t){
        .call = call,
        .indexed = rows.source,
        .source = {.relation = {&index->slab, 1, 2, index->types, 1, &key},
                   .bucket_bits = bits,
                   .is_index = true,
                   .words_are_keys = true,
                   .key_is_plain = true},
        .types = {{VALUE_UNSIGNED, source_width(rows.source, WORD_COLUMN)},
                  {VALUE_UNSIGNED, source_width(rows.source, REFERENCE_COLUMN)}},
    };
    const scatter_spec_t spec = {.input = rows,
                                 .n_outputs = 1,
                                 .bucket_bits = bits,
                                 .multiplier = SIMD_INDEX_MULTIPLIER,
                                 .drop_null_keys = true,
                                 .make_index = true,
                                 .make_output = allocate_index,
                                 .owner = index};
    return scatter_rows(call, &spec);
}

void index_free(const index_t *index)
{
    if (index->slab.rows > 0)
        host_scratch_free(index->call, index->columns[WORDS].values);
}

static uint64_t load(const index_t *index, unsigned column, uint64_t row)
{
    return column_load(index->types[column].width, index->columns[column].values, row);
}

static bool same_key(const index_t *index, uint64_t a, uint64_t b)
{
    const uint64_t references[] = {load(index, REFERENCES, a), load(index, REFERENCES, b)};
    bool equal = load(index, WORDS, a) == load(index, WORDS, b);
    if (equal && !index->indexed->words_are_keys)
        equal_keys(index->indexed, &references[0], index->indexed, &references[1], 1, &equal);
    return equal;
}

/* Only the keys of the rows that were kept most recently are remembered. */
uint64_t index_thin_out(const index_t *index, uint32_t bucket)
{
    const uint64_t start = index->slab.bucket_starts[bucket];
    uint64_t recent[RECENT_SLOTS] = {0}; /* rows, from 1 */
    uint64_t end = start;
    for (uint64_t row = start; row < index->slab.bucket_starts[bucket + 1]; row++) {
        uint32_t slot = simd_hash_one(load(index, WORDS, row), SIMD_TABLE_MULTIPLIER, RECENT_SLOTS);
        while (recent[slot] && !same_key(index, recent[slot] - 1, row))
            slot = (slot + 1) % RECENT_SLOTS;
        if (recent[slot])
            continue;
        for (unsigned column = WORDS; column <= REFERENCES; column++)
            column_store(index->types[column].width, index->columns[column].values, end,
                         load(index, column, row));
        recent[slot] = ++end;
        if ((end - start) % (RECENT_SLOTS / 2) == 0)
            memset(recent, 0, sizeof recent);
    }
    return end - start;
}
