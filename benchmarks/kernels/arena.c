#include "kernels/arena.h"

static void *take(void *owner, size_t size, fault_t *fault)
{
    arena_t *arena = owner;
    const size_t padded = (size / KERNEL_ALIGNMENT + 1) * KERNEL_ALIGNMENT;
    if (padded > arena->size - arena->used) {
        FAIL(fault, GDRT_ERR_MEMORY, "%zu MiB of the GPU's memory are too few; give fewer rows",
             arena->size >> 20);
        return NULL;
    }
    arena->used += padded;
    return arena->start + arena->used - padded;
}

static void keep(void *owner, void *block)
{
    (void)owner, (void)block;
}

static slab_t *make_output(void *owner, uint32_t index, const slab_shape_t *shape, fault_t *fault)
{
    arena_t *arena = owner;
    for (uint32_t i = 0; i < arena->n_columns; i++)
        if (!(arena->columns[index][i].values = take(arena, shape->rows * sizeof(uint64_t), fault)))
            return NULL;
    arena->outputs[index] = (slab_t){shape->rows, arena->columns[index], shape->bucket_bits,
                                     arena->bucket_starts[index]};
    return &arena->outputs[index];
}

void arena_open(arena_t *arena, device_t *device, size_t size)
{
    fault_t fault;
    size_t free_bytes, total_bytes;
    insist(device->gpu->memory_info(device, &free_bytes, &total_bytes, &fault), &fault);
    arena->device = device;
    arena->env = (kernel_env_t){device->gpu->stream(device, GPU_STREAM_TASK), arena, take, keep,
                                make_output};
    arena->size = size < free_bytes / 10 * 9 ? size : free_bytes / 10 * 9;
    arena->start = device->gpu->allocate(device, GPU_SPACE_DEVICE, arena->size, &fault);
    insist(arena->start, &fault);
}

void *arena_take(arena_t *arena, size_t size)
{
    fault_t fault;
    void *block = take(arena, size, &fault);
    insist(block, &fault);
    return block;
}

void arena_rewind(arena_t *arena, size_t used)
{
    arena->used = used;
    memset(arena->outputs, 0, sizeof arena->outputs);
}

void arena_copy(arena_t *arena, void *to, const void *from, size_t size)
{
    fault_t fault;
    const gpu_ops_t *gpu = arena->device->gpu;
    insist(gpu->copy(arena->device, GPU_STREAM_TASK, to, from, size, &fault) &&
               gpu->synchronize(arena->device, GPU_STREAM_TASK, &fault),
           &fault);
}
