#include "device/host/interim.h"

static void *pass_on_alloc(void *owner, size_t size, fault_t *fault)
{
    const kernel_env_t *env = ((const diversion_t *)owner)->outer->env;
    return env->scratch_alloc(env->owner, size, fault);
}

static void pass_on_free(void *owner, void *block)
{
    host_scratch_free(((const diversion_t *)owner)->outer, block);
}

static slab_t *divert(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    const diversion_t *diversion = owner;
    return diversion->make_output(diversion->owner, index, shape, fault);
}

void diversion_open(diversion_t *diversion, const host_call_t *call, make_output_fn *make_output,
                    void *owner)
{
    *diversion = (diversion_t){
        *call, {NULL, diversion, pass_on_alloc, pass_on_free, divert}, call, make_output, owner};
    diversion->call.env = &diversion->env;
}

size_t interim_array_size(value_type_t type, uint64_t rows, array_shape_t shape)
{
    return host_padded(values_size(type, rows)) + host_padded(shape.n_bytes) +
           (shape.has_validity ? host_padded(bitmap_size(rows)) : 0);
}

array_t interim_lay_out(value_type_t type, uint64_t rows, array_shape_t shape, void *memory)
{
    uint8_t *bytes = (uint8_t *)memory + host_padded(values_size(type, rows));
    return (array_t){.values = memory,
                     .validity = shape.has_validity ? bytes + host_padded(shape.n_bytes) : NULL,
                     .bytes = type.kind == VALUE_BYTES ? bytes : NULL,
                     .n_bytes = shape.n_bytes};
}

static array_shape_t column_shape(const slab_shape_t *shape, uint32_t column)
{
    return shape->columns ? shape->columns[column] : (array_shape_t){0};
}

/* A slab is one block: its arrays, its bucket_starts, and then its data. */
static slab_t *make_slab(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    (void)fault; /* the same as the call's */
    const interim_t *interim = owner;
    const relation_t *relation = &interim->relation;
    const size_t head_size = host_padded(relation->n_columns * sizeof(array_t) +
                                         ((1U << shape->bucket_bits) + 1) * sizeof(uint64_t));
    size_t size = head_size;
    for (uint32_t i = 0; i < relation->n_columns; i++)
        size += interim_array_size(relation->types[i], shape->rows, column_shape(shape, i));
    array_t *columns = host_scratch(interim->diversion.outer, size);
    if (!columns)
        return NULL;
    char *memory = (char *)columns + head_size;
    for (uint32_t i = 0; i < relation->n_columns; i++) {
        columns[i] =
            interim_lay_out(relation->types[i], shape->rows, column_shape(shape, i), memory);
        memory += interim_array_size(relation->types[i], shape->rows, column_shape(shape, i));
    }
    slab_t *slab = (slab_t *)&relation->slabs[index];
    *slab = (slab_t){shape->rows, columns, shape->bucket_bits,
                     (uint64_t *)(columns + relation->n_columns)};
    return slab;
}

bool interim_open(interim_t *interim, const host_call_t *call, const relation_t *model,
                  uint32_t n_outputs)
{
    slab_t *slabs = host_scratch(call, n_outputs * sizeof *slabs);
    if (!slabs)
        return false;
    diversion_open(&interim->diversion, call, make_slab, interim);
    interim->relation = *model;
    interim->relation.slabs = memset(slabs, 0, n_outputs * sizeof *slabs);
    interim->relation.n_slabs = n_outputs;
    return true;
}

void interim_close(interim_t *interim)
{
    const relation_t *relation = &interim->relation;
    for (uint32_t i = relation->n_slabs; i-- > 0;)
        if (relation->slabs[i].columns)
            host_scratch_free(interim->diversion.outer, relation->slabs[i].columns);
    host_scratch_free(interim->diversion.outer, (void *)relation->slabs);
}

bool projection_open(relation_t *view, const host_call_t *call, const relation_t *input,
                     const uint32_t *columns, uint32_t n_columns)
{
    const size_t n_arrays = (size_t)input->n_slabs * n_columns;
    slab_t *slabs = host_scratch(call, input->n_slabs * sizeof *slabs + n_arrays * sizeof(array_t) +
                                           n_columns * sizeof(value_type_t) +
                                           KERNEL_MAX_KEYS * sizeof(uint32_t));
    if (!slabs)
        return false;
    array_t *arrays = (array_t *)(slabs + input->n_slabs);
    value_type_t *types = (value_type_t *)(arrays + n_arrays);
    uint32_t *keys = (uint32_t *)(types + n_columns);
    for (uint32_t i = 0; i < input->n_slabs; i++) {
        const slab_t *slab = &input->slabs[i];
        slabs[i] = *slab;
        slabs[i].columns = arrays;
        for (uint32_t column = 0; column < n_columns; column++)
            *arrays++ = slab->rows ? slab->columns[columns[column]] : (array_t){0};
    }
    for (uint32_t column = 0; column < n_columns; column++)
        types[column] = input->types[columns[column]];
    for (uint32_t key = 0; key < input->n_keys; key++)
        keys[key] = key;
    *view = (relation_t){slabs, input->n_slabs, n_columns, types, input->n_keys, keys};
    return true;
}

void projection_close(const relation_t *view, const host_call_t *call)
{
    host_scratch_free(call, (void *)view->slabs);
}
