#include "table/fingerprint.h"

#include "table/cursor.h"

/* A column is hashed as these: the numbers of its null rows, and the others' values and lengths. */
enum { NULLS, VALUES, LENGTHS, STREAMS };
enum { LARGEST_STEP = 64 << 20, WORDS_AT_ONCE = 256 };

struct fingerprint {
    const schema_t *schema;
    uint64_t rows;
    array_t *arrays; /* room to work in */
    key_stream_t *streams[][STREAMS];
};

fingerprint_t *fingerprint_new(const schema_t *schema)
{
    fingerprint_t *print = calloc(1, sizeof *print + schema->n_columns * sizeof *print->streams);
    if (!print)
        return NULL;
    print->schema = schema;
    bool ok = (print->arrays = array_new(schema->n_columns, sizeof *print->arrays));
    for (uint32_t column = 0; column < schema->n_columns; column++)
        for (size_t i = 0; ok && i < STREAMS; i++)
            ok = (print->streams[column][i] = key_stream_new());
    if (ok)
        return print;
    fingerprint_free(print);
    return NULL;
}

void fingerprint_free(fingerprint_t *print)
{
    if (!print)
        return;
    for (uint32_t column = 0; column < print->schema->n_columns; column++)
        for (size_t i = 0; i < STREAMS; i++)
            key_stream_free(print->streams[column][i]);
    free(print->arrays);
    free(print);
}

static bool is_set(const uint8_t *bits, uint64_t row)
{
    return bits[row / 8] >> row % 8 & 1;
}

/* A word for each row: its bit, or its length. */
static void add_words(key_stream_t *stream, value_type_t type, const array_t *array, uint64_t first,
                      uint64_t end)
{
    const uint64_t *offsets = array->values;
    uint64_t words[WORDS_AT_ONCE];
    for (uint64_t row = first, count; row < end; row += count) {
        count = min_u64(WORDS_AT_ONCE, end - row);
        for (uint64_t i = 0; i < count; i++)
            words[i] = type.kind == VALUE_BIT ? is_set(array->values, row + i)
                                              : offsets[row + i + 1] - offsets[row + i];
        key_stream_write(stream, words, count * sizeof *words);
    }
}

/* Rows of which none is null. */
static void add_run(key_stream_t *const *streams, value_type_t type, const array_t *array,
                    uint64_t first, uint64_t end)
{
    const uint64_t *offsets = array->values;
    if (type.kind == VALUE_BIT) {
        add_words(streams[VALUES], type, array, first, end);
    } else if (type.kind == VALUE_BYTES) {
        add_words(streams[LENGTHS], type, array, first, end);
        key_stream_write(streams[VALUES], array->bytes + offsets[first],
                         offsets[end] - offsets[first]);
    } else {
        key_stream_write(streams[VALUES], (const char *)array->values + first * type.width,
                         (end - first) * type.width);
    }
}

static void add_column(fingerprint_t *print, uint32_t column, uint64_t rows)
{
    key_stream_t *const *streams = print->streams[column];
    const value_type_t type = print->schema->types[column];
    const array_t *array = &print->arrays[column];
    uint64_t first = 0;
    for (uint64_t row = 0; array->validity && row < rows; row++) {
        if (is_set(array->validity, row))
            continue;
        const uint64_t number = print->rows + row;
        key_stream_write(streams[NULLS], &number, sizeof number);
        add_run(streams, type, array, first, row);
        first = row + 1;
    }
    add_run(streams, type, array, first, rows);
}

static bool add_next(fingerprint_t *print, store_t *store, cursor_t *cursor, fault_t *fault)
{
    frame_t frame;
    const uint64_t step = min_u64(store_step_size(store, false), LARGEST_STEP);
    object_t *rows = cursor_next(cursor, store, step, false, &frame, fault);
    if (!rows)
        return false;
    frame_slab(print->schema, &frame, rows, print->arrays);
    for (uint32_t column = 0; column < print->schema->n_columns; column++)
        add_column(print, column, frame.rows);
    print->rows += frame.rows;
    object_release(rows);
    return true;
}

bool fingerprint_add(fingerprint_t *print, store_t *store, object_t *partition, fault_t *fault)
{
    cursor_t cursor = {.pile = {.schema = print->schema}};
    bool ok = pile_add(&cursor.pile, partition, fault);
    while (ok && !cursor_is_over(&cursor))
        ok = add_next(print, store, &cursor, fault);
    pile_clear(&cursor.pile);
    return ok;
}

ledger_key_t fingerprint_key(const fingerprint_t *print)
{
    const schema_t *schema = print->schema;
    ledger_key_t key = key_add_bytes(key_begin("rows"), schema->encoded, schema->encoded_size);
    key = key_add_number(key, print->rows);
    for (uint32_t column = 0; column < schema->n_columns; column++)
        for (size_t i = 0; i < STREAMS; i++)
            key = key_add_stream(key, print->streams[column][i]);
    return key;
}
