/* What tasks compute. An object's first bytes are a hash of all that went into it, so a worker that
 * is sent a wrong kind, argument, index, input or piece gives a wrong result. */
#include "model.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
    uint64_t seed = 31 * hash + word;
    return sim_random(&seed, UINT64_MAX);
}

uint64_t value_compute(const wire_run_t *run, uint64_t args, const uint64_t *inputs)
{
    uint64_t hash = mix(mix(run->kind, run->index), args);
    for (size_t i = 0; i < SIM_MAX_INPUTS; i++)
        hash = mix(hash, inputs[i]);
    return hash;
}

uint64_t value_share(uint64_t whole, uint32_t index, uint64_t size)
{
    const uint64_t value = mix(whole, index);
    return size < sizeof value ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

/* A measure other than 0 is its metadata. */
void value_describe(writer_t *message, wire_object_t object, uint64_t value, uint64_t measure)
{
    static uint64_t bytes[WIRE_MAX_INLINE / sizeof(uint64_t)];
    bytes[0] = value;
    object.meta_size = measure ? sizeof measure : 0;
    write_bytes(message, &object, sizeof object);
    write_bytes(message, &measure, object.meta_size);
    write_bytes(message, bytes, object.home == HOME_INLINE ? object.size : 0);
}

uint64_t value_read_inline(const wire_object_t *object)
{
    uint64_t value = 0;
    memcpy(&value, wire_object_bytes(object), min_u64(object->size, sizeof value));
    return value;
}

uint64_t value_measure(void *owner, uint32_t kind, const wire_object_t *output)
{
    (void)owner, (void)kind;
    return output->meta_size ? *(const uint64_t *)wire_object_meta(output) : output->size;
}
