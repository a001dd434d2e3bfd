/* Decoding Arrow's dictionaries. Every batch may have another, so their indexes are no keys. */
#include "table/arrow/columns.h"
#include "table/bitmap.h"

#define NO_ENTRY UINT64_MAX

/* All in host memory. */
typedef struct encoded {
    value_type_t index_type, type;
    array_t indexes, entries;
    uint64_t rows, n_entries;
} encoded_t;

static uint64_t index_at(const encoded_t *encoded, uint64_t row)
{
    const value_type_t type = encoded->index_type;
    const uint64_t bits = value_bits(type, &encoded->indexes, row);
    const uint64_t sign = type.kind == VALUE_SIGNED && type.width ? sign_bit(type.width) : 0;
    return (bits ^ sign) - sign;
}

static bool check_indexes(const encoded_t *encoded, fault_t *fault)
{
    for (uint64_t row = 0; row < encoded->rows; row++)
        if (!value_is_null(&encoded->indexes, row) && index_at(encoded, row) >= encoded->n_entries)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "it has index %lld into a dictionary of %llu entries",
                        (long long)index_at(encoded, row), (unsigned long long)encoded->n_entries);
    return true;
}

/* NO_ENTRY for a null, in either place. */
static uint64_t entry_at(const encoded_t *encoded, uint64_t row)
{
    if (value_is_null(&encoded->indexes, row))
        return NO_ENTRY;
    const uint64_t entry = index_at(encoded, row);
    return value_is_null(&encoded->entries, entry) ? NO_ENTRY : entry;
}

static byte_run_t run_at(const void *source, uint64_t row)
{
    const encoded_t *encoded = source;
    const uint64_t entry = entry_at(encoded, row);
    return entry == NO_ENTRY ? (byte_run_t){0} : value_run(encoded->type, &encoded->entries, entry);
}

/* A bit for each row that has an entry, and whose entry has its bit set in `bits`, if given. */
static uint8_t *decode_bits(importer_t *importer, const encoded_t *encoded, const void *bits)
{
    const uint64_t size = bitmap_size(encoded->rows);
    uint8_t *decoded = importer_begin(importer, size);
    if (!decoded)
        return NULL;
    memset(decoded, 0, size);
    for (uint64_t row = 0; row < encoded->rows; row++) {
        const uint64_t entry = entry_at(encoded, row);
        if (entry != NO_ENTRY && (!bits || bit_at(bits, entry)))
            bitmap_set(decoded, row);
    }
    return importer_finish(importer, decoded, size);
}

static void *decode_fixed(importer_t *importer, const encoded_t *encoded)
{
    const uint64_t width = encoded->type.width, size = encoded->rows * width;
    char *decoded = importer_begin(importer, size);
    for (uint64_t row = 0; decoded && row < encoded->rows; row++) {
        const uint64_t entry = entry_at(encoded, row);
        if (entry == NO_ENTRY)
            memset(decoded + row * width, 0, width);
        else
            memcpy(decoded + row * width, (char *)encoded->entries.values + entry * width, width);
    }
    return decoded ? importer_finish(importer, decoded, size) : NULL;
}

static bool decode(importer_t *importer, const encoded_t *encoded, array_t *column)
{
    if ((encoded->indexes.validity || encoded->entries.validity) &&
        !(column->validity = decode_bits(importer, encoded, NULL)))
        return false;
    if (encoded->type.kind == VALUE_BYTES)
        return arrow_pack_runs(importer, encoded->rows, run_at, encoded, column);
    column->values = encoded->type.kind == VALUE_BIT
                         ? decode_bits(importer, encoded, encoded->entries.values)
                         : decode_fixed(importer, encoded);
    return column->values;
}

static bool read_encoded(importer_t *importer, const arrow_rows_t *rows, encoded_t *encoded)
{
    struct ArrowSchema index_schema = *rows->schema;
    struct ArrowArray index_array = *rows->array;
    index_schema.dictionary = NULL;
    index_array.dictionary = NULL;
    importer_t reader = {importer->store, importer->from_device, .kept = &importer->passing,
                         .fault = importer->fault, .uses_heap = importer->uses_heap};
    const bool ok = arrow_column_import(&reader, &index_schema, &index_array,
                                        rows->first - (uint64_t)index_array.offset, rows->count,
                                        &encoded->indexes) &&
                    arrow_column_import(&reader, rows->schema->dictionary, rows->array->dictionary,
                                        0, encoded->n_entries, &encoded->entries);
    blocks_release(&reader.passing);
    return ok;
}

bool arrow_import_dictionary(importer_t *importer, const arrow_rows_t *rows, array_t *column)
{
    format_t index_format, format;
    format_parse(rows->schema->format, &index_format);
    format_parse(arrow_value_format(rows->schema), &format);
    encoded_t encoded = {index_format.value, format.value, .rows = rows->count,
                         .n_entries = (uint64_t)rows->array->dictionary->length};
    return read_encoded(importer, rows, &encoded) && check_indexes(&encoded, importer->fault) &&
           decode(importer, &encoded, column);
}
