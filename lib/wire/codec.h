/* Writing and reading records. Every field is padded to 8 bytes, so a reader can point straight
 * into its buffer. Errors are sticky: write or read a whole record, then check once.
 * The ranks of a job share one byte order. */
#ifndef GDRT_WIRE_CODEC_H
#define GDRT_WIRE_CODEC_H

#include "base/memory.h"

enum { WIRE_ALIGNMENT = 8 };

/* A zeroed writer is empty. */
typedef struct writer {
    uint8_t *data;
    size_t size, capacity;
    bool failed; /* out of memory */
} writer_t;

typedef struct reader {
    const uint8_t *at; /* aligned to WIRE_ALIGNMENT */
    size_t left;
    bool failed; /* the data ended early, or made no sense */
} reader_t;

bool writer_grow(writer_t *writer, size_t more);
void writer_free(writer_t *writer);

static inline void write_bytes(writer_t *writer, const void *data, size_t size)
{
    const size_t padded = round_up(size, WIRE_ALIGNMENT);
    if (!padded || (padded > writer->capacity - writer->size && !writer_grow(writer, padded)))
        return;
    uint8_t *end = writer->data + writer->size;
    writer->size += padded;
    memset(end + padded - WIRE_ALIGNMENT, 0, WIRE_ALIGNMENT);
    memcpy(end, data, size);
}

static inline void write_u64(writer_t *writer, uint64_t value)
{
    write_bytes(writer, &value, sizeof value);
}

void write_text(writer_t *writer, const char *text);

static inline reader_t reader_of(const void *data, size_t size)
{
    return (reader_t){.at = data, .left = size};
}

/* NULL once the reader has failed. */
static inline const void *read_array(reader_t *reader, uint64_t count, size_t item_size)
{
    size_t size;
    if (reader->failed || __builtin_mul_overflow(count, item_size, &size) ||
        size > (reader->left & ~(size_t)(WIRE_ALIGNMENT - 1))) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *start = reader->at;
    if (size) {
        reader->at += round_up(size, WIRE_ALIGNMENT);
        reader->left -= round_up(size, WIRE_ALIGNMENT);
    }
    return start;
}

#define READ(reader, type) ((const type *)read_array(reader, 1, sizeof(type)))

/* 0 once the reader has failed. */
static inline uint64_t read_u64(reader_t *reader)
{
    const uint64_t *value = READ(reader, uint64_t);
    return value ? *value : 0;
}

/* "" once the reader has failed. */
const char *read_text(reader_t *reader);

/* A message is a record with a type and a length; a batch is a run of messages. */
typedef struct message_header {
    uint32_t type;
    uint32_t words; /* the body's length, in units of WIRE_ALIGNMENT */
} message_header_t;

static inline size_t message_begin(writer_t *batch, uint32_t type)
{
    const size_t begun = batch->size;
    write_bytes(batch, &(message_header_t){.type = type}, sizeof(message_header_t));
    return begun;
}

static inline void message_end(writer_t *batch, size_t begun)
{
    const size_t words = (batch->size - begun - sizeof(message_header_t)) / WIRE_ALIGNMENT;
    if (words > UINT32_MAX)
        batch->failed = true;
    if (!batch->failed)
        ((message_header_t *)(batch->data + begun))->words = (uint32_t)words;
}

/* A whole message whose body is one struct, or nothing. */
static inline void message_write(writer_t *batch, uint32_t type, const void *body, size_t size)
{
    const size_t begun = message_begin(batch, type);
    write_bytes(batch, body, size);
    message_end(batch, begun);
}

/* False at the end of the batch, and when the reader fails. */
static inline bool message_next(reader_t *batch, uint32_t *type, reader_t *body)
{
    if (!batch->left)
        return false;
    const message_header_t *header = READ(batch, message_header_t);
    const void *data = header ? read_array(batch, header->words, WIRE_ALIGNMENT) : NULL;
    if (!data)
        return false;
    *type = header->type;
    /* By fields: a copy of a struct that has just been written stalls on its stores. */
    body->at = data;
    body->left = (size_t)header->words * WIRE_ALIGNMENT;
    body->failed = false;
    return true;
}

#endif
