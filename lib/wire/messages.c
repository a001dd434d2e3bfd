#include "wire/messages.h"

wire_object_t *wire_object_copy(const wire_object_t *object)
{
    return duplicate_bytes(object, wire_object_extent(object));
}

wire_object_t *wire_object_record(records_t *records, const wire_object_t *object)
{
    const size_t extent = wire_object_extent(object);
    wire_object_t *copy = records_take(records, extent);
    return copy ? memcpy(copy, object, extent) : NULL;
}

void wire_object_give(records_t *records, wire_object_t *object)
{
    if (object)
        records_give(records, object, wire_object_extent(object));
}

const wire_object_t *read_object(reader_t *reader)
{
    const wire_object_t *object = READ(reader, wire_object_t);
    if (!object)
        return NULL;
    read_array(reader, object->meta_size, 1);
    if (object->home == HOME_INLINE)
        read_array(reader, object->size, 1);
    else if (object->home > HOME_DEVICE || !object->size || object->size > INT64_MAX)
        reader->failed = true;
    if (!object->id || object->owner >= WIRE_MAX_PEERS)
        reader->failed = true;
    return reader->failed ? NULL : object;
}

void write_failure(writer_t *batch, message_type_t type, const wire_failure_t *failure)
{
    const size_t begun = message_begin(batch, type);
    write_u64(batch, failure->id);
    write_u64(batch, failure->status);
    write_text(batch, failure->text);
    message_end(batch, begun);
}

bool read_failure(reader_t *reader, wire_failure_t *failure)
{
    failure->id = read_u64(reader);
    const uint64_t status = read_u64(reader);
    failure->text = read_text(reader);
    if (status == GDRT_OK || status > GDRT_ERR_OVERFLOW)
        reader->failed = true;
    failure->status = (gdrt_status_t)status;
    return !reader->failed;
}
