#include "wire/codec.h"

bool writer_grow(writer_t *writer, size_t more)
{
    enum { FIRST_CAPACITY = 256 };
    const size_t capacity = max_u64(writer->size + more, 2 * writer->capacity + FIRST_CAPACITY);
    uint8_t *data = realloc(writer->data, capacity);
    if (!data) {
        writer->failed = true;
        return false;
    }
    writer->data = data;
    writer->capacity = capacity;
    return true;
}

void writer_free(writer_t *writer)
{
    free(writer->data);
    *writer = (writer_t){0};
}

void write_text(writer_t *writer, const char *text)
{
    const size_t size = strlen(text) + 1;
    write_u64(writer, size);
    write_bytes(writer, text, size);
}

const char *read_text(reader_t *reader)
{
    const uint64_t size = read_u64(reader);
    const char *text = read_array(reader, size, 1);
    if (text && size && memchr(text, '\0', size) == text + size - 1)
        return text;
    reader->failed = true;
    return "";
}
