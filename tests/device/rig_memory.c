#include "rig_memory.h"

#include "check.h"

static void *allocate_exactly(device_t *device, size_t size)
{
    fault_t fault = {0};
    void *block = NULL;
    if (device->gpu)
        block = device->gpu->allocate(device, GPU_SPACE_DEVICE, size, &fault);
    else if (posix_memalign(&block, KERNEL_ALIGNMENT, size) == 0)
        memset(block, GARBAGE, size);
    if (!block)
        fail_msg("cannot allocate %zu bytes: %s", size, fault.text);
    return block;
}

void *device_allocate(device_t *device, size_t size)
{
    const size_t blocks = size ? (size - 1) / KERNEL_ALIGNMENT + 1 : 1;
    return allocate_exactly(device, blocks * KERNEL_ALIGNMENT);
}

void device_release(device_t *device, void *block)
{
    if (device->gpu)
        device->gpu->release(device, GPU_SPACE_DEVICE, block);
    else
        free(block);
}

void device_drain(device_t *device)
{
    fault_t fault;
    if (device->gpu && !(device->gpu->check_launches(device, &fault) &&
                         device->gpu->synchronize(device, GPU_STREAM_TASK, &fault)))
        fail_msg("%s", fault.text);
}

static void device_copy(device_t *device, void *to, const void *from, size_t size)
{
    fault_t fault;
    if (size == 0)
        return;
    if (!device->gpu)
        memcpy(to, from, size);
    else if (!device->gpu->copy(device, GPU_STREAM_TASK, to, from, size, &fault))
        fail_msg("%s", fault.text);
    device_drain(device);
}

static void *upload_buffer(device_t *device, const void *from, size_t size, size_t offset)
{
    char *block = offset ? allocate_exactly(device, offset + size) : device_allocate(device, size);
    device_copy(device, block + offset, from, size);
    return block + offset;
}

static void release_buffer(device_t *device, void *buffer)
{
    if (buffer)
        device_release(device, (char *)buffer - (uintptr_t)buffer % KERNEL_ALIGNMENT);
}

static size_t least_alignment(value_type_t type)
{
    if (type.kind == VALUE_BIT || type.kind == VALUE_OPAQUE)
        return 1;
    return type.kind == VALUE_BYTES || type.width > 8 ? 8 : type.width;
}

static array_t upload_array(device_t *device, value_type_t type, const array_t *from, uint64_t rows)
{
    const size_t odd = rows % 2;
    array_t array = {.n_bytes = from->n_bytes};
    array.values =
        upload_buffer(device, from->values, values_size(type, rows), odd * least_alignment(type));
    if (from->validity)
        array.validity = upload_buffer(device, from->validity, bitmap_size(rows), odd);
    if (type.kind == VALUE_BYTES)
        array.bytes = upload_buffer(device, from->bytes, from->n_bytes, odd);
    return array;
}

relation_t device_upload(device_t *device, const sample_t *sample)
{
    slab_t *slabs = must_calloc(sample->n_slabs, sizeof *slabs);
    for (uint32_t i = 0; i < sample->n_slabs; i++) {
        slabs[i] = sample->slabs[i];
        slabs[i].columns = must_calloc(sample->n_columns, sizeof *slabs[i].columns);
        for (uint32_t column = 0; slabs[i].rows && column < sample->n_columns; column++)
            slabs[i].columns[column] = upload_array(
                device, sample->types[column], &sample->slabs[i].columns[column], slabs[i].rows);
    }
    relation_t relation = sample_relation(sample);
    relation.slabs = slabs;
    return relation;
}

void device_release_upload(device_t *device, const relation_t *relation)
{
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        array_t *columns = relation->slabs[i].columns;
        for (uint32_t column = 0; column < relation->n_columns; column++) {
            release_buffer(device, columns[column].values);
            release_buffer(device, columns[column].validity);
            release_buffer(device, columns[column].bytes);
        }
        free(columns);
    }
    free((void *)relation->slabs);
}

static void *download_buffer(device_t *device, void *buffer, size_t size)
{
    if (!buffer || !device->gpu)
        return buffer;
    void *copy = must_calloc(size, 1);
    device_copy(device, copy, buffer, size);
    device_release(device, buffer);
    return copy;
}

void device_download(device_t *device, sample_t *sample)
{
    for (slab_t *slab = sample->slabs; slab < sample->slabs + sample->n_slabs; slab++)
        for (uint32_t column = 0; slab->columns && column < sample->n_columns; column++) {
            array_t *array = &slab->columns[column];
            const uint64_t rows = slab->rows;
            const size_t size = rows ? values_size(sample->types[column], rows) : 0;
            array->values = download_buffer(device, array->values, size);
            array->validity = download_buffer(device, array->validity, bitmap_size(rows));
            array->bytes = download_buffer(device, array->bytes, array->n_bytes);
        }
}
