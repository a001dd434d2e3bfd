#include "store/allocator.h"

#include "base/memory.h"
#include "device/kernels.h"

/* A host block may lie anywhere, so it is aligned within a larger one, behind that one's address.
 */
enum { HOST_SLACK = KERNEL_ALIGNMENT + sizeof(void *) };

void *allocator_take(const allocator_t *allocator, size_t size, bool on_device, fault_t *fault)
{
    char *given = allocator->allocate(allocator->state, on_device ? size : size + HOST_SLACK);
    if (!given) {
        FAIL(fault, GDRT_ERR_MEMORY, "the application's allocator has refused");
        return NULL;
    }
    if (!on_device) {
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

void allocator_give(const allocator_t *allocator, void *block, size_t size, bool on_device)
{
    void *given = block;
    if (!on_device)
        memcpy(&given, (char *)block - sizeof given, sizeof given);
    allocator->release(allocator->state, given, on_device ? size : size + HOST_SLACK);
}
