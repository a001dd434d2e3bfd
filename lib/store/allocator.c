#include "store/allocator.h"

#include "base/memory.h"

/* A host block may lie anywhere, so it is aligned within a larger one, behind that one's address.
 */
enum { HOST_SLACK = KERNEL_ALIGNMENT + sizeof(void *) };

void *allocator_take(const allocator_t *allocator, device_t *device, size_t size, fault_t *fault)
{
    if (device && !device->gpu->make_current(device, fault))
        return NULL;
    char *given = allocator->allocate(allocator->state, device ? size : size + HOST_SLACK);
    if (!given) {
        FAIL(fault, GDRT_ERR_MEMORY, "the application's allocator has refused");
        return NULL;
    }
    if (!device) {
        char *block = given + HOST_SLACK - ((uintptr_t)given + HOST_SLACK) % KERNEL_ALIGNMENT;
        memcpy(block - sizeof given, &given, sizeof given);
        return block;
    }
    if ((uintptr_t)given % KERNEL_ALIGNMENT == 0)
        return given;
    FAIL(fault, GDRT_ERR_INVALID,
         "the application's device allocator has given %p, but blocks must be aligned to %d bytes",
         (void *)given, KERNEL_ALIGNMENT);
    allocator->release(allocator->state, given, size);
    return NULL;
}

void allocator_give(const allocator_t *allocator, device_t *device, void *block, size_t size)
{
    void *given = block;
    fault_t ignored; /* the block must go back all the same */
    if (device)
        device->gpu->make_current(device, &ignored);
    else
        memcpy(&given, (char *)block - sizeof given, sizeof given);
    allocator->release(allocator->state, given, device ? size : size + HOST_SLACK);
}
