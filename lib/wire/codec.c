#include "wire/codec.h"

typedef struct message_header {
    uint32_t type;
    uint32_t words; /* the body's length, in units of WIRE_ALIGNMENT */
} message_header_t;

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

size_t message_begin(writer_t *batch, uint32_t type)
{
    const size_t begun = batch->size;
    write_bytes(batch, &(message_header_t){.type = type}, sizeof(message_header_t));
    return begun;
}

void message_end(writer_t *batch, size_t begun)
{
    const size_t words = (batch->size - begun - sizeof(message_header_t)) / WIRE_ALIGNMENT;
    if (words > UINT32_MAX)
        batch->failed = true;
    if (!batch->failed)
        ((message_header_t *)(batch->data + begun))->words = (uint32_t)words;
}

void message_write(writer_t *batch, uint32_t type, const void *body, size_t size)
{
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, body, size);
    message_end(batch, begun);
}

bool message_next(reader_t *batch, uint32_t *type, reader_t *body)
{
    if (!batch->left)
        return false;
    const message_header_t *header = READ(batch, message_header_t);
    const void *data = header ? read_array(batch, header->words, WIRE_ALIGNMENT) : NULL;
    if (!data)
        return false;
    *type = header->type;
    *body = reader_of(data, (size_t)header->words * WIRE_ALIGNMENT);
    return true;
}
