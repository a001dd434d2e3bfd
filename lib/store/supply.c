#include "store/supply.h"

#include "store/arena.h"

#include <errno.h>
#include <sys/mman.h>

static void *map_huge_pages(size_t size, fault_t *fault)
{
    void *mapped = map_aligned(size, HUGE_PAGE);
    if (mapped)
        madvise(mapped, size, MADV_HUGEPAGE);
    else
        FAIL(fault, GDRT_ERR_MEMORY, "mmap: %s", strerror(errno));
    return mapped;
}

static gpu_space_t gpu_space(const pool_config_t *config)
{
    return config->space == POOL_DEVICE ? GPU_SPACE_DEVICE : GPU_SPACE_PINNED;
}

bool supply_is_lone(const pool_config_t *config, size_t size)
{
    return config->unpooled || (config->space == POOL_HOST && size <= HEAP_BLOCK_MAX);
}

static device_t *allocators_gpu(const pool_config_t *config)
{
    return config->space == POOL_HOST ? NULL : config->device;
}

void *supply_take(const pool_config_t *config, size_t size, fault_t *fault)
{
    device_t *device = config->device;
    if (config->allocator.allocate)
        return allocator_take(&config->allocator, allocators_gpu(config), size, fault);
    if (config->space != POOL_HOST)
        return device->gpu->allocate(device, gpu_space(config), size, fault);
    if (!supply_is_lone(config, size))
        return map_huge_pages(size, fault);
    void *block = aligned_alloc(KERNEL_ALIGNMENT, size);
    if (!block)
        FAIL_NO_HEAP(fault);
    return block;
}

void supply_give(const pool_config_t *config, void *block, size_t size)
{
    device_t *device = config->device;
    if (config->allocator.allocate)
        allocator_give(&config->allocator, allocators_gpu(config), block, size);
    else if (config->space != POOL_HOST)
        device->gpu->release(device, gpu_space(config), block);
    else if (supply_is_lone(config, size))
        free(block);
    else
        munmap(block, size);
}
