/* A stream in host memory is read as a device stream whose device is the CPU. */
#include "table/arrow/source.h"

static int get_schema(struct ArrowDeviceArrayStream *adapter, struct ArrowSchema *out)
{
    struct ArrowArrayStream *stream = adapter->private_data;
    return stream->get_schema(stream, out);
}

static int get_next(struct ArrowDeviceArrayStream *adapter, struct ArrowDeviceArray *out)
{
    struct ArrowArrayStream *stream = adapter->private_data;
    out->device_type = ARROW_DEVICE_CPU;
    return stream->get_next(stream, &out->array);
}

static const char *get_last_error(struct ArrowDeviceArrayStream *adapter)
{
    struct ArrowArrayStream *stream = adapter->private_data;
    return stream->get_last_error ? stream->get_last_error(stream) : NULL;
}

static void release(struct ArrowDeviceArrayStream *adapter)
{
    struct ArrowArrayStream *stream = adapter->private_data;
    stream->release(stream);
    adapter->release = NULL;
}

bool arrow_source_take_stream(arrow_source_t *source, struct ArrowArrayStream *stream,
                              fault_t *fault)
{
    struct ArrowDeviceArrayStream adapter = {ARROW_DEVICE_CPU, get_schema, get_next,
                                             get_last_error,   release,    stream};
    return arrow_source_take_device_stream(source, stream && stream->release ? &adapter : NULL,
                                           fault);
}
