/* The public calls that take Arrow data in. */
#include "client/task.h"
#include "table/load.h"

#include <gdrt/arrow.h>

/* One of the four. */
typedef struct offer {
    const struct ArrowSchema *fields;
    struct ArrowArray *array;
    struct ArrowDeviceArray *device_array;
    struct ArrowArrayStream *stream;
    struct ArrowDeviceArrayStream *device_stream;
    bool is_stream;
} offer_t;

static bool take(arrow_source_t *source, const offer_t *offer, fault_t *fault)
{
    if (offer->device_stream)
        return arrow_source_take_device_stream(source, offer->device_stream, fault);
    if (offer->is_stream)
        return arrow_source_take_stream(source, offer->stream, fault);
    return offer->device_array
               ? arrow_source_take_device_array(source, offer->fields, offer->device_array, fault)
               : arrow_source_take_array(source, offer->fields, offer->array, fault);
}

static void decline(const offer_t *offer)
{
    struct ArrowArray *array = offer->device_array ? &offer->device_array->array : offer->array;
    if (array && array->release)
        array->release(array);
    if (offer->stream && offer->stream->release)
        offer->stream->release(offer->stream);
    if (offer->device_stream && offer->device_stream->release)
        offer->device_stream->release(offer->device_stream);
}

static gdrt_table_t *make_table(const char *call, gdrt_t *rt, const offer_t *offer,
                                uint32_t n_partitions)
{
    fault_t fault;
    gdrt_table_t *table = NULL;
    if (!client_borrow(rt, &fault)) {
        decline(offer);
        return table_or_failure(false, NULL, call, &fault);
    }
    arrow_source_t source = {.store = rt->client->config.store};
    const bool ok =
        take(&source, offer, &fault) && load_table(rt, &source, n_partitions, &table, &fault);
    arrow_source_close(&source);
    client_return(rt);
    return table_or_failure(ok, table, call, &fault);
}

static gdrt_status_t make_output(const char *call, gdrt_task_t *task, uint32_t index,
                                 const offer_t *offer)
{
    if (!task) {
        decline(offer);
        return fault_report(GDRT_ERR_INVALID, "%s: the task is NULL", call);
    }
    fault_t fault;
    arrow_source_t source = {.store = task->store, .task = task};
    const bool ok = take(&source, offer, &fault) && load_output(&source, index, &fault);
    arrow_source_close(&source);
    return ok ? GDRT_OK : fault_publish_from(call, &fault);
}

gdrt_table_t *gdrt_table_from_arrow(gdrt_t *rt, const struct ArrowSchema *schema,
                                    struct ArrowArray *array, uint32_t n_partitions)
{
    return make_table(__func__, rt, &(offer_t){.fields = schema, .array = array}, n_partitions);
}

gdrt_table_t *gdrt_table_from_arrow_stream(gdrt_t *rt, struct ArrowArrayStream *stream,
                                           uint32_t n_partitions)
{
    return make_table(__func__, rt, &(offer_t){.stream = stream, .is_stream = true}, n_partitions);
}

gdrt_table_t *gdrt_table_from_arrow_device(gdrt_t *rt, const struct ArrowSchema *schema,
                                           struct ArrowDeviceArray *array, uint32_t n_partitions)
{
    return make_table(__func__, rt, &(offer_t){.fields = schema, .device_array = array},
                      n_partitions);
}

gdrt_table_t *gdrt_table_from_arrow_device_stream(gdrt_t *rt, struct ArrowDeviceArrayStream *stream,
                                                  uint32_t n_partitions)
{
    return make_table(__func__, rt, &(offer_t){.device_stream = stream, .is_stream = true},
                      n_partitions);
}

gdrt_status_t gdrt_task_output_arrow(gdrt_task_t *task, uint32_t index,
                                     const struct ArrowSchema *schema, struct ArrowArray *array)
{
    return make_output(__func__, task, index, &(offer_t){.fields = schema, .array = array});
}

gdrt_status_t gdrt_task_output_arrow_stream(gdrt_task_t *task, uint32_t index,
                                            struct ArrowArrayStream *stream)
{
    return make_output(__func__, task, index, &(offer_t){.stream = stream, .is_stream = true});
}

gdrt_status_t gdrt_task_output_arrow_device(gdrt_task_t *task, uint32_t index,
                                            const struct ArrowSchema *schema,
                                            struct ArrowDeviceArray *array)
{
    return make_output(__func__, task, index, &(offer_t){.fields = schema, .device_array = array});
}

gdrt_status_t gdrt_task_output_arrow_device_stream(gdrt_task_t *task, uint32_t index,
                                                   struct ArrowDeviceArrayStream *stream)
{
    return make_output(__func__, task, index,
                       &(offer_t){.device_stream = stream, .is_stream = true});
}
